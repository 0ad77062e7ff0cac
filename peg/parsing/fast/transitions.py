"""Builds the lazy DFA, by watching what the machine does with a chunk."""

from __future__ import annotations

from collections.abc import Hashable
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple

from peg import limits
from peg.definition.nodes import SchemaCursor
from peg.parsing.fast.lazy_dfa import LONGEST_HELD, UNCACHED, DfaState, Guard, LazyDfa, Transition, Update
from peg.parsing.instructions import BEGIN_COUNT, Instruction, Marks, Scopes
from peg.parsing.machine import BOTTOM, Machine, OpenChoice, ParseStatus, Released, Stack
from peg.parsing.scanners import Scanner

_MOST_OPEN = 24
"""With more rules, choices or tags open than this, a state will hardly come again."""


class Snapshot(NamedTuple):
    """A machine as the DFA sees it: a state and the three registers."""

    state: DfaState
    held: str
    places: list[int]
    cursors: list[SchemaCursor]


class _Rereading(NamedTuple):
    """The machine went back to this position in the input."""

    start: int


class _Lookup(NamedTuple):
    """The machine looked up the input from `start` to `end` in the cursor `inside`."""

    start: int
    end: int
    inside: SchemaCursor
    previous: SchemaCursor
    found: SchemaCursor


class _Uncacheable(Exception):
    """What the machine did depends on something that the DFA cannot, or may not, keep."""


