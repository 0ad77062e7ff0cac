"""Small parsers that all the constructs are made of."""

from peg import Builder, Parser
from peg.base.classes import escape
from peg.builder import Part
from peg.definition import nodes as n

NOT_IN_NAME = ' <>[]{}()"`' + "".join(map(chr, range(0x20)))
"""The characters that end a tool's name or a call's id."""


def unwritten(part: Parser) -> Parser:
    """The parser reads `part`, and the grammar has nothing in its place."""
    return part.builder.lenient(parser=part, grammar=part.builder.eps())


def unread(p: Builder, part: Part) -> Parser:
    """The grammar has `part`, and the parser reads nothing in its place."""
    return p.lenient(parser=p.eps(), grammar=part)


def blanks(p: Builder) -> Parser:
    """Any amount of whitespace. Unlike `p.pad()` it has no bound, so it does not belong in a delimiter."""
    return p.chars(r"[ \t\n\r]", 0)


def line_breaks(p: Builder) -> Parser:
    """Any line breaks, which the parser skips and the grammar does not write."""
    return unwritten(p.chars(r"[\r\n]", 0))


def any_quote(p: Builder) -> Parser:
    return p.chars("[\"']", 1, 1)


def all_but(p: Builder, characters: str, least: int = 1, most: int | None = None) -> Parser:
    """A run without any of these characters. It stops at a marker token too, which is a lone surrogate."""
    return p.chars(f"[^{escape(characters)}\\ud800-\\udfff]", least, most)


def not_cut_off(p: Builder) -> Parser:
    """Consumes nothing, and fails at the end of a reply that the caller says was truncated."""
    return p.negate(p.add(n.CutOff()))


def inserted(p: Builder, punctuation: str) -> Parser:
    """Consumes nothing, and adds a bracket, a comma or a colon to the JSON text of the arguments."""
    return p.tag(punctuation, p.eps())


def recalled(p: Builder, part: Parser) -> Parser:
    """Matches `part` and remembers its text, for a later `look_behind`."""
    return p.add(n.Recall(part.index))


def look_behind(p: Builder, part: Parser) -> Parser:
    """Consumes nothing, and matches if `part` matches at the start of the text that was last `recalled`."""
    return p.add(n.Behind(part.index))
