"""Schemas in the spellings of models."""

import ast
import itertools
import random

import pytest
from attrs import evolve
from jsonschema import Draft202012Validator

from peg import Grammar, limits
from peg.dialect import NOT_IN_BARE_KEY, PYTHON, Arguments, Dialect, Quote
from peg.errors import SchemaError
from peg.gbnf.ruleset import RuleSet
from peg.schema import emit_schema
from tests.support.hostile_schemas import record, wide

TAGS = Dialect(arguments=Arguments("<p=", ">\n", "\n</p>\n", not_in_key="<>", raw=True))
MARKED = Dialect(
    arguments=Arguments("<p=", " json>", "</p>", not_in_key="<>", raw=True, before_string=" text>")
)
CALL = evolve(PYTHON, arguments=Arguments(separator=", ", not_in_key="=,() "))
BARE = Dialect(
    quotes=(Quote("<q>", "<q>", "none"),),
    bare_keys=True,
    sorted_keys=True,
    spaces=False,
    arguments=Arguments(before_value=":", separator=",", not_in_key=NOT_IN_BARE_KEY),
)
INTEGER, STRING = {"type": "integer"}, {"type": "string"}


def grammar_of(schema, dialect):
    rules = RuleSet()
    rules.rules["root"] = emit_schema(rules, schema, dialect=dialect, name="f", label="tool f")
    return Grammar.from_rules(rules.rules, warnings=rules.warnings)


def tags(*pairs):
    return "".join(f"<p={key}>\n{value}\n</p>\n" for key, value in pairs)


@pytest.mark.parametrize("counts", [{}, {"minProperties": 3}, {"maxProperties": 2}])
def test_a_few_arguments_come_in_any_order_without_repeats(counts):
    schema = wide(4, lambda n: INTEGER, required=["k1"], **counts)
    grammar, judge = grammar_of(schema, CALL), Draft202012Validator(schema)
    for size in range(5):
        for keys in itertools.product(schema["properties"], repeat=size):
            is_valid = len(set(keys)) == size and judge.is_valid(dict.fromkeys(keys, 1))
            assert grammar.accepts(", ".join(f"{key}=1" for key in keys)) == is_valid


def test_a_root_without_a_type_is_an_object_and_may_have_no_arguments():
    assert grammar_of({"properties": {}}, TAGS).sample(random.Random(0)) == ""
    assert grammar_of({}, TAGS).accepts(tags(("any key", "x")))


@pytest.mark.parametrize(
    ("schema", "allowed", "refused"),
    [
        (STRING, ['a\n"b" </p', "", "5"], ["a</p>b"]),
        ({**STRING, "maxLength": 3, "pattern": "<"}, ["<", "</p"], ["abc", "<abc"]),
        ({"enum": ["1", 2, None]}, ["1", "2", "null"], ['"1"', "3"]),
        ({"anyOf": [STRING, {**INTEGER, "minimum": 10}]}, ["10", "5 m", "5.5"], ["5", " 5.0"]),
        ({"anyOf": [STRING, {"type": "array", "items": INTEGER}]}, ["[1]", "[a] b"], ['["a"]']),
        (record(a=INTEGER) | {"type": None}, ['{"a": 1}', "text"], ["{}", "{'a': 'x'}"]),
        ({"minLength": 3}, ["abc", "1"], ['"a"']),
    ],
)
def test_raw_strings_keep_their_limits_and_are_never_read_as_an_invalid_value(schema, allowed, refused):
    grammar = grammar_of(record(a=schema), TAGS)
    assert [text for text in allowed + refused if grammar.accepts(tags(("a", text)))] == allowed
    assert not grammar.warnings


def test_a_long_raw_string_is_counted_up_to_what_may_be_a_marker_and_warned_of():
    grammar = grammar_of(record(a={**STRING, "minLength": 1, "maxLength": 300}), TAGS)
    allowed, refused = ["x" * 300, "<b>".ljust(300, "x"), "<"], ["", "x" * 301, "x" * 300 + "<", "</p>"]
    assert [text for text in allowed + refused if grammar.accepts(tags(("a", text)))] == allowed
    assert [warning.split(": ")[1] for warning in grammar.warnings] == ["#/properties/a/maxLength"]


