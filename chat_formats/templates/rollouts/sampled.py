"""Parses a reply from its token ids, and gives each token its kind."""

from __future__ import annotations

import codecs
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from itertools import accumulate
from operator import index
from typing import Any, Literal

import peg
from chat_formats.errors import RequestError
from chat_formats.parser import ChatParser

TokenKind = Literal["prompt", "reasoning", "content", "call", "markup"]
"""A `prompt` token is not the model's. `markup` is the rest of a reply, such as its end of turn."""

_IDS = range(2**31)


def checked_ids(given: Any) -> list[int]:
    """The ids of a list, an array or a tensor."""
    try:
        if isinstance(given, str | bytes):
            raise TypeError("text is not taken, since it would have to be tokenized again")
        ids = [*map(index, given.tolist() if hasattr(given, "tolist") else given)]
    except TypeError as error:
        raise RequestError(f"a reply must be one row of token ids: {error}") from None
    for extreme in (min(ids, default=0), max(ids, default=0)):
        if extreme not in _IDS:
            raise RequestError(f"ids[{ids.index(extreme)}] is {extreme}, which is no token")
    return ids


def pieces_of(ids: Iterable[int], vocabulary: peg.Vocabulary) -> list[bytes]:
    """The bytes of each token. An id past the vocabulary has none; a model may have such spare logits."""
    tokens = vocabulary.tokens
    return [tokens[id] if id < len(tokens) else b"" for id in ids]


class SampledReply:
    """The parse of a reply's ids. `ends` are the texts that end a turn."""

    def __init__(
        self,
        ids: Sequence[int],
        parser: ChatParser,
        vocabulary: peg.Vocabulary,
        ends: Iterable[str],
        truncated: bool = False,
        id_seed: object = None,
    ) -> None:
        self._pieces = pieces_of(ids, vocabulary)
        self._end = _start_of_end(ids, self._pieces, {*map(vocabulary.id_of, ends)})
        # The parser is shown an end token that it knows, to tell a call that the model left open from one
        # that was cut off.
        closer = b"".join(self._pieces[self._end : self._end + 1]).decode(errors="replace")
        end = self._end + 1 if closer in parser.end_of_turn else self._end
        stream = parser.stream(id_seed=id_seed)
        if parser.tokens:
            for id, piece in zip(ids[:end], self._pieces, strict=False):
                stream.feed_token(id, piece)
        else:
            stream.feed(b"".join(self._pieces[:end]).decode(errors="replace"))
        stream.finish(truncated)
        self.message = stream.message
        self.message.unparsed = self.message.unparsed.removesuffix(closer)

    def kinds(self) -> list[TokenKind]:
        """The kind of each token, which is that of the part that it overlaps, or else `markup`.

        A broken call has no part, and reaches as far as the next one.
        """
        decoder = codecs.getincrementaldecoder("utf-8")("replace")
        pieces = self._pieces[: self._end]
        # Each token's span in characters. A character that is split among tokens is in the span of each.
        lengths = [(len(decoder.decode(piece)), bool(decoder.getstate()[0])) for piece in pieces]
        starts = [0, *accumulate(length for length, _ in lengths)]
        ends = [end + is_inside for end, (_, is_inside) in zip(starts[1:], lengths, strict=True)]
        spans: list[tuple[int, int, TokenKind]] = [(it.start, it.end, it.kind) for it in self.message.parts]
        spans += [(start, starts[-1] + 1, "call") for start in self.message._unfinished_starts]
        spans.sort()
        kinds: list[TokenKind] = ["markup"] * len(self._pieces)
        for (start, end, kind), following in zip(spans, [*spans[1:], None], strict=False):
            first = bisect_right(ends, start)
            last = bisect_left(starts, min(end, following[0]) if following else end, hi=len(pieces))
            kinds[first:last] = [kind] * (last - first)
        return kinds


def _start_of_end(ids: Sequence[int], pieces: list[bytes], ends: set[int | None]) -> int:
    """The index at which the reply's trailing end tokens begin. Whitespace may stand between them."""
    start = len(ids)
    for place in reversed(range(len(ids))):
        if ids[place] in ends:
            start = place
        elif pieces[place].strip():
            break
    return start