class WatchedMachine(Machine):
    """A machine that says which DFA state it is in, and logs each look at text from before the chunk."""

    __slots__ = ("_dfa", "_log")

    def __init__(self, dfa: LazyDfa, cursor: SchemaCursor, deepest: int) -> None:
        super().__init__(dfa.program, cursor, deepest)
        self._dfa = dfa
        # It is kept while a transition is built. `None` in it is a look at text that is already released.
        self._log: list[_Rereading | _Lookup | None] | None = None

    def _go_back(self) -> OpenChoice:
        choice = self._choices.pop()
        if self._log is not None:
            self._log.append(_Rereading(self._dropped + choice[1]))
        return choice

    def _look_up(self, pos: int) -> None:
        (previous, inside, _), start = self._scopes, self._choices[-1][1]
        is_held = len(self._choices) > self._closed
        super()._look_up(pos)
        if self._dfa.is_in_use:
            self._dfa.declare(self._scopes[0])
        if self._log is not None:
            lookup = _Lookup(self._dropped + start, self._dropped + pos, inside, previous, self._scopes[0])
            self._log.append(lookup if is_held else None)

    def _is_behind(self, step: Instruction) -> bool:
        if self._log is not None:
            self._log.append(None)
        return super()._is_behind(step)

    def feed_and_cache(self, chunk: str, final: bool, key: Hashable) -> tuple[Released, Snapshot]:
        """Feed a chunk, and store its transition under `key` if that holds for any machine in this state."""
        before, start, work = self.snapshot(), self.end, self._work_done()
        log = self._log = list[_Rereading | _Lookup | None]()
        released = _, _, marks, offset = self.feed(chunk, final)
        after, self._log = self.snapshot(), None
        has_target = after.state.is_cached or (final and self.has_matched_all)
        # A cached transition is not charged to the parse's budget, so its chunk must earn what it costs.
        is_paid_for = self._work_done() - work <= max(len(chunk), 1) * limits.PARSE_WORK_PER_CHARACTER
        if before.state.is_cached and has_target and is_paid_for and self._memo is None:
            with suppress(_Uncacheable):
                builder = _TransitionBuilder(self._dfa, before, key, start)
                for event in log:
                    builder.add_guard(event)
                builder.store([(offset + at - start, mark) for at, mark in marks], after)
        return released, after

    def _work_done(self) -> int:
        return (self._dropped + self._credited) * limits.PARSE_WORK_PER_CHARACTER - self._credit

    def snapshot(self) -> Snapshot:
        start, pos, text = self._released, self._pos, self._text
        if not self._is_worth_caching():
            scanner = self._releasing_scanner()
            state = self._dfa.state(scanner, lambda: self._new_state(False)) if scanner else UNCACHED
            return Snapshot(state, "", [], [])
        choices, marks = self._choices[self._closed :], self._marks[self._sent :]
        places = sorted({pos, *(choice[1] for choice in choices), *(at for at, _ in marks)})
        cursors: dict[SchemaCursor, int] = {}
        # Where a scanner began matters only for as long as it counts characters.
        scanned = (
            None if self._bookmark is None else min(pos - self._bookmark, self._instruction.scanner.counts)
        )
        # Positions and cursors enter the key by their numbers, so that other streams have the same key.
        key = (
            (self._instruction, _frames(self._stack), _numbered(self._scopes, cursors), self._closed),
            (text[pos:], scanned, self.end == 0, len(places)),
            *[
                (other, places.index(at), _frames(stack), count - self._sent, _numbered(scopes, cursors))
                for other, at, stack, count, scopes in choices
            ],
            *[(places.index(at), tag) for at, tag in marks],
            *[cursor.labels for cursor in cursors],
        )
        state = self._dfa.state(key, lambda: self._new_state(True))
        return Snapshot(state, text[start:], [at - start for at in places[:-1]], [*cursors])

    def _is_worth_caching(self) -> bool:
        return (
            self._dfa.is_in_use
            and self.status is ParseStatus.RUNNING
            and len(self._text) - self._released <= LONGEST_HELD
            and max(self._stack[2], len(self._choices), len(self._marks) - self._sent) <= _MOST_OPEN
            and self._text[self._pos :] in self._dfa.cache_keys
        )

    def _new_state(self, is_cached: bool) -> DfaState:
        stops, scanner = self._stop_characters(), self._releasing_scanner()
        held_stops = stops if len(self._choices) > self._closed else None
        return DfaState(is_cached, scanner, stops if scanner else None, held_stops, self._text[self._pos :])

    def _stop_characters(self) -> frozenset[str] | None:
        """The stop characters of the scanner that waits, if it has taken all text so far."""
        is_scanning = self._bookmark is not None and self._pos == len(self._text)
        return self._instruction.scanner.stops if is_scanning else None

    def _releasing_scanner(self) -> Scanner | None:
        """The scanner that waits, if more text for it would be released at once and change no state."""
        if len(self._choices) > self._closed or not self._pos or self._stop_characters() is None:
            return None
        scanner = self._instruction.scanner
        return None if scanner.counts and self._bookmark == self._pos else scanner


