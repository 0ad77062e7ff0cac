"""A model's tokens, as the bytes that a grammar sees."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property
from operator import index
from typing import Any

from peg.errors import Error


class Vocabulary:
    """`tokens` are bytes by id. `special` are the ids of markers, and `eos` those that end a reply.

    Make one and keep it: what is worked out for masks is kept with the object.
    """

    def __init__(
        self, tokens: Iterable[bytes], *, special: Iterable[int] = (), eos: Iterable[int] | int = ()
    ) -> None:
        self.tokens = tuple(tokens)
        for token_id, token in enumerate(self.tokens):
            if not isinstance(token, bytes):
                raise Error(f"token {token_id} must be bytes, not {type(token).__name__}")
        self.special = self._checked("special", special)
        self.eos = self._checked("eos", eos)

    def id_of(self, text: str) -> int | None:
        """The token that spells exactly this text: a special one if there is one, or else the first."""
        return self._ids.get(text.encode(errors="surrogatepass")) if text else None

    def __len__(self) -> int:
        return len(self.tokens)

    def __repr__(self) -> str:
        return f"<Vocabulary of {len(self):,} tokens, {len(self.special):,} special>"

    def __reduce__(self) -> tuple[Any, ...]:
        return Vocabulary, ((),), {"tokens": self.tokens, "special": self.special, "eos": self.eos}

    @cached_property
    def _ids(self) -> dict[bytes, int]:
        last_wins = [*reversed(range(len(self))), *sorted(self.special, reverse=True)]
        return {self.tokens[token_id]: token_id for token_id in last_wins}

    def _checked(self, role: str, given: Iterable[int] | int) -> frozenset[int]:
        try:
            ids = frozenset(map(index, given if isinstance(given, Iterable) else [given]))
        except TypeError as error:
            raise Error(f"{role} must be token ids: {error}") from None
        if outside := [token_id for token_id in ids if not 0 <= token_id < len(self)]:
            raise Error(f"{role} has id {min(outside)}, but the vocabulary has {len(self):,} tokens")
        return ids
