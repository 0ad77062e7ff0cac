"""Hermes 2 and 3, Qwen 2.5 and Granite 4.0; with reasoning, Qwen3 and QwQ.

<think>
I need the weather.
</think>

<tool_call>
{"name": "get_weather", "arguments": {"city": "Paris"}}
</tool_call>
"""

from chat_formats.combinators import Calls, ChatBuilder, Reply
from chat_formats.format import define
from chat_formats.models.common import CHATML_HEADER, QWEN_STOP, think

GRANITE_HEADER = "<|start_of_role|>assistant<|end_of_role|>"


def calls(p: ChatBuilder) -> Calls:
    return p.calls(p.json_call(p.token("<tool_call>") + "\n", "\n" + p.token("</tool_call>")), between="\n")


@define("hermes", stop=[*QWEN_STOP, "<|end_of_text|>"], turn_headers=[CHATML_HEADER, GRANITE_HEADER])
def hermes(p: ChatBuilder) -> Reply:
    return p.reply(calls(p))


@define("qwen3", stop=QWEN_STOP, turn_headers=CHATML_HEADER)
def qwen3(p: ChatBuilder) -> Reply:
    return p.reply(calls(p), reasoning=think(p))
