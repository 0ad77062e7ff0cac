"""Command R7B and Command A. After reasoning comes a response or an action, never both.

<|START_THINKING|>I need the weather.<|END_THINKING|><|START_ACTION|>[
    {"tool_call_id": "0", "tool_name": "get_weather", "parameters": {"city": "Paris"}}
]<|END_ACTION|>

Command A+ and North have `TEXT` for `RESPONSE`, and their prompt opens reasoning.
"""

from functools import partial

from chat_formats.combinators import ChatBuilder, Reply, Span
from chat_formats.format import define
from chat_formats.request import Start

_cohere = partial(define, stop="<|END_OF_TURN_TOKEN|>", turn_headers="<|CHATBOT_TOKEN|>", id_style="{index}")


def _reply(p: ChatBuilder, content: Span) -> Reply:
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
        content=content,
        calls_after_content=False,
    )


@_cohere("command-r7b")
def command_r7b(p: ChatBuilder) -> Reply:
    return _reply(p, p.span(p.token("<|START_RESPONSE|>"), p.token("<|END_RESPONSE|>")))


@_cohere("command-a-plus", usual_start=Start.REASONING)
def command_a_plus(p: ChatBuilder) -> Reply:
    opener, closer = (
        p.token(f"<|{edge}_TEXT|>") | p.parse_only(p.token(f"<|{edge}_RESPONSE|>"))
        for edge in ("START", "END")
    )
    return _reply(p, p.span(opener, closer))
