"""The packrat memo: what each rule gave at each position. A parse starts one once it backtracks a lot."""

from __future__ import annotations

from typing import NamedTuple, TypeAlias

from peg.parsing.instructions import Instruction, Marks, Scopes

_MOST_MARKS = 2_000
_MOST_ENTRIES = 500_000

Key: TypeAlias = tuple[Instruction, int, Scopes]
"""A call of a rule: the rule's first instruction, and the position and scopes at which it was called."""


class Match(NamedTuple):
    length: int
    marks: Marks
    """The marks that the rule made, with positions that count from the start of the match."""
    scopes: Scopes


class Memo(dict[Key, Match | None]):
    """The match of each call, or `None` if it failed. It only saves work, so it empties when it is full."""

    _entries = 0

    def note_failure(self, key: Key) -> None:
        self._keep(key, None, 1)

    def note_match(self, key: Key, start: int, end: int, marks: Marks, first: int, scopes: Scopes) -> None:
        """`marks` are those of the whole parse, and the ones from index `first` on belong to this match."""
        if len(marks) - first <= _MOST_MARKS:
            own = [(pos - start, mark) for pos, mark in marks[first:]]
            self._keep(key, Match(end - start, own, scopes), 1 + len(own))

    def _keep(self, key: Key, result: Match | None, size: int) -> None:
        self._entries += size
        if self._entries > _MOST_ENTRIES:
            self.clear()
            self._entries = size
        self[key] = result
