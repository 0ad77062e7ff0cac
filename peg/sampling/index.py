"""The tables for masks that depend only on the vocabulary, and so are built once for all grammars."""

from __future__ import annotations

import re
import threading
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from peg.sampling import utf8
from peg.sampling.frontiers import Frontiers
from peg.sampling.plain import NOT_PLAIN
from peg.sampling.trie import Flags, Trie
from peg.vocabulary import Vocabulary


class TokenIndex:
    """A vocabulary's trie and its frontiers. Threads can share it.

    `whole` has all tokens but the end tokens, which match no text. `not_plain` is for the states that all
    plain text can follow, and has only the tokens that are then left to try.
    """

    def __init__(self, vocabulary: Vocabulary) -> None:
        self.tokens = tokens = vocabulary.tokens
        self.eos = vocabulary.eos
        self.longest = max(map(len, tokens), default=0) or 1
        self.first_bytes: NDArray[np.uint8] = np.array(
            [token[0] if token else 0 for token in tokens], np.uint8
        )
        """The first byte of each token, or 0 for an empty one."""
        self._is_text: Flags = np.array([*map(utf8.is_text, tokens)], np.bool_)
        texts = [b"" if token in self.eos else text for token, text in enumerate(tokens)]
        is_not_plain = re.compile(b"[" + re.escape(NOT_PLAIN) + b"]").search
        others = [text if is_not_plain(text) else b"" for text in texts]
        is_plain = np.array([text != other for text, other in zip(texts, others, strict=True)], np.bool_)
        self.trie = Trie(texts)
        self.whole = Frontiers(self.trie, self._is_text)
        self.not_plain = Frontiers(Trie(others), self._is_text, settled=is_plain & self._is_text)

    def well_formed(self, cut: bytes) -> Flags:
        """A new array that says which tokens keep the output valid UTF-8.

        `cut` is the unfinished character with which the output ends, if there is one.
        """
        found: Flags = self.first_bytes != 0
        if not cut:
            return found & self._is_text
        found &= self.first_bytes >> 6 == 0b10  # Only a continuation byte can come next.
        for token in np.flatnonzero(found).tolist():
            found[token] = utf8.is_text(cut + self.tokens[token])
        return found


_indexes: WeakKeyDictionary[Vocabulary, TokenIndex] = WeakKeyDictionary()
_building = threading.Lock()


def index_of(vocabulary: Vocabulary) -> TokenIndex:
    with _building:
        if vocabulary not in _indexes:
            _indexes[vocabulary] = TokenIndex(vocabulary)
        return _indexes[vocabulary]
