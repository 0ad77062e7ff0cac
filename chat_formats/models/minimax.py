"""MiniMax M2, whose prompt opens reasoning. In M3 the key is the tag, at any depth, after a token.

<minimax:tool_call>
<invoke name="get_weather">
<parameter name="city">Paris</parameter>
</invoke>
</minimax:tool_call>
"""

from chat_formats.combinators import ChatBuilder, Reply
from chat_formats.combinators.repairs import repair
from chat_formats.format import define
from chat_formats.models.common import invoke, think
from chat_formats.notes import NoteKind
from chat_formats.request import Start
from peg import Parser
from peg.builder import Part


@define("minimax-m2", stop="[e~[", turn_headers="]~b]ai\n", usual_start=Start.REASONING)
def minimax_m2(p: ChatBuilder) -> Reply:
    call = invoke(p, "\n")
    opener, closer = p.usually(p.token("<minimax:tool_call>")) + "\n", "\n" + p.token("</minimax:tool_call>")
    return p.reply(p.calls(call, between="\n", open=opener, close=closer), reasoning=think(p))


@repair(NoteKind.MENDED_MARKUP)
def _invoke_without_token(p: ChatBuilder, token: Parser) -> Parser:
    """M3's `<invoke name="f">` is read without the token before it, if the next tag does have the token."""
    return "<invoke name=" + p.peek(p.chars("[^<>]", 1, 260) + ">" + p.pad() + token)


@define("minimax-m3", stop="[e~[", turn_headers="]~b]ai\n")
def minimax_m3(p: ChatBuilder) -> Reply:
    token = p.token("]<]minimax[>[")

    def tag(text: Part) -> Parser:
        return p.marker(token, text)

    arguments = p.tag_arguments(
        tag("<"), ">", tag("</{key}>"), end=tag("</invoke>"), not_in_key="<>/", item="item"
    )
    quote = p.lenient(parser=p.chars("[\"']", 0, 1), grammar='"')
    invoke_tag = tag("<invoke name=") | _invoke_without_token(p, token)
    call = p.call(invoke_tag + quote + p.name("'") + quote + ">", arguments)
    opener, closer = p.usually(tag(p.token("<tool_call>"))) + "\n", "\n" + tag(p.token("</tool_call>"))
    return p.reply(
        p.calls(call, between="\n", open=opener, close=closer),
        reasoning=p.span(p.token("<mm:think>"), p.token("</mm:think>"), lone_close=True),
    )
