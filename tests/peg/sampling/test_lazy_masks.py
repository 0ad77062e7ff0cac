"""Lazy grammars: free text, a trigger, and its replay."""

import random
import re

import numpy as np
import pytest

from peg.errors import GrammarError
from peg.grammar import Grammar, Trigger
from peg.sampling import Matcher
from tests.support.walks import END, MARKERS, engine, small_vocabulary, spell

VOCABULARY = small_vocabulary()
TAG = MARKERS.index("<t>")
LITERAL = 'root ::= "<t>" [a-z ]+ "."'
TERMINAL = 'root ::= <t> [a-z ]+ "."'


def lazy(text, *triggers, fed=()):
    matcher = Matcher(Grammar.from_gbnf(text, triggers), VOCABULARY)
    for part in fed:
        for token in spell(VOCABULARY, part) if isinstance(part, str) else [part]:
            matcher.accept(token)
    return matcher


def pattern(source):
    return Trigger("pattern", source)


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize(
    ("text", "trigger"),
    [
        (LITERAL, Trigger("word", "<t>")),
        (LITERAL, pattern(r"\s*(<t>)")),
        (LITERAL, pattern(r"^[\s\S]*?(?:a|>)(<t>)")),
        (LITERAL, pattern(r"<t>(?=[a-z<])")),
        ('root ::= "ab" [a-z]*', pattern(r"\bab")),
        ('root ::= "京" [^a]* "a"', Trigger("word", "京")),
        (TERMINAL, Trigger("token", "<t>", TAG)),
    ],
)
def test_it_fires_and_replays_as_llama_cpp_does(text, trigger, seed):
    rng, ours = random.Random(seed), lazy(text, trigger)
    patterns, tokens = ([], [TAG]) if trigger.kind == "token" else ([trigger.value], [])
    theirs = engine(VOCABULARY).sampler(text, patterns, tokens)
    near = [n for n, token in enumerate(VOCABULARY.tokens) if re.search(rb"<t|t>|^>|ab|\xba\xac", token)]
    for _ in range(500):
        mask, expected = ours.mask(), theirs.mask()
        assert not (mask & ~expected).any()
        if not expected.all():
            assert (mask == expected)[
                [token.isascii() and 0 not in token for token in VOCABULARY.tokens]
            ].all()
            return
        assert [ours.allows(token) for token in near] == mask[near].tolist()
        token = rng.choice([n for n in (near if rng.random() < 0.8 else range(1, len(mask))) if mask[n]])
        ours.accept(token)
        theirs.accept(token)
    pytest.fail("the trigger never fired")


def test_only_tokens_that_would_fire_and_break_it_are_masked():
    grammar = Grammar.from_gbnf('root ::= "<t>" [a-z ]*')
    for before in ("", "x<", "<t"):
        mask = lazy(grammar.text, "<t>", fed=[before]).mask()
        texts = [before + token.decode(errors="replace") for token in VOCABULARY.tokens]
        assert mask.tolist() == ["<t>" not in t or grammar.accepts(t[t.index("<t>") :]) for t in texts]
        assert not mask.all()


def test_a_token_trigger_ignores_its_spelling():
    assert lazy(TERMINAL, Trigger("token", "<t>"), fed=["<t>?"]).mask().all()
    assert not lazy(TERMINAL, Trigger("token", "<t>"), fed=["<t>?", TAG]).can_end


def test_a_word_cannot_be_spelled_out_for_a_token_terminal():
    assert not lazy(TERMINAL, "<t>", fed=["<t"]).allows(*spell(VOCABULARY, ">"))
    assert lazy(TERMINAL, "<t>", fed=["<t", TAG, "a."]).can_end


def test_an_anchored_pattern_fires_only_at_the_start():
    assert not lazy(LITERAL, pattern("^(<t>)"), fed=["<t>"]).can_end
    assert lazy(LITERAL, pattern("^(<t>)"), fed=[" <t>"]).mask().all()


def test_a_match_can_span_many_tokens():
    matcher = lazy('root ::= "[" "a"{300} "]" "!"', pattern(r"\[a*\]"), fed=["x" * 100 + "[" + "a" * 299])
    assert not matcher.allows(*spell(VOCABULARY, "]"))
    for token in spell(VOCABULARY, "a]"):
        matcher.accept(token)
    assert [VOCABULARY.tokens[token] for token in np.flatnonzero(matcher.mask())] == [b"!"]


def test_rollback_undoes_a_trigger():
    matcher = lazy(LITERAL, "<t>", fed=["a<t>b"])
    matcher.rollback(2)
    assert matcher.can_end
    assert matcher.mask()[END]


@pytest.mark.parametrize(
    ("trigger", "message"),
    [
        ("<u>", "root cannot begin with its trigger '<u>'"),
        ("<t>!", "root cannot begin"),
        (Trigger("token", "<think>"), "root cannot begin with its trigger '<think>'"),
        (pattern(r"[\s\S]*?(x+)<t>"), "root cannot begin"),
        (pattern(r"^\s+<t>"), "root cannot begin"),
        (Trigger("token", "<u>"), "not one token"),
        (Trigger("token", "<t>", 10**6), "not one token"),
        (pattern("(<t>"), "cannot be used"),
        (pattern("(" * 5000), "cannot be used|nest"),
        (pattern("<t>a{1000000000}"), "cannot be used"),
        (pattern("(?<=a)<t>"), "looks behind"),
    ],
)
def test_a_trigger_that_cannot_work_is_refused_at_once(trigger, message):
    with pytest.raises(GrammarError, match=message):
        lazy(LITERAL, trigger)
