"""LFM2 and LFM2.5: a Python list of calls. The template does not escape its strings.

<think>I need the weather.</think><|tool_call_start|>[get_weather(city='Paris'), get_time()]<|tool_call_end|>
"""

from chat_formats.combinators import ChatBuilder, Reply
from chat_formats.format import define
from chat_formats.models.common import CHATML_END, CHATML_HEADER, think


@define("lfm2", stop=CHATML_END, turn_headers=CHATML_HEADER)
def lfm2(p: ChatBuilder) -> Reply:
    call = p.call(p.name(",='") + "(", p.keyword_arguments(end=")", not_in_key="=,()[]{}<> '\""))
    opener, closer = p.token("<|tool_call_start|>") + p.usually("["), "]" + p.token("<|tool_call_end|>")
    return p.reply(p.calls(call, between=", ", open=opener, close=closer), reasoning=think(p))
