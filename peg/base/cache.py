"""A cache that is bounded by the size of what it holds, and not only by the number of its entries."""

from collections import OrderedDict
from collections.abc import Hashable
from threading import Lock
from typing import Generic, TypeVar

T = TypeVar("T")


class Cache(Generic[T]):
    """The values that were used most recently, up to a total weight of `capacity`. Threads may share it."""

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._weight = 0
        self._entries = OrderedDict[Hashable, tuple[Hashable, T, int]]()
        self._lock = Lock()

    def get(self, key: Hashable) -> T | None:
        with self._lock:
            if not (entry := self._entries.get(key)):
                return None
            self._entries.move_to_end(entry[0])  # The stored key is found by identity, so more quickly.
            return entry[1]

    def add(self, key: Hashable, value: T, weight: int = 1) -> None:
        """Keeps a value, unless it is heavier than the whole cache may be, or its key has one already."""
        entry = key, value, weight
        with self._lock:
            if weight <= self._capacity and self._entries.setdefault(key, entry) is entry:
                self._weight += weight
            while self._weight > self._capacity:
                self._weight -= self._entries.popitem(last=False)[1][2]
