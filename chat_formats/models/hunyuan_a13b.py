"""Hunyuan A13B. The answer's tags hold the calls too, and may be left out.

<think>
I need the weather.
</think>
<answer>
<tool_calls>[{"name": "get_weather", "arguments": {"city": "Paris"}}]</tool_calls>
</answer>
"""

from chat_formats.combinators import ChatBuilder, Reply
from chat_formats.format import define
from chat_formats.models.common import json_array, think


@define("hunyuan-a13b", stop="<|eos|>", turn_headers="<|extra_0|>")
def hunyuan_a13b(p: ChatBuilder) -> Reply:
    return p.reply(
        json_array(p, p.token("<tool_calls>"), p.token("</tool_calls>")),
        reasoning=think(p),
        content=p.span(p.token("<answer>") + "\n"),
        preamble="",
        end="\n" + p.token("</answer>"),
    )
