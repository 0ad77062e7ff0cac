"""`check` passes for every format and every kind of request, and llama.cpp loads the grammars."""

import pytest
from attrs import evolve

import chat_formats
import peg
from chat_formats import Start
from tests.support import llama_cpp
from tests.support.awkward_tools import AWKWARD, NO_PARAMETERS, PREFIXED, STRING
from tests.support.random_arenas import EFFORT
from tests.support.replies import CORE
from tests.support.slow import slow_except

_ANSWER = {
    "type": "json_schema",
    "json_schema": {"name": "a", "schema": {"type": "object", "properties": {"text": STRING}}},
}
_FEW = [*PREFIXED, NO_PARAMETERS]
_SUBSET = {"type": "allowed_tools", "allowed_tools": {"mode": "required", "tools": _FEW[1:]}}
REQUESTS = {
    "auto": {"tools": AWKWARD},
    "required": {"tools": AWKWARD, "tool_choice": "required"},
    "auto, one call": {"tools": _FEW, "parallel_tool_calls": False},
    "required, one call": {"tools": _FEW, "tool_choice": "required", "parallel_tool_calls": False},
    "named": {"tools": _FEW, "tool_choice": {"type": "function", "function": {"name": "get"}}},
    "subset": {"tools": _FEW, "tool_choice": _SUBSET},
    "none": {"tools": _FEW, "tool_choice": "none"},
    "no tools": {},
    "answer": {"response_format": _ANSWER},
    "answer or calls": {"tools": _FEW, "response_format": _ANSWER},
}

each_format = pytest.mark.parametrize("name", slow_except(CORE, "qwen3-coder"))


def holds(parser, samples):
    found = chat_formats.check(parser, samples=samples * EFFORT, seed=EFFORT)
    assert found is None, str(found)


def loads(parser):
    assert all(llama_cpp.loads(parser.grammar(lazy).text) for lazy in (False, True))


def from_each_start(name):
    """A format that has no reasoning, or no marker before its content, never starts after one."""
    chat_format = chat_formats.get(name)
    syntax = chat_format.syntax
    for start in Start:
        if (start.in_reasoning and not syntax.reasoning) or (
            start is Start.CONTENT and not syntax.content.open
        ):
            continue
        if start is not chat_format.usual_start:
            yield evolve(chat_format, usual_start=start).parser(tools=_FEW)


@each_format
@pytest.mark.parametrize("kind", REQUESTS)
def test_every_request(name, kind):
    request = REQUESTS[kind]
    holds(chat_formats.get(name).parser(**request), 12 if request.get("tools") is AWKWARD else 5)


@pytest.mark.parametrize("name", slow_except(["qwen3", "qwen3-coder", "gpt-oss"], "qwen3"))
@pytest.mark.parametrize("kind", slow_except(REQUESTS, "auto", "answer or calls"))
def test_every_request_while_mending(name, kind):
    holds(chat_formats.get(name).parser(**REQUESTS[kind], mend=True), 5)


@pytest.mark.slow
@pytest.mark.parametrize("name", chat_formats.names())
def test_every_format_while_mending(name):
    holds(chat_formats.get(name).parser(_FEW, mend=True), 4)


@each_format
def test_every_start(name):
    for parser in from_each_start(name):
        holds(parser, 5)


@each_format
def test_llama_cpp_loads_the_grammars(name):
    for request in REQUESTS.values():
        loads(chat_formats.get(name).parser(**request))
    for parser in from_each_start(name):
        loads(parser)


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name in chat_formats.names() if name not in CORE])
def test_the_other_formats(name):
    holds(chat_formats.get(name).parser(_FEW), 4)


def test_a_recipient_without_a_channel_is_no_free_text():
    parser, text = chat_formats.get("gpt-oss").parser(_FEW), "<|channel|>final<|message|>to=f<|message|>"
    assert parser.parse(text).unfinished_call
    assert not parser.grammar().accepts(text)


@pytest.mark.parametrize("budget", [None, 20])
def test_a_parser_with_a_vocabulary(budget):
    markers = [text.encode() for text in chat_formats.get("qwen3").parser(tools=_FEW).markers]
    tokens = [*(bytes([byte]) for byte in range(256)), *markers, b"<|im_end|>"]
    vocabulary = peg.Vocabulary(tokens, special=range(256, len(tokens)), eos=[len(tokens) - 1])
    holds(chat_formats.get("qwen3").parser(_FEW, vocabulary=vocabulary, reasoning_budget=budget), 40)
