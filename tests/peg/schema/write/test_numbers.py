import json
import math
import random
from decimal import Decimal
from fractions import Fraction

import jsonschema
import pytest

from peg.errors import LimitError
from peg.gbnf.from_automaton import compact_rules
from peg.gbnf.ruleset import RuleSet
from peg.grammar import Grammar
from peg.schema.write.numbers import multiple_automaton, number_automaton, spellings_of

BOUNDS = [0, 1, 9, 10, 12, 100, 255, 65535, 0.5, 0.05, 1.25, 99.99, 0.1 + 0.2, 1e-7, 2.5e-9, 1e16, 1.5e20]
EXTREMES = [2**63 - 1, 2**53 + 1, 5e-324, 1e-300, 3.4e38, 1e308, 1.7976931348623157e308]


def grammar_of(dfa):
    rules = RuleSet()
    root = compact_rules(rules, dfa, "number")
    return Grammar.from_rules({"root": root, **rules.rules})


def neighbours(value):
    floats = [float(value), math.nextafter(value, math.inf), math.nextafter(value, -math.inf), value / 3]
    integers = [int(value) + step for step in (-1, 0, 1)] if abs(value) < 1e16 or type(value) is int else []
    return [*filter(math.isfinite, floats), *integers]


@pytest.mark.parametrize("seed", range(120))
def test_bounds_agree_with_jsonschema(seed):
    rng = random.Random(seed)
    choices = BOUNDS + EXTREMES * (seed % 3 == 0)
    low, high = sorted(rng.choice(choices) * rng.choice([1, 1, -1]) for _ in range(2))
    integer, open_low, open_high = (rng.random() < 0.35 for _ in range(3))
    schema, bounds = {}, {}
    if seed % 5:
        schema["exclusiveMinimum" if open_low else "minimum"] = low
        bounds |= {"minimum": Decimal(repr(low)), "exclusive_minimum": open_low}
    if seed % 4:
        schema["exclusiveMaximum" if open_high else "maximum"] = high
        bounds |= {"maximum": Decimal(repr(high)), "exclusive_maximum": open_high}
    dfa, judge = number_automaton(integer=integer, **bounds), jsonschema.Draft202012Validator(schema)

    def is_valid(value):
        return judge.is_valid(value) and (type(value) is int or not integer)

    for value in [near for bound in [low, high, *BOUNDS] for near in neighbours(bound) + neighbours(-bound)]:
        assert dfa.accepts(json.dumps(value)) == is_valid(value), value
    if not dfa.is_empty:
        grammar = grammar_of(dfa)
        for text in (grammar.sample(rng) for _ in range(40)):
            assert is_valid(json.loads(text)), text


@pytest.mark.parametrize("text", ["0." + "0" * 400 + "1", "1e-400", "0." + "9" * 20, "9." + "9" * 20 + "e-1"])
def test_a_spelling_that_rounds_onto_an_exclusive_bound_is_refused(text):
    bounds = {"integer": False, "minimum": Decimal(0), "maximum": Decimal(1)}
    assert float(text) in (0, 1)
    assert number_automaton(**bounds).accepts(text)
    assert not number_automaton(**bounds, exclusive_minimum=True, exclusive_maximum=True).accepts(text)


def test_the_float_beside_an_exclusive_bound_that_is_no_float():
    dfa = number_automaton(integer=False, maximum=Decimal(2**53 + 1), exclusive_maximum=True)
    assert dfa.accepts(repr(2.0**53))
    assert not dfa.accepts(repr(2.0**53 + 2))


@pytest.mark.parametrize("text", ["", "-", "01", "1.", ".5", "+1", "1e", "1e+-1", "1.2.3", "--1"])
def test_only_json_spellings(text):
    assert not number_automaton(integer=False).accepts(text)


@pytest.mark.parametrize("bound", ["1e308", "1.7976931348623157e308", str(2**63)])
def test_wide_bounds_give_small_grammars(bound):
    dfa = number_automaton(integer=False, minimum=Decimal(f"-{bound}"), maximum=Decimal(bound))
    assert len(grammar_of(dfa).text) < 5000


def test_an_absurd_bound_is_an_error():
    with pytest.raises(LimitError):
        number_automaton(integer=True, maximum=Decimal("1e999999999"))


@pytest.mark.parametrize(
    "step",
    [
        "1",
        "2",
        "7",
        "10",
        "60000",
        "1e6",
        "0.01",
        "0.25",
        "1.5",
        "1e-8",
        pytest.param("2.125", marks=pytest.mark.slow),
    ],
)
def test_multiples(step):
    dfa = multiple_automaton(Decimal(step))
    for value in (Decimal(step) * n / parts for n in range(-30, 130) for parts in (1, 4, 10)):
        for text in (f"{value:f}", f"{value:.12f}"):
            assert dfa.accepts(text) == (Fraction(text) % Fraction(step) == 0), text
    assert not any(map(dfa.accepts, ["", "00", "0.", "-"]))


@pytest.mark.parametrize("step", ["997", "0.123456789", "1e-300", "1e300"])
def test_a_step_that_needs_many_states_has_no_automaton(step):
    assert multiple_automaton(Decimal(step)) is None


@pytest.mark.parametrize("value", ["0", "5", "-12.5", "1e-7", "1.5e20"])
def test_spellings_of_one_value(value):
    dfa, value = spellings_of(Decimal(value)), Decimal(value)
    assert all(map(dfa.accepts, [f"{value:f}", f"{value:.9f}", json.dumps(float(value))]))
    grammar, rng = grammar_of(dfa), random.Random(0)
    assert {Decimal(grammar.sample(rng)) for _ in range(50)} == {value}
