"""Writes rules as GBNF text that loads, and means the same, in llama.cpp, xgrammar and llguidance."""

from __future__ import annotations

import re
from collections.abc import Mapping
from functools import lru_cache
from unicodedata import ucd_3_2_0

from peg import limits
from peg.base import charset
from peg.base.charset import CharSet
from peg.base.expressions import Alt, Chars, Expr, Ref, Repeat, Rules, Seq, Text, Token
from peg.errors import LimitError
from peg.gbnf.analysis import outline
from peg.gbnf.portable import CONTROL, is_one_symbol
from peg.gbnf.simplify import with_names, writable

_CLASS_ESCAPES = {"\n": r"\n", "\r": r"\r", "\t": r"\t", "\\": r"\\"}
_CLASS_SYNTAX = "[]^-&~"
_HEX_DIGITS = "0123456789abcdefABCDEF"
_SHORT_COUNTS = {(0, None): "*", (1, None): "+", (0, 1): "?"}


class WrittenRule:
    """The body of a rule, with its text and the names of the rules that it uses."""

    __slots__ = ("_latest", "body", "references", "text")

    def __init__(self, body: Expr) -> None:
        self.body, self.text, self.references = body, write_expression(body), outline(body).references
        self._latest: tuple[list[str], WrittenRule] | None = None

    def renamed(self, names: Mapping[str, str]) -> WrittenRule:
        """The rule with these new names in its body. The latest is kept, as the next grammar may want it."""
        wanted = [names.get(name, name) for name in self.references]
        if not (latest := self._latest) or latest[0] != wanted:
            latest = self._latest = wanted, WrittenRule(with_names(self.body, names))
        return latest[1]


def written_rules(rules: Rules) -> dict[str, WrittenRule]:
    """Writes each of the rules that `simplify` and then `portable` gave."""
    written, length = {}, 0
    for name, body in rules.items():
        written[name] = rule = WrittenRule(body)
        _check_length(length := length + len(rule.text))
    return written


def write(rules: Mapping[str, WrittenRule]) -> str:
    """The text of a grammar, with one rule on each line."""
    lines = [f"{name} ::= {rule.text}\n" for name, rule in rules.items()]
    _check_length(sum(map(len, lines)))
    return "".join(lines)


def _check_length(length: int) -> None:
    if length > limits.GRAMMAR_CHARACTERS:
        raise LimitError(f"the grammar is longer than {limits.GRAMMAR_CHARACTERS:,} characters")


def write_expression(expr: Expr) -> str:
    match expr:
        case Seq():
            items = [
                item.name if type(item) is Ref else _grouped(item, type(item) is Alt) for item in expr.items
            ]
            return " ".join(items)
        case Text():
            return _literal(expr.text)
        case Alt():
            return " | ".join(map(write_expression, expr.options)) or _class(())
        case Ref():
            return expr.name
        case Chars():
            return _class(expr.chars)
        case Repeat():
            return _grouped(expr.item, not is_one_symbol(expr.item)) + _count(expr.min, expr.max)
        case Token():
            return _token(expr)


def _grouped(expr: Expr, needed: bool) -> str:
    return f"({write_expression(expr)})" if needed else write_expression(expr)


def _count(low: int, high: int | None) -> str:
    if (low, high) in _SHORT_COUNTS:
        return _SHORT_COUNTS[low, high]
    return f"{{{low}}}" if low == high else f"{{{low},{high or ''}}}"


def _token(token: Token) -> str:
    given = token.token
    if isinstance(given, tuple):
        given = "<[" + ",".join(f"{low}-{high}" if low < high else str(low) for low, high in given) + "]>"
    return "!" * token.negated + (given if isinstance(given, str) else f"<[{given}]>")


def _literal(text: str) -> str:
    text = text.replace("\\", r"\\").replace('"', r"\"")
    text = text.replace("\n", r"\n").replace("\r", r"\r").replace("\t", r"\t")
    if text.isascii() and text.isprintable():
        return f'"{text}"'
    # xgrammar's \x takes every hex digit that follows, so the literal closes after one.
    text = re.sub(f"{CONTROL}(?=.)", r'\g<0>" "', text)
    return '"' + "".join(map(_visible, text)) + '"'


@lru_cache(maxsize=4096)
def _visible(char: str) -> str:
    r"""An escape for a character that does not print, if all engines take one.

    llguidance refuses `\U`, and `\u` with a leading zero. What prints is decided by the Unicode tables that
    Python keeps frozen, so that a grammar's text is the same in every version of it.
    """
    if re.match(CONTROL, char):
        return rf"\x{ord(char):02X}"
    if "\u1000" <= char <= "\uffff" and ucd_3_2_0.category(char)[0] in "CZ":
        return rf"\u{ord(char):04X}"
    return char


@lru_cache(maxsize=1024)
def _class(chars: CharSet) -> str:
    excluded = charset.difference(charset.complement(chars), charset.SURROGATES)
    # With a non-ASCII member, llama.cpp's negated class also blocks the split bytes of other characters.
    if not excluded or excluded[-1][1] < 0x80:
        return "[^" + (_members(excluded) or r"\x00") + "]"
    if not (chars := writable(chars)):
        return f"[^\\x00-{chr(charset.LAST)}]"
    # xgrammar takes even an escaped caret for negation when it comes first.
    if chars[0][0] == ord("^"):
        others = charset.difference(chars, charset.of("^"))
        return rf"[{_members(others)}\x5E]" if others else '"^"'
    return f"[{_members(chars)}]"


def _members(chars: CharSet) -> str:
    text = ""
    after_hex = False
    for low, high in chars:
        for code in dict.fromkeys((low, high)):
            if code > low + 1:
                text, after_hex = text + "-", False
            spelled = _member(chr(code), after_hex)
            text, after_hex = text + spelled, spelled.startswith(r"\x")
    return text


def _member(char: str, after_hex: bool) -> str:
    """Writes one character of a class. A hex digit after a hex escape is escaped too, for xgrammar."""
    if char in _CLASS_ESCAPES:
        return _CLASS_ESCAPES[char]
    if char in _CLASS_SYNTAX or (after_hex and char in _HEX_DIGITS):
        return rf"\x{ord(char):02X}"
    return _visible(char)
