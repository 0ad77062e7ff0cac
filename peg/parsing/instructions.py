"""The instructions of the machine. Each names the one to run next, so a program needs no jumps."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol, TypeAlias

from attrs import define, fields

from peg.base.shared import Shared
from peg.parsing.scanners import Scanner

# Plain integers, in the order in which the machine tests for them.
(
    MARK,  # Note `text`, an opening tag or `CLOSE`, at this position.
    DISPATCH,  # Go on at `routes[next character]`; `find` gives a route that is missing.
    PATTERN,  # Run `fused`, on input that is whole; if it fails, go on at `other`.
    LITERAL,  # Match `text`, which is `number` characters long. If it fails, go on at any `other`.
    SCAN,  # Run `scanner`.
    CHOICE,  # Open a choice: on failure, come back here and go on at `other`.
    COMMIT,  # Close the latest choice.
    RETURN,
    CUT,  # Close every choice.
    HAS,  # Go on at `other` unless the table's current entry has the label `text`.
    LOOK_UP,  # Close the latest choice, and look up the text since it opened.
    JSON,  # Cross a strict JSON value in input that is whole, or else go on at `other`.
    CALL,  # Go on at `other`, and at `next` when that returns. It costs `number` steps of the budget.
    REWIND,  # Close the latest choice, and return to its position.
    COUNT,  # Go on at `after(count)`, and add `number` to the count.
    BEGIN_RECALL,  # Put this position on the stack, and keep the text from here on.
    END_RECALL,
    END,  # Match the end of input. If `number` is set, that must have been cut off.
    ACCEPT,
    BEGIN_SCOPE,  # Look up keys inside the current entry from here on.
    END_SCOPE,
    BEHIND,  # Go on at `other` unless `fused` matches the recalled text.
    START,  # Match the start of input.
    BEGIN_COUNT,  # Put a count of zero on the stack.
    END_COUNT,  # Take a count or a label off it.
    LABEL,  # Put the next position on the stack. Before it, or in the node `number`, this is `expected`.
    PENDING,  # Not compiled yet: `compile()` gives the instruction to become.
    TRACE,  # Record that the rule `text` is entered or, if there is none, that the latest has matched.
    MATCHED_CALL,  # Put the call that the latest choice guards into the memo.
    FAILED_CALL,  # Put the call `other` into the memo, and fail.
    NOTE,  # Record what could have matched here, and go on.
    FAIL,
) = range(32)

CLOSE = ""
"""The mark that closes the latest tag."""

_UNUSED: Any = None


Fused: TypeAlias = tuple[re.Pattern[str], tuple[tuple[int, str], ...], int, bool]
"""A regex that stands for several instructions, the groups at whose start a tag opens or at
whose end one closes, any group to look up, and whether it passes a cut."""


@define(eq=False, repr=False, weakref_slot=False)
class Instruction(Shared):
    """Each kind uses a few of the fields. They are one class so that a pending one can become any other."""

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
    """The route of a character, and a regex that looks ahead for those with the same."""
    fused: Fused = _UNUSED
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


class Then(NamedTuple):
    """The place of a node in a program."""

    next: Instruction
    follow: int
    """The next characters on which `next` may do anything but fail."""
    looking: bool = False
    """Inside lookahead, tags and cuts have no effect, and a failure is not reported."""


class Compiler(Protocol):
    def later(self, index: int, then: Then) -> Instruction:
        """Matches a node."""

    def attempt(self, index: int, then: Then, otherwise: Instruction) -> Instruction:
        """Matches a node, or else goes on at `otherwise`."""

    def dispatch(self, route: Callable[[int], Instruction]) -> Instruction:
        """Goes on where `route` says, given the mask of the next character."""


def pending(compile: Callable[[], Instruction]) -> Instruction:
    return Instruction(PENDING, compile=compile)
