"""The instructions of the machine. Each names the one to run next, so a program needs no jumps."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

# Plain integers, in the order in which the machine tests for them.
(
    MARK,  # Note `value`, an opening tag or `CLOSE`, at this position.
    DISPATCH,  # Go on at `value[next character]`; `other` finds an entry that is missing.
    LITERAL,  # Match `value`, which is `other` characters long.
    PATTERN,  # Match `value`, a regex for input that is whole; if it fails, go on at `other`.
    SCAN,  # Run the scanner `value`.
    CHOICE,  # Open a choice: on failure, come back here and go on at `other`.
    COMMIT,  # Close the latest choice.
    CALL,  # Go on at `other`, and at `next` when that returns. It costs `value` steps of the budget.
    RETURN,
    CUT,  # Close every choice.
    END,  # Match the end of input.
    ACCEPT,
    REWIND,  # Close the latest choice, and return to its position.
    START,  # Match the start of input.
    BEGIN_COUNT,  # Put a count of zero on the stack.
    COUNT,  # Add one, and go on at `value(count)`.
    END_COUNT,
    NOTE,  # Record what could have matched here, and go on.
    FAIL,
    MATCHED_CALL,  # Put the call with the key `value` into the memo.
    FAILED_CALL,  # The same, and fail.
    PENDING,  # Not compiled yet: `compile()` gives the instruction to become.
) = range(22)

CLOSE = ""
"""The mark that closes the latest tag."""


class Instruction:
    __slots__ = ("compile", "expected", "next", "op", "other", "value")

    compile: Callable[[], Instruction]

    def __init__(
        self, op: int, next: Any = None, value: Any = None, other: Any = None, expected: tuple[int, ...] = ()
    ) -> None:
        self.op = op
        self.next: Instruction = next
        self.value = value
        self.other = other
        self.expected = expected
        """The nodes to name if the input fails here."""

    def resolve(self) -> None:
        """Compile a pending instruction in place. Threads may race: `op` changes last, and either wins."""
        found = self
        while found.op == PENDING:
            found = found.compile()
        self.next, self.value, self.other, self.expected = (
            found.next,
            found.value,
            found.other,
            found.expected,
        )
        self.op = found.op


def pending(compile: Callable[[], Instruction]) -> Instruction:
    instruction = Instruction(PENDING)
    instruction.compile = compile
    return instruction
