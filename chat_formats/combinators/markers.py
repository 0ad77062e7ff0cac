"""The fixed texts of a format, which a grammar writes exactly and a parser reads with any whitespace."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING

from chat_formats.combinators.analysis import is_noted, written
from chat_formats.combinators.primitives import blanks, unread
from peg import Parser
from peg.base import charset
from peg.builder import Part
from peg.definition import nodes as n

if TYPE_CHECKING:
    from chat_formats.combinators.builder import ChatBuilder

_SPACES = charset.of(n.WHITESPACE)


class Marker:
    r"""A marker that a format gave to a construct, taken apart into its whitespace and the rest.

    For `"\n]" + p.token("</calls>") + " "`, `before` is the line break, the `items` are `]` and the token,
    and `after` is the space. `whole` is the parser as it was given, and `text` is what it writes.
    A marker of nothing but whitespace is false, and all its text is in `after`.
    """

    def __init__(self, p: ChatBuilder, part: Part | None) -> None:
        self.builder = p
        self.whole = p.sequence("" if part is None else part)
        self.text = written(self.whole)
        pieces = [*_pieces(self.whole)]
        solid = [place for place, piece in enumerate(pieces) if not _is_blank(piece)]
        first, end = (solid[0], solid[-1] + 1) if solid else (0, 0)
        self.before = written(p.sequence(*pieces[:first]))
        self.items = pieces[first:end]
        self.after = written(p.sequence(*pieces[end:]))

    def __bool__(self) -> bool:
        return bool(self.items)

    @cached_property
    def core(self) -> Parser:
        """The marker without the whitespace around it."""
        return loose(self.builder, self.builder.sequence(*self.items))

    @cached_property
    def spaced(self) -> Parser:
        """The core and the whitespace after it. Where the core is left out, that whitespace is not read."""
        return loose(self.builder, self.builder.sequence(*self.items, self.after), gap_after=True)

    @cached_property
    def decisive(self) -> Parser:
        """The beginning by which the marker is recognised: its first item if that is a token, or the core."""
        return self.items[0] if self and isinstance(self.items[0].node, n.Token) else self.core

    @property
    def closers(self) -> list[Parser]:
        """The items of a closing marker, one by one, since a model may leave out any of them."""
        return [loose(self.builder, item) for item in self.items if not _is_blank(item)]

    def as_closer(self, skip: int = 0) -> Parser:
        """Writes the marker, and reads whichever of its items are there. Both omit the first `skip` items."""
        p = self.builder
        read = p.sequence(*(p.optional(blanks(p) + item) for item in self.closers[skip:]))
        return p.lenient(parser=read, grammar=p.sequence(*self.items[skip:]) if skip else self.whole)


def loose(p: ChatBuilder, part: Parser, *, gap_after: bool = False, gaps: bool = True) -> Parser:
    """Writes `part` as it is, and reads it with any whitespace between its words and tokens.

    So `<invoke name=` also reads `<invoke   name=`. No whitespace is read before the part, and after it only
    with `gap_after`. Without `gaps`, whitespace is read only at places where some is written.
    """
    pieces, parts = [*_pieces(part)], []
    for place, piece in enumerate(pieces):
        node, following = piece.node, pieces[place + 1 :]
        has_gap = gap_after if all(map(_is_blank, following)) else gaps or _is_blank(following[0])
        if _is_blank(piece) and not isinstance(node, n.Only):
            parts.append(unread(p, piece))
        elif isinstance(node, n.Choice | n.Only | n.Repetition) or is_noted(node):
            parts.append(piece.with_parts([loose(p, x, gap_after=has_gap, gaps=gaps) for x in piece.parts]))
        elif has_gap and not isinstance(node, n.And | n.Not | n.Has):
            parts.append(_loose_words(p, piece) + p.pad())
        else:
            parts.append(_loose_words(p, piece))
    return p.sequence(*parts)


def _loose_words(p: ChatBuilder, piece: Parser) -> Parser:
    """Splits a literal into its words. A single word or token gets the misspellings that the format names."""
    node = piece.node
    if isinstance(node, n.Literal) and len(words := re.split(r"(\s+)", node.literal)) > 1:
        return p.atomic(loose(p, p.sequence(*words)))
    if isinstance(node, n.Literal | n.Token):
        for misspelt in p.marker_repairs:
            piece |= misspelt(p, written(piece))
    return piece


def _pieces(part: Parser) -> Iterator[Parser]:
    """The members of a sequence, flattened, with the whitespace at each end of a literal split off."""
    if isinstance(node := part.node, n.Sequence):
        yield from (piece for inner in part.parts for piece in _pieces(inner))
    elif isinstance(node, n.Literal):
        core = node.literal.strip()
        texts = node.literal.partition(core) if core else [node.literal]
        yield from map(part.builder.literal, filter(None, texts))
    elif not isinstance(node, n.Epsilon):
        yield part


def _is_blank(part: Parser) -> bool:
    """Whether it can match nothing but whitespace."""
    match node := part.node:
        case n.Literal(text):
            return not text.strip()
        case n.Chars():
            return not charset.difference(node.members, _SPACES)
    kinds = (n.Space, n.Epsilon, n.Sequence, n.Choice, n.Only, n.Repetition)
    return isinstance(node, kinds) and all(map(_is_blank, part.parts))
