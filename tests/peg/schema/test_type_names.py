"""Types as people write them, in the grammar and in the types of a parser."""

import json

import pytest

from peg import Grammar, SchemaError
from peg.schema.typing.value_types import ValueType

VALUES = ["x", 3, 1.5, True, None, [1], ["x"], {"a": 1}, {"a": "x"}]
LISTS, DICTS = VALUES[5:7], VALUES[7:]


@pytest.mark.parametrize(
    ("names", "allowed"),
    [
        (["str", "STRING", "String", "text", "varchar(20)", "str, optional", " string "], ["x"]),
        (
            ["int", "INTEGER", "int32", "uint8_t", "long", "BIGINT", "i64", "unsigned int", "<class 'int'>"],
            [3],
        ),
        (["float", "NUMBER", "double", "float64", "decimal(10, 2)", "double precision"], [3, 1.5]),
        (["bool", "Boolean"], [True]),
        (["list", "ARRAY", "tuple", "List[Thing]", "list[int] | list[str]", "tuple[int, ...]"], LISTS),
        (["list[str]", "typing.List[str]", "array<string>", "string[]", "array of strings"], [["x"]]),
        (["dict", "OBJECT", "Dict[str, Any]", "HashMap"], DICTS),
        (["dict[str, int]", "Map<String, Integer>"], [{"a": 1}]),
        (
            ["Optional[int]", "int | None", "Union[int, None]", ["INT", "null"], "int or null", "int?"],
            [3, None],
        ),
        (["any", "Any", "jsonb", "Optional[Thing]", "Literal['a']"], VALUES),
    ],
)
def test_a_name_means_the_standard_type(names, allowed):
    for name in names:
        grammar, kinds = Grammar.from_schema({"type": name}), ValueType.of({"type": name}).kinds
        assert [value for value in VALUES if grammar.accepts(json.dumps(value))] == allowed, name
        assert {type(value) for value in VALUES if kinds.allows(json.dumps(value))} == {*map(type, allowed)}


def test_a_parser_knows_the_items():
    assert ValueType.of({"type": "list[int]"}).item(0).kinds.types == {"integer"}


def test_a_constant_or_a_key_named_type_is_left_alone():
    grammar = Grammar.from_schema({"properties": {"type": {"const": {"type": "int"}}}})
    assert grammar.accepts('{"type": {"type": "int"}}')


@pytest.mark.parametrize(
    "name", ["", "Thing", "int[", "class", "__import__('os')", "a" * 500, "1if", 7, [{}]]
)
def test_an_unknown_name_is_an_error(name):
    with pytest.raises(SchemaError, match="#/type: a type is one of"):
        Grammar.from_schema({"type": name})
