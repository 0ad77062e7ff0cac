"""Inkling, whose reply is a row of blocks. Inkling 2 also writes the header of the first.

<|content_thinking|>I need the weather.<|end_message|><|message_model|>get_weather
<|content_invoke_tool_json|>{"name":"get_weather","args":{"city":"Paris"}}<|end_message|>
"""

from chat_formats.combinators import ChatBuilder, Reply
from chat_formats.format import define
from peg.builder import Part

HEADER = "<|message_model|>"


@define("inkling", stop="<|content_model_end_sampling|>", turn_headers=HEADER)
def inkling(p: ChatBuilder) -> Reply:
    header, invoke, end = map(p.token, (HEADER, "<|content_invoke_tool_json|>", "<|end_message|>"))
    members: dict[Part, Part] = {"name": p.name(), "args": p.json_arguments()}
    return p.reply(
        p.calls(p.json_call(p.name_again() + invoke, members=members, marked=False), between=end + header),
        p.calls(p.json_call(invoke, members=members), between=end + header, parse_only=True),
        reasoning=p.span(p.token("<|content_thinking|>")),
        content=p.span(p.token("<|content_text|>")),
        between=end + header,
        header=header,
        stray=[end],
        end=end,
    )
