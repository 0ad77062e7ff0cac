"""Olmo 3: a call on each line, with JSON's values. Only Think reasons, and its prompt says so.

<function_calls>get_weather(city="Paris", wind=true)
get_time()</function_calls>
"""

from chat_formats.combinators import ChatBuilder, Reply
from chat_formats.format import define
from chat_formats.models.common import CHATML_HEADER, QWEN_STOP, think
from peg.dialect import JSON


@define("olmo3", stop=QWEN_STOP, turn_headers=CHATML_HEADER)
def olmo3(p: ChatBuilder) -> Reply:
    arguments = p.keyword_arguments(end=")", not_in_key="=,()[]{}<> '\"", dialect=JSON)
    call = p.call(p.name(",='") + "(", arguments)
    opener, closer = p.token("<function_calls>"), p.token("</function_calls>")
    return p.reply(p.calls(call, between="\n", open=opener, close=closer), reasoning=think(p))
