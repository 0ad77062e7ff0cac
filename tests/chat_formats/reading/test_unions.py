"""A raw value has the type of the branch that the other arguments choose."""

import json

import pytest

import chat_formats
from tests.support.promises import calls_of, kinds_of, read
from tests.support.slow import slow_except

TEXT, INTEGER = {"type": "string"}, {"type": "integer"}


def of(*required, **properties):
    return {"type": "object", "properties": properties, "required": [*required]}


BRANCHES = [
    of("kind", "v", kind={"const": "zip"}, v=TEXT, w=TEXT),
    of("kind", "v", kind={"const": "id"}, v=INTEGER, w={"type": "boolean"}),
    of("kind", kind={"enum": ["l", "m"]}, v={"type": "array", "items": INTEGER}, w={"type": "null"}),
]
DIGITS, LARGE = {"type": "string", "pattern": "^[0-9]{1,2}$"}, {"type": "integer", "minimum": 100}
SCHEMAS = {
    "root": {"oneOf": BRANCHES},
    "references": {
        "anyOf": [{"$ref": f"#/$defs/{n}"} for n in "012"],
        "$defs": dict(zip("012", BRANCHES, strict=True)),
    },
    "no constant": {"anyOf": [of("v", v=DIGITS), of("v", v=LARGE)]},
    "items": of("to", to={"type": "array", "items": {"anyOf": BRANCHES}, "maxItems": 2}),
    "enum": of("to", to={"enum": [{"v": "1"}, {"v": 2}, {"v": ["3", 4]}, ["5"]]}),
    "nested scalars": of("to", to=of("v", v={"anyOf": [DIGITS, LARGE]})),
    "optional": of(
        "to",
        "all",
        to={"anyOf": [*BRANCHES, {"type": "null"}]},
        all={"type": ["array", "null"], "minItems": 1},
    ),
}


def parser_of(name, schema, **request):
    return chat_formats.get(name).parser([{"name": "f", "parameters": schema}], **request)


@pytest.mark.parametrize("schema", SCHEMAS)
@pytest.mark.parametrize(
    "name",
    slow_except(["qwen3-coder", "minimax-m3", "llama4-pythonic", "functiongemma", "minicpm5"], "minimax-m3"),
)
def test_what_the_grammar_accepts_is_valid(name, schema):
    parser = parser_of(name, SCHEMAS[schema], tool_choice={"name": "f"})
    assert not parser.grammar().warnings
    assert chat_formats.check(parser, samples=25) is None


@pytest.mark.parametrize("mend", [False, True])
@pytest.mark.parametrize(
    "arguments",
    [
        {"kind": "zip", "v": "90210", "w": "True"},
        {"v": "90210", "w": "null", "kind": "zip"},
        {"v": 90210, "w": True, "kind": "id"},
        {"v": [1], "kind": "l"},
    ],
)
def test_the_branch_types_a_value_in_any_order(arguments, mend):
    tags = "".join(f"<parameter={key}>\n{value}\n</parameter>\n" for key, value in arguments.items())
    text = f"<tool_call>\n<function=f>\n{tags}</function>\n</tool_call>"
    message = read(parser_of("qwen3-coder", SCHEMAS["root"], mend=mend), text, in_grammar=True)
    assert (calls_of(message), message.notes) == ([("f", arguments)], [])


@pytest.mark.parametrize(
    ("schema", "written", "value"),
    [
        ({"anyOf": BRANCHES}, "<kind>zip</kind><v>90210</v>", {"kind": "zip", "v": "90210"}),
        ({"enum": [{"v": "1"}]}, "<v>1</v>", {"v": "1"}),
    ],
)
def test_so_it_does_in_nested_elements(schema, written, value):
    text = f'<tool_call>\n<invoke name="f"><to>{written}</to></invoke>\n</tool_call>'.replace(
        "<", "]<]minimax[>[<"
    )
    message = read(parser_of("minimax-m3", of("to", to=schema)), text, in_grammar=True)
    assert calls_of(message) == [("f", {"to": value})]


def test_a_container_in_quotes_may_hold_those_quotes():
    schema = {"anyOf": [of("k", k={"const": "a"}, v=TEXT), of("k", k={"const": "b"}, v=of(z=INTEGER))]}
    message = read(parser_of("llama4-pythonic", schema), "[f(k='b', v='{'z': 9}')]", in_grammar=True)
    assert calls_of(message) == [("f", {"k": "b", "v": {"z": 9}})]


def test_nested_elements_that_no_constant_tells_apart_are_warned_of():
    [warning] = parser_of("minimax-m3", of("to", to=SCHEMAS["no constant"])).grammar().warnings
    assert warning.startswith("f: #/properties/to/anyOf/0/properties: not enforced")


def test_a_string_that_has_no_other_reading_is_not_held_back():
    stream = parser_of("qwen3-coder", SCHEMAS["root"]).stream()
    deltas = stream.feed("<function=f>\n<parameter=v>\n90210 Beverly")
    assert "".join(delta.arguments for delta in deltas) == '{"v": "90210 Beverly'


@pytest.mark.parametrize(
    ("arguments", "kinds"),
    [
        ({"kind": "zip", "v": 7}, ["wrong-type"]),
        ({"kind": "id"}, ["missing-argument"]),
        ({"kind": "id", "v": 7}, []),
    ],
)
def test_json_is_checked_against_its_branch(arguments, kinds):
    text = f'<tool_call>{{"name": "f", "arguments": {json.dumps(arguments)}}}</tool_call>'
    assert kinds_of(parser_of("hermes", SCHEMAS["root"]).parse(text)) == kinds


DAYS_OR_CITY = {"anyOf": [of(days=INTEGER), of(city=TEXT)]}


@pytest.mark.parametrize("name", ["hermes", "qwen3-coder"])
@pytest.mark.parametrize(("days", "kinds"), [("3", []), ("[1]", ["wrong-type"])])
def test_a_key_that_one_branch_declares_has_that_type(name, days, kinds):
    call = {
        "hermes": f'{{"name": "f", "arguments": {{"days": {days}}}}}',
        "qwen3-coder": f"<function=f>\n<parameter=days>\n{days}\n</parameter>\n</function>",
    }[name]
    assert kinds_of(read(parser_of(name, DAYS_OR_CITY), f"<tool_call>\n{call}\n</tool_call>")) == kinds


def test_mending_converts_it_to_that_type():
    text = '<tool_call>{"name": "f", "arguments": {"days": "3"}}</tool_call>'
    message = read(parser_of("hermes", DAYS_OR_CITY, mend=True), text)
    assert (calls_of(message), kinds_of(message)) == ([("f", {"days": 3})], ["mended-type"])


@pytest.mark.parametrize(("schema", "is_read"), [({}, False), ({"type": ["array", "string"]}, True)])
def test_a_list_with_quotes_stands_in_quotes_only_where_its_key_has_a_type(schema, is_read):
    parser = parser_of("functiongemma", of(v=schema), tool_choice="required")
    reply = "<start_function_call>call:f{v:<escape>[1,<escape>x<escape>]<escape>}<end_function_call>"
    assert parser.grammar().accepts(reply) == is_read
    assert [json.loads(call.arguments) for call in parser.parse(reply).tool_calls] == [
        {"v": [1, "x"]}
    ] * is_read
