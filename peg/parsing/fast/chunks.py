"""Parses a stream's chunks with as little use of the machine as possible.

A chunk goes the first of three ways that is open to it:

1. The fast path. Most of a long input arrives while the machine waits in one scanner, such as the search for
   `</think>`. Text that cannot end that scan is released at once.
2. A transition of the lazy DFA, if an earlier stream has had the same chunk in the same state.
3. The machine. It first catches up on all the chunks that went the other two ways.
"""

from __future__ import annotations

from collections.abc import Hashable

from peg.definition.nodes import SchemaCursor
from peg.definition.stand_ins import StandIns
from peg.parsing.fast.lazy_dfa import HELD_TEXT, LONGEST_HELD, UNCACHED, Guard, LazyDfa, Transition
from peg.parsing.fast.transitions import WatchedMachine
from peg.parsing.machine import Machine, ParseStatus, Released

_LONGEST_SPLIT = 64
"""The machine reads a longer chunk faster than the DFA reads its characters."""
_LONGEST_UNDECIDED = 1024
"""The fast path searches undecided text again with each chunk, which the machine does not."""
_MOST_BACKLOG = 4096
"""The machine catches up after so many chunks, so that an endless stream does not keep its input."""


class ChunkReader:
    """One parse of input that comes in chunks. It releases exactly what a `Machine` would.

    `feed` and `finish` are all that a caller needs. It is faster to offer each chunk to `pass_through` first,
    and to feed only those that it declines.
    """

    __slots__ = (
        "_backlog", "_cursors", "_deepest", "_dfa", "_held", "_machine", "_places", "_root", "_state",
        "_undecided", "end", "has_matched_all", "passed", "status", "stops",
    )  # fmt: skip

    def __init__(self, dfa: LazyDfa, cursor: SchemaCursor, deepest: int) -> None:
        self.status = ParseStatus.RUNNING
        self.has_matched_all = False
        """Whether the input has ended, and the definition has matched all of it."""
        self.end = 0
        """How much of the input is released, without what is still in `passed`."""
        self.passed: list[str] = []
        """The text that has passed through and has not been taken."""
        self.stops: frozenset[str] | None = None
        """A chunk without these characters would pass through whole, and may simply be added to `passed`."""

        self._dfa, self._root, self._deepest = dfa, cursor, deepest
        self._machine: WatchedMachine | None = None
        self._backlog: list[str] = []  # The input that the machine has not read.
        self._undecided = ""  # Text after `passed` that may be the start of what ends the scan.
        self._held, self._cursors = "", [cursor]  # With `_places`, the registers of the DFA.
        self._places: list[int] = []
        self._state = UNCACHED
        dfa.count_stream(cursor)
        if dfa.is_in_use:
            self._state = dfa.start = dfa.start or self._caught_up().snapshot().state

    @property
    def machine(self) -> Machine:
        """A machine that has read all that was fed. Ask it where and why the input fails."""
        return self._caught_up()

    @property
    def stand_ins(self) -> StandIns:
        """The characters that stand for marker tokens in the input."""
        return self._dfa.program.stand_ins

    def pass_through(self, chunk: str) -> str | None:
        """Take a chunk that opens and closes no tag, and give what it releases. Else give `None`."""
        state = self._state
        if self._undecided:
            chunk = self._undecided + chunk
        elif target := state.passing.get(chunk):
            self._state, self.stops = target, target.stops
            self.passed.append(chunk)
            return chunk
        elif chunk in state.transitions:
            return None
        if not state.scanner or len(chunk) > _LONGEST_UNDECIDED:
            return None
        if (length := state.safe_prefixes.get(chunk)) is None:
            length = self._dfa.safe_prefix(state, chunk)
        if length < 0:
            return None
        text, self._undecided = chunk[:length], chunk[length:]
        self.stops = None if self._undecided else state.stops
        self.passed.append(text)
        return text

    def take_passed(self) -> str:
        """The text that has passed through since the last `feed`, which is not released a second time."""
        if text := "".join(self.passed):
            self._backlog.append(text)
            self.end += len(text)
        self.passed.clear()
        return text

    def feed(self, chunk: str) -> Released | None:
        """The text and marks that a chunk releases. `None` means that there are none."""
        if self.passed:
            self.take_passed()
        if self._undecided:
            chunk, self._undecided = self._undecided + chunk, ""
        state = self._state
        key: Hashable = chunk
        if not (found := state.transitions.get(chunk)):
            if not chunk or state.held_stops is None or not state.held_stops.isdisjoint(chunk):
                return self._feed_unknown(chunk)
            found = state.transitions.get(key := HELD_TEXT)
        transition = found if type(found) is Transition else self._past_guards(found, chunk)
        return self._follow(transition, chunk) if transition else self._run_machine(chunk, key)

    def finish(self, is_cut_off: bool = False) -> Released | None:
        """The input has ended. `is_cut_off` makes the definition's `CutOff` nodes match."""
        self.take_passed()
        chunk, self._undecided = self._undecided, ""
        may_be_cached = self._state.is_cached and not is_cut_off and chunk in self._dfa.cache_keys
        key = (chunk,) if may_be_cached else None
        if key and (transition := self._past_guards(self._state.transitions.get(key), chunk)):
            released = self._follow(transition, chunk)
            self.status, self.has_matched_all = ParseStatus.MATCHED, True
            return released
        self._caught_up().is_cut_off = is_cut_off
        return self._run_machine(chunk, key, final=True)

    def resume(self) -> str:
        """After a failure, go on as `Machine.resume` says. This gives the text that will be read again."""
        again = self.machine.resume()
        self.end = self.machine.end
        return again

    def _feed_unknown(self, chunk: str) -> Released | None:
        """A chunk that is no key here may have the transition of its class, or those of its pieces."""
        state = self._state
        if not state.is_cached or len(chunk) > _LONGEST_SPLIT:
            return self._run_machine(chunk)
        if len(chunk) == 1:
            found = state.transitions.get(self._dfa.program.first_sets.classes.bit(chunk))
            if isinstance(found, Transition):
                self._dfa.add(state, chunk, found)
                return self._follow(found, chunk)
        elif chunk.isalnum() and _starts_scan(state.transitions.get(chunk[0])):
            return self._feed_both(chunk[0], chunk[1:])  # It is a value, although it may spell a known word.
        elif chunk not in (keys := self._dfa.cache_keys):
            piece = keys.first_piece(chunk)
            return self._feed_both(piece, chunk[len(piece) :])
        return self._run_machine(chunk, key=chunk)

    def _past_guards(self, found: Transition | Guard | None, chunk: str) -> Transition | None:
        """The transition to which the registers lead. A guard may add a cursor for that one's update."""
        while type(found) is Guard:
            outcome = found.test(self._held + chunk, len(self._held), self._places, self._cursors)
            found = found.outcomes.get(outcome)
        assert not isinstance(found, Guard)
        return found

    def _follow(self, transition: Transition, chunk: str) -> Released | None:
        held, marks, start = self._held, transition.marks, self.end
        if transition.update:
            marks, self._places, self._cursors = transition.update(len(held), self._places, self._cursors)
        self._state, self.stops = transition.target, transition.target.stops
        if marks and len(self._backlog) > _MOST_BACKLOG:
            self._caught_up()
        self._backlog.append(chunk)
        if not marks:
            self._held = held + chunk
            if len(held) > LONGEST_HELD:
                self._state = UNCACHED
            return None
        text, length = held + chunk, marks[-1][0]
        self._held, self.end = text[length:], start + length
        return text, 0, marks, start

    def _feed_both(self, piece: str, rest: str) -> Released | None:
        """Feed a chunk in two pieces, because it holds free text. The first often starts a scan."""
        first = self.feed(piece)
        if first and self.stops is not None and self.stops.isdisjoint(rest):
            self._backlog.append(rest)
            self.end += len(rest)
            text, start, marks, offset = first
            return text + rest, start, [*marks[:-1], (len(text) + len(rest), None)], offset
        second = self.feed(rest)
        return _joined(first, second) if first and second else first or second

    def _run_machine(self, chunk: str, key: Hashable = None, final: bool = False) -> Released:
        """With a `key`, what the chunk does becomes a transition."""
        machine = self._caught_up()
        if key is None:
            (text, _, marks, offset), after = machine.feed(chunk, final), machine.snapshot()
        else:
            (text, _, marks, offset), after = machine.feed_and_cache(chunk, final, key)
        self._state, self._held, self._places, self._cursors = after
        self.status, self.stops = machine.status, self._state.stops
        self.has_matched_all = final and machine.has_matched_all
        # The fast path may be ahead of the machine: it released a `<` once it saw text that is no marker.
        start, self.end = self.end - offset, machine.end
        return text, start, marks, offset

    def _caught_up(self) -> WatchedMachine:
        if not self._machine:
            self._machine = WatchedMachine(self._dfa, self._root, self._deepest)
        if self._backlog:
            self._machine.feed("".join(self._backlog), final=self.has_matched_all)
            self._backlog.clear()
        return self._machine


def _starts_scan(found: Transition | Guard | None) -> bool:
    return type(found) is Transition and found.target.stops is not None


def _joined(first: Released, second: Released) -> Released:
    (text, start, marks, offset), (later_text, later_start, later_marks, _) = first, second
    end = marks[-1][0]
    moved = [(end + at - later_start, mark) for at, mark in later_marks]
    return text[:end] + later_text[later_start : later_marks[-1][0]], start, [*marks[:-1], *moved], offset
