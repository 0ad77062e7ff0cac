"""The short cut for whole input: the paths that earlier inputs took, as a graph of recorded strides.

An input that leaves those paths goes to the machine. A plan never fails an input, and only matches one
within the machine's limits, so a result does not depend on what was parsed before.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeAlias

from peg import limits
from peg.definition.nodes import SchemaCursor
from peg.parsing.instructions import ACCEPT, PENDING, Instruction
from peg.parsing.memo import Marks, Scopes
from peg.parsing.recorder import MOST_WORK, Control, Recorder, Saved, Unplanned

MISSES_BEFORE_RECORDING = 16
"""The first recording takes as long as some hundreds of parses."""
MISSES_BEFORE_BRANCHING = 3
"""A later one is shorter, and likely to pay, since the plan is in use."""
_STRIDES_AT_A_POINT = 16
_STRIDES = 300
_FREE_STRIDES = limits.PARSE_WORK // (2 * MOST_WORK)
_CHARACTERS_PER_STRIDE = 2 * MOST_WORK // limits.PARSE_WORK_PER_CHARACTER
"""With these, a parse stays within half of the machine's budget."""

_Stride: TypeAlias = Callable[[str, int, Scopes, Marks, Saved], "tuple[_Point, int, Scopes] | None"]


class _Point:
    __slots__ = ("control", "misses", "patience", "strides")

    def __init__(self, control: Control) -> None:
        self.control = control
        self.strides: list[_Stride] = []
        self.misses = 0
        self.patience = 1  # It doubles with each recording that fails.


class Plan:
    """Threads may share one, since a stride is whole before it is added, and a second copy is harmless."""

    def __init__(self, first: Instruction) -> None:
        self._points: dict[Control, _Point] = {}
        self._start = self._point_at(Control(first))
        self._room = _STRIDES

    def marks(self, text: str, schemas: SchemaCursor) -> Marks | None:
        """Those of a match, of which the last is its end, or `None` to leave the text to the machine."""
        point, pos, is_recording = self._start, 0, False
        scopes: Scopes = (schemas, schemas, None)
        marks: Marks = []
        saved: Saved = []
        taken = -_FREE_STRIDES
        while (taken := taken + 1) * _CHARACTERS_PER_STRIDE < pos:
            for stride in point.strides:
                if reached := stride(text, pos, scopes, marks, saved):
                    point, pos, scopes = reached
                    break
            else:
                if (step := point.control.step).op == PENDING:
                    step.resolve()
                if step.op == ACCEPT:
                    marks.append((pos, None))
                    return marks
                point.misses += 1
                misses = MISSES_BEFORE_BRANCHING if self._start.strides else MISSES_BEFORE_RECORDING
                is_recording = is_recording or point.misses % (misses * point.patience) == 0
                if not (is_recording and self._record(point, text, pos, scopes, marks, saved)):
                    return None
        return None

    def _record(self, point: _Point, text: str, pos: int, scopes: Scopes, marks: Marks, saved: Saved) -> bool:
        if self._room <= 0 or len(point.strides) >= _STRIDES_AT_A_POINT:
            return False
        try:
            point.strides.append(
                Recorder(point.control, text, pos, scopes, marks, saved).record(self._point_at)
            )
        except (Unplanned, RecursionError):  # A regex with many lookaheads is deep for `re`.
            point.patience *= 2
            return False
        self._room -= 1
        return True

    def _point_at(self, control: Control) -> _Point:
        return self._points.setdefault(control, _Point(control))
