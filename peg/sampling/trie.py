"""A trie of byte strings, which runs them all through an automaton and reads each shared prefix once."""

from __future__ import annotations

import mmap
from bisect import bisect_right
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from peg.sampling.byte_automaton import NO_STATE, UNKNOWN, ByteAutomaton

Indexes = NDArray[np.intp]
Flags = NDArray[np.bool_]

_FEW = 24
"""For up to this many nodes on one level, a Python loop is quicker than numpy."""


class Trie:
    """A trie in flat arrays. Nodes are numbered level by level from the root, which is 0.

    So the children of `node` are those from `first_child[node]` up to `first_child[node + 1]`, in the order
    of their bytes, which are in `label_bytes`.
    """

    def __init__(self, strings: Sequence[bytes]) -> None:
        self._size = len(strings)
        self._node_of, self._parents, self._labels, self._levels = _lay_out(strings)
        nodes = len(self._labels)
        self._child_counts = np.bincount(self._parents[1:], minlength=nodes)
        self._first_child = np.concatenate([[1], 1 + np.cumsum(self._child_counts)])
        self.first_child = self._first_child.data
        self.label_bytes = self._labels.tobytes()
        self._string_at = np.full(nodes, self._size)
        self._string_at[self._node_of] = np.arange(self._size)
        self._repeats = np.flatnonzero(self._string_at[self._node_of] != np.arange(self._size))
        self._originals = self._string_at[self._node_of[self._repeats]]

    def viable(
        self, automaton: ByteAutomaton, state: int, first_bytes: bytes | None = None
    ) -> tuple[Flags, int]:
        """Which non-empty strings can follow the state, and the length of the longest prefix that can.

        With `first_bytes`, only strings that begin with one of them are tried.
        """
        found = np.zeros(self._size + 1, np.bool_)  # The last stands for the nodes at which no string ends.
        nodes, states = self._step_few(automaton, [0], [state], first_bytes)
        reached = [0]
        while nodes:
            reached += nodes
            if len(nodes) <= _FEW:
                nodes, states = self._step_few(automaton, nodes, states)
                continue
            many = np.array(nodes), np.array(states)
            while len(many[0]) > _FEW:
                reached.append(many[0][0])
                many = self._step_many(automaton, *many)
                found[self._string_at.take(many[0])] = True
            nodes, states = many[0].tolist(), many[1].tolist()
        found[self._string_at.take(reached[1:])] = True
        return self._with_repeats(found[:-1]), bisect_right(self._levels, reached[-1]) - 1

    def strings_at(self, nodes: list[int]) -> Flags:
        """A flag for each string that says whether it ends at one of the nodes."""
        found, string_at = _sparse_flags(self._size), self._string_at.data
        for node in nodes:
            if (string := string_at[node]) < self._size:
                found[string] = True
        return self._with_repeats(np.frombuffer(found, np.bool_))

    def end_states(self, table: NDArray[np.int16], state: int) -> NDArray[np.int16]:
        """The state to which each string leads from `state`, in the DFA `table[state, byte]`."""
        states = np.full(len(self._labels), state, np.int16)
        for low, high in pairwise(self._levels[1:]):
            states[low:high] = table[states.take(self._parents[low:high]), self._labels[low:high]]
        return states.take(self._node_of)

    def _with_repeats(self, found: Flags) -> Flags:
        """Copies each flag to the duplicates of its string, since a node records only one of them."""
        if len(self._repeats):
            found[self._repeats] = found[self._originals]
        return found

    def _step_few(
        self, automaton: ByteAutomaton, nodes: list[int], states: list[int], only: bytes | None = None
    ) -> tuple[list[int], list[int]]:
        """Goes one level down from these nodes, and returns the live children with their states."""
        labels, first_child, move = self.label_bytes, self.first_child, automaton.move
        children, targets = [], []
        for node, state in zip(nodes, states, strict=True):
            low, high = first_child[node], first_child[node + 1]
            live = automaton.partitions[state].live if only is None else only
            if only is None and high - low <= len(live):
                tried: Sequence[int] = range(low, high)
            else:
                tried = [child for byte in live if (child := labels.find(byte, low, high)) >= 0]
            for child in tried:
                if (target := move(state, labels[child])) != NO_STATE:
                    children.append(child)
                    targets.append(target)
        return children, targets

    def _step_many(
        self, automaton: ByteAutomaton, nodes: Indexes, states: Indexes
    ) -> tuple[Indexes, Indexes]:
        """The same as `_step_few`, with numpy."""
        counts = self._child_counts.take(nodes)
        ends = counts.cumsum()
        parents = np.arange(len(nodes)).repeat(counts)
        children = (self._first_child.take(nodes) + counts - ends).take(parents)
        children += np.arange(len(children))
        cells = (states * 256).take(parents)
        cells += self._labels.take(children)
        targets = automaton.table.take(cells)
        unknown = (targets == UNKNOWN).nonzero()[0]
        while len(unknown):
            # One move fills in many cells, so a sample of them is tried first.
            wanted = cells.take(unknown)
            for cell in set(wanted[:: len(wanted) // 256 + 1].tolist()):
                automaton.move(*divmod(cell, 256))
            targets[unknown] = filled = automaton.table.take(wanted)
            unknown = unknown[filled == UNKNOWN]
        alive = (targets != NO_STATE).nonzero()[0]
        return children.take(alive), targets.take(alive).astype(np.intp)


def _sparse_flags(size: int) -> bytearray | mmap.mmap:
    """Zeros whose pages take no memory, and no time to clear, until one of their flags is set."""
    return bytearray(size) if size < 16 * mmap.PAGESIZE else mmap.mmap(-1, size, access=mmap.ACCESS_COPY)


def _lay_out(strings: Sequence[bytes]) -> tuple[Indexes, Indexes, NDArray[np.uint8], list[int]]:
    """Builds the arrays: each string's node, each node's parent and byte, and each level's first node."""
    lengths = np.fromiter(map(len, strings), np.intp, len(strings))
    starts = lengths.cumsum() - lengths
    text = np.frombuffer(b"".join(strings), np.uint8)
    active = np.array(sorted(range(len(strings)), key=strings.__getitem__), np.intp)
    node_of = np.zeros(len(strings), np.intp)
    edges, levels = [np.zeros(1, np.intp)], [0, 1]
    for depth in range(lengths.max(initial=0)):
        active = active[lengths[active] > depth]
        edge = node_of[active] * 256 + text[starts[active] + depth]
        is_new = np.concatenate([[True], edge[1:] != edge[:-1]])
        node_of[active] = levels[-1] - 1 + is_new.cumsum()
        edges.append(edge[is_new])
        levels.append(levels[-1] + len(edges[-1]))
    parents, labels = np.divmod(np.concatenate(edges), 256)
    return node_of, parents, labels.astype(np.uint8), levels
