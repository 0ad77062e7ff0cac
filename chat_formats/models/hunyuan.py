"""Hy3, and Hy4, which has no `tool_sep` and no line breaks. Each tag ends in `:opensource`, left out here.

<think>I need the weather.</think><tool_calls>
<tool_call>get_weather<tool_sep>
<arg_key>city</arg_key>
<arg_value>Paris</arg_value>
</tool_call>
</tool_calls>
"""

from chat_formats.combinators import Calls, ChatBuilder, Reply
from chat_formats.format import define
from chat_formats.request import Start
from peg import Parser

SUFFIXES = (":opensource", "")


def _suffixed(text: str) -> list[str]:
    """The text with each of the suffixes in place of `:S`."""
    return [text.replace(":S", suffix) for suffix in SUFFIXES]


def _reply(p: ChatBuilder, line_end: str) -> Reply:
    def calls(suffix: str) -> Calls:
        def tag(name: str) -> Parser:
            return p.token(f"<{name}{suffix}>")

        between = tag("/arg_key") + line_end + tag("arg_value")
        after, end = tag("/arg_value") + line_end, tag("/tool_call")
        arguments = p.tag_arguments(tag("arg_key"), between, after, end=end, not_in_key="<")
        separator = (p.usually if line_end else p.tolerate)(tag("tool_sep")) + line_end
        call = p.call(tag("tool_call") + p.name() + separator, arguments)
        opener, closer = p.usually(tag("tool_calls")) + line_end, line_end + tag("/tool_calls")
        return p.calls(call, between=line_end, open=opener, close=closer, parse_only=not suffix)

    think = (
        p.token(f"<{name}:opensource>") | p.parse_only(p.token(f"<{name}>")) for name in ("think", "/think")
    )
    return p.reply(*map(calls, SUFFIXES), reasoning=p.span(*think))


@define(
    "hy3",
    stop=_suffixed("<｜hy_eos:S｜>"),
    turn_headers=_suffixed("<｜hy_Assistant:S｜>"),
    usual_start=Start.ANSWER,
)
def hy3(p: ChatBuilder) -> Reply:
    return _reply(p, "\n")


@define(
    "hy4",
    stop=_suffixed("<｜hy_end:S｜>"),
    turn_headers=_suffixed("assistant<｜hy_middle:S｜>"),
    usual_start=Start.REASONING,
)
def hy4(p: ChatBuilder) -> Reply:
    return _reply(p, "")
