"""Command R7B and Command A. After reasoning comes a response or an action, never both.

<|START_THINKING|>I need the weather.<|END_THINKING|><|START_ACTION|>[
    {"tool_call_id": "0", "tool_name": "get_weather", "parameters": {"city": "Paris"}}
]<|END_ACTION|>
"""

from chat_formats.combinators import ChatBuilder, Reply
from chat_formats.format import define


@define("command-r7b", stop="<|END_OF_TURN_TOKEN|>", turn_headers="<|CHATBOT_TOKEN|>", id_style="{index}")
def command_r7b(p: ChatBuilder) -> Reply:
    count = p.id(p.chars("[0-9]", 1, 4))
    call = p.json_call(
        members={"tool_call_id": count, "tool_name": p.name(), "parameters": p.json_arguments()}
    )
    opener, closer = (
        p.token("<|START_ACTION|>") + p.usually("[") + "\n    ",
        "\n]" + p.token("<|END_ACTION|>"),
    )
    return p.reply(
        p.calls(call, between=",\n    ", open=opener, close=closer),
        reasoning=p.span(p.token("<|START_THINKING|>"), p.token("<|END_THINKING|>")),
        content=p.span(p.token("<|START_RESPONSE|>"), p.token("<|END_RESPONSE|>")),
        calls_after_content=False,
    )
