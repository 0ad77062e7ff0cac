"""Tools in each API's shape and in Python's, and where a reply begins."""

import json
import random
import sys
from typing import Literal

import pydantic
import pytest

import chat_formats
import peg
from chat_formats import Start, tools
from tests.support import outside, turns
from tests.support.promises import calls_of
from tests.support.replies import CORE, REPLIES
from tests.support.slow import slow_except

CODER = chat_formats.get("qwen3-coder")
WITH_CALLS = [name for name in chat_formats.names() if chat_formats.get(name).has_calls]


def forecast(city: str, days: int = 1, unit: Literal["C", "F"] = "C"):
    """The weather.

    Args:
        city: Where.
        days: How far ahead.
        unit: Of the temperature.
    """


class Forecast(pydantic.BaseModel):
    """The weather."""

    city: str
    days: int = 1


@pytest.mark.parametrize("tool", [forecast, Forecast])
def test_a_function_or_a_model_is_a_tool(tool):
    parser, reply = CODER.parser([tool]), REPLIES["qwen3-coder"].replace("forecast", tool.__name__)
    assert json.loads(parser.parse(reply.replace("Oslo", "7")).tool_calls[0].arguments) == {
        "city": "7",
        "days": 3,
    }
    assert parser.grammar().accepts(reply) and not parser.grammar().accepts(reply.replace("3", "x"))
    assert "The weather." in chat_formats.from_template(turns.TEMPLATE).render([turns.QUESTION], [tool])


@pytest.mark.slow
def test_transformers_describes_a_function_where_pydantic_is_missing(monkeypatch):
    outside.module("transformers")
    monkeypatch.setattr(tools, "find_spec", lambda name: name != "pydantic")
    assert tools._described.__wrapped__(forecast)["function"]["parameters"]["required"] == ["city"]


def test_a_function_without_a_schema_is_named():
    def odd(module: type(sys)): ...

    with pytest.raises(peg.Error, match="the tool odd has no JSON Schema"):
        CODER.parser([odd])


@pytest.mark.parametrize("name", slow_except(WITH_CALLS, *CORE))
def test_a_custom_tool_is_held_to_its_regex(name):
    tool = {
        "type": "custom",
        "name": "move",
        "format": {"type": "grammar", "syntax": "regex", "definition": "[a-h][1-8]|O-O"},
    }
    parser = chat_formats.get(name).parser([tool], {"type": "custom", "name": "move"})
    for seed in range(4):
        [text] = json.loads(
            parser.parse(parser.grammar().sample(random.Random(seed))).tool_calls[0].arguments
        ).values()
        assert text == "O-O" or (text[0] in "abcdefgh" and text[1:] in "12345678")
    assert not parser.grammar().warnings


def test_any_other_grammar_is_shown_and_warned_of():
    tool = {
        "type": "custom",
        "custom": {
            "name": "sum",
            "format": {"type": "grammar", "grammar": {"syntax": "lark", "definition": "start: INT"}},
        },
    }
    prompt, parser = chat_formats.from_template(turns.TEMPLATE).prepare([turns.QUESTION], [tool])
    [warning] = parser.grammar().warnings
    assert "start: INT" in prompt and warning.startswith("sum: ") and "lark" in warning


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [
        ({"type": "auto"}, "auto"),
        ({"type": "any"}, "required"),
        ({"type": "none"}, "none"),
        ({"type": "tool", "name": "forecast"}, {"name": "forecast"}),
    ],
)
def test_anthropics_choices(theirs, ours):
    assert CODER.parser([forecast], theirs).to_json() == CODER.parser([forecast], ours).to_json()


def test_start_stands_for_a_prompt():
    thinker = chat_formats.get("qwen3.5")
    assert thinker.parser(start="answer").start is Start.ANSWER
    assert thinker.parser([forecast], start=Start.ANSWER).grammar().accepts("\n\nHi")
    for options in ({"start": "middle"}, {"start": "answer", "prompt": ""}):
        with pytest.raises(peg.Error, match="start goes without a prompt, and is one of reply, "):
            thinker.parser(**options)


@pytest.mark.parametrize("key", ["n", "parameters", 'a"parameters'])
@pytest.mark.parametrize(("called", "value"), [("first", "7"), ("second", 7)])
def test_a_call_is_typed_by_its_own_tool_whatever_the_keys(key, called, value):
    tools = [
        {"type": "function", "function": {"name": name, "parameters": {"properties": {key: {"type": kind}}}}}
        for name, kind in [("first", "string"), ("second", "integer")]
    ]
    reply = f"<tool_call>\n<function={called}>\n<parameter={key}>\n7\n</parameter>\n</function>\n</tool_call>"
    assert calls_of(chat_formats.get("qwen3-coder").parser(tools).parse(reply)) == [(called, {key: value})]
