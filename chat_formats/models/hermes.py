"""Hermes 2 and 3, Qwen 2.5 and Granite 4.0; with reasoning, Qwen3 and QwQ. LongCat Flash renames the tag.

<think>
I need the weather.
</think>

<tool_call>
{"name": "get_weather", "arguments": {"city": "Paris"}}
</tool_call>
"""

from chat_formats.combinators import Calls, ChatBuilder, Reply
from chat_formats.format import define
from chat_formats.models.common import CHATML_HEADER, GRANITE_HEADER, QWEN_STOP, gap, think


def calls(p: ChatBuilder) -> Calls:
    return p.calls(p.json_call(p.token("<tool_call>") + "\n", "\n" + p.token("</tool_call>")), between="\n")


def spaced_calls(p: ChatBuilder, tag: str) -> Calls:
    """JSON calls in `<tag>` with any whitespace, for related models whose template is not known."""
    return p.calls(p.json_call(p.token(f"<{tag}>") + gap(p), p.space() + p.token(f"</{tag}>")))


@define("hermes", stop=[*QWEN_STOP, "<|end_of_text|>"], turn_headers=[CHATML_HEADER, GRANITE_HEADER])
def hermes(p: ChatBuilder) -> Reply:
    return p.reply(calls(p))


@define("qwen3", stop=QWEN_STOP, turn_headers=CHATML_HEADER)
def qwen3(p: ChatBuilder) -> Reply:
    return p.reply(calls(p), reasoning=think(p))


@define("longcat")
def longcat(p: ChatBuilder) -> Reply:
    return p.reply(spaced_calls(p, "longcat_tool_call"))
