"""The cache for whole input: a tracing JIT.

A trace is a stretch of the path that an earlier input took through the program, compiled to a Python
function. It begins and ends at a guard point, and gives `None` if the input would take another path. Several
traces may begin at one point. An input that no trace fits goes to the machine, so the cache never fails an
input. It also matches one only within the machine's limits, so no result depends on earlier inputs.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeAlias

from peg import limits
from peg.definition.nodes import SchemaCursor
from peg.parsing.fast.tracer import MOST_WORK, Control, Saved, Tracer, Untraceable
from peg.parsing.instructions import ACCEPT, PENDING, Instruction, Marks, Scopes

MISSES_BEFORE_FIRST_TRACE = 16
"""Recording a whole path takes as long as some hundreds of parses."""
MISSES_BEFORE_SIDE_TRACE = 3
"""A branch off a known path is shorter, and likely to pay, since the cache is in use."""
_MOST_TRACES = 300
_MOST_TRACES_AT_A_POINT = 16

# Traces do not count their work. Running only so many for the text read keeps them within half the budget.
_FREE_TRACES = limits.PARSE_WORK // (2 * MOST_WORK)
_CHARACTERS_PER_TRACE = 2 * MOST_WORK // limits.PARSE_WORK_PER_CHARACTER

_Trace: TypeAlias = Callable[[str, int, Scopes, Marks, Saved], "tuple[_GuardPoint, int, Scopes] | None"]


class _GuardPoint:
    """A state of the machine between two traces, with the traces that go on from it."""

    __slots__ = ("backoff", "control", "misses", "traces")

    def __init__(self, control: Control) -> None:
        self.control = control
        self.traces: list[_Trace] = []
        self.misses = 0  # Inputs that came here and fitted no trace.
        self.backoff = 1  # It doubles with each recording that fails.


class TraceCache:
    """Threads may share one, since a trace is complete before it is added, and a second copy is harmless."""

    def __init__(self, first: Instruction) -> None:
        self._points: dict[Control, _GuardPoint] = {}
        self._start = self._point_at(Control(first))
        self._room = _MOST_TRACES

    def match(self, text: str, cursor: SchemaCursor) -> Marks | None:
        """The marks of a match, of which the last is its end, or `None` to leave the text to the machine."""
        point, pos, is_recording = self._start, 0, False
        scopes: Scopes = (cursor, cursor, None)
        marks: Marks = []
        saved: Saved = []
        taken = -_FREE_TRACES
        while (taken := taken + 1) * _CHARACTERS_PER_TRACE < pos:
            for trace in point.traces:
                if reached := trace(text, pos, scopes, marks, saved):
                    point, pos, scopes = reached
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
        if self._room <= 0 or len(point.traces) >= _MOST_TRACES_AT_A_POINT:
            return False
        try:
            point.traces.append(Tracer(point.control, text, pos, scopes, marks, saved).record(self._point_at))
        except (Untraceable, RecursionError):  # `re` recurses deeply on a regex with many lookaheads.
            point.backoff *= 2
            return False
        self._room -= 1
        return True

    def _point_at(self, control: Control) -> _GuardPoint:
        return self._points.setdefault(control, _GuardPoint(control))
