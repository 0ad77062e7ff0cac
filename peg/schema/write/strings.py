"""Rules for whole strings, quotes included."""

import re

from peg.automata import ANYTHING, Dfa, concat, containing, from_texts, through_first
from peg.base import charset
from peg.base.expressions import EMPTY, NEVER, Expr, Text, alt, repeat, seq
from peg.dialect import Quote
from peg.gbnf.from_automaton import compact_rules, rules_from
from peg.gbnf.ruleset import RuleSet
from peg.schema.write.string_characters import Speller, terminal, usual_spelling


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
        return rules.add(
            hint, seq(quote.open, _raw(rules, quote.close, language, min_length, max_length, hint))
        )
    speller = Speller(rules, quote)
    if language == ANYTHING and max_length is None:
        return _unbounded(speller, min_length, hint)
    lengths = (min_length, max_length)
    body = compact_rules(rules, language, f"{hint}-text", speller, Text(quote.close), lengths)
    return rules.add(hint, seq(quote.open, body))


def _unbounded(speller: Speller, min_length: int, hint: str) -> Expr:
    """Runs of plain characters between escapes: the one shape that is fast in every engine."""
    required = repeat(speller(charset.EVERYTHING), min_length, min_length) if min_length else EMPTY
    plain = repeat(speller.plain())
    body = seq(speller.quote.open, required, plain, repeat(seq(speller.escape(), plain)), speller.quote.close)
    return speller.rules.add(hint if min_length else speller.hint("string"), body)


def _raw(rules: RuleSet, close: str, language: Dfa, least: int, most: int | None, hint: str) -> Expr:
    """A body without escapes, and `close`."""
    closer, hint = from_texts([close]), f"{hint}-text"
    if len(close) <= 1:
        bodies = language - containing(closer) if close else language
        return compact_rules(rules, bodies, hint, terminal, Text(close), (least, most))
    # A longer closer can overlap the end of the body, so one automaton reads both.
    if (language, least, most) == (ANYTHING, 0, None):
        return rules_from(rules, through_first(closer), "raw-string")
    lengths = (least + len(close), None if most is None else most + len(close))
    return compact_rules(
        rules, concat(language, closer) & through_first(closer), hint, terminal, EMPTY, lengths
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
    units = memoryview(text.encode("utf-16")).cast("H")[1:]  # The first is the byte order mark.
    return "".join(chr(unit) if unit < 0x80 else f"\\u{unit:{digits}}" for unit in units)
