"""The published JSON Schema against our documents, llama.cpp's, and the loader."""

import json
from importlib.resources import files
from typing import get_args

import attrs
import pytest
from jsonschema import Draft202012Validator

import chat_formats
import peg
from peg import dialect
from peg.definition import nodes
from tests.support import outside, turns
from tests.support.replies import TOOLS
from tests.support.slow import in_the_core

SCHEMA = json.loads(files("chat_formats").joinpath("document.schema.json").read_bytes())
DEFINITIONS = SCHEMA["$defs"]
VALIDATOR = Draft202012Validator(SCHEMA)
KINDS = {kind.__name__.lower(): kind for kind in get_args(nodes.Node)}
RECORDS = {"dialect": dialect.Dialect, "quote": dialect.Quote, "arguments": dialect.Arguments}
RECORDS["raw-value"] = dialect.RawValue


def with_every_kind():
    p = peg.Builder()
    spelling = attrs.evolve(
        dialect.PYTHON, arguments=dialect.Arguments(after_value=";", raw=True, before_string=":")
    )
    parts = [
        *(p.start(), p.any(), p.space(), p.cut(), p.token("<t>"), p.chars("[^a]"), p.json(), p.eps() | "b"),
        *(
            p.until(p.chars("[0-9]", 1, 2), padding=" "),
            p.peek("a"),
            p.negate("b"),
            p.atomic(p.tag("t", "a")),
        ),
        *(
            p.schema("a", {}, dialect=spelling),
            p.gbnf("a", '"a"'),
            p.ac("a", "a"),
            p.parse_only("a"),
            p.end(),
        ),
    ]
    parts += [
        p.regex("a+", exclude=["aa"], ignore_case=True),
        p.any_order("a", optional="b"),
        p.label("l", "a"),
    ]
    parts += [p.verbatim("a"), p.add(nodes.Has("typed")), p.add(nodes.CutOff())]
    parts += [p.add(kind(p.literal("a").index)) for kind in (nodes.Recall, nodes.Behind)]
    parts += [p.add(kind(parts[0].index)) for kind in (nodes.Json, nodes.Each, nodes.Key, nodes.Scope)]
    return json.loads(p.build(p.sequence(*parts)).to_json())


def loads(document, kind):
    try:
        kind.from_json(json.dumps(document))
    except peg.Error:
        return False
    return True


def test_it_is_a_schema():
    Draft202012Validator.check_schema(SCHEMA)


def test_it_names_every_kind_and_field():
    assert {option["$ref"] for option in DEFINITIONS["node"]["anyOf"]} == {
        f"#/$defs/{name}" for name in KINDS
    }
    for name, record in (KINDS | RECORDS).items():
        fields, described = attrs.fields(record), DEFINITIONS[name]
        assert described["properties"].keys() - {"type"} == {field.name for field in fields}
        assert {*described.get("required", ())} - {"type"} == {
            f.name for f in fields if f.default is attrs.NOTHING and f.name != "schema"
        }
        for field in fields:
            assert described["properties"][field.name].get("default", field.default) == field.default
    assert DEFINITIONS["chat-parser"]["properties"]["start"]["enum"] == list(chat_formats.Start)


def test_an_arena_with_every_kind_is_valid():
    document = with_every_kind()
    assert {node["type"] for node in document["parsers"]} == KINDS.keys()
    VALIDATOR.validate(document)


@in_the_core
def test_each_format_is_valid(name):
    vocabulary = peg.Vocabulary([text.encode() for text in chat_formats.get(name).stop])
    parser = chat_formats.get(name).parser(TOOLS, response_format=turns.CAPITAL_FORMAT, vocabulary=vocabulary)
    document = json.loads(parser.to_json())
    assert document.keys() == DEFINITIONS["chat-parser"]["properties"].keys()
    VALIDATOR.validate(document)


def test_the_arenas_of_llama_cpp_are_valid():
    for case in outside.read_lines(outside.data_folder() / "llama-cpp-arenas.jsonl"):
        VALIDATOR.validate(json.loads(case["arena"]) if isinstance(case["arena"], str) else case["arena"])


def test_a_schema_node_may_lack_its_schema_as_in_late_builds_of_llama_cpp():
    parsers = [{"type": "any"}, {"type": "schema", "child": 0, "name": "value", "raw": False}]
    VALIDATOR.validate(document := {"parsers": parsers, "rules": {}, "root": 1})
    arena = peg.Arena.from_json(json.dumps(document))
    assert arena.parse("1") and arena.grammar().accepts('[1, {"a": null}]')


def test_the_schema_and_the_loader_both_refuse_a_field_of_the_wrong_type():
    document = with_every_kind()
    for node in {node["type"]: node for node in document["parsers"]}.values():
        validator = Draft202012Validator({"$defs": DEFINITIONS, "$ref": "#/$defs/node"})
        for key in node.keys() - {"schema"}:
            kept, node[key] = node[key], 0.5
            assert not validator.is_valid(node)
            assert not loads(document, peg.Arena)
            node[key] = kept


@pytest.mark.parametrize("key", DEFINITIONS["chat-parser"]["required"])
def test_the_schema_and_the_loader_both_need_each_field_of_a_chat_parser(key):
    document = json.loads(chat_formats.get("hermes").parser().to_json())
    del document[key]
    assert not VALIDATOR.is_valid(document)
    assert not loads(document, chat_formats.ChatParser)


def test_the_example_of_two_services():
    turns.assert_calls_for_weather(json.loads(turns.run_example("two_services.py")[-1]))
