"""Each keyword, with `jsonschema` as the judge."""

import json

import pytest
from jsonschema import Draft202012Validator, validators

from peg import Grammar
from peg.errors import SchemaError
from tests.support.hostile_schemas import record, ref, wide

DRAFT_4 = "http://json-schema.org/draft-04/schema#"
DRAFT_7 = "http://json-schema.org/draft-07/schema#"
INTEGER, STRING = {"type": "integer"}, {"type": "string"}
PAIRS = [{}, {"a": 1}, {"b": 1}, {"a": 1, "b": 1}, {"a": "x"}, {"a": 1, "b": "x"}, {"a": 1, "b": 1, "c": 1}]
LISTS = [[], [1], ["x"], [1, "x"], ["x", 1], [1, 1], [1, "x", 1], [1, "x", "x"], [1, 1, 1, 1]]
NUMBERS = [-13, -12, -0.5, 0, 0.001, 1, 1.5, 2, 3, 3.2, 6, 30]
TEXTS = ["", "a", "ab", "abc", "ba", 'a\n"', "😀😀", "abcd"]
AB = {"properties": {"a": INTEGER, "b": INTEGER}}

EXACT = [
    ({"type": ["integer", "null"]}, [None, 1, 1.0, 1.5, "1", True]),
    ({"$schema": DRAFT_4, **INTEGER}, [1, 1.0]),
    ({"enum": [1, "a", None, [1], {"a": 1}, False]}, [1, 1.0, True, 0, False, "a", None, *LISTS, *PAIRS]),
    ({"enum": TEXTS, "minLength": 2, "pattern": "^a"}, TEXTS),
    ({"minLength": 2, "maxLength": 3}, TEXTS),
    ({"pattern": "b", "maxLength": 2}, TEXTS),
    ({"not": {"pattern": r"^\w$"}}, ["a", "é", "a\n", "→", "ab"]),
    ({"patternProperties": {r"^\w$": STRING}}, [{"a": 1}, {"é": 1}, {"a\n": 1}, {"→": 1}]),
    ({"minimum": -12, "exclusiveMaximum": 3}, NUMBERS),
    ({"$schema": DRAFT_4, "minimum": 0, "exclusiveMinimum": True}, NUMBERS),
    ({"multipleOf": 1.5, "maximum": 10}, NUMBERS),
    ({"prefixItems": [INTEGER, STRING], "items": INTEGER, "minItems": 1}, LISTS),
    ({"$schema": DRAFT_7, "items": [INTEGER, STRING], "additionalItems": False}, LISTS),
    ({"minItems": 2, "maxItems": 3}, LISTS),
    ({"contains": STRING, "maxItems": 2}, LISTS),
    ({"uniqueItems": True, "maxItems": 1}, LISTS),
    ({**AB, "required": ["b"]}, [*PAIRS, {"c": 1, "a": 1, "d": 1, "b": 1}]),
    ({"properties": {"a": INTEGER}, "additionalProperties": STRING}, PAIRS),
    ({"properties": {"é": INTEGER}, "additionalProperties": STRING}, [{"é": 1}, {"é": "x"}, {"e": "x"}]),
    ({"patternProperties": {"^a": INTEGER, "b": STRING}, "additionalProperties": False}, [*PAIRS, {"ab": 1}]),
    ({**AB, "propertyNames": {"enum": ["a", "c"]}}, PAIRS),
    ({**AB, "minProperties": 1, "maxProperties": 2}, PAIRS),
    ({**AB, "minProperties": 2, "additionalProperties": False}, PAIRS),
    ({"dependentRequired": {"b": ["a"]}}, PAIRS),
    ({"$schema": DRAFT_7, "dependencies": {"a": {"properties": {"b": STRING}}, "c": ["d"]}}, PAIRS),
    ({"allOf": [{"properties": {"a": INTEGER}}, {"required": ["b"]}]}, PAIRS),
    ({"allOf": [AB], "unevaluatedProperties": False}, PAIRS),
    ({**AB, "oneOf": [{"required": ["a"]}, {"required": ["b"]}]}, PAIRS),
    ({"oneOf": [{**AB, "additionalProperties": False}, {"required": ["a"]}]}, PAIRS),
    ({"oneOf": [INTEGER, {"minimum": 2}]}, NUMBERS),
    ({"not": {"enum": ["a", 1]}}, [*TEXTS, *NUMBERS]),
    ({"not": {"items": INTEGER}}, LISTS),
    ({**AB, "if": {"required": ["a"]}, "then": {"required": ["b"]}, "else": {"maxProperties": 0}}, PAIRS),
    ({**ref("a~1b%25"), "maximum": 2, "$defs": {"a/b%": INTEGER}}, NUMBERS),
    ({"$schema": DRAFT_7, **ref("a"), "maximum": 2, "$defs": {"a": INTEGER}}, NUMBERS),
    ({"$ref": "#n", "$defs": {"a": {"$anchor": "n", **INTEGER}}}, NUMBERS),
    ({"$id": "urn:a:b", "$ref": "urn:a:c", "$defs": {"a": {"$id": "urn:a:c", **INTEGER}}}, NUMBERS),
    ({"properties": {"a": {"$ref": "#"}}, "unevaluatedProperties": False}, [{"a": {}}, {"a": {"b": 1}}]),
    ({"type": "array", "items": {"$ref": "#"}}, [[], [[], [[]]], [[1]]]),
    ({"properties": {"a": False, "b": True}}, PAIRS),
]


def accepts(grammar, value, **options):
    return grammar.accepts(json.dumps(value, ensure_ascii=False, **options))


