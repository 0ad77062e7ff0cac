"""Joins the parts of a definition into single regexes, for input that is whole."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from peg import nodes as n
from peg.parsing.patterns import Patterns

_MOST_NODES = 100
_MOST_LEVELS = 20


class _Shape(NamedTuple):
    size: int = 1
    fallible: bool = False
    long: bool = False
    """It may read any number of characters."""
    fails_late: bool = False
    """It may fail after reading any number of characters."""
    has_effects: bool = False
    """It holds a tag or a cut."""


class Fusion:
    """A regex never retries after reading far: the machine has to see such work, to count it."""

    def __init__(self, definition: n.Definition) -> None:
        self._definition = definition
        self._shapes: dict[int, _Shape | None] = {}

    def takes(self, index: int, looking: bool) -> bool:
        """Whether a regex should replace the node."""
        return self._fits(index, looking) and not isinstance(self._definition.nodes[index], n.Literal)

    def runs(self, children: Sequence[int], looking: bool) -> list[list[int]]:
        """The children of a sequence, with neighbours together where one regex can match them."""
        runs: list[list[int]] = []
        joinable = False
        for child in children:
            fits = self._fits(child, looking)
            if fits and joinable and len(runs[-1]) < _MOST_NODES:
                runs[-1].append(child)
            else:
                runs.append([child])
            joinable = fits
        return runs

    def pattern(self, run: Sequence[int], looking: bool) -> Callable[[str, int], re.Match[str] | None]:
        return re.compile("".join(map(Patterns(self._definition).of, run))).match

    def _fits(self, index: int, looking: bool) -> bool:
        shape = self._shape(index, 0)
        return shape is not None and (looking or not shape.has_effects)

    def _shape(self, index: int, level: int) -> _Shape | None:
        if index not in self._shapes and level < _MOST_LEVELS:
            self._shapes[index] = None  # A node that holds itself finds this.
            self._shapes[index] = self._new_shape(index, level)
        return self._shapes.get(index)

    def _new_shape(self, index: int, level: int) -> _Shape | None:
        node = self._definition.nodes[index]
        match node:
            case n.Until() | n.Start():
                return None
            case n.Literal() | n.Any() | n.End() | n.Only(side="grammar"):
                return _Shape(fallible=True)
            case n.Chars(min_count=least, max_count=most):
                return _Shape(fallible=least > 0, long=most is None)
            case n.Space() | n.String():
                return _Shape(long=True)
        size, fallible, long, fails_late, has_effects = _Shape(has_effects=isinstance(node, (n.Tag, n.Cut)))
        for child in self._definition.inside(index):
            inner = self._shape(child, level + 1)
            if inner is None or (size := size + inner.size) > _MOST_NODES:
                return None
            fails_late |= inner.fails_late or (long and inner.fallible and isinstance(node, n.Sequence))
            fallible |= inner.fallible
            long |= inner.long
            has_effects |= inner.has_effects
        match node:
            case n.And() | n.Not():
                return None if long else _Shape(size, fallible=True)
            case n.Choice() | n.Repetition() if fails_late:
                return None
            case n.Repetition(_, least, most):
                if not fallible and most != 1:
                    return None
                return _Shape(size, least > 0, long or most is None, long and least > 1, has_effects)
        return _Shape(size, fallible, long, fails_late, has_effects)
