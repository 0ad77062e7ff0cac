"""DeepSeek R1 with its distills, V3 (as R1) and V3.1. The bars are U+FF5C, and the low blocks U+2581.

R1:    <｜tool▁calls▁begin｜><｜tool▁call▁begin｜>function<｜tool▁sep｜>get_weather
       ```json
       {"city": "Paris"}
       ```<｜tool▁call▁end｜><｜tool▁calls▁end｜>
V3.1:  ...<｜tool▁call▁begin｜>get_weather<｜tool▁sep｜>{"city": "Paris"}<｜tool▁call▁end｜>...
"""

import re

from chat_formats.combinators import Call, ChatBuilder, Reply
from chat_formats.combinators.repairs import repair
from chat_formats.format import define
from chat_formats.models.common import think
from chat_formats.notes import NoteKind
from chat_formats.request import Start
from peg import Parser

STOP, HEADER = "<｜end▁of▁sentence｜>", "<｜Assistant｜>"
BEGIN, SEPARATOR, END = "<｜tool▁call▁begin｜>", "<｜tool▁sep｜>", "<｜tool▁call▁end｜>"


@repair(NoteKind.MENDED_MARKUP)
def _other_bars(p: ChatBuilder, text: str) -> Parser:
    """`<|tool▁sep|>`, `<|tool_sep|>` and `<｜｜tool▁sep｜｜>` are read as `<｜tool▁sep｜>`.

    A tag may also lose a prefix in bars, so `</parameter>` is read as `</｜DSML｜parameter>`.
    """
    single, *doubled = (text.replace("｜", bars) for bars in ("|", "｜｜", "||"))
    without_prefix = re.sub(r"^(</?)｜\w+｜", r"\1", text)
    spellings = dict.fromkeys([single, *doubled, single.replace("▁", "_"), without_prefix])
    return p.choice(*(spelling for spelling in spellings if spelling != text))


def misspelt_bars(p: ChatBuilder, text: str) -> Parser:
    """The callback for `p.mend_markers`. It gives the misspellings of a marker that has full-width bars."""
    return _other_bars(p, text) if "｜" in text else p.choice()


def _reply(p: ChatBuilder, call: Call, between: str) -> Reply:
    opener, closer = p.usually(p.token("<｜tool▁calls▁begin｜>")), p.token("<｜tool▁calls▁end｜>")
    return p.reply(p.calls(call, between=between, open=opener, close=closer), reasoning=think(p))


def _fenced(p: ChatBuilder) -> Reply:
    p.mend_markers(misspelt_bars)
    # The fence may lack its language, or be left out.
    fence = "```json" | p.parse_only(p.choice("```", p.peek("{"), p.peek(p.token(END))))
    head = p.token(BEGIN) + "function" + p.token(SEPARATOR) + p.name() + "\n" + fence + "\n"
    return _reply(p, p.call(head, p.json_arguments(), "\n```" + p.token(END)), between="\n")


@define("deepseek-r1", stop=STOP, turn_headers=HEADER, usual_start=Start.REASONING)
def r1(p: ChatBuilder) -> Reply:
    return _fenced(p)


@define("deepseek-v3", stop=STOP, turn_headers=HEADER)
def v3(p: ChatBuilder) -> Reply:
    return _fenced(p)


@define("deepseek-v3.1", stop=STOP, turn_headers=HEADER, usual_start=Start.ANSWER)
def v3_1(p: ChatBuilder) -> Reply:
    p.mend_markers(misspelt_bars)
    head = p.token(BEGIN) + p.name() + p.token(SEPARATOR)
    return _reply(p, p.call(head, p.json_arguments(), p.token(END)), between="")
