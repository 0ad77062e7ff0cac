"""The account of the steps that a template may still take, and of the characters that it may still hold."""

import sys
from collections.abc import Iterable, Iterator, Mapping, Sized
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

from attrs import define, field

from chat_formats.templates.errors import TemplateError
from peg import limits

_Held = TypeVar("_Held", bound=Sized)

BULK = 64
"""How many characters an operation written in C, such as `str.find`, scans in the time of one step."""

_LARGE = 1024
"""The size from which a value is tracked, so that it can be refunded when the template drops it."""
_COPIED_PER_STEP = 2048
_FEW = 8
"""So many large values may always gather before the dropped ones are looked for."""
_ONLY_OURS = 2
"""The reference count of a value that the template has dropped: `large`, and `getrefcount`'s argument."""


class OverBudget(Exception):
    """The template has used up its budget.

    Derivation catches a `TemplateError` and tries another conversation, which must not happen here. So this
    becomes a `TemplateError` only when it leaves `budgeted`.
    """


@define
class TemplateBudget:
    """What is left to spend. The functions below work on the `current` one."""

    steps: float
    characters: float
    large: dict[int, Sized] = field(factory=dict)
    """The large values that were paid for, by their `id`."""
    reclaim_at: int = _FEW
    """How many large values may gather. Freeing them early lets Python use the same memory again."""
    inputs: list[Mapping[str, Any]] = field(factory=list)
    """The variables of the renderings whose allowance is not added yet. Few templates ever need it."""

    def reclaim(self) -> None:
        """Refunds the characters of the large values that the template no longer refers to.

        A template that builds its prompt with `out = out + piece` makes a copy for each piece and drops the
        one before. Without the refund it would pay for all of those copies at once.
        """
        self.steps -= len(self.large)
        for key in [key for key in self.large if sys.getrefcount(self.large[key]) == _ONLY_OURS]:
            self.characters += len(self.large.pop(key))
        self.reclaim_at = 2 * len(self.large) + _FEW

    def allow_for(self, variables: Mapping[str, Any]) -> None:
        """Adds what an honest template may need to render this much input."""
        messages = len(variables.get("messages", ()))
        values, characters = _size([*variables.values()])
        self.steps += values * limits.TEMPLATE_STEPS_PER_VALUE + characters * (1 + messages / BULK)
        self.steps += messages**2 * limits.TEMPLATE_STEPS_PER_PAIR
        self.characters += (values + characters) * limits.TEMPLATE_COPIES


def _size(parts: Iterable[Any]) -> tuple[int, int]:
    """Counts the values and characters in some input. Input that contains itself is a `RecursionError`."""
    values = characters = 0
    for each in parts:
        values += 1
        if isinstance(each, str):
            characters += len(each)
        elif type(each) in (dict, list, tuple):
            inner = _size((*each, *each.values()) if type(each) is dict else each)
            values, characters = values + inner[0], characters + inner[1]
    return values, characters


current: ContextVar[TemplateBudget] = ContextVar("budget")


@contextmanager
def budgeted() -> Iterator[None]:
    """Opens a fresh budget, which all the renderings inside the `with` block share."""
    token = current.set(TemplateBudget(float(limits.TEMPLATE_STEPS), limits.TEMPLATE_CHARACTERS))
    try:
        yield
    except OverBudget as error:
        raise TemplateError(str(error)) from None
    finally:
        current.reset(token)


def spend(steps: float, characters: float = 0) -> None:
    """Takes this much from the budget, or raises `OverBudget`."""
    budget = current.get()
    if steps > budget.steps or characters > budget.characters:
        afford(steps, characters)
    budget.steps -= steps
    budget.characters -= characters


def scan(steps: float, characters: int) -> None:
    """Spends the steps of going through values. Their characters must fit, but are not spent."""
    budget = current.get()
    if steps > budget.steps or characters > budget.characters:
        afford(steps, characters)
    budget.steps -= steps


def hold(value: _Held) -> _Held:
    """Pays for a new text or collection, and returns it. A large one is refunded once it is dropped."""
    size, budget = len(value), current.get()
    if size < _LARGE:
        budget.characters -= size
    else:
        budget.steps -= size / _COPIED_PER_STEP
        if id(value) not in budget.large:
            budget.characters -= size
            budget.large[id(value)] = value
            if len(budget.large) > budget.reclaim_at:
                budget.reclaim()
    if budget.characters < 0 or budget.steps < 0.0:
        settle()
    return value


def settle() -> None:
    """Raises `OverBudget` if the budget is overdrawn, and no refund or allowance covers that."""
    afford(0, 0)


def afford(steps: float, characters: float) -> None:
    """Raises `OverBudget` unless this much is left, but spends nothing."""
    budget = current.get()
    if characters > budget.characters:
        budget.reclaim()
    while steps > budget.steps or characters > budget.characters:
        if budget.inputs:
            budget.allow_for(budget.inputs.pop())
        elif characters > budget.characters:
            raise OverBudget("it holds more text than its budget allows (peg.limits.TEMPLATE_CHARACTERS)")
        else:
            raise OverBudget("it takes more steps than its budget allows (peg.limits.TEMPLATE_STEPS)")
