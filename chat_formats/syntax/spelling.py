"""Guesses from a template's text which parts of it are tokens. The combinators are told instead."""

import re
from functools import lru_cache

_TOKEN = r"<[^<>\s]+>|\[/?[A-Z_]+\]|\[\|[^\s|]+\|\]|◁[^▷\s]+▷"


@lru_cache(maxsize=1024)
def split(text: str) -> tuple[str, ...]:
    """Text cut into what may be single tokens, runs of whitespace, and the rest."""
    return tuple(filter(None, re.split(rf"({_TOKEN}|\s+)", text)))


def around_tokens(text: str) -> list[str]:
    return [*filter(None, re.split(f"({_TOKEN})", text))]


def is_token(piece: str) -> bool:
    return re.fullmatch(_TOKEN, piece) is not None


def has_tag(text: str) -> bool:
    """Whether it holds something that prose seldom does: a token, or the start of a tag."""
    return re.search(rf"{_TOKEN}|<[^\s<>]{{2}}", text) is not None


def lead(opener: str) -> str:
    """An opener without the whitespace and the bracket that belong to what follows it."""
    return opener.strip().removesuffix("[").rstrip()
