"""The short cut that streams take through long text."""

from collections.abc import Callable
from functools import lru_cache

from peg.parsing.machine import LONGEST_HELD, Machine, Waiting

_never: Callable[[str], bool] = ().__contains__


class Lane:
    """Nearly all of a long input arrives while the machine waits in one scanner.

    Such chunks go past the machine, which catches up when the stream leaves the lane. A stream inherits
    this, so that it can ask `_is_plain` of a chunk and add it to `_passed` without a further call.
    """

    __slots__ = ("_held", "_is_plain", "_passed", "_plain_test", "_settle")

    def __init__(self) -> None:
        self._settle: Callable[[str], int] | None = None  # It is set while the stream is in the lane.
        self._is_plain = self._plain_test = _never
        self._passed: list[str] = []
        self._held = ""

    def _enter_lane(self, waiting: Waiting, also_stops: frozenset[str] | None = None) -> None:
        """No plain chunk then has one of `also_stops`."""
        scanner, stops, self._held = waiting
        self._settle = scanner.settle
        self._plain_test = (_union(stops, also_stops) if also_stops else stops).isdisjoint
        self._is_plain = _never if self._held else self._plain_test

    def _pass(self, chunk: str) -> str | None:
        """What a chunk that is not plain releases, or `None` if it needs the machine."""
        if self._settle is None:
            return None
        joined = self._held + chunk
        end = self._settle(joined)
        if end < 0 or len(joined) - end > LONGEST_HELD:
            return None
        self._held = joined[end:]
        self._is_plain = _never if self._held else self._plain_test
        self._passed.append(text := joined[:end])
        return text

    def _leave_lane(self, machine: Machine) -> str:
        """Gives all that passed."""
        if self._settle is None:
            return ""
        passed = "".join(self._passed)
        machine.skip(passed, self._held)
        self._passed.clear()
        self._settle, self._held = None, ""
        self._is_plain = self._plain_test = _never
        return passed


_union = lru_cache(maxsize=64)(frozenset[str].union)
