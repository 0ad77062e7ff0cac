"""Backtracking in ECMA-262's order. Work is counted, and no choice is made twice at one place."""

from __future__ import annotations

from typing import TypeAlias

from peg import limits
from peg.errors import LimitError
from peg.sampling.pattern_steps import Anchor, Choice, Literal, Lookahead, Mark, OneOf, Run, Step

_BYTES_A_STEP = 64

_Marks: TypeAlias = "tuple[int, int, _Marks] | None"
"""The last mark's number and place, and the marks before it."""


class Search:
    """If the text `may_grow`, reaching its end counts as a match."""

    def __init__(self, text: bytes, *, may_grow: bool) -> None:
        self._text = text
        self._may_grow = may_grow
        self._work = 0

    def marks(self, steps: Step, start: int) -> dict[int, int]:
        """The place of each mark of the leftmost match, by number. Empty without a match."""
        places: dict[int, int] = {}
        marks = found[1] if (found := self._follow(steps, start, None)) else None
        while marks:
            number, place, marks = marks
            places.setdefault(number, place)
        return places

    def _follow(self, step: Step, at: int, marks: _Marks) -> tuple[int, _Marks] | None:
        text = self._text
        open_end = len(text) if self._may_grow else -1
        pending = [(step, at, marks)]
        tried: set[tuple[Step, int]] = set()
        while pending:
            step, at, marks = pending.pop()
            if step is None or at == open_end:
                return at, marks
            self._work += 1
            if self._work > limits.TRIGGER_WORK:
                raise LimitError(f"the search takes more than {limits.TRIGGER_WORK:,} steps")
            if type(step) is Run:
                stop = step.next_stop(text, at)
                self._work += (stop - at) // _BYTES_A_STEP
                if stop == open_end:
                    return stop, marks
                if (step, stop) not in tried:
                    tried.add((step, stop))
                    pending.append((step.next, stop, marks))
                    if stop < len(text) and text[stop] in step.members:
                        pending.insert(len(pending) - step.is_lazy, (step, stop + 1, marks))
            elif type(step) is Literal:
                if text.startswith(step.text, at):
                    pending.append((step.next, at + len(step.text), marks))
                elif 0 < open_end - at < len(step.text) and step.text.startswith(text[at:]):
                    return open_end, marks
            elif type(step) is Mark:
                pending.append((step.next, at, (step.number, at, marks)))
            elif type(step) is OneOf:
                if at < len(text) and text[at] in step.members:
                    pending.append((step.next, at + 1, marks))
            elif type(step) is Choice:
                if (step, at) not in tried:
                    tried.add((step, at))
                    pending += [(option, at, marks) for option in reversed(step.options)]
            elif type(step) is Anchor:
                if step.condition.match(text, at):
                    pending.append((step.next, at, marks))
            elif type(step) is Lookahead:
                ahead = self._follow(step.body, at, marks)
                if ahead and ahead[0] == open_end:
                    return ahead
                if bool(ahead) != step.negated:
                    pending.append((step.next, at, ahead[1] if ahead else marks))
        return None
