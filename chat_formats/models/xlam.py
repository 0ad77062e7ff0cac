"""xLAM. Its calls have no marker, so they count only at the start of the answer.

[{"name": "get_weather", "arguments": {"city": "Paris"}}]
"""

from chat_formats.combinators import ChatBuilder, Reply
from chat_formats.format import define
from chat_formats.models import llama
from chat_formats.models.common import CHATML_END, CHATML_HEADER, json_array, think


@define("xlam", stop=[CHATML_END, *llama.STOP], turn_headers=[CHATML_HEADER, llama.HEADER])
def xlam(p: ChatBuilder) -> Reply:
    return p.reply(
        json_array(p, marked=False),
        # It also writes the markers of the models that it was trained from.
        json_array(p, "```" + p.optional("json"), "```", marked=False, parse_only=True),
        json_array(p, p.token("[TOOL_CALLS]"), parse_only=True),
        json_array(p, p.token("<tool_call>"), p.token("</tool_call>"), parse_only=True),
        reasoning=think(p),
    )
