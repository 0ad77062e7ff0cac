"""The cache for whole input: a tracing JIT.

A trace is a stretch of the path that an earlier input took through the program, compiled to a Python
function. It begins and ends at a guard point, and gives `None` if the input would take another path. Several
traces may begin at one point. An input that no trace fits goes to the machine, so the cache never fails an
input. It also matches one only within the machine's limits, so no result depends on earlier inputs.

A long trace is the fastest, but its variants multiply: two arguments, each of five types, make 25. So when a
point gets crowded, an instruction at which its traces part becomes a *fork*, where every trace ends. A fork
before the second argument leaves five traces before it, and five after it.
"""

from __future__ import annotations

from collections.abc import Callable
from itertools import pairwise
from typing import TypeAlias

from peg import limits
from peg.definition.nodes import SchemaCursor
from peg.parsing.fast.tracer import MOST_WORK, NOTHING_SAVED, Control, Saved, Tracer, Untraceable
from peg.parsing.instructions import ACCEPT, PENDING, Instruction, Marks, Scopes

MISSES_BEFORE_FIRST_TRACE = 16
"""Recording a whole path takes as long as some hundreds of parses."""
MISSES_BEFORE_SIDE_TRACE = 3
"""A branch off a known path is shorter, and likely to pay, since the cache is in use."""
_MOST_TRACES = 1500
_MOST_TRACES_AT_A_POINT = 16
_CROWDED = 6
"""A point with so many traces has them end earlier, if that leaves fewer."""
_ROOM_FOR_A_FORK = 300
"""A new fork drops some traces, so there must be room for those that replace them."""

# Traces do not count their work. Running only so many for the text read keeps them within half the budget.
_FREE_TRACES = limits.PARSE_WORK // (2 * MOST_WORK)
_CHARACTERS_PER_TRACE = 2 * MOST_WORK // limits.PARSE_WORK_PER_CHARACTER

_Trace: TypeAlias = Callable[
    [str, int, Scopes, Marks, Saved], "tuple[_GuardPoint, int, Scopes, Saved] | None"
]
_Path: TypeAlias = tuple[Instruction, ...]
"""The instructions that a trace stands for."""


class _GuardPoint:
    """A state of the machine between two traces, with the traces that go on from it."""

    __slots__ = ("backoff", "control", "misses", "traces")

    def __init__(self, control: Control) -> None:
        self.control = control
        self.traces: dict[_Trace, _Path] = {}  # Other threads may be reading it, so it is only replaced.
        self.misses = 0  # Inputs that came here and fitted no trace.
        self.backoff = 1  # It doubles with each recording that fails.


class TraceCache:
    """Threads may share one, since a trace is complete before it is added, and a second copy is harmless."""

    def __init__(self, first: Instruction) -> None:
        self._points: dict[Control, _GuardPoint] = {}
        self._start = self._point_at(Control(first))
        self._forks: set[Instruction] = set()
        self._room = _MOST_TRACES  # A trace that is dropped gives none back, so recording comes to an end.

    def match(self, text: str, cursor: SchemaCursor) -> Marks | None:
        """The marks of a match, of which the last is its end, or `None` to leave the text to the machine."""
        point, pos, is_recording = self._start, 0, False
        scopes: Scopes = (cursor, cursor, None)
        marks: Marks = []
        saved = NOTHING_SAVED
        taken = -_FREE_TRACES
        while (taken := taken + 1) * _CHARACTERS_PER_TRACE < pos:
            for trace in point.traces:
                if reached := trace(text, pos, scopes, marks, saved):
                    point, pos, scopes, saved = reached
                    break
            else:
                if (step := point.control.step).op == PENDING:
                    step.resolve()
                if step.op == ACCEPT:
                    marks.append((pos, None))
                    return marks
                # Once a point is hot, the whole rest of this input's path is recorded.
                is_recording = self._is_hot(point) or is_recording
                if not (is_recording and self._record(point, text, pos, scopes, marks, saved)):
                    return None
        return None

    def _is_hot(self, point: _GuardPoint) -> bool:
        """Count a miss, and say whether there have been enough to record a trace."""
        point.misses += 1
        enough = MISSES_BEFORE_SIDE_TRACE if self._start.traces else MISSES_BEFORE_FIRST_TRACE
        return point.misses % (enough * point.backoff) == 0

    def _record(
        self, point: _GuardPoint, text: str, pos: int, scopes: Scopes, marks: Marks, saved: Saved
    ) -> bool:
        if len(point.traces) >= _CROWDED and self._room >= _ROOM_FOR_A_FORK:
            self._thin_out(point)
        if self._room <= 0 or len(point.traces) >= _MOST_TRACES_AT_A_POINT:
            return False
        try:
            tracer = Tracer(point.control, text, pos, scopes, marks, saved)
            point.traces = point.traces | {tracer.record(self._point_at, self._forks): (*tracer.path,)}
        except (Untraceable, RecursionError):  # `re` recurses deeply on a regex with many lookaheads.
            point.backoff *= 2
            return False
        self._room -= 1
        return True

    def _thin_out(self, point: _GuardPoint) -> None:
        """Make a fork, and drop this point's traces that cross it. Later inputs record them anew, shorter."""
        if fork := _best_fork([*point.traces.values()]):
            self._forks.add(fork)
            point.traces = {trace: path for trace, path in point.traces.items() if fork not in path[1:]}

    def _point_at(self, control: Control) -> _GuardPoint:
        return self._points.setdefault(control, _GuardPoint(control))


def _best_fork(paths: list[_Path]) -> Instruction | None:
    """Of the instructions at which these paths part, the one that leaves the fewest if they end there."""
    onward: dict[Instruction, set[Instruction]] = {}
    for path in paths:
        for step, then in pairwise(path[1:]):
            onward.setdefault(step, set()).add(then)

    def left(fork: Instruction) -> int:
        return len({path[: path.index(fork, 1) + 1] if fork in path[1:] else path for path in paths})

    forks = [step for step, ways in onward.items() if len(ways) > 1]
    best = min(forks, key=left, default=None)
    return best if best and left(best) < len(paths) else None
