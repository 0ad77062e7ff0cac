"""Types the raw values that are a string in one branch of a union, and of another type in another.

Say a tool takes either `{"kind": "zip", "code": <string>}` or `{"kind": "id", "code": <integer>}`. Then
`<parameter=code>90210</parameter>` has two readings, and only `kind`, which may come later, tells which is
meant. The parser leaves such a value undecided until the call is whole.
"""

from __future__ import annotations

from contextlib import suppress
from typing import Any

from chat_formats.reading.inspection import Undecided, closest_branches
from chat_formats.reading.json_text import contents_of, spelling_decoder
from chat_formats.reading.literals import spelled_value
from peg.schema.typing.value_types import ValueType

_MOST_TYPES = 256
"""How many types one value is tried against. Unions inside unions would multiply them."""
_EMPTY_VALUES = ("null", "[]", "{}")


def decided(pieces: list[str], raw_values: dict[int, str], expected: ValueType) -> str:
    """The JSON text of the arguments, with each undecided value in the reading that its branch allows.

    `pieces` are that text so far. `raw_values` has the raw text of each undecided value, by the index of the
    piece that holds it as a JSON string.
    """
    undecided = {index: _readings(pieces[index], raw) for index, raw in raw_values.items()}
    # `NaN` is never in the arguments, so it can mark the places where the decoder puts the undecided values.
    marked = "".join("NaN" if index in undecided else piece for index, piece in enumerate(pieces))
    in_order = iter(undecided.values())
    decoder = spelling_decoder(parse_constant=lambda _: next(in_order))
    with suppress(ValueError, RecursionError, StopIteration):  # The call then gets a note when it is checked.
        _decide(decoder.decode(marked), [expected])
    return "".join(
        undecided[index].texts[0] if index in undecided else piece for index, piece in enumerate(pieces)
    )


def _readings(string: str, raw: str) -> Undecided:
    """The readings, best first. As outside a union, a string comes last unless the text is empty."""
    if not raw:
        return Undecided([string, *_EMPTY_VALUES])
    other = spelled_value(raw)
    return Undecided([other, string] if other else [string])


def _decide(value: Any, types: list[ValueType]) -> None:
    """Narrows each undecided value inside `value` to the readings that the closest branches allow."""
    if isinstance(value, Undecided):
        allowed = [text for text in value.texts if any(each.kinds.allows(text) for each in types)]
        value.texts = allowed or value.texts
    elif isinstance(value, list):
        branches = closest_branches(value, types)[:_MOST_TYPES]
        for place, inner in contents_of(value):
            _decide(inner, [branch.at(place) for branch in branches])
