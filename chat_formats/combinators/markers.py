"""The fixed texts of a format: what a grammar writes for them, and how loosely a parser reads them."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from functools import cached_property

from attrs import evolve

from chat_formats.combinators.tags import TagBuilder
from peg import Builder, Parser
from peg.base import charset
from peg.base.classes import escape
from peg.builder import Part
from peg.definition import nodes as n

VARIES = "\0"
"""In a spelling, it stands for text that is not fixed, such as a name."""

_MOST_SPELLINGS = 16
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
        elif isinstance(node, n.Choice | n.Only | n.Repetition) or _is_repair(node):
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


def walk(part: Parser) -> Iterator[Parser]:
    """The part and all inside it, each once, short of rules and arguments."""
    pending, seen = [part], set[int]()
    while pending:
        if (inner := pending.pop()).index not in seen:
            seen.add(inner.index)
            yield inner
            pending += () if isinstance(inner.node, n.Rule | n.Schema) else reversed(inner.parts)


def has_tag(part: Parser, *tags: str) -> bool:
    return any(isinstance(node := inner.node, n.Tag) and node.tag in tags for inner in walk(part))


def has_node(part: Parser, kind: type) -> bool:
    return any(isinstance(inner.node, kind) for inner in walk(part))


def has_token(part: Parser) -> bool:
    return has_node(part, n.Token)


def spellings(part: Parser) -> list[str]:
    """The first few texts that a grammar has for it."""
    match node := part.node:
        case n.Literal(text) | n.Token(text):
            return [text]
        case n.Only(side="parser"):
            return []
        case n.Choice():
            return [text for inner in part.parts for text in spellings(inner)]
        case n.Chars(min_count=0) | n.And() | n.Not() | n.Space():
            return [""]
        case n.Chars() | n.Any() | n.String() | n.Until() | n.Regex() | n.AnyOrder():
            return [VARIES]
        case n.Key() | n.Schema() | n.Ref() | n.Gbnf() | n.Ac():
            return [VARIES]
    texts = [""]
    for inner in part.parts:
        texts = [text + more for more in spellings(inner) for text in texts][:_MOST_SPELLINGS]
    return ["", *texts] if isinstance(node, n.Repetition) and not node.min_count else texts


def written(part: Parser) -> str:
    return next(iter(spellings(part)), "")


def leads(part: Parser) -> list[Parser | None]:
    """The *lead* of each way to read it: the first token, or else the first text of several characters.

    So text without any of them holds no match of the part. `None` stands for a way that has no lead.
    """
    match node := part.node:
        case n.Token() | n.Literal() | n.Atomic():
            return [part if has_token(part) or len(written(part).strip()) > 1 else None]
        case n.Only(side="grammar"):
            return []
        case n.Choice():
            return _distinct(lead for inner in part.parts for lead in leads(inner))
    found: list[Parser | None] = [None]
    is_transparent = isinstance(node, n.Sequence | n.Only | n.Repetition | n.Rule | n.Label)
    for inner in part.parts if is_transparent or _is_repair(node) else ():
        later = leads(inner)
        found = _distinct(max(first, then, key=_rank) for first in found for then in later)
    return [*found, None] if isinstance(node, n.Repetition) and not node.min_count else found


def token_leads(part: Parser) -> list[Parser]:
    return [lead for lead in leads(part) if lead and has_token(lead)]


def _is_repair(node: n.Node) -> bool:
    return isinstance(node, n.Tag) and node.tag.startswith(("note:", "repair:"))


def _rank(lead: Parser | None) -> int:
    return 0 if lead is None else 1 + has_token(lead)


def _distinct(parts: Iterable[Parser | None]) -> list[Parser | None]:
    return [*{part and part.node: part for part in parts}.values()]


def as_read(part: Parser, is_last: bool = True) -> Parser:
    """For a grammar: all that the parser takes, and a little more, which needs far fewer states."""
    p, parts = part.builder, part.parts
    match node := part.node:
        case n.Only(side="grammar"):
            return p.choice()
        case n.Not() | n.Has() | n.End():
            return p.eps()
        case n.Ref() if is_last:  # A rule may look ahead. To end before it only bars more.
            return p.eps()
        case n.And():  # An automaton has no lookahead. At its end it can simply read on.
            return as_read(parts[0]) if is_last else p.eps()
        case n.Only() | n.Tag() | n.Key() | n.Scope() | n.Atomic() | n.Rule():
            return as_read(parts[0], is_last)
        case n.Chars(max_count=int(most)) | n.Repetition(max_count=int(most)) if most > 2:
            part = p.add(evolve(node, max_count=None))
    last = parts if isinstance(node, n.Choice) else parts[-1:] if isinstance(node, n.Sequence) else []
    return part.with_parts([as_read(inner, is_last and inner in last) for inner in parts])


def barred(part: Parser) -> Parser:
    """What a grammar keeps out of free text, so that the parser finds no match of the part there."""
    tokens = token_leads(part)
    return as_read(part.builder.choice(*tokens) if len(tokens) == len(leads(part)) else part)
