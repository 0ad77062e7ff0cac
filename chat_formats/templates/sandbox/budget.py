"""The account of the steps that a template may still take, and of the characters that it may still hold."""

import sys
from collections.abc import Iterable, Iterator, Mapping, Sized
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from attrs import define, field

from chat_formats.templates.errors import TemplateError
from peg import limits

BULK = 64
"""How many characters an operation written in C, such as `str.find`, scans in the time of one step."""

_LARGE = 1024
"""The size from which a value is tracked, so that it can be refunded when the template drops it."""
_COPIED_PER_STEP = 2048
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

    def reclaim(self) -> None:
        """Refunds the characters of the large values that the template no longer refers to.

        A template that builds its prompt with `out = out + piece` makes a copy for each piece and drops the
        one before. Without the refund it would pay for all of those copies at once.
        """
        self.steps -= len(self.large)
        for key in [key for key in self.large if sys.getrefcount(self.large[key]) == _ONLY_OURS]:
            self.characters += len(self.large.pop(key))


current: ContextVar[TemplateBudget] = ContextVar("budget")


@contextmanager
def budgeted() -> Iterator[None]:
    """Opens a fresh budget, which all the renderings inside the `with` block share."""
    token = current.set(TemplateBudget(limits.TEMPLATE_STEPS, limits.TEMPLATE_CHARACTERS))
    try:
        yield
    except OverBudget as error:
        raise TemplateError(str(error)) from None
    finally:
        current.reset(token)


def allow_for(variables: Mapping[str, Any]) -> None:
    """Adds to the budget what an honest template may need to render this much input."""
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
    """Takes this much from the budget, or raises `OverBudget`."""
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
    """Raises `OverBudget` unless this much is left, but spends nothing."""
    budget = current.get()
    if characters > budget.characters:
        budget.reclaim()
    if characters > budget.characters:
        raise OverBudget("it holds more text than its budget allows (peg.limits.TEMPLATE_CHARACTERS)")
    if steps > budget.steps:
        raise OverBudget("it takes more steps than its budget allows (peg.limits.TEMPLATE_STEPS)")
