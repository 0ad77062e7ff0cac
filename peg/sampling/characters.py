"""Finds the tokens whose text can follow a state of the grammar. There are three ways, for speed.

- Where few tokens fit, as in a key, `_nodes_after` walks the vocabulary's trie beside the grammar's stacks.
  It makes no DFA states, most of which would never be used again.
- Where nearly all fit, as inside a string, all characters but a few *stops* have the same effect. A token's
  length, or its short tail from the first stop, then settles it without a walk. See `index.Split`.
- Anywhere else, the whole trie is walked through the `ByteAutomaton`.
"""

from __future__ import annotations

from bisect import bisect_left

import numpy as np

from peg.gbnf.program import RETURN, Count, Fork, RuleCall, Terminal
from peg.gbnf.stacks import Stacks
from peg.sampling.byte_automaton import NO_STATE, ByteAutomaton, Configuration, members
from peg.sampling.index import Split, TokenIndex
from peg.sampling.trie import Flags, Trie

_MOST_STEPS = 400
_MOST_CHILDREN = 20
"""The limits of `_nodes_after`. Past either, the table of a `ByteAutomaton` is quicker."""

_SHORT_TAIL = 12
"""Few tails match for more bytes than this, so a larger count is first tried as if it had no bound."""


class CharacterMasks:
    def __init__(self, automaton: ByteAutomaton, index: TokenIndex) -> None:
        self.nbytes = 0
        self._automaton = automaton
        self._index = index
        self._onward: dict[int, int] = {}
        self._tails: dict[tuple[int, Split], tuple[Flags, int]] = {}

    def viable(self, config: Configuration) -> Flags:
        """A new array that says for each token whether its text can follow."""
        if config.is_narrow and (nodes := _nodes_after(config.stacks, self._index.trie)) is not None:
            return self._index.trie.strings_at(nodes)
        state = self._automaton.number(config)
        run = self._run(state)
        split = run and self._index.split(run[1])
        if not run or not split:
            return self._index.trie.viable(self._automaton, state)[0]
        mask = self._by_lengths(run[0], split)
        # The first character may have stops of its own. Tokens that begin with one of those are walked.
        if odd := members((self._automaton.partitions[state].apart or 0) & ~split.stops):
            for byte in odd:
                mask &= self._index.first_bytes != byte
            mask |= self._index.trie.viable(self._automaton, state, odd)[0]
        return mask

    def _run(self, state: int) -> tuple[list[int], int] | None:
        """The states after 0, 1, 2... ordinary characters, and the stops of all those states but the first.

        An ordinary character is one that is no stop. The last state repeats from there on. The result is
        `None` unless all ordinary characters have the same effect all the way.
        """
        partitions = self._automaton.partitions
        if partitions[state].apart is None or not partitions[state].spans:
            return None
        states, stops = [state], 1
        for _ in range(self._index.longest):
            following = self._onward.get(state) or self._after_ordinary(state)
            if (apart := partitions[following].apart) is None:
                return None
            stops |= apart
            if following == state:
                break
            states.append(state := following)
        return states, stops

    def _after_ordinary(self, state: int) -> int:
        automaton = self._automaton
        stacks = automaton.stacks.after_character(automaton.configs[state].stacks, 0x80)
        self._onward[state] = automaton.number(Configuration(stacks))
        return self._onward[state]

    def _by_lengths(self, states: list[int], split: Split) -> Flags:
        """The mask for a `_run`: tokens without a stop by their length, and the others by their tails."""
        last = len(states) - 1
        mask = split.lengths <= (last - 1 if states[last] == NO_STATE else self._index.longest)
        if split.runs:
            rows = [self._viable_tails(states[min(run, last)], split)[0] for run in split.runs]
            mask[split.stopped] = np.concatenate(rows).take(split.cells)
        return mask

    def _viable_tails(self, state: int, split: Split) -> tuple[Flags, int]:
        """Which of the split's tails can follow a state, and the length of the longest prefix that can."""
        if (state, split) not in self._tails:
            clamped = self._automaton.number(
                self._automaton.within(self._automaton.configs[state], _SHORT_TAIL)
            )
            if clamped == state or (found := self._viable_tails(clamped, split))[1] >= _SHORT_TAIL:
                found = split.tails.viable(self._automaton, state)
                self.nbytes += found[0].nbytes
            self._tails[state, split] = found
            self.nbytes += 500
        return self._tails[state, split]


def _nodes_after(stacks: Stacks, trie: Trie) -> list[int] | None:
    """The trie's nodes whose bytes can follow, or `None` if they are too many or may go beyond ASCII."""
    labels, first_child = trie.label_bytes, trie.first_child
    reached: list[int] = []
    walks = [(0, top, below) for top, below in stacks.tops.items()]
    for node, place, below in walks:
        if len(walks) > _MOST_STEPS:
            return None
        if type(place) is Terminal:
            start, end, edges = first_child[node], first_child[node + 1], place.edges
            if edges and edges[-1] > 0x80 and labels[end - 1] >= 0x80:
                return None
            bounds, most = iter(edges), len(reached) + _MOST_CHILDREN
            for low in bounds:
                child, above = bisect_left(labels, low, start, end), next(bounds)
                while child < end and labels[child] < above:
                    reached.append(child)
                    if first_child[child] < first_child[child + 1]:
                        walks.append((child, place.next, below))
                    child += 1
            if len(reached) > most:
                return None
        elif place is RETURN:
            for top, rest in below.tops.items():
                walks.append((node, top, rest))
        elif type(place) is Fork:
            for option in place.options:
                walks.append((node, option, below))
        elif type(place) is RuleCall:
            walks.append((node, place.rule.entry, Stacks({place.next: below}, False)))
        elif type(place) is Count:
            walks.append((node, place.call.rule.entry, Stacks({place.after_one(): below}, False)))
            if place.min == 0:
                walks.append((node, place.call.next, below))
    return reached
