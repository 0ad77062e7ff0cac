"""xgrammar and llguidance as judges of our grammars."""

import functools
import itertools
import random

import pytest

import chat_formats
from chat_formats.adapters.llguidance import to_lark
from tests.chat_formats.adapters.test_llguidance import in_llguidance
from tests.support import llama_cpp, outside, real_model, turns
from tests.support.forty_tools import FORTY
from tests.support.replies import CORE, REPLIES, TOOLS
from tests.support.slow import slow_except

xgrammar = outside.module("xgrammar")

WITH_CALLS = [name for name in chat_formats.names() if chat_formats.get(name).has_calls]
END = 256
BYTES = [bytes([byte]) for byte in range(END)] + [b"<|no more|>"]
ANYTHING = {"name": "note", "parameters": {"properties": {"año": {"maxLength": 9}, "at": {"format": "date"}}}}
REQUESTS = [
    {"tools": TOOLS},
    {"tools": [*TOOLS, ANYTHING], "tool_choice": "required"},
    {"tools": TOOLS, "response_format": turns.CAPITAL_FORMAT},
]


def in_xgrammar(gbnf):
    compiler = xgrammar.GrammarCompiler(xgrammar.TokenizerInfo(BYTES, stop_token_ids=[END]), max_threads=1)
    compiled = compiler.compile_grammar(gbnf)

    def accepts(text):
        matcher = xgrammar.GrammarMatcher(compiled)
        return matcher.accept_string(text) and matcher.accept_token(END)

    return accepts


def valid_and_mutated(grammar, reply):
    rng = random.Random(0)
    for text in [reply, *(grammar.sample(rng) for _ in range(10))]:
        place = rng.randrange(len(text) + 1)
        before, after = text[:place], text[place:]
        yield from (text, before, before + after[1:], before + rng.choice('<"é\n ') + after)


@pytest.mark.parametrize("request_fields", REQUESTS)
@pytest.mark.parametrize("name", slow_except(CORE, "qwen3", "qwen3-coder", "gpt-oss"))
def test_the_engines_give_our_verdicts(name, request_fields):
    grammar = chat_formats.get(name).parser(**request_fields).grammar()
    exact = [in_xgrammar(grammar.text), in_llguidance(to_lark(grammar))]
    stricter = in_llguidance(grammar.text)
    for text in valid_and_mutated(grammar, REPLIES[name]):
        verdict = grammar.accepts(text)
        assert [accepts(text) for accepts in exact] == [verdict, verdict], text
        assert verdict or not stricter(text), text


@pytest.mark.parametrize("name", slow_except(WITH_CALLS, "hermes"))
def test_the_engines_agree_on_forty_tools(name):
    grammar = chat_formats.get(name).parser(FORTY, "required").grammar()
    engines = [in_xgrammar(grammar.text), in_llguidance(to_lark(grammar))]
    engines.append(functools.partial(llama_cpp.accepts, grammar.text))
    for text in itertools.islice(valid_and_mutated(grammar, ""), 20):
        assert [accepts(text) for accepts in engines] == [grammar.accepts(text)] * 3, text


@pytest.mark.slow
def test_the_example():
    real_model.folder()
    assert turns.run_example("with_xgrammar_and_llguidance.py") == ["xgrammar: True", "llguidance: True"]
