"""A backtracking machine that stops when input runs out, and resumes there.

It runs the instructions of a `Program` as LPeg's machine does: a choice saves the position, and a failure
returns to the latest choice. It builds no tree, and only notes marks where tags open and close.

Text is *released* once no open choice can undo it. In `"<a>" x | "<ab>" y`, the chunk `<a` releases nothing,
since either alternative may match. A cut closes all open choices, so that what follows it can stream.
"""

from __future__ import annotations

import sys
from enum import Enum
from typing import TypeAlias, cast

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
    LOG_RULE,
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
    Instruction,
    Marks,
    Recalled,
    Scopes,
)
from peg.parsing.memo import Memo
from peg.parsing.program import Program
from peg.parsing.scanners import MATCHED, WAITING, json_end

Released: TypeAlias = tuple[str, int, Marks, int]
"""What a chunk releases: `(text, start, marks, offset)`.

The released part of `text` runs from `start` to the last of the `marks`, whose positions count in `text`.
Adding `offset` to a position gives the position in the whole input.
"""

Stack: TypeAlias = tuple[Instruction, "Stack", int, int]
"""A linked list: a return address, the stack below it, how many rules are open, and a count or position."""

OpenChoice: TypeAlias = tuple[Instruction, int, Stack, int, Scopes]
"""Where to go on after a failure, and the position, stack, number of marks and scopes to go back to."""


class ParseStatus(Enum):
    RUNNING = "running"
    MATCHED = "matched"
    FAILED = "failed"


_RUNNING = ParseStatus.RUNNING
_START = Place()
BOTTOM = cast(Stack, (None, None, 0, 0))
_CHARGED = frozenset({CALL, REWIND, COUNT})
"""The instructions that count against the budget of work, `limits.PARSE_WORK`."""
_RETRIES_BEFORE_MEMO = 100
_HIDDEN_RULES = 5_000
"""The most rules that can be open inside one regex run or JSON value, unseen by the machine."""
_JSON_FAILURES = 4
"""A failure of the standard JSON scanner takes time in proportion to its position, so few are allowed."""
_MOST_EXPECTED = 10_000
_LABEL_DEPTH = 100
_LOOKBACK = 128
"""How far before a failure reading may resume."""
_KEPT = 256
"""Released text is dropped once there is more than this, since dropping takes time."""


