"""`Prompt`, which remembers where a special token is only spelled out in data, such as a user's message.

Before a template runs, `MARK` is put after each character of data that may begin a special token. The
template copies the marks along with the text. So a special token in its output came from data if a mark
follows the token's first character. That works for any tokenizer, which need not be known until later.
"""

from __future__ import annotations

import re
import secrets
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import accumulate, pairwise
from typing import Any, NamedTuple, Self

from chat_formats.errors import RequestError
from peg import Vocabulary

MARK = str(10**17 + secrets.randbelow(10**17))
"""It is digits, which no template filter escapes or changes, and random, so that no real text holds it."""

_WORD_JOINER = "\u2060"
_BETWEEN_BARS = re.compile(r"<[|｜][^\s<>]{1,64}[|｜]>")
ANCHOR = "☺"
"""A character that no tokenizer merges with what follows it."""


class SpecialTokens:
    """The texts of a model's special tokens.

    If they were only `guessed`, as from a template, then any name between bars, such as `<|endoftext|>`,
    counts as one too.
    """

    def __init__(self, texts: Iterable[str], guessed: bool = False) -> None:
        self.texts = frozenset(text for text in texts if len(text) > 1)
        self.guessed = guessed
        self._lengths: dict[str, list[int]] = {}
        for start, length in sorted({(text[:2], len(text)) for text in self.texts}, reverse=True):
            self._lengths.setdefault(start, []).append(length)

    def at(self, text: str, start: int) -> str:
        """The longest special token that begins at `start`, or an empty text."""
        for length in self._lengths.get(text[start : start + 2], ()):
            if (spelled := text[start : start + length]) in self.texts:
                return spelled
        return found[0] if self.guessed and (found := _BETWEEN_BARS.match(text, start)) else ""


AddedToken = tuple[str, bool]
"""The text of one of a tokenizer's added tokens, and whether the tokenizer calls it special."""


def added_tokens_of(tokenizer: Any) -> tuple[AddedToken, ...]:
    """The added tokens of a transformers tokenizer."""
    return tuple((it.content, it.special) for it in getattr(tokenizer, "added_tokens_decoder", {}).values())


@lru_cache(maxsize=16)
def special_among(added: tuple[AddedToken, ...]) -> SpecialTokens:
    """The added tokens that data must not become: those called special, and any that look like markup.

    Most tokenizers do not call `<tool_call>` special, and some have also added plain words and spaces.
    """
    return SpecialTokens(text for text, is_special in added if is_special or could_be_special(text))


@lru_cache(maxsize=16)
def _special_in(vocabulary: Vocabulary) -> SpecialTokens:
    texts = (vocabulary.tokens[token].decode(errors="replace") for token in vocabulary.special)
    return SpecialTokens(filter(could_be_special, texts))


def could_be_special(text: str) -> bool:
    """Whether the text has any punctuation, unlike an added word or a run of spaces."""
    return re.search(r"[^\w\s▁]", text) is not None


class Piece(NamedTuple):
    """A stretch of a prompt."""

    text: str
    is_data: bool
    """Data spells a special token here, which must become ordinary tokens. The rest is the template's."""


