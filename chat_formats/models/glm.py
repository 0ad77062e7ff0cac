"""GLM 4.5 and 4.6. GLM 4.7 writes the same without the line breaks, and its prompt opens reasoning.

<think>I need the weather.</think>
<tool_call>get_weather
<arg_key>city</arg_key>
<arg_value>Paris</arg_value>
</tool_call>
"""

from chat_formats.combinators import ChatBuilder, Reply
from chat_formats.format import define
from chat_formats.models.common import think
from chat_formats.request import Start

# There is no end-of-turn token: the next role's marker ends the turn.
STOP = ["<|user|>", "<|observation|>", "<|endoftext|>"]


def _reply(p: ChatBuilder, line_end: str) -> Reply:
    arguments = p.tag_arguments(
        p.token("<arg_key>"),
        p.token("</arg_key>") + line_end + p.token("<arg_value>"),
        p.token("</arg_value>") + line_end,
        end=p.token("</tool_call>"),
        not_in_key="<",
    )
    call = p.call(p.token("<tool_call>") + p.name() + line_end, arguments)
    return p.reply(p.calls(call, between=line_end), reasoning=think(p))


@define("glm-4.5", stop=STOP, turn_headers="<|assistant|>")
def glm_4_5(p: ChatBuilder) -> Reply:
    return _reply(p, "\n")


@define("glm-4.7", stop=STOP, turn_headers="<|assistant|>", usual_start=Start.REASONING)
def glm_4_7(p: ChatBuilder) -> Reply:
    return _reply(p, "")
