"""Gemma 4. Keys are bare and sorted, and strings stand unescaped between a token, at any depth.

<|channel>thought
I need the weather.
<channel|><|tool_call>call:get_weather{city:<|"|>Paris<|"|>,days:[1,2]}<tool_call|>
"""

from chat_formats.combinators import ChatBuilder, Reply
from chat_formats.format import define
from peg.dialect import Dialect, Quote

QUOTE = '<|"|>'
VALUES = Dialect(
    quotes=(Quote(QUOTE, QUOTE, escapes="none"),), bare_keys=True, sorted_keys=True, spaces=False
)


@define("gemma4", stop=["<turn|>", "<|tool_response>", "<eos>"], turn_headers="<|turn>model\n")
def gemma4(p: ChatBuilder) -> Reply:
    head = p.token("<|tool_call>") + "call:" + p.name(",='") + "{"
    call = p.call(head, p.keyword_arguments(":", ",", end="}", dialect=VALUES), p.token("<tool_call|>"))
    opener, closer = p.token("<|channel>") + "thought\n", p.token("<channel|>")
    return p.reply(
        p.calls(call),
        reasoning=p.span(opener, closer),
        stray=[opener + closer, closer],  # After its content, the model may write an empty thought.
        calls_before_content=True,  # As E2B's template does.
    )