@pytest.mark.parametrize(("schema", "values"), EXACT, ids=lambda each: json.dumps(each)[:70])
def test_exact_keywords_agree_with_jsonschema(schema, values):
    grammar = Grammar.from_schema(schema, closed=False)
    judge = validators.validator_for(schema, Draft202012Validator)(schema)
    valid = [value for value in values if judge.is_valid(value)]
    assert 0 < len(valid) < len(values)
    assert [value for value in values if accepts(grammar, value)] == valid
    assert not grammar.warnings


@pytest.mark.parametrize(
    ("schema", "keyword", "valid"),
    [
        ({"uniqueItems": True}, "uniqueItems", [1, 2]),
        ({"contains": INTEGER, "maxContains": 1}, "maxContains", [1]),
        ({"unevaluatedItems": False}, "unevaluatedItems", []),
        ({"pattern": r"(a)\1"}, "pattern", "aa"),
        ({"format": "regex"}, "format", "a+"),
        ({"maxLength": 10**9}, "maxLength", "a"),
        ({"multipleOf": 0.123456789}, "multipleOf", 0),
        ({"minProperties": 2}, "minProperties", {"a": 1, "b": 1}),
        ({"not": {"uniqueItems": True}}, "not", [1, 1]),
        ({"oneOf": [{"format": "date"}, {"maxLength": 10}]}, "oneOf", "a"),
        ({"$dynamicRef": "#a"}, "$dynamicRef", 1),
        ({"required": True}, "required", 1),
    ],
)
def test_what_is_not_enforced_is_warned_of_by_pointer(schema, keyword, valid):
    grammar = Grammar.from_schema(record(**{"a/b": schema}))
    assert [warning.split(": ")[0] for warning in grammar.warnings] == [f"#/properties/a~1b/{keyword}"]
    assert accepts(grammar, {"a/b": valid})


def test_keywords_that_cannot_apply_give_no_warning():
    schema = {**INTEGER, "uniqueItems": True, "format": "int32", "$defs": {"a": {"uniqueItems": True}}}
    assert not Grammar.from_schema(schema).warnings


@pytest.mark.parametrize(
    ("schema", "message"),
    [
        (False, "#: no value"),
        (
            record(a=record(b={**INTEGER, "minimum": 1.2, "maximum": 1.8})),
            "#/properties/a/properties/b: no value",
        ),
        (record(a={"$ref": "#"}), "#: no value"),
        (record(a={"$ref": "https://example.com/a.json"}), r"#/properties/a/\$ref: .* is remote"),
        (record(a=ref("b")), r"#/properties/a/\$ref: .* leads nowhere"),
        ({"$ref": "#"}, "#: refers to itself"),
        ({"anyOf": [{"not": {"$ref": "#"}}]}, "refers to itself"),
        ([], "#: a schema must be"),
        ({"type": "prose"}, "#/type: .* not 'prose'"),
        ({"maximum": float("nan")}, "#/maximum: must be a finite"),
        ({"enum": [float("inf")]}, "#/enum/0: is not a JSON value"),
        ({"minItems": -1}, "#/minItems: must be"),
        ({"multipleOf": 0}, "#/multipleOf: must be"),
        ({"required": "a"}, "#/required: must be"),
        ({"properties": {1: {}}}, "#/properties: must be"),
    ],
)
def test_errors_give_the_place_and_the_cause(schema, message):
    with pytest.raises(SchemaError, match=message):
        Grammar.from_schema(schema)


@pytest.mark.parametrize(
    ("schema", "allowed", "refused"),
    [
        (AB, {"a": 1}, {"a": 1, "c": 1}),
        ({"type": "object"}, {"c": [{"d": 1}]}, []),
        ({"properties": {}}, {}, {"c": 1}),
        ({**AB, "required": ["c"]}, {"a": 1, "c": 1}, {"c": 1, "d": 1}),
        ({**AB, "additionalProperties": True}, {"c": 1}, {"a": "x"}),
        ({**AB, "patternProperties": {"^x": {}}}, {"x1": 1}, {"c": 1}),
        ({"allOf": [ref("a"), {"properties": {"c": {}}}], "$defs": {"a": AB}}, {"a": 1, "c": 1}, {"d": 1}),
        ({"properties": {}, "minProperties": 1}, {"c": 1}, {}),
        ({"oneOf": [record(a=INTEGER), record(b=INTEGER)]}, {"a": 1}, {"a": 1, "b": "x"}),
        ({**INTEGER, "nullable": True}, None, 1.0),
    ],
)
def test_closed_objects_have_only_the_keys_that_are_asked_for(schema, allowed, refused):
    grammar = Grammar.from_schema(schema)
    assert accepts(grammar, allowed)
    assert not accepts(grammar, refused)


def test_an_escape_cannot_spell_a_declared_key():
    grammar = Grammar.from_schema({"properties": {"a/b": INTEGER}}, closed=False)
    assert grammar.accepts('{"a/\\n": "x", "\\u00e9": "x"}')
    assert not any(grammar.accepts(f'{{"{key}": "x"}}') for key in ("a/b", "\\u0061/b", "a\\/b"))


def test_whitespace_is_as_serializers_write_it_and_bounded():
    grammar, value = Grammar.from_schema({}), {"a": [1, {"b": []}], "c": {}}
    assert all(accepts(grammar, value, indent=indent) for indent in (None, 0, 4, "\t"))
    assert accepts(grammar, value, separators=(",", ":"))
    assert not any(map(grammar.accepts, [" 1", "1\n", "[\n" + " " * 1000 + "]"]))


def test_optional_keys_cost_rules_in_proportion():
    small, large = (Grammar.from_schema(wide(count, lambda n: INTEGER)) for count in (50, 500))
    assert len(large.text) < 12 * len(small.text)
    assert accepts(large, {"k3": 1, "k499": 1})
    assert not large.accepts('{"k3": 1, "k3": 1}')
