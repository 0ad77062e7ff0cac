"""LFM2 and LFM2.5: a Python list of calls. The template does not escape its strings.

<think>I need the weather.</think><|tool_call_start|>[get_weather(city='Paris'), get_time()]<|tool_call_end|>
"""

from attrs import evolve

from chat_formats.format import ChatFormat
from chat_formats.models.common import CHATML_END, CHATML_HEADER, THINK
from chat_formats.syntax import NAME, PYTHON, Arguments, Calls, NamedCall, Syntax

KEYWORDS = evolve(PYTHON, arguments=Arguments(separator=", ", not_in_key="=,()[]{}<> '\""))
CALLS = Calls(
    NamedCall((NAME, "("), KEYWORDS, ")"),
    section_open="<|tool_call_start|>[",
    separator=", ",
    section_close="]<|tool_call_end|>",
)

FORMATS = [ChatFormat("lfm2", Syntax(CALLS, THINK), stop=CHATML_END, turn_headers=CHATML_HEADER)]
