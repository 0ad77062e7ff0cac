"""Writes strings, numbers, booleans and null, as a dialect spells them."""

import json
import operator
from collections.abc import Callable, Iterator
from contextlib import suppress
from decimal import Decimal
from functools import partial, reduce

from attrs import evolve

from peg import limits
from peg.automata import ANYTHING, NOTHING, Dfa, from_expression, from_pattern, from_texts, length_range
from peg.base import charset
from peg.base.expressions import EMPTY, NEVER, Chars, Expr, alt, optional, repeat, seq
from peg.dialect import Dialect, Quote
from peg.errors import LimitError, SchemaError
from peg.gbnf.from_automaton import compact_rules
from peg.gbnf.ruleset import RuleSet
from peg.schema.budget import SchemaBudget
from peg.schema.normal.shapes import ONE, Boolean, Number, String, ValueShape, countable, decimal
from peg.schema.write.numbers import multiple_automaton, number_automaton, spellings_of
from peg.schema.write.strings import loose_bounds, string_literal, string_rules

_DIGIT = Chars(charset.of("0123456789"))
_SIGN = optional(seq("-"))
_FIRST_DIGIT = Chars(charset.of("123456789"))
_DECIMAL = seq(_SIGN, alt("0", seq(_FIRST_DIGIT, repeat(_DIGIT))), optional(seq(".", repeat(_DIGIT, 1))))
_EXPONENT = seq(Chars(charset.of("eE")), optional(Chars(charset.of("+-"))), repeat(_DIGIT, 1, 4))
_POINT_ZERO = optional(seq(".0"))

_TOO_LARGE = "its automaton would be too large"
_COUNTED_IN_PART = "a raw string is counted only until a character that a marker or its pattern looks for"
_LANGUAGE_KEYWORDS = ("pattern", "format", "not", "oneOf", "if")


