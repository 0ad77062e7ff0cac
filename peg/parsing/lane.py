"""The short cuts that take a stream's chunks past the machine, which catches up only when it is needed."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from functools import lru_cache

from peg.definition.nodes import SchemaCursor
from peg.parsing.learning import LearningMachine, Snapshot
from peg.parsing.machine import Released
from peg.parsing.moves import LONGEST_CHUNK, LONGEST_HELD, PLAIN, Move, Question, Situation, Situations, never
from peg.parsing.program import Program
from peg.parsing.scanners import Waiting

STREAMS_BEFORE_LEARNING = 3
"""Learning makes a stream slower, so it must be likely that others follow."""
_LONGEST_SETTLED = 1024
_MOST_UNSEEN = 4096
"""So an endless stream keeps only so many chunks."""
_FEW_MOVES = 8
"""Where more chunks than these have come, free text or a name begins."""
_union = lru_cache(maxsize=64)(frozenset[str].union)


class Lane:
    """Nearly all of a long input arrives while the machine waits in one scanner: that is the lane.

    Outside it, a chunk that made a move before makes it again. A stream inherits this, so that it can ask
    `_is_plain` of a chunk and add it to `_passed` without a further call.
    """

    __slots__ = (
        "_deepest",
        "_end",
        "_entries",
        "_follows_moves",
        "_held",
        "_is_plain",
        "_known",
        "_machine",
        "_passed",
        "_places",
        "_plain_test",
        "_program",
        "_rest",
        "_schemas",
        "_settle",
        "_situation",
        "_unseen",
        "_waiting",
    )  # fmt: skip

    def __init__(self, deepest: int) -> None:
        self._deepest = deepest
        self._settle: Callable[[str], int] | None = None  # It is set while the stream is in the lane.
        self._is_plain = self._plain_test = never
        self._passed: list[str] = []
        self._held = ""
        self._follows_moves = False
        self._machine: LearningMachine | None = None
        self._known: Situations | None = None
        self._situation: Situation | None = None
        self._waiting: Waiting | None = None
        self._unseen: list[str] = []  # By the machine.
        self._end = 0  # Of what is released, but for what has `_passed`.

    def _begin(self, program: Program, schemas: SchemaCursor) -> None:
        self._program, self._schemas, known = program, schemas, program.situations
        self._rest, self._entries = "", [schemas]  # With the places, what a situation leaves out.
        self._places: list[int] = []
        known.streams += 1
        if known.streams > STREAMS_BEFORE_LEARNING:
            if not (first := known.first) and (snapshot := self._caught_up().snapshot(known)):
                first = known.first = snapshot.situation
            self._known, self._situation = known, first

    def _caught_up(self) -> LearningMachine:
        if not (machine := self._machine):
            machine = self._machine = LearningMachine(self._program, self._schemas, deepest=self._deepest)
        if self._unseen:
            machine.feed("".join(self._unseen))
            self._unseen.clear()
        return machine

    def _feed(self, chunk: str, move: Move | Question | None = None) -> Released | None:
        """Outside the lane. It sets `_waiting`, and may give `None` if the chunk is only held."""
        if not (situation := self._situation) or (size := len(self._rest)) > LONGEST_HELD:
            return self._run_machine(chunk)
        text = self._rest + chunk
        if type(move := move or situation.moves.get(chunk)) is not Move:
            key = PLAIN if chunk and situation.is_held(chunk) else chunk
            if not (move := self._answered(move or situation.moves.get(key), text, size)):
                return self._feed_unknown(situation, chunk, key)
        self._unseen.append(chunk)
        self._situation = then = move.then
        self._waiting = then.waiting if then else None
        if move.shift:
            marks, self._places, self._entries = move.shift(size, self._places, self._entries)
        else:
            marks = move.marks
        if not marks:
            self._rest = text
            return None
        if len(self._unseen) > _MOST_UNSEEN:
            self._caught_up()
        start, end = self._end, marks[-1][0]
        self._rest, self._end = text[end:], start + end
        return text, 0, marks, start

    def _answered(self, move: Move | Question | None, text: str, size: int) -> Move | None:
        """A lookup appends to `_entries`. The move's `shift` reads that, or else the machine replaces it."""
        while isinstance(move, Question):
            move = move.answers.get(move.ask(text, size, self._places, self._entries))
        return move

    def _feed_unknown(self, situation: Situation, chunk: str, key: Hashable) -> Released | None:
        if len(chunk) > LONGEST_CHUNK:
            return self._run_machine(chunk)
        if len(chunk) == 1 and isinstance(
            move := situation.moves.get(self._program.openings.bit(chunk)), Move
        ):
            situation.add(chunk, move)
            self._program.situations.count_move()
            return self._feed(chunk, move)
        if len(situation.moves) > _FEW_MOVES and len(chunk) > 1 and chunk not in situation.moves:
            return self._feed_word(chunk)
        return self._run_machine(chunk, key=key)

    def _feed_word(self, chunk: str) -> Released | None:
        """A chunk that begins free text is seldom seen twice, but its first character is."""
        first, rest = self._feed(chunk[0]), chunk[1:]
        if first and self._waiting and self._waiting[1].isdisjoint(rest):
            self._unseen.append(rest)
            self._end += len(rest)
            text, start, marks, offset = first
            return text + rest, start, [*marks[:-1], (len(text) + len(rest), None)], offset
        second = self._feed(rest)
        return _joined(first, second) if first and second else first or second

    def _run_machine(self, chunk: str, final: bool = False, key: Hashable = None) -> Released:
        """With a `key`, what the chunk does is learned."""
        machine = self._caught_up() if self._unseen or not self._machine else self._machine
        known = self._known
        after: Snapshot | None
        if known is not None and key and (before := machine.snapshot(known)):
            released, after = machine.learn(known, before, key, chunk, final)
        else:
            released = machine.feed(chunk, final)
            after = None if known is None else machine.snapshot(known)
        if known is not None and (key or after):
            known.count_move()
        # The lane may have released the start of a delimiter, since it saw the text that rules it out.
        text, _, marks, offset = released
        start, self._end = self._end - offset, machine.end
        self._waiting, self._situation = machine.waiting_in(), None
        if after:
            self._situation, self._rest, self._places, self._entries = after
        return text, start, marks, offset

    def _known_ending(self, held: str) -> Released | None:
        """Outside the lane: what the end of input releases, if it is known to leave all of that matched."""
        if not self._situation:
            return None
        move = self._answered(self._situation.moves.get((held,)), self._rest + held, len(self._rest))
        return self._feed(held, move) if move and len(self._rest) <= LONGEST_HELD else None

    def _run_to_end(self, held: str, is_cut_off: bool = False) -> Released:
        self._caught_up().is_cut_off = is_cut_off
        may_recur = self._situation and len(held) <= LONGEST_CHUNK and not is_cut_off
        return self._run_machine(held, final=True, key=(held,) if may_recur else None)

    def _enter_lane(self, also_stops: frozenset[str] | None = None) -> None:
        """No plain chunk then has one of `also_stops`. With those, the lane ends where its scanner does."""
        self._follows_moves = also_stops is None
        if self._waiting:
            self._settle, stops = self._waiting
            self._is_plain = self._plain_test = (
                _union(stops, also_stops) if also_stops else stops
            ).isdisjoint
        else:
            self._settle, self._is_plain = _no_scanner, never

    def _pass(self, chunk: str) -> str | None:
        """What a chunk that is not plain releases in the lane, or `None` if it has to go outside.

        It sets `_is_plain` anew, so a stream that has turned that off must do so again.
        """
        if not (settle := self._settle):
            return None
        if self._held:
            chunk = self._held + chunk
        elif situation := self._situation:
            if self._follows_moves and (then := situation.passing.get(chunk)):
                self._situation, self._waiting = then, then.waiting
                self._enter_lane()
                self._passed.append(chunk)
                return chunk
            if chunk in situation.moves:
                return None
        if len(chunk) > _LONGEST_SETTLED or (end := settle(chunk)) < 0:
            return None
        if chunk and not end:  # As for each token of a closing tag, so it is spared the copies below.
            self._held, self._is_plain = chunk, never
            return ""
        self._held = held = chunk[end:]
        self._is_plain = never if held else self._plain_test
        self._passed.append(text := chunk[:end])
        return text

    def _take_passed(self) -> str:
        if passed := "".join(self._passed):
            self._unseen.append(passed)
            self._end += len(passed)
        self._passed.clear()
        return passed

    def _leave_lane(self) -> str:
        """After `_take_passed`. Gives what the lane held back, which is to be fed next."""
        held, self._held, self._settle, self._is_plain = self._held, "", None, never
        return held


def _no_scanner(text: str) -> int:
    return -1


def _joined(first: Released, second: Released) -> Released:
    (text, start, marks, offset), (more, begin, later, _) = first, second
    end = marks[-1][0]
    moved = [(end + at - begin, mark) for at, mark in later]
    return text[:end] + more[begin : later[-1][0]], start, [*marks[:-1], *moved], offset
