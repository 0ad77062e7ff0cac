import ast
import json
import random
import re

import pytest

from peg.automata import ANYTHING, containing, from_pattern, from_texts
from peg.base.expressions import NEVER, Chars, Text, walk
from peg.dialect import Quote
from peg.errors import LimitError
from peg.gbnf.ruleset import RuleSet
from peg.grammar import Grammar
from peg.schema.normal.string_formats import format_automaton
from peg.schema.write.strings import loose_bounds, string_literal, string_rules
from tests.peg.automata import test_automata

JSON, PYTHON = Quote('"', '"'), Quote("'", "'", "python")
QUOTES = [JSON, PYTHON, Quote('"', '"', "python"), Quote("<", ">", "none"), Quote("a/", "a/a", "none"), None]
PATTERNS = [None, "^[^a]*$", r'^["\\/\n\x01]+$', "a.", "^(é|😀|')+a?$", r"^a{1,3}/[^/]*$", r"^[\s\S]{2}$"]
LENGTHS = [(0, None), (2, None), (0, 0), (1, 3), (3, 40)]
AWKWARD = "aaa/\"'\\\n\t\x01\x7f>é😀\u2028"


def written(quote, language=None, lengths=(0, None)):
    """The grammar, and the lengths to which it says that it keeps."""
    rules = RuleSet()
    root = string_rules(rules, quote, language, *lengths, "value")
    loose = loose_bounds(quote, language or ANYTHING, *lengths)
    grammar = None if root == NEVER else Grammar.from_rules({"root": root, **rules.rules})
    return grammar, (0 if "minLength" in loose else lengths[0], None if "maxLength" in loose else lengths[1])


def grammar_of(*args):
    return written(*args)[0]


def decode(text, quote):
    if quote is None:
        return text
    if quote.escapes == "none":
        value, close, rest = text.removeprefix(quote.open).partition(quote.close)
        return value if close and not rest else None
    return json.loads(text) if quote == JSON else ast.literal_eval(text.replace("\n", "\\n"))


def encode(value, quote):
    if quote is None or quote.escapes == "none":
        return quote.open + value + quote.close if quote else value
    body = json.dumps(value, ensure_ascii=False)[1:-1]
    return quote.open + (body.replace("'", "\\'") if quote == PYTHON else body) + quote.close


@pytest.mark.parametrize("pattern", PATTERNS)
@pytest.mark.parametrize("quote", QUOTES, ids=str)
def test_rules_hold_exactly_the_values_allowed(quote, pattern):
    rng = random.Random(0)
    language = pattern and from_pattern(pattern)

    def is_allowed(value, least, most):
        in_range = least <= len(value) and (most is None or len(value) <= most)
        return in_range and (not language or language.accepts(value))

    for lengths in LENGTHS:
        grammar, kept = written(quote, language, lengths)
        assert kept == lengths or not quote or quote.escapes == "none"
        for value in ("".join(rng.choices(AWKWARD, k=rng.randrange(5))) for _ in range(60)):
            text = encode(value, quote)
            must, may = (
                is_allowed(value, *each) and decode(text, quote) == value for each in (lengths, kept)
            )
            assert must <= bool(grammar and grammar.accepts(text)) <= may, text
        for text in (grammar.sample(rng) for _ in range(20 if grammar else 0)):
            assert is_allowed(decode(text, quote), *kept), text
            assert not re.search("[\ud800-\udfff]", decode(text, quote))


@pytest.mark.parametrize("seed", range(150))
def test_compact_rules_keep_any_language(seed):
    rng = random.Random(seed)
    language = test_automata.from_expression(test_automata.random_expression(rng, 5)[0])
    least, most = rng.choice([(0, None), (0, None), (2, None), (0, 4), (2, 3)])
    grammar = grammar_of(None, language, (least, most))
    expected = {text for text in test_automata.language(language) if least <= len(text) <= (most or 9)}
    assert (set(filter(grammar.accepts, test_automata.TEXTS)) if grammar else set()) == expected


