"""A backtracking machine that stops when input runs out, and resumes there."""

from __future__ import annotations

import sys
from enum import Enum
from typing import NamedTuple, TypeAlias, cast

from peg import limits
from peg.definition.nodes import SchemaCursor
from peg.parsing.failure import CONTEXT, Failure, Place, describe
from peg.parsing.instructions import (
    ACCEPT,
    BEGIN_COUNT,
    BEGIN_RECALL,
    BEGIN_SCOPE,
    BEHIND,
    CALL,
    CHOICE,
    COMMIT,
    COUNT,
    CUT,
    DISPATCH,
    END,
    END_COUNT,
    END_RECALL,
    END_SCOPE,
    FAIL,
    FAILED_CALL,
    HAS,
    JSON,
    LABEL,
    LITERAL,
    LOOK_UP,
    MARK,
    MATCHED_CALL,
    NOTE,
    PATTERN,
    PENDING,
    RETURN,
    REWIND,
    SCAN,
    START,
    TRACE,
    Instruction,
)  # fmt: skip
from peg.parsing.memo import Marks, Memo, Recalled, Scopes
from peg.parsing.program import Program
from peg.parsing.scanners import MATCHED, WAITING, json_end

Released: TypeAlias = tuple[str, int, Marks, int]
"""Text, where in it the release begins, marks of which the last is its end, and the input before the text."""

Stack: TypeAlias = tuple[Instruction, "Stack", int, int]
"""A return address, the stack below it, how many rules are open, and a count. A choice saves it whole."""

_Choice: TypeAlias = tuple[Instruction, int, Stack, int, Scopes]
"""Where to go on after a failure: at this position, with this stack and so many marks."""


class Reading(NamedTuple):
    """A stretch of the input that the machine went back over, or looked up."""

    start: int
    end: int
    lookup: tuple[SchemaCursor, SchemaCursor, SchemaCursor] | None = None
    """The entry that it picked from, the one that was current, and the one that it found."""


class State(Enum):
    RUNNING = "running"
    MATCHED = "matched"
    FAILED = "failed"


_RUNNING = State.RUNNING
_START = Place()
BOTTOM = cast(Stack, (None, None, 0, 0))
_CHARGED = frozenset({CALL, REWIND, COUNT})
_RETRIES_BEFORE_MEMO = 100
_HIDDEN_RULES = 5_000
"""More than one fused regex or JSON value can have open without the machine seeing them."""
_JSON_FAILURES = 4
"""Each costs time in proportion to its position, so the short cut is then given up."""
_MOST_EXPECTED = 10_000
_LABEL_DEPTH = 100
_LOOKBACK = 128
"""How far before a failure reading may resume."""
_KEPT = 256
"""Released text is dropped once there is more than this, since dropping takes time."""


