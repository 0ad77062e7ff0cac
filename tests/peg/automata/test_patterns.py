import contextlib
import itertools
import random
import re

import pytest
import regex

from peg import limits
from peg.automata import ANYTHING, UnsupportedPattern, from_pattern
from peg.errors import Error, LimitError

ATOMS = ["a", "b", "-", ".", r"\w", r"\W", r"\d", r"\S", "[^a]", r"[^\W1]", r"[\s1-]", r"\n", "é"]
ASSERTIONS = ["^", "$", r"\b", r"\B", "(?<=a)", "(?<![ab]-)", "(?<!^)"]
QUANTIFIERS = ["*", "+", "?", "*?", "{2}", "{1,2}", "{2,}?"]


def random_pattern(rng, depth=3):
    kind = rng.randrange(7) if depth else 0
    if kind == 0:
        return rng.choice(ATOMS if rng.random() < 0.75 else ASSERTIONS)
    first, second = random_pattern(rng, depth - 1), random_pattern(rng, depth - 1)
    return [
        first + second,
        f"^{first}{second}$",
        f"{first}|{second}",
        f"({first}|{second}){rng.choice(ATOMS)}",
        f"(?:{first}){rng.choice(QUANTIFIERS)}",
        f"(?{rng.choice('=!')}{first}){second}",
    ][kind - 1]


def strings(letters, longest):
    # Before Python 3.14, \B does not match in an empty text.
    return ["".join(word) for n in range(1, longest + 1) for word in itertools.product(letters, repeat=n)]


UNDISPUTED, DISPUTED = strings("ab1- ", 4), strings("a-é٣\n\r\x1c", 3)


@pytest.mark.parametrize("seed", range(200))
def test_random_patterns_agree_with_re(seed):
    pattern = random_pattern(random.Random(seed))
    try:
        dfa = from_pattern(pattern)
    except UnsupportedPattern:
        assert "(?<" in pattern
        return
    python, ecma = re.compile(pattern), re.compile(as_ecma(pattern), re.ASCII)
    assert [text for text in UNDISPUTED if dfa.accepts(text) != bool(python.search(text))] == []
    assert all(python.search(text) and ecma.search(text) for text in filter(dfa.accepts, DISPUTED))


def as_ecma(pattern):
    return pattern.replace("$", r"\Z").replace(".", r"[^\n\r]")


@pytest.mark.parametrize(
    ("sloppy", "plain"),
    [
        (r"^[\w-.]$", r"^[a-zA-Z0-9_.\-]$"),
        (r"^[a-\d]$", r"^[a0-9\-]$"),
        (r"^[a-c-e]$", r"^[abce\-]$"),
        (r"^\%\_\/\é$", "^%_/é$"),
        ("^a{b}]{$", r"^a\{b\}\]\{$"),
        ("^(?<year>a)(?P<day>b)$", "^ab$"),
        (r"\Aa\z", "^a$"),
        (r"\x41\u0042\u{43}\cJ\0[\b]", "ABC\n\0\b"),
        (r"\ud83d\uDE00\u{1F600}", "😀😀"),
        (r"^[\s\S][\W\w][\d\D]$", "^[^]{3}$"),
        (r"a|[]|[\ud800-\udbff][\udc00-\udfff]", "a"),
        ("^a$|(^b$)|^(c$|d$)", "^[a-d]$"),
    ],
)
def test_spellings_of_one_language(sloppy, plain):
    assert from_pattern(sloppy) == from_pattern(plain)


def test_a_pattern_that_can_match_nothing_finds_a_match_everywhere():
    assert from_pattern("") == from_pattern("a*") == from_pattern("^.*") == ANYTHING


@pytest.mark.parametrize("pattern", [r"^\p{L}$", r"^[\P{Lu}A]$", r"^\p{Script=Greek}$", r"^[^\pN\d]$"])
def test_properties(pattern):
    for character in map(chr, range(0, 0xD800, 97)):
        assert from_pattern(pattern).accepts(character) == bool(regex.search(pattern, character))


@pytest.mark.parametrize("pattern", [r"^\S+$", r"^\D+$", "^.+$", r"^[^\s\d]+$", r"^(?!.*\bx\b).+$"])
def test_negated_classes_take_text_in_any_script(pattern):
    assert from_pattern(pattern).accepts("München—東京😀")


@pytest.mark.parametrize(
    "pattern",
    [
        *[r"(a)\1", r"(?<a>.)\k<a>", "(?i)a", "(?>a)", "a++", "*", "a{,2}", "a{2,1}", r"\h", r"\p{Nope}"],
        *["(", ")", "[a", "[b-a]", "\\", "[[:alpha:]]", "(?<=a$)", "(?=(?<=a))", r"\u{110000}"],
    ],
)
def test_unsupported(pattern):
    with pytest.raises(UnsupportedPattern, match="pattern"):
        from_pattern(pattern)


@pytest.mark.parametrize(
    "pattern",
    ["(" * 50_000, "a" * 10**6, "^a{1000000000}$", "a.{40}$", "".join(f"(?=.*{n}x)" for n in range(99))],
    ids=lambda pattern: pattern[:12],
)
def test_too_large(pattern):
    with pytest.raises(LimitError):
        from_pattern(pattern)


def test_the_deepest_nesting_allowed():
    deep = "(a|b" * limits.NESTING + ")?" * limits.NESTING
    assert from_pattern(f"^{deep}$|^{deep}$").accepts("b" * limits.NESTING)


def test_noise_gives_an_automaton_or_an_error():
    rng = random.Random(0)
    for _ in range(3000):
        with contextlib.suppress(Error):
            noise = "".join(rng.choices("()[]{}^$|*+?\\.-,:=!<019abdpuwx\0\ud800", k=rng.randrange(9)))
            assert from_pattern(noise).edges
