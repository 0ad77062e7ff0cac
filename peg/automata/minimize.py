"""Hopcroft's minimization, on edges that carry masks of characters."""

from collections import defaultdict
from collections.abc import Iterable
from typing import TypeAlias

Table: TypeAlias = list[dict[int, int]]
"""For each state, the mask of the characters that lead to each target."""


def equivalence_classes(table: Table, accepting: set[int]) -> dict[int, int]:
    """A class for each state that can reach acceptance. States share one if they accept the same."""
    incoming: list[list[tuple[int, int]]] = [[] for _ in table]
    for source, row in enumerate(table):
        for target, mask in row.items():
            incoming[target].append((source, mask))

    partition = _Partition([set(accepting), _reaching(accepting, incoming) - accepting])
    while partition.splitters:
        into_splitter: dict[int, int] = defaultdict(int)
        for target in partition.blocks[partition.splitters.pop()]:
            for source, mask in incoming[target]:
                into_splitter[source] |= mask
        partition.refine(into_splitter)
    return partition.block_of


def _reaching(targets: set[int], incoming: list[list[tuple[int, int]]]) -> set[int]:
    reached, pending = set(targets), list(targets)
    while pending:
        for source, _ in incoming[pending.pop()]:
            if source not in reached:
                reached.add(source)
                pending.append(source)
    return reached


class _Partition:
    def __init__(self, blocks: Iterable[set[int]]) -> None:
        self.blocks: list[set[int]] = []
        self.block_of: dict[int, int] = {}
        self.splitters: list[int] = []
        for block in blocks:
            self._add(block)

    def refine(self, masks: dict[int, int]) -> None:
        """Separate the states whose masks differ. A state that is not listed has the empty mask."""
        groups: dict[tuple[int, int], set[int]] = defaultdict(set)
        for state, mask in masks.items():
            if len(self.blocks[self.block_of[state]]) > 1:
                groups[self.block_of[state], mask].add(state)
        for group in groups.values():
            self._split_off(group)

    def _split_off(self, group: set[int]) -> None:
        index = self.block_of[next(iter(group))]
        rest = self.blocks[index]
        if len(group) < len(rest):
            rest -= group
            # Only the smaller part is renumbered and queued, which bounds the work by n log n.
            smaller, self.blocks[index] = (group, rest) if len(group) <= len(rest) else (rest, group)
            self._add(smaller)

    def _add(self, block: set[int]) -> None:
        self.block_of.update(dict.fromkeys(block, len(self.blocks)))
        self.splitters.append(len(self.blocks))
        self.blocks.append(block)
