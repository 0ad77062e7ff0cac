"""gpt-oss, whose reply is a row of messages, each with a channel and perhaps a recipient.

<|channel|>analysis<|message|>I need the weather.<|end|><|start|>assistant
    to=functions.get_weather<|channel|>commentary json<|message|>{"city": "Paris"}
<|channel|>final<|message|>It is sunny.

LLM-jp 4.1 writes a message for each of several calls, and its tokenizer puts a space after each marker.
"""

from functools import partial

from chat_formats.combinators import ChatBuilder, Reply
from chat_formats.combinators.repairs import repair
from chat_formats.format import define
from chat_formats.notes import NoteKind
from peg import Parser

_harmony = partial(define, stop=["<|return|>", "<|call|>"], turn_headers="<|start|>assistant")


@repair(NoteKind.MENDED_MARKUP)
def _missing_message_token(p: ChatBuilder, address: Parser, content_type: Parser) -> Parser:
    """`to=functions.get_weather<|channel|>commentary json{…}` is read as if it had its `<|message|>`."""
    return address + p.offered() + content_type + p.peek("{")


def _reply(p: ChatBuilder, spaced: bool = False, parallel: bool = False) -> Reply:
    """A `spaced` format may have a space after each marker, and a `parallel` one several calls."""
    start, channel, constrain, message, end = (
        p.token(f"<|{name}|>") for name in ("start", "channel", "constrain", "message", "end")
    )
    if spaced:  # The space is a part of its marker, so any further one belongs to the text.
        space = p.chars("[ ]", 0, 1)
        start, channel, constrain = start + space, channel + space, constrain + space
        message = p.atomic(message + space)
    analysis, commentary, final = (channel + name for name in ("analysis", "commentary", "final"))
    header = start + "assistant"
    recipient = "to=" + p.atomic(p.usually("functions.") + p.name())  # Built-in tools have no namespace.

    # The model may name a channel twice, before the recipient or after it. The last one counts.
    any_channel = analysis | commentary | final
    channels = p.repeat(any_channel, 0, 2)
    extra_channel = p.tolerate(commentary + p.peek(channel))
    kind = p.tolerate(constrain) + p.tolerate(p.chars("[A-Za-z]", 1, 16))
    to_itself = p.tolerate(channels + "to=assistant" + p.peek(final))
    read = p.parse_only(channels + p.optional("json") + recipient + channels + kind + message)
    read |= _missing_message_token(p, any_channel + " " + recipient | recipient + any_channel, kind)

    # The template writes the recipient first, and the model more often the channel. A lazy grammar is
    # triggered by the text up to the cut. A bare `to=` could be prose, so `recipient_first` is not marked.
    to, on = "to=" + p.cut() + "functions." + p.name(), p.rule("call-channel", commentary | analysis)
    json = " json" | p.optional(" ") + constrain + p.optional(" ") + "json"
    ending = p.rule("content-type", p.optional(json)) + message
    channel_first = p.call(p.grammar_only(on + " " + to + ending), p.json_arguments())
    recipient_first = p.call(p.grammar_only(to + on + ending), p.json_arguments(), marked=False)
    any_order = p.call(read, p.json_arguments())
    rows = [p.calls(any_order, channel_first, parallel=False), p.calls(recipient_first, parallel=False)]
    if parallel:
        between = end + header + p.optional(" ")
        rows = [p.calls(any_order, parse_only=True), p.calls(recipient_first, channel_first, between=between)]
    if spaced:
        kind = p.lenient(parser=kind, grammar=p.optional(json))
    return p.reply(
        *rows,
        reasoning=p.span(extra_channel + analysis + message),
        content=p.span(to_itself + extra_channel + (final | p.parse_only(commentary)) + kind + message),
        preamble=p.grammar_only(commentary + message),
        between=p.usually(end + header),
        stray=[end, p.tolerate(p.token("<|call|>")) + header],
    )


@_harmony("gpt-oss")
def gpt_oss(p: ChatBuilder) -> Reply:
    return _reply(p)


@_harmony("llm-jp-4.1")
def llm_jp(p: ChatBuilder) -> Reply:
    return _reply(p, spaced=True, parallel=True)
