"""Random definitions against a plain recursive parser, whole and in pieces."""

import re
from contextlib import suppress
from random import Random
from unittest.mock import patch

import pytest

import peg
from peg.checking.promises import Promise
from peg.errors import GrammarError, LimitError
from peg.parsing import search
from tests.peg.parsing.reference_parser import TooMuchWork, outline, reference_parse
from tests.support.caches import at_once, never
from tests.support.random_arenas import EFFORT, random_arena, random_pieces, random_texts, transcript

each_batch = pytest.mark.parametrize("batch", range(4 * EFFORT))


def arenas(batch, count):
    for seed in range(batch * count, (batch + 1) * count):
        rng = Random(seed)
        yield random_arena(rng), rng


def tagged(tags, text):
    """The transcript that a stream should give for the reference's tags."""
    return "".join(f"<{tag}>{between(inner, text, start, end)}</{tag}>" for tag, start, end, inner in tags)


def between(tags, text, start, end):
    parts = []
    for tag in tags:
        parts += [text[start : tag[1]], tagged([tag], text)]
        start = tag[2]
    return "".join(parts) + text[start:end]


def streamed(arena, pieces):
    """What is sent before the end, what is sent in all, and the outcome."""
    stream = arena.stream()
    early = transcript(event for piece in pieces for event in stream.feed(piece))
    sent = early + transcript(stream.finish())
    error = stream.error and (stream.error.position, stream.error.line, stream.error.expected)
    return early, sent, stream.ok, stream.end, error


def compare(arena, text, rng):
    expected, result = reference_parse(arena, text), arena.parse(text)
    assert ((result.end, outline(result.nodes)) if result.ok else None) == expected
    assert (result.error is None) == result.ok
    whole = streamed(arena, [text])
    assert streamed(arena, ["", *text]) == whole
    assert streamed(arena, random_pieces(text, rng)) == whole
    _, sent, ok, end, error = whole
    assert (ok, end) == (result.ok, result.end)
    if ok:
        assert sent == tagged(expected[1], text)
    else:
        assert error == (result.error.position, result.error.line, result.error.expected)
    partial = arena.parse(text[: rng.randint(0, len(text))], partial=True)
    if not partial.incomplete:
        assert (partial.ok, outline(partial.nodes)) == (result.ok, outline(result.nodes))


def as_if_long():
    """Searches skip ahead in a few characters as they do in thousands."""
    return patch.multiple(search, _SOON=2, _NEAR=3, _FAR=6, _RARE_LENGTH=2)


@each_batch
@pytest.mark.parametrize("caches", [never, at_once, as_if_long])
def test_the_machine_agrees_with_the_reference(batch, caches):
    for arena, rng in arenas(batch, 100):
        for text in random_texts(arena, rng, 10):
            try:
                with caches(), suppress(TooMuchWork):
                    compare(arena, text, rng)
            except AssertionError as error:
                error.add_note(f"{arena}\non {text!r}")
                raise


@each_batch
def test_a_reloaded_arena_is_the_same(batch):
    for arena, _ in arenas(batch, 50):
        reloaded = peg.Arena.from_json(arena.to_json())
        assert (reloaded, reloaded.to_json(), str(reloaded)) == (arena, arena.to_json(), str(arena))


@each_batch
def test_each_text_of_a_lazy_grammar_begins_with_a_trigger(batch):
    for arena, rng in arenas(batch, 150):
        try:
            grammar = arena.grammar(lazy=True)
        except (GrammarError, LimitError):
            continue
        patterns = [t.value if t.kind == "pattern" else re.escape(t.value) for t in grammar.triggers]
        for text in filter(None, (grammar.sample(rng) for _ in range(5))):
            assert re.match("|".join(patterns), text), arena


@each_batch
def test_check_blames_only_the_definition(batch):
    vocabulary = peg.Vocabulary([b"a", b"ab", b"bb", b"<end>"], special=[1, 2, 3], eos=[3])
    for arena, _ in arenas(batch, 25):
        with suppress(GrammarError, LimitError):
            if found := peg.check(arena, samples=4):
                result = arena.parse(found.text)
                assert found.promise is Promise.GRAMMAR, f"{arena}\n{found}"
                assert not result.ok or result.end < len(found.text)
            assert arena.grammar(lazy=True, vocabulary=vocabulary).rules
