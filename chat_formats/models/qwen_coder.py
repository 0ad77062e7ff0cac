"""Qwen3-Coder; with reasoning that the prompt opens, Qwen3.5 and Nemotron 3.

<tool_call>
<function=get_weather>
<parameter=city>
Paris
</parameter>
</function>
</tool_call>
"""

from attrs import evolve

from chat_formats.format import ChatFormat
from chat_formats.models.common import CHATML_HEADER, JINJA_VALUES, QWEN_STOP, THINK
from chat_formats.request import Start
from chat_formats.syntax import NAME, Arguments, Calls, NamedCall, Syntax

PARAMETERS = Arguments("<parameter=", ">\n", "\n</parameter>\n", not_in_key="<>", raw=True)
FUNCTION = NamedCall(("<function=", NAME, ">\n"), evolve(JINJA_VALUES, arguments=PARAMETERS), "</function>")
CALLS = Calls(FUNCTION, open="<tool_call>\n", close="\n</tool_call>", separator="\n")

FORMATS = [
    ChatFormat("qwen3-coder", Syntax(CALLS), stop=QWEN_STOP, turn_headers=CHATML_HEADER),
    ChatFormat(
        "qwen3.5",
        Syntax(CALLS, THINK),
        stop=QWEN_STOP,
        turn_headers=CHATML_HEADER,
        usual_start=Start.REASONING,
    ),
]
