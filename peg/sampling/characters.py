"""The tokens whose characters can follow a state.

A walk of the whole trie is slow only where nearly every token passes, as inside a string. There, all
characters but a few stops move alike, so a token's length, or its short tail, settles it without a walk.
"""

from __future__ import annotations

import numpy as np

from peg.sampling.byte_automaton import NO_STATE, ByteAutomaton, Reading, members
from peg.sampling.index import Split, TokenIndex
from peg.sampling.narrow import nodes_after
from peg.sampling.trie import Flags

_SHORT_TAIL = 12
"""Few tails get further than this, so larger counts are first tried as if they had no bound."""


class CharacterMasks:
    def __init__(self, automaton: ByteAutomaton, index: TokenIndex) -> None:
        self.nbytes = 0
        self._automaton = automaton
        self._index = index
        self._onward: dict[int, int] = {}
        self._tails: dict[tuple[int, Split], tuple[Flags, int]] = {}

    def viable(self, reading: Reading) -> Flags:
        """A new array."""
        if reading.is_narrow and (nodes := nodes_after(reading.stacks, self._index.trie)) is not None:
            return self._index.trie.strings_at(nodes)
        state = self._automaton.number(reading)
        run = self._run(state)
        split = run and self._index.split(run[1])
        if not run or not split:
            return self._index.trie.viable(self._automaton, state)[0]
        mask = self._by_lengths(run[0], split)
        if odd := members((self._automaton.shapes[state].apart or 0) & ~split.stops):
            for byte in odd:
                mask &= self._index.first_bytes != byte
            mask |= self._index.trie.viable(self._automaton, state, odd)[0]
        return mask

    def _run(self, state: int) -> tuple[list[int], int] | None:
        """The states after 0, 1, 2... ordinary characters, and the stops of all but the first.

        The last state repeats from there on. None unless ordinary characters move alike all the way.
        """
        shapes = self._automaton.shapes
        if shapes[state].apart is None or not shapes[state].spans:
            return None
        states, stops = [state], 1
        for _ in range(self._index.longest):
            following = self._onward.get(state) or self._after_ordinary(state)
            if (apart := shapes[following].apart) is None:
                return None
            stops |= apart
            if following == state:
                break
            states.append(state := following)
        return states, stops

    def _after_ordinary(self, state: int) -> int:
        automaton = self._automaton
        stacks = automaton.stacks.after_character(automaton.readings[state].stacks, 0x80)
        self._onward[state] = automaton.number(Reading(stacks))
        return self._onward[state]

    def _by_lengths(self, states: list[int], split: Split) -> Flags:
        last = len(states) - 1
        mask = split.lengths <= (last - 1 if states[last] == NO_STATE else self._index.longest)
        if split.runs:
            rows = [self._viable_tails(states[min(run, last)], split)[0] for run in split.runs]
            mask[split.stopped] = np.concatenate(rows).take(split.cells)
        return mask

    def _viable_tails(self, state: int, split: Split) -> tuple[Flags, int]:
        if (state, split) not in self._tails:
            twin = self._automaton.number(
                self._automaton.within(self._automaton.readings[state], _SHORT_TAIL)
            )
            if twin == state or (found := self._viable_tails(twin, split))[1] >= _SHORT_TAIL:
                found = split.tails.viable(self._automaton, state)
                self.nbytes += found[0].nbytes
            self._tails[state, split] = found
            self.nbytes += 500
        return self._tails[state, split]
