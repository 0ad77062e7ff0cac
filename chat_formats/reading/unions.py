"""Types the raw values that are a string in one branch of a union, and of another type in another."""

from __future__ import annotations

import json
from contextlib import suppress
from typing import Any

from chat_formats.reading.inspection import Members, Number, Undecided, closest_branches, members_of
from chat_formats.reading.literals import spelled_value
from peg.schema.typing.value_types import ValueType

_MOST_TYPES = 256
"""Those that a value is tried against. Unions inside unions multiply them."""
_EMPTY = ("null", "[]", "{}")


def decided(pieces: list[str], raw_values: dict[int, str], expected: ValueType) -> str:
    """The arguments. `pieces` are their JSON text, with a string at each index of `raw_values`."""
    undecided = {index: _readings(pieces[index], text) for index, text in raw_values.items()}
    each = iter(undecided.values())
    decoder = json.JSONDecoder(
        object_pairs_hook=Members, parse_int=Number, parse_float=Number, parse_constant=lambda _: next(each)
    )
    with suppress(ValueError, RecursionError, StopIteration):  # The call then gets a note when it is checked.
        marked = ("NaN" if index in undecided else piece for index, piece in enumerate(pieces))
        _decide(decoder.decode("".join(marked)), [expected])
    return "".join(
        undecided[index].texts[0] if index in undecided else piece for index, piece in enumerate(pieces)
    )


def _readings(string: str, raw: str) -> Undecided:
    """As outside a union, another type comes before a string, unless the text is empty."""
    return Undecided([*filter(None, [spelled_value(raw)]), string] if raw else [string, *_EMPTY])


def _decide(value: Any, types: list[ValueType]) -> None:
    if isinstance(value, Undecided):
        value.texts = [
            text for text in value.texts if any(t.kinds.among([text]) for t in types)
        ] or value.texts
    elif isinstance(value, list):
        branches = closest_branches(value, types)[:_MOST_TYPES]
        for place, inner in members_of(value):
            _decide(inner, [branch.at(place) for branch in branches])