class Machine:
    """Runs one parse. What it releases no choice can undo, and is the same however the input was cut."""

    __slots__ = (
        "_awaited",
        "_blamed",
        "_choices",
        "_closed",
        "_credit",
        "_credited",
        "_cut_at",
        "_deepest",
        "_expected",
        "_forgotten",
        "_furthest",
        "_instruction",
        "_json_tries",
        "_mark",
        "_marks",
        "_memo",
        "_place",
        "_pos",
        "_program",
        "_readings",
        "_recalled",
        "_released",
        "_retries",
        "_scopes",
        "_sent",
        "_stack",
        "_text",
        "is_cut_off",
        "is_starved",
        "state",
        "trace",
    )  # fmt: skip

    def __init__(
        self, program: Program, schemas: SchemaCursor, whole: bool = False, deepest: int = sys.maxsize
    ) -> None:
        """With `whole`, the first chunk must be final, and a failure counts only if single steps repeat it.

        The parse fails once more than `deepest` rules are open.
        """
        self._deepest = deepest - _HIDDEN_RULES if whole else deepest
        self._program = program
        self._instruction = program.whole if whole else program.stepwise
        self.state = _RUNNING
        self._text = ""
        self._place = _START  # Where `_text` begins in the input. Positions below count from there.
        self._forgotten = self._pos = self._released = 0
        self._mark: int | None = None  # Belongs to a scanner that waits.
        self._awaited = ""  # The rest of a literal that waits.
        self._marks: Marks = []
        self._sent = 0  # So many marks were released while a choice, which counts them, was open.
        self._stack: Stack = BOTTOM
        self._scopes: Scopes = (schemas, schemas, None)
        self._choices: list[_Choice] = []
        self._closed = 0  # So many choices, the oldest, were closed by a cut.
        self._furthest = 0  # Of all failures.
        self._blamed = 0  # The furthest one outside lookahead, where these nodes were expected.
        self._expected: list[int] = []
        self._credit = limits.PARSE_WORK
        self._credited = 0
        self._retries = 0  # Since a failure was last the furthest.
        self._memo: Memo | None = None
        self._recalled: list[str] | None = None  # The text that was dropped while some is being recalled.
        self._readings: list[Reading | None] | None = None  # While they are wanted. `None` is released text.
        self._cut_at = 0
        self.is_cut_off = False  # For the caller to set before the input ends.
        self.is_starved = False  # Since the latest cut, something has failed only because the input ended.
        self._json_tries = _JSON_FAILURES
        self.trace: list[tuple[str, int, int]] = []  # The rule, position and depth of each `TRACE`.

    @property
    def end(self) -> int:
        """How much of the input is released."""
        return self._forgotten + self._released

    @property
    def rest(self) -> str:
        """The input that is not released."""
        return self._text[self._released :]

    def failure(self) -> Failure:
        position = max(self._blamed, self._pos)
        expected = describe(self._program, self._expected if position == self._blamed else [])
        before, after = map(self._program.stand_ins.restore, (self._text[:position], self._text[position:]))
        limit = None
        if self._stack[2] > self._deepest:
            limit = f"the input is nested too deeply: more than {self._deepest:,} rules are open"
        elif self._credit < 0:
            limit = (
                f"the parser read the same text too often, beyond its budget of {limits.PARSE_WORK:,} steps"
                f" plus {limits.PARSE_WORK_PER_CHARACTER} a character"
            )
        return Failure.at(self._place.after(before), after, expected, limit)

    def feed(self, chunk: str, final: bool = False) -> Released:
        # CPython appends in place to a string that has no other reference, which keeps this linear.
        text, self._text = self._text, ""
        text += chunk
        self._text = text
        if awaited := self._awaited:
            if len(chunk) < len(awaited) and awaited.startswith(chunk) and not final:
                self._awaited = awaited[len(chunk) :]
                return text, self._released, [(self._released, None)], self._forgotten
            self._awaited = ""
        if self.state is _RUNNING:
            if self._released > _KEPT + _LOOKBACK and len(self._choices) == self._closed:
                self._forget()
            self.is_starved = final
            self._run(final)
        start, marks = self._released, self._marks
        if len(self._choices) > self._closed and self.state is _RUNNING:
            _, self._released, _, count, _ = self._choices[self._closed]
            marks, self._sent = marks[self._sent : count], count
        else:
            marks, self._marks = marks[self._sent :] if self._sent else marks, []
            self._released, self._sent = self._pos, 0
        marks.append((self._released, None))
        return self._text, start, marks, self._forgotten

    def can_resume(self, final: bool) -> bool:
        """Whether the input has failed to match, and enough of it is here to show where."""
        after = self._text[max(self._blamed, self._pos) :][:CONTEXT]
        is_within_limits = self._credit >= 0 and self._stack[2] <= self._deepest
        return (
            bool(self._program.resumed)
            and is_within_limits
            and (final or len(after) == CONTEXT or "\n" in after)
        )

    def resume(self) -> str:
        """Read on after a failure. That may be noticed late, so it gives back the text just before it."""
        assert self._program.resumed
        start = max(self._cut_at, self._pos - _LOOKBACK)
        again = self._text[start : self._pos]
        self.state, self._instruction, self._stack = _RUNNING, self._program.resumed, BOTTOM
        while self._scopes[2]:
            self._scopes = self._scopes[2]
        self._pos = self._released = self._furthest = self._blamed = self._cut_at = start
        self._choices, self._closed, self._expected = [], 0, []
        return again

    def _cut(self, pos: int) -> None:
        """What was tried before no longer tells why the input fails."""
        self._closed, self._cut_at, self.is_starved = len(self._choices), pos, False
        if self._furthest > pos:
            self._earn(pos)
            self._furthest = pos
        if self._blamed > pos:
            self._blamed, self._expected = pos, []

    def _look_up(self, pos: int) -> None:
        (entry, inside, outside), start = self._scopes, self._choices.pop()[1]
        self._scopes = (found := inside.look_up(self._text[start:pos], entry)), inside, outside
        if self._closed > len(self._choices):
            self._closed -= 1
            self._read(None)
        elif self._readings is not None:
            self._read(Reading(self._forgotten + start, self._forgotten + pos, (inside, entry, found)))

    def _read(self, reading: Reading | None) -> None:
        if self._readings is not None:
            self._readings.append(reading)

    def _labelled(self, failed: Instruction, pos: int, stack: Stack) -> tuple[int, ...]:
        """The outermost label that began here or is just of what failed, or else what that expected."""
        expected = failed.expected
        for _ in range(_LABEL_DEPTH):
            if stack is BOTTOM:
                break
            frame, stack, _, start = stack
            if frame.op == LABEL and start:  # A call that returns to a label has zero there.
                if start <= self._forgotten + pos:
                    return frame.expected if expected == (frame.number,) else expected
                expected = frame.expected
        return expected

    def _forget(self) -> None:
        """Drop the text that is released."""
        past, self._text = self._text[: self._released - _LOOKBACK], self._text[self._released - _LOOKBACK :]
        if self._recalled is not None:
            self._recalled.append(past)
        self._place = self._place.after(self._program.stand_ins.restore(past))
        self._pos = self._released = _LOOKBACK
        self._cut_at -= len(past)
        self._forgotten += len(past)
        self._furthest -= len(past)
        self._blamed -= len(past)
        self._credited -= len(past)
        if self._mark is not None:
            self._mark -= len(past)

    def _earn(self, pos: int) -> bool:
        """Add the credit for the input reached so far, and say whether it covers the work done."""
        reached = max(pos, self._furthest, self._credited)
        self._credit += (reached - self._credited) * limits.PARSE_WORK_PER_CHARACTER
        self._credited = reached
        return self._credit >= 0

    def _call_once(
        self, memo: Memo, call: Instruction, pos: int, stack: Stack
    ) -> tuple[Instruction, int, Stack]:
        """Give what the call gave before at this position, or make it so that its result is noted."""
        key = (call.other, self._forgotten + pos, self._scopes)
        if key not in memo:
            failed = Instruction(FAILED_CALL, other=call.other)
            self._choices.append((failed, pos, stack, len(self._marks), self._scopes))
            matched = Instruction(MATCHED_CALL, Instruction(COMMIT, call.next), call.other)
            return call.other, pos, (matched, stack, stack[2] + 1, 0)
        if (match := memo[key]) is None:
            return Instruction(FAIL), pos, stack
        self._credit -= len(match.marks) // 4
        self._marks += [(pos + offset, mark) for offset, mark in match.marks]
        self._scopes = match.scopes
        return call.next, pos + match.length, stack

    def _run(self, final: bool) -> None:
        """One loop with its state in locals, since a call for each instruction would double the time."""
        text, pos, step, stack = self._text, self._pos, self._instruction, self._stack
        marks, choices = self._marks, self._choices
        while True:
            op = step.op
            if op == MARK:
                marks.append((pos, step.text))
                step = step.next
                continue
            if op == DISPATCH:
                char = text[pos : pos + 1]
                if not char and not final:
                    break
                step = step.routes.get(char) or step.find(char, 0)
                continue
            if op == PATTERN:
                regex, tags, key, cuts = step.fused
                if not (match := regex.match(text, pos)):
                    step = step.other
                    continue
                if tags:
                    for group, tag in tags:
                        marks.append((match.start(group) if tag else match.end(group), tag))
                if key:
                    entry, inside, outside = self._scopes
                    self._scopes = inside.look_up(match[key], entry), inside, outside
                if cuts:
                    self._closed = len(choices)
                step, pos = step.next, match.end()
                continue
            if op == LITERAL:
                if text.startswith(step.text, pos):
                    pos += step.number
                    step = step.next
                    continue
                if len(text) - pos < step.number and step.text.startswith(text[pos:]):
                    if not final:
                        self._awaited = step.text[len(text) - pos :]
                        break
                    self.is_starved = True
                if step.other:
                    step = step.other
                    continue
            elif op == SCAN:
                mark = self._mark
                outcome, pos, mark = step.scanner.advance(text, pos, pos if mark is None else mark, final)
                if outcome == WAITING:
                    self._mark = mark
                    break
                self._mark = None
                if outcome == MATCHED:
                    step = step.next
                    continue
            elif op == CHOICE:
                choices.append((step.other, pos, stack, len(marks), self._scopes))
                step = step.next
                continue
            elif op == COMMIT:
                choices.pop()
                if self._closed > len(choices):
                    self._closed -= 1
                step = step.next
                continue
            elif op == RETURN:
                step, stack, _, _ = stack
                continue
            elif op == CUT:
                self._cut(pos)
                step = step.next
                continue
            elif op == HAS:
                step = step.next if step.text in self._scopes[0].labels else step.other
                continue
            elif op == LOOK_UP:
                self._look_up(pos)
                step = step.next
                continue
            elif op == JSON:
                if self._json_tries and (end := json_end(text, pos)):
                    step, pos = step.next, end
                else:
                    step, self._json_tries = step.other, max(0, self._json_tries - 1)
                continue
            elif op in _CHARGED:
                if op == REWIND:
                    self._credit -= max(0, pos - choices[-1][1] - limits.FREE_RETRY)
                    step, (_, pos, _, _, self._scopes) = step.next, choices.pop()
                    if self._readings is not None:
                        self._readings.append(Reading(self._forgotten + pos, self._forgotten + len(text)))
                elif op == COUNT:
                    self._credit -= 1
                    step, stack = step.after(stack[3]), (stack[0], stack[1], stack[2], stack[3] + step.number)
                else:
                    self._credit -= step.number
                    if self._memo is None or len(choices) == self._closed:
                        step, stack = step.other, (step.next, stack, stack[2] + 1, 0)
                    else:
                        step, pos, stack = self._call_once(self._memo, step, pos, stack)
                if (self._credit >= 0 or self._earn(pos)) and stack[2] <= self._deepest:
                    continue
                self.state = State.FAILED
                break
            elif op == BEGIN_RECALL:
                step, stack = step.next, (step, stack, stack[2], self._forgotten + pos)
                self._recalled = self._recalled or []
                continue
            elif op == END_RECALL:
                start, (entry, inside, outside) = stack[3] - self._forgotten, self._scopes
                past = text[start:pos] if start >= 0 else "".join(self._recalled or ())[start:] + text[:pos]
                self._scopes = Recalled(past, entry), inside, outside
                if len(choices) == self._closed:  # Otherwise it may be lookahead inside another recall.
                    self._recalled = None
                step, stack = step.next, stack[1]
                continue
            elif op == END:
                if pos == len(text):
                    if not final:
                        break
                    if self.is_cut_off or not step.number:
                        step = step.next
                        continue
            elif op == ACCEPT:
                self.state = State.MATCHED
                break
            elif op == BEGIN_SCOPE or op == END_SCOPE:  # noqa: SIM109
                entry, _, outside = scopes = self._scopes
                self._scopes = (entry, entry, scopes) if op == BEGIN_SCOPE else outside or scopes
                step = step.next
                continue
            elif op == BEHIND:
                self._read(None)
                step = step.next if step.fused[0].match(self._scopes[0].text, 0) else step.other
                continue
            elif op == START:
                if self._forgotten + pos == 0:
                    step = step.next
                    continue
            elif op == BEGIN_COUNT or op == END_COUNT:  # noqa: SIM109
                step, stack = step.next, (step, stack, stack[2], 0) if op == BEGIN_COUNT else stack[1]
                continue
            elif op == LABEL:
                step, stack = step.next, (step, stack, stack[2], self._forgotten + pos + 1)
                continue
            elif op == PENDING:
                step.resolve()
                continue
            elif op == TRACE:
                self.trace.append((step.text, self._forgotten + pos, stack[2]))
                step = step.next
                continue
            elif op == MATCHED_CALL:
                if len(choices) > self._closed and self._memo is not None:
                    _, start, _, first, scopes = choices[-1]
                    call = (step.other, self._forgotten + start, scopes)
                    self._memo.note_match(call, start, pos, marks, first, self._scopes)
                step = step.next
                continue
            elif op == FAILED_CALL and self._memo is not None:
                self._memo.note_failure((step.other, self._forgotten + pos, self._scopes))

            # The instruction failed.
            if final and pos == len(text):
                self.is_starved = True
            if pos > self._furthest:
                self._furthest, self._retries = pos, 0
            if step.expected and pos >= self._blamed:
                if pos > self._blamed:
                    self._blamed, self._expected = pos, []
                if len(self._expected) < _MOST_EXPECTED:
                    self._expected += (
                        self._labelled(step, pos, stack) if self._program.has_labels else step.expected
                    )
            if op == NOTE:
                step = step.next
                continue
            if len(choices) > self._closed:
                self._retries += 1
                if self._retries == _RETRIES_BEFORE_MEMO and self._memo is None:
                    self._memo = Memo()
                if (again := pos - choices[-1][1]) > limits.FREE_RETRY:
                    self._credit -= again - limits.FREE_RETRY
                if self._credit >= 0 or self._earn(pos):
                    step, pos, stack, count, self._scopes = choices.pop()
                    del marks[count:]
                    if self._readings is not None:
                        self._readings.append(Reading(self._forgotten + pos, self._forgotten + len(text)))
                    continue
            self.state = State.FAILED
            break
        self._pos, self._instruction, self._stack = pos, step, stack
