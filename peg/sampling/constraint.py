"""Applies a grammar to tokens: by their characters, by token terminals, and by the end of the reply."""

from __future__ import annotations

from collections.abc import Hashable

import numpy as np

from peg.base import charset
from peg.base.charset import CharSet
from peg.base.expressions import Token, walk
from peg.errors import GrammarError
from peg.gbnf.analysis import Analysis
from peg.gbnf.program import Program, Terminal
from peg.gbnf.stacks import DEAD, FINISHED
from peg.sampling import utf8
from peg.sampling.byte_automaton import ByteAutomaton, Configuration
from peg.sampling.characters import CharacterMasks
from peg.sampling.index import TokenIndex
from peg.sampling.trie import Flags
from peg.vocabulary import Vocabulary

ENDED = Configuration(FINISHED)
"""The configuration after an end token."""


def token_ids(analysis: Analysis, vocabulary: Vocabulary) -> dict[Token, CharSet]:
    """The ranges of ids that each token terminal names."""
    named: dict[Token, CharSet] = {}
    for terminal in analysis.leaves:
        if type(terminal) is Token:
            given = terminal.token
            ids = vocabulary.id_of(given) if isinstance(given, str) else given
            if ids is None:
                name = next(name for name, body in analysis.given.items() if terminal in walk(body))
                raise GrammarError(f"{given} in rule '{name}' is not one token of the vocabulary")
            named[terminal] = ((ids, ids),) if isinstance(ids, int) else ids
    return named


class Constraint:
    """The transitions and the masks of a grammar that is in force.

    As in llama.cpp, a token that a terminal names matches no characters, and an end token matches nothing. An
    end token is allowed exactly where the grammar can end, and only more of them can follow it.
    """

    def __init__(self, program: Program, ids: dict[Token, CharSet], index: TokenIndex) -> None:
        self.automaton = ByteAutomaton(program)
        self.start = Configuration(self.automaton.stacks.start)
        self.named = charset.union(*ids.values())
        self._ids = ids
        self._index = index
        self._eos = np.array(sorted(index.eos), np.intp)
        self._characters = CharacterMasks(self.automaton, index)

    @property
    def nbytes(self) -> int:
        return self.automaton.nbytes + self._characters.nbytes

    def after(self, config: Configuration, token: int) -> Configuration | None:
        """The configuration after a token, or `None` if the token is not allowed."""
        if token in self._index.eos:
            return ENDED if self.can_end(config) else None
        piece = self._index.tokens[token]
        if not self._ids:
            return self.automaton.after(config, piece) if piece else None
        is_text = piece and not charset.contains(self.named, token)
        spelled = self.automaton.after(config, piece) if is_text else None
        taken = self._after_terminals(config, token)
        if not spelled or not taken:
            return spelled or taken
        stacks = self.automaton.stacks.union([spelled.stacks, taken.stacks])
        return spelled._replace(stacks=stacks, cut=taken.cut)

    def can_end(self, config: Configuration) -> bool:
        return not config.cut and self.automaton.stacks.can_end(config.stacks)

    def takes_unnamed_tokens(self, config: Configuration) -> bool:
        """Whether a negated token terminal, such as `!<think>`, can come next."""
        return any(terminal.negated for terminal in self._terminals(config))

    def mask_key(self, config: Configuration) -> Hashable:
        """A key for caching: configurations with equal keys have equal masks."""
        if self._ids and not config.missing and not self.automaton.closed(config).classes:
            return self._terminals(config), self.can_end(config), config.cut
        return self.automaton.within(config, self._index.longest)

    def mask(self, config: Configuration) -> Flags:
        """The array may be shared with other grammars, so do not change it."""
        mask, can_end = self._characters.viable(config), self.can_end(config)
        if not self._ids and not can_end:
            return mask
        mask = mask.copy()
        _set(mask, self.named, False)
        for terminal in self._terminals(config):
            if terminal.negated:
                others = self._index.well_formed(config.cut)
                _set(others, self._ids[terminal], False)
                mask |= others
            elif not config.cut:
                _set(mask, self._ids[terminal], True)
        mask[self._eos] = can_end
        return mask

    def _terminals(self, config: Configuration) -> frozenset[Token]:
        """The token terminals that can come next."""
        if not self._ids:
            return frozenset()
        tops = self.automaton.stacks.closed(config.stacks).tops
        return frozenset(top.token for top in tops if type(top) is Terminal and top.token)

    def _after_terminals(self, config: Configuration, token: int) -> Configuration | None:
        """The configuration after a token terminal has consumed the token, or `None` if none can."""
        text = config.cut + self._index.tokens[token]
        is_well_formed = self._index.first_bytes[token] != 0 and utf8.is_text(text)

        def matches(terminal: Terminal) -> bool:
            if terminal.token is None:
                return False
            is_named = charset.contains(self._ids[terminal.token], token)
            return is_well_formed and not is_named if terminal.token.negated else is_named and not config.cut

        stacks = self.automaton.stacks
        following = Configuration(stacks.after(stacks.closed(config.stacks), matches))
        if following.stacks is DEAD:
            return None
        # Where no token could finish the character, as when a budget runs out, it is left unfinished.
        if is_well_formed and self.takes_unnamed_tokens(following):
            return following._replace(cut=utf8.cut_end(text))
        return following


def _set(mask: Flags, ids: CharSet, allowed: bool) -> None:
    for low, high in ids:
        mask[low : high + 1] = allowed
