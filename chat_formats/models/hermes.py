"""Hermes 2 and 3, Qwen 2.5 and Granite 4.0; with reasoning, Qwen3 and QwQ.

<think>
I need the weather.
</think>

<tool_call>
{"name": "get_weather", "arguments": {"city": "Paris"}}
</tool_call>
"""

from chat_formats.format import ChatFormat
from chat_formats.models.common import CHATML_HEADER, JSON_CALL, QWEN_STOP, THINK
from chat_formats.syntax import Calls, Syntax

CALLS = Calls(JSON_CALL, open="<tool_call>\n", close="\n</tool_call>", separator="\n")

FORMATS = [
    ChatFormat(
        "hermes",
        Syntax(CALLS),
        stop=[*QWEN_STOP, "<|end_of_text|>"],
        turn_headers=[CHATML_HEADER, "<|start_of_role|>assistant<|end_of_role|>"],
    ),
    ChatFormat("qwen3", Syntax(CALLS, THINK), stop=QWEN_STOP, turn_headers=CHATML_HEADER),
]
