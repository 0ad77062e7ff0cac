"""The work that one schema may cost. It is counted in steps, not time, so that output never varies."""

from peg import limits
from peg.automata.meter import Meter
from peg.base.expressions import Rules
from peg.errors import LimitError

_AUTOMATON_STEPS_IN_A_STEP = 4
_SMALL_AUTOMATON = 4_000
_STEPS_FOR_A_RULE = 12


class Budget:
    """Counts the steps that are spent, those of the automata, and the rules that are added to a set."""

    def __init__(self, rules: Rules) -> None:
        self.pointer = "#"
        self.automata = Meter(
            limits.SCHEMA_AUTOMATON_STEPS, reserve=limits.SCHEMA_AUTOMATON_STEPS // 5, small=_SMALL_AUTOMATON
        )
        self._rules = rules
        self._spent = -_STEPS_FOR_A_RULE * len(rules)

    def spend(self, steps: int) -> None:
        self._spent += steps
        if self._own_steps + self.automata.steps // _AUTOMATON_STEPS_IN_A_STEP > limits.SCHEMA_STEPS:
            raise LimitError(
                f"{self.pointer}: the schema takes more than {limits.SCHEMA_STEPS:,} steps to compile"
            )

    @property
    def is_low(self) -> bool:
        """Whether to warn of what is costly to enforce, and keep the rest for writing the grammar."""
        return self._own_steps > limits.SCHEMA_STEPS // 2

    @property
    def _own_steps(self) -> int:
        return self._spent + _STEPS_FOR_A_RULE * len(self._rules)
