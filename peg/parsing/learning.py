"""A stream's machine, which says what situation it is in, and notes there what a chunk did to it."""

from __future__ import annotations

from collections.abc import Hashable
from contextlib import suppress
from typing import NamedTuple

from peg import limits
from peg.definition.nodes import Entry
from peg.parsing.instructions import BEGIN_COUNT
from peg.parsing.machine import BOTTOM, Machine, Reading, Released, Stack, State
from peg.parsing.memo import Marks, Scopes
from peg.parsing.moves import Move, Offset, Question, Situation, Situations, never, picked
from peg.parsing.scanners import Waiting

_LONGEST_READ = 64
_MOST_OPEN = 24
"""With more text to read again, or more rules, choices or tags open, a situation will hardly recur."""
_LONGEST_HELD = 50_000
"""Each move copies the held text."""


class Snapshot(NamedTuple):
    situation: Situation
    held: str
    places: list[int]
    entries: list[Entry]
    pos: int
    """In the held text, as the places are. They all come before it, and the text after it is known."""


class LearningMachine(Machine):
    __slots__ = ()

    def waiting_in(self) -> Waiting | None:
        """The scanner that waits, if what it takes is released at once, and leaves the situation as it is."""
        if len(self._choices) > self._closed or not self._pos or (stops := self._stops()) is None:
            return None
        scanner = self._instruction.scanner
        return None if scanner.counts and self._mark == self._pos else (scanner.settle, stops)

    def _stops(self) -> frozenset[str] | None:
        is_scanning = self._mark is not None and self._pos == len(self._text)
        return self._instruction.scanner.stops if is_scanning else None

    def snapshot(self, known: Situations) -> Snapshot | None:
        start, pos, text = self._released, self._pos, self._text
        if len(text) - pos > _LONGEST_READ or pos - start > _LONGEST_HELD or self.state is not State.RUNNING:
            return None
        if max(self._stack[2], len(self._choices), len(self._marks) - self._sent) > _MOST_OPEN:
            return None
        choices, marks = self._choices[self._closed :], self._marks[self._sent :]
        places = sorted({pos, *(choice[1] for choice in choices), *(at for at, _ in marks)})
        entries: dict[Entry, int] = {}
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
            is_plain = never if (stops := self._stops()) is None else stops.isdisjoint
            situation = known.setdefault(key, Situation(self.waiting_in(), is_plain))
        return Snapshot(situation, text[start:], [at - start for at in places[:-1]], [*entries], pos - start)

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
                lesson.note([(offset + at - start, mark) for at, mark in marks], after)
        return released, after

    def _work_done(self) -> int:
        return (self._forgotten + self._credited) * limits.PARSE_WORK_PER_CHARACTER - self._credit


class _Lesson:
    """It raises `ValueError` where the machine relied on something that a stream does not keep."""

    def __init__(self, before: Snapshot, key: Hashable, start: int) -> None:
        self._before, self._start = before, start
        self._answers, self._key = before.situation.moves, key
        self._entries = [*before.entries]
        self._known_from = before.pos

    def ask(self, reading: Reading | None) -> None:
        if reading is None:
            raise ValueError
        start, end = reading.start - self._start, reading.end - self._start
        if reading.lookup:
            inside, current, found = reading.lookup
            lookup = self._entries.index(inside), self._entries.index(current)
            self._branch(
                Question(self._offset(start), self._offset(end), lookup), picked(found, self._entries)
            )
        elif start < self._known_from:
            if len(text := self._before.held[start:]) > _LONGEST_READ:
                raise ValueError
            self._branch(Question(self._offset(start), (-1, 0), None), text)
            self._known_from = start

    def note(self, marks: Marks, after: Snapshot | None) -> None:
        before, end = self._before, marks[-1][0]
        is_silent = after and not after.situation.waiting and marks == [(0, None)]
        move = Move(after.situation if after else None, [] if is_silent else marks)
        places = [self._offset(end + place) for place in after.places] if after else []
        if places != [(index, 0) for index in range(len(before.places))] or (before.places and move.marks):
            move.shift = [(*self._offset(at), mark) for at, mark in move.marks], places
        if after and not after.entries == before.entries == self._entries:
            move.recalled = [Entry(entry.labels) for entry in after.entries if entry not in self._entries]
            self._entries += [entry for entry in after.entries if entry not in self._entries]
            move.entries = [*map(self._entries.index, after.entries)]
        self._answers[self._key] = move

    def _branch(self, question: Question, answer: Hashable) -> None:
        asked = self._answers.setdefault(self._key, question)
        assert isinstance(asked, Question)
        self._answers, self._key = asked.answers, answer

    def _offset(self, at: int) -> Offset:
        before = self._before
        return (-1, at - len(before.held)) if at >= self._known_from else (before.places.index(at), 0)


def _frames(stack: Stack) -> Hashable:
    """Without the positions at which recalls and labels began, on which no release depends."""
    frames: list[object] = []
    while stack is not BOTTOM:
        step, stack, _, count = stack
        frames += step, step.op == BEGIN_COUNT and count
    return tuple(frames)


def _numbered(scopes: Scopes | None, numbers: dict[Entry, int]) -> Hashable:
    entries: list[int] = []
    while scopes:
        entry, inside, scopes = scopes
        entries += numbers.setdefault(entry, len(numbers)), numbers.setdefault(inside, len(numbers))
    return tuple(entries)
