"""Holds back from a stream the part of a call's arguments that a repair might still change.

What was streamed cannot be taken back, and `argument_repair` runs only when the arguments are whole. So the
arguments stream up to the first place where a repair could apply, and all from there waits for the call's
end. If `days` is an integer, then of

    {"city": "Oslo", "days": "3", "unit": "C"}

the stream gets `{"city": "Oslo", "days": ` at once, and the rest after `"3"` has been converted.
"""

from __future__ import annotations

import json
import re
from collections.abc import Callable
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

from attrs import define

from chat_formats.reading.json_text import KEY, SEPARATOR, STRING_BODY, end_of
from peg.base.shared import Shared

if TYPE_CHECKING:
    from peg.schema.typing.value_types import ValueType

_LONGEST_KEY = 1024
"""An unfinished key is scanned again with each chunk. Past this length, all the rest is held back instead."""

_LONGEST_CACHED_TEXT = 80
_DEEPEST_CACHED = 8
_MOST_CACHED_STEPS = 4096

_WORD = re.compile(r"[^\s,\]}]*")
_SPACE = re.compile(r"\s*")
_NOT_PUNCTUATION = re.compile(r'[^\s,:"{}\[\]]+')
_LITERALS = ("true", "false", "null")


class _Container(NamedTuple):
    """An object or array that is open."""

    type: ValueType
    next_index: int | None
    """For an array, the index of its next item. It stops growing once all later items have one type."""
    outer: _Container | None
    depth: int


@define(eq=False)
class _State(Shared):
    """Where a scan of the arguments stands."""

    expected: ValueType | None
    """The type of the value that comes next, if one does."""
    container: _Container | None = None
    scalar: re.Pattern[str] | None = None
    """Inside a string, a number, a boolean or a null, the pattern that matches the rest of it."""
    unscanned: str = ""
    """An unfinished key, escape or separator, which is held back until it is whole."""


_UNSTARTED = _State(None)

_Step: TypeAlias = tuple[str, _State | None, bool]
"""For a chunk: the text to stream, the next state or `None` to hold all, and if that is in a string."""

_cached_steps: dict[tuple[_State, str], _Step] = {}
"""Steps over syntax, which is alike in every call. Values and undeclared keys are never kept here."""
_cached_state = lru_cache(maxsize=1024)(_State)
"""Gives equal states as one object, so that a step which one call has cached is found by the next."""


class HoldBack:
    """Takes the JSON text of the arguments in chunks, and gives what no repair can change.

    `behind` is how many characters it has taken and not given. While `passes_text` is true it is inside a
    string, and a chunk without a quote or a backslash may bypass it. `expected` gives the arguments' type,
    which a reply that is not streamed never asks for.
    """

    __slots__ = ("_expected", "_state", "behind", "passes_text")

    def __init__(self, expected: Callable[[], ValueType]) -> None:
        self._expected = expected
        self._state: _State | None = _UNSTARTED
        self.behind = 0
        self.passes_text = False

    def hold_all(self) -> None:
        """Holds back all further text."""
        self._state, self.passes_text = None, False

    def feed(self, chunk: str) -> str:
        """Takes the next chunk, and returns the text that may be streamed now."""
        if self.passes_text and STRING_BODY.fullmatch(chunk):
            return chunk
        safe = ""
        if state := self._state:
            if state is _UNSTARTED:
                state = _cached_state(self._expected(), None, None, "")
            safe, self._state, self.passes_text = _cached_steps.get((state, chunk)) or _step(state, chunk)
        self.behind += len(chunk) - len(safe)
        return safe


def _step(state: _State, chunk: str) -> _Step:
    """Works out a step, and caches it if it is over syntax."""
    text = state.unscanned + chunk
    end, after = _scan(state, text)
    is_cacheable = _is_shallow(state) and _is_syntax(text, state.container)
    if after and _is_shallow(after) and (is_cacheable or not after.unscanned):
        after = _cached_state(after.expected, after.container, after.scalar, after.unscanned)
    step = text[:end], after, after is not None and after.scalar is STRING_BODY and not after.unscanned
    if is_cacheable:
        if len(_cached_steps) >= _MOST_CACHED_STEPS:
            _cached_steps.clear()
        _cached_steps[state, chunk] = step
    return step


def _is_shallow(state: _State) -> bool:
    """Looking a state up takes time in proportion to its depth, so deep ones are not cached."""
    return not state.container or state.container.depth <= _DEEPEST_CACHED


def _is_syntax(text: str, container: _Container | None) -> bool:
    """Whether a text is one character, or spells only JSON's own syntax and the starts of declared keys."""
    if not 1 < len(text) <= _LONGEST_CACHED_TEXT:
        return len(text) <= 1
    keys = container.type.declared if container else ()
    words = _NOT_PUNCTUATION.findall(text)
    return all(word in _LITERALS or any(key.startswith(word) for key in keys) for word in words)


def _scan(state: _State, text: str) -> tuple[int, _State | None]:
    """How far the text is safe, and the state there. That is `None` if a repair could apply there."""
    expected, container, scalar, pos = state.expected, state.container, state.scalar, 0
    while pos < len(text):
        if scalar:
            pos = end_of(scalar, text, pos)
            if pos == len(text) or text[pos] == "\\":
                break
            if scalar is STRING_BODY:
                pos += 1  # The closing quote.
            scalar = None
        elif expected:
            if (pos := end_of(_SPACE, text, pos)) == len(text):
                break
            if not expected.kinds.may_begin_with(first := text[pos]):  # The value may be converted.
                return pos, None
            if first in "{[":
                depth = container.depth + 1 if container else 1
                container = _Container(expected, 0 if first == "[" else None, container, depth)
            else:
                scalar = STRING_BODY if first == '"' else _WORD
            expected, pos = None, pos + 1
        elif not container:  # The arguments are no object.
            return pos, None
        elif text.startswith(("]", "}"), end := end_of(SEPARATOR, text, pos)):
            if not container.outer:  # A second object may follow, which a repair would join to this one.
                return pos, None
            container, pos = container.outer, end + 1
        elif container.next_index is not None:
            if (pos := end) < len(text):
                expected = container.type.item(container.next_index)
                following = min(container.next_index + 1, container.type.tuple_length)
                container = container._replace(next_index=following)
        elif opening := KEY.match(text, pos):
            key = json.loads(opening[1])
            if not container.outer and container.type.refuses(key):  # It may wrap the real arguments.
                return pos, None
            expected, pos = container.type.member(key), opening.end()
        else:
            break
    return pos, _State(expected, container, scalar, text[pos:]) if len(text) - pos <= _LONGEST_KEY else None