class _TransitionBuilder:
    """Rewrites what one machine did in terms of the registers, so that it holds for other streams too.

    Guards and updates are compiled from Python source. After the key in `<arg city>`, for example, the guard
    is `enter(cursors[1].look_up(text[places[0]:size + 0], cursors[0]), cursors)`.
    """

    def __init__(self, dfa: LazyDfa, before: Snapshot, key: Hashable, start: int) -> None:
        """`start` is where the held text begins in the input."""
        self._dfa, self._before, self._start = dfa, before, start
        self._slot, self._key = before.state.transitions, key  # Where the next guard or the transition goes.
        self._cursors = [*before.cursors]
        # From here on, the held text is the same in each stream that has passed the guards so far.
        self._known_from = len(before.held) - len(before.state.unread)

    def add_guard(self, event: _Rereading | _Lookup | None) -> None:
        if event is None:
            raise _Uncacheable
        start = event.start - self._start
        if isinstance(event, _Lookup):
            key = f"text[{self._position(start)}:{self._position(event.end - self._start)}]"
            found = f"{self._cursor(event.inside)}.look_up({key}, {self._cursor(event.previous)})"
            self._branch(f"enter({found}, cursors)", _enter(event.found, self._cursors))
        elif start < self._known_from:
            if (text := self._before.held[start:]) not in self._dfa.cache_keys:
                raise _Uncacheable
            self._branch(f"text[{self._position(start)}:size]", text)
            self._known_from = start

    def store(self, marks: Marks, after: Snapshot) -> None:
        state, key = self._before.state, self._key
        marks = [] if marks == [(0, None)] else marks
        transition = Transition(after.state, marks, self._update(marks, after))
        if self._slot is not state.transitions:
            self._slot[key] = transition
            self._dfa.count_entries(1)
            return
        self._dfa.add(state, key, transition)
        if isinstance(key, str) and len(key) == 1 and not state.unread and not after.state.unread:
            # The character was neither the start nor the rest of a literal, so only its class mattered.
            self._dfa.add(state, self._dfa.program.first_sets.classes.bit(key), transition)

    def _branch(self, expression: str, outcome: Hashable) -> None:
        test = _compiled(f"lambda text, size, places, cursors: {expression}")
        guard = self._slot.setdefault(self._key, Guard(test))
        assert isinstance(guard, Guard)
        self._slot, self._key = guard.outcomes, outcome

    def _update(self, marks: Marks, after: Snapshot) -> Update | None:
        before, released = self._before, marks[-1][0] if marks else 0
        places = [self._position(released + place) for place in after.places]
        unchanged = [f"places[{number}]" for number in range(len(places))]
        keeps_places = places == [*map(self._position, before.places)] == unchanged and not (places and marks)
        keeps_cursors = not after.state.is_cached or after.cursors == before.cursors == self._cursors
        if keeps_places and keeps_cursors:
            return None
        if marks:  # The held text now begins where the release ends.
            places = [f"{place} - ({self._position(released)})" for place in places]
        cursors = [
            self._cursor(cursor) if cursor in self._cursors else f"blanks[{number}]"
            for number, cursor in enumerate(after.cursors)
        ]
        placed = [f"({self._position(at)}, tags[{number}])" for number, (at, _) in enumerate(marks)]
        lists = ", ".join(f"[{', '.join(items)}]" for items in (placed, places, cursors))
        # A cursor that no lookup gave holds recalled text. The update keeps its labels, and not that text.
        blanks = [SchemaCursor(cursor.labels) for cursor in after.cursors]
        make_update = _compiled(f"lambda tags, blanks: lambda size, places, cursors: ({lists})")
        update: Update = make_update([tag for _, tag in marks], blanks)
        return update

    def _position(self, at: int) -> str:
        """The expression for a position, which counts from the start of the held text."""
        if at >= self._known_from:
            return f"size + {at - len(self._before.held)}"
        if at not in self._before.places:
            raise _Uncacheable
        return f"places[{self._before.places.index(at)}]"

    def _cursor(self, cursor: SchemaCursor) -> str:
        if cursor not in self._cursors:
            raise _Uncacheable
        return f"cursors[{self._cursors.index(cursor)}]"


@lru_cache(maxsize=1024)
def _compiled(source: str) -> Any:
    """The source holds only numbers and the names of registers, and never a user's text."""
    return eval(source, {"enter": _enter})


def _enter(cursor: SchemaCursor, cursors: list[SchemaCursor]) -> Hashable:
    """Add the result of a lookup to the register, and give all that a state knows about it."""
    cursors.append(cursor)
    return cursor.labels, cursors.index(cursor)


def _frames(stack: Stack) -> Hashable:
    """The stack without the positions at which recalls and labels began, since no release depends on them."""
    frames: list[object] = []
    while stack is not BOTTOM:
        step, stack, _, count = stack
        frames += step, step.op == BEGIN_COUNT and count
    return tuple(frames)


def _numbered(scopes: Scopes | None, numbers: dict[SchemaCursor, int]) -> Hashable:
    """The scopes with a number in place of each cursor. A new cursor is added to `numbers`."""
    numbered: list[int] = []
    while scopes:
        current, inside, scopes = scopes
        numbered += numbers.setdefault(current, len(numbers)), numbers.setdefault(inside, len(numbers))
    return tuple(numbered)
