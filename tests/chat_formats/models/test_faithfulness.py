"""The grammars push no model off a valid call, and let none go on for ever outside text."""

import json
import random
import re

import pytest

import chat_formats
import peg
from chat_formats.checking.order import misordered
from peg.base import charset
from peg.base import expressions as x
from peg.sampling import Matcher
from peg.schema.write.members import Members
from tests.support import outside
from tests.support.awkward_tools import AWKWARD, INTEGER, STRING, tool
from tests.support.promises import calls_of, read
from tests.support.replies import ARGUMENTS, REPLIES, TOOLS
from tests.support.slow import slow_except

WITH_CALLS = [name for name in chat_formats.names() if chat_formats.get(name).has_calls]
in_each_format = pytest.mark.parametrize(
    "name", slow_except(WITH_CALLS, "hermes", "qwen3-coder", "gemma4", "lfm2", "minimax-m3")
)
POINT = {"type": "object", "properties": {"north": INTEGER, "east": INTEGER}, "required": ["north", "east"]}


@in_each_format
def test_keys_come_in_any_order_at_every_depth(name):
    route = tool("route", {"start": POINT, "speed": INTEGER}, ["start", "speed"])
    parser = chat_formats.get(name).parser([route], "required", False)
    grammar, rng, orders = parser.grammar(), random.Random(0), set()
    for _ in range(40):
        _, arguments = calls_of(parser.parse(grammar.sample(rng)))[0]
        orders.add((*arguments, *arguments["start"]))
    assert len(orders) == 4
    assert misordered(parser, grammar, 20, 0) is None


@in_each_format
def test_no_digits_or_whitespace_go_on_for_ever(name):
    idle = charset.of("0123456789 \t\r\n")
    for body in chat_formats.get(name).parser(AWKWARD, "required").grammar().rules.values():
        for item in (each.item for each in x.walk(body) if isinstance(each, x.Repeat) and each.max is None):
            leaves = [leaf for leaf in x.walk(item) if not x.children(leaf)]
            sets = [
                charset.of(leaf.text) if isinstance(leaf, x.Text) else getattr(leaf, "chars", None)
                for leaf in leaves
            ]
            assert any(each is None or charset.difference(each, idle) for each in sets), item


@pytest.mark.parametrize(  # The manual names the two whose strings hold less.
    "name", slow_except(sorted(REPLIES.keys() - {"beam", "minimax-m3"}), "qwen3-coder", "glm-4.7", "hermes")
)
def test_a_string_holds_markup_just_where_the_parser_reads_it_back(name):
    parser = chat_formats.get(name).parser(TOOLS)
    tags = sorted({*parser.markers, *re.findall("<[^<>]*>", REPLIES[name].partition("forecast")[2])})
    for text in (f"a {tag}{more}" for tag in tags for more in ("", " b", "\n</div>", *tags)):
        reply = REPLIES[name].replace("Oslo", json.dumps(text)[1:-1] if '"Oslo"' in REPLIES[name] else text)
        message = parser.parse(reply)
        read_back = [json.loads(call.arguments) for call in message.tool_calls] == [{"city": text, "days": 3}]
        if parser.grammar().accepts(reply):
            assert message.status == "complete"
        else:
            assert not (read_back and message.status == "complete"), reply


@pytest.mark.parametrize(
    "limit", [{"minLength": 1}, {"pattern": "^a"}, {"maxLength": 5000}, {"type": ["string", "null"]}, "enum"]
)
def test_a_string_with_limits_holds_its_closer_too(limit):
    text = "a </parameter> b"
    schema = {"enum": [text]} if limit == "enum" else STRING | limit
    parser = chat_formats.get("qwen3-coder").parser([tool("forecast", {"city": schema, "days": INTEGER})])
    message = read(parser, REPLIES["qwen3-coder"].replace("Oslo", text), in_grammar=True)
    assert calls_of(message) == [("forecast", {"city": text, "days": 3})]


@pytest.mark.parametrize(
    "odd",
    [
        {"properties": {"a": {"$ref": "#/$defs/gone"}}},
        {"properties": {"a": {"$ref": "https://example.com/a.json"}}},
        {"properties": {"a": {"enum": []}}, "required": ["a"]},
        {"properties": {"a": {"type": "Thing"}}},
        {"properties": {"a": {"minimum": "none"}, "b": {"$ref": "#"}}},
        {"properties": ["a"]},
        {"type": "string"},
        {"$ref": "#"},
    ],
)
@pytest.mark.parametrize("name", ["hermes", "qwen3-coder", "gemma4"])
def test_a_tool_that_cannot_be_compiled_is_free_and_the_others_stay_exact(name, odd):
    parser = chat_formats.get(name).parser([{"name": "odd", "parameters": odd}, *TOOLS])
    grammar, reply = parser.grammar(), REPLIES[name]
    [warning] = grammar.warnings
    assert warning.startswith("odd: #") and warning.endswith("so any arguments are allowed")
    assert read(parser, reply.replace("forecast", "odd"), in_grammar=True).tool_calls[0].name == "odd"
    assert grammar.accepts(reply) and not grammar.accepts(reply.replace("3", "0"))


def test_an_answer_that_cannot_be_compiled_is_an_error():
    parser = chat_formats.get("hermes").parser(
        response_format={"type": "json_schema", "schema": {"enum": []}}
    )
    with pytest.raises(peg.SchemaError, match="response_format: #: no value"):
        parser.grammar()


