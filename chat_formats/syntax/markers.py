"""A template's text as parsers: exact for the grammar, and loose for the parser."""

import re
from functools import lru_cache

from chat_formats.combinators.builder import ChatBuilder
from peg import Parser, limits
from peg.base.classes import escape

_TOKEN = r"<[^<>\s]+>|\[/?[A-Z_]+\]|\[\|[^\s|]+\|\]|◁[^▷\s]+▷"
_WHITESPACE = r"[ \t\n\r]"
_SURROGATES = r"\ud800-\udfff"  # In a token stream, these stand for markers.
NEWLINES = "\r\n"
NOT_IN_NAME = ' <>[]{}()"' + "".join(map(chr, range(0x20)))


@lru_cache(maxsize=1024)
def split(text: str) -> tuple[str, ...]:
    """Text cut into what may be single tokens, runs of whitespace, and the rest."""
    return tuple(filter(None, re.split(rf"({_TOKEN}|\s+)", text)))


def words(text: str) -> list[str]:
    return [piece for piece in split(text) if not piece.isspace()]


def is_token(piece: str) -> bool:
    return re.fullmatch(_TOKEN, piece) is not None


@lru_cache(maxsize=1024)
def has_tag(text: str) -> bool:
    """Whether it holds something that prose seldom does: a token, or the start of a tag."""
    return re.search(rf"{_TOKEN}|<[^\s<>]{{2}}", text) is not None


def lead(opener: str) -> str:
    """An opener without the whitespace and the bracket that belong to what follows it."""
    return opener.strip().removesuffix("[").rstrip()


def decisive(closer: str) -> str:
    """As much of a closer as is needed to know it: its first token, or else all of it."""
    first = words(closer)[:1]
    return first[0] if first and is_token(first[0]) else closer.strip()


class Markers:
    """With `bounded`, names and whitespace have their limits, so that a delimiter holds little back.

    Without, they describe a little more, in an automaton with far fewer states.
    """

    def __init__(self, p: ChatBuilder, *, bounded: bool = True) -> None:
        self.p = p
        self.bounded = bounded
        self.longest_name = limits.NAME_LENGTH if bounded else None
        self.gap = p.chars(_WHITESPACE, 0, limits.HEADER_SPACE if bounded else None)
        self.space = p.chars(_WHITESPACE, 0)
        self.newlines = p.chars(f"[{escape(NEWLINES)}]", 0)

    def exact(self, text: str) -> Parser:
        parts: list[str] = []
        for piece in split(text):
            if parts and not is_token(piece) and not is_token(parts[-1]):
                parts[-1] += piece
            else:
                parts.append(piece)
        return self.p.sequence(*map(self._piece, parts))

    def loose(self, text: str) -> Parser:
        """The text with any whitespace between its words and tokens, and none around it."""
        parts = [part for piece in words(text) for part in (self.gap, self._piece(piece))]
        return self.p.sequence(*parts[1:])

    def opener(self, text: str) -> Parser:
        """As `loose`, but a plain word needs the whitespace after it, or it could begin a longer one."""
        space = text.removeprefix(text.rstrip())[:1]
        if has_tag(text) or not space or not text.rstrip()[-1:].isalnum():
            return self.loose(text)
        return self.loose(text) + self.ahead(self.p.chars(f"[{escape(space)}\\r]", 1, 1))

    def closers(self, text: str) -> Parser:
        """Whichever words and tokens of the text are there."""
        return self.p.sequence(*(self.p.optional(self.space + self._piece(piece)) for piece in words(text)))

    def ahead(self, parser: Parser) -> Parser:
        """Lookahead at the end of a header. An automaton has none, and simply reads on."""
        return self.p.peek(parser) if self.bounded else parser

    def all_but(self, characters: str, least: int = 1, most: int | None = None) -> Parser:
        return self.p.chars(f"[^{escape(characters)}{_SURROGATES}]", least, most)

    def _piece(self, piece: str) -> Parser:
        return self.p.token(piece) if is_token(piece) else self.p.literal(piece)
