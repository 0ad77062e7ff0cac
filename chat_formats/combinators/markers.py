"""The fixed texts of a format: what a grammar writes for them, and how loosely a parser reads them."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cached_property

from chat_formats.combinators.analysis import VARIES, is_noted, written
from chat_formats.combinators.tags import TagBuilder
from peg import Builder, Parser
from peg.base import charset
from peg.base.classes import escape
from peg.builder import Part
from peg.definition import nodes as n

_SPACES = charset.of(n.WHITESPACE)


class Marker:
    """A part, split into its `items` and the whitespace that is written `before` and `after` them.

    It is false if it is only whitespace, which then counts as `after`.
    """

    def __init__(self, p: Builder, part: Part | None) -> None:
        self._p = p
        self.whole = p.sequence("" if part is None else part)
        pieces = [*_pieces(self.whole)]
        solid = [place for place, piece in enumerate(pieces) if not _is_blank(piece)]
        first, end = (solid[0], solid[-1] + 1) if solid else (0, 0)
        self.items = pieces[first:end]
        self.before, self.after = (written(p.sequence(*some)) for some in (pieces[:first], pieces[end:]))
        self.text = written(self.whole)

    def __bool__(self) -> bool:
        return bool(self.items)

    @cached_property
    def core(self) -> Parser:
        return loose(self._p.sequence(*self.items))

    @cached_property
    def spaced(self) -> Parser:
        """With the whitespace after it. A parser takes that only where the marker itself was there."""
        return loose(self._p.sequence(*self.items, self.after), gap_after=True)

    @cached_property
    def decisive(self) -> Parser:
        """As much as is needed to know it: the token that it begins with, or else all of it."""
        return self.items[0] if self and isinstance(self.items[0].node, n.Token) else self.core

    @property
    def closers(self) -> list[Parser]:
        return [loose(item) for item in self.items if not _is_blank(item)]

    def as_closer(self, skip: int = 0) -> Parser:
        """All of it in a grammar, and for a parser whichever of its items are there."""
        p = self._p
        read = p.sequence(*(p.optional(blanks(p) + item) for item in self.closers[skip:]))
        return p.lenient(parser=read, grammar=p.sequence(*self.items[skip:]) if skip else self.whole)


def blanks(p: Builder) -> Parser:
    return p.chars(r"[ \t\n\r]", 0)


def unwritten(part: Parser) -> Parser:
    return part.builder.lenient(parser=part, grammar=part.builder.eps())


def all_but(p: Builder, characters: str, least: int = 1, most: int | None = None) -> Parser:
    return p.chars(f"[^{escape(characters)}\\ud800-\\udfff]", least, most)  # Surrogates stand for tokens.


def loose(part: Parser, gap_after: bool = False, gaps: bool = True) -> Parser:
    """Written as it is, and read with any whitespace between its pieces, but none before them.

    Without `gaps`, whitespace is read only where some is written.
    """
    p, pieces, parts = part.builder, [*_pieces(part)], []
    for place, piece in enumerate(pieces, start=1):
        node, is_last = piece.node, all(map(_is_blank, pieces[place:]))
        gap = gap_after if is_last else gaps or _is_blank(pieces[place])
        if _is_blank(piece) and not isinstance(node, n.Only):
            parts.append(p.lenient(parser=p.eps(), grammar=piece))
        elif isinstance(node, n.Choice | n.Only | n.Repetition) or is_noted(node):
            parts.append(piece.with_parts([loose(inner, gap, gaps) for inner in piece.parts]))
        else:
            if isinstance(node, n.Literal) and len(words := re.split(r"(\s+)", node.literal)) > 1:
                piece = p.atomic(loose(p.sequence(*words)))
            elif (
                isinstance(node, n.Literal | n.Token) and isinstance(p, TagBuilder) and "｜" in written(piece)
            ):
                piece |= p.mend(p.choice(*_with_other_bars(written(piece))))
            parts.append(piece + p.pad() if gap and not isinstance(node, n.And | n.Not | n.Has) else piece)
    return p.sequence(*parts)


def _with_other_bars(text: str) -> list[str]:
    """Full-width bars come out as ASCII or doubled, and a tag loses the prefix that they enclose."""
    spelled = [text.replace("｜", bar) for bar in ("|", "｜｜", "||")]
    spelled += [each.replace("▁", "_") for each in spelled[:1]] + [re.sub(r"^(</?)｜\w+｜", r"\1", text)]
    return [each for each in dict.fromkeys(spelled) if each != text]


def _pieces(part: Parser) -> Iterator[Parser]:
    if isinstance(node := part.node, n.Sequence):
        yield from (piece for inner in part.parts for piece in _pieces(inner))
    elif isinstance(node, n.Literal):
        texts = node.literal.partition(node.literal.strip() or VARIES)
        yield from map(part.builder.literal, filter(None, texts))
    elif not isinstance(node, n.Epsilon):
        yield part


def _is_blank(part: Parser) -> bool:
    match node := part.node:
        case n.Literal(text):
            return not text.strip()
        case n.Chars():
            return not charset.difference(node.members, _SPACES)
    kinds = (n.Space, n.Epsilon, n.Sequence, n.Choice, n.Only, n.Repetition)
    return isinstance(node, kinds) and all(map(_is_blank, part.parts))
