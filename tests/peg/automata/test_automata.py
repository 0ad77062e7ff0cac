import itertools
import random
import re

import pytest

from peg import automata, limits
from peg.automata import ANYTHING, NOTHING, from_expression, from_texts, through_first
from peg.base import charset
from peg.base.expressions import Chars, Text, alt, repeat, seq
from peg.errors import LimitError
from peg.gbnf.from_automaton import rules_from
from peg.gbnf.ruleset import RuleSet


def strings(letters, longest):
    return ["".join(word) for n in range(longest + 1) for word in itertools.product(letters, repeat=n)]


TEXTS = strings("abc", 5)


def random_expression(rng, depth=3):
    """An expression, and the same for `re`."""
    kind = rng.randrange(5 if depth else 2)
    if kind == 0:
        text = rng.choice(["", "a", "b", "ab", "ba"])
        return Text(text), text
    if kind == 1:
        letter = rng.choice("ab")
        return Chars(charset.complement(charset.of(letter))), f"[^{letter}]"
    first, pattern = random_expression(rng, depth - 1)
    if kind == 2:
        low, high = rng.choice([(0, None), (1, None), (2, None), (0, 1), (1, 3), (2, 2)])
        return repeat(first, low, high), f"(?:{pattern}){{{low},{high or ''}}}"
    second, other = random_expression(rng, depth - 1)
    if kind == 3:
        return seq(first, second), pattern + other
    return alt(first, second), f"(?:{pattern}|{other})"


def language(dfa):
    return set(filter(dfa.accepts, TEXTS))


@pytest.mark.parametrize("seed", range(60))
def test_operations_agree_with_sets(seed):
    rng = random.Random(seed)
    (first, pattern), (second, _) = random_expression(rng), random_expression(rng)
    a, b = from_expression(first), from_expression(second)
    left, right = language(a), language(b)
    assert left == {text for text in TEXTS if re.fullmatch(pattern, text)}
    assert language(automata.containing(a)) == {text for text in TEXTS if re.search(pattern, text)}
    assert language(a & b) == left & right
    assert language(a | b) == left | right
    assert language(a - b) == left - right
    assert language(~a) == set(TEXTS) - left


@pytest.mark.parametrize("seed", range(200))
def test_equal_languages_are_equal_objects(seed):
    rng = random.Random(seed)
    first, second = random_expression(rng, 4)[0], random_expression(rng, 4)[0]
    a, b = from_expression(first), from_expression(second)
    assert a | b == from_expression(alt(second, first)) == ~(~a & ~b)
    assert automata.concat(a, b) == from_expression(seq(first, second))
    assert (a - b) | (a & b) == a
    assert (a | ~a, a & ~a) == (ANYTHING, NOTHING)


def derives(rules, expr, text):
    """Whether right-linear rules give the text."""
    if hasattr(expr, "name"):
        return derives(rules, rules[expr.name], text)
    if hasattr(expr, "options"):
        return any(derives(rules, option, text) for option in expr.options)
    if isinstance(expr, Text):
        return text == expr.text
    first, *rest = getattr(expr, "items", [expr])
    return bool(text) and charset.contains(first.chars, ord(text[0])) and derives(rules, seq(*rest), text[1:])


@pytest.mark.parametrize(
    "delimiters",
    [["aba"], ["aab", "ab"], ["abab", "ba"], ["\n<\n"], ["é😀é", "😀😀"], ["-]", "^\\", "]^-"], ["\ud800a"]],
    ids=ascii,
)
def test_through_first_ends_at_the_first_delimiter(delimiters):
    dfa, rules = through_first(from_texts(delimiters)), RuleSet()
    entry = rules_from(rules, dfa, "ac")
    for text in strings(sorted({"x", *"".join(delimiters)}), 5):
        expected = text.endswith(tuple(delimiters)) and not any(d in text[:-1] for d in delimiters)
        assert dfa.accepts(text) == derives(rules.rules, entry, text) == expected


def test_then_follows_every_accepted_string():
    rules = RuleSet()
    entry = rules_from(rules, from_texts(["", "a", "ab"]), "x", then=Text("c"))
    assert {text for text in TEXTS if derives(rules.rules, entry, text)} == {"c", "ac", "abc"}


@pytest.mark.parametrize("seed", range(30))
def test_texts_and_their_lengths(seed):
    texts = random.Random(seed).sample(TEXTS, 1 + seed)
    assert language(from_texts(texts)) == set(texts)
    assert automata.length_range(from_texts(texts)) == (min(map(len, texts)), max(map(len, texts)))


@pytest.mark.parametrize("bounds", [(0, 0), (0, None), (2, None), (1, 4), (3, 3)])
def test_of_length(bounds):
    assert automata.of_length(*bounds) == from_expression(repeat(Chars(charset.EVERYTHING), *bounds))
    assert automata.length_range(automata.of_length(*bounds)) == bounds


@pytest.mark.parametrize(
    "build",
    [
        lambda: automata.of_length(0, limits.AUTOMATON_STATES),
        lambda: from_texts(["a" * 1_000_000]),
        lambda: from_texts(map(chr, range(0x10000, 0x40000))),
        lambda: from_expression(repeat(Text("a"), 10**9, 10**9)),
        lambda: from_expression(seq(repeat(alt("a", "b")), "a", repeat(alt("a", "b"), 40, 40))),
    ],
)
def test_too_large_is_an_error(build):
    with pytest.raises(LimitError):
        build()
