"""Caches whose memory is bounded by the size of what they hold, and not by the number of their entries."""

from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterable
from functools import wraps
from threading import Lock
from typing import Generic, NamedTuple, TypeVar
from weakref import WeakKeyDictionary

K = TypeVar("K")
T = TypeVar("T")


def cached_while_in_use(work_out: Callable[[K], T]) -> Callable[[K], T]:
    """Keeps each result for as long as something else keeps its argument, which the result must not hold."""
    results = WeakKeyDictionary[K, T]()

    @wraps(work_out)
    def cached(argument: K) -> T:
        if (result := results.get(argument)) is None:
            result = results[argument] = work_out(argument)
        return result

    return cached


class _Entry(NamedTuple, Generic[T]):
    key: Hashable
    value: T
    weight: int
    shared: list[tuple[object, int]]


class WeighedCache(Generic[T]):
    """The values that were used most recently, up to a total weight of `capacity`. Threads may share it."""

    def __init__(self, capacity: int) -> None:
        self._room = self._capacity = capacity
        self._entries = OrderedDict[Hashable, _Entry[T]]()
        self._holders: dict[int, int] = {}  # By the id of a shared object, how many entries hold it.
        self._lock = Lock()

    def get(self, key: Hashable) -> T | None:
        with self._lock:
            if not (entry := self._entries.get(key)):
                return None
            self._entries.move_to_end(entry.key)  # The stored key is found by identity, so more quickly.
            return entry.value

    def add(self, key: Hashable, value: T, weight: int, shared: Iterable[tuple[object, int]] = ()) -> None:
        """Keeps a value, unless it is heavier than the whole cache may be, or its key has one already.

        `shared` has objects that other values may hold too, with their weights. Each counts only once.
        """
        entry = _Entry(key, value, weight, list(shared))
        if weight + sum(its_weight for _, its_weight in entry.shared) > self._capacity:
            return
        with self._lock:
            if self._entries.setdefault(key, entry) is entry:
                self._count(entry, +1)
            while self._room < 0:
                _, oldest = self._entries.popitem(last=False)
                self._count(oldest, -1)

    def _count(self, entry: _Entry[T], sign: int) -> None:
        """Accounts for an entry that comes (+1) or goes (-1)."""
        weight = entry.weight
        for each, its_weight in entry.shared:
            before = self._holders.pop(id(each), 0)
            if after := before + sign:
                self._holders[id(each)] = after
            weight += 0 if before and after else its_weight
        self._room -= sign * weight
