"""How one character of a string is written."""

import zlib
from collections import defaultdict
from collections.abc import Iterable
from functools import cache, lru_cache

from attrs import frozen

from peg.automata.budget import CACHED
from peg.base import charset
from peg.base.charset import CharSet
from peg.base.expressions import NEVER, Alt, Expr, Text, alt, one_of, repeat, seq
from peg.dialect import Quote
from peg.gbnf.ruleset import RuleSet

_CONTROLS: CharSet = ((0, 0x1F),)
_ASCII: CharSet = ((0, 0x7F),)
_NON_ASCII: CharSet = ((0x80, 0xD7FF), (0xE000, charset.LAST))

_LETTERS = {
    "json": {'"': '"', "\\": "\\", "/": "/", "\b": "b", "\f": "f", "\n": "n", "\r": "r", "\t": "t"},
    "python": {'"': '"', "\\": "\\", "'": "'", "\n": "n", "\r": "r", "\t": "t"},
}
"""The letter that stands for a character after a backslash."""


@frozen
class Speller:
    """Writes characters between a quote that has escapes. Equal spellers give equal rules."""

    rules: RuleSet
    quote: Quote

    def __call__(self, chars: CharSet) -> Expr:
        if chars == charset.EVERYTHING:
            return self.rules.add(self.hint("char"), alt(self.plain(), self.escape()))
        if charset.difference(_NON_ASCII, chars):
            spelling = usual_spelling(chars, self.quote)
        else:
            non_ascii = self.rules.add(
                self.hint("escape-non-ascii"), _unicode_escape(self.quote, with_ascii=False)
            )
            spelling = alt(usual_spelling(chars, self.quote), seq("\\", non_ascii))
        return (
            self.rules.add(self.hint(_class_name(chars)), spelling) if isinstance(spelling, Alt) else spelling
        )

    def plain(self) -> Expr:
        """Any character that needs no escape."""
        return one_of(charset.complement(needing_escape(self.quote)))

    def escape(self) -> Expr:
        """Any escape."""
        return self.rules.add(self.hint("escape"), _any_escape(self.quote))

    def hint(self, name: str) -> str:
        return name if self.quote.escapes == "json" else f"{self.quote.escapes}-{name}"


def terminal(chars: CharSet) -> Expr:
    """One character of a set as it stands, and as a literal if the set has no other."""
    is_single = len(chars) == 1 and chars[0][0] == chars[0][1]
    return Text(chr(chars[0][0])) if is_single else one_of(chars)


@cache
def needing_escape(quote: Quote) -> CharSet:
    controls = charset.difference(_CONTROLS, charset.of("\n\t")) if quote.escapes == "python" else _CONTROLS
    return charset.union(controls, charset.of("\\" + quote.close[:1]))


@lru_cache(8 * CACHED)
def usual_spelling(chars: CharSet, quote: Quote) -> Expr:
    """A character of a set, as serializers write it. Only a set that needs escapes gets optional ones too."""
    letters = {
        key: letter for key, letter in _LETTERS[quote.escapes].items() if charset.contains(chars, ord(key))
    }
    escaped = charset.intersection(chars, needing_escape(quote))
    if not escaped and letters.keys() <= {"/"}:
        return terminal(chars)
    numbered = charset.difference(charset.intersection(escaped, _ASCII), charset.of("".join(letters)))
    codes = [code for low, high in numbered for code in range(low, high + 1)]
    escapes = alt(terminal(charset.of("".join(letters.values()))), seq("u00", _hex_pairs(codes)))
    return alt(terminal(charset.difference(chars, escaped)), seq("\\", escapes))


def _class_name(chars: CharSet) -> str:
    """A name that does not depend on which other classes the grammar has."""
    return f"char-{zlib.crc32(repr(chars).encode()) % 0x10000:04x}"


def _hex(digits: Iterable[int] = range(16)) -> Expr:
    return terminal(charset.of("".join(f"{digit:x}{digit:X}" for digit in digits)))


def _hex_pairs(codes: list[int]) -> Expr:
    by_first: dict[int, list[int]] = defaultdict(list)
    for code in codes:
        by_first[code // 16].append(code % 16)
    return alt(*(seq(_hex([first]), _hex(seconds)) for first, seconds in by_first.items()))


@cache
def _any_escape(quote: Quote) -> Expr:
    letters = terminal(charset.of("".join(_LETTERS[quote.escapes].values())))
    byte = seq("x", repeat(_hex(), 2, 2)) if quote.escapes == "python" else NEVER
    return seq("\\", alt(letters, byte, _unicode_escape(quote, with_ascii=True)))


@cache
def _unicode_escape(quote: Quote, *, with_ascii: bool) -> Expr:
    """`uXXXX`, never a lone surrogate. Python does not join a pair of them, so only JSON has pairs."""
    two, d = repeat(_hex(), 2, 2), _hex([0xD])
    leading = [digit for digit in range(0 if with_ascii else 1, 16) if digit != 0xD]
    low = seq("0", alt(seq("0", _hex(range(8, 16)), _hex()), seq(_hex(range(1, 16)), two)))
    pair = seq(_hex(range(8, 0xC)), two, "\\u", d, _hex(range(0xC, 16)), two)
    after_d = alt(seq(_hex(range(8)), two), pair if quote.escapes == "json" else NEVER)
    return seq(
        "u", alt(NEVER if with_ascii else low, seq(_hex(leading), repeat(_hex(), 3, 3)), seq(d, after_d))
    )
