"""The bounds on building one automaton."""

from peg import limits
from peg.automata.meter import current_meter
from peg.errors import LimitError

STATE_COST = 8
"""Steps charged for making a state, beside those for its edges."""

CACHED = 512
"""Results that each operation on automata remembers."""


class Budget:
    def __init__(self) -> None:
        self._left = limits.AUTOMATON_WORK
        self._meter = current_meter()

    def spend(self, steps: int) -> None:
        self._meter.spend(steps)
        self._left -= steps
        if self._left < 0:
            raise LimitError(
                f"a character automaton takes more than {limits.AUTOMATON_WORK:,} steps to build"
            )


def check_states(count: int) -> None:
    if count > limits.AUTOMATON_STATES:
        raise LimitError(f"a character automaton needs more than {limits.AUTOMATON_STATES:,} states")
