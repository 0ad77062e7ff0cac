"""Reads a reply from the ids that a model samples, and tells when it has ended."""

from collections.abc import Iterable

import peg
from chat_formats import ChatParser, Delta, Message

_NO_TOKEN = -1
"""The id that is given with a token's piece when a stop string cuts the token short."""


class TokenReader:
    """Feeds sampled tokens to a parser's stream until the reply ends.

    It ends at one of the vocabulary's end tokens, or before a stop string. A stop string of the parser that
    is a special token ends it only as that token, and not where it is spelled out.
    """

    def __init__(
        self, parser: ChatParser, vocabulary: peg.Vocabulary, stop: Iterable[str] = (), id_seed: object = None
    ) -> None:
        self._stream = parser.stream(id_seed=id_seed)
        self._tokens = vocabulary.tokens
        special = {
            text: token for text in parser.stop if (token := vocabulary.id_of(text)) in vocabulary.special
        }
        self._end_tokens = vocabulary.eos.union(special.values())
        texts = [*stop, *(text for text in parser.stop if text not in special)]
        self._stop = [text.encode(errors="surrogatepass") for text in texts if text]
        self._beginnings = tuple(text[:end] for text in self._stop for end in range(1, len(text)))
        self._held: list[tuple[int, bytes]] = []
        self.ended = False

    @property
    def message(self) -> Message:
        return self._stream.message

    def feed(self, token: int) -> list[Delta]:
        """Takes the next token. Tokens are held back while their text ends in the start of a stop string."""
        if self.ended or token in self._end_tokens:
            self.ended = True
            return []
        self._held.append((token, self._tokens[token] if 0 <= token < len(self._tokens) else b""))
        text = b"".join(piece for _, piece in self._held)
        if places := [text.index(stop) for stop in self._stop if stop in text]:
            self.ended = True
            return self._release(min(places))
        return [] if text.endswith(self._beginnings) else self._release(len(text))

    def finish(self) -> list[Delta]:
        """Returns the last deltas. A reply that has not ended by now is truncated."""
        held = self._release(sum(len(piece) for _, piece in self._held))
        return held + self._stream.finish(truncated=not self.ended)

    def _release(self, length: int) -> list[Delta]:
        """Parses the first `length` bytes that are held, and drops the rest."""
        deltas = []
        for token, piece in self._held:
            if length > 0:
                deltas += self._stream.feed_token(
                    token if len(piece) <= length else _NO_TOKEN, piece[:length]
                )
            length -= len(piece)
        self._held.clear()
        return deltas
