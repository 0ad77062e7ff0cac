"""The real engine loads every snapshot grammar, and agrees with `accepts`."""

import random

import pytest

import peg
from tests.support import ROOT, llama_cpp
from tests.support.replies import CORE

GRAMMARS = sorted((ROOT / "snapshots").glob("*/*.gbnf"))


def mutated(text, rng):
    start = rng.randrange(len(text) + 1)
    return text[:start] + rng.choice(["", "", "\n", "<", '"', "0", "é"]) + text[start + rng.randrange(3) :]


@pytest.mark.parametrize("path", GRAMMARS, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_llama_cpp_agrees(path):
    gbnf = path.read_text(encoding="utf-8")
    grammar, rng = peg.Grammar.from_gbnf(gbnf), random.Random(0)
    assert llama_cpp.loads(gbnf)
    for _ in range(5 if path.parent.name in CORE else 1):
        text = grammar.sample(rng)
        assert llama_cpp.accepts(gbnf, text), text
        for changed in (mutated(text, rng) for _ in range(4)):
            assert llama_cpp.accepts(gbnf, changed) == grammar.accepts(changed), changed
