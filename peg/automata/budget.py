"""Limits the work that goes into automata, which is counted in steps.

An `AutomatonBudget` bounds the building of one automaton. A `Meter` bounds all the automata of one job, such
as compiling a schema.

A cached result is charged at what it cost to build. So what a job can afford, and with that its output, does
not depend on what the process did before.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Hashable
from contextvars import ContextVar, Token
from functools import wraps
from typing import Any, ParamSpec, TypeVar

from attrs import Factory, define, frozen

from peg import limits
from peg.base.cache import WeighedCache
from peg.errors import Error, LimitError

P = ParamSpec("P")
T = TypeVar("T")

STATE_COST = 8
"""The steps that are charged for making a state, beside those for its edges."""


CACHED = 512
"""How many results each operation on automata keeps in its cache."""


class AutomatonBudget:
    """The steps that are left for building one automaton. They are charged to the current `Meter` too."""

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


class _Unaffordable(LimitError):
    """The current meter has run out. Unlike other errors it is never cached, since it depends on the job."""

    def __init__(self) -> None:
        super().__init__("too much work has gone into automata already")


@frozen
class _Outcome:
    """The result or the error of an operation, and the steps that it took."""

    steps: int
    result: Any
    error: Error | None = None


@define
class Meter:
    """Counts the steps that are taken inside a `with` block.

    An operation fails if it costs more than is left of `allowance`. One of at most `small` steps may also
    draw on `reserve`, so that cheap automata still work after a costly one has used up the allowance. It pays
    for each cached operation only once, and lists those in `paid`.
    """

    allowance: int = sys.maxsize
    reserve: int = 0
    small: int = 0
    steps: int = 0
    paid: dict[Hashable, _Outcome] = Factory(dict)
    _known: dict[Hashable, _Outcome] = Factory(dict)
    """The outcomes of a whole job, which nested meters share. It repeats no work that a cache has dropped."""
    _token: Token[Meter | None] | None = None

    def __enter__(self) -> Meter:
        if outer := _CURRENT.get():
            self._known = outer._known
        self._token = _CURRENT.set(self)
        return self

    def __exit__(self, *_: object) -> None:
        assert self._token
        _CURRENT.reset(self._token)

    def spend(self, steps: int) -> None:
        if self.steps + steps > self.allowance and steps > (room := self.room):
            self.steps += room + 1
            raise _Unaffordable
        self.steps += steps

    @property
    def room(self) -> int:
        """The most steps that the next operation may take."""
        left = self.allowance - self.steps
        return max(left, min(self.small, left + self.reserve), 0)

    def pay(self, operation: Hashable, outcome_of: Callable[[], _Outcome]) -> _Outcome:
        """Charges the steps of an operation, unless this meter has paid for it before."""
        if outcome := self.paid.get(operation):
            return outcome
        outcome = self._known.get(operation) or self._known.setdefault(operation, outcome_of())
        self.spend(outcome.steps)
        self.paid[operation] = outcome
        return outcome

    def run(self, operation: Callable[[], Any]) -> _Outcome:
        """Runs an operation if there is room for it, but does not yet charge it."""
        result = error = None
        with Meter(self.room) as inner:
            try:
                result = operation()
            except _Unaffordable:
                pass
            except Error as raised:
                error = type(raised)(*raised.args)
        if inner.steps > inner.allowance:  # It ran out, even if it caught that error and carried on.
            self.spend(inner.steps)
        return _Outcome(inner.steps, result, error)


_CURRENT: ContextVar[Meter | None] = ContextVar("meter", default=None)


def current_meter() -> Meter:
    """The meter of the innermost `with` block, or else a new one without a limit."""
    return _CURRENT.get() or Meter()


def remembered(
    capacity: int, weigh: Callable[[Any], int] = lambda _: 1
) -> Callable[[Callable[P, T]], Callable[P, T]]:
    """A decorator like `lru_cache` that also caches errors, and charges each call to the current meter.

    The results that it keeps `weigh` at most `capacity` together.
    """

    def decorate(operation: Callable[P, T]) -> Callable[P, T]:
        cache = WeighedCache[_Outcome](capacity)

        @wraps(operation)
        def call(*args: P.args, **options: P.kwargs) -> T:
            def outcome_of() -> _Outcome:
                if not (outcome := cache.get(key)):
                    outcome = meter.run(lambda: operation(*args, **options))
                    # An error's key may be large, so as few errors are kept as automata.
                    weight = max(capacity // CACHED, 1) if outcome.error else weigh(outcome.result)
                    cache.add(key, outcome, weight)
                return outcome

            meter, key = current_meter(), (operation, *args, *options.items())
            outcome = meter.pay(key, outcome_of)
            if outcome.error:
                raise type(outcome.error)(*outcome.error.args)
            result: T = outcome.result
            return result

        return call

    return decorate
