"""The work that one schema may cost. It is counted in steps, not time, so that output never varies."""

from peg.errors import LimitError

SCHEMA_STEPS = 400_000
"""Steps to compile one schema. A step takes a few microseconds."""

SCHEMA_CASES = 64
"""Cases that conditions, dependencies and negations may split one value into; then comes a warning."""


class Budget:
    def __init__(self) -> None:
        self.pointer = "#"
        self._spent = 0

    def spend(self, steps: int) -> None:
        self._spent += steps
        if self._spent > SCHEMA_STEPS:
            raise LimitError(f"{self.pointer}: the schema takes more than {SCHEMA_STEPS} steps to compile")

    @property
    def is_low(self) -> bool:
        """Whether to warn of what is costly to enforce, and keep the rest for writing the grammar."""
        return self._spent > SCHEMA_STEPS // 2

    def spend_on_failed_automaton(self) -> None:
        self.spend(SCHEMA_STEPS // 8)
