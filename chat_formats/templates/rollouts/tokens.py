"""`Codec`, which encodes the stretches of a row one by one."""

from __future__ import annotations

from collections.abc import Sequence, Set
from functools import cached_property, lru_cache
from typing import Any

import peg
from chat_formats.errors import RequestError
from chat_formats.prompt import ANCHOR, added_tokens_of, encode_after, special_among, split_rendering

_CACHED_TOKENIZERS = 8
_LAST_TOKENS = 16
"""No end of turn takes more."""


def codec_of(tokenizer: Any) -> Codec:
    """That of a transformers tokenizer, or of a processor's."""
    inner: Any = tokenizer if hasattr(tokenizer, "encode") else getattr(tokenizer, "tokenizer", None)
    if not hasattr(inner, "eos_token"):
        raise RequestError(f"tokenizer must be one of transformers, not {type(tokenizer).__name__}")
    return _codec(inner, len(inner), inner.eos_token)


@lru_cache(maxsize=_CACHED_TOKENIZERS)
def _codec(tokenizer: Any, size: int, eos: object) -> Codec:
    """`size` and `eos` tell when the tokenizer has been changed."""
    return Codec(tokenizer)


class Codec:
    """A tokenizer, with what is costly to ask of it."""

    def __init__(self, tokenizer: Any) -> None:
        self.tokenizer = tokenizer
        self._specials = special_among(added_tokens_of(tokenizer))
        self._added = {id: it.content for id, it in getattr(tokenizer, "added_tokens_decoder", {}).items()}
        self._added_ids = {text: id for id, text in self._added.items()}
        self._anchors: dict[str, list[int]] = {}
        adds_space = encode_after(ANCHOR, "a", self._encode) != self._encode("a")
        self._usual_anchor = ANCHOR if adds_space else ""

    @cached_property
    def vocabulary(self) -> peg.Vocabulary:
        return peg.Vocabulary.from_tokenizer(self.tokenizer)

    def encode(self, rendering: str, previous: int | None) -> list[int]:
        """The ids of a text with marks that follows this token, or that begins the row.

        An added token may strip the whitespace after it, or be followed by a space, so it is its own anchor.
        """
        first, *others = split_rendering(rendering, self._specials)
        anchor = "" if previous is None else self._added.get(previous, self._usual_anchor)
        ids = encode_after(anchor, first, self._encode)
        for text in others:
            ids += encode_after(ANCHOR, text, self._encode)
        return ids

    def decode(self, ids: Sequence[int]) -> str:
        return str(self.tokenizer.decode(ids, clean_up_tokenization_spaces=False))

    def ends_in(self, ids: Sequence[int], markers: Set[str]) -> bool:
        """Whether one of the markers stands last but for whitespace. One that is a token must be that token."""
        last = ids[-_LAST_TOKENS:]
        if last and self._added.get(last[-1]) in markers:
            return True
        text = self.decode(last).rstrip()
        ending = (marker for marker in markers if marker and text.endswith(marker))
        return any(self._added_ids.get(marker, last[-1]) in last for marker in ending)

    def space_after(self, ids: Sequence[int]) -> str:
        """The whitespace in which these ids end."""
        if not ids or ids[-1] in self._added:
            return ""
        text = self.decode(ids[-_LAST_TOKENS:])
        return text[len(text.rstrip()) :]

    def without_padding(self, ids: list[int], ends: Set[str]) -> list[int]:
        """A batch pads each reply after its end of turn, and may do so with that very token."""
        length, pad = len(ids), self.tokenizer.pad_token_id
        while length and ids[length - 1] == pad:
            length -= 1
        shorter = (ids[:end] for end in (length, length + 1) if end < len(ids))
        return next((reply for reply in shorter if self.ends_in(reply, ends)), ids)

    def _encode(self, text: str) -> list[int]:
        if text in self._anchors:
            return [*self._anchors[text]]
        ids: list[int] = self.tokenizer.encode(text, add_special_tokens=False)
        if text in self._added_ids or text in ("", ANCHOR):
            self._anchors[text] = [*ids]
        return ids
