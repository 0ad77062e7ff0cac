"""`Matcher`: its calls, its errors and its cache."""

import gc
import random
import sys
import tracemalloc
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from peg import limits
from peg.errors import Error
from peg.grammar import Grammar
from peg.sampling import Matcher
from tests.support.walks import END, small_vocabulary, spell

VOCABULARY = small_vocabulary()
NESTED = r'root ::= "[" root* "]" | "\"" [^"]{0,40} "\""'


def matcher_after(text, grammar=NESTED):
    matcher = Matcher(Grammar.from_gbnf(grammar), VOCABULARY)
    for token in spell(VOCABULARY, text):
        matcher.accept(token)
    return matcher


def masks_of_a_walk(grammar, seed, steps=150):
    rng, matcher, masks = random.Random(seed), Matcher(grammar, VOCABULARY), []
    for token in spell(VOCABULARY, "[" * 20):
        matcher.accept(token)
    for _ in range(steps):
        masks.append(hash(matcher.mask().tobytes()))
        matcher.accept(rng.choice(np.flatnonzero(matcher.mask())))
    return masks


@pytest.mark.parametrize(
    ("token", "message"),
    [(END, "does not allow token 0"), (-1, "outside"), (10**30, "outside"), ("a", "must be an integer")],
)
def test_a_refused_token_changes_nothing(token, message):
    matcher = matcher_after("[")
    with pytest.raises(Error, match=message):
        matcher.accept(token)
    assert matcher.mask() is matcher_after("[").mask()


def test_a_mask_is_read_only():
    with pytest.raises(ValueError, match="read-only"):
        matcher_after("[").mask()[0] = True


def test_only_the_end_follows_the_end():
    matcher = matcher_after("a", 'root ::= "a"+')
    matcher.accept(END)
    assert np.flatnonzero(matcher.mask()).tolist() == [END]


def test_it_cannot_end_inside_a_character():
    matcher = matcher_after("", "root ::= .*")
    can_end = [matcher.accept(token) or matcher.can_end for token in spell(VOCABULARY, "東")]
    assert can_end == [False, False, True]


def test_fork_and_rollback():
    matcher = matcher_after("[[]")
    fork = matcher.fork()
    fork.accept(*spell(VOCABULARY, "]"))
    assert (fork.can_end, matcher.can_end) == (True, False)
    for bad in (5, -1, 1.5):
        with pytest.raises(Error, match="cannot roll back"):
            fork.rollback(bad)
    fork.rollback(4)
    assert fork.mask() is matcher_after("").mask()
    assert matcher.mask() is matcher_after("[[]").mask()


def test_text_that_is_not_one_token_is_an_error():
    with pytest.raises(Error, match="<nothing> in rule 'root' is not one token"):
        Matcher(Grammar.from_gbnf("root ::= !<nothing>"), VOCABULARY)


def test_the_cache_outlives_a_request_and_goes_with_its_grammar():
    grammar = Grammar.from_gbnf('root ::= "mine"')
    mask = weakref.ref(Matcher(grammar, VOCABULARY).mask())
    gc.collect(1)  # A full collection would take seconds in a long run.
    assert Matcher(Grammar.from_gbnf(grammar.text), VOCABULARY).mask() is mask()
    del grammar
    assert mask() is None


def in_threads(work, inputs):
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(4) as pool:
            return list(pool.map(work, inputs))
    finally:
        sys.setswitchinterval(interval)


def test_threads_get_the_same_masks_from_a_cache_that_overflows(monkeypatch):
    expected = [masks_of_a_walk(Grammar.from_gbnf(NESTED), seed) for seed in range(8)]
    monkeypatch.setattr(limits, "MASK_CACHE_BYTES", 400_000)
    grammar = Grammar.from_gbnf(NESTED + " ")
    assert in_threads(lambda seed: masks_of_a_walk(grammar, seed), range(8)) == expected


def test_threads_with_other_grammars_get_the_same_masks_from_shared_work_that_overflows(monkeypatch):
    def masks(seed, mark):
        return masks_of_a_walk(Grammar.from_gbnf(f"{NESTED} # {mark} {seed}"), seed, steps=30)

    expected = [masks(seed, "alone") for seed in range(8)]
    monkeypatch.setattr(limits, "SHARED_MASK_CACHE_BYTES", 200_000)
    assert in_threads(lambda seed: masks(seed, "together"), range(8)) == expected


def test_grammars_share_the_masks_that_they_have_in_common():
    first, second = (matcher_after(word, f'root ::= "{word}" [^"]* "\\""') for word in ("one", "two"))
    assert first.mask() is second.mask()


def memory_held_by(work):
    tracemalloc.start()
    try:
        work()
        gc.collect()
        return tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()


def test_one_cache_stays_within_its_bound(monkeypatch):
    monkeypatch.setattr(limits, "MASK_CACHE_BYTES", 1_000_000)
    grammar = Grammar.from_gbnf(NESTED + "  ")
    held = memory_held_by(lambda: [masks_of_a_walk(grammar, seed)[0] for seed in range(4)])
    assert 0 < held <= limits.MASK_CACHE_BYTES


def test_all_caches_stay_within_their_bound(monkeypatch):
    monkeypatch.setattr(limits, "ALL_MASK_CACHES_BYTES", 2_000_000)
    grammars = [Grammar.from_gbnf(f"{NESTED} # {number}") for number in range(20)]
    for grammar in grammars:
        Matcher(grammar, VOCABULARY)
    held = memory_held_by(lambda: [masks_of_a_walk(grammar, 0, steps=40)[0] for grammar in grammars])
    assert 0 < held <= limits.ALL_MASK_CACHES_BYTES


def test_the_work_that_grammars_share_stays_within_its_bound(monkeypatch):
    def mask_all():
        for matcher in matchers:
            matcher.mask()

    monkeypatch.setattr(limits, "SHARED_MASK_CACHE_BYTES", 200_000)
    matchers = [
        matcher_after("", f'root ::= [^{letter}]* "{letter}" "!"') for letter in "abcdefghijklmnopqrst"
    ]
    own = 20_000 * len(matchers)
    assert 0 < memory_held_by(mask_all) <= limits.SHARED_MASK_CACHE_BYTES + own


def test_a_deep_stack_of_rules_that_may_end_takes_little_room_for_each():
    matcher = matcher_after("a" * 600, 'root ::= "a" root? " "?')
    assert matcher.can_end
    assert matcher.mask()[spell(VOCABULARY, "a b")].tolist() == [True, True, False]
    assert matcher.cache_bytes < 600 * 5000
