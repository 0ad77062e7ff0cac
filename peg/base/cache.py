"""A cache that is bounded by the size of what it holds, and not only by the number of its entries."""

from collections import OrderedDict
from collections.abc import Hashable, Iterable
from threading import Lock
from typing import Generic, TypeVar

T = TypeVar("T")


class Cache(Generic[T]):
    """The values that were used most recently, up to a total weight of `capacity`. Threads may share it."""

    def __init__(self, capacity: int) -> None:
        self._room = self._capacity = capacity
        self._entries = OrderedDict[Hashable, tuple[Hashable, T, int, list[tuple[object, int]]]]()
        self._holders: dict[int, int] = {}  # By the id of a shared object, how many entries hold it.
        self._lock = Lock()

    def get(self, key: Hashable) -> T | None:
        with self._lock:
            if not (entry := self._entries.get(key)):
                return None
            self._entries.move_to_end(entry[0])  # The stored key is found by identity, so more quickly.
            return entry[1]

    def add(self, key: Hashable, value: T, weight: int, shared: Iterable[tuple[object, int]] = ()) -> None:
        """Keeps a value, unless it is heavier than the whole cache may be, or its key has one already.

        `shared` has objects that other values may hold too, with their weights. Each counts only once.
        """
        entry = key, value, weight, (held := list(shared))
        if weight + sum(its_weight for _, its_weight in held) > self._capacity:
            return
        with self._lock:
            if self._entries.setdefault(key, entry) is entry:
                self._count(weight, held, +1)
            while self._room < 0:
                self._count(*self._entries.popitem(last=False)[1][2:], -1)

    def _count(self, weight: int, held: list[tuple[object, int]], sign: int) -> None:
        """Accounts for an entry that comes (+1) or goes (-1)."""
        for each, its_weight in held:
            before = self._holders.pop(id(each), 0)
            if after := before + sign:
                self._holders[id(each)] = after
            weight += 0 if before and after else its_weight
        self._room -= sign * weight
