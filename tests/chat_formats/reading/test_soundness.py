"""The fast path to a reply's notes gives those that the mapper would."""

import json
import random
from unittest.mock import patch

import pytest

import chat_formats
from chat_formats.reading import flat
from chat_formats.reading.transcript import Transcript
from tests.chat_formats.reading.test_caches import variants
from tests.support.random_arenas import EFFORT
from tests.support.replies import REPLIES, SAID, THOUGHT, TOOLS

TEXTS = [
    *("forecast(city='Oslo')", "Functions.CLOCK()", '{"name": "clock"}', "to=clock{", "[TOOL_CALLS]clock`"),
    *("}", " </a>", "\n", "a (clock)", "</think>", "<tool_call>", "x, days=3", "</city>\n<days>"),
]
VALUES = ["a", "b", 1, 1.0, 1.5, True, None]
TYPES = ["string", "integer", "number", "boolean", "null", "array", "object"]
KEYWORDS = [
    *("enum", "const", "anyOf", "oneOf", "allOf", "not", "nullable", "items", "prefixItems", "if"),
    *("properties", "required", "additionalProperties", "patternProperties", "maxLength"),
    *("dependentRequired", "dependentSchemas", "unevaluatedProperties", "propertyNames", "type"),
]


def assert_same_notes(parser, text):
    with patch.object(flat, "is_sound", return_value=False):
        expected = parser.parse(text).notes
    assert parser.parse(text).notes == expected, text


def call(arguments, name="forecast"):
    return f'<tool_call>\n{{"name": "{name}", "arguments": {arguments}}}\n</tool_call>'


@pytest.mark.parametrize("name", ["qwen3", "qwen3.5", "gpt-oss", "kimi-k2", "glm-4.7"])
def test_a_usual_reply_needs_no_transcript(name):
    with patch.object(Transcript, "notes", side_effect=AssertionError):
        assert chat_formats.get(name).parser(TOOLS).parse(REPLIES[name]).notes == []


@pytest.mark.parametrize("name", ["qwen3", "qwen3.5", "gpt-oss", "kimi-k2", "gemma4", "pythonic"])
@pytest.mark.parametrize(
    "options", [{}, {"mend": True}, {"parallel_tool_calls": False}, {"tools": None}], ids=str
)
def test_replies_with_slips(name, options):
    parser, reply = chat_formats.get(name).parser(**{"tools": TOOLS} | options), REPLIES[name]
    without_days = reply.replace("<parameter=days>\n3\n</parameter>\n", "")
    for text in variants(name, random.Random(0)):
        assert_same_notes(parser, text)
    for text in [*TEXTS, *parser.markers]:
        for whole in (text, reply + text, f"<think>\n{text}\n</think>", without_days.replace("Oslo", text)):
            assert_same_notes(parser, whole)
        for word in (THOUGHT, SAID, "Oslo"):
            assert_same_notes(parser, reply.replace(word, text))


@pytest.mark.parametrize(
    "arguments",
    [
        ['{"city": "a"}'] * 3,
        ['{"city": "a", "days": 1}', '{"days":1,"city":"a"}'] * 2,
        ['{"city": "a", "city": "a"}'],
    ],
)
def test_repeated_calls_and_keys(arguments):
    parser = chat_formats.get("qwen3").parser(TOOLS)
    assert parser.parse("\n".join(map(call, arguments))).notes


def schema_and_value(rng, kind, depth=0):
    """A value that mostly fits its schema, which may have any other keyword, well-formed or not."""
    schema = {"type": kind}
    if kind == "object":
        members = {key: schema_and_value(rng, rng.choice(TYPES[: 7 - depth]), depth + 1) for key in "ab"}
        schema |= {"properties": {key: its for key, (its, _) in members.items()}, "required": ["a"]}
        value = {key: its for key, (_, its) in members.items() if rng.random() < 0.9}
    elif kind == "array":
        schema["items"], item = schema_and_value(rng, rng.choice(TYPES[: 7 - depth]), depth + 1)
        value = [item]
    else:
        value = dict(zip(TYPES, ["a", 1, 1.5, True, None], strict=False))[kind]
    if rng.random() < 0.3:
        other = {"type": rng.choice(TYPES)}
        keyword = rng.choice(KEYWORDS)
        schema[keyword] = rng.choice([other, [other], {"a": other}, rng.sample(VALUES, 2), False, 0, "a", []])
    return schema, rng.choice(VALUES) if depth and rng.random() < 0.05 else value


def test_random_schemas_and_arguments():
    rng = random.Random(0)
    for _ in range(1500 * EFFORT):
        schema, value = schema_and_value(rng, "object")
        tools = [{"name": "forecast", "parameters": schema | {"type": "object"}}]
        assert_same_notes(chat_formats.get("qwen3").parser(tools), call(json.dumps(value)))
