"""The instructions of the machine. Each names the one to run next, so a program needs no jumps."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol, TypeAlias

from attrs import define, fields

from peg.base.shared import Shared
from peg.definition.nodes import SchemaCursor
from peg.parsing.scanners import Scanner

# Plain integers, in the order in which the machine tests for them.
(
    MARK,  # Note `text`, an opening tag or `CLOSE`, at this position.
    DISPATCH,  # Go on at `routes[next character]`; `find` gives a route that is missing.
    PATTERN,  # Run `regex`, on input that is whole; if it fails, go on at `other`.
    LITERAL,  # Match `text`, which is `number` characters long. If it fails, go on at any `other`.
    SCAN,  # Run `scanner`.
    CHOICE,  # Open a choice: on failure, come back here and go on at `other`.
    COMMIT,  # Close the latest choice.
    RETURN,  # Go on after the latest `CALL`.
    CUT,  # Close every choice.
    HAS,  # Go on at `other` unless the current schema cursor has the label `text`.
    LOOK_UP,  # Close the latest choice, and look up the text since it opened.
    JSON,  # Cross a strict JSON value in input that is whole, or else go on at `other`.
    CALL,  # Go on at `other`, the rule `text`, and at `next` when that returns. It costs `number` steps.
    REWIND,  # Close the latest choice, and return to its position.
    COUNT,  # Go on at `after(count)`, and add `number` to the count.
    BEGIN_RECALL,  # Put this position on the stack, and keep the text from here on.
    END_RECALL,  # Make the text since then the current cursor.
    END,  # Match the end of input. If `number` is set, that must have been cut off.
    ACCEPT,  # The parse has matched.
    BEGIN_SCOPE,  # Look up keys inside the current cursor from here on.
    END_SCOPE,  # Go back to the cursor from before the scope.
    BEHIND,  # Go on at `other` unless `regex` matches the recalled text.
    START,  # Match the start of input.
    BEGIN_COUNT,  # Put a count of zero on the stack.
    END_COUNT,  # Take a count or a label off it.
    LABEL,  # Begin a labelled node. If that fails at once, or is the node `number`, report `expected`.
    PENDING,  # Not compiled yet: `compile()` gives the instruction to become.
    LOG_RULE,  # Record that the rule `text` is entered or, if there is none, that the latest has matched.
    MATCHED_CALL,  # Put the call that the latest choice guards into the memo.
    FAILED_CALL,  # Put the call `other` into the memo, and fail.
    NOTE,  # Record what could have matched here, and go on.
    FAIL,  # Backtrack to the latest choice.
) = range(32)

CLOSE = ""
"""The mark that closes the latest tag."""

Marks: TypeAlias = list[tuple[int, str | None]]
"""What a parse gives: each position at which a tag opens (with its name) or closes (with `CLOSE`).

The last mark is the end, with `None`. So `[(3, "word"), (5, CLOSE), (9, None)]` tags `hi` in `<a>hi</a>`.
"""

Scopes: TypeAlias = tuple[SchemaCursor, SchemaCursor, "Scopes | None"]
"""The current schema cursor, the cursor in which keys are looked up, and the enclosing scopes."""


class Recalled(SchemaCursor):
    """The cursor after a `Recall` node. It holds that node's text, for `Behind` nodes to test."""

    def __init__(self, text: str, before: SchemaCursor) -> None:
        self.text, self.labels = text, before.labels


_UNUSED: Any = None


RegexRun: TypeAlias = tuple[re.Pattern[str], tuple[tuple[int, str], ...], int, bool]
"""A regex that stands for several instructions, with what a match of it does.

That is the marks to make, each with its group; the group to look up, or zero; and whether it passes a cut.
"""


@define(eq=False, repr=False, weakref_slot=False)
class Instruction(Shared):
    """Each `op` uses a few of the fields. They are one class so that a pending one can become any other."""

    op: int
    next: Instruction = _UNUSED
    other: Instruction = _UNUSED
    text: str = ""
    number: int = 0
    expected: tuple[int, ...] = ()
    """The nodes to name if the input fails here."""
    routes: dict[str, Instruction] = _UNUSED
    find: Callable[[str, int], Instruction] = _UNUSED
    split: Callable[[str], tuple[Instruction, str]] = _UNUSED
    """Gives the route of a character, and a lookahead regex for characters that have the same route."""
    regex: RegexRun = _UNUSED
    scanner: Scanner = _UNUSED
    after: Callable[[int], Instruction] = _UNUSED
    compile: Callable[[], Instruction] = _UNUSED

    def resolve(self) -> None:
        """Compile a pending instruction in place. Threads may race: `op` changes last, and either wins."""
        found = self
        while found.op == PENDING:
            found = found.compile()
        for name in _COPIED:
            setattr(self, name, getattr(found, name))


_COPIED = [field.name for field in reversed(fields(Instruction)) if field.name != "compile"]


class Continuation(NamedTuple):
    """What comes after a node. The same node compiles to other instructions in another continuation."""

    next: Instruction
    follow: int
    """The next characters on which `next` may do anything but fail."""
    in_lookahead: bool = False
    """Inside lookahead, tags and cuts have no effect, and a failure is not reported."""


class Compiler(Protocol):
    """What `lowering.py` needs from the compiler in `program.py`."""

    def later(self, index: int, then: Continuation) -> Instruction:
        """An instruction that matches a node. It is compiled when a parse first reaches it."""

    def attempt(self, index: int, then: Continuation, otherwise: Instruction) -> Instruction:
        """An instruction that matches a node, or else backtracks and goes on at `otherwise`."""

    def dispatch(self, route: Callable[[int], Instruction]) -> Instruction:
        """An instruction that goes on where `route` says, given the bit of the next character's class."""


def pending(compile: Callable[[], Instruction]) -> Instruction:
    return Instruction(PENDING, compile=compile)
