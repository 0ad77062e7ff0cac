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
    """A tag that begins like the closer's longest word or a usual one, such as `</param>` or `</arg/>`."""
    stems = dict.fromkeys((max(re.findall(r"\w+", closer), key=len, default="")[:5], "param", "arg"))
    prefix = p.optional(
        p.chars("[|｜]", 0, 2) + p.chars(r"[\w]", 1, 12) + p.chars("[|｜:]", 1, 2) + p.optional(" ")
    )
    rest = all_but(p, "<>=\"' \t\r\n", 0, 16) + p.optional(p.optional(" ") + ">")
    return "<" + p.optional("/") + prefix + p.choice(*(stem for stem in stems if len(stem) > 2)) + rest
