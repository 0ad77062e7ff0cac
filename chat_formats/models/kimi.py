"""Kimi K2 and K2 Thinking. The name is read out of the id.

<think>I need the weather.</think><|tool_calls_section_begin|><|tool_call_begin|>functions.get_weather:0
<|tool_call_argument_begin|>{"city": "Paris"}<|tool_call_end|><|tool_calls_section_end|>
"""

from chat_formats.combinators import ChatBuilder, Reply
from chat_formats.format import define
from chat_formats.models.common import CHATML_END, think
from peg import Parser

HEADER = "<|im_assistant|>assistant<|im_middle|>"


@define("kimi-k2", stop=CHATML_END, turn_headers=HEADER, id_style="functions.{name}:{index}")
def kimi_k2(p: ChatBuilder) -> Reply:
    def section(edge: str) -> Parser:
        """The token at the section's begin or end. The model sometimes writes `call` for `calls` in it."""
        return p.token(f"<|tool_calls_section_{edge}|>") | p.parse_only(
            p.token(f"<|tool_call_section_{edge}|>")
        )

    count = p.lenient(parser=p.chars("[0-9]", 1, 256), grammar=p.chars("[0-9]", 1, 4))
    id = p.tool_id(p.usually("functions.") + p.name(":") + p.usually(":" + count))
    head = p.token("<|tool_call_begin|>") + id + p.token("<|tool_call_argument_begin|>")
    call = p.call(head, p.json_arguments(), p.token("<|tool_call_end|>"))
    return p.reply(p.calls(call, open=p.usually(section("begin")), close=section("end")), reasoning=think(p))
