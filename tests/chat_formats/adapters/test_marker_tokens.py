"""xgrammar and llguidance sample markers that are special tokens."""

import json
import random
import re

import pytest

import chat_formats
import peg
from chat_formats.adapters import llama_server
from chat_formats.adapters.llguidance import to_lark
from chat_formats.adapters.xgrammar import to_structural_tag
from peg.sampling import Matcher
from tests.support import outside
from tests.support.awkward_tools import NESTED
from tests.support.replies import ARGUMENTS, REPLIES, SAID, TOOLS
from tests.support.slow import slow_except

llguidance = outside.module("llguidance")
xgrammar = outside.module("xgrammar")

END = 256


def vocabulary_for(name):
    return vocabulary_of(sorted(set(chat_formats.get(name).parser(TOOLS).markers) - {"</s>"}))


def vocabulary_of(markers):
    tokens = [*(bytes([byte]) for byte in range(END)), b"</s>", *map(str.encode, markers)]
    return peg.Vocabulary(tokens, special=range(END, len(tokens)), eos=END)


def tokenized(text, vocabulary, only=None):
    specials = (token.decode() for token in vocabulary.tokens[END + 1 :])
    markers = sorted(specials if only is None else only, key=len, reverse=True)
    pieces = re.split(f"({'|'.join(map(re.escape, markers)) or '(?!)'})", text)
    return [
        token
        for place, piece in enumerate(pieces)
        for token in ([vocabulary.id_of(piece)] if place % 2 else piece.encode())
    ]


