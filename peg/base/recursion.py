"""Recursion on the heap, for walks whose depth the input decides."""

from collections.abc import Callable, Generator, Iterable
from typing import Any, TypeAlias, TypeVar

T = TypeVar("T")

Recursive: TypeAlias = Generator[Any, Any, T]
"""A function that writes `result = yield call(...)` where it would have recursed."""


def unwind(call: Recursive[T]) -> T:
    """Run a `Recursive` call to its result. An exception ends the whole walk."""
    stack: list[Recursive[Any]] = [call]
    result: Any = None
    while stack:
        try:
            stack.append(stack[-1].send(result))
            result = None
        except StopIteration as returned:
            stack.pop()
            result = returned.value
    return result  # type: ignore[no-any-return]


def reached_from(starts: Iterable[T], onward: Callable[[T], Iterable[T]]) -> set[T]:
    """The starts, and all that any number of steps `onward` leads to."""
    reached = set(starts)
    pending = list(reached)
    while pending:
        fresh = set(onward(pending.pop())) - reached
        reached |= fresh
        pending += fresh
    return reached
