"""Inkling, whose reply is a row of blocks. Inkling 2 also writes the header of the first.

<|content_thinking|>I need the weather.<|end_message|><|message_model|>get_weather
<|content_invoke_tool_json|>{"name":"get_weather","args":{"city":"Paris"}}<|end_message|>
"""

from chat_formats.combinators import Call, ChatBuilder, Reply
from chat_formats.format import define
from peg import Parser

HEADER = "<|message_model|>"


@define("inkling", stop="<|content_model_end_sampling|>", turn_headers=HEADER)
def inkling(p: ChatBuilder) -> Reply:
    header, invoke, end = map(p.token, (HEADER, "<|content_invoke_tool_json|>", "<|end_message|>"))

    def call(opener: Parser, marked: bool) -> Call:
        return p.json_call(opener, members={"name": p.name(), "args": p.json_arguments()}, marked=marked)

    return p.reply(
        p.calls(call(p.name_again() + invoke, marked=False), between=end + header),
        p.calls(call(invoke, marked=True), between=end + header, parse_only=True),
        reasoning=p.span(p.token("<|content_thinking|>")),
        content=p.span(p.token("<|content_text|>")),
        between=end + header,
        header=header,
        stray=[end],
        end=end,
    )
