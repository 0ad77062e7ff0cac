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
from functools import lru_cache, wraps
from typing import Any, ParamSpec, TypeVar

from attrs import Factory, define, frozen

from peg import limits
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
    draw on `reserve`, so that cheap automata still work after a costly one has used up the allowance. Meters
    that share the dict `paid` pay for each cached operation only once between them.
    """

    allowance: int = sys.maxsize
    reserve: int = 0
    small: int = 0
    steps: int = 0
    paid: dict[Hashable, _Outcome] = Factory(dict)
    _token: Token[Meter | None] | None = None

    def __enter__(self) -> Meter:
        self._token = _CURRENT.set(self)
        return self

    def __exit__(self, *_: object) -> None:
        assert self._token
        _CURRENT.reset(self._token)

    def spend(self, steps: int) -> None:
        if steps > (room := self.room):
            self.steps += room + 1
            raise _Unaffordable
        self.steps += steps

    @property
    def room(self) -> int:
        """The most steps that the next operation may take."""
        left = self.allowance - self.steps
        return max(left, min(self.small, left + self.reserve), 0)

    def pay(self, operation: Hashable, run: Callable[[], _Outcome]) -> _Outcome:
        """Runs an operation and charges its steps, unless this meter has paid for it before."""
        if operation in self.paid:
            return self.paid[operation]
        try:
            with Meter(self.room):
                outcome = run()
        except _Unaffordable:
            self.steps += self.room + 1
            raise
        self.spend(outcome.steps)
        self.paid[operation] = outcome
        return outcome


_CURRENT: ContextVar[Meter | None] = ContextVar("meter", default=None)


def current_meter() -> Meter:
    """The meter of the innermost `with` block, or else a new one without a limit."""
    return _CURRENT.get() or Meter()


def remembered(size: int) -> Callable[[Callable[P, T]], Callable[P, T]]:
    """A decorator like `lru_cache` that also caches errors, and charges each call to the current meter."""

    def decorate(operation: Callable[P, T]) -> Callable[P, T]:
        @lru_cache(size)
        def run(*args: Any, **options: Any) -> _Outcome:
            try:
                result = operation(*args, **options)
            except _Unaffordable:
                raise
            except Error as error:
                return _Outcome(current_meter().steps, None, type(error)(*error.args))
            return _Outcome(current_meter().steps, result)

        @wraps(operation)
        def call(*args: P.args, **options: P.kwargs) -> T:
            outcome = current_meter().pay((run, *args, *options.items()), lambda: run(*args, **options))  # type: ignore[arg-type]
            if outcome.error:
                raise type(outcome.error)(*outcome.error.args)
            result: T = outcome.result
            return result

        return call

    return decorate
