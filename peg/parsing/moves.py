"""What short chunks did to a machine in earlier streams, in all of which the syntax is much the same."""

from __future__ import annotations

from collections.abc import Hashable
from itertools import count
from typing import NamedTuple
from weakref import WeakValueDictionary

from peg.base.shared import Shared
from peg.parsing.memo import Marks
from peg.parsing.scanners import Waiting

STREAMS_BEFORE_LEARNING = 3
"""Learning makes a stream slower, so it must be likely that others follow."""
LONGEST_CHUNK = 32
_MOST_MOVES = 30_000
"""In the whole process. Each takes about a kilobyte."""


class Situation(Shared):
    """Machines that are in the same one release the same for any further input."""

    __slots__ = ("endings", "moves", "precedes_text", "waiting")

    def __init__(self, waiting: Waiting | None) -> None:
        self.waiting = waiting
        self.moves: dict[str, Move] = {}
        self.endings: dict[str, Move] = {}  # Of last chunks, after which all of the input has matched.
        self.precedes_text = False  # Then the first character of a chunk tells more than the chunk does.


class Move(NamedTuple):
    text: str
    """What is released."""
    marks: Marks
    then: Situation | None


class Situations(dict[Hashable, Situation], Shared):
    """Those of one program with one table. It only saves work, so it may forget, and threads may race."""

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
