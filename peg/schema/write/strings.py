"""Writes strings, with their quotes and escapes."""

import re
import zlib
from collections import defaultdict
from collections.abc import Iterable
from functools import cache, lru_cache

from attrs import frozen

from peg import limits
from peg.automata import ANYTHING, Dfa, from_texts, through_first
from peg.automata.budget import CACHED
from peg.base import charset
from peg.base.charset import CharSet
from peg.base.expressions import EMPTY, NEVER, Alt, Expr, Text, alt, one_of, repeat, seq
from peg.dialect import Quote
from peg.gbnf.from_automaton import compact_rules
from peg.gbnf.lengths import bounded_text, counted, is_counted_exactly, is_free_text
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
    """Writes single characters of a string whose quote has escapes."""

    rules: RuleSet
    quote: Quote

    def __call__(self, chars: CharSet) -> Expr:
        """Any one character of a set, as it stands or escaped."""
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
        """The name for a rule, which differs for each style of escapes."""
        return name if self.quote.escapes == "json" else f"{self.quote.escapes}-{name}"


def terminal(chars: CharSet) -> Expr:
    """Any one character of a set, without escapes. A set of one is written as a literal."""
    is_single = len(chars) == 1 and chars[0][0] == chars[0][1]
    return Text(chr(chars[0][0])) if is_single else one_of(chars)


@cache
def needing_escape(quote: Quote) -> CharSet:
    controls = charset.difference(_CONTROLS, charset.of("\n\t")) if quote.escapes == "python" else _CONTROLS
    return charset.union(controls, charset.of("\\" + quote.close[:1]))


@lru_cache(8 * CACHED)
def usual_spelling(chars: CharSet, quote: Quote) -> Expr:
    r"""Any one character of a set, as serializers write it.

    Optional escapes, such as `\/`, are allowed only if the set has another character with an escape.
    """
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
    """The name for the rule of a set of characters. It does not depend on the grammar's other rules."""
    return f"char-{zlib.crc32(repr(chars).encode()) % 0x10000:04x}"


def _hex(digits: Iterable[int] = range(16)) -> Expr:
    """One of these hexadecimal digits, in either letter case."""
    return terminal(charset.of("".join(f"{digit:x}{digit:X}" for digit in digits)))


def _hex_pairs(codes: list[int]) -> Expr:
    """Any of these codes, as two hexadecimal digits."""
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
    """The `uXXXX` of an escape, which is never a lone surrogate.

    Only JSON has pairs of surrogates, since Python does not join them into one character.
    """
    two, letter_d = repeat(_hex(), 2, 2), _hex([0xD])
    leading = [digit for digit in range(0 if with_ascii else 1, 16) if digit != 0xD]
    from_80_to_fff = seq("0", alt(seq("0", _hex(range(8, 16)), _hex()), seq(_hex(range(1, 16)), two)))
    pair = seq(_hex(range(8, 0xC)), two, "\\u", letter_d, _hex(range(0xC, 16)), two)
    after_d = alt(seq(_hex(range(8)), two), pair if quote.escapes == "json" else NEVER)
    return seq(
        "u",
        alt(
            NEVER if with_ascii else from_80_to_fff,
            seq(_hex(leading), repeat(_hex(), 3, 3)),
            seq(letter_d, after_d),
        ),
    )


def string_rules(
    rules: RuleSet,
    quote: Quote | None,
    language: Dfa | None,
    min_length: int,
    max_length: int | None,
    hint: str,
) -> Expr:
    """The strings whose value is in `language` and has a length in range, or `NEVER` if there are none.

    Without a quote, the value stands bare. Raises `LimitError`, having added no rule, if the
    language and the lengths together need too many states.
    """
    language = language or ANYTHING
    quote = quote or Quote("", "", "none")
    if quote.escapes == "none":
        body = _raw(rules, _before_closer(language, quote.close), min_length, max_length, hint)
        return rules.add(hint, seq(quote.open, body, quote.close))
    speller = Speller(rules, quote)
    if language == ANYTHING and max_length is None:
        return _unbounded(speller, min_length, hint)
    lengths, close = (min_length, max_length), Text(quote.close)
    body = compact_rules(
        rules, language, f"{hint}-text", speller, close, lengths, most_added=limits.LENGTH_STATES
    )
    return rules.add(hint, seq(quote.open, body))


def loose_bounds(quote: Quote | None, language: Dfa, min_length: int, max_length: int | None) -> list[str]:
    """The keywords whose bounds `string_rules` does not keep for every string."""
    if quote and quote.escapes != "none":
        return []
    bodies = _before_closer(language, quote.close if quote else "")
    if not is_free_text(bodies) or is_counted_exactly(bodies, min_length, max_length):
        return []
    return ["minLength"] * (min_length > 1) + ["maxLength"] * (max_length is not None)


def _unbounded(speller: Speller, min_length: int, hint: str) -> Expr:
    """A string of any length, as runs of plain characters between escapes.

    That is the one form which is fast in every engine.
    """
    required = repeat(speller(charset.EVERYTHING), min_length, min_length) if min_length else EMPTY
    plain = repeat(speller.plain())
    body = seq(speller.quote.open, required, plain, repeat(seq(speller.escape(), plain)), speller.quote.close)
    return speller.rules.add(hint if min_length else speller.hint("string"), body)


def _before_closer(language: Dfa, close: str) -> Dfa:
    """The strings that the quote `close` can follow. It must not begin inside one, even to end after it."""
    return language & through_first(from_texts([close])).before(close) if close else language


def _raw(rules: RuleSet, bodies: Dfa, least: int, most: int | None, hint: str) -> Expr:
    """The body of a string that has no escapes."""
    if is_free_text(bodies):
        return bounded_text(rules, bodies, least, most)
    spell = counted if least or most is not None else terminal
    return compact_rules(
        rules, bodies, f"{hint}-text", spell, EMPTY, (least, most), most_added=limits.LENGTH_STATES
    )


def string_literal(value: str, quote: Quote | None) -> Expr:
    """One fixed string, or `NEVER` if this quote cannot write it.

    As serializers write JSON, its characters outside ASCII may also all be escaped, in either letter case.
    """
    quote = quote or Quote("", "", "none")
    if re.search("[\ud800-\udfff]", value):
        return NEVER
    if quote.escapes == "none":
        closes_early = quote.close and (value + quote.close).find(quote.close) < len(value)
        return NEVER if closes_early or "\0" in value else Text(quote.open + value + quote.close)
    pieces = re.split(f"([\0-\x1f\\\\'\"{re.escape(quote.close[:1])}])", value)
    spellings = {special: usual_spelling(charset.of(special), quote) for special in set(pieces[1::2])}
    ways = [pieces]
    if quote.escapes == "json" and not value.isascii():
        ways += [[_in_ascii(piece, digits) for piece in pieces] for digits in ("04x", "04X")]
    bodies = (seq(*(spellings.get(piece, piece) for piece in way if piece)) for way in ways)
    return seq(quote.open, alt(*bodies), quote.close)


def _in_ascii(text: str, digits: str) -> str:
    r"""The text with all outside ASCII as `\u` escapes, whose `digits` are in this format."""
    units = memoryview(text.encode("utf-16")).cast("H")[1:]  # The first is the byte order mark.
    return "".join(chr(unit) if unit < 0x80 else f"\\u{unit:{digits}}" for unit in units)