def test_no_value_is_written_that_a_parser_would_take_for_a_string():
    """The `not` forces the second branch to have an integer `a`, and a parser knows `a` only as a null."""
    forced = {"properties": {"b": INTEGER}, "not": {"properties": {"a": {"not": INTEGER}}}}
    grammar = grammar_of({"anyOf": [record(a={"type": "null"}), forced]}, TAGS)
    assert grammar.accepts(tags(("a", "null")))
    assert not grammar.accepts(tags(("b", 1), ("a", 1)))


def test_a_marker_tells_strings_from_other_values():
    grammar = grammar_of(record(a={"anyOf": [STRING, {**INTEGER, "minimum": 10}]}), MARKED)
    assert grammar.accepts("<p=a text>5</p>")
    assert grammar.accepts("<p=a json>10</p>")
    assert not grammar.accepts("<p=a json>5</p>")


def test_values_may_stand_in_quotes():
    grammar = grammar_of(record(a=INTEGER), Dialect(arguments=Arguments(quoted=True)))
    assert [grammar.accepts(text) for text in ("a=1", 'a="1"', 'a="x"')] == [True, True, False]


@pytest.mark.parametrize("names", [{}, {"propertyNames": {"pattern": "^[a-z <]*$"}}])
def test_an_undeclared_key_is_one_that_a_parser_can_read(names):
    grammar = grammar_of({"properties": {"ab": INTEGER}, "additionalProperties": STRING, **names}, TAGS)
    allowed = ["a", "abc", "a b", "ab" + "c" * (limits.NAME_LENGTH - 2)]
    refused = ["ab", "", " a", "a ", "ab ", "a<", "a\nb", "ab" + "c" * (limits.NAME_LENGTH - 1)]
    assert [key for key in allowed + refused if grammar.accepts(tags((key, "x")))] == allowed


@pytest.mark.parametrize(
    ("schema", "dialect"),
    [
        (record(**{"a>b": {}}), TAGS),
        (record(**{"": {}}), TAGS),
        (record(a={"enum": ["x</p>"]}), TAGS),
        (record(a=record(b={"const": "<q>"})), BARE),
    ],
)
def test_what_a_dialect_cannot_write_is_an_error(schema, dialect):
    with pytest.raises(SchemaError, match=r"tool f: #/properties.*cannot write"):
        grammar_of(schema, dialect)


def test_warnings_carry_the_label():
    [warning] = grammar_of(record(a={**STRING, "format": "regex"}), TAGS).warnings
    assert warning.startswith("tool f: #/properties/a/format: ")


def test_bare_keys_are_sorted_and_quoted_only_where_they_must_be():
    grammar = grammar_of(record(b=record(**{"y:z": INTEGER, "X": STRING}), A=STRING), BARE)
    assert grammar.accepts('A:<q>"<q>,b:{X:<q><q>,<q>y:z<q>:1}')
    assert not grammar.accepts("b:{X:<q><q>,<q>y:z<q>:1},A:<q><q>")


def test_a_marker_may_be_a_stand_in_for_a_token():
    rules = RuleSet()
    dialect = Dialect(arguments=Arguments("\ud800", "\ud801", "\ud802", raw=True))
    written = emit_schema(rules, record(a=STRING, b={**STRING, "maxLength": 3}), dialect=dialect)
    assert "\\ud802" in ascii([written, rules.rules])


def test_python_samples_are_valid_python_values():
    schema = record(a={"type": "array", "items": {"type": ["string", "boolean", "null"], "maxLength": 4}})
    spelled = evolve(PYTHON, quotes=PYTHON.quotes[:1], true=("True",), false=("False",), null=("None",))
    grammar, rng = grammar_of(schema, spelled), random.Random(0)
    for text in (grammar.sample(rng) for _ in range(50)):
        Draft202012Validator(schema).validate(ast.literal_eval(text.replace("\n", " ")))


def test_tools_share_rules_and_keep_their_names():
    def names(*tools):
        rules = RuleSet()
        for tool in tools:
            emit_schema(rules, record(a=STRING, b={"enum": [tool, "x"]}, c={"enum": ["y", "z"]}), name=tool)
        return set(rules.rules)

    assert names("f") < names("f", "g")
    assert names("f", "g") - names("f") == {"g", "g-b"}
    assert {"g", "g-b"} <= names("g", "f")
