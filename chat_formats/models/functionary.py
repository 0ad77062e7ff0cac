"""Functionary v3.2. Each part names its recipient after `>>>`; the prompt holds the first of those.

all
Let me look.>>>get_weather
{"city": "Paris"}
"""

from chat_formats.format import ChatFormat
from chat_formats.models.llama import HEADER, STOP
from chat_formats.syntax import NAME, Calls, Content, NamedCall, Syntax

NEXT = ">>>"
SYNTAX = Syntax(Calls(NamedCall((NAME, "\n")), separator=NEXT), content=Content("all\n", before_calls=NEXT))

FORMATS = [ChatFormat("functionary-v3.2", SYNTAX, stop=STOP, turn_headers=HEADER + NEXT)]
