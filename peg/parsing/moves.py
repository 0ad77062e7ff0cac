"""What short chunks did to a machine in earlier streams, in all of which the syntax is much the same.

A situation leaves out what differs from stream to stream: the text that is held back, the *places* in it
at which choices and tags opened, and the table's *entries*. Each stream keeps those for itself.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable
from itertools import count
from typing import TypeAlias
from weakref import WeakValueDictionary

from attrs import define, field

from peg.base.shared import Shared
from peg.definition.nodes import SchemaCursor
from peg.parsing.memo import Marks
from peg.parsing.scanners import Waiting

LONGEST_CHUNK = 32
LONGEST_HELD = 50_000
"""Each move copies the held text."""
_MOST_MOVES = 30_000
"""In the whole process. Each takes about a kilobyte."""

PLAIN = object()
"""Stands for any chunk that a scanner takes and holds."""

Ask: TypeAlias = Callable[[str, int, list[int], list[SchemaCursor]], Hashable]
"""A function of the held text with the chunk, the length of the former, the places and the entries."""

Shift: TypeAlias = Callable[[int, list[int], list[SchemaCursor]], tuple[Marks, list[int], list[SchemaCursor]]]
"""Gives the marks, places and entries of a move, from the same but the text."""

never: Callable[[str], bool] = ().__contains__


@define(eq=False, repr=False)
class Situation(Shared):
    """Machines that are in the same one differ only where a question shows it."""

    waiting: Waiting | None
    """The scanner that waits, if what it takes is released at once."""
    is_held: Callable[[str], bool]
    """Whether a scanner that waits inside a choice takes all of a chunk."""
    unread: str
    """The end of the held text, which the machine has yet to pass."""
    moves: dict[Hashable, Move | Question] = field(factory=dict)
    """By the chunk, `PLAIN`, or the bit of a character. A last chunk that completes a match is in a tuple."""
    holding: dict[str, Situation] = field(factory=dict)
    """Where those moves lead that do nothing but hold their chunk."""
    passing: dict[str, Situation] = field(factory=dict)
    """Where those lead that do nothing but release it."""

    def add(self, chunk: str, move: Move) -> None:
        self.moves[chunk] = move
        if move.then and not move.shift:
            if not move.marks:
                self.holding[chunk] = move.then
            elif move.marks == [(len(chunk), None)] and not self.unread:
                self.passing[chunk] = move.then


@define(eq=False, repr=False)
class Question:
    """The machine read some held text again, or looked it up, and the move depends on what it found."""

    ask: Ask
    answers: dict[Hashable, Move | Question] = field(factory=dict)


@define(eq=False, repr=False)
class Move:
    then: Situation | None
    marks: Marks
    """Those that are released, and their end. They count from the start of the held text."""
    shift: Shift | None
    """Where there is one, the marks depend on the stream, or its places or entries change."""


class Situations(dict[Hashable, Situation], Shared):
    """Those of one program. It only saves work, so it may forget, and threads may race."""

    streams = 0
    first: Situation | None = None

    def count_move(self) -> None:
        """Once there are too many, all programs forget all of theirs."""
        _in_use[id(self)] = self
        if next(_moves) % _MOST_MOVES == 0:
            for each in [ref() for ref in _in_use.valuerefs()]:
                if each is not None:
                    each.clear()
                    each.first = None


_moves = count(1)
_in_use: WeakValueDictionary[int, Situations] = WeakValueDictionary()
