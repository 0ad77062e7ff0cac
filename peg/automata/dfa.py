"""Deterministic automata over code points, and their set operations. Each is minimized as it is made."""

from __future__ import annotations

import operator
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from graphlib import CycleError, TopologicalSorter
from typing import TypeAlias, TypeVar

from attrs import frozen

from peg.automata.alphabet import Alphabet
from peg.automata.budget import CACHED, STATE_COST, AutomatonBudget, check_states, remembered
from peg.base import charset
from peg.base.charset import CharSet

Edge: TypeAlias = tuple[CharSet, int]
State = TypeVar("State", bound=Hashable)

_Table: TypeAlias = list[dict[int, int]]
"""For each state, the mask of the characters that lead to each target."""


@frozen(cache_hash=True)
class Dfa:
    """A regular language. Equal languages are equal objects.

    The automaton is minimal, and each state can reach acceptance, but for the one state of the
    empty language. States are numbered breadth first from the start, 0. A state has at most one
    edge to each target, in the order of their first characters. Lone surrogates are ordinary symbols.
    """

    edges: tuple[tuple[Edge, ...], ...]
    accepting: frozenset[int]

    @property
    def is_empty(self) -> bool:
        return not self.accepting

    def labels(self) -> Iterator[CharSet]:
        return (chars for edges in self.edges for chars, _ in edges)

    @property
    def has_long_cycle(self) -> bool:
        """Whether some cycle passes through two or more states."""
        onward = {state: {to for _, to in edges} - {state} for state, edges in enumerate(self.edges)}
        try:
            TopologicalSorter(onward).prepare()
        except CycleError:
            return True
        return False

    def prefixes(self) -> Dfa:
        """The strings with which some string of the language begins."""
        return self._accepting(lambda _: not self.is_empty)

    @remembered(CACHED)
    def before(self, text: str) -> Dfa:
        """The strings that are in the language once `text` follows them."""
        return self._accepting(lambda state: self.run(text, state) in self.accepting)

    def _accepting(self, accepts: Callable[[int], bool]) -> Dfa:
        """The same automaton, with the accepting states chosen anew."""
        alphabet = Alphabet(self.labels(), budget := AutomatonBudget())
        return explore(alphabet, 0, _rows(self, alphabet, complete=False).__getitem__, accepts, budget)

    def run(self, text: str, state: int = 0) -> int | None:
        """The state that a text leads to, or None if no string of the language begins with it."""
        for code in map(ord, text):
            for chars, target in self.edges[state]:
                if charset.contains(chars, code):
                    state = target
                    break
            else:
                return None
        return state

    def accepts(self, text: str) -> bool:
        if self == ANYTHING:
            return True
        return self.run(text) in self.accepting

    def __and__(self, other: Dfa) -> Dfa:
        if ANYTHING in (self, other):
            return other if self == ANYTHING else self
        return _product(self, other, operator.and_)

    def __or__(self, other: Dfa) -> Dfa:
        if self.is_empty or other.is_empty:
            return other if self.is_empty else self
        return _product(self, other, operator.or_)

    def __sub__(self, other: Dfa) -> Dfa:
        return self if other.is_empty else _product(self, other, operator.gt)

    def __invert__(self) -> Dfa:
        return ANYTHING - self


ANYTHING = Dfa((((charset.EVERYTHING, 0),),), frozenset({0}))
NOTHING = Dfa(((),), frozenset())


def explore(
    alphabet: Alphabet,
    start: State,
    moves: Callable[[State], Iterable[tuple[int, State]]],
    accepts: Callable[[State], bool],
    budget: AutomatonBudget,
) -> Dfa:
    """Builds the DFA of all the states that `start` reaches. A state may be any hashable value.

    `moves` gives a state's edges, as disjoint masks of the alphabet, each with its target.
    """
    states, numbers = [start], {start: 0}
    table: _Table = []
    for state in states:
        row: dict[int, int] = defaultdict(int)
        for mask, target in moves(state):
            if mask:
                if (number := numbers.setdefault(target, len(states))) == len(states):
                    states.append(target)
                row[number] |= mask
        budget.spend(STATE_COST + 2 * len(row))
        table.append(row)
    return _canonical(alphabet, table, {number for number, state in enumerate(states) if accepts(state)})


def _canonical(alphabet: Alphabet, table: _Table, accepting: set[int]) -> Dfa:
    """Minimizes an automaton, and numbers its states and orders its edges as `Dfa` requires."""
    if not accepting:
        return NOTHING
    classes = _equivalence_classes(table, accepting)
    representative = {block: state for state, block in classes.items()}
    check_states(len(representative))
    order, numbers = [classes[0]], {classes[0]: 0}
    edges = []
    for block in order:
        masks: dict[int, int] = defaultdict(int)
        for target, mask in table[representative[block]].items():
            if target in classes:
                masks[classes[target]] |= mask
        row = sorted([(alphabet.chars(mask), target) for target, mask in masks.items()])
        for _, target in row:
            if numbers.setdefault(target, len(order)) == len(order):
                order.append(target)
        edges.append(tuple([(chars, numbers[target]) for chars, target in row]))
    return Dfa(tuple(edges), frozenset(numbers[classes[state]] for state in accepting))


_DEAD = -1


@remembered(CACHED)
def _product(first: Dfa, second: Dfa, keeps: Callable[[bool, bool], bool]) -> Dfa:
    """The product construction. `keeps` decides on a string, given whether each of the two accepts it."""
    budget = AutomatonBudget()
    alphabet = Alphabet([*first.labels(), *second.labels()], budget)
    first_rows = _rows(first, alphabet, complete=keeps(False, True))
    second_rows = _rows(second, alphabet, complete=keeps(True, False))

    def moves(pair: tuple[int, int]) -> list[tuple[int, tuple[int, int]]]:
        left, right = first_rows[pair[0]], second_rows[pair[1]]
        budget.spend(len(left) * len(right) // 8)
        return [(both, (p, q)) for mask, p in left for other, q in right if (both := mask & other)]

    def accepts(pair: tuple[int, int]) -> bool:
        return keeps(pair[0] in first.accepting, pair[1] in second.accepting)

    return explore(alphabet, (0, 0), moves, accepts, budget)


def _rows(dfa: Dfa, alphabet: Alphabet, *, complete: bool) -> list[list[tuple[int, int]]]:
    """Each state's edges as masks. If `complete`, all other characters lead to `_DEAD`, the last row."""
    rows = [[(alphabet.masks[chars], target) for chars, target in edges] for edges in dfa.edges]
    if complete:
        rows.append([])
        for row in rows:
            row.append((alphabet.everything - sum(mask for mask, _ in row), _DEAD))
    return rows


def _equivalence_classes(table: _Table, accepting: set[int]) -> dict[int, int]:
    """Hopcroft's minimization: gives the same number to states that accept the same strings.

    States that cannot reach acceptance are left out.
    """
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
    """The states in blocks that may still be equivalent. `splitters` are the blocks yet to refine it by."""

    def __init__(self, blocks: Iterable[set[int]]) -> None:
        self.blocks: list[set[int]] = []
        self.block_of: dict[int, int] = {}
        self.splitters: list[int] = []
        for block in blocks:
            self._add(block)

    def refine(self, masks: dict[int, int]) -> None:
        """Separates states whose masks into the splitter differ. A state that is not listed has none."""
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
