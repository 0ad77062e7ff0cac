"""Random schemas against `jsonschema`, and hostile ones against the limits."""

import contextlib
import json
import random

import pytest
from jsonschema import Draft202012Validator

import peg
from peg import limits
from peg.errors import SchemaError
from peg.schema.normal.keywords import OWN_KEYWORDS
from peg.schema.typing.value_types import ValueType
from tests.peg.schema.random_schemas import SCALARS, key_orders, random_schema, random_value
from tests.support.hostile_schemas import HOSTILE, record, wide


def cases(seed):
    rng = random.Random(seed)
    for _ in range(60):
        schema = random_schema(rng)
        yield schema, Draft202012Validator(schema), SCALARS + [random_value(rng) for _ in range(30)]


def accepts(grammar, value):
    return grammar.accepts(json.dumps(value, ensure_ascii=False))


@pytest.mark.parametrize("seed", range(3))
def test_an_open_grammar_accepts_each_valid_value_in_some_order(seed):
    for schema, judge, values in cases(seed):
        valid = list(filter(judge.is_valid, values))
        try:
            grammar = peg.Grammar.from_schema(schema, closed=False)
        except SchemaError:
            assert not valid, schema
        else:
            assert all(any(accepts(grammar, each) for each in key_orders(value)) for value in valid), schema


@pytest.mark.parametrize("closed", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_a_grammar_without_warnings_accepts_only_valid_values(seed, closed):
    rng, exact = random.Random(seed), 0
    for schema, judge, values in cases(seed):
        with contextlib.suppress(SchemaError):
            if not (grammar := peg.Grammar.from_schema(schema, closed=closed)).warnings:
                exact += 1
                samples = [json.loads(grammar.sample(rng), parse_float=finite) for _ in range(3)]
                accepted = [value for value in values if accepts(grammar, value)]
                assert all(map(judge.is_valid, samples + accepted)), schema
    assert exact > 40


def assert_can_be_typed(schema):
    expected = ValueType.of(schema)
    assert not any(expected.member(key).kinds.is_empty for key in [None, *expected.declared])


def finite(text):
    return max(-1e308, min(float(text), 1e308))


def test_keywords_of_the_wrong_type_are_errors_or_harmless():
    combining = ["$ref", "$id", "$schema", "allOf", "oneOf", "not", "if", "dependencies", "discriminator"]
    junk = [
        None,
        True,
        -1,
        0.5,
        float("nan"),
        "",
        "(",
        "#/x",
        [],
        [[]],
        [None],
        {},
        {"a": 1},
        {1: {}},
        b"",
        {2},
    ]
    rng = random.Random(0)
    for keyword in sorted(OWN_KEYWORDS) + combining:
        for value in junk:
            inner = {keyword: value, rng.choice(combining): rng.choice([None, None, *junk])}
            for schema in inner, record(a=inner):
                assert_can_be_typed(schema)
                with contextlib.suppress(SchemaError):
                    assert peg.Grammar.from_schema(schema).text


@pytest.fixture
def small_budget(monkeypatch):
    """A tenth of the real one, which `benchmarks.schemas` times."""
    for limit in "SCHEMA_STEPS", "SCHEMA_AUTOMATON_STEPS":
        monkeypatch.setattr(limits, limit, getattr(limits, limit) // 10)


@pytest.mark.usefixtures("small_budget")
@pytest.mark.parametrize("name", HOSTILE)
def test_a_hostile_schema_compiles_or_is_refused_with_a_pointer(name):
    schema = HOSTILE[name]()
    assert_can_be_typed(schema)
    try:
        outcome = peg.Grammar.from_schema(schema, closed=False).text
    except peg.Error as error:
        outcome = str(error)
    assert outcome.startswith(("root ::=", "#"))


@pytest.mark.parametrize("name", ["properties double", "anyOf doubles", "allOf doubles", "merges double"])
def test_references_that_double_at_each_level_give_a_small_grammar(name):
    assert len(peg.Grammar.from_schema(HOSTILE[name]()).text) < 50_000


def test_costly_patterns_end_in_the_same_warnings_whatever_was_compiled_before():
    schema = wide(50, lambda n: {"pattern": f"^(.*b.{{11}}|{n}|.*)$"})
    schema["properties"]["cheap"] = {"type": "string", "pattern": "^x$"}
    first, again = (peg.Grammar.from_schema(schema) for _ in range(2))
    assert 0 < len(first.warnings) < 50
    assert (first.text, first.warnings) == (again.text, again.warnings)
    assert not accepts(first, {"cheap": "y"})
    assert not peg.Grammar.from_schema(record(a=schema["properties"]["k49"])).warnings
