"""GLM 4.5 and 4.6. GLM 4.7 writes the same without the line breaks, and its prompt opens reasoning.

<think>I need the weather.</think>
<tool_call>get_weather
<arg_key>city</arg_key>
<arg_value>Paris</arg_value>
</tool_call>

Spark 2.5 writes as GLM 4.7 does. IQuest Q1 and Xing 4.0 rename some of the tags.
"""

from chat_formats.combinators import Call, ChatBuilder, Reply
from chat_formats.format import define
from chat_formats.models.common import LINE_ENDS, think
from chat_formats.request import Start

# There is no end-of-turn token: the next role's marker ends the turn.
STOP = ["<|user|>", "<|observation|>", "<|endoftext|>"]


def call(p: ChatBuilder, line_end: str, tag: str = "tool_call", argument: str = "arg") -> Call:
    """One call. `tag` names the outer tags, and `argument` is the first word of the inner ones."""
    arguments = p.tag_arguments(
        p.token(f"<{argument}_key>"),
        p.token(f"</{argument}_key>") + line_end + p.token(f"<{argument}_value>"),
        p.token(f"</{argument}_value>") + line_end,
        end=p.token(f"</{tag}>"),
        not_in_key="<",
    )
    return p.call(p.token(f"<{tag}>") + p.name() + line_end, arguments)


def _reply(p: ChatBuilder, line_end: str) -> Reply:
    return p.reply(p.calls(call(p, line_end), between=line_end), reasoning=think(p))


@define("glm-4.5", stop=STOP, turn_headers="<|assistant|>")
def glm_4_5(p: ChatBuilder) -> Reply:
    return _reply(p, "\n")


@define("glm-4.7", stop=STOP, turn_headers="<|assistant|>", usual_start=Start.REASONING)
def glm_4_7(p: ChatBuilder) -> Reply:
    return _reply(p, "")


@define("spark2.5", stop="<｜end▁of▁sentence｜>", turn_headers="<|Bot|>", usual_start=Start.REASONING)
def spark2_5(p: ChatBuilder) -> Reply:
    return _reply(p, "")


@define("iquest-q1", usual_start=Start.REASONING)
def iquest_q1(p: ChatBuilder) -> Reply:
    return p.reply(p.calls(*(call(p, end, tag="iquest_tool_call") for end in LINE_ENDS)), reasoning=think(p))


@define("xing4", usual_start=Start.REASONING)
def xing4(p: ChatBuilder) -> Reply:
    as_json = p.json_call(p.token("<tool_call>"), p.token("</tool_call>"))
    as_tags = (call(p, end, argument="param") for end in LINE_ENDS)
    return p.reply(p.calls(*as_tags), p.calls(as_json, parse_only=True), reasoning=think(p))
