"""Limits the work of compiling schemas. It is counted in steps, not time, so the output never varies."""

from collections.abc import Hashable
from typing import Any

from attrs import Factory, define

from peg import limits
from peg.automata.budget import Meter
from peg.base.expressions import Rules
from peg.errors import LimitError

_AUTOMATON_STEPS_IN_A_STEP = 4
_SMALL_AUTOMATON = 4_000
_STEPS_FOR_A_RULE = 12


@define
class SharedBudget:
    """What the schemas of one grammar have spent together. An automaton that they share is paid for once."""

    steps: int = 0
    characters: int = 0
    automata: dict[Hashable, Any] = Factory(dict)

    @property
    def left(self) -> int:
        """The steps that remain. Large schemas get more, up to twice `limits.REQUEST_STEPS`."""
        for_size = min(limits.REQUEST_STEPS_PER_CHARACTER * self.characters, limits.REQUEST_STEPS)
        return limits.REQUEST_STEPS + for_size - self.steps

    def admit(self, characters: int) -> None:
        """Counts the size of the next schema. That adds no steps to a budget that is already used up."""
        self.characters += characters if self.left >= 0 else 0


class SchemaBudget:
    """Counts the steps for one schema, with those for its automata and for the rules that it adds.

    `pointer` is the part of the schema that is being read, which an error names.
    """

    def __init__(self, rules: Rules, shared: SharedBudget | None = None) -> None:
        self.pointer = "#"
        shared = shared or SharedBudget()
        self.automata = Meter(
            limits.SCHEMA_AUTOMATON_STEPS,
            reserve=limits.SCHEMA_AUTOMATON_STEPS // 5,
            small=_SMALL_AUTOMATON,
            paid=shared.automata,
        )
        self._left = shared.left
        self._rules = rules
        self._spent = -_STEPS_FOR_A_RULE * len(rules)

    def spend(self, steps: int) -> None:
        self._spent += steps
        if (total := self.steps) > limits.SCHEMA_STEPS:
            raise LimitError(
                f"{self.pointer}: the schema takes more than {limits.SCHEMA_STEPS:,} steps to compile"
            )
        if total > self._left:
            raise LimitError("#: this schema and those before it take too many steps to compile")

    @property
    def steps(self) -> int:
        return self._own_steps + self.automata.steps // _AUTOMATON_STEPS_IN_A_STEP

    @property
    def is_low(self) -> bool:
        """Whether costly keywords should now get warnings, to leave enough steps for writing the rules."""
        return self._own_steps > limits.SCHEMA_STEPS // 2 or self._left < limits.REQUEST_STEPS // 4

    @property
    def _own_steps(self) -> int:
        return self._spent + _STEPS_FOR_A_RULE * len(self._rules)
