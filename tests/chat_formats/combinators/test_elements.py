"""Objects and arrays that are written as elements, which only the schema can type."""

import pytest

import chat_formats
from tests.support.promises import calls_of, read
from tests.support.slow import slow_except

INTEGER, STRING = {"type": "integer"}, {"type": "string"}
TREE = {
    "type": "object",
    "properties": {"size": INTEGER, "below": {"type": "array", "items": {"$ref": "#/$defs/tree"}}},
}
VALUES = {
    "digits in a string": ({"type": "array", "items": STRING}, ["12", "true", ""]),
    "rows": ({"type": "array", "items": {"type": "array", "items": INTEGER}}, [[1, 2], [], [3]]),
    "a tuple": ({"type": "array", "prefixItems": [STRING, INTEGER, STRING], "items": False}, ["1", 2, "3"]),
    "a null item": ({"type": "array", "items": {"type": ["integer", "null"]}}, [1, None]),
    "a member named item": ({"type": "object", "properties": {"item": STRING}}, {"item": "7"}),
    "the same key inside": ({"type": "object", "properties": {"v": {"type": "object"}}}, {"v": {}}),
    "free keys": ({"type": "object", "additionalProperties": STRING}, {"a": "1", "b c": " <x>\n"}),
    "no schema": ({}, {"a": [1, {"b": False}], "c": "text"}),
    "recursion": ({"$ref": "#/$defs/tree"}, {"size": 1, "below": [{"size": 2, "below": []}]}),
}


def element(key, value):
    if isinstance(value, dict):
        inside = "".join(element(*member) for member in value.items())
    elif isinstance(value, list):
        inside = "".join(element("item", item) for item in value)
    else:
        inside = "" if value is None else str(value).lower() if isinstance(value, bool) else str(value)
    return f"§<{key}>{inside}§</{key}>"


def reply(arguments):
    text = f'</mm:think>§<tool_call>\n§<invoke name="f">{arguments}§</invoke>\n§</tool_call>'
    return text.replace("§", "]<]minimax[>[")


def parser_of(schema, **options):
    parameters = {"type": "object", "properties": {"v": schema}, "required": ["v"], "$defs": {"tree": TREE}}
    return chat_formats.get("minimax-m3").parser([{"name": "f", "parameters": parameters}], **options)


@pytest.mark.parametrize("mend", [False, True])
@pytest.mark.parametrize("case", VALUES)
def test_the_schema_types_a_value_at_any_depth(case, mend):
    schema, value = VALUES[case]
    message = read(parser_of(schema, mend=mend), reply(element("v", value)), in_grammar=True)
    assert (calls_of(message), message.notes) == ([("f", {"v": value})], [])


@pytest.mark.parametrize("case", slow_except(VALUES, *[*VALUES][::3]))
def test_what_the_grammar_writes_is_read_back(case):
    assert chat_formats.check(parser_of(VALUES[case][0], tool_choice="required"), samples=30) is None


def test_whitespace_between_elements_is_padding():
    text = reply("\n§<v>\n  §<item>a§</item>\n  §<item> b§</item>\n§</v>\n")
    assert calls_of(read(parser_of({"type": "array", "items": STRING}), text)) == [("f", {"v": ["a", " b"]})]


def test_a_nested_string_streams():
    stream = parser_of({"type": "array", "items": STRING}).stream()
    stream.feed(reply("§<v>§<item>Once upon").partition("upon")[0])
    assert stream.message.unfinished_call.arguments == '{"v": ["Once '


def test_a_closer_of_another_key_breaks_the_call():
    message = read(parser_of(TREE), reply("§<v>§<size>1§</below>§</v>"))
    assert (message.tool_calls, message.status) == ([], "malformed")
