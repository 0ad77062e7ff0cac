"""Sets of a trie's nodes, and the steps between them, which all grammars of one vocabulary share.

Where a class of characters leads from a set of nodes does not depend on the grammar that asks. So each step
is worked out once, and a new grammar finds most of its steps, and many of its masks, ready.
"""

from __future__ import annotations

import mmap
from collections.abc import Collection
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from attrs import Factory, define

from peg import limits
from peg.gbnf.program import Edges
from peg.sampling.trie import Flags, Nodes, Trie

_FRONTIER_BYTES = 400
_STEP_BYTES = 200

_LARGE = 16_000
"""A frontier of more bytes than this is never copied into a union, and is flagged once for many masks."""

_WORTH_KEEPING = 100
"""A mask of frontiers with fewer bytes is as quickly made again."""


@define(eq=False, weakref_slot=False)
class Frontier:
    """The nodes that some texts lead to: its `nodes`, or else those of its `parts`.

    A large run such as `[a-z]{0,9}` has a part for each length, which it shares with runs of other lengths.
    """

    nodes: Nodes
    parts: tuple[Frontier, ...]
    has_children: bool
    steps: dict[Edges, Frontier] = Factory(dict)


NOWHERE = Frontier(b"", (), False)


class Frontiers:
    """The frontiers of one trie, which begin at `root`, and their masks, which all include `settled`.

    Only tokens for which `is_text` holds are added to a mask. Threads can share it without a lock, since a
    race only repeats work. Frontiers or masks that take too much memory are dropped, and those that are in
    use stay valid.
    """

    def __init__(self, trie: Trie, is_text: Flags, settled: Flags | None = None) -> None:
        self.work = 0
        """A measure of the time that new frontiers have taken so far, in about microseconds."""
        self._trie = trie
        self._is_text = is_text
        self._settled = settled
        self._start_afresh()

    def step(self, start: Frontier, edges: Edges) -> Frontier:
        """Where one character of a class leads."""
        if (end := start.steps.get(edges)) is None:
            if start.parts:
                end = self.joined(tuple(self.step(part, edges) for part in start.parts if part.has_children))
            else:
                end = self._of(self._trie.after(start.nodes, edges))
            start.steps[edges] = end
            self._charge(_STEP_BYTES + 8 * len(edges), read=len(start.nodes))
        return end

    def levels(self, start: Frontier, edges: Edges) -> tuple[Frontier, ...]:
        """Where 0, 1, 2... characters of a class lead, for as long as that is anywhere."""
        if (levels := self._levels.get((start, edges))) is None:
            found = [start]
            while found[-1].has_children and (level := self.step(found[-1], edges)) is not NOWHERE:
                found.append(level)
            levels = self._levels[start, edges] = tuple(found)
            self._charge(_STEP_BYTES + 8 * len(levels))
        return levels

    def joined(self, parts: tuple[Frontier, ...]) -> Frontier:
        """The union of some frontiers."""
        if len(parts) < 2:
            return parts[0] if parts else NOWHERE
        if (whole := self._interned.get(parts)) is None:
            large, small = _by_size(parts)
            if large:
                whole = Frontier(b"", (*large, *small), any(part.has_children for part in parts))
                self._charge(_FRONTIER_BYTES + 8 * (len(parts) + len(whole.parts)))
            else:
                whole = self._of(Trie.as_set(nodes := _nodes_of(small)))
                self._charge(_STEP_BYTES + 8 * len(parts), read=len(nodes))
            self._interned[parts] = whole
        return whole

    def mask(self, reached: Collection[Frontier]) -> Flags:
        """Flags the tokens that end in one of the frontiers. The array may be shared, so do not change it."""
        if (mask := self._masks.get(key := frozenset(reached))) is not None:
            return mask
        large, small = _by_size(key)
        if large and small:
            mask, nodes = self.mask(large).copy(), _nodes_of(small)
        else:
            mask = _zeros(len(self._is_text)) if self._settled is None else self._settled.copy()
            nodes = _nodes_of(large or small)
        self._trie.flag(nodes, mask, self._is_text)
        if large or len(nodes) > _WORTH_KEEPING or self._settled is not None:
            if self._mask_bytes > _room():
                self._drop_masks()
            self._masks[key] = mask
            self._mask_bytes += mask.nbytes + _FRONTIER_BYTES + 64 * len(key)
        return mask

    def _of(self, nodes: Nodes) -> Frontier:
        if (frontier := self._interned.get(nodes)) is None:
            frontier = self._interned[nodes] = Frontier(nodes, (), self._trie.has_children(nodes))
            self._charge(_FRONTIER_BYTES + len(nodes))
        return frontier

    def _charge(self, nbytes: int, read: int = 0) -> None:
        """Notes that `nbytes` more are held, and that so many bytes of nodes were `read` for them."""
        self.work += 5 + (nbytes + read) // 400
        self._nbytes += nbytes
        if self._nbytes > _room():
            self._start_afresh()

    def _drop_masks(self) -> None:
        self._masks: dict[frozenset[Frontier], Flags] = {}
        self._mask_bytes = 0

    def _start_afresh(self) -> None:
        self._nbytes = 0
        self._interned: dict[Nodes | tuple[Frontier, ...], Frontier] = {b"": NOWHERE}
        self._levels: dict[tuple[Frontier, Edges], tuple[Frontier, ...]] = {}
        self._drop_masks()
        self.attachments: WeakKeyDictionary[Any, Any] = WeakKeyDictionary()
        """A place for what refers to these frontiers, and would otherwise keep them once they are dropped."""
        self.root = Frontier(Trie.ROOT, (), True)


def _room() -> int:
    """The bytes for one table. A vocabulary has four: frontiers and masks, for each of its two tries."""
    return limits.SHARED_MASK_CACHE_BYTES // 4


def _by_size(frontiers: Collection[Frontier]) -> tuple[list[Frontier], list[Frontier]]:
    """The large frontiers among these and their parts, and the small ones."""
    leaves = dict.fromkeys([part for each in frontiers for part in each.parts or (each,)])
    large = [leaf for leaf in leaves if len(leaf.nodes) > _LARGE]
    return large, [leaf for leaf in leaves if 0 < len(leaf.nodes) <= _LARGE]


def _nodes_of(frontiers: list[Frontier]) -> bytes:
    """All their nodes, in no order and perhaps more than once."""
    return b"".join([each.nodes for each in frontiers])


def _zeros(size: int) -> Flags:
    """Zeros whose pages take no memory, and no time to clear, until one of their flags is set."""
    if size < 16 * mmap.PAGESIZE:
        return np.zeros(size, np.bool_)
    return np.frombuffer(mmap.mmap(-1, size, access=mmap.ACCESS_COPY), np.bool_)