def in_llguidance(grammar, vocabulary):
    class Tokenizer:
        tokens, special_token_ids = [*vocabulary.tokens], sorted(vocabulary.special)
        eos_token_id, bos_token_id = END, None

        def __call__(self, text):
            return list(text if isinstance(text, bytes) else text.encode())

    tokenizer = llguidance.LLTokenizer(llguidance.TokenizerWrapper(Tokenizer()))
    start = llguidance.LLMatcher(tokenizer, to_lark(grammar, vocabulary), log_level=0)
    assert not start.is_error(), start.get_error()

    def accepts(tokens):
        matcher = start.deep_copy()
        for token in [*tokens, END]:
            if not matcher.compute_bitmask()[token // 8] >> token % 8 & 1:
                return False
            matcher.consume_token(token)
        return True

    return accepts


def in_xgrammar(grammar, vocabulary):
    compiler = xgrammar.GrammarCompiler(
        xgrammar.TokenizerInfo(vocabulary.tokens, stop_token_ids=[END]), max_threads=1
    )
    compiled = compiler.compile_structural_tag(json.dumps(to_structural_tag(grammar)))
    return lambda tokens: all(map(xgrammar.GrammarMatcher(compiled).accept_token, [*tokens, END]))


def in_ours(grammar, vocabulary):
    def accepts(tokens):
        matcher = Matcher(grammar, vocabulary)
        return all(matcher.allows(token) and not matcher.accept(token) for token in [*tokens, END])

    return accepts


@pytest.mark.parametrize("name", slow_except([*REPLIES], "ministral3", "gemma4", "glm-4.7"))
def test_they_take_the_tokens_that_our_matcher_takes(name):
    vocabulary, rng = vocabulary_for(name), random.Random(0)
    parser = chat_formats.get(name).parser([*TOOLS, NESTED], vocabulary=vocabulary)
    grammar = parser.grammar()
    ours, lark = in_ours(grammar, vocabulary), in_llguidance(grammar, vocabulary)
    tagged = in_xgrammar(parser.grammar(tokens=False), vocabulary)
    reply = tokenized(REPLIES[name], vocabulary)
    assert ours(reply) and lark(reply) and tagged(reply)
    samples = [tokenized(grammar.sample(rng), vocabulary) for _ in range(8)]
    for tokens in [*samples, *(reply[:place] + reply[place + 1 :] for place in range(0, len(reply), 5))]:
        if bytes(token for token in tokens if token < END).isascii():
            assert lark(tokens) == ours(tokens), tokens


NAMED_TOKENS = {
    "beam": ['<rfl:parameter name="', "</rfl:parameter>", "<|channel|>", "<|message|>", "<|end|>"],
    "minicpm5": ["<function", "<param", "</function>", "</param>", "<think>", "</think>"],
    "minimax-m3": ["]<]minimax[>[", "<tool_call>", "</tool_call>", "<mm:think>", "</mm:think>"],
    "muse": ["<atem:invoke", "<atem:parameter", "</atem:parameter>", "<|message|>", "<|eom|>", "<|start|>"],
}
CONTROL_TOKENS = NAMED_TOKENS | {
    "deepseek-v3.2": ["｜DSML｜"],
    "deepseek-v4.1": ["｜DSML｜"],
    "gigachat3": ["<|message_sep|>\n\n", "<|role_sep|>\n"],
    "gigachat3.5": ["｜GCML｜", "<think>", "</think>"],
}
"""Tokens of models whose tokenizer does not cut a reply at the edges of its tags.

A grammar names those of `NAMED_TOKENS`. The others match by their text, which they cannot in llguidance.
"""


@pytest.mark.parametrize("name", CONTROL_TOKENS)
def test_llama_server_keeps_a_token_that_is_no_whole_tag(name):
    fields = llama_server.request_fields(chat_formats.get(name).parser(TOOLS))
    assert {*CONTROL_TOKENS[name]} <= {*fields["preserved_tokens"]}


@pytest.mark.parametrize("choice", ["auto", "required"])
@pytest.mark.parametrize("name", CONTROL_TOKENS)
def test_a_token_that_is_no_whole_tag_is_sampled_and_read(name, choice):
    vocabulary = vocabulary_of(CONTROL_TOKENS[name])
    parser = chat_formats.get(name).parser([*TOOLS, NESTED], choice, vocabulary=vocabulary)
    grammar, text = parser.grammar(), REPLIES[name].replace(SAID, "")
    reply = tokenized(text, vocabulary)
    assert in_ours(grammar, vocabulary)(reply)
    named = reply if name in NAMED_TOKENS else tokenized(text, vocabulary, parser.tokens)
    assert in_llguidance(grammar, vocabulary)(named)
    stream = parser.stream()
    for token in reply:
        stream.feed_token(token, vocabulary.tokens[token])
    stream.finish()
    assert ([call.arguments for call in stream.message.tool_calls], stream.message.notes) == ([ARGUMENTS], [])


def test_a_reasoning_budget_holds_in_llguidance():
    vocabulary = vocabulary_for("qwen3")
    accepts = in_llguidance(
        chat_formats.get("qwen3").parser(vocabulary=vocabulary, reasoning_budget=5).grammar(), vocabulary
    )
    assert accepts(tokenized("<think>12345</think>Hi", vocabulary))
    assert not accepts(tokenized("<think>1234567890</think>Hi", vocabulary))


def test_a_structural_tag_refuses_token_terminals_and_triggers():
    with pytest.raises(peg.Error, match="tokens=False"):
        to_structural_tag(peg.Grammar.from_gbnf("root ::= <[2]>"))
    with pytest.raises(peg.Error, match="not lazy"):
        to_structural_tag(chat_formats.get("hermes").parser(TOOLS).grammar(lazy=True))


@pytest.mark.parametrize("name", ["gemma4", "glm-4.7"])
def test_a_bound_before_a_closing_token_counts_characters(name):
    chat_format = chat_formats.get(name)
    markers = [marker.encode() for marker in chat_format.parser(TOOLS).markers]
    tokens = [*markers, *(bytes([byte]) for byte in range(256)), b"x" * 20, b"x" * 21]
    vocabulary = peg.Vocabulary(tokens, special=range(len(markers)))
    tool = {"name": "forecast", "parameters": {"properties": {"city": {"type": "string", "maxLength": 20}}}}
    grammar = chat_format.parser([tool], vocabulary=vocabulary).grammar()
    matcher, rest = Matcher(grammar, vocabulary), REPLIES[name].partition("Oslo")[0].encode()
    while rest:
        matcher.accept(token := next(at for at, piece in enumerate(tokens) if rest.startswith(piece)))
        rest = rest[len(tokens[token]) :]
    assert [*matcher.mask()[-2:]] == [True, False]
    assert not grammar.warnings
