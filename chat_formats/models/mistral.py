"""Mistral's three generations. Their templates refuse an id that is not nine letters and digits.

Nemo:       [TOOL_CALLS][{"name": "get_weather", "arguments": {"city": "Paris"}, "id": "x7Kq2mPw0"}]
Small 3.2:  [TOOL_CALLS]get_weather[CALL_ID]x7Kq2mPw0[ARGS]{"city": "Paris"}
Ministral 3 and Devstral:
            [THINK]I need the weather.[/THINK][TOOL_CALLS]get_weather[ARGS]{"city": "Paris"}
"""

from attrs import evolve

from chat_formats.format import ChatFormat
from chat_formats.syntax import ARGUMENTS, ID, NAME, Calls, JsonCall, NamedCall, Reasoning, Syntax

CALL, ARGS = "[TOOL_CALLS]", "[ARGS]"

IN_ARRAY = JsonCall({"name": NAME, "arguments": ARGUMENTS, "id": ID})
NEMO = Calls(IN_ARRAY, section_open=f"{CALL}[", separator=", ", section_close="]")
SMALL = Calls(NamedCall((CALL, NAME, "[CALL_ID]", ID, ARGS)))
MINISTRAL = Calls(NamedCall((CALL, NAME, ARGS)))
# Relatives write an id or none, and an engine that strips special tokens leaves no marker after the name.
WITH_ID = evolve(SMALL, parse_only=True)
STRIPPED = Calls(NamedCall((CALL, NAME)), parse_only=True)


def _mistral(name: str, syntax: Syntax) -> ChatFormat:
    # There is no generation prompt: the turn begins where the user's or a tool's ends.
    headers = ["[/INST]", "[/TOOL_RESULTS]"]
    return ChatFormat(name, evolve(syntax, id_style="{random:9}"), stop="</s>", turn_headers=headers)


FORMATS = [
    _mistral("mistral-nemo", Syntax(NEMO)),
    _mistral("mistral-small", Syntax([SMALL, STRIPPED])),
    # Ministral tends to put a JSON answer in a code fence.
    _mistral(
        "ministral3",
        Syntax([WITH_ID, MINISTRAL, STRIPPED], Reasoning("[THINK]", "[/THINK]"), fenced_json=True),
    ),
]