def test_the_parser_knows_other_names_of_types():
    parameters = {"type": "dict", "properties": {"city": {"type": "str"}, "days": {"type": "INT"}}}
    parser = chat_formats.get("qwen3-coder").parser([{"name": "forecast", "parameters": parameters}])
    message = read(parser, REPLIES["qwen3-coder"].replace("Oslo", "12"), in_grammar=True)
    assert calls_of(message) == [("forecast", {"city": "12", "days": 3})] and not message.notes


HARMONY_HEADS = [
    head.format(channel) + kind + "<|message|>"
    for head in ("<|channel|>{} to=functions.forecast", " to=functions.forecast<|channel|>{}")
    for channel in ("commentary", "analysis")
    for kind in ("", " json", " <|constrain|>json", " <|constrain|> json", "<|constrain|>json")
]
THINKING = "<|channel|>analysis<|message|>I could write to=functions.clock.<|end|><|start|>assistant"


@pytest.mark.parametrize(
    ("name", "reply"),
    [
        *(
            ("llama3", f'{tag}{{{kind}"name": "forecast", "parameters": {ARGUMENTS}}}')
            for tag in ("", "<|python_tag|>")
            for kind in ("", '"type": "function", ')
        ),
        *(("gpt-oss", before + head + ARGUMENTS) for before in ("", THINKING) for head in HARMONY_HEADS),
    ],
)
def test_what_the_vendor_writes_is_accepted_and_a_lazy_grammar_binds_it(name, reply):
    parser = chat_formats.get(name).parser(TOOLS)
    assert calls_of(read(parser, reply, in_grammar=True)) == [("forecast", json.loads(ARGUMENTS))]
    assert can_sample(parser.grammar(lazy=True), reply)
    assert not can_sample(parser.grammar(lazy=True), reply.replace('"Oslo"', "7"))
    if name == "gpt-oss":
        assert not can_sample(parser.grammar(lazy=True), reply.replace("functions.forecast", "other"))


def can_sample(grammar, text):
    matcher = Matcher(grammar, BYTES)
    return all(matcher.allows(token) and not matcher.accept(token) for token in [*text.encode(), 256])


BYTES = peg.Vocabulary([*(bytes([byte]) for byte in range(256)), b"</s>"], special=[256], eos=256)


@pytest.mark.slow
@pytest.mark.parametrize("id", [{}, {"id": "x7Kq2mPw0"}])
def test_what_mistrals_encoder_writes_is_accepted(id):
    calls = outside.module("mistral_common.protocol.instruct.tool_calls")
    messages = outside.module("mistral_common.protocol.instruct.messages")
    encoder = outside.module("mistral_common.tokens.tokenizers.mistral").MistralTokenizer.v3(is_tekken=True)
    call = calls.ToolCall(
        function=calls.FunctionCall(name="forecast", arguments='{"days": 3, "city": "Å"}'), **id
    )
    instruct = encoder.instruct_tokenizer
    tokens = instruct.encode_assistant_message(messages.AssistantMessage(tool_calls=[call]), False)
    reply = "[TOOL_CALLS]" + encoder.decode(tokens)
    message = read(chat_formats.get("mistral-nemo").parser(TOOLS), reply, in_grammar=True)
    assert calls_of(message) == [("forecast", {"days": 3, "city": "Å"})]


def test_mistral_small_needs_no_id():
    parser = chat_formats.get("mistral-small").parser(TOOLS)
    assert read(parser, f"[TOOL_CALLS]forecast[ARGS]{ARGUMENTS}", in_grammar=True).tool_calls[0].id


@pytest.mark.parametrize("is_fixed", [True, False])
def test_check_finds_a_definition_that_fixes_the_order(is_fixed):
    def define(p, request):
        north, east = (
            p.tool_arg_name(key) + "=" + p.tool_arg_value(p.chars("[1-9]", 1, 1)) for key in POINT["required"]
        )
        arguments = north + " " + east | (p.parse_only if is_fixed else p.sequence)(east + " " + north)
        return p.tool("@" + p.tool_name("go") + "(" + arguments + ")")

    parser = chat_formats.ChatFormat("own", define).parser([{"name": "go", "parameters": POINT}], "required")
    found = chat_formats.check(parser, samples=20)
    assert bool(found) == is_fixed
    if found:
        assert found.promise is peg.Promise.FAITHFUL and re.fullmatch(r"@go\(east=\d north=\d\)", found.text)


@pytest.mark.parametrize("keys", [("path", "path_type"), ("a", "b"), ("name", "file")])
@pytest.mark.parametrize("name", ["hermes", "qwen3-coder"])
def test_check_finds_the_keys_among_markup_that_is_like_them(name, keys, monkeypatch):
    monkeypatch.setattr(Members, "in_any_order", lambda members, *_: members.in_order())
    parser = chat_formats.get(name).parser(
        [tool("read_file", dict.fromkeys(keys, INTEGER), keys)], "required"
    )
    assert misordered(parser, parser.grammar(), 30, 0).promise is peg.Promise.FAITHFUL


@pytest.mark.parametrize(
    "other", [{"type": "null"}, {"type": "array"}, {"properties": {"a": INTEGER}, "type": "object"}]
)
def test_an_empty_element_is_no_value_where_it_would_be_read_as_a_string(other):
    either = {"anyOf": [{"enum": ["a"]}, other]}
    parser = chat_formats.get("minimax-m3").parser(
        [tool("f", {"c": either, "d": {"type": "array", "items": either}})], "required"
    )
    assert chat_formats.check(parser, samples=40) is None


def test_a_schema_inside_a_call_of_ones_own_takes_any_order():
    def define(p, request):
        return p.tool(p.tool_name("go") + p.tool_args(p.schema(p.json_object(), POINT, name="go")))

    assert chat_formats.ChatFormat("own", define).parser().grammar().accepts('go{"east": 1, "north": 2}')
