"""Caches the transitions and the masks of one grammar and vocabulary, within a bound on memory."""

from __future__ import annotations

import threading
from collections.abc import Hashable
from itertools import count
from weakref import WeakValueDictionary

from attrs import Factory, define

from peg import limits
from peg.gbnf.program import Program
from peg.gbnf.simplify import runnable
from peg.grammar import Grammar, analysis_of
from peg.sampling.byte_automaton import Configuration
from peg.sampling.constraint import Constraint, token_ids
from peg.sampling.index import index_of
from peg.sampling.patterns import Pattern
from peg.sampling.trie import Flags
from peg.sampling.triggers import Triggers, Waiting, trigger_token
from peg.vocabulary import Vocabulary

_STATE_BYTES = 700
_MOVE_BYTES = 100
_MASK_OVERHEAD_BYTES = 500


@define(eq=False, weakref_slot=False)
class State:
    """Where a matcher stands: `Waiting` for a trigger, or at a `Configuration` of the grammar.

    `moves`, by token, and `mask_number` only cache results. A state stays valid when the cache drops them.
    """

    position: Configuration | Waiting
    can_end: bool
    moves: dict[int, State] = Factory(dict)
    mask_number: int = -1


class Cache:
    """The states and masks that all matchers of one grammar and vocabulary share.

    Reading `masks` and a state's `moves` needs no lock, and all else is done under one. When memory runs
    short, the oldest masks are dropped. Once the other tables alone pass half the bound, everything is.
    """

    def __init__(self, grammar: Grammar, vocabulary: Vocabulary) -> None:
        self.masks: dict[int, Flags] = {}
        self.size = len(vocabulary)
        self._ids = token_ids(analysis_of(grammar), vocabulary)
        self._program = Program(runnable(analysis_of(grammar)))
        self._tokens = [trigger_token(each, vocabulary) for each in grammar.triggers if each.kind == "token"]
        self._patterns = [Pattern(each) for each in grammar.triggers if each.kind != "token"]
        self._index = index_of(vocabulary)
        self._lock = threading.Lock()
        self._numbers = count()
        self._states: dict[Configuration | Waiting, State] = {}
        self._start_afresh()
        self._triggers.check()
        self.charged = 0
        self.last_used = 0

    @property
    def nbytes(self) -> int:
        return self._table_bytes() + len(self.masks) * (self.size + _MASK_OVERHEAD_BYTES)

    def start(self) -> State:
        with self._lock:
            return self._state(
                self._triggers.start if self._tokens or self._patterns else self._constraint.start
            )

    def after(self, state: State, token: int) -> State | None:
        """The state after a token, or `None` if the token is not allowed."""
        with self._lock:
            at = state.position
            then = (
                self._constraint.after(at, token)
                if isinstance(at, Configuration)
                else self._triggers.after(at, token)
            )
            following = then and self._state(then)
            if following:
                self._state(at).moves[token] = following
                self._own_bytes += _MOVE_BYTES
            self._keep_in_bounds()
        return following

    def mask(self, state: State) -> Flags:
        with self._lock:
            at = state.position
            key = (
                self._constraint.mask_key(at)
                if isinstance(at, Configuration)
                else self._triggers.mask_key(at)
            )
            state.mask_number = number = self._mask_numbers.setdefault(key, next(self._numbers))
            if (mask := self.masks.get(number)) is None:
                mask = self._constraint.mask(at) if isinstance(at, Configuration) else self._triggers.mask(at)
                mask.flags.writeable = False
                self.masks[number] = mask
            self._keep_in_bounds()
        return mask

    def _state(self, position: Configuration | Waiting) -> State:
        if (state := self._states.get(position)) is None:
            can_end = isinstance(position, Waiting) or self._constraint.can_end(position)
            state = self._states[position] = State(position, can_end)
            self._own_bytes += _STATE_BYTES
        return state

    def _start_afresh(self) -> None:
        for state in self._states.values():
            state.moves.clear()
        self._states.clear()
        self.masks.clear()
        self._mask_numbers: dict[Hashable, int] = {}
        self._own_bytes = 0
        self._constraint = Constraint(self._program, self._ids, self._index)
        self._triggers = Triggers(self._constraint, self._index, self._tokens, self._patterns)

    def _table_bytes(self) -> int:
        return self._own_bytes + self._constraint.nbytes + self._triggers.nbytes

    def _keep_in_bounds(self) -> None:
        if (held := self.nbytes) > limits.MASK_CACHE_BYTES // 2:
            if self._table_bytes() > limits.MASK_CACHE_BYTES // 2:
                self._start_afresh()
            while self.masks and self.nbytes > limits.MASK_CACHE_BYTES:
                del self.masks[next(iter(self.masks))]
            held = self.nbytes
        growth, self.charged = held - self.charged, held
        _REGISTRY.charge(self, max(growth, 0))

    def empty_if_idle(self) -> None:
        """Drops everything that is cached, unless a thread is working on it."""
        if self._lock.acquire(blocking=False):
            try:
                self._start_afresh()
                self.charged = self.nbytes
            finally:
                self._lock.release()


class _Registry:
    """Finds the cache of an equal grammar, and empties the least recently used when all hold too much."""

    def __init__(self) -> None:
        self._caches: WeakValueDictionary[Hashable, Cache] = WeakValueDictionary()
        self._lock = threading.Lock()
        self._clock = count()
        self._at_most = 0
        """An upper bound on the bytes of all caches. They report only growth, so it is recounted at times."""

    def cache(self, grammar: Grammar, vocabulary: Vocabulary) -> Cache:
        if (cache := grammar.attachments.get(vocabulary)) is None:
            key = (grammar.text, grammar.triggers, index_of(vocabulary))
            cache = self._caches.get(key) or Cache(grammar, vocabulary)
            with self._lock:
                cache = grammar.attachments[vocabulary] = self._caches.setdefault(key, cache)
        cache.last_used = next(self._clock)
        return cache

    def charge(self, grown: Cache, nbytes: int) -> None:
        """Notes that a cache has grown by `nbytes`, and empties others if the total is then too large."""
        with self._lock:
            grown.last_used = next(self._clock)
            self._at_most += nbytes
            if self._at_most <= limits.ALL_MASK_CACHES_BYTES:
                return
            caches = sorted(self._caches.values(), key=lambda cache: cache.last_used)
            self._at_most = sum(cache.charged for cache in caches)
            for cache in caches:
                if self._at_most > limits.ALL_MASK_CACHES_BYTES * 7 // 8 and (held := cache.charged):
                    cache.empty_if_idle()
                    self._at_most -= held - cache.charged


_REGISTRY = _Registry()
cache_for = _REGISTRY.cache
