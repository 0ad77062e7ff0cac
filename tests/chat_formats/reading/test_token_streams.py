"""Markers as tokens: in the parser, in the grammar and in a reasoning budget."""

import json
import re

import pytest

import chat_formats
import peg
from tests.support import outside
from tests.support.promises import assert_deltas_add_up, calls_of, reloaded
from tests.support.replies import REPLIES, TOOLS
from tests.support.slow import in_the_core

QWEN = chat_formats.get("qwen3")


def vocabulary_of(chat_format):
    """Single bytes, the format's markers, and an end token."""
    tokens = [bytes([byte]) for byte in range(256)] + [m.encode() for m in chat_format.parser(TOOLS).markers]
    return peg.Vocabulary([*tokens, b"<eos>"], special=range(256, len(tokens) + 1), eos=[len(tokens)])


def tokenize(vocabulary, text):
    """A `~` inside a marker makes ordinary tokens spell it."""
    markers = b"|".join(re.escape(vocabulary.tokens[token]) for token in sorted(vocabulary.special))
    pieces = re.findall(markers + b"|.", text.encode(), re.DOTALL)
    return [vocabulary.tokens.index(piece) for piece in pieces if piece != b"~"]


def feed(parser, vocabulary, text):
    stream = parser.stream(id_seed=1)
    deltas = [
        d for token in tokenize(vocabulary, text) for d in stream.feed_token(token, vocabulary.tokens[token])
    ]
    deltas += stream.finish()
    assert_deltas_add_up(deltas, stream.message)
    return stream.message


def allows(grammar, vocabulary, text):
    outside.module("numpy")
    matcher = outside.module("peg.sampling").Matcher(grammar, vocabulary)
    for token in tokenize(vocabulary, text):
        if not matcher.allows(token):
            return False
        matcher.accept(token)
    return matcher.can_end


@in_the_core
def test_tokens_give_the_message_that_text_gives(name):
    vocabulary = vocabulary_of(chat_formats.get(name))
    parser = chat_formats.get(name).parser(TOOLS, vocabulary=vocabulary)
    reply = REPLIES[name].replace("Oslo", "Tromsø 🌧")
    assert feed(reloaded(parser), vocabulary, reply) == parser.parse(reply, id_seed=1)
    assert allows(parser.grammar(), vocabulary, reply)
    assert allows(parser.grammar(lazy=True), vocabulary, reply)
    assert not allows(parser.grammar(lazy=True), vocabulary, reply.replace("days", "nights"))
    assert reloaded(parser).grammar() == parser.grammar()
    assert parser.grammar(tokens=False) == chat_formats.get(name).parser(TOOLS).grammar()


def test_a_marker_in_ordinary_tokens_is_text():
    vocabulary = vocabulary_of(QWEN)
    parser = QWEN.parser(TOOLS, vocabulary=vocabulary)
    spelled = '<~tool_call>{"name": "clock"}'
    reply = f"<think>a <~/think> b</think>{spelled}"
    message = feed(parser, vocabulary, reply)
    assert (message.reasoning, message.content) == ("a </think> b", spelled.replace("~", ""))
    assert allows(parser.grammar(), vocabulary, reply)
    assert [(t.kind, t.token) for t in parser.grammar(lazy=True).triggers] == [
        ("token", vocabulary.id_of("<tool_call>"))
    ]


def test_a_marker_token_where_it_means_nothing_is_text():
    vocabulary = vocabulary_of(QWEN)
    reply = 'a<think><tool_call> b<tool_call>{"name": "f", "arguments": {"a": "</think>", x</think>'
    message = feed(QWEN.parser(vocabulary=vocabulary), vocabulary, reply)
    assert message == QWEN.parser().parse(reply, id_seed=1)
    assert (message.content, message.unparsed) == ("a<think><tool_call> b", "x</think>")


def test_a_quote_token_inside_plain_quotes_is_escaped():
    gemma = chat_formats.get("gemma4")
    vocabulary = vocabulary_of(gemma)
    message = feed(gemma.parser(vocabulary=vocabulary), vocabulary, '<|tool_call>call:f{a:["<|"|>"]}')
    assert calls_of(message) == [("f", json.loads('{"a": ["<|\\"|>"]}'))]


