"""A stream's machine, which says what situation it is in, and notes there what a chunk did to it."""

from __future__ import annotations

from collections.abc import Hashable
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple

from peg import limits
from peg.definition.nodes import SchemaCursor
from peg.parsing.analysis import Openings
from peg.parsing.instructions import BEGIN_COUNT
from peg.parsing.machine import BOTTOM, Machine, Reading, Released, Stack, State
from peg.parsing.memo import Marks, Scopes
from peg.parsing.moves import LONGEST_HELD, Move, Question, Shift, Situation, Situations, never
from peg.parsing.scanners import Waiting

_LONGEST_READ = 64
_MOST_OPEN = 24
"""With more text to read again, or more rules, choices or tags open, a situation will hardly recur."""


_cached = lru_cache(maxsize=256)(lru_cache(maxsize=128))
"""A scanner's `settle`, with a cache of its own."""


class Snapshot(NamedTuple):
    situation: Situation
    held: str
    places: list[int]
    """In the held text, before its unread end."""
    entries: list[SchemaCursor]


class LearningMachine(Machine):
    __slots__ = ()

    def waiting_in(self) -> Waiting | None:
        """The scanner that waits, if what it takes is released at once, and leaves the situation as it is."""
        if len(self._choices) > self._closed or not self._pos or (stops := self._stops()) is None:
            return None
        scanner = self._instruction.scanner
        return None if scanner.counts and self._mark == self._pos else (_cached(scanner.settle), stops)

    def _stops(self) -> frozenset[str] | None:
        is_scanning = self._mark is not None and self._pos == len(self._text)
        return self._instruction.scanner.stops if is_scanning else None

    def snapshot(self, known: Situations) -> Snapshot | None:
        start, pos, text = self._released, self._pos, self._text
        if len(text) - pos > _LONGEST_READ or pos - start > LONGEST_HELD or self.state is not State.RUNNING:
            return None
        if max(self._stack[2], len(self._choices), len(self._marks) - self._sent) > _MOST_OPEN:
            return None
        choices, marks = self._choices[self._closed :], self._marks[self._sent :]
        places = sorted({pos, *(choice[1] for choice in choices), *(at for at, _ in marks)})
        entries: dict[SchemaCursor, int] = {}
        mark = None if self._mark is None else max(self._mark - pos, -self._instruction.scanner.counts)
        key: tuple[object, ...] = (
            (self._instruction, _frames(self._stack), _numbered(self._scopes, entries), self._closed),
            (text[pos:], mark, self._forgotten + start == 0, len(places)),
            *[
                (other, places.index(at), _frames(stack), count - self._sent, _numbered(scopes, entries))
                for other, at, stack, count, scopes in choices
            ],
            *[(places.index(at), tag) for at, tag in marks],
            *[entry.labels for entry in entries],
        )
        if not (situation := known.get(key)):
            is_held = stops.isdisjoint if choices and (stops := self._stops()) is not None else never
            situation = known.setdefault(key, Situation(self.waiting_in(), is_held, text[pos:]))
        return Snapshot(situation, text[start:], [at - start for at in places[:-1]], [*entries])

    def learn(
        self, known: Situations, before: Snapshot, key: Hashable, chunk: str, final: bool
    ) -> tuple[Released, Snapshot | None]:
        """Feeds the chunk. Its move is noted under `key`, if other machines in the situation must make it."""
        start, work = self.end, self._work_done()
        readings = self._readings = list[Reading | None]()
        released = self.feed(chunk, final)
        after, self._readings = self.snapshot(known), None
        has_matched = final and self.state is State.MATCHED and not self.rest
        is_paid_for = self._work_done() - work <= max(len(chunk), 1) * limits.PARSE_WORK_PER_CHARACTER
        if (after or has_matched) and is_paid_for and self._memo is None:
            _, _, marks, offset = released
            with suppress(ValueError):
                lesson = _Lesson(before, key, start)
                for reading in readings:
                    lesson.ask(reading)
                lesson.note(
                    [(offset + at - start, mark) for at, mark in marks], after, self._program.openings
                )
        return released, after

    def _work_done(self) -> int:
        return (self._forgotten + self._credited) * limits.PARSE_WORK_PER_CHARACTER - self._credit


