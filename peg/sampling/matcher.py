"""Follows one reply through a grammar, a token at a time."""

from __future__ import annotations

import copy
from operator import index
from typing import SupportsIndex, TypeAlias

from peg.errors import GrammarError
from peg.grammar import Grammar
from peg.sampling.cache import State, cache_for
from peg.sampling.trie import Flags
from peg.vocabulary import Vocabulary

_History: TypeAlias = "tuple[State, _History] | None"
"""The earlier states as a linked list, the latest first, so that forks can share it."""


class Matcher:
    """Tells which tokens may come next. It is cheap to make, and serves one reply in one thread.

    Matchers with an equal grammar and the same vocabulary share their masks, across threads too.
    """

    def __init__(self, grammar: Grammar, vocabulary: Vocabulary) -> None:
        if not isinstance(grammar, Grammar) or not isinstance(vocabulary, Vocabulary):
            given = f"{type(grammar).__name__} and {type(vocabulary).__name__}"
            raise GrammarError(f"a Matcher takes a peg.Grammar and a peg.Vocabulary, not {given}")
        self._vocabulary = vocabulary
        self._cache = cache_for(grammar, vocabulary)
        self._state = self._cache.start()
        self._history: _History = None

    def mask(self) -> Flags:
        """Whether each token is allowed, by id. The array is shared and read-only."""
        mask = self._cache.masks.get(self._state.mask_number)
        return self._cache.mask(self._state) if mask is None else mask

    def allows(self, token: SupportsIndex) -> bool:
        """The same as `mask()[token]`, without making a mask. False for an id outside the vocabulary."""
        return self._after(token) is not None

    def accept(self, token: SupportsIndex) -> None:
        """Moves past a token. One that is not allowed is an error, and changes nothing."""
        if (following := self._after(token)) is None:
            token, tokens = index(token), self._vocabulary.tokens
            if not 0 <= token < len(tokens):
                raise GrammarError(f"token {token} is outside the vocabulary of {len(tokens):,} tokens")
            raise GrammarError(f"the grammar does not allow token {token}, {tokens[token]!r}, here")
        self._history = (self._state, self._history)
        self._state = following

    @property
    def can_end(self) -> bool:
        """Whether the reply may end here, which is when the vocabulary's end tokens are allowed."""
        return self._state.can_end

    @property
    def cache_bytes(self) -> int:
        """The memory of the cache that this matcher shares."""
        return self._cache.nbytes

    def fork(self) -> Matcher:
        """An independent matcher at the same place, with the same history. Its cost is constant."""
        return copy.copy(self)

    def rollback(self, n: int = 1) -> None:
        """Takes back the last `n` tokens."""
        if not isinstance(n, SupportsIndex) or n < 0:
            raise GrammarError(f"cannot roll back {n!r} tokens")
        state, history = self._state, self._history
        for accepted in range(n):
            if history is None:
                raise GrammarError(f"cannot roll back {n} tokens, since {accepted} were accepted")
            state, history = history
        self._state, self._history = state, history

    def __deepcopy__(self, memo: object) -> Matcher:
        return self.fork()

    def _after(self, token: SupportsIndex) -> State | None:
        try:
            token = index(token)
        except TypeError:
            raise GrammarError(f"a token id must be an integer, not {type(token).__name__}") from None
        following = self._state.moves.get(token)
        if following is None and 0 <= token < self._cache.size:
            return self._cache.after(self._state, token)
        return following
