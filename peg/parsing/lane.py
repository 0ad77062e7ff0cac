"""The short cuts that take a stream's chunks past the machine, which catches up only when it is needed."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache

from peg.definition.nodes import Entry
from peg.parsing.machine import Machine, Released, State
from peg.parsing.moves import LONGEST_CHUNK, STREAMS_BEFORE_LEARNING, Move, Situation, Situations
from peg.parsing.program import Program
from peg.parsing.scanners import Waiting

_LONGEST_HELD = 1024
_MOST_UNSEEN = 4096
"""So an endless stream keeps only so many chunks."""
_never: Callable[[str], bool] = ().__contains__
_union = lru_cache(maxsize=64)(frozenset[str].union)


class Lane:
    """Nearly all of a long input arrives while the machine waits in one scanner: that is the lane.

    Outside it, a chunk that made a move before makes it again. A stream inherits this, so that it can ask
    `_is_plain` of a chunk and add it to `_passed` without a further call.
    """

    __slots__ = (
        "_deepest", "_end", "_held", "_is_plain", "_known", "_machine", "_passed", "_plain_test", "_program",
        "_settle", "_situation", "_table", "_unseen", "_waiting",
    )  # fmt: skip

    def __init__(self, deepest: int) -> None:
        self._deepest = deepest
        self._settle: Callable[[str], int] | None = None  # It is set while the stream is in the lane.
        self._is_plain = self._plain_test = _never
        self._passed: list[str] = []
        self._held = ""
        self._machine: Machine | None = None
        self._known: Situations | None = None
        self._situation: Situation | None = None
        self._waiting: Waiting | None = None
        self._unseen: list[str] = []  # By the machine.
        self._end = 0  # Of what is released, but for what has `_passed`.

    def _begin(self, program: Program, table: Entry, known: Situations) -> None:
        self._program, self._table = program, table
        known.streams += 1
        if known.streams > STREAMS_BEFORE_LEARNING:
            self._known, self._situation = known, known.first or Situation(None)
            known.first = self._situation

    def _caught_up(self) -> Machine:
        machine = self._machine = self._machine or Machine(self._program, self._table, deepest=self._deepest)
        if self._unseen:
            machine.feed("".join(self._unseen))
            self._unseen.clear()
        return machine

    def _feed(self, chunk: str) -> Released:
        """Outside the lane. It sets `_waiting`."""
        situation, start = self._situation, self._end
        if situation and chunk in situation.moves:
            text, marks, then = situation.moves[chunk]
            self._unseen.append(chunk)
            if len(self._unseen) > _MOST_UNSEEN:
                self._caught_up()
            self._end, self._situation = start + len(text), then
            self._waiting = then.waiting if then else None
            return text, 0, marks, start
        if not situation or not 0 < len(chunk) <= LONGEST_CHUNK:
            return self._run_machine(chunk)
        if situation.precedes_text and len(chunk) > 1:
            return self._feed_word(chunk)
        machine = self._caught_up()
        machine.watch()
        move = _move(released := self._run_machine(chunk), self._situation)
        if move.then and machine.was_ordinary(len(chunk)):
            situation.moves[chunk] = move
            if self._waiting and not situation.waiting and move.text.endswith(chunk):
                situation.precedes_text = True
        return released

    def _feed_word(self, chunk: str) -> Released:
        """A chunk that begins free text is seldom seen twice, but its first character is."""
        start, rest = self._end, chunk[1:]
        text, marks, _ = _move(self._feed(chunk[0]), None)
        if self._waiting and self._waiting[1].isdisjoint(rest):
            self._unseen.append(rest)
            self._end += len(rest)
            return text + rest, 0, [*marks[:-1], (len(text) + len(rest), None)], start
        more, later, _ = _move(self._feed(rest), None)
        return text + more, 0, [*marks[:-1], *((len(text) + at, mark) for at, mark in later)], start

    def _run_machine(self, chunk: str, final: bool = False) -> Released:
        was_known = self._situation
        machine = self._caught_up() if self._unseen or not self._machine else self._machine
        text, _, marks, offset = machine.feed(chunk, final)
        start, self._end = self._end - offset, offset + marks[-1][0]
        self._waiting, self._situation = machine.waiting_in(), None
        if self._known is not None and (key := machine.situation()):
            self._situation = self._known.get(key) or self._known.setdefault(key, Situation(self._waiting))
        if self._known is not None and (was_known or self._situation):
            self._known.count_move()
        return text, start, marks, offset

    def _known_ending(self, held: str) -> Released | None:
        """Outside the lane: what the end of input releases, if it is known to leave all of that matched."""
        ending = self._situation and self._situation.endings.get(held)
        if not ending:
            return None
        start, self._end = self._end, self._end + len(ending.text)
        return ending.text, 0, ending.marks, start

    def _run_to_end(self, held: str, is_cut_off: bool = False) -> Released:
        situation, machine = self._situation, self._caught_up()
        machine.is_cut_off = is_cut_off
        machine.watch()
        released = self._run_machine(held, final=True)
        is_whole = machine.state is State.MATCHED and not machine.rest and not is_cut_off
        if situation and is_whole and len(held) <= LONGEST_CHUNK and machine.was_ordinary(1):
            situation.endings[held] = _move(released, None)
        return released

    def _enter_lane(self, waiting: Waiting, also_stops: frozenset[str] | None = None) -> None:
        """No plain chunk then has one of `also_stops`."""
        self._settle, stops = waiting
        self._is_plain = self._plain_test = (_union(stops, also_stops) if also_stops else stops).isdisjoint

    def _pass(self, chunk: str) -> str | None:
        """What a chunk that is not plain releases, or `None` if the stream has to leave the lane."""
        if self._settle is None or (not self._held and self._situation and chunk in self._situation.moves):
            return None
        joined = self._held + chunk
        end = self._settle(joined)
        if end < 0 or len(joined) - end > _LONGEST_HELD:
            return None
        self._held = joined[end:]
        self._is_plain = _never if self._held else self._plain_test
        self._passed.append(text := joined[:end])
        return text

    def _take_passed(self) -> str:
        if passed := "".join(self._passed):
            self._unseen.append(passed)
            self._end += len(passed)
        self._passed.clear()
        return passed

    def _leave_lane(self) -> str:
        """After `_take_passed`. Gives what the lane held back, which is to be fed next."""
        held, self._held, self._settle, self._is_plain = self._held, "", None, _never
        return held


def _move(released: Released, then: Situation | None) -> Move:
    text, start, marks, _ = released
    moved = [(at - start, mark) for at, mark in marks] if start else marks
    return Move(text[start : marks[-1][0]], moved, then)
