"""dots. A block holds one call or several, and a JSON object may stand for the element.

<think>I need the weather.</think><dots_function_call>
<invoke name="get_weather">
<parameter name="city">Paris</parameter>
</invoke>
</dots_function_call>
"""

from chat_formats.combinators import ChatBuilder, Reply
from chat_formats.format import define
from chat_formats.models.common import invoke_block, think


@define("dots")
def dots(p: ChatBuilder) -> Reply:
    return p.reply(invoke_block(p, "dots_function_call", p.json_call(close=p.space())), reasoning=think(p))
