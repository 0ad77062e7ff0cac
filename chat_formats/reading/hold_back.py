"""Lets a call's arguments stream up to the first place that a repair might change, and holds the rest."""

from __future__ import annotations

import json
import re
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

from attrs import define

from chat_formats.reading.json_text import BETWEEN, KEY, STRING_BODY, end_of
from peg.base.shared import Shared

if TYPE_CHECKING:
    from peg.schema.typing.value_types import ValueType

_LONGEST_KEY = 1024
_LONGEST_REMEMBERED = 32
_DEEPEST_REMEMBERED = 8

_SCALAR = re.compile(r"[^\s,\]}]*")
_SPACE = re.compile(r"\s*")


class _Container(NamedTuple):
    type: ValueType
    items: int | None
    """In an array, how many it has had, as far as that tells the type of the next."""
    outer: _Container | None
    depth: int


@define(eq=False)
class _State(Shared):
    expected: ValueType | None
    """Of the value that comes next, if one does."""
    around: _Container | None = None
    inside: re.Pattern[str] | None = None
    """The rest of a string or scalar that is open."""
    held: str = ""


class HoldBack:
    """Takes the beginning of JSON text in pieces."""

    __slots__ = ("_state", "behind", "passes_text")

    def __init__(self, expected: ValueType) -> None:
        self._state: _State | None = _shared(expected)  # `None` once it holds all that comes.
        self.behind = 0  # How much it has taken and not given.
        self.passes_text = False  # Then it need not be fed what has no quote or backslash.

    def hold_all(self) -> None:
        self._state, self.passes_text = None, False

    def feed(self, text: str) -> str:
        """What no repair can change any more."""
        fed = _remembered if len(text) <= _LONGEST_REMEMBERED else _fed
        given, self._state, self.passes_text = fed(self._state, text)
        self.behind += len(text) - len(given)
        return given


def _fed(state: _State | None, more: str) -> tuple[str, _State | None, bool]:
    if not state:
        return "", None, False
    expected, around, inside, text, pos = state.expected, state.around, state.inside, state.held + more, 0
    while pos < len(text):
        if inside:
            pos = end_of(inside, text, pos)
            if pos == len(text) or text[pos] == "\\":
                break
            inside, pos = None, pos + (inside is STRING_BODY)
        elif expected:
            if (pos := end_of(_SPACE, text, pos)) == len(text):
                break
            if not expected.kinds.may_begin_with(first := text[pos]):
                return text[:pos], None, False
            if first in "{[":
                around = _Container(expected, 0 if first == "[" else None, around, _depth(around) + 1)
            else:
                inside = STRING_BODY if first == '"' else _SCALAR
            expected, pos = None, pos + 1
        elif not around:  # The arguments are no object.
            return text[:pos], None, False
        elif text[(end := end_of(BETWEEN, text, pos)) : end + 1] in ("]", "}"):
            if not (around := around.outer):  # Another object may follow, which would join this one.
                return text[:pos], None, False
            pos = end + 1
        elif around.items is not None:
            if (pos := end) < len(text):
                expected = around.type.item(around.items)
                around = around._replace(items=min(around.items + 1, around.type.tuple_length))
        elif member := KEY.match(text, pos):
            key = json.loads(member[1])
            if not around.outer and around.type.refuses(key):
                return text[:pos], None, False
            expected, pos = around.type.member(key), member.end()
        else:
            break
    new_state = _shared if _depth(around) <= _DEEPEST_REMEMBERED else _State
    after = new_state(expected, around, inside, text[pos:]) if len(text) - pos <= _LONGEST_KEY else None
    return text[:pos], after, inside is STRING_BODY and pos == len(text)


def _depth(container: _Container | None) -> int:
    return container.depth if container else 0


_shared = lru_cache(maxsize=1024)(_State)
_remembered = lru_cache(maxsize=4096)(_fed)
