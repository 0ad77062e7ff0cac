"""The tables for masks that depend only on the vocabulary, and so are built once for all grammars."""

from __future__ import annotations

import re
import threading
from weakref import WeakKeyDictionary

import numpy as np
from attrs import frozen
from numpy.typing import NDArray

from peg.sampling import utf8
from peg.sampling.byte_automaton import members
from peg.sampling.trie import Flags, Indexes, Trie
from peg.vocabulary import Vocabulary

_JSON_STOPS = sum(1 << byte for byte in (*range(0x20), *b'"\\\x7f'))
_SPLITS_KEPT = 16
_MOST_STOPPED = 16_384


@frozen(eq=False)
class Split:
    """The tokens, divided by a few ASCII *stops*, such as the quote and the backslash inside a string.

    Only the length matters of a token without a stop. Any other token is a run of some length, and then a
    tail that begins with a stop: `abc",` is a run of 3 and the tail `",`. There are few different tails.
    """

    stops: int
    lengths: NDArray[np.unsignedinteger]
    """Each token's length in characters. One that has a stop, is empty or is not UTF-8 counts as too long."""
    stopped: Indexes
    """The ids of the tokens that hold a stop."""
    runs: list[int]
    """The different lengths of their runs."""
    tails: Trie
    cells: Indexes
    """Each stopped token's place in a table with a row for each of `runs` and a column for each tail."""


class TokenIndex:
    """A vocabulary's trie and its splits. Threads can share it."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self.tokens = tokens = vocabulary.tokens
        self.eos = vocabulary.eos
        self.trie = Trie(tokens)
        self.longest = max(map(len, tokens), default=0) or 1
        self._lengths = np.array([utf8.characters(token) or self.longest + 1 for token in tokens], np.intp)
        sizes = np.fromiter(map(len, tokens), np.intp, len(tokens))
        text = np.frombuffer(b"".join(tokens) + b"\0", np.uint8)
        self.first_bytes: NDArray[np.uint8] = np.where(sizes, text[sizes.cumsum() - sizes], np.uint8(0))
        """The first byte of each token, or 0 for an empty one."""
        self._holders = _holders(text[:-1], np.arange(len(tokens)).repeat(sizes))
        self._splits: dict[int, Split | None] = {}
        self._lock = threading.Lock()
        self.split(_JSON_STOPS)

    def well_formed(self, cut: bytes) -> Flags:
        """A new array that says which tokens keep the output valid UTF-8.

        `cut` is the unfinished character with which the output ends, if there is one.
        """
        found: Flags = self.first_bytes != 0
        if not cut:
            return found & (self._lengths <= self.longest)
        found &= self.first_bytes >> 6 == 0b10  # Only a continuation byte can come next.
        for token in np.flatnonzero(found).tolist():
            found[token] = utf8.characters(cut + self.tokens[token]) > 0
        return found

    def split(self, stops: int) -> Split | None:
        """A split at these stops and perhaps more, or `None` if too many tokens hold one for it to pay."""
        with self._lock:
            if stops not in self._splits:
                wider = [each for each in self._splits.values() if each and not stops & ~each.stops]
                if len(self._splits) == _SPLITS_KEPT:
                    del self._splits[list(self._splits)[1]]  # The first, which is JSON's, always stays.
                self._splits[stops] = wider[0] if wider else self._new_split(stops)
            return self._splits[stops]

    def _new_split(self, stops: int) -> Split | None:
        holds_stop = np.zeros(len(self.tokens), np.bool_)
        for byte in members(stops):
            holds_stop[self._holders[byte]] = True
        stopped = np.flatnonzero(holds_stop & (self._lengths <= self.longest))
        if len(stopped) > _MOST_STOPPED:
            return None
        before_stop = re.compile(b"(?=[" + re.escape(members(stops)) + b"])").split
        runs: dict[int, int] = {}
        tails: dict[bytes, int] = {}
        rows, columns = [], []
        for token in stopped.tolist():
            run, tail = before_stop(self.tokens[token], 1)
            rows.append(runs.setdefault(len(run.decode()), len(runs)))
            columns.append(tails.setdefault(tail, len(tails)))
        lengths = np.where(holds_stop, self.longest + 1, self._lengths)
        cells = np.array(rows, np.intp) * len(tails) + np.array(columns, np.intp)
        narrow = np.min_scalar_type(self.longest + 1)
        return Split(stops, lengths.astype(narrow), stopped, list(runs), Trie(list(tails)), cells)


def _holders(text: NDArray[np.uint8], owners: Indexes) -> list[NDArray[np.int32]]:
    """For each byte, the tokens that hold it."""
    by_byte = owners[text.argsort(kind="stable")].astype(np.int32)
    return np.split(by_byte, np.bincount(text, minlength=256).cumsum())


_indexes: WeakKeyDictionary[Vocabulary, TokenIndex] = WeakKeyDictionary()
_building = threading.Lock()


def index_of(vocabulary: Vocabulary) -> TokenIndex:
    with _building:
        if vocabulary not in _indexes:
            _indexes[vocabulary] = TokenIndex(vocabulary)
        return _indexes[vocabulary]
