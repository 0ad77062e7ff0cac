"""Kimi K2 and K2 Thinking. The name is read out of the id.

<think>I need the weather.</think><|tool_calls_section_begin|><|tool_call_begin|>functions.get_weather:0
<|tool_call_argument_begin|>{"city": "Paris"}<|tool_call_end|><|tool_calls_section_end|>
"""

from attrs import evolve

from chat_formats.format import ChatFormat
from chat_formats.models.common import CHATML_END, THINK
from chat_formats.syntax import ID, Calls, NamedCall, Syntax

CALLS = Calls(
    NamedCall(("<|tool_call_begin|>", ID, "<|tool_call_argument_begin|>")),
    close="<|tool_call_end|>",
    section_open="<|tool_calls_section_begin|>",
    section_close="<|tool_calls_section_end|>",
)
# The model sometimes spells a section's markers in the singular.
SINGULAR = evolve(
    CALLS,
    section_open="<|tool_call_section_begin|>",
    section_close="<|tool_call_section_end|>",
    parse_only=True,
)
SYNTAX = Syntax([CALLS, SINGULAR], THINK, id_style="functions.{name}:{index}")

FORMATS = [
    ChatFormat("kimi-k2", SYNTAX, stop=CHATML_END, turn_headers="<|im_assistant|>assistant<|im_middle|>")
]
