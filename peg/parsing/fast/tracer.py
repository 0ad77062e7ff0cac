"""Records a trace: it follows the instructions over one input, and writes their path as a Python function.

Calls, choices and counts are settled while recording, so the function is left with the tests on the text.
Each test is a guard: if its outcome is not the recorded one, the function gives `None` and changes nothing.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Container
from typing import Any, NamedTuple, TypeAlias

from peg import limits
from peg.parsing import instructions as ops
from peg.parsing.fast.trace_code import Position, TraceCode
from peg.parsing.instructions import Instruction, Marks, Recalled, Scopes
from peg.parsing.scanners import Run, json_end

MOST_WORK = 100
"""A trace ends once the machine would have charged so many steps for it."""
_MOST_INSTRUCTIONS = 300
_DEEPEST = 24
_MOST_CALLERS = 16
"""Stacks that may be set aside, one below the other. It keeps a trace within any limit on nesting."""

_CALLERS_POINT, _CALLERS_SAVED, _CALLERS_DEPTH = "saved[-1][0]", "saved[-1][1]", "saved[-1][2]"
"""The code that reads a stack which was set aside. That is the last entry of `saved`."""

Frames: TypeAlias = tuple[tuple[Instruction, int], ...]
"""The instructions that began a call or a count which is still open, each with a count."""

Saved: TypeAlias = tuple[Any, ...]
"""The position, the number of marks and the scopes with which each choice was opened, and last the *caller*.

The caller is the part of the stack that was set aside: the guard point to return to, the `Saved` that goes
with it, and how many callers there are.
"""
NOTHING_SAVED: Saved = ((None, (), 0),)


class Control(NamedTuple):
    """The part of a machine's state that holds no position, so that many inputs share it."""

    step: Instruction
    frames: Frames = ()
    choices: tuple[tuple[Instruction | None, Frames], ...] = ()
    """Where each choice goes on. It is `None` if the choice is closed, or only keeps where a recall began."""
    closed: int = 0


class _TracedChoice(NamedTuple):
    """An open choice, as the machine has it, but with expressions of the trace in place of values."""

    other: Instruction | None
    frames: Frames
    pos: Position
    scopes: str
    marks: int | None
    """How many marks this trace had made, or `None` if an earlier trace opened the choice."""
    entry: str = ""
    """Its place in `saved`, as an expression, if an earlier trace opened it."""


def _control(step: Instruction, frames: Frames, choices: list[_TracedChoice], closed: int) -> Control:
    ways = ((None if place < closed else choice.other, choice.frames) for place, choice in enumerate(choices))
    return Control(step, frames, (*ways,), closed)


def _saved(choices: list[_TracedChoice], caller: str) -> str:
    entries = (each.entry or f"({each.pos}, len(marks) + {each.marks}, {each.scopes})" for each in choices)
    return f"({', '.join([*entries, caller])},)"


class Untraceable(Exception):
    """The input fails here, or needs what only the machine does."""


