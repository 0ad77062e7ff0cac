"""xgrammar and llguidance as judges of our grammars, and `to_lark`."""

import functools
import itertools
import random

import pytest

import chat_formats
import peg
from chat_formats.adapters.llguidance import to_lark
from tests.support import llama_cpp, outside, real_model, turns
from tests.support.forty_tools import FORTY
from tests.support.random_grammars import LETTERS, random_rules
from tests.support.replies import CORE, REPLIES, SAID, THOUGHT, TOOLS
from tests.support.slow import slow_except

llguidance = outside.module("llguidance")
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


class ByteTokenizer:
    tokens, eos_token_id, bos_token_id, special_token_ids = BYTES, END, None, (END,)

    def __call__(self, text):
        return list(text if isinstance(text, bytes) else text.encode())


def in_xgrammar(gbnf):
    compiler = xgrammar.GrammarCompiler(xgrammar.TokenizerInfo(BYTES, stop_token_ids=[END]), max_threads=1)
    compiled = compiler.compile_grammar(gbnf)

    def accepts(text):
        matcher = xgrammar.GrammarMatcher(compiled)
        return matcher.accept_string(text) and matcher.accept_token(END)

    return accepts


@functools.cache
def byte_tokenizer():
    return llguidance.LLTokenizer(llguidance.TokenizerWrapper(ByteTokenizer()))


def in_llguidance(source):
    start = llguidance.LLMatcher(byte_tokenizer(), llguidance.grammar_from("gbnf", source), log_level=0)
    assert not start.is_error(), start.get_error()

    def accepts(text):
        matcher, tokens = start.deep_copy(), list(text.encode())
        return matcher.try_consume_tokens(tokens) == len(tokens) and matcher.is_accepting()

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


def test_to_lark_keeps_the_language_of_random_grammars(monkeypatch):
    monkeypatch.setattr(peg.limits, "LLGUIDANCE_NESTING", 12)
    texts = ["".join(letters) for size in range(4) for letters in itertools.product(LETTERS, repeat=size)]
    for seed in range(100):
        grammar = peg.Grammar.from_rules(random_rules(seed))
        assert list(filter(in_llguidance(to_lark(grammar)), texts)) == list(filter(grammar.accepts, texts)), (
            seed
        )


def test_to_lark_writes_any_character():
    text = "".join(map(chr, range(1, 0x100))) + "\u2028\U0010ffff"
    p = peg.Builder()
    assert in_llguidance(to_lark(p.build(p.literal(text) + p.rest()).grammar()))(text * 2)


def test_to_lark_bounds_nesting():
    accepts, levels = in_llguidance(to_lark(peg.Grammar.from_schema(True))), peg.limits.LLGUIDANCE_NESTING
    assert accepts("[" * levels + "1" + "]" * levels)
    assert accepts('{"a": ' * levels + "1" + "}" * levels)
    assert not accepts("[" * levels * 2 + "]" * levels * 2)


def test_to_lark_refuses_what_llguidance_cannot_run(monkeypatch):
    parser = chat_formats.get("hermes").parser(TOOLS)
    with pytest.raises(peg.Error, match="not lazy"):
        to_lark(parser.grammar(lazy=True))
    with pytest.raises(peg.Error, match="one id"):
        to_lark(peg.Grammar.from_gbnf("root ::= <think>"))
    monkeypatch.setattr(peg.limits, "LLGUIDANCE_PARTS", 10)
    with pytest.raises(peg.Error, match="more than 10 parts"):
        to_lark(parser.grammar())


@pytest.mark.parametrize("name", ["qwen3", "qwen3-coder", "gpt-oss"])
@pytest.mark.slow
def test_llguidance_masks_a_long_reply_on_a_real_vocabulary(name):
    tokenizer = real_tokenizer()
    grammar = to_lark(chat_formats.get(name).parser(TOOLS).grammar())
    matcher = llguidance.LLMatcher(tokenizer, llguidance.grammar_from("gbnf", grammar), log_level=0)
    reply = REPLIES[name].replace(THOUGHT, THOUGHT * 500).replace(SAID, SAID * 500)
    for token in tokenizer.tokenize_str(reply):
        assert matcher.compute_bitmask()[token // 8] >> token % 8 & 1, matcher.get_error()
        matcher.consume_token(token)
    assert matcher.is_accepting()


@functools.cache
def real_tokenizer():
    return llguidance.LLTokenizer((real_model.folder() / "tokenizer.json").read_text("utf-8"), eos_token=2)


@pytest.mark.slow
def test_the_example():
    real_model.folder()
    assert turns.run_example("with_xgrammar_and_llguidance.py") == ["xgrammar: True", "llguidance: True"]
