"""Answers questions about a piece of a definition: what it holds, what it spells, and how it begins."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from peg import Parser
from peg.definition import nodes as n

VARIES = "\0"
"""In a spelling, this stands for text that is not fixed, such as a name."""

_MOST_SPELLINGS = 16


def walk(part: Parser) -> Iterator[Parser]:
    """The part and all parsers inside it, each once. It does not enter rules or arguments."""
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


def is_noted(node: n.Node) -> bool:
    """Whether it is the tag that `p.note` or `p.mend` makes."""
    return isinstance(node, n.Tag) and node.tag.startswith(("note:", "repair:"))


def spellings(part: Parser) -> list[str]:
    """The first few texts that the grammar has for the part, with `VARIES` for what is not fixed."""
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
    """The first text that the grammar has for the part."""
    return next(iter(spellings(part)), "")


def trigger_prefixes(part: Parser) -> list[Parser | None]:
    """For each way to read the part, its first token, or else its first text of several characters.

    `None` stands for a way that has neither. If there is no such way, text without any of the prefixes holds
    no match of the part. For example, `p.usually(p.token("<tool_call>")) + "<function=" + p.name()` has the
    prefixes `<tool_call>` and, since the token may be left out, `<function=`.
    """
    match node := part.node:
        case n.Token() | n.Literal() | n.Atomic():
            return [part if has_token(part) or len(written(part).strip()) > 1 else None]
        case n.Only(side="grammar"):
            return []
        case n.Choice():
            return _distinct(prefix for inner in part.parts for prefix in trigger_prefixes(inner))
    found: list[Parser | None] = [None]
    if isinstance(node, n.Sequence | n.Only | n.Repetition | n.Rule | n.Label) or is_noted(node):
        for inner in part.parts:
            later = trigger_prefixes(inner)
            found = _distinct(max(first, then, key=_rank) for first in found for then in later)
    return [*found, None] if isinstance(node, n.Repetition) and not node.min_count else found


def token_prefixes(part: Parser) -> list[Parser]:
    """Those of the part's trigger prefixes that hold a token."""
    return [prefix for prefix in trigger_prefixes(part) if prefix and has_token(prefix)]


def _rank(prefix: Parser | None) -> int:
    """A token is a better prefix than a text, and a text is better than none."""
    return 0 if prefix is None else 1 + has_token(prefix)


def _distinct(parts: Iterable[Parser | None]) -> list[Parser | None]:
    return [*{part and part.node: part for part in parts}.values()]


def excluded_strings(delimiter: Parser) -> Parser:
    """What a grammar must keep out of free text, so that the parser finds no match of the delimiter there.

    If every way to read the delimiter has a token, it is enough to exclude those tokens.
    """
    tokens = token_prefixes(delimiter)
    always_has_token = len(tokens) == len(trigger_prefixes(delimiter))
    return (delimiter.builder.choice(*tokens) if always_has_token else delimiter).as_read()
