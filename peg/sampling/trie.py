"""A trie of byte strings, which follows many of them at once and reads each shared prefix once."""

from __future__ import annotations

from array import array
from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from peg.gbnf.program import Edges
from peg.sampling.byte_automaton import NO_STATE, UNKNOWN, ByteAutomaton
from peg.sampling.utf8 import SEQUENCES

Indexes = NDArray[np.intp]
Flags = NDArray[np.bool_]

Nodes = bytes
"""A set of nodes, as C ints in ascending order. Bytes are hashable, and Python and numpy read them."""

_FEW = 24
"""For up to this many nodes on one level, a Python loop is quicker than numpy."""

_WHOLE, _LEAD = 1, 2


class Trie:
    """A trie in flat arrays. Nodes are numbered level by level from the root, which is 0.

    So the children of `node` are those from `_first_child[node]` up to `_first_child[node + 1]`, in the order
    of their bytes, which are their `_labels`.
    """

    ROOT: Nodes = array("i", [0]).tobytes()

    def __init__(self, strings: Sequence[bytes]) -> None:
        self._size = len(strings)
        self._node_of, self._parents, self._labels, self._levels = _lay_out(strings)
        nodes = len(self._labels)
        self._child_counts = np.bincount(self._parents[1:], minlength=nodes)
        self._first_child = np.concatenate([[1], 1 + np.cumsum(self._child_counts)])
        self._first_child_view = self._first_child.data
        self._label_bytes = self._labels.tobytes()
        self._by_label = self._labels.argsort(kind="stable").astype(np.intc)
        self._first_of_label = [0, *np.bincount(self._labels, minlength=256).cumsum().tolist()]
        self._code_ranges = _code_ranges(self._labels, self._parents)
        self._string_at = np.full(nodes, self._size)
        self._string_at[self._node_of] = np.arange(self._size)
        self._repeats = np.flatnonzero(self._string_at[self._node_of] != np.arange(self._size))
        self._repeats = self._repeats[self._node_of[self._repeats] > 0]
        self._originals = self._string_at[self._node_of[self._repeats]]

    @staticmethod
    def as_set(nodes: bytes) -> Nodes:
        ordered = np.sort(np.frombuffer(nodes, np.intc))
        return ordered[np.diff(ordered, prepend=-1) > 0].tobytes()

    def has_children(self, nodes: Nodes) -> bool:
        first_child = self._first_child_view
        return any(first_child[node] < first_child[node + 1] for node in memoryview(nodes).cast("i"))

    def after(self, nodes: Nodes, edges: Edges) -> Nodes:
        """The nodes that one character of a class leads to, with those inside it if it has several bytes.

        The result is right only on the paths of strings that are UTF-8.
        """
        first_bytes = _first_bytes(edges)
        parents = memoryview(nodes).cast("i")
        if len(parents) <= _FEW and (few := self._after_few(parents, first_bytes)) is not None:
            return few
        if len(edges) == 2 and edges[1] <= 0x80:
            fitting = self._by_label[self._first_of_label[edges[0]] : self._first_of_label[edges[1]]]
            if len(fitting) < len(parents):  # As for a quote after any text: it is quicker to look upward.
                return self._children_among(fitting, np.asarray(parents))
        children = self._children(np.asarray(parents))[0]
        kinds = np.frombuffer(first_bytes, np.uint8).take(self._labels.take(children))
        parts, inside = [children[kinds == _WHOLE]], children[kinds == _LEAD]
        while len(inside):
            # A range of codes meets the class if it begins inside that, or holds one of its edges.
            begun, ended = (np.searchsorted(edges, ends.take(inside), "right") for ends in self._code_ranges)
            parts.append(inside := inside[(begun % 2 == 1) | (begun < ended)])
            children = self._children(inside)[0]
            inside = children[self._labels.take(children) >> 6 == 0b10]
        found_nodes = parts[0] if len(parts) == 1 else np.sort(np.concatenate(parts))
        return found_nodes.astype(np.intc).tobytes()

    def flag(self, nodes: bytes, flags: Flags, wanted: Flags) -> None:
        """Sets the flag of each `wanted` string that ends at one of the nodes, which may be in any order."""
        strings = self._string_at.take(np.frombuffer(nodes, np.intc))
        strings = strings[strings < self._size]
        flags[strings[wanted.take(strings)]] = True
        self._with_repeats(flags)

    def viable(self, automaton: ByteAutomaton, state: int) -> Flags:
        """Which non-empty strings can follow the state."""
        found = np.zeros(self._size + 1, np.bool_)  # The last stands for the nodes at which no string ends.
        nodes, states = self._step_few(automaton, [0], [state])
        reached: list[int] = []
        while nodes:
            reached += nodes
            if len(nodes) <= _FEW:
                nodes, states = self._step_few(automaton, nodes, states)
                continue
            many = np.array(nodes), np.array(states)
            while len(many[0]) > _FEW:
                many = self._step_many(automaton, *many)
                found[self._string_at.take(many[0])] = True
            nodes, states = many[0].tolist(), many[1].tolist()
        found[self._string_at.take(reached)] = True
        return self._with_repeats(found[:-1])

    def end_states(self, table: NDArray[np.int16], state: int) -> NDArray[np.int16]:
        """The state to which each string leads from `state`, in the DFA `table[state, byte]`."""
        states = np.full(len(self._labels), state, np.int16)
        for low, high in pairwise(self._levels[1:]):
            states[low:high] = table[states.take(self._parents[low:high]), self._labels[low:high]]
        return states.take(self._node_of)

    def _after_few(self, parents: memoryview, first_bytes: bytes) -> Nodes | None:
        """The same as `after`, without numpy, or `None` if that may go beyond ASCII."""
        labels, first_child, found = self._label_bytes, self._first_child_view, array("i")
        for node in parents:
            kinds = labels[(low := first_child[node]) : first_child[node + 1]].translate(first_bytes)
            if _LEAD in kinds:
                return None
            place = -1
            while (place := kinds.find(_WHOLE, place + 1)) >= 0:
                found.append(low + place)
        return found.tobytes()

    def _children_among(self, candidates: NDArray[np.intc], parents: NDArray[np.intc]) -> Nodes:
        """Those of the candidates that are children of the `parents`, which must be in order."""
        above = self._parents.take(candidates).astype(np.intc)
        return np.sort(candidates[parents.take(parents.searchsorted(above), mode="clip") == above]).tobytes()

    def _children(self, nodes: NDArray[np.integer]) -> tuple[Indexes, Indexes]:
        """All children of the nodes, and how many each has."""
        counts = self._child_counts.take(nodes)
        children = (self._first_child.take(nodes) + counts - counts.cumsum()).repeat(counts)
        children += np.arange(len(children))
        return children, counts

    def _with_repeats(self, found: Flags) -> Flags:
        """Copies each flag to the duplicates of its string, since a node records only one of them."""
        if len(self._repeats):
            found[self._repeats] = found[self._originals]
        return found

    def _step_few(
        self, automaton: ByteAutomaton, nodes: list[int], states: list[int]
    ) -> tuple[list[int], list[int]]:
        """Goes one level down from these nodes, and returns the live children with their states."""
        labels, first_child, move = self._label_bytes, self._first_child_view, automaton.move
        children, targets = [], []
        for node, state in zip(nodes, states, strict=True):
            low, high = first_child[node], first_child[node + 1]
            live = automaton.partitions[state].live
            if high - low <= len(live):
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
        children, counts = self._children(nodes)
        cells = (states * 256).repeat(counts)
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