class Prompt(str):
    """The text of a prompt. Where data spells a special token, U+2060 follows its first character.

    `tokens` and `pieces` have the exact text instead.
    """

    _exact = ""
    """The text without U+2060. It is only set if there were marks."""
    _marked: Sequence[int] = ()
    """The indices in `_exact` of the characters that a mark followed."""
    _specials = SpecialTokens(())

    @classmethod
    def _of(cls, rendering: str, specials: SpecialTokens, joiner: str = _WORD_JOINER) -> Self:
        """The prompt for what a template wrote, which has marks in it."""
        exact, marked = _unmarked(rendering)
        if not marked:
            return cls(exact)
        prompt = cls(joiner.join(_cut(exact, marked, specials)))
        prompt._exact, prompt._marked, prompt._specials = exact, marked, specials
        return prompt

    @property
    def pieces(self) -> list[Piece]:
        """The exact text, split around each special token that data spells."""
        text, edges = self._exact or str(self), [0]
        for start, end in _spellings(text, self._marked, self._specials):
            edges[-1] = min(edges[-1], start)  # One token may begin inside another.
            edges += start, end
        spans = enumerate(pairwise([*edges, len(text)]))
        return [Piece(text[start:end], index % 2 == 1) for index, (start, end) in spans if start < end]

    def tokens(self, tokenizer: Any) -> list[int]:
        """The ids in a transformers tokenizer. What data spells is ordinary tokens of exactly that text."""
        texts = [str(self)]
        if self._marked:
            texts = _cut(self._exact, self._marked, special_among(added_tokens_of(tokenizer)))
        return encode_apart(texts, lambda text: tokenizer.encode(encodable(text), add_special_tokens=False))


def split_in_spellings(prompt: str, vocabulary: Vocabulary | None) -> list[str]:
    """The exact text, cut after the first character of each special token that data spells.

    Encoded one by one, these texts cannot give such a token, even in a tokenizer that always looks for its
    special tokens. The vocabulary's special tokens count as well as those that the prompt knows, but do not
    replace them, since a vocabulary may not call `<tool_call>` special.
    """
    if not isinstance(prompt, Prompt) or not prompt._marked:
        return [str(prompt)]
    more = [_special_in(vocabulary)] if vocabulary else []
    return _cut(prompt._exact, prompt._marked, prompt._specials, *more)


def split_rendering(rendering: str, specials: SpecialTokens) -> list[str]:
    """Like `split_in_spellings`, for a template's output that still has the marks in it."""
    return _cut(*_unmarked(rendering), specials)


def encodable(text: str) -> str:
    """Returns the text, but raises for a lone surrogate, on which a tokenizer fails without saying why."""
    try:
        text.encode()
    except UnicodeEncodeError as error:
        place = text[max(0, error.start - 40) : error.start + 1]
        raise RequestError(f"no tokenizer takes a lone surrogate, as at the end of {place!r}") from None
    return text


def encode_apart(texts: list[str], encode: Callable[[str], list[int]]) -> list[int]:
    """The ids of texts that follow each other, with no token across two of them."""
    ids = encode(texts[0])
    for text in texts[1:]:
        ids += encode_after(ANCHOR, text, encode)
    return ids


def encode_after(anchor: str, text: str, encode: Callable[[str], list[int]]) -> list[int]:
    """The ids of a text that does not begin its row.

    SentencePiece puts a space before a text. The anchor takes that space, and is then dropped.
    """
    first, anchored = encode(anchor), encode(anchor + text)
    return anchored[len(first) :] if anchored[: len(first)] == first else encode(text)


def _unmarked(rendering: str) -> tuple[str, list[int]]:
    """The exact text, and the places in it of the characters that a mark followed."""
    texts = rendering.split(MARK)
    exact, places = "".join(texts), accumulate(map(len, texts[:-1]))
    # A mark after `</` counts for the `<`, where the token begins.
    return exact, [place - 2 if exact.endswith("</", 0, place) else place - 1 for place in places if place]


def _spellings(text: str, marked: Iterable[int], specials: SpecialTokens) -> Iterator[tuple[int, int]]:
    """The start and the end of each special token that begins at a marked character."""
    for start in dict.fromkeys(marked):
        if spelled := specials.at(text, start):
            yield start, start + len(spelled)


def _cut(text: str, marked: Sequence[int], *known: SpecialTokens) -> list[str]:
    """The text, cut after each marked character that begins one of the known tokens."""
    cuts = sorted({start + 1 for specials in known for start, _ in _spellings(text, marked, specials)})
    return [text[start:end] for start, end in pairwise([0, *cuts, len(text)])]