def test_a_character_that_is_never_completed_is_replaced():
    stream = QWEN.parser().stream()
    assert stream.feed_token(1, b"\xe2\x82") == []
    assert [delta.content for delta in stream.finish()] == ["\ufffd"]


def test_a_piece_is_bytes_or_text():
    stream = QWEN.parser().stream()
    with pytest.raises(peg.Error, match="must be bytes or a str, not NoneType"):
        stream.feed_token(1, None)
    assert [delta.content for delta in stream.feed_token(1, "é")] == ["é"]


def test_a_stream_takes_text_or_tokens():
    text, tokens = QWEN.parser().stream(), QWEN.parser().stream()
    text.feed("Hello")
    tokens.feed_token(1, b"Hello")
    with pytest.raises(peg.Error, match="cannot take tokens"):
        text.feed_token(1, b"a")
    with pytest.raises(peg.Error, match="cannot take text"):
        tokens.feed("a")


@pytest.mark.parametrize(
    ("budget", "message", "reply", "allowed"),
    [
        (3, None, "<think>abc</think>x", True),
        (3, None, "<think>abcd</think>x", False),
        (3, None, "<think>a</think><think>b</think>", False),
        (3, None, "<think>a</think><~think>b", False),
        (3, None, "x<think>abcd", False),
        (0, None, "<think></think>x", True),
        (0, None, "<think>a</think>x", False),
        (3, "Go.", "<think>ab</think>x", True),
        (3, "Go.", "<think>abc</think>x", False),
        (3, "Go.", "<think>abcGo.</think>x", True),
        (0, "Go.", "<think>Go.</think>x", True),
    ],
)
def test_a_budget_bounds_reasoning(budget, message, reply, allowed):
    vocabulary = vocabulary_of(QWEN)
    parser = QWEN.parser(TOOLS, vocabulary=vocabulary, reasoning_budget=budget, budget_message=message)
    assert allows(parser.grammar(), vocabulary, reply) == allowed
    assert parser.grammar(lazy=True) == parser.grammar()


def test_with_a_budget_only_the_end_marker_ends_reasoning():
    vocabulary = vocabulary_of(QWEN)
    parser = QWEN.parser(TOOLS, vocabulary=vocabulary, reasoning_budget=200)
    thought = '<tool_call>{"name": "clock"}'
    assert feed(parser, vocabulary, f"<think>{thought}</think>").reasoning == thought
    with pytest.raises(peg.Error, match="needs token terminals"):
        parser.grammar(tokens=False)


def test_a_final_end_token_of_the_vocabulary_is_dropped():
    vocabulary = vocabulary_of(QWEN)
    assert feed(QWEN.parser(vocabulary=vocabulary), vocabulary, "a\n<eos>").content == "a"


def with_header(name, header):
    known = vocabulary_of(chat_formats.get(name))
    tokens = [*known.tokens, header.encode()]
    return peg.Vocabulary(tokens, special=[*known.special, len(tokens) - 1], eos=known.eos)


@pytest.mark.parametrize(
    ("name", "header", "reply"),
    [
        ("glm-4.7", "<|assistant|>", "a</think>b%sc"),
        ("glm-4.7", "<|assistant|>", "a%sb</think>c"),
        ("hermes", "<|im_start|>", "a%sb"),
        ("gemma4", "<|turn>", "a%sb"),
        ("llama3", "<|start_header_id|>", "a%sb"),
    ],
)
@pytest.mark.parametrize("tools", [None, TOOLS])
def test_free_text_cannot_hold_the_token_that_opens_a_turn(name, header, reply, tools):
    vocabulary = with_header(name, header)
    grammar = chat_formats.get(name).parser(tools, vocabulary=vocabulary).grammar()
    assert allows(grammar, vocabulary, reply % header.replace("|", "~|"))
    assert not allows(grammar, vocabulary, reply % header)


def test_reasoning_does_not_close_again_after_its_budget():
    vocabulary = with_header("glm-4.7", "<|assistant|>")
    grammar = chat_formats.get("glm-4.7").parser(TOOLS, vocabulary=vocabulary, reasoning_budget=2).grammar()
    assert allows(grammar, vocabulary, "ab</think>cd") and not allows(
        grammar, vocabulary, "ab</think>c</think>"
    )
