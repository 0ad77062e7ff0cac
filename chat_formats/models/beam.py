"""Beam: gpt-oss's row of messages, with a message for each call and a tag for each argument.

<|channel|>analysis<|message|>I need the weather.<|end|><|start|>assistant
    to=get_weather<|channel|>analysis <|constrain|>xml<|message|><rfl:parameter name="city">
Paris
</rfl:parameter>
"""

from chat_formats.combinators import ChatBuilder, Reply
from chat_formats.format import define
from chat_formats.notes import NoteKind


@define("beam", stop=["<|return|>", "<|call|>"], turn_headers="<|start|>assistant")
def beam(p: ChatBuilder) -> Reply:
    channel, message, end = map(p.token, ("<|channel|>", "<|message|>", "<|end|>"))
    analysis, header = channel + "analysis", p.token("<|start|>") + "assistant"
    parameter = p.token('<rfl:parameter name="')
    # The model may leave out a value's closer before the next parameter.
    closer = "\n" + (
        p.token("</rfl:parameter>") | p.parse_only(p.peek(parameter) + p.note(NoteKind.MENDED_MARKUP))
    )
    arguments = p.tag_arguments(parameter, '">\n', closer, between="\n")
    # A call needs no closer. So text must follow here, or mending would turn a cut-off header into a call.
    goes_on = p.lenient(parser=p.negate(p.pad() + p.end()), grammar=p.eps()) if p.mends else p.eps()
    head = (
        " to=" + p.name() + analysis + p.usually(" " + p.token("<|constrain|>") + "xml") + goes_on + message
    )
    call = p.call(head, arguments, p.lenient(parser=end, grammar=p.eps()))
    return p.reply(
        p.calls(call, between=p.usually(end) + header),
        reasoning=p.span(analysis + message),
        content=p.span(channel + "final" + message),
        between=p.usually(end + header),
        stray=[end, p.tolerate(p.token("<|call|>")) + header],
    )
