"""What short chunks did to a machine in earlier streams, in all of which the syntax is much the same.

A situation leaves out what differs from stream to stream: the text that is held back, the *places* in it
at which choices and tags opened, and the table's *entries*. Each stream keeps those for itself.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from itertools import count
from typing import TypeAlias
from weakref import WeakValueDictionary

from attrs import define, field

from peg.base.shared import Shared
from peg.definition.nodes import Entry
from peg.parsing.memo import Marks
from peg.parsing.scanners import Waiting

STREAMS_BEFORE_LEARNING = 3
"""Learning makes a stream slower, so it must be likely that others follow."""
LONGEST_CHUNK = 32
_MOST_MOVES = 30_000
"""In the whole process. Each takes about a kilobyte."""

PLAIN = object()
"""Stands for any chunk that a scanner takes and holds."""

Offset: TypeAlias = tuple[int, int]
"""Which of the stream's places, and how far after it. The last place is where the chunk begins."""

never: Callable[[str], bool] = ().__contains__


@define(eq=False, repr=False)
class Situation(Shared):
    """Machines that are in the same one differ only where a question shows it."""

    waiting: Waiting | None
    """The scanner that waits, if what it takes is released at once."""
    is_plain: Callable[[str], bool]
    """Whether a scanner that waits takes all of a chunk."""
    moves: dict[Hashable, Move | Question] = field(factory=dict)
    """By the chunk. A last one, after which all of the input has matched, stands in a tuple."""


@define(eq=False, repr=False)
class Question:
    """The machine read some held text again, or looked it up, and the move depends on what it found."""

    start: Offset
    end: Offset
    lookup: tuple[int, int] | None
    """The entry to pick from, and the one that was current."""
    answers: dict[Hashable, Move | Question] = field(factory=dict)

    def ask(self, text: str, places: list[int], entries: list[Entry]) -> Move | Question | None:
        (first, after_first), (last, after_last) = self.start, self.end
        text = text[places[first] + after_first : places[last] + after_last]
        if not self.lookup:
            return self.answers.get(text)
        inside, current = self.lookup
        return self.answers.get(picked(entries[inside].pick(text, entries[current]), entries))


def picked(entry: Entry, entries: list[Entry]) -> Hashable:
    """Adds the entry to the others, and gives all that a situation knows of it."""
    entries.append(entry)
    return entry.labels, entries.index(entry)


@define(eq=False, repr=False)
class Move:
    then: Situation | None
    marks: Marks
    """Those that are released, and their end. They count from the start of the held text."""
    shift: tuple[list[tuple[int, int, str | None]], list[Offset]] | None = None
    """Unless the stream's places are of no account: the marks, and the new places, as offsets."""
    entries: list[int] | None = None
    """If they change: which each is, of the earlier ones, those that were picked, and the `recalled`."""
    recalled: Sequence[Entry] = ()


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