class Tracer:
    """Records one trace. It ends after long text, so that a guard that fails never wastes much reading."""

    def __init__(
        self, control: Control, text: str, pos: int, scopes: Scopes, marks: Marks, saved: Saved
    ) -> None:
        self._code = TraceCode(text=text, pos=pos, scopes=scopes, marks=marks, saved=saved)
        self._text, self._pos, self._scopes = text, self._root("pos"), "scopes"
        self._step, self._frames, choices, self._closed = control
        self._choices = [
            _TracedChoice(
                *choice, self._root(f"saved[{place}][0]"), f"saved[{place}][2]", None, f"saved[{place}]"
            )
            for place, choice in enumerate(choices)
        ]
        self._marks: list[str] = []
        self._kept = ""  # How many of the earlier marks remain, if not all.
        self._work = 0
        self._has_read_far = False
        self.path: list[Instruction] = []  # The instructions that it has followed.

    def record(self, point_at: Callable[[Control], object], forks: Container[Instruction]) -> Any:
        """The trace: a function of `text`, `pos`, `scopes`, `marks` and `saved`. It ends before any fork.

        It adds to `marks`, and gives the guard point at which it ends, with `pos`, `scopes` and `saved`.
        """
        seen: set[object] = set()
        while not self._has_read_far and self._work < MOST_WORK and len(seen) < _MOST_INSTRUCTIONS:
            if self._step.op == ops.PENDING:
                self._step.resolve()
            here = (self._step, self._frames, len(self._choices))
            if self._step.op == ops.RETURN and not self._frames:
                return self._finish(_CALLERS_POINT, _CALLERS_SAVED)
            if self._step.op == ops.ACCEPT or here in seen or (seen and self._step in forks):
                break
            seen.add(here)
            self.path.append(self._step)
            self._step = self._follow(self._step) or self._backtrack()
            if max(len(self._frames), len(self._choices)) > _DEEPEST:
                raise Untraceable
        caller = self._set_aside(point_at) or "saved[-1]"
        control = _control(self._step, self._frames, self._choices, self._closed)
        return self._finish(self._code.constant(point_at(control)), _saved(self._choices, caller))

    def _set_aside(self, point_at: Callable[[Control], object]) -> str | None:
        """If a rule has called itself, move the stack below it into a new caller, and give that.

        So the values at all depths of nested data share their guard points.
        """
        rules = [step.text for step, _ in self._frames]
        repeated = [place for place, rule in enumerate(rules) if rule and rule in rules[place + 1 :]]
        if not repeated:
            return None
        if self._code.test(f"{_CALLERS_DEPTH} == {_MOST_CALLERS}"):
            raise Untraceable
        depth = repeated[-1]
        below = [choice for choice in self._choices if len(choice.frames) <= depth]
        # A cut may close these choices meanwhile, so no trace goes back to one.
        back = point_at(_control(self._frames[depth][0].next, self._frames[:depth], below, len(below)))
        self._frames, self._closed = self._frames[depth + 1 :], max(0, self._closed - len(below))
        self._choices = [
            each._replace(frames=each.frames[depth + 1 :]) for each in self._choices[len(below) :]
        ]
        return f"({self._code.constant(back)}, {_saved(below, 'saved[-1]')}, {_CALLERS_DEPTH} + 1)"

    def _finish(self, point: str, saved: str) -> Any:
        """Marks change only after the last guard, so a trace that does not fit leaves no sign."""
        write = self._code.write
        if self._kept:
            write(f"del marks[{self._kept}:]")
        # Nothing reads the scopes after a match, so the lookups that only they need are left out.
        scopes = "None" if self._step.op == ops.ACCEPT else self._scopes
        write(f"reached = {point}, {self._pos}, {scopes}, {saved}")
        write(f"marks += ({''.join(self._marks)})")
        write("return reached")
        return self._code.function()

    def _root(self, expression: str) -> Position:
        """A position that Python code finds, and from which a new regex starts."""
        return Position(self._code, self._code.value(expression), expression)

    def _follow(self, step: Instruction) -> Instruction | None:
        """The next instruction, or `None` if this one fails."""
        code, pos, scopes, choices = self._code, self._pos, self._scopes, self._choices
        constant, variable, test = code.constant, code.variable, code.test
        match step.op:
            case ops.MARK:
                self._marks.append(f"({pos}, {constant(step.text)}), ")
            case ops.DISPATCH:
                target, assertion = step.split(self._text[pos.value : pos.value + 1])
                pos.require(assertion)
                return target
            case ops.PATTERN:
                return step.next if self._pattern(*step.regex) else step.other
            case ops.LITERAL:
                return step.next if self._pattern(re.compile(re.escape(step.text))) else step.other
            case ops.SCAN if isinstance(step.scanner, Run):
                return step.next if self._pattern(re.compile(step.scanner.pattern)) else None
            case ops.SCAN if pos.value == len(self._text):  # Most replies end in an empty search.
                pos.require(r"\Z")
            case ops.SCAN:
                end = variable(f"{constant(step.scanner)}.end(text, {pos})")
                self._pos, self._has_read_far = self._root(end), True
            case ops.JSON:
                if not test(end := variable(f"{constant(json_end)}(text, {pos})")):
                    raise Untraceable
                self._pos, self._has_read_far = self._root(end), True
            case ops.CHOICE | ops.BEGIN_RECALL:
                choices.append(_TracedChoice(step.other, self._frames, pos, scopes, len(self._marks)))
            case ops.COMMIT:
                self._pop()
            case ops.REWIND:
                self._rewind(self._pop())
            case ops.CUT:
                self._closed = len(choices)
            case ops.CALL:
                self._frames, self._work = (*self._frames, (step, 0)), self._work + step.number
                return step.other
            case ops.RETURN:
                (call, _), self._frames = self._frames[-1], self._frames[:-1]
                return call.next
            case ops.BEGIN_COUNT:
                self._frames = (*self._frames, (step, 0))
            case ops.COUNT:
                (begin, count), self._work = self._frames[-1], self._work + 1
                self._frames = (*self._frames[:-1], (begin, count + step.number))
                return step.after(count)
            case ops.END_COUNT:
                self._frames = self._frames[:-1]
            case ops.LOOK_UP:
                self._look_up(f"text[{self._pop().pos}:{pos}]")
            case ops.END_RECALL:
                self._enter(f"{constant(Recalled)}(text[{self._pop().pos}:{pos}], {scopes}[0])")
            case ops.BEGIN_SCOPE:
                self._scopes = variable(f"{scopes}[0], {scopes}[0], {scopes}")
            case ops.END_SCOPE:
                self._scopes = variable(f"{scopes}[2] or {scopes}")
            case ops.HAS:
                return step.next if test(f"{constant(step.text)} in {scopes}[0].labels") else step.other
            case ops.BEHIND:
                return (
                    step.next if test(f"{constant(step.regex[0].match)}({scopes}[0].text, 0)") else step.other
                )
            case ops.START:
                return None if test(f"{pos}") else step.next
            case ops.END:
                return step.next if not step.number and test(f"{pos} == len(text)") else None
            case ops.FAIL:
                return None
        return step.next

    def _pattern(
        self, regex: re.Pattern[str], tags: tuple[tuple[int, str], ...] = (), key: int = 0, cuts: bool = False
    ) -> bool:
        if not (match := self._pos.match(regex, self._text)):
            return False
        assert match.end
        for group, tag in tags:
            self._marks.append(
                f"({match.read('start' if tag else 'end', group)}, {self._code.constant(tag)}), "
            )
        if key:
            self._look_up(match.read("group", key))
        if cuts:
            self._closed = len(self._choices)
        self._pos = match.end
        return True

    def _look_up(self, text: str) -> None:
        self._enter(f"{self._scopes}[1].look_up({text}, {self._scopes}[0])")

    def _enter(self, cursor: str) -> None:
        self._scopes = self._code.variable(f"{cursor}, {self._scopes}[1], {self._scopes}[2]")

    def _pop(self) -> _TracedChoice:
        self._closed = min(self._closed, len(self._choices) - 1)
        return self._choices.pop()

    def _rewind(self, choice: _TracedChoice) -> None:
        """Go back to a choice. The machine must count a long way back as work, so that is not traced."""
        if choice.pos is not self._pos and self._code.test(
            f"{self._pos} - {choice.pos} > {limits.FREE_RETRY}"
        ):
            raise Untraceable
        self._pos, self._scopes = choice.pos, choice.scopes

    def _backtrack(self) -> Instruction:
        while len(self._choices) > self._closed:
            if (choice := self._choices.pop()).other:
                self._rewind(choice)
                self._frames = choice.frames
                del self._marks[choice.marks or 0 :]
                self._kept = f"saved[{len(self._choices)}][1]" if choice.marks is None else self._kept
                return choice.other
        raise Untraceable
