"""What rules gave at which position, kept once a parse has begun to go round in circles."""

from __future__ import annotations

from typing import NamedTuple, TypeAlias

from peg.definition.nodes import SchemaCursor
from peg.parsing.instructions import Instruction

_MOST_MARKS = 2_000
_MOST_ENTRIES = 500_000

Marks: TypeAlias = list[tuple[int, str | None]]
"""Positions at which a tag opens (its name) or closes (`CLOSE`). `None` marks only a position."""

Scopes: TypeAlias = tuple[SchemaCursor, SchemaCursor, "Scopes | None"]
"""The table's current entry, the one that keys pick from, and the same outside the latest scope."""

Key: TypeAlias = tuple[Instruction, int, Scopes]
"""A rule's body, and where it began."""


class Recalled(SchemaCursor):
    def __init__(self, text: str, before: SchemaCursor) -> None:
        self.text, self.labels = text, before.labels


class Match(NamedTuple):
    length: int
    marks: Marks
    """Their positions count from the start of the match."""
    scopes: Scopes


class Memo(dict[Key, Match | None]):
    """`None` is a failure. It only saves work, so it may forget."""

    _entries = 0

    def note_failure(self, key: Key) -> None:
        self._keep(key, None, 1)

    def note_match(self, key: Key, start: int, end: int, marks: Marks, first: int, scopes: Scopes) -> None:
        """The match made the marks from `first` on."""
        if len(marks) - first <= _MOST_MARKS:
            own = [(pos - start, mark) for pos, mark in marks[first:]]
            self._keep(key, Match(end - start, own, scopes), 1 + len(own))

    def _keep(self, key: Key, result: Match | None, size: int) -> None:
        self._entries += size
        if self._entries > _MOST_ENTRIES:
            self.clear()
            self._entries = size
        self[key] = result
