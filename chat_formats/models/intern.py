"""Intern-S1, whose prompt opens reasoning, and InternLM2, which has none.

<|action_start|><|plugin|>
{"name": "get_weather", "parameters": {"city": "Paris"}}
<|action_end|>
"""

from chat_formats.combinators import ChatBuilder, Reply
from chat_formats.format import define
from chat_formats.models.common import CHATML_END, CHATML_HEADER, gap, think
from chat_formats.request import Start


@define("intern-s1", stop=CHATML_END, turn_headers=CHATML_HEADER, usual_start=Start.REASONING)
def intern_s1(p: ChatBuilder) -> Reply:
    opener = p.token("<|action_start|>") + p.token("<|plugin|>") + gap(p)
    closer = p.space() + p.token("<|action_end|>")
    call = p.json_call(opener, closer, members={"name": p.name(), "parameters": p.json_arguments()})
    return p.reply(p.calls(call, between="\n"), reasoning=think(p))
