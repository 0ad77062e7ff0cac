"""Masks on the grammars of the chat formats, judged by llama.cpp."""

import random
import re

import numpy as np
import pytest

import chat_formats
from peg.sampling import Matcher
from tests.support.slow import in_the_core
from tests.support.walks import MARKERS, engine, small_vocabulary, spell, walk

VOCABULARY = small_vocabulary()
OPEN, CLOSE = MARKERS.index("<think>"), MARKERS.index("</think>")
PARAMETERS = {
    "type": "object",
    "properties": {
        "city": {"type": "string", "maxLength": 40},
        "x": {"type": "string"},
        "n": {"type": "number"},
    },
    "required": ["city", "x"],
}
TOOLS = [{"type": "function", "function": {"name": "get", "parameters": PARAMETERS}}]


def tokenize(text, rng):
    """Ordinary tokens of random lengths."""
    rest, ids = text.encode(), {token: n for n, token in enumerate(VOCABULARY.tokens) if n >= len(MARKERS)}
    while rest:
        piece = rng.choice([rest[:size] for size in range(1, 8) if rest[:size] in ids])
        yield ids[piece]
        rest = rest[len(piece) :]


@pytest.mark.parametrize("tool_choice", ["auto", "required"])
@in_the_core
def test_masks_equal_llama_cpps(name, tool_choice):
    grammar = chat_formats.get(name).parser(tools=TOOLS, tool_choice=tool_choice).grammar()
    rng = random.Random(name + tool_choice)
    text = grammar.sample(rng)[:300]
    assert walk(grammar, VOCABULARY, 0, lead=tokenize(text, rng), steps=15).startswith(text.encode())


@pytest.mark.parametrize("seed", range(6))
def test_masks_with_token_terminals_equal_llama_cpps(seed):
    """Only here can no characters match a marker: elsewhere, build 9222 goes on to read it both ways."""
    grammar = chat_formats.get("hermes").parser(TOOLS, "required", vocabulary=VOCABULARY).grammar()
    rng, lead = random.Random(seed), []
    text = next(
        text for _ in range(100) if "<tool_call>" in (text := grammar.sample(rng)) and len(text) < 400
    )
    text = re.sub(r"[^\x00-\x7f]", "?", text)
    for part in re.split("(</?think>|</?tool_call>)", text):
        is_terminal = part in MARKERS and f"<[{MARKERS.index(part)}]>" in grammar.text
        lead += [MARKERS.index(part)] if is_terminal else tokenize(part, rng)
    assert walk(grammar, VOCABULARY, seed, lead=lead, steps=5).startswith(text.encode())


@pytest.mark.parametrize("vocabulary", [None, VOCABULARY], ids=["words", "tokens"])
@in_the_core
def test_a_lazy_grammar_can_be_run(name, vocabulary):
    grammar = chat_formats.get(name).parser(tools=TOOLS, vocabulary=vocabulary).grammar(lazy=True)
    matcher = Matcher(grammar, VOCABULARY)
    for token in spell(VOCABULARY, "Some text."):
        assert matcher.mask()[token]
        matcher.accept(token)
    assert matcher.can_end


@pytest.mark.parametrize("budget", [0, 200, 32_000])
def test_a_budget_loads_in_llama_cpp_and_forces_the_end_marker(budget):
    parser = chat_formats.get("qwen3").parser(tools=TOOLS, vocabulary=VOCABULARY, reasoning_budget=budget)
    ours, theirs = Matcher(parser.grammar(), VOCABULARY), engine(VOCABULARY).sampler(parser.grammar().text)
    [letter] = spell(VOCABULARY, "a")
    for token in [OPEN, *[letter] * budget]:
        ours.accept(token)
        assert theirs.allows(token)
        theirs.accept(token)
    assert np.flatnonzero(ours.mask()).tolist() == np.flatnonzero(theirs.mask()).tolist() == [CLOSE]
