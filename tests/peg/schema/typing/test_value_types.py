"""The types that a parser, a grammar, the notes and the repairs are all told."""

import json
import random
import subprocess
import sys
from unittest.mock import patch

import pytest
from jsonschema import Draft202012Validator

import peg
import peg.automata
from peg.schema.typing.kinds import EVERYTHING, Kinds
from peg.schema.typing.value_types import SimpleArguments, ValueType
from tests.peg.schema.random_schemas import KEYS, SCALARS, TYPES, random_schema, random_value
from tests.support import ROOT
from tests.support.hostile_schemas import record, ref

STRING, INTEGER = {"type": "string"}, {"type": "integer"}
DAYS, CITY = {"properties": {"days": INTEGER}}, {"properties": {"city": STRING}}
DRAFT_7 = {"$schema": "http://json-schema.org/draft-07/schema#"}


def kinds(*types, constants=()):
    return Kinds(frozenset(types), constants)


@pytest.mark.parametrize(
    ("schema", "expected"),
    [
        ({"type": ["string", "null"]}, kinds("string", "null")),
        ({**INTEGER, "nullable": True}, kinds("integer", "null")),
        ({"enum": ["é", 1, None]}, kinds(constants=('"é"', "1", "null"))),
        ({**STRING, "enum": ["a", 1]}, kinds(constants=('"a"',))),
        ({"anyOf": [ref("n"), {"const": "a"}, {"const": 1}]}, kinds("number", constants=('"a"',))),
        ({"allOf": [ref("n"), INTEGER]}, kinds("integer")),
        ({"items": INTEGER}, EVERYTHING),
        (ref("missing"), EVERYTHING),
        (False, EVERYTHING),
    ],
)
def test_the_kinds_of_an_argument(schema, expected):
    assert ValueType.of(record(a=schema) | {"$defs": {"n": {"type": "number"}}}).member("a").kinds == expected


@pytest.mark.parametrize("is_nested", [False, True])
@pytest.mark.parametrize(
    ("schema", "expected"),
    [
        ({"anyOf": [DAYS, CITY]}, kinds("integer")),
        ({"oneOf": [DAYS, record(days=STRING)]}, kinds("integer", "string")),
        ({"anyOf": [DAYS, {**CITY, "additionalProperties": STRING}]}, kinds("integer", "string")),
        ({"anyOf": [DAYS, {"type": "object"}]}, EVERYTHING),
        ({"anyOf": [DAYS, record(days=STRING) | STRING]}, kinds("integer")),
        ({"properties": {"days": {}}, "anyOf": [DAYS, CITY]}, EVERYTHING),
        ({**CITY, "anyOf": [DAYS, {"required": ["city"]}]}, kinds("integer")),
        ({"allOf": [DAYS, {**CITY, "additionalProperties": False}]}, kinds("integer")),
        ({"allOf": [record(days={}), {"additionalProperties": INTEGER}]}, kinds("integer")),
        ({"patternProperties": {"^d": INTEGER}}, kinds("integer")),
        ({"patternProperties": {"^d": INTEGER}, "additionalProperties": STRING}, kinds("integer", "string")),
        ({"enum": [{"days": 1}, {"days": "1"}]}, kinds(constants=("1", '"1"'))),
    ],
)
def test_the_kinds_of_a_key_in_combined_objects(schema, expected, is_nested):
    found = ValueType.of(record(a=schema)).member("a") if is_nested else ValueType.of(schema)
    assert found.kinds_of_member("days") == expected


def test_keys_are_typed_in_a_union_that_is_too_large_for_branches():
    found = ValueType.of({"oneOf": [record(**{f"k{n}": INTEGER}) for n in range(1_000)]})
    assert (found.branches, found.kinds_of_member("k999")) == ([], kinds("integer"))


def test_an_old_draft_ignores_the_keywords_beside_a_reference():
    schema = {**ref("d"), "$defs": {"d": DAYS}, **record(days=STRING, city=STRING)}
    assert ValueType.of(schema).member("city").kinds == kinds("string")
    old = ValueType.of(schema | DRAFT_7)
    assert (old.member("days").kinds, old.member("city").kinds) == (kinds("integer"), EVERYTHING)
    assert not old.required
    assert not old.refuses("city")


def test_a_recursive_schema_has_finitely_many_types():
    inner = ValueType.of(record(next={"$ref": "#"})).member("next")
    assert inner.member("next") is inner


def test_the_order_of_asking_changes_nothing_when_the_steps_run_out():
    schema = record(**{f"k{n}": ref("e") for n in range(20)}) | {"$defs": {"e": {"enum": [*range(300)]}}}
    keys, first, second = [*schema["properties"]], ValueType.of(schema, 3_000), ValueType.of(schema, 3_000)
    forward = [first.member(key).kinds for key in keys]
    assert forward == [second.member(key).kinds for key in reversed(keys)][::-1]
    assert forward[0] != forward[-1] == EVERYTHING


