"""Other spellings of a marker that models slip into. Only a parser that mends reads them."""

import re

from chat_formats.combinators.markers import all_but, loose
from chat_formats.combinators.tags import TagBuilder
from peg import Parser

_ATTRIBUTE = re.compile(r"""\s*(.*<[^<>="']+?)\s*(?:\sname)?\s*=\s*["']?""", re.DOTALL)


def quote(p: TagBuilder) -> Parser:
    return p.chars("[\"']", 1, 1)


def as_attribute(p: TagBuilder, before: str, after: str) -> tuple[Parser, Parser] | None:
    """What may stand around a name in a tag like `<a=NAME>` or `<a name="NAME">`: either, in any quotes."""
    if not (found := _ATTRIBUTE.fullmatch(before)) or not after.rstrip().endswith(">"):
        return None
    gap, any_quote = p.pad(), p.optional(quote(p))
    opener = p.atomic(loose(p.literal(found[1]), gap_after=True) + p.optional("name" + gap) + "=")
    return opener + gap + any_quote, any_quote + all_but(p, "<>\r\n", 0, 40) + ">"


def misspelt_closer(p: TagBuilder, closer: str) -> Parser:
    """A tag that begins the longest word of the closer, such as `</param>` or `</parameter/>`."""
    stem = max(re.findall(r"\w+", closer), key=len, default="")[:5]
    other = all_but(p, "<>=\"' \t\r\n", 0, 16)
    return (
        p.choice("<" + p.chars("[/]", 0, 1) + stem + other + p.optional(">")) if len(stem) > 2 else p.choice()
    )