class _Lesson:
    """Writes what a machine did as functions of a stream's `size` of held text, `places` and `entries`.

    It raises `ValueError` where the machine relied on something that a stream does not keep.
    """

    def __init__(self, before: Snapshot, key: Hashable, start: int) -> None:
        self._before, self._start = before, start
        self._answers, self._key = before.situation.moves, key
        self._entries = [*before.entries]
        self._known_from = len(before.held) - len(before.situation.unread)

    def ask(self, reading: Reading | None) -> None:
        if reading is None:
            raise ValueError
        start, end = reading.start - self._start, reading.end - self._start
        if reading.lookup:
            inside, current = (f"entries[{self._entries.index(entry)}]" for entry in reading.lookup[:2])
            entry = f"{inside}.look_up(text[{self._place(start)}:{self._place(end)}], {current})"
            self._branch(f"picked({entry}, entries)", _picked(reading.lookup[2], self._entries))
        elif start < self._known_from:
            if len(text := self._before.held[start:]) > _LONGEST_READ:
                raise ValueError
            self._branch(f"text[{self._place(start)}:size]", text)
            self._known_from = start

    def note(self, marks: Marks, after: Snapshot | None, openings: Openings) -> None:
        situation, key, then = self._before.situation, self._key, after.situation if after else None
        if then and not then.waiting and marks == [(0, None)]:
            marks = []
        self._answers[key] = move = Move(then, marks, self._shift(marks, after))
        if self._answers is situation.moves and isinstance(key, str):
            situation.add(key, move)
            # With nothing unread, a character is only compared with the first of a node's.
            if len(key) == 1 and then and not situation.unread and not then.unread:
                situation.moves[openings.bit(key)] = move

    def _shift(self, marks: Marks, after: Snapshot | None) -> Shift | None:
        before, end = self._before, marks[-1][0] if marks else 0
        places = [self._place(end + place) for place in after.places] if after else []
        keeps_places = places == [*map(self._place, before.places)] == [*map(_place, range(len(places)))]
        keeps_entries = not after or after.entries == before.entries == self._entries
        if keeps_places and keeps_entries and not (places and marks):
            return None
        if marks:
            places = [f"{place} - ({self._place(end)})" for place in places]
        entries = [
            f"entries[{self._entries.index(entry)}]" if entry in self._entries else f"new[{number}]"
            for number, entry in enumerate(after.entries if after else ())
        ]
        placed = [f"({self._place(at)}, tags[{number}])" for number, (at, _) in enumerate(marks)]
        lists = (f"[{', '.join(items)}]" for items in (placed, places, entries))
        maker = _function(f"lambda tags, new: lambda size, places, entries: ({', '.join(lists)})")
        # Of recalled text, which is in no table, a move knows only the labels.
        shift: Shift = maker(
            [tag for _, tag in marks], after and [SchemaCursor(e.labels) for e in after.entries]
        )
        return shift

    def _branch(self, expression: str, answer: Hashable) -> None:
        question = Question(_function(f"lambda text, size, places, entries: {expression}"))
        asked = self._answers.setdefault(self._key, question)
        assert isinstance(asked, Question)
        self._answers, self._key = asked.answers, answer

    def _place(self, at: int) -> str:
        before = self._before
        return (
            f"size + {at - len(before.held)}" if at >= self._known_from else _place(before.places.index(at))
        )


def _place(number: int) -> str:
    return f"places[{number}]"


@lru_cache(maxsize=1024)
def _function(source: str) -> Any:
    """No text of a user's is in the source."""
    return eval(source, {"picked": _picked})


def _picked(entry: SchemaCursor, entries: list[SchemaCursor]) -> Hashable:
    """Adds the entry to the others, and gives all that a situation knows of it."""
    entries.append(entry)
    return entry.labels, entries.index(entry)


def _frames(stack: Stack) -> Hashable:
    """Without the positions at which recalls and labels began, on which no release depends."""
    frames: list[object] = []
    while stack is not BOTTOM:
        step, stack, _, count = stack
        frames += step, step.op == BEGIN_COUNT and count
    return tuple(frames)


def _numbered(scopes: Scopes | None, numbers: dict[SchemaCursor, int]) -> Hashable:
    entries: list[int] = []
    while scopes:
        entry, inside, scopes = scopes
        entries += numbers.setdefault(entry, len(numbers)), numbers.setdefault(inside, len(numbers))
    return tuple(entries)