@lru_cache(maxsize=4096)
def _first_bytes(edges: Edges) -> bytes:
    """For each byte: whether it is a `_WHOLE` character of the class, may be the `_LEAD` of one, or is 0."""
    table = bytearray(256)
    for low, end in zip(edges[::2], edges[1::2], strict=True):
        for code in range(low, min(end, 0x80)):
            table[code] = _WHOLE
    if edges and edges[-1] > 0x80:
        table[0xC2:0xF5] = bytes([_LEAD]) * (0xF5 - 0xC2)
    return bytes(table)


def _code_ranges(labels: NDArray[np.uint8], parents: Indexes) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    """For each node past ASCII, the lowest and the highest code that its character can still have."""
    low, width = labels.astype(np.int32), np.ones(len(labels), np.int32)
    digits = low.copy()
    for base, missing, _, _ in SEQUENCES:
        leads = labels >= base
        low[leads], width[leads] = (digits[leads] - base) * 64**missing, 64**missing
    continuations = np.flatnonzero(labels >> 6 == 0b10)
    for step in (64**2, 64, 1):
        nodes = continuations[width[parents[continuations]] == 64 * step]
        low[nodes], width[nodes] = low[parents[nodes]] + (digits[nodes] - 0x80) * step, step
    high = low + width - 1
    for base, _, lowest, _ in SEQUENCES:
        low[labels == base] = lowest
    return low, high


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
