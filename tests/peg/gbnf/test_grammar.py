"""`Grammar`: recognising and sampling, judged by brute force and by llama.cpp."""

import itertools
import pickle
import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from peg.errors import GrammarError, LimitError
from peg.gbnf.read import read
from peg.grammar import Grammar, Trigger
from tests.support import llama_cpp
from tests.support.random_grammars import LETTERS, language, random_rules

LONGEST = 4
TEXTS = ["".join(letters) for n in range(LONGEST + 1) for letters in itertools.product(LETTERS, repeat=n)]
NESTED = 'root ::= "[" (root ("," root)*)? "]" | [0-9]+'


@pytest.mark.parametrize("first", range(0, 400, 50))
def test_random_grammars_keep_their_language(first):
    for seed in range(first, first + 50):
        rules = random_rules(seed)
        grammar = Grammar.from_rules(rules)
        assert set(filter(grammar.accepts, TEXTS)) == language(rules, LONGEST) & set(TEXTS), seed


@pytest.mark.parametrize("first", range(0, 200, 50))
def test_llama_cpp_agrees_on_random_grammars(first):
    for seed in range(first, first + 50):
        grammar, rng = Grammar.from_rules(random_rules(seed)), random.Random(seed)
        samples = [grammar.sample(rng) for _ in range(5)]
        assert all(map(grammar.accepts, samples)), seed
        for text in [*(sample[:8] for sample in samples), *rng.sample(TEXTS, 10)]:
            assert llama_cpp.accepts(grammar.text, text) == grammar.accepts(text), seed


def doubling(levels, body):
    rules = "".join(f"r{n} ::= {body.format(f'r{n + 1}')}\n" for n in range(levels))
    return f'root ::= r0\n{rules}r{levels} ::= "a"'


@pytest.mark.parametrize(
    ("text", "good"),
    [
        pytest.param(NESTED, "[" * 100_000 + "]" * 100_000, marks=pytest.mark.slow),
        ('root ::= "a" root | "b"', "a" * 100_000 + "b"),
        ('root ::= "(" root ")" | "(" root "]" | ""', "(" * 5000 + ")]" * 2500),
        ('root ::= "a" root "b"? | "c"', "a" * 5000 + "c" + "b" * 2500),
        ('root ::= ("a" | "aa"){0,5000} "b"', "a" * 10_000 + "b"),
        ('root ::= ("a" | "aa"){5000} "b"', "a" * 7000 + "b"),
        ('root ::= ([a-z]+ " "?){1,5000} "."', "word " * 2000 + "."),
        (doubling(40, '{0} "x" | {0} "y"'), "a" + "xy" * 20),
    ],
    ids=["deep", "right", "two-closers", "dangling", "up-to", "exactly", "words", "doubling"],
)
def test_depth_and_ambiguity_do_not_stall_it(text, good):
    grammar = Grammar.from_gbnf(text)
    assert grammar.accepts(good)
    assert not grammar.accepts("?" + good)


def test_accepts_only_what_can_be_generated():
    grammar = Grammar.from_gbnf("root ::= .*")
    assert [grammar.accepts(text) for text in ("😀", "\ud800", "\0")] == [True, False, False]


def test_threads_share_a_grammar():
    grammar = Grammar.from_gbnf(NESTED)
    with ThreadPoolExecutor(8) as pool:
        assert all(pool.map(lambda n: grammar.accepts("[" * n + str(n) + "]" * n), range(300)))


def test_samples_are_short_varied_and_repeatable():
    grammar = Grammar.from_gbnf('root ::= "(" root root root ")" | "x" | "y"{0,100000} "z"')
    samples = [grammar.sample(random.Random(seed)) for seed in range(100)]
    assert samples == [Grammar.from_gbnf(grammar.text).sample(random.Random(seed)) for seed in range(100)]
    assert set("".join(samples)) == set("()xyz")
    assert max(map(len, samples)) < 10_000


def test_a_seed_is_no_random_generator():
    with pytest.raises(GrammarError, match="Random, not int"):
        Grammar.from_gbnf('root ::= "a"').sample(7)


def test_a_sample_that_would_be_huge_is_refused():
    with pytest.raises(LimitError, match="shortest text"):
        Grammar.from_gbnf(doubling(2000, "{0} {0}")).sample(random.Random(0))


def test_token_terminals_stand_for_their_text():
    rules = read("root ::= <think> (!<[7]>){0,2} <[7]>")
    grammar = pickle.loads(pickle.dumps(Grammar.from_rules(rules, token_texts={7: "</think>"})))
    assert grammar.accepts("<think>ab</think>")
    assert not grammar.accepts("<think>abc</think>")
    assert grammar.sample(random.Random(0)).endswith("</think>")
    with pytest.raises(GrammarError, match="by id"):
        Grammar.from_gbnf(grammar.text).accepts("")


def test_a_grammar_is_a_value():
    grammar = Grammar.from_gbnf(NESTED, ["["])
    assert grammar.accepts("[1]")
    assert (str(grammar), grammar.triggers) == (NESTED, (Trigger("word", "["),))
    assert len({grammar, pickle.loads(pickle.dumps(grammar)), Grammar.from_gbnf(NESTED)}) == 2
    assert Grammar.from_rules(read(NESTED), warnings=["b", "a", "b"]).warnings == ("b", "a")


@pytest.mark.parametrize(("kind", "value"), [("regex", "a"), ("word", ""), ("pattern", None)])
def test_bad_triggers(kind, value):
    with pytest.raises(GrammarError, match="trigger"):
        Trigger(kind, value)


@pytest.mark.parametrize("seed", range(60))
def test_the_text_says_what_the_rules_in_memory_do(seed):
    kept = Grammar.from_rules(random_rules(seed))
    read_back = Grammar(kept.text)
    assert list(read_back.rules) == list(kept.rules)
    rng = random.Random(seed)
    for text in [grammar.sample(rng) for grammar in (kept, read_back) for _ in range(5)]:
        assert kept.accepts(text) and read_back.accepts(text)
        assert kept.accepts(text[1:]) == read_back.accepts(text[1:])
