"""Ergo, whose markers are numbered control tokens. The prompt opens reasoning.

I need the weather.<ctrl2>Let me look.<ctrl3>{"name":"get_weather","arguments":{"city":"Paris"}}<ctrl4>
"""

from chat_formats.combinators import ChatBuilder, Reply
from chat_formats.format import define
from chat_formats.request import Start


@define("ergo", stop="<ctrl100>", turn_headers="<ctrl0>", usual_start=Start.REASONING)
def ergo(p: ChatBuilder) -> Reply:
    call = p.json_call(p.token("<ctrl3>"), p.token("<ctrl4>"))
    return p.reply(p.calls(call), reasoning=p.span(p.token("<ctrl1>"), p.token("<ctrl2>")))