class Scalars:
    """Writes the shapes that have no values inside them.

    With `plain_numbers`, an integer is digits only, and a constant is spelled as in its schema. Without it,
    `1.0` is an integer too, as the specification says.
    """

    def __init__(
        self,
        rules: RuleSet,
        dialect: Dialect,
        budget: SchemaBudget,
        warn: Callable[..., None],
        *,
        plain_numbers: bool,
    ) -> None:
        self._rules = rules
        self._dialect = dialect
        self._budget = budget
        self._warn = warn
        self._plain_numbers = plain_numbers

    def write(self, shape: ValueShape, hint: str) -> Expr:
        if isinstance(shape, String):
            return self.quoted(shape, hint)
        if isinstance(shape, Number):
            return self._number(shape, hint)
        if not isinstance(shape, Boolean):
            return alt(*self._dialect.null)
        words = alt(
            *(word for v in shape.values for word in (self._dialect.true if v else self._dialect.false))
        )
        return self._rules.add("boolean", words) if len(shape.values) > 1 else words

    def quoted(self, shape: String, hint: str, within: Dfa = ANYTHING) -> Expr:
        """The strings of a shape that are in the language `within`, between any of the quotes."""
        if shape.values is not None:
            return alt(*(self.literal(value, shape) for value in shape.values if within.accepts(value)))
        return alt(*(self.string(shape, quote, hint, within) for quote in self._dialect.quotes))

    def bare(self, shape: String, hint: str, within: Dfa) -> Expr:
        """The strings of a shape that are in the language `within`, without quotes."""
        if shape.values is not None:
            return alt(*filter(within.accepts, shape.values))
        return self.string(shape, None, hint, within)

    def literal(self, text: str, owner: ValueShape) -> Expr:
        """One fixed string. If no quote can write it, the error points to the shape `owner`."""
        self._budget.spend(2 + len(text) // 2)
        written = alt(*(string_literal(text, quote) for quote in self._dialect.quotes))
        if written == NEVER:
            raise unwritable(text, owner)
        return written

    def string(self, shape: String, quote: Quote | None, hint: str, within: Dfa = ANYTHING) -> Expr:
        """The strings of a shape that are in the language `within`, between one kind of quote.

        If the automaton is too large, limits of the shape are given up with a warning, but never `within`.
        """
        shape = countable(shape)
        for simpler, dropped in _ever_simpler(shape):
            try:
                language = reduce(operator.and_, simpler.patterns + simpler.formats, within)
                language -= from_texts(simpler.excluded) if simpler.excluded else NOTHING
                limit = None if language == ANYTHING else language
                if limit and simpler.max and self._budget.is_low:
                    continue
                string = self._rules.apart(string_rules, quote, limit, simpler.min, simpler.max, hint=hint)
            except LimitError:
                continue
            self._warn(*shape.gaps, *(shape.gaps_for(dropped, _TOO_LARGE) if dropped else ()))
            for keyword in loose_bounds(quote, language, simpler.min, simpler.max):
                self._warn(*shape.gaps_for((keyword,), _COUNTED_IN_PART))
            return string
        raise LimitError("the keys or strings allowed here need too large an automaton")

    def _number(self, shape: Number, hint: str) -> Expr:
        if shape.values is not None:
            return alt(*(self._constant(value) for value in shape.values))
        is_integer = ONE in shape.steps
        written = None
        if shape.low or shape.high or shape.excluded or shape.avoided_steps or len(shape.steps) > is_integer:
            try:
                spellings = self._spellings(shape)
                most = (
                    length_range(spellings)[0] + limits.MULTIPLE_LENGTH if spellings.has_long_cycle else None
                )
                written = self._rules.apart(_number_rules, spellings, most, hint=hint)
            except LimitError:
                self._warn(*shape.gaps_for((), _TOO_LARGE))
        if is_integer:
            return seq(written or self._whole(), EMPTY if self._plain_numbers else _POINT_ZERO)
        fraction = optional(seq(".", _DIGIT, _run(self._rules, _DIGIT)))
        return written or self._rules.add("number", seq(self._whole(), fraction, optional(_EXPONENT)))

    def _whole(self) -> Expr:
        return self._rules.add("integer", seq(_SIGN, alt("0", seq(_FIRST_DIGIT, _run(self._rules, _DIGIT)))))

    def _constant(self, value: float) -> Expr:
        self._budget.spend(2)
        if self._plain_numbers or value != int(value):
            return seq(json.dumps(value))
        return alt(seq(str(int(value)), _POINT_ZERO), json.dumps(value) if abs(value) >= 1e16 else NEVER)

    def _spellings(self, shape: Number) -> Dfa:
        """The automaton for the spellings of the numbers within all the limits of a shape."""
        language = number_automaton(
            integer=ONE in shape.steps,
            minimum=shape.low.value if shape.low else None,
            maximum=shape.high.value if shape.high else None,
            exclusive_minimum=bool(shape.low and shape.low.exclusive),
            exclusive_maximum=bool(shape.high and shape.high.exclusive),
        )
        for value in sorted(shape.excluded):
            language -= spellings_of(decimal(value))
        for step in shape.steps:
            if step != ONE:
                language = self._stepped(language, operator.and_, step, shape)
        for step in shape.avoided_steps:
            language = self._stepped(language, _without_multiples, step, shape)
        return language

    def _stepped(
        self, language: Dfa, combine: Callable[[Dfa, Dfa], Dfa], step: Decimal, shape: Number
    ) -> Dfa:
        """Combines the language with the multiples of `step`, or warns if their automaton is too large."""
        with suppress(LimitError):
            if multiples := multiple_automaton(step):
                return combine(language, multiples)
        self._warn(*shape.gaps_for(("multipleOf", "not", "oneOf", "if"), _TOO_LARGE))
        return language


def _number_rules(rules: RuleSet, spellings: Dfa, most: int | None, hint: str) -> Expr:
    """The spellings that have at most so many characters."""
    return compact_rules(rules, spellings, hint, lengths=(0, most), loop=partial(_run, rules))


def _run(rules: RuleSet, digit: Expr) -> Expr:
    """The digits that may follow a first one. Engines expand a count into rules, so it is shared."""
    return rules.add("digits", repeat(digit, 0, limits.WRITTEN_DIGITS - 1))


def unwritable(text: str, owner: ValueShape) -> SchemaError:
    """The error for a key or a constant that the dialect has no way to spell."""
    places = owner.sources_among(("enum", "const", "properties", "required"))
    return SchemaError(f"{places[0].pointer if places else '#'}: this format cannot write {text[:100]!r}")


def _without_multiples(language: Dfa, multiples: Dfa) -> Dfa:
    """The spellings of a language that are certainly no multiples.

    That is certain only without an exponent, and where reading a float cannot round it to a whole number.
    """
    nearly_whole = from_pattern(r"(?:\d{11}\.|[1-9]\d*\.0{5})\d*[1-9]|\.9{5}|\d{15}\.")
    return (language & from_expression(_DECIMAL)) - nearly_whole - multiples


def _ever_simpler(shape: String) -> Iterator[tuple[String, tuple[str, ...]]]:
    """Yields the shape, and then versions with ever fewer limits, each with the keywords it has lost."""
    yield shape, ()
    dropped: tuple[str, ...] = ()
    if shape.max is not None:
        yield (shape := evolve(shape, max=None)), (dropped := ("maxLength",))
    if shape.min:
        yield (shape := evolve(shape, min=0)), (dropped := (*dropped, "minLength"))
    if shape.patterns or shape.formats or shape.excluded:
        yield String(), (*dropped, *_LANGUAGE_KEYWORDS)
