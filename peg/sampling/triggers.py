"""Runs a lazy grammar until a trigger fires.

Until then every token is allowed, except one that would fire a trigger and then break the grammar. When a
trigger fires, the output from its start on is *replayed* into the grammar, so that part of it must be kept.
"""

from __future__ import annotations

from array import array
from bisect import bisect_right
from collections.abc import Hashable, Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from peg.errors import GrammarError
from peg.grammar import Trigger
from peg.sampling.byte_automaton import Configuration
from peg.sampling.constraint import ENDED, Constraint
from peg.sampling.index import TokenIndex
from peg.sampling.patterns import Attempts, Pattern
from peg.sampling.trie import Flags, Indexes
from peg.vocabulary import Vocabulary

_RECENT = 64
"""Once this many tokens are kept, they are packed, and unpacked again only after as many more."""

_OPENINGS_TRIED = 5000


class Waiting(NamedTuple):
    r"""The state before a trigger has fired: each pattern's DFA state and attempts, and their tokens.

    `before` stands for the byte before those tokens, for `^` and `\b`, and is empty at the start of the
    output. A long list of tokens is packed into `older`, which many states share, and goes on in `recent`.
    """

    states: tuple[int, ...]
    attempts: tuple[Attempts, ...]
    before: bytes = b""
    older: bytes = b""
    recent: tuple[int, ...] = ()

    def tokens(self) -> list[int]:
        return [*array("i", self.older), *self.recent]


def trigger_token(trigger: Trigger, vocabulary: Vocabulary) -> int:
    """The id of a token trigger, which is looked up by its text if the trigger does not give it."""
    token = vocabulary.id_of(trigger.value) if trigger.token is None else trigger.token
    if token not in range(len(vocabulary)):
        raise GrammarError(f"the token trigger {trigger.value or token!r} is not one token of the vocabulary")
    return int(token or 0)


class Triggers:
    """The transitions and the masks of `Waiting` states. `tokens` are the ids of the token triggers."""

    def __init__(
        self, constraint: Constraint, index: TokenIndex, tokens: Sequence[int], patterns: Sequence[Pattern]
    ) -> None:
        self.nbytes = 0
        self.start = Waiting((0,) * len(patterns), tuple(p.first_attempts for p in patterns))
        self._constraint = constraint
        self._index = index
        self._tokens = tokens
        self._patterns = patterns
        self._firing: dict[tuple[int, ...], Indexes] = {}

    def check(self) -> None:
        """Raises an error for a trigger with which the grammar cannot begin."""
        unfit = [p.trigger.value for p in self._patterns if not any(self._fits(*o) for o in p.openings())]
        for token in self._tokens:
            if not self._constraint.after(self._constraint.start, token):
                unfit.append(self._index.tokens[token].decode(errors="replace"))
        if unfit:
            raise GrammarError(
                f"the root cannot begin with its trigger {unfit[0]!r}: a trigger is replayed into the grammar"
            )

    def after(self, waiting: Waiting, token: int) -> Waiting | Configuration | None:
        """The state after a token, which is a `Configuration` if that fired a trigger.

        The result is `None` if the token is not allowed.
        """
        if token in self._tokens:
            return self._constraint.after(self._constraint.start, token)
        if token in self._index.eos:
            return ENDED
        piece = self._index.tokens[token]
        searches = [*zip(self._patterns, waiting.states, waiting.attempts, strict=True)]
        states = tuple(pattern.after(state, piece) for pattern, state, _ in searches)
        attempts = tuple(pattern.attempts_after(begun, piece) for pattern, _, begun in searches)
        waiting = Waiting(states, attempts, waiting.before, waiting.older, (*waiting.recent, token))
        fired = [place for place, pattern in enumerate(self._patterns) if pattern.fired[states[place]]]
        if not fired and waiting.older and len(waiting.recent) < _RECENT:
            return waiting
        tokens = waiting.tokens()
        pieces = [waiting.before, *(self._index.tokens[each] for each in tokens)]
        text, starts = b"".join(pieces), list(accumulate(map(len, pieces)))
        if fired:
            start = self._patterns[fired[0]].replay_start(text, attempts[fired[0]])
            first = bisect_right(starts, start) - 1
            if start == starts[first]:
                return self._replay(b"", tokens[first:])
            return self._replay(text[start : starts[first + 1]], tokens[first + 1 :])
        # Nothing has fired, so the tokens before the longest attempt are dropped.
        longest = max((length for begun in attempts for _, length in begun), default=0)
        first = bisect_right(starts, len(text) - longest) - 1
        return self._keeping(waiting, text[: starts[first]][-1:], tokens[first:])

    def mask_key(self, waiting: Waiting) -> Hashable:
        """A key for caching: states with equal keys have equal masks."""
        return waiting if len(self._firing_tokens(waiting)) else "free"

    def mask(self, waiting: Waiting) -> Flags:
        mask = np.ones(len(self._index.tokens), np.bool_)
        for token in self._firing_tokens(waiting).tolist():
            mask[token] = self.after(waiting, token) is not None
        return mask

    def _keeping(self, waiting: Waiting, before: bytes, tokens: list[int]) -> Waiting:
        """The state that keeps these tokens. If no pattern reads `before`, a space stands for any byte."""
        if before and not any(pattern.sees_previous_byte for pattern in self._patterns):
            before = b" "
        if len(tokens) < _RECENT:
            return Waiting(waiting.states, waiting.attempts, before, b"", tuple(tokens))
        self.nbytes += 4 * len(tokens)
        return Waiting(waiting.states, waiting.attempts, before, array("i", tokens).tobytes())

    def _replay(self, piece: bytes, tokens: list[int]) -> Configuration | None:
        """Feeds the grammar `piece`, the matched end of the token that a match began in, and `tokens`."""
        config = self._constraint.automaton.after(self._constraint.start, piece)
        for token in tokens:
            if config and self._index.tokens[token]:
                config = self._constraint.after(config, token)
        return config

    def _firing_tokens(self, waiting: Waiting) -> Indexes:
        """The ids of the tokens that would complete a match of some pattern."""
        if waiting.states not in self._firing:
            fires = np.zeros(len(self._index.tokens), np.bool_)
            for pattern, state in zip(self._patterns, waiting.states, strict=True):
                fires |= pattern.fired.take(self._index.trie.end_states(pattern.table, state))
            self._firing[waiting.states] = tokens = np.flatnonzero(fires)
            self.nbytes += 300 + tokens.nbytes
        return self._firing[waiting.states]

    def _fits(self, table: NDArray[np.int16], accepting: Flags) -> bool:
        """Whether the grammar can begin with some text that the DFA accepts. In doubt, it can."""
        constraint, pieces = self._constraint, self._index.tokens
        named = [token for low, high in constraint.named for token in range(low, min(high + 1, len(pieces)))]
        dead = len(table) - 1
        pending = [(0, constraint.start)]
        seen = set(pending)
        while pending and len(seen) < _OPENINGS_TRIED:
            state, config = pending.pop()
            if accepting[state] or constraint.takes_unnamed_tokens(config):
                return True
            moves = [
                (int(table[state, byte]), constraint.automaton.after(config, bytes([byte])))
                for byte in np.flatnonzero(table[state] != dead).tolist()
            ]
            for token in named:
                target = state
                for byte in pieces[token]:
                    target = int(table[target, byte])
                moves.append((target, constraint.after(config, token)))
            for target, following in moves:
                if target != dead and following and (target, following) not in seen:
                    seen.add((target, following))
                    pending.append((target, following))
        return bool(pending)
