"""Limits the work of compiling schemas. It is counted in steps, not time, so the output never varies."""

from collections.abc import Hashable, Mapping
from typing import NamedTuple

from attrs import Factory, define

from peg import limits
from peg.automata.budget import Meter
from peg.errors import LimitError
from peg.gbnf.link import GrammarPart
from peg.gbnf.ruleset import RuleSet

_AUTOMATON_STEPS_IN_A_STEP = 4
_SMALL_AUTOMATON = 4_000
_STEPS_FOR_A_RULE = 12


class Cost(NamedTuple):
    """The steps of one schema. `shared` has those of them that went into each automaton and each part."""

    steps: int
    shared: Mapping[Hashable, int]


@define
class SharedBudget:
    """What the schemas of one grammar have spent together. What they have in common is paid for once."""

    steps: int = 0
    characters: int = 0
    _paid: dict[Hashable, int] = Factory(dict)

    @property
    def left(self) -> int:
        """The steps that remain. Large schemas get more, up to twice `limits.REQUEST_STEPS`."""
        for_size = min(limits.REQUEST_STEPS_PER_CHARACTER * self.characters, limits.REQUEST_STEPS)
        return limits.REQUEST_STEPS + for_size - self.steps

    @property
    def is_low(self) -> bool:
        return self.left < limits.REQUEST_STEPS // 4

    def charge(self, cost: Cost) -> None:
        self.steps += cost.steps - sum(steps for key, steps in cost.shared.items() if key in self._paid)
        self._paid.update(cost.shared)

    def admit(self, characters: int) -> None:
        """Counts the size of the next schema. That adds no steps to a budget that is already used up."""
        self.characters += characters if self.left >= 0 else 0


class SchemaBudget:
    """Counts the steps for one schema, with those for its automata and for the rules that it adds.

    `pointer` is the part of the schema that is being read, which an error names. It `is_low` from the start
    if its `SharedBudget` is.
    """

    def __init__(self, rules: RuleSet, *, is_low: bool = False) -> None:
        self.pointer = "#"
        self.automata = Meter(
            limits.SCHEMA_AUTOMATON_STEPS, reserve=limits.SCHEMA_AUTOMATON_STEPS // 5, small=_SMALL_AUTOMATON
        )
        self._began_low = is_low
        self._rules = rules
        self._spent = -_STEPS_FOR_A_RULE * rules.size

    def spend(self, steps: int) -> None:
        self._spent += steps
        if self.steps > limits.SCHEMA_STEPS:
            raise LimitError(
                f"{self.pointer}: the schema takes more than {limits.SCHEMA_STEPS:,} steps to compile"
            )

    def cost(self, parts: Mapping[Hashable, GrammarPart]) -> Cost:
        """What was spent, given the parts that the rules have imported."""
        paid = self.automata.paid
        automata = {key: outcome.steps // _AUTOMATON_STEPS_IN_A_STEP for key, outcome in paid.items()}
        return Cost(self.steps, automata | {key: _STEPS_FOR_A_RULE * len(parts[key].rules) for key in parts})

    @property
    def steps(self) -> int:
        return self._own_steps + self.automata.steps // _AUTOMATON_STEPS_IN_A_STEP

    @property
    def is_low(self) -> bool:
        """Whether costly keywords should now get warnings, to leave enough steps for writing the rules."""
        return self._own_steps > limits.SCHEMA_STEPS // 2 or self._began_low

    @property
    def _own_steps(self) -> int:
        return self._spent + _STEPS_FOR_A_RULE * self._rules.size
