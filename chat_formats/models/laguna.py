"""Laguna XS.2 and M.1, with GLM's calls. Laguna 2.1 has no line breaks, and its prompt opens reasoning.

</think>
<tool_call>get_weather
<arg_key>city</arg_key>
<arg_value>Paris</arg_value>
</tool_call>
"""

from chat_formats.combinators import ChatBuilder, Reply
from chat_formats.format import define
from chat_formats.models import glm
from chat_formats.request import Start

STOP, HEADER = "</assistant>", "<assistant>"


def _reply(p: ChatBuilder, line_end: str) -> Reply:
    reasoning = p.span(p.token("<think>"), p.token("</think>"), lone_close=True)
    return p.reply(p.calls(glm.call(p, line_end), between=line_end), reasoning=reasoning)


@define("laguna", stop=STOP, turn_headers=HEADER, usual_start=Start.ANSWER)
def laguna(p: ChatBuilder) -> Reply:
    return _reply(p, "\n")


@define("laguna-2.1", stop=STOP, turn_headers=HEADER, usual_start=Start.REASONING)
def laguna_2_1(p: ChatBuilder) -> Reply:
    return _reply(p, "")
