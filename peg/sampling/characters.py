"""Finds the tokens whose text can follow a state of the grammar.

A `Walker` nearly always does that, and tries only a few tokens if all plain text is known to fit. Inside a
character, or where the walker gives up, the whole trie is run through the `ByteAutomaton`.
"""

from __future__ import annotations

from peg.sampling.byte_automaton import ByteAutomaton, Configuration
from peg.sampling.index import TokenIndex
from peg.sampling.plain import PlainText
from peg.sampling.trie import Flags
from peg.sampling.walker import Walker


class CharacterMasks:
    def __init__(self, automaton: ByteAutomaton, index: TokenIndex) -> None:
        self._automaton = automaton
        self._index = index
        self._plain = PlainText()
        self._whole, self._not_plain = Walker(index.whole), Walker(index.not_plain)

    @property
    def nbytes(self) -> int:
        return self._plain.nbytes + self._whole.nbytes + self._not_plain.nbytes

    def viable(self, config: Configuration) -> Flags:
        """Says for each token whether its text can follow. The array may be shared, so do not change it."""
        if config.is_between_characters:
            walker = self._not_plain if self._plain.can_follow(config.stacks) else self._whole
            if (mask := walker.mask(config.stacks)) is not None:
                return mask
        state = self._automaton.number(self._automaton.within(config, self._index.longest))
        return self._index.trie.viable(self._automaton, state)
