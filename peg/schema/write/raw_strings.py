"""Strings without quotes or escapes, which must not hold what a parser would take for their end."""

from collections.abc import Iterable

from peg import limits
from peg.automata import ANYTHING, Dfa, concat, containing, from_expression, from_texts, of_length
from peg.automata.budget import CACHED, remembered
from peg.base import charset
from peg.base.expressions import NEVER, Expr, alt, one_of, repeat, seq
from peg.dialect import RawValue
from peg.gbnf.from_automaton import rules_from
from peg.schema.normal.shapes import String
from peg.schema.write.scalars import unwritable
from peg.schema.write.strings import string_literal
from peg.schema.write.values import Values

_SPACE = repeat(one_of(charset.of(" \t\n\r")))


def raw_string(values: Values, raw: RawValue, end: Dfa | None, shape: String, safe: Dfa, hint: str) -> Expr:
    """One of the `safe` strings, and what comes after it. `end` is a closer with what shows it to be one."""
    closer, safe = raw.after.strip() or raw.after, safe & _allowed(raw)
    padding, _, rest = raw.after.partition(closer) if closer else ("", "", "")
    # A count of characters multiplies the states, and a short text seldom holds markup.
    is_counted = shape.values is None and 0 < (shape.max or 0) * len(closer) <= limits.AUTOMATON_STATES
    closed = _closed(closer, None if is_counted else end)
    if safe == ANYTHING and shape.is_unlimited and closer:
        return seq(rules_from(values.rules, closed, "raw-text"), rest)
    bodies = _before(closed, padding + closer)
    if shape.values is None:
        return seq(values.scalars.bare(shape, hint, safe & bodies), raw.after)
    texts = []
    for text in filter(safe.accepts, shape.values):
        values.normal.budget.spend(2 + len(text) // 2)
        texts.append(string_literal(text, None) if bodies.accepts(text) else NEVER)
        if texts[-1] == NEVER:
            raise unwritable(text, shape)
    return seq(alt(*texts), raw.after)


@remembered(CACHED)
def _closed(closer: str, end: Dfa | None) -> Dfa:
    """Text through a closer, in which no `end` can begin before that, whatever follows."""
    if not closer:
        return ANYTHING
    last = from_texts([closer])
    end = end or last
    earlier = concat(containing(end), of_length(1, None))
    overlapping = concat(ANYTHING, end.prefixes() & of_length(len(closer) + 1, None))
    return concat(ANYTHING, last) - earlier - overlapping


_before = remembered(CACHED)(Dfa.before)


def _allowed(raw: RawValue) -> Dfa:
    if not raw.not_first and not raw.never:
        return ANYTHING
    first = seq(_SPACE if raw.never else "", one_of(charset.of(raw.not_first)))
    return without(raw.never) - concat(from_expression(first), ANYTHING)


def without(texts: Iterable[str]) -> Dfa:
    """The strings that hold none of these, whatever whitespace stands between their words."""
    spaced = (seq(*[part for word in text.split() for part in (_SPACE, word)][1:]) for text in texts)
    return ~containing(from_expression(alt(*spaced)))
