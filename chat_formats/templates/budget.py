"""The steps that a template may still take, and the characters that it may still hold."""

import sys
from collections.abc import Iterable, Iterator, Mapping, Sized
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from attrs import define, field

from chat_formats.templates.errors import TemplateError
from peg import limits

BULK = 64
"""Characters that C scans in the time of a step."""

_LARGE = 1024
_COPIED_PER_STEP = 2048
_ONLY_OURS = 2
"""References to a dropped value: that of `Budget.large`, and the argument of `getrefcount`."""


class OverBudget(Exception):
    """It is no `TemplateError` until it leaves `budgeted`, or probing would catch it and try on."""


@define
class Budget:
    steps: float
    characters: float
    large: dict[int, Sized] = field(factory=dict)
    """Large values that were paid for, by id."""

    def reclaim(self) -> None:
        """A template that builds the prompt in a variable makes a copy for each piece, and drops the last."""
        self.steps -= len(self.large)
        for key in [key for key in self.large if sys.getrefcount(self.large[key]) == _ONLY_OURS]:
            self.characters += len(self.large.pop(key))


current: ContextVar[Budget] = ContextVar("budget")


@contextmanager
def budgeted() -> Iterator[None]:
    """All renderings inside share one budget."""
    token = current.set(Budget(limits.TEMPLATE_STEPS, limits.TEMPLATE_CHARACTERS))
    try:
        yield
    except OverBudget as error:
        raise TemplateError(str(error)) from None
    finally:
        current.reset(token)


def allow_for(variables: Mapping[str, Any]) -> None:
    """Adds to the budget what a rendering of this much input may need."""
    budget, level = current.get(), [*variables.values()]
    messages = len(variables.get("messages", ()))
    while level:
        characters = sum(len(each) for each in level if isinstance(each, str))
        budget.steps += len(level) * limits.TEMPLATE_STEPS_PER_VALUE + characters * (1 + messages / BULK)
        budget.characters += (len(level) + characters) * limits.TEMPLATE_COPIES
        level = [part for each in level for part in _parts(each)]
    budget.steps += messages**2 * limits.TEMPLATE_STEPS_PER_PAIR


def _parts(value: object) -> Iterable[object]:
    if type(value) is dict:
        return (*value, *value.values())
    return value if type(value) is list or type(value) is tuple else ()


def spend(steps: float, characters: float = 0) -> None:
    budget = current.get()
    if steps > budget.steps or characters > budget.characters:
        afford(steps, characters)
    budget.steps -= steps
    budget.characters -= characters


def hold(value: Sized) -> None:
    """Pays for a new text or collection. A large one is refunded once the template has dropped it."""
    size, large = len(value), current.get().large
    spend(1 + size / _COPIED_PER_STEP, 0 if id(value) in large else size)
    if size >= _LARGE:
        large[id(value)] = value


def afford(steps: float, characters: float) -> None:
    """Raises unless this much is left."""
    budget = current.get()
    if characters > budget.characters:
        budget.reclaim()
    if characters > budget.characters:
        raise OverBudget("it holds more text than its budget allows (peg.limits.TEMPLATE_CHARACTERS)")
    if steps > budget.steps:
        raise OverBudget("it takes more steps than its budget allows (peg.limits.TEMPLATE_STEPS)")
