"""What rules gave at which position, kept once a parse has begun to go round in circles."""

from typing import NamedTuple

from peg.parsing.instructions import Instruction

_MOST_MARKS = 2_000
_MOST_ENTRIES = 500_000

Key = tuple[Instruction, int]
"""A rule's body, and a position in the input."""


class Match(NamedTuple):
    length: int
    marks: list[tuple[int, str | None]]
    """Their positions count from the start of the match."""


class Memo(dict[Key, Match | None]):
    """`None` is a failure. It only saves work, so it may forget."""

    _entries = 0

    def note_failure(self, key: Key) -> None:
        self._keep(key, None, 1)

    def note_match(
        self, key: Key, start: int, end: int, marks: list[tuple[int, str | None]], first: int
    ) -> None:
        """The match made the marks from `first` on."""
        if len(marks) - first <= _MOST_MARKS:
            own = [(pos - start, mark) for pos, mark in marks[first:]]
            self._keep(key, Match(end - start, own), 1 + len(own))

    def _keep(self, key: Key, result: Match | None, size: int) -> None:
        self._entries += size
        if self._entries > _MOST_ENTRIES:
            self.clear()
            self._entries = size
        self[key] = result