@pytest.mark.parametrize("language", [None, from_pattern("^[^a]+$")])
def test_an_escape_or_a_pair_is_one_character(language):
    grammar = grammar_of(JSON, language, (1, 1))
    assert all(grammar.accepts(json.dumps(value)) for value in "é😀\n\0\x80\uffff")
    assert not any(map(grammar.accepts, [r'"\ud83d"', r'"\ude00\ud83d"', r'"\n\n"', r'"\x41"', '"\n"']))
    assert grammar.accepts(r'"\u0061"') == (language is None)


def test_unconstrained_strings_share_one_rule():
    rules = RuleSet()
    assert {string_rules(rules, JSON, None, 0, None, hint).name for hint in "ab"} == {"string"}


@pytest.mark.parametrize("pattern", [None, "^[a-z]*$", "^(a|ab|abc)[^/]*$"])
def test_a_long_limit_on_a_final_loop_is_a_count(pattern):
    grammar = grammar_of(JSON, pattern and from_pattern(pattern), (2, 2500))
    assert len(grammar.text) < 1000
    assert [grammar.accepts(f'"{"a" * n}"') for n in (1, 2, 2500, 2501)] == [False, True, True, False]


def test_lengths_that_the_language_implies_change_nothing():
    date = format_automaton("date")
    assert grammar_of(JSON, date, (1, 10**6)) == grammar_of(JSON, date)
    assert grammar_of(JSON, date, (0, 9)) is grammar_of(JSON, date, (11, None)) is None


@pytest.mark.parametrize("lengths", [(0, 254), (10**9, None)])
def test_too_large_a_product_is_an_error_that_adds_no_rule(lengths):
    rules = RuleSet()
    with pytest.raises(LimitError):
        string_rules(rules, JSON, format_automaton("email"), *lengths, "value")
    assert not rules.rules


NO_CLOSER = ~containing(from_texts(["</parameter>"]))


@pytest.mark.parametrize("lengths", [(0, 280), (1, 65536), (20, 40), (100, None)])
@pytest.mark.parametrize("prefix", ["", "https://"])
def test_no_bound_multiplies_the_automaton_of_a_closer(prefix, lengths):
    language, (least, most) = NO_CLOSER & from_pattern(f"^{prefix}"), lengths
    grammar = grammar_of(None, language, lengths)
    assert len(grammar.rules) <= len(grammar_of(None, language).rules) + len(prefix) + 5
    for size in {max(size, len(prefix)) for size in (least - 1, least, (most or 999), (most or 999) + 1)}:
        fits = least <= size <= (most or size)
        assert grammar.accepts(prefix.ljust(size, "x")) == fits
        if fits and size > 16:
            assert grammar.accepts(f"{prefix}</b>".ljust(size, "<"))
            assert not grammar.accepts(f"{prefix}</parameter>".ljust(size, "x"))


@pytest.mark.parametrize("lengths", [(0, 11), (3, 12), (1, None), (16, None)])
def test_short_bounds_hold_whatever_the_characters(lengths):
    grammar, kept = written(None, NO_CLOSER, lengths)
    assert kept == lengths
    for size in range(20):
        assert grammar.accepts("<//<p</parameter/<</"[:size]) == (lengths[0] <= size <= (lengths[1] or size))


def test_a_lone_surrogate_can_close_a_raw_string():
    rules = RuleSet()
    string_rules(rules, Quote("\ud800", "\ud800", "none"), None, 0, 99, "value")
    [(opener, body, closer)] = [rule.items for rule in rules.rules.values()]
    assert opener == closer == Text("\ud800")
    assert Chars(((1, 0xD7FF), (0xD801, 0x10FFFF))) in walk(body)


@pytest.mark.parametrize("quote", QUOTES, ids=str)
def test_literals(quote):
    rng = random.Random(0)
    for value in ("".join(rng.choices(AWKWARD, k=rng.randrange(6))) for _ in range(100)):
        literal, text = string_literal(value, quote), encode(value, quote)
        assert (literal == NEVER) == (decode(text, quote) != value)
        if literal != NEVER:
            grammar = Grammar.from_rules({"root": literal})
            assert grammar.accepts(text)
            assert decode(grammar.sample(rng), quote) == value
    assert string_literal("\ud800", quote) == NEVER
