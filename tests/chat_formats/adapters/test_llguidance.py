"""`to_lark`, with llguidance itself as the judge."""

import functools
import itertools

import pytest

import chat_formats
import peg
from chat_formats.adapters.llguidance import to_lark
from tests.support import outside, real_model
from tests.support.random_grammars import LETTERS, random_rules
from tests.support.replies import REPLIES, SAID, THOUGHT, TOOLS

llguidance = outside.module("llguidance")

END = 256
BYTES = [bytes([byte]) for byte in range(END)] + [b"<|no more|>"]


class ByteTokenizer:
    tokens, eos_token_id, bos_token_id, special_token_ids = BYTES, END, None, (END,)

    def __call__(self, text):
        return list(text if isinstance(text, bytes) else text.encode())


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
