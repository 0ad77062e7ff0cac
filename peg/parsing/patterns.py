"""Writes nodes without recursion as patterns for `re`.

A PEG never backtracks into a choice or a loop that has matched. Atomic groups and possessive counts keep
that meaning: the choice `"a" | "ab"` is `(?>a|ab)`.
"""

import re

from peg import limits
from peg.base import expressions as x
from peg.base.charset import EVERYTHING, LAST, CharSet, complement
from peg.definition import nodes as n
from peg.definition.first_sets import SPACES
from peg.definition.regexes import expression

NEVER = "(?!)"
HIT_END = r"\Z()"
_SHORT_LITERAL = 32


def character_class(chars: CharSet) -> str:
    # `re` is slow to compile wide ranges, so a class that runs to the last code point is negated.
    negated = bool(chars) and chars[-1][1] == LAST
    spans = complement(chars) if negated else chars
    if not spans:
        return r"[\s\S]" if negated else r"[^\s\S]"
    members = (
        re.escape(chr(low)) + (f"-{re.escape(chr(high))}" if high > low else "") for low, high in spans
    )
    return f"[{'^' * negated}{''.join(members)}]"


def _string_parts(node: n.String) -> tuple[str, str]:
    """The patterns of a character that stands for itself in this string, and of an escape."""
    quote, controls = re.escape(node.delimiter), "" if node.control_characters else r"\x00-\x1f"
    return rf"[^{quote}\\{controls}]", rf"""\\(?:[{quote}"\\/bfnrt]|u[0-9a-fA-F]{{4}})"""


def string_body(node: n.String) -> str:
    plain, escape = _string_parts(node)
    return f"{plain}*+(?>(?:{escape}{plain}*+)*)"


def short_string_body(node: n.String) -> str:
    """Like `string_body`, but it fails on a long string, which `StringBody` crosses faster than a regex."""
    plain, escape = _string_parts(node)
    return f"{plain}{{0,400}}+(?>(?:{escape}{plain}{{0,200}}+){{0,12}})(?={re.escape(node.delimiter)})"


def starting_with(first: CharSet, pattern: str) -> str:
    """Finds what `pattern` finds, in a form that lets `re` skip ahead to one of the `first` characters."""
    return rf"{character_class(first)}(?<=(?={pattern})[\s\S])"


UNFINISHED_ESCAPE = r"(?:\\(?:u[0-9a-fA-F]{0,3})?)?"


def count(least: int, most: int | None) -> str:
    return f"{{{least},{'' if most is None else most}}}"


def run_of(chars: CharSet, least: int, most: int | None) -> str:
    return character_class(chars) + ("" if least == most == 1 else f"{count(least, most)}+")


class Patterns:
    """Writes the pattern of a delimiter, for input that is complete. Tags and cuts have no effect."""

    def __init__(self, definition: n.Definition) -> None:
        self._definition = definition

    def of(self, index: int) -> str:
        node = self._definition.nodes[index]
        match node:
            case n.Literal(text):
                return self.literal(text)
            case n.Chars(min_count=least, max_count=most):
                return self._run(node.members, least, most)
            case n.Space():
                return self._run(SPACES, 0, limits.DELIMITER_SPACE)
            case n.Any():
                return self._run(EVERYTHING, 1, 1)
            case n.Regex():
                return self._deterministic(expression(node) or x.NEVER)
            case n.Choice(children):
                return self.choice([self.of(child) for child in children])
            case n.Repetition(child, least, most):
                return f"(?>(?:{self.of(child)}){count(least, most)})"
            case n.String() | n.End() | n.And() | n.Not():
                return self._looking_ahead(node)
        return "".join([self.of(child) for child in self._definition.inside(index)])

    def _deterministic(self, expr: x.Expr) -> str:
        match expr:
            case x.Chars(chars):
                return self._run(chars, 1, 1)
            case x.Repeat(x.Chars(chars), least, most):
                return self._run(chars, least, most)
        parts = [*map(self._deterministic, x.children(expr))]
        return self.choice(parts) if isinstance(expr, x.Alt) else "".join(parts)

    def literal(self, text: str) -> str:
        return re.escape(text)

    def choice(self, options: list[str]) -> str:
        return options[0] if len(options) == 1 else f"(?>{'|'.join(options)})" if options else NEVER

    def _run(self, chars: CharSet, least: int, most: int | None) -> str:
        return run_of(chars, least, most)

    def _looking_ahead(self, node: n.String | n.End | n.And | n.Not) -> str:
        if isinstance(node, n.String):
            return string_body(node)
        if isinstance(node, n.End):
            return r"\Z"
        return f"(?{'=' if isinstance(node, n.And) else '!'}{Patterns(self._definition).of(node.child)})"


class OpenEndedPatterns(Patterns):
    """Writes the pattern of a delimiter, for input that may go on.

    Wherever the parser would have to read past the end, the pattern matches up to the end and sets a
    group. A match without a group therefore holds whatever comes next, and so does a failure.
    """

    def literal(self, text: str) -> str:
        beginning = "".join(rf"(?:{re.escape(char)}|\Z)" for char in text[:-1])
        if len(text) > _SHORT_LITERAL:  # The beginning is slow to match, and can only do so near the end.
            beginning = f"(?!(?s:.{{{len(text)}}})){beginning}"
        return f"(?>{re.escape(text)}|{beginning}{HIT_END})" if text else ""

    def _run(self, chars: CharSet, least: int, most: int | None) -> str:
        if most == 0:
            return ""
        short = super()._run(chars, 0, None if most is None else most - 1)
        return f"(?>{short}{HIT_END}|{super()._run(chars, least, most)})"

    def _looking_ahead(self, node: n.String | n.End | n.And | n.Not) -> str:
        if isinstance(node, n.String):
            return f"{string_body(node)}(?>{UNFINISHED_ESCAPE}{HIT_END}|)"
        if isinstance(node, n.End):
            return HIT_END
        return f"(?>{self.of(node.child)}{HIT_END}|{super()._looking_ahead(node)})"
