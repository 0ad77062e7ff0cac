"""Automata over the spellings of JSON numbers.

All of them draw on the same spellings: plain decimals, and exponents after one digit from 1 to 9 and
an optional fraction, as `json.dumps` writes them. No automaton can weigh the others, such as `50e-1`.
"""

import math
from collections.abc import Callable
from decimal import MAX_PREC, Context, Decimal
from functools import reduce
from operator import or_
from typing import TypeAlias

from peg import limits
from peg.automata import NOTHING, Dfa, concat, from_pattern, from_steps, from_texts
from peg.automata.budget import CACHED, check_states, remembered

_REMAINDERS = 12_000
"""The most states that the automaton for a `multipleOf` may have before it is minimized."""

_DIGITS = "0123456789"
_INTEGER = r"^(?:0|[1-9]\d*)$"
_FRACTION = r"^(?:0|[1-9]\d*)\.\d+$"
_PLAIN = f"{_INTEGER}|{_FRACTION}"
_MANTISSA = r"^[1-9](?:\.\d+)?$"

_ZERO, _ONE, _INFINITY = Decimal(0), Decimal(1), Decimal("Infinity")
_FIRST_LARGE = Decimal("1e16")
"""From here on, `json.dumps` writes a float with an exponent."""
_TINY, _HUGE = Decimal("1e-24"), Decimal("1e40")
"""For a bound beyond these, comparing every digit of a plain spelling would take hundreds of rules."""


@remembered(CACHED)
def number_automaton(
    *,
    integer: bool,
    minimum: Decimal | None = None,
    maximum: Decimal | None = None,
    exclusive_minimum: bool = False,
    exclusive_maximum: bool = False,
) -> Dfa:
    """The spellings of the numbers within the bounds, both as written and once they are read as floats.

    With `integer`, they are digits only.
    """
    low = -_INFINITY if minimum is None else minimum
    high = _INFINITY if maximum is None else maximum
    negated_high = high.copy_negate()
    least, most = _least_integer(low, exclusive_minimum), _least_integer(negated_high, exclusive_maximum)
    integers = _signed(_integers, least, most.copy_negate())
    if integer:
        return integers
    least, most = _least_float(low, exclusive_minimum), _least_float(negated_high, exclusive_maximum)
    return integers | _signed(_floats, least, most.copy_negate())


def spellings_of(value: Decimal) -> Dfa:
    """Every spelling of one value."""
    return _signed(_spellings, value, value)


@remembered(CACHED)
def multiple_automaton(step: Decimal) -> Dfa | None:
    """The plain spellings of the multiples of `step`, or None if they need a large automaton."""
    if not _TINY <= step <= _HUGE:
        return None
    _, digits, exponent = step.normalize(Context(prec=MAX_PREC)).as_tuple()
    modulus, places, zeros = int(Decimal((0, digits, 0))), max(0, -int(exponent)), max(0, int(exponent))
    if modulus * (places + 2) > _REMAINDERS:
        return None
    multiples = _multiples(modulus, places)
    if zeros:
        ending = from_pattern(rf"^0{{{zeros}}}(?:\.0+)?$")
        multiples = concat(multiples & from_pattern(_INTEGER), ending) | _between(_PLAIN, _ZERO, _ZERO)
    if len(multiples.edges) > limits.MULTIPLE_STATES:
        return None
    return concat(from_texts(["", "-"]), multiples & from_pattern(_PLAIN))


def _multiples(modulus: int, places: int) -> Dfa:
    """The unsigned plain spellings of the numbers that, times `10 ** places`, `modulus` divides."""

    def read(state: tuple[int, int | None], character: str) -> tuple[int, int | None] | None:
        """A state is the remainder so far, and the number of digits after the point."""
        remainder, decimals = state
        if character == ".":
            return (remainder, 0) if decimals is None else None
        if decimals == places:
            return state if character == "0" else None
        return (10 * remainder + int(character)) % modulus, None if decimals is None else decimals + 1

    def divides(state: tuple[int, int | None]) -> bool:
        return state[0] * pow(10, places - (state[1] or 0), modulus) % modulus == 0

    start: tuple[int, int | None] = (0, None)
    return from_steps(_DIGITS + ".", start, read, divides)


def _least_integer(bound: Decimal, exclusive: bool) -> Decimal:
    """The least integer that meets a lower bound."""
    if not bound.is_finite():
        return bound
    check_states(abs(bound.adjusted()))
    return Decimal(math.floor(bound) + 1 if exclusive else math.ceil(bound))


def _least_float(bound: Decimal, exclusive: bool) -> Decimal:
    """The least value that meets a lower bound, and still does after it is rounded to a float."""
    if not bound.is_finite():
        return bound
    nearest = float(bound)
    written = Decimal(repr(nearest))
    value = bound if written == bound else min(written, Decimal(nearest))
    meets = value > bound if exclusive else value >= bound
    return written if meets else Decimal(repr(math.nextafter(nearest, math.inf)))


