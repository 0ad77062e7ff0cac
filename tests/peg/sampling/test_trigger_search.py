"""Where a trigger's replay begins, judged by Python's `re`."""

import random
import re
from itertools import product

import pytest

from peg import limits
from peg.errors import GrammarError, LimitError
from peg.grammar import Grammar, Trigger
from peg.sampling import Matcher
from peg.sampling.patterns import Pattern
from tests.support.walks import small_vocabulary, spell

TEXTS = [bytes(letters) for size in range(6) for letters in product(b"ab ", repeat=size)]
COUNTS = ["", "", "", "*", "+", "?", "*?", "+?", "??", "{2}", "{0,2}", "{1,2}?", "{2,}"]


def random_pattern(rng, depth=2):
    """What is repeated is never empty, since engines differ on that."""
    parts = []
    for _ in range(rng.randint(1, 3)):
        if depth and rng.random() < 0.4:
            first, second = (random_pattern(rng, depth - 1) for _ in range(2))
            counted = [f"{opening}{first}b|a{second}){rng.choice(COUNTS)}" for opening in ("(", "(?:")]
            parts.append(rng.choice([*counted, f"({first})", f"(?={first})", f"(?!{first})"]))
        elif rng.random() < 0.1:
            parts.append(rng.choice(["^", "$", r"\b", r"\B"]))
        else:
            parts.append(rng.choice(["a", "b", "ab", ".", "[^a]", r"\s", r"\w"]) + rng.choice(COUNTS))
    return "".join(parts)


def replay_start(match):
    return match and next((low for low, high in match.regs[1:] if low < high), match.start())


def ours(pattern, text):
    """Where the replay begins, or `None` if the trigger has not fired."""
    attempts = pattern.attempts_after(pattern.first_attempts, text)
    return pattern.replay_start(text, attempts) if pattern.fired[pattern.after(0, text)] else None


def kept_from(pattern, text):
    attempts = pattern.attempts_after(pattern.first_attempts, text)
    return len(text) - max((length for _, length in attempts), default=0)


@pytest.mark.parametrize("seed", range(60))
def test_random_patterns_match_where_re_does(seed):
    source = random_pattern(random.Random(seed))
    pattern, theirs = Pattern(Trigger("pattern", source)), re.compile(source.encode())
    for text in TEXTS[1:]:
        match = theirs.search(text)
        assert ours(pattern, text) == replay_start(match), (source, text)
        if match:
            assert all(kept_from(pattern, text[:cut]) <= match.start() for cut in range(len(text) + 1))


@pytest.mark.parametrize(
    ("source", "text", "earliest"),
    [
        ("<t>", "a<b<t", 3),
        ("<t>", "a<b", 3),
        (r"\s*<t>", "a b  <", 3),
        ("a(?=bc)", "abab", 2),
        ("^ab", "ba", 2),
        (r"\s*?<t>", "a b  <", 3),
        (r"a\B", "ba", 1),
        ("a(?!$)", "ba", 1),
    ],
)
def test_text_that_cannot_begin_a_match_is_let_go(source, text, earliest):
    assert kept_from(Pattern(Trigger("pattern", source)), text.encode()) == earliest


@pytest.mark.parametrize(
    ("source", "text", "start"),
    [
        ("a.", b"a\rab", 2),
        ("a$", b"a\n", None),
        ("a[^]", b"a\n", 0),
        ("a[]|b", b"a]b", 2),
        (r"\w", "éa".encode(), 2),
        (r"\s", b"\x1c\x85\xa0 ", 3),
        (r"\ba", "éa".encode(), 2),
        ("é", b"\xe9\xc3\xa9", 1),
        ("a(?<$name>b)", b"ab", 1),
        ("[[:a]]", b"a:]", 1),
        ("a{e<=1}", b"ba{e<=1}", 1),
        (r"\u0061\cJ", b"ba\n", 1),
    ],
)
def test_a_pattern_is_read_as_ecma_262_over_bytes(source, text, start):
    assert ours(Pattern(Trigger("pattern", source)), text) == start


@pytest.mark.parametrize(
    ("source", "before"),
    [
        (r"\s*(<t>|\[)", b" " * 100_000 + b"a"),
        (r"(\s*)(<t>|\[)", b" " * 100_000 + b"a"),
        (r"(?:(?:\w+ ?)+:)?(<t>)", b"some extraordinarily uncharacteristic words. "),
        (r"(?:a|aa)*b|(<t>)", b"a" * 60),
    ],
    ids=range(4),
)
def test_text_before_the_match_is_never_backtracked_over(source, before):
    assert ours(Pattern(Trigger("pattern", source)), before + b"<t>") == len(before)


def test_long_reasoning_before_a_call_is_within_the_limit():
    text = b"<think>" + b"some words " * 40_000 + b"</think>\n"
    pattern = Pattern(Trigger("pattern", r"(?:<think>[\s\S]*?</think>\s*)?(<t>)"))
    assert ours(pattern, text + b"<t>") == len(text)


def test_a_search_past_the_limit_is_an_error_and_changes_nothing(monkeypatch):
    vocabulary = small_vocabulary()
    matcher = Matcher(Grammar.from_gbnf('root ::= "c"', [Trigger("pattern", "a*a*a*b|a*(c)")]), vocabulary)
    for token in spell(vocabulary, "a" * 300):
        matcher.accept(token)
    with monkeypatch.context() as patch:
        patch.setattr(limits, "TRIGGER_SECONDS", 1e-6)
        with pytest.raises(LimitError, match=r"the trigger .* more than 1e-06 s"):
            matcher.accept(*spell(vocabulary, "c"))
    matcher.accept(*spell(vocabulary, "c"))
    assert not matcher.allows(*spell(vocabulary, "a"))


@pytest.mark.parametrize("source", ["a(?:){1000000000}", "a(?:(?:){1000}){1000}", "a|[]b{1000000000}"])
def test_counts_of_nothing_are_bounded_too(source):
    with pytest.raises(GrammarError, match="cannot be used"):
        Pattern(Trigger("pattern", source))
