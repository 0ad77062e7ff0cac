"""`Codec`, which encodes the stretches of a row so that no token lies across two of them."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, cached_property, lru_cache
from itertools import groupby
from typing import Any

import peg
from chat_formats.errors import RequestError
from chat_formats.prompt import (
    ANCHOR,
    added_tokens_of,
    encodable,
    encode_after,
    special_among,
    split_rendering,
)

_CACHED_TOKENIZERS = 8
_LAST_TOKENS = 16
"""How many tokens `Codec.tail` decodes. No end of turn is longer."""


def codec_of(tokenizer: Any) -> Codec:
    """The codec for a transformers tokenizer, or for a processor's."""
    inner: Any = tokenizer if hasattr(tokenizer, "eos_token") else getattr(tokenizer, "tokenizer", None)
    if not hasattr(inner, "eos_token"):
        raise RequestError(f"tokenizer must be one of transformers, not {type(tokenizer).__name__}")
    return _codec(inner, len(inner), inner.eos_token)


@lru_cache(maxsize=_CACHED_TOKENIZERS)
def _codec(tokenizer: Any, size: int, eos: object) -> Codec:
    """`size` and `eos` are only part of the cache's key, so that a changed tokenizer gets a new codec."""
    return Codec(tokenizer)


class Codec:
    """Wraps a tokenizer, and caches what is slow to ask of it.

    A text that does not begin the row is encoded after an *anchor*, whose ids are then dropped. So it gets
    the ids that it has in the middle of a text, without the space that SentencePiece would put first.
    """

    def __init__(self, tokenizer: Any) -> None:
        self.tokenizer = tokenizer
        self._specials = special_among(added_tokens_of(tokenizer))
        self._added_texts = {
            id: it.content for id, it in getattr(tokenizer, "added_tokens_decoder", {}).items()
        }
        self._added = {text: id for id, text in self._added_texts.items()}
        self._added_lengths = sorted({*map(len, self._added)}, reverse=True)
        self._encode = lru_cache(maxsize=64)(lambda text: tokenizer.encode(text, add_special_tokens=False))
        adds_space = encode_after(ANCHOR, "a", self._encode) != self._encode("a")
        self._usual_anchor = ANCHOR if adds_space else ""

    @cached_property
    def vocabulary(self) -> peg.Vocabulary:
        return peg.Vocabulary.from_tokenizer(self.tokenizer)

    def encode(self, texts: list[str], before: str | None = None) -> list[list[int]]:
        """The ids of each of these consecutive texts, which have the marks of data in them.

        `before` is the text that precedes the first, or `None` if they begin the row.
        """
        pieces = []
        for text in texts:
            first, *others = split_rendering(text, self._specials)
            pieces.append([(self._anchor_after(before), first), *((ANCHOR, other) for other in others)])
            before = text or before
        anchored = [anchor + encodable(text) for each in pieces for anchor, text in each]
        batch = (
            self.tokenizer(anchored, add_special_tokens=False, return_attention_mask=False) if texts else {}
        )
        encoded = dict(zip(anchored, batch.get("input_ids", ()), strict=True))

        def encode(text: str) -> list[int]:
            ids: list[int] = encoded.get(text) or self._encode(text)
            return ids

        rows: list[list[int]] = [[] for _ in texts]
        for row, each in zip(rows, pieces, strict=True):
            for anchor, text in each:
                row += encode_after(anchor, text, encode)
        return rows

    def encode_prompts(self, prompts: Iterable[str], ends_of_turn: Iterable[str]) -> Iterator[list[int]]:
        """The ids of each of these whole prompts. A turn that several of them repeat is encoded only once.

        A tokenizer first cuts a text at its added tokens, so the ids between two of them depend on nothing
        else. Each turn is encoded with the ends on both its sides, which shows whether it does cut there.
        """
        ends = "|".join(re.escape(end) for end in ends_of_turn if end in self._added)
        encode_once = cache(lambda text: self.encode([text])[0])
        for prompt in prompts:
            texts = re.split(f"({ends})", prompt) if ends else [prompt]
            ids = [*encode_once("".join(texts[:2]))]
            for at in range(1, len(texts), 2):
                turn = encode_once("".join(texts[at : at + 3]))
                if not ids[-1] == turn[0] == self._added[texts[at]]:
                    (ids,) = self.encode([prompt])
                    break
                ids += turn[1:]
            yield ids

    def tail(self, ids: Sequence[int]) -> str:
        """The text of the last few ids, to see whether they end a turn.

        It is empty if it ends in an added token that is only spelled out, since that ends no turn.
        """
        last = ids[-_LAST_TOKENS:]
        text = "".join(self._decoded([*run]) for _, run in groupby(last, self._added_texts.__contains__))
        token = self._last_added(text)
        return text if not token or self._added[token] in last else ""

    def _decoded(self, run: list[int]) -> str:
        """Added tokens bypass the decoder, which may turn the `▁` in DeepSeek's markers into a space."""
        if run[0] in self._added_texts:
            return "".join(self._added_texts[id] for id in run)
        return str(self.tokenizer.decode(run, clean_up_tokenization_spaces=False))

    def _anchor_after(self, text: str | None) -> str:
        """The anchor for what follows this text.

        If the text ends in an added token, that token is the anchor. It may strip the whitespace after it, or
        have a space put there, and no other anchor would do the same.
        """
        if text is None:
            return ""
        anchor = text[text.rindex(token) :] if (token := self._last_added(text)) else ""
        return anchor if token and self._encode(anchor)[-1] == self._added[token] else self._usual_anchor

    def _last_added(self, text: str) -> str:
        """The added token with which the text ends, apart from whitespace, or an empty text."""
        text = text.rstrip()
        return next((end for length in self._added_lengths if (end := text[-length:]) in self._added), "")
