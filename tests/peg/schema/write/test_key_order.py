"""The orders in which keys may come, judged by `jsonschema`, and the bounds on what is no string."""

import itertools
import json
import random

import pytest
from jsonschema import Draft202012Validator

from peg import Arena, Builder, Grammar, limits
from tests.support.hostile_schemas import wide

INTEGER = {"type": "integer"}


def written(keys):
    return "{" + ", ".join(f'"{key}": 1' for key in keys) + "}"


@pytest.mark.parametrize("closed", [True, False])
@pytest.mark.parametrize("required", [[], ["k1"], ["k0", "k2"]])
def test_a_few_keys_come_in_any_order_and_none_twice(required, closed):
    schema = wide(3, lambda n: INTEGER, required=required)
    grammar = Grammar.from_schema(schema, closed=closed, any_order=True)
    for size in range(5):
        for keys in itertools.product(["k0", "k1", "k2", "other"], repeat=size):
            declared = [key for key in keys if key != "other"]
            is_valid = len(set(declared)) == len(declared) and set(required) <= set(keys)
            assert grammar.accepts(written(keys)) == (is_valid and not (closed and "other" in keys))


@pytest.mark.parametrize("counts", [{"minProperties": 2}, {"maxProperties": 2}, {"maxProperties": 0}])
def test_keys_that_are_counted_come_in_any_order_before_undeclared_ones(counts):
    schema = wide(3, lambda n: INTEGER, **counts)
    grammar, judge = Grammar.from_schema(schema, closed=False), Draft202012Validator(schema)
    for size, others in itertools.product(range(4), ([], ["x"], ["x", "y"])):
        for keys in itertools.permutations(schema["properties"], size):
            text = written([*keys, *others])
            assert grammar.accepts(text) == judge.is_valid(json.loads(text))


@pytest.mark.parametrize(
    ("size", "required"), [(6, 6), (7, 0), (9, 1), (15, 6), pytest.param(200, 3, marks=pytest.mark.slow)]
)
def test_whatever_was_written_each_other_key_can_still_come(size, required):
    keys, rng = [f"k{n}" for n in range(size)], random.Random(size)
    grammar = Grammar.from_schema(wide(size, lambda n: INTEGER, required=keys[:required]), any_order=True)
    for _ in range(60):
        some = rng.sample(keys, rng.choice([size, size - 1, rng.randrange(size)]))
        assert grammar.accepts(written(some)) == set(keys[:required]).issubset(some)
    assert not grammar.accepts(written([*keys, *keys[-1:] * size]))
    assert not required or not grammar.accepts(written([*keys, keys[0]]))


def test_many_required_keys_come_as_declared_as_listed_or_sorted():
    declared, listed = "gAfbedc", "cdebfAg"[::2] + "cdebfAg"[1::2]
    schema = {"properties": dict.fromkeys(declared + "z", INTEGER), "required": [*listed]}
    grammar = Grammar.from_schema(schema, any_order=True)
    for order in (declared, listed, "Abcdefg"):
        assert all(grammar.accepts(written(order[:place] + "z" + order[place:])) for place in range(8))
        assert not grammar.accepts(written(order[1:]))


def test_many_counted_keys_keep_their_order_with_a_warning():
    grammar = Grammar.from_schema(wide(8, lambda n: INTEGER, minProperties=3), any_order=True)
    assert grammar.warnings == ("#/minProperties: so many keys can be counted only in the schema's order",)
    assert grammar.accepts(written(["k0", "k3", "k7"])) and not grammar.accepts(written(["k0"] * 3))


@pytest.mark.parametrize(
    ("options", "is_free"),
    [
        ({}, False),
        ({"any_order": True}, True),
        ({"closed": False}, True),
        ({"closed": False, "any_order": False}, False),
    ],
)
def test_the_order_is_an_option(options, is_free):
    assert (
        Grammar.from_schema(wide(2, lambda n: INTEGER), **options).accepts(written(["k1", "k0"])) == is_free
    )


def test_a_definition_keeps_the_option_in_its_document():
    p = Builder()
    document = p.build(p.schema(p.json(), wide(2, lambda n: INTEGER), any_order=True)).to_json()
    assert json.loads(document)["version"] == 2
    assert Arena.from_json(document).grammar().accepts(written(["k1", "k0"]))


@pytest.mark.parametrize(
    "limit",
    [
        {},
        {"minimum": 0},
        {"exclusiveMaximum": 0.5},
        {"multipleOf": 7},
        {"multipleOf": 0.01},
        {"not": {"const": 3}},
    ],
)
@pytest.mark.parametrize("kind", ["integer", "number"])
def test_digits_are_bounded(kind, limit):
    grammar = Grammar.from_schema({"type": kind, **limit})
    assert grammar.accepts("-70000000000000000000") or grammar.accepts("70000000000000000000")
    for form, digits in itertools.product(["7{}", "-7{}", "0.{}", "7.{}", "7e{}", "7e-{}"], ["0", "7", "70"]):
        assert not grammar.accepts(form.format(digits * 3 * limits.WRITTEN_DIGITS))


def test_the_numbers_of_real_use_fit():
    grammar = Grammar.from_schema({"type": "number", "minimum": -1})
    assert all(
        grammar.accepts(json.dumps(value)) for value in (2**256, 5e-324, 1.7976931348623157e308, 0.1 + 0.2)
    )


@pytest.mark.parametrize("schema", [True, {"additionalProperties": INTEGER}, {"minProperties": 2}])
def test_undeclared_members_are_bounded(schema):
    grammar = Grammar.from_schema(schema)
    assert grammar.accepts(written(range(limits.UNDECLARED_MEMBERS)))
    assert not grammar.accepts(written(range(limits.UNDECLARED_MEMBERS + 3)))
