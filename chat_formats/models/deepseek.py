"""DeepSeek R1 with its distills, and V3.1. The bars are U+FF5C, and the low blocks U+2581.

R1:    <｜tool▁calls▁begin｜><｜tool▁call▁begin｜>function<｜tool▁sep｜>get_weather
       ```json
       {"city": "Paris"}
       ```<｜tool▁call▁end｜><｜tool▁calls▁end｜>
V3.1:  ...<｜tool▁call▁begin｜>get_weather<｜tool▁sep｜>{"city": "Paris"}<｜tool▁call▁end｜>...
"""

from attrs import evolve

from chat_formats.format import ChatFormat
from chat_formats.models.common import THINK
from chat_formats.request import Start
from chat_formats.syntax import NAME, Calls, NamedCall, Syntax

BEGIN, SEPARATOR = "<｜tool▁call▁begin｜>", "<｜tool▁sep｜>"

V3_1 = Calls(
    NamedCall((BEGIN, NAME, SEPARATOR)),
    close="<｜tool▁call▁end｜>",
    section_open="<｜tool▁calls▁begin｜>",
    section_close="<｜tool▁calls▁end｜>",
)


def _r1(before: str, after: str, parse_only: bool = False) -> Calls:
    call = NamedCall((f"{BEGIN}function{SEPARATOR}", NAME, before), tail=after)
    return evolve(V3_1, call=call, separator="\n", parse_only=parse_only)


R1 = _r1("\n```json\n", "\n```")
# The fence may lack its language, or be left out.
LOOSE_R1 = [_r1("\n```\n", "\n```", parse_only=True), _r1("\n", "", parse_only=True)]


def deepseek(name: str, calls: list[Calls], start: Start) -> ChatFormat:
    return ChatFormat(name, Syntax(calls, THINK), "<｜end▁of▁sentence｜>", "<｜Assistant｜>", start)


FORMATS = [
    deepseek("deepseek-r1", [R1, *LOOSE_R1], Start.REASONING),
    deepseek("deepseek-v3.1", [V3_1], Start.ANSWER),
]
