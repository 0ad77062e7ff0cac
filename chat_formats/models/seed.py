"""Seed-OSS: Qwen3-Coder's tags, with no padding around values, and Python's literals.

<seed:think>I need the weather.</seed:think>
<seed:tool_call>
<function=get_weather>
<parameter=city>Paris</parameter>
<parameter=options>{'wind': True}</parameter>
</function>
</seed:tool_call>
"""

from attrs import evolve

from chat_formats.format import ChatFormat
from chat_formats.models.qwen_coder import FUNCTION, PARAMETERS
from chat_formats.syntax import PYTHON, Calls, Reasoning, Syntax

UNPADDED = evolve(PARAMETERS, before_value=">", after_value=PARAMETERS.after_value.lstrip())
CALLS = Calls(
    evolve(FUNCTION, arguments=evolve(PYTHON, arguments=UNPADDED)),
    open="<seed:tool_call>\n",
    close="\n</seed:tool_call>",
    separator="\n",
)
SYNTAX = Syntax(CALLS, Reasoning("<seed:think>", "</seed:think>"))

FORMATS = [ChatFormat("seed-oss", SYNTAX, stop="<seed:eos>", turn_headers="<seed:bos>assistant\n")]