class Machine:
    """Runs one parse. What it releases no choice can undo, and is the same however the input was cut."""

    __slots__ = (
        "_awaited", "_blamed", "_bookmark", "_choices", "_closed", "_credit", "_credited", "_cut_at",
        "_deepest", "_dropped", "_expected", "_furthest", "_instruction", "_json_tries", "_marks", "_memo",
        "_place", "_pos", "_program", "_recalled", "_released", "_retries", "_scopes", "_sent", "_stack",
        "_text", "is_cut_off", "is_starved", "rule_log", "status",
    )  # fmt: skip

    def __init__(
        self, program: Program, cursor: SchemaCursor, deepest: int = sys.maxsize, is_whole: bool = False
    ) -> None:
        """`cursor` is the root of the tool schemas. The parse fails once more than `deepest` rules are open.

        With `is_whole`, the first chunk must be all of the input. That is faster, but such a machine may
        fail where another would not, and does not know why.
        """
        self._deepest = deepest - _HIDDEN_RULES if is_whole else deepest
        self._program = program
        self.status = _RUNNING
        self.is_cut_off = False  # The caller sets this before the last chunk, if the input was cut off.
        self.is_starved = False  # Since the latest cut, something has failed only because the input ended.
        self.rule_log: list[tuple[str, int, int]] = []  # The rule, position and depth of each `LOG_RULE`.

        # The input. Its released start is dropped now and then, and positions count from what is left.
        self._text = ""
        self._dropped = 0
        self._place = _START  # The line and column at which `_text` begins.
        self._recalled: list[str] | None = None  # What was dropped while a `Recall` node is open.
        self._released = 0

        # Where the parse stands.
        self._instruction = program.whole if is_whole else program.stepwise
        self._pos = 0
        self._bookmark: int | None = None  # While a scanner waits for input: see `Scanner.advance`.
        self._awaited = ""  # The rest of a literal that waits, so that a long one is compared only once.
        self._stack: Stack = BOTTOM
        self._scopes: Scopes = (cursor, cursor, None)
        self._choices: list[OpenChoice] = []
        self._closed = 0  # The oldest so many choices were closed by a cut, and are never gone back to.
        self._cut_at = 0
        self._marks: Marks = []
        self._sent = 0  # So many of `_marks` are released. They stay while an open choice counts them.

        # What an error will say.
        self._furthest = 0  # The furthest position at which anything failed.
        self._blamed = 0  # The furthest failure outside lookahead. An error points here.
        self._expected: list[int] = []  # The nodes that failed there.

        # What keeps the time linear.
        self._credit = limits.PARSE_WORK  # The work that is left.
        self._credited = 0  # The input up to here has added to the credit.
        self._retries = 0  # How often it has backtracked without getting any further.
        self._memo: Memo | None = None
        self._json_tries = _JSON_FAILURES

    @property
    def end(self) -> int:
        """How much of the input is released."""
        return self._dropped + self._released

    @property
    def rest(self) -> str:
        """The input that is not released."""
        return self._text[self._released :]

    @property
    def has_matched_all(self) -> bool:
        """Whether the definition has matched, and has left none of the input so far."""
        return self.status is ParseStatus.MATCHED and self._released == len(self._text)

    def failure(self) -> Failure:
        """Where the input stopped matching, and what was expected there."""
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
        """Run as far as the input allows, and give what is newly released. `final` marks the last chunk."""
        # CPython appends in place to a string that has no other reference, which keeps this linear.
        text, self._text = self._text, ""
        text += chunk
        self._text = text
        if awaited := self._awaited:
            if len(chunk) < len(awaited) and awaited.startswith(chunk) and not final:
                self._awaited = awaited[len(chunk) :]
                return text, self._released, [(self._released, None)], self._dropped
            self._awaited = ""
        if self.status is _RUNNING:
            if self._released > _KEPT + _LOOKBACK and len(self._choices) == self._closed:
                self._drop_released()
            self.is_starved = final
            self._run(final)
        start, marks = self._released, self._marks
        if len(self._choices) > self._closed and self.status is _RUNNING:
            _, self._released, _, count, _ = self._choices[self._closed]
            marks, self._sent = marks[self._sent : count], count
        else:
            marks, self._marks = marks[self._sent :] if self._sent else marks, []
            self._released, self._sent = self._pos, 0
        marks.append((self._released, None))
        return self._text, start, marks, self._dropped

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
        """After a failure, go on with the rule `RESUME` when the next chunk comes.

        A failure may be noticed late, so that rule begins a little earlier. This gives the text in between.
        """
        assert self._program.resumed
        start = max(self._cut_at, self._pos - _LOOKBACK)
        again = self._text[start : self._pos]
        self.status, self._instruction, self._stack = _RUNNING, self._program.resumed, BOTTOM
        while self._scopes[2]:
            self._scopes = self._scopes[2]
        self._pos = self._released = self._furthest = self._blamed = self._cut_at = start
        self._choices, self._closed, self._expected = [], 0, []
        return again

    def _cut(self, pos: int) -> None:
        """Close all choices. What failed beyond this position no longer explains a later error."""
        self._closed, self._cut_at, self.is_starved = len(self._choices), pos, False
        if self._furthest > pos:
            self._earn(pos)
            self._furthest = pos
        if self._blamed > pos:
            self._blamed, self._expected = pos, []

    def _go_back(self) -> OpenChoice:
        """Close the latest choice, in order to read the text again from where it opened."""
        return self._choices.pop()

    def _look_up(self, pos: int) -> None:
        """Close the choice that a key opened, and move the cursor to what the key's text names."""
        (current, inside, outside), start = self._scopes, self._choices.pop()[1]
        self._scopes = inside.look_up(self._text[start:pos], current), inside, outside
        self._closed = min(self._closed, len(self._choices))

    def _is_behind(self, step: Instruction) -> bool:
        """Whether the text of the latest `Recall` node matches this instruction's regex."""
        return bool(step.regex[0].match(self._scopes[0].text))

    def _labelled(self, failed: Instruction, pos: int, stack: Stack) -> tuple[int, ...]:
        """The nodes that an error names for a failed instruction.

        A label stands in for them if its node began at this position, or is the very node that failed.
        """
        expected = failed.expected
        for _ in range(_LABEL_DEPTH):
            if stack is BOTTOM:
                break
            frame, stack, _, start = stack
            if frame.op == LABEL and start:  # A call that returns to a label has zero there.
                if start <= self._dropped + pos:
                    return frame.expected if expected == (frame.number,) else expected
                expected = frame.expected
        return expected

    def _drop_released(self) -> None:
        """Drop the text that is released."""
        past, self._text = self._text[: self._released - _LOOKBACK], self._text[self._released - _LOOKBACK :]
        if self._recalled is not None:
            self._recalled.append(past)
        self._place = self._place.after(self._program.stand_ins.restore(past))
        self._pos = self._released = _LOOKBACK
        self._cut_at -= len(past)
        self._dropped += len(past)
        self._furthest -= len(past)
        self._blamed -= len(past)
        self._credited -= len(past)
        if self._bookmark is not None:
            self._bookmark -= len(past)

    def _earn(self, pos: int) -> bool:
        """Add the credit for the input reached so far, and say whether it covers the work done."""
        reached = max(pos, self._furthest, self._credited)
        self._credit += (reached - self._credited) * limits.PARSE_WORK_PER_CHARACTER
        self._credited = reached
        return self._credit >= 0

    def _call_once(
        self, memo: Memo, call: Instruction, pos: int, stack: Stack
    ) -> tuple[Instruction, int, Stack]:
        """Take the result of a call from the memo, or else make the call so that its result goes there."""
        key = (call.other, self._dropped + pos, self._scopes)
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
        """Run instructions until the parse ends or needs more input. `instructions.py` says what each does.

        A branch that succeeds ends in `continue`, and one that fails falls through to the backtracking at
        the bottom. It is one loop, since a call for each instruction would double the time.
        """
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
                regex, tags, key, cuts = step.regex
                if not (match := regex.match(text, pos)):
                    step = step.other
                    continue
                if tags:
                    for group, tag in tags:
                        marks.append((match.start(group) if tag else match.end(group), tag))
                if key:
                    current, inside, outside = self._scopes
                    self._scopes = inside.look_up(match[key], current), inside, outside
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
                bookmark = pos if self._bookmark is None else self._bookmark
                outcome, pos, bookmark = step.scanner.advance(text, pos, bookmark, final)
                if outcome == WAITING:
                    self._bookmark = bookmark
                    break
                self._bookmark = None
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
                    step, (_, pos, _, _, self._scopes) = step.next, self._go_back()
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
                self.status = ParseStatus.FAILED
                break
            elif op == BEGIN_RECALL:
                step, stack = step.next, (step, stack, stack[2], self._dropped + pos)
                self._recalled = self._recalled or []
                continue
            elif op == END_RECALL:
                start, (current, inside, outside) = stack[3] - self._dropped, self._scopes
                past = text[start:pos] if start >= 0 else "".join(self._recalled or ())[start:] + text[:pos]
                self._scopes = Recalled(past, current), inside, outside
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
                self.status = ParseStatus.MATCHED
                break
            elif op == BEGIN_SCOPE or op == END_SCOPE:  # noqa: SIM109
                current, _, outside = scopes = self._scopes
                self._scopes = (current, current, scopes) if op == BEGIN_SCOPE else outside or scopes
                step = step.next
                continue
            elif op == BEHIND:
                step = step.next if self._is_behind(step) else step.other
                continue
            elif op == START:
                if self._dropped + pos == 0:
                    step = step.next
                    continue
            elif op == BEGIN_COUNT or op == END_COUNT:  # noqa: SIM109
                step, stack = step.next, (step, stack, stack[2], 0) if op == BEGIN_COUNT else stack[1]
                continue
            elif op == LABEL:
                step, stack = step.next, (step, stack, stack[2], self._dropped + pos + 1)
                continue
            elif op == PENDING:
                step.resolve()
                continue
            elif op == LOG_RULE:
                self.rule_log.append((step.text, self._dropped + pos, stack[2]))
                step = step.next
                continue
            elif op == MATCHED_CALL:
                if len(choices) > self._closed and self._memo is not None:
                    _, start, _, first, scopes = choices[-1]
                    call = (step.other, self._dropped + start, scopes)
                    self._memo.note_match(call, start, pos, marks, first, self._scopes)
                step = step.next
                continue
            elif op == FAILED_CALL and self._memo is not None:
                self._memo.note_failure((step.other, self._dropped + pos, self._scopes))

            # The instruction failed. Note that for an error, and go back to the latest open choice.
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
                    step, pos, stack, count, self._scopes = self._go_back()
                    del marks[count:]
                    continue
            self.status = ParseStatus.FAILED
            break
        self._pos, self._instruction, self._stack = pos, step, stack
