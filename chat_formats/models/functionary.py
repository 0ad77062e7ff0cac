"""Functionary v3.2. Each part names its recipient after `>>>`; the prompt holds the first `>>>`.

all
Let me look.>>>get_weather
{"city": "Paris"}
"""

from chat_formats.combinators import ChatBuilder, Reply
from chat_formats.format import define
from chat_formats.models.llama import HEADER, STOP

NEXT = ">>>"


@define("functionary-v3.2", stop=STOP, turn_headers=HEADER + NEXT)
def functionary(p: ChatBuilder) -> Reply:
    call = p.call(p.name() + "\n", p.json_arguments(), marked=False)
    return p.reply(p.calls(call, between=NEXT), content=p.span("all\n"), between=NEXT)