def _signed(magnitudes: Callable[[Decimal, Decimal], Dfa], low: Decimal, high: Decimal) -> Dfa:
    """The spellings from `low` to `high`. `magnitudes` gives the unsigned spellings for a range."""
    if low > high or low == _INFINITY or high == -_INFINITY:
        return NOTHING
    positive = magnitudes(max(_ZERO, low), high.copy_abs()) if high >= 0 else NOTHING
    negative = magnitudes(max(_ZERO, high.copy_negate()), low.copy_abs()) if low <= 0 else NOTHING
    return positive | concat(from_texts(["-"]), negative)


def _integers(low: Decimal, high: Decimal) -> Dfa:
    return _plain(_INTEGER, low, high)


def _floats(low: Decimal, high: Decimal) -> Dfa:
    """The unsigned spellings in a range that have a point or an exponent."""
    plain = _plain(_FRACTION, low, high)
    if 1 <= high < _FIRST_LARGE:  # Only what is below 1 is then written with an exponent.
        return plain | (_with_exponent(low, _INFINITY) & from_pattern("[eE]-0*[1-9]"))
    return plain | _with_exponent(low, high)


def _spellings(low: Decimal, high: Decimal) -> Dfa:
    return _between(_PLAIN, low, high) | _with_exponent(low, high)


def _plain(syntax: str, low: Decimal, high: Decimal) -> Dfa:
    """The spellings in range, less those with dozens of digits that come near a tiny or a huge bound."""
    if 0 < low < _TINY < high:
        low = _TINY
    if low < _HUGE < high < _INFINITY:
        return _between(syntax, low, _INFINITY) & from_pattern(rf"^\d{{1,{high.adjusted()}}}(?:\.|$)")
    return _between(syntax, low, high)


def _with_exponent(low: Decimal, high: Decimal) -> Dfa:
    """The unsigned spellings in a range that have an exponent.

    From 2e3 to 5e7, those are the mantissas from 2 with the exponent 3, any with 4 to 6, and up to 5 with 7.
    """
    if low > high or not high:
        return NOTHING
    first = Decimal(low.adjusted()) if low else -_INFINITY
    last = Decimal(high.adjusted()) if high.is_finite() else _INFINITY
    least = _mantissa(low) if low else _ONE
    most = _mantissa(high) if high.is_finite() else _INFINITY
    if first == last:
        return _scientific(least, most, first, last)
    parts = [
        (least, _INFINITY, first, first),
        (_ONE, _INFINITY, first + 1, last - 1),
        (_ONE, most, last, last),
    ]
    return reduce(or_, [_scientific(*part) for part in parts])


def _mantissa(value: Decimal) -> Decimal:
    digits = value.as_tuple().digits
    return Decimal((0, digits, 1 - len(digits)))


@remembered(CACHED)
def _scientific(least: Decimal, most: Decimal, first: Decimal, last: Decimal) -> Dfa:
    """A mantissa from `least` to `most`, with an exponent from `first` to `last`."""
    exponents = _signed(
        lambda low, high: concat(from_pattern("^0*$"), _between(_INTEGER, low, high)), first, last
    )
    exponents |= concat(from_texts(["+"]), exponents & from_pattern(r"^\d"))
    return concat(concat(_between(_MANTISSA, least, most), from_texts("eE")), exponents)


def _between(syntax: str, low: Decimal, high: Decimal) -> Dfa:
    """The unsigned spellings that match the pattern `syntax`, from `low` to `high`."""
    spellings = from_pattern(syntax)
    if low:
        spellings &= _compared(low, 1)
    return spellings & _compared(high, -1) if high.is_finite() else spellings


_Comparison: TypeAlias = tuple[bool, int, int]
"""A state in comparing a number with a bound.

It says whether the point has been read, how many digits were compared since the start or the point, and
whether those were below (-1), equal to (0) or above (1) the bound's.
"""


@remembered(CACHED)
def _compared(bound: Decimal, side: int) -> Dfa:
    """The unsigned plain spellings that equal `bound`, or are above it (`side` 1) or below it (-1).

    The automaton does not check that a spelling is well formed.
    """
    whole, fraction = _digits(bound)

    def read(state: _Comparison, character: str) -> _Comparison:
        after_point, count, order = state
        if character == ".":
            return state if after_point else (True, 0, order if count == len(whole) else -1)
        digits = fraction if after_point else whole
        if after_point and order:
            return True, 0, order
        if count == len(digits):
            return state if after_point and character == "0" else (True, 0, 1)
        return after_point, count + 1, order or (character > digits[count]) - (character < digits[count])

    def is_on_side(state: _Comparison) -> bool:
        _, count, order = read(state, ".")
        return (order or (-1 if count < len(fraction) else 0)) != -side

    return from_steps(_DIGITS + ".", (False, 0, 0), read, is_on_side)


def _digits(value: Decimal) -> tuple[str, str]:
    """The digits before the point, and those after it without trailing zeros."""
    check_states(abs(value.adjusted()))
    whole, _, fraction = f"{value:f}".partition(".")
    return whole, fraction.rstrip("0")
