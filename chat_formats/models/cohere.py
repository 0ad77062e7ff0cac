"""Command R7B and Command A. After reasoning comes a response or an action, never both.

<|START_THINKING|>I need the weather.<|END_THINKING|><|START_ACTION|>[
    {"tool_call_id": "0", "tool_name": "get_weather", "parameters": {"city": "Paris"}}
]<|END_ACTION|>
"""

from chat_formats.format import ChatFormat
from chat_formats.syntax import ARGUMENTS, ID, NAME, Calls, Content, JsonCall, Reasoning, Syntax

SYNTAX = Syntax(
    Calls(
        JsonCall({"tool_call_id": ID, "tool_name": NAME, "parameters": ARGUMENTS}),
        section_open="<|START_ACTION|>[\n    ",
        separator=",\n    ",
        section_close="\n]<|END_ACTION|>",
    ),
    Reasoning("<|START_THINKING|>", "<|END_THINKING|>"),
    Content("<|START_RESPONSE|>", "<|END_RESPONSE|>", before_calls=None),
    id_style="{index}",
)

FORMATS = [ChatFormat("command-r7b", SYNTAX, stop="<|END_OF_TURN_TOKEN|>", turn_headers="<|CHATBOT_TOKEN|>")]
