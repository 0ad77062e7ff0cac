"""Where a reply of sampled tokens ends."""

import random

import pytest

import chat_formats
import peg
from chat_formats.adapters.tokens import TokenReader

PIECES = [b"a", b"b", b"ab", b"ba", b"aab", b"\xc3", b"\xa9", b"<|im_", b"end|>", b"<|im_end|>", b"</s>"]
STOP_TOKEN, END_TOKEN = len(PIECES) - 2, len(PIECES) - 1
VOCABULARY = peg.Vocabulary(PIECES, special=[STOP_TOKEN, END_TOKEN], eos=END_TOKEN)
PARSER = chat_formats.get("hermes").parser()


def read(tokens, stop=()):
    reader = TokenReader(PARSER, VOCABULARY, stop)
    deltas = [delta for token in tokens for delta in reader.feed(token)] + reader.finish()
    assert "".join(delta.content for delta in deltas) == reader.message.content
    return reader.message.content, reader.message.status


@pytest.mark.parametrize("end", [STOP_TOKEN, END_TOKEN])
def test_an_end_token_is_not_text_and_nothing_follows_it(end):
    assert read([0, 5, 6, end, 1]) == ("aé", "complete")


def test_a_special_token_that_is_spelled_out_is_text():
    assert read([7, 8, 0]) == ("<|im_end|>a", "truncated")


def test_an_id_past_the_vocabulary_has_no_text():
    assert read([0, 99, 1, END_TOKEN]) == ("ab", "complete")


def test_the_text_ends_before_a_stop_string_however_tokens_cut_it():
    rng = random.Random(0)
    for _ in range(500):
        tokens, stop = rng.choices(range(5), k=6), "".join(rng.choices("ab", k=rng.randint(1, 5)))
        before, found, _ = b"".join(PIECES[token] for token in tokens).decode().partition(stop)
        assert read(tokens, [stop]) == (before, "complete" if found else "truncated")
