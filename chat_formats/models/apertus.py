"""Apertus. The name is the key, and calls that follow reasoning come without its end marker.

<|inner_prefix|>I need the weather.<|tools_prefix|>[{"get_weather": {"city": "Paris"}}]<|tools_suffix|>
"""

from chat_formats.format import ChatFormat
from chat_formats.syntax import ARGUMENTS, NAME, Calls, JsonCall, Reasoning, Syntax

CALLS = Calls(
    JsonCall({NAME: ARGUMENTS}),
    section_open="<|tools_prefix|>[",
    separator=", ",
    section_close="]<|tools_suffix|>",
)
SYNTAX = Syntax(CALLS, Reasoning("<|inner_prefix|>", "<|inner_suffix|>", calls_end_it=True))

FORMATS = [ChatFormat("apertus", SYNTAX, stop="<|assistant_end|>", turn_headers="<|assistant_start|>")]
