"""Guesses which parts of a text are tokens, such as `<think>` or `[TOOL_CALLS]`, by how they are spelled."""

import re
from functools import lru_cache

_TOKEN = r"<[^<>\s]+>|\[/?[A-Z_]+\]|\[\|[^\s|]+\|\]|◁[^▷\s]+▷"


@lru_cache(maxsize=1024)
def split(text: str) -> tuple[str, ...]:
    """Splits text into tokens, runs of whitespace, and the texts between them."""
    return tuple(filter(None, re.split(rf"({_TOKEN}|\s+)", text)))


def around_tokens(text: str) -> list[str]:
    """Splits text into tokens and the texts between them."""
    return [*filter(None, re.split(f"({_TOKEN})", text))]


def is_token(piece: str) -> bool:
    return re.fullmatch(_TOKEN, piece) is not None


def has_markup(text: str) -> bool:
    """Whether the text holds something that prose seldom does: a token, or the start of a tag."""
    return re.search(rf"{_TOKEN}|<[^\s<>]{{2}}", text) is not None
