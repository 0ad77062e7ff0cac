"""Apertus. The name is the key, and calls that follow reasoning come without its end marker.

<|inner_prefix|>I need the weather.<|tools_prefix|>[{"get_weather": {"city": "Paris"}}]<|tools_suffix|>
"""

from chat_formats.combinators import ChatBuilder, Reply
from chat_formats.format import define


@define("apertus", stop="<|assistant_end|>", turn_headers="<|assistant_start|>")
def apertus(p: ChatBuilder) -> Reply:
    call = p.json_call(members={p.name(): p.json_arguments()})
    opener, closer = p.token("<|tools_prefix|>") + p.usually("["), "]" + p.token("<|tools_suffix|>")
    return p.reply(
        p.calls(call, between=", ", open=opener, close=closer),
        reasoning=p.span(p.token("<|inner_prefix|>"), p.token("<|inner_suffix|>"), calls_end_it=True),
    )
