"""Keys that stand without quotes: which ones can be written."""

from functools import cache

from peg import charset
from peg.automata import Dfa, from_expression
from peg.expressions import Chars, optional, repeat, seq
from peg.gbnf.simplify import UNWRITABLE

LINE_BREAKS = "\n\r\v\f\x1c\x1d\x1e\x85\u2028\u2029"
WHITESPACE = charset.union(
    charset.of(LINE_BREAKS + " \t\x1f\xa0\u1680\u202f\u205f\u3000"), ((0x2000, 0x200A),)
)
"""What `str.strip` removes."""


@cache
def bare_keys(forbidden: str) -> Dfa:
    """Keys of one line, without whitespace at either end or a forbidden character."""
    inner = charset.difference(charset.complement(charset.of(forbidden + LINE_BREAKS)), UNWRITABLE)
    outer = Chars(charset.difference(inner, WHITESPACE))
    return from_expression(seq(outer, optional(seq(repeat(Chars(inner)), outer))))
