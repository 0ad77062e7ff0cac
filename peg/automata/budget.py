"""The bounds on building one automaton."""

from __future__ import annotations

import sys
from collections.abc import Callable, Hashable
from contextvars import ContextVar, Token
from functools import lru_cache, wraps
from typing import Any, ParamSpec, TypeVar

from attrs import Factory, define, frozen

from peg import limits
from peg.errors import Error, LimitError

STATE_COST = 8
"""Steps charged for making a state, beside those for its edges."""

CACHED = 512
"""Results that each operation on automata remembers."""


class AutomatonBudget:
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


P = ParamSpec("P")
T = TypeVar("T")


class _Unaffordable(LimitError):
    def __init__(self) -> None:
        super().__init__("too much work has gone into automata already")


@frozen
class _Outcome:
    steps: int
    result: Any
    error: Error | None = None


@define
class Meter:
    """Counts the steps taken inside a `with` block.

    An operation fails if it costs more than is left of `allowance`. One of at most `small` steps may also
    draw on `reserve`. Meters that share `paid` pay once between them.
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
        left = self.allowance - self.steps
        return max(left, min(self.small, left + self.reserve), 0)

    def pay(self, operation: Hashable, run: Callable[[], _Outcome]) -> _Outcome:
        """Each operation is paid for once."""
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
    return _CURRENT.get() or Meter()


def remembered(size: int) -> Callable[[Callable[P, T]], Callable[P, T]]:
    """As `lru_cache`, but it keeps errors too, and each call is charged to the current meter."""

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
