"""Questions about a piece of a definition."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from attrs import evolve

from peg import Parser
from peg.definition import nodes as n

VARIES = "\0"
"""In a spelling, it stands for text that is not fixed, such as a name."""

_MOST_SPELLINGS = 16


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
    for inner in part.parts if is_transparent or is_noted(node) else ():
        later = leads(inner)
        found = _distinct(max(first, then, key=_rank) for first in found for then in later)
    return [*found, None] if isinstance(node, n.Repetition) and not node.min_count else found


def token_leads(part: Parser) -> list[Parser]:
    return [lead for lead in leads(part) if lead and has_token(lead)]


def is_noted(node: n.Node) -> bool:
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
