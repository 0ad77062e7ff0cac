"""Qwen3-Coder; with reasoning that the prompt opens, Qwen3.5 and Nemotron 3.

<tool_call>
<function=get_weather>
<parameter=city>
Paris
</parameter>
</function>
</tool_call>

ZAYA1 renames the outer tag. MiMo V2 does not pad a value, so a line break at either end of one is data.
"""

from chat_formats.combinators import Calls, ChatBuilder, Reply
from chat_formats.format import define
from chat_formats.models.common import CHATML_END, CHATML_HEADER, JINJA_VALUES, QWEN_STOP, think
from chat_formats.request import Start
from peg.dialect import Dialect


def calls(
    p: ChatBuilder, tag: str = "tool_call", padding: str = "\n", values: Dialect = JINJA_VALUES
) -> Calls:
    """A row of calls, each inside `<tag>`. `padding` stands on both sides of each value."""
    after = padding + p.token("</parameter>") + "\n"
    arguments = p.tag_arguments(
        "<parameter=", ">" + padding, after, end=p.token("</function>"), dialect=values
    )
    head = p.usually(p.token(f"<{tag}>")) + "\n<function=" + p.name() + ">\n"
    return p.calls(p.call(head, arguments, "\n" + p.token(f"</{tag}>")), between="\n")


@define("qwen3-coder", stop=QWEN_STOP, turn_headers=CHATML_HEADER)
def qwen3_coder(p: ChatBuilder) -> Reply:
    return p.reply(calls(p))


@define("qwen3.5", stop=QWEN_STOP, turn_headers=CHATML_HEADER, usual_start=Start.REASONING)
def qwen3_5(p: ChatBuilder) -> Reply:
    return p.reply(calls(p), reasoning=think(p))


@define("zaya", stop=CHATML_END, turn_headers=CHATML_HEADER, usual_start=Start.REASONING)
def zaya(p: ChatBuilder) -> Reply:
    return p.reply(calls(p, "zyphra_tool_call"), reasoning=think(p))


@define("mimo", stop=QWEN_STOP, turn_headers=CHATML_HEADER)
def mimo(p: ChatBuilder) -> Reply:
    return p.reply(calls(p, padding=""), reasoning=think(p))
