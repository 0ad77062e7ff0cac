"""A grammar over tokens: its characters, its token terminals and the end of the reply."""

from __future__ import annotations

from collections.abc import Hashable

import numpy as np

from peg import charset
from peg.charset import CharSet
from peg.errors import GrammarError
from peg.expressions import Rules, Token, walk
from peg.gbnf.program import Program, Terminal
from peg.gbnf.stacks import DEAD, FINISHED
from peg.sampling.byte_automaton import NO_STATE, ByteAutomaton, Reading
from peg.sampling.characters import CharacterMasks
from peg.sampling.index import TokenIndex
from peg.sampling.trie import Flags
from peg.vocabulary import Vocabulary

ENDED = Reading(FINISHED)


def token_ids(rules: Rules, vocabulary: Vocabulary) -> dict[Token, CharSet]:
    """The ranges of ids that each token terminal names."""
    named: dict[Token, CharSet] = {}
    for name, body in rules.items():
        for terminal in walk(body):
            if type(terminal) is Token:
                given = terminal.token
                ids = vocabulary.id_of(given) if isinstance(given, str) else given
                if ids is None:
                    raise GrammarError(f"{given} in rule '{name}' is not one token of the vocabulary")
                named[terminal] = ((ids, ids),) if isinstance(ids, int) else ids
    return named


class Constraint:
    """As in llama.cpp, a token that a terminal names matches no characters, and an end token matches nothing.

    An end token is allowed exactly where the grammar can end, and only more of them can follow it.
    """

    def __init__(self, program: Program, ids: dict[Token, CharSet], index: TokenIndex) -> None:
        self.automaton = ByteAutomaton(program)
        self.start = Reading(self.automaton.stacks.start)
        self.named = charset.union(*ids.values())
        self._ids = ids
        self._index = index
        self._eos = np.array(sorted(index.eos), np.intp)
        self._characters = CharacterMasks(self.automaton, index)

    @property
    def nbytes(self) -> int:
        return self.automaton.nbytes + self._characters.nbytes

    def after(self, reading: Reading, token: int) -> Reading | None:
        """None if the token is not allowed."""
        if token in self._index.eos:
            return ENDED if reading.stacks.can_end else None
        piece = self._index.tokens[token]
        spelled = (
            self.after_bytes(reading, piece) if piece and not charset.contains(self.named, token) else None
        )
        if not self._ids:
            return spelled
        stacks = self.automaton.stacks.after(reading.stacks, lambda terminal: self._matches(terminal, token))
        if stacks is DEAD:
            return spelled
        if spelled is None:
            return Reading(stacks)
        return spelled._replace(stacks=self.automaton.stacks.union([stacks, spelled.stacks]))

    def after_bytes(self, reading: Reading, piece: bytes) -> Reading | None:
        state = self.automaton.after(self.automaton.number(reading), piece)
        return None if state == NO_STATE else self.automaton.readings[state]

    def takes_unnamed_tokens(self, reading: Reading) -> bool:
        return any(terminal.negated for terminal in self._terminals(reading))

    def mask_key(self, reading: Reading) -> Hashable:
        """States with equal keys have equal masks."""
        state = self.automaton.number(reading)
        if not self.automaton.shapes[state].live:
            return self._terminals(reading), reading.stacks.can_end
        return self.automaton.readings[self.automaton.within(state, self._index.longest)]

    def mask(self, reading: Reading) -> Flags:
        mask = self._characters.viable(
            self.automaton.within(self.automaton.number(reading), self._index.longest)
        )
        _set(mask, self.named, False)
        for terminal in self._terminals(reading):
            if terminal.negated:
                others = self._index.first_bytes != 0
                _set(others, self._ids[terminal], False)
                mask |= others
            else:
                _set(mask, self._ids[terminal], True)
        mask[self._eos] = reading.stacks.can_end
        return mask

    def _terminals(self, reading: Reading) -> frozenset[Token]:
        if not self._ids:
            return frozenset()
        return frozenset(top.token for top in reading.stacks.tops if type(top) is Terminal and top.token)

    def _matches(self, terminal: Terminal, token: int) -> bool:
        if terminal.token is None:
            return False
        is_named = charset.contains(self._ids[terminal.token], token)
        return not is_named and self._index.first_bytes[token] != 0 if terminal.token.negated else is_named


def _set(mask: Flags, ids: CharSet, allowed: bool) -> None:
    for low, high in ids:
        mask[low : high + 1] = allowed