def test_kinds_allow_every_valid_value():
    rng = random.Random(0)
    for _ in range(300):
        inner = random_schema(rng)
        schema = record(a=inner) | {"$defs": inner["$defs"]}
        found, judge = ValueType.of(schema).member("a").kinds, Draft202012Validator(schema)
        valid = [v for v in [*SCALARS, random_value(rng), random_value(rng)] if judge.is_valid({"a": v})]
        assert all(found.allows(json.dumps(value, ensure_ascii=False)) for value in valid), schema


def random_object(rng):
    def value():
        return rng.choice([{}, {"const": rng.choice(SCALARS)}, *[{"type": rng.choice(TYPES)}] * 6])

    extras = {
        "required": rng.sample(KEYS, 1),
        "additionalProperties": rng.choice([False, False, value()]),
        "patternProperties": {"^a": value()},
    }
    properties = {key: value() for key in rng.sample(KEYS, rng.randrange(4))}
    return {"type": "object", "properties": properties} | {
        k: v for k, v in extras.items() if rng.random() < 0.3
    }


@pytest.mark.parametrize("union", ["anyOf", "oneOf"])
def test_members_of_unions_allow_all_that_the_grammar_writes(union):
    rng = random.Random(0)
    for _ in range(100):
        schema = rng.choice([{}, random_object(rng)]) | {
            union: [random_object(rng) for _ in range(rng.randint(2, 3))]
        }
        try:
            grammar = peg.Grammar.from_schema(schema)
        except peg.Error:
            continue
        found = ValueType.of(schema)
        values = [
            {key: random_value(rng, 1) for key in rng.sample(KEYS, rng.randint(1, 2))} for _ in range(40)
        ]
        for value in values:
            if grammar.accepts(json.dumps(value, ensure_ascii=False)):
                assert found.fits(value), (schema, value)


def test_the_fast_path_agrees_with_the_general_one():
    rng, taken = random.Random(0), 0
    for _ in range(1_000):
        schema = random_object(rng) | rng.choice([{}, random_schema(rng)])
        if simple := SimpleArguments.of(schema):
            general, taken = ValueType.of(schema), taken + 1
            assert ({*simple.declared}, [*simple.branches]) == (general.declared, general.branches), schema
            for key in [*KEYS, "other", None]:
                assert simple.kinds_of_member(key) == general.kinds_of_member(key), schema
                for value in ({key: member} for member in [*SCALARS, [], {}]):
                    assert general.fits(value) or not simple.fits(value), (schema, value)
    assert taken > 150


def test_a_parser_loads_neither_the_normal_form_nor_the_writer():
    program = """
import sys, chat_formats
tools = [{"name": "f", "parameters": {"anyOf": [{"properties": {"a": {"type": "integer"}}}, {}]}}]
reply = "<tool_call>\\n<function=f>\\n<parameter=a>\\n1\\n</parameter>\\n</function>\\n</tool_call>"
message = chat_formats.get("qwen3-coder").parser(tools, mend=True).parse(reply)
assert message.tool_calls and not message.notes
print(*(name for name in sys.modules if name.startswith(("peg.schema.normal", "peg.schema.write"))))
"""
    assert subprocess.check_output([sys.executable, "-c", program], cwd=ROOT).strip() == b""


@pytest.mark.parametrize(("key", "is_valid"), [("n_1", False), ("label", True)])
def test_a_pattern_types_only_the_keys_that_it_matches(key, is_valid):
    schema, value = {"patternProperties": {"^n_": INTEGER}}, {key: "3"}
    assert Draft202012Validator(schema).is_valid(value) == is_valid
    assert ValueType.of(schema).fits(value) == is_valid


@pytest.mark.parametrize(
    ("schema", "is_valid"),
    [
        ({"oneOf": [DAYS, CITY]}, True),
        ({"anyOf": [DAYS, {**CITY, "dependentRequired": {"city": ["days"]}}]}, True),
        ({"oneOf": [{**DAYS, "required": ["days"]}, {**CITY, "required": ["city"]}]}, False),
    ],
)
def test_a_key_that_the_grammar_has_to_write_in_another_branch_needs_no_repair(schema, is_valid):
    text = '{"city": "Oslo", "days": "3"}'
    assert peg.Grammar.from_schema(schema).accepts(text) == is_valid
    assert ValueType.of(schema).fits(json.loads(text)) == is_valid


def test_the_patterns_of_a_document_share_one_allowance():
    costly = {f"p{n}": {"patternProperties": {f"{n}a.{{12}}$": INTEGER}} for n in range(300)}
    with patch("peg.automata.from_pattern", wraps=peg.automata.from_pattern) as compiled:
        assert ValueType.of(record(**costly)).fits({key: {"k": "1"} for key in costly})
    assert compiled.call_count < 10
