"""From a definition to GBNF: automata, lookahead, lazy triggers and token terminals."""

import os
import re
import subprocess
import sys
from itertools import product

import pytest

import peg
from peg import Trigger
from peg.errors import GrammarError
from tests.support import ROOT

p = peg.Builder()
digit = p.chars("[0-9]", 1, 1)


def grammar_of(parser, **options):
    return p.build(parser).grammar(**options)


def texts(alphabet, longest):
    return ["".join(chars) for size in range(longest + 1) for chars in product(alphabet, repeat=size)]


def agrees_with_its_parser(parser, alphabet, longest=6):
    arena = p.build(parser + p.end())
    grammar = arena.grammar()
    assert grammar.warnings == ()
    assert [text for text in texts(alphabet, longest) if grammar.accepts(text) != arena.parse(text).ok] == []


@pytest.mark.parametrize(
    ("delimiters", "count"), [("</tag>", 6), ("\n</parameter>\n", 14), (["ab", "cd", "ef"], 4)]
)
def test_ac_has_a_rule_for_each_state(delimiters, count):
    assert len(grammar_of(p.ac(p.rest(), delimiters)).rules.keys() - {"root"}) == count


@pytest.mark.parametrize("delimiters", [["aba"], ["aab", "ab"], ["abab", "ba"], ["é😀é"], ["-]", "^\\"]])
def test_ac_ends_with_the_first_delimiter(delimiters):
    grammar = grammar_of(p.ac(p.rest(), delimiters))
    for text in texts({"x", *"".join(delimiters)}, 5):
        is_first = text.endswith(tuple(delimiters)) and not any(each in text[:-1] for each in delimiters)
        assert grammar.accepts(text) == is_first, text


_NUMBERED = "a" + p.chars("[bx]", 1, 1) + "a"
FUSED = {
    "a literal": p.until("aba") + "aba",
    "one that repeats itself": p.until("aa") + "aa",
    "through tags": p.tag("t", p.until("aba")) + p.cut() + p.atomic(p.tag("u", "aba")),
    "several literals": p.until("aba") + "a" + p.token("b") + "ax",
    "one of several": p.until_one_of(["aba", "xx"]) + "aba",
    "a choice of them": p.until_one_of(["aba", "xx"]) + p.choice("aba", "xx"),
    "a parser": p.until(_NUMBERED) + _NUMBERED,
    "a trigger rule": p.until("aba") + p.rule("fused", "aba" + p.optional("x"), trigger=True),
    "in a loop": p.zero_or_more(p.until("aa") + "aa"),
    "nothing": p.until_one_of(["aba", "xx"]),
}


@pytest.mark.parametrize("name", FUSED)
def test_free_text_and_what_follows_it(name):
    agrees_with_its_parser(FUSED[name], "abx")


def test_equal_automata_share_their_rules():
    one = p.until("</tag>") + "</tag>"
    assert len(grammar_of(one + "," + p.tag("t", one)).rules) == len(grammar_of(one).rules)


def test_a_delimiter_that_may_be_the_end_still_lets_text_through():
    grammar = grammar_of(p.until(";" | p.end()))
    assert [grammar.accepts(text) for text in ("ab", "a;")] == [True, False]


@pytest.mark.parametrize(
    "parser",
    [
        p.zero_or_more(p.negate(p.choice("a", "b")) + p.any()),
        p.negate("a") + p.chars("[ab]", 1, 1),
        p.negate("ab") + p.until("x"),
        p.negate(p.one_or_more("a") + "b") + p.until("xx") + "xx",
    ],
)
def test_lookahead_that_gbnf_can_express(parser):
    agrees_with_its_parser(parser, "abx", 5)


@pytest.mark.parametrize(
    ("parser", "shown"),
    [
        (p.peek("a") + p.any(), '&"a"'),
        (p.negate("ab") + p.any(), '!"ab"'),
        (p.negate(p.json()) + p.rest(), "!json-value"),
        (p.negate(p.chars("[a]", 50_000)) + p.rest(), "!([a]{50000,})"),
    ],
)
def test_other_lookahead_warns(parser, shown):
    [warning] = grammar_of(parser).warnings
    assert f"lookahead {shown}," in warning


def test_any_text_may_name_a_rule():
    names = ["root", "a b", "a_b", "A-B", "é", "1", "", "x ::= y\n"]
    rules = [p.rule(name, p.one_or_more(str(place))) for place, name in enumerate(names)]
    agrees_with_its_parser(p.one_or_more(p.choice(*rules[:4]) + p.choice(*rules[4:])), "01234567", 3)


def test_written_gbnf_may_use_the_rules_of_the_parser():
    assert grammar_of(p.gbnf(p.rule("figure", digit), "figure figure")).accepts("12")
    with pytest.raises(GrammarError, match="refers to 'other'"):
        grammar_of(p.gbnf(digit, "other"))


def test_a_warning_of_a_schema_names_it():
    [warning] = grammar_of(p.schema(p.json(), {"uniqueItems": True}, name="tags")).warnings
    assert re.match("tags: .*uniqueItems", warning)


def lazy(make, **options):
    p = peg.Builder()
    return p.build(p.until("<") + p.rule("call", make(p), trigger=True)).grammar(lazy=True, **options)


class TestLazy:
    @pytest.mark.parametrize(
        ("make", "words"),
        [
            (lambda p: p.sequence("<a>", "b", p.json()), ["<a>"]),
            (lambda p: p.sequence("<a>", "b", p.cut(), "c", p.cut()), ["<a>b"]),
            (lambda p: p.sequence("<a>", p.json(), p.cut()), ["<a>"]),
            (lambda p: p.sequence("", p.cut(), p.tag("t", p.token("<a>"))), ["<a>"]),
            (lambda p: p.choice("<a>", "<b>", p.parse_only("<c>")), ["<a>", "<b>"]),
            (lambda p: p.optional("<s>") + "<a>", ["<s>", "<a>"]),
            (lambda p: p.zero_or_more(p.rule("one", "<a>" + p.json())), ["<a>"]),
        ],
    )
    def test_words(self, make, words):
        assert lazy(make).triggers == tuple(Trigger("word", word) for word in words)

    def test_the_root_begins_with_the_trigger(self):
        grammar = lazy(lambda p: "<a>" + p.json())
        assert [grammar.accepts(text) for text in ("<a>[1]", "hi <a>[1]", "[1]")] == [True, False, False]

    def test_a_pattern(self):
        [trigger] = lazy(lambda p: p.start() + "<(" + p.chars("[0-9]") + "." + p.cut() + "x").triggers
        fired = [bool(re.search(trigger.value, text)) for text in ("<(12.", "<(12x", "<(.", " <(1.")]
        assert (trigger.kind, fired) == ("pattern", [True, False, False, False])

    @pytest.mark.parametrize(
        ("make", "trigger"),
        [
            (lambda p: "<" + p.start() + "b", Trigger("word", "<b")),
            (lambda p: p.optional("<") + p.start() + "b", Trigger("pattern", "(?:<){0,1}b")),
            (lambda p: p.zero_or_more(p.start() + "<") + "b", Trigger("pattern", "(?:<){0,}b")),
            (lambda p: (p.start() | "<") + "b", Trigger("pattern", "(?:^|<)b")),
            (lambda p: "<" + p.end() + "b", Trigger("word", "<b")),
        ],
    )
    def test_an_anchor_after_text_is_left_out_as_it_is_in_the_grammar(self, make, trigger):
        assert lazy(lambda p: make(p) + p.cut()).triggers == (trigger,)

    @pytest.mark.parametrize(
        "make", [lambda p: p.until("a") + "a", lambda p: p.chars("[a]"), lambda p: p.eps()]
    )
    def test_a_rule_that_has_no_trigger(self, make):
        with pytest.raises(GrammarError, match="trigger rule 'call' must begin with a literal"):
            lazy(make)

    @pytest.mark.parametrize("hide", [p.parse_only, p.negate, p.until, lambda rule: p.ac(rule, "!")])
    def test_without_triggers_in_the_grammar_it_is_the_whole_grammar(self, hide):
        parser = "a" | hide(p.rule("hidden", "<a>", trigger=True))
        assert grammar_of(parser, lazy=True) == grammar_of(parser)


class TestTokens:
    vocabulary = peg.Vocabulary([b"a", b"<a>", b"</a>", b"<end>"], special=[1, 2, 3], eos=[3])

    def test_only_a_marker_that_is_one_token_is_a_terminal(self):
        grammar = grammar_of(p.token("<a>") + p.token("<b>") + "</a>", vocabulary=self.vocabulary)
        assert grammar.text.strip() == 'root ::= <[1]> "<b></a>"'
        assert grammar.accepts("<a><b></a>")

    def test_free_text_ends_at_the_token(self):
        grammar = grammar_of(p.until("</a>") + p.token("</a>"), vocabulary=self.vocabulary)
        assert "!<[2]>" in grammar.text
        assert '"<"' not in grammar.text

    def test_a_token_trigger(self):
        grammar = lazy(lambda p: p.token("<a>") + "a", vocabulary=self.vocabulary)
        assert grammar.triggers == (Trigger("token", "<a>", 1),)


def test_output_does_not_depend_on_the_hash_seed():
    script = (
        "import random, peg; from tests.support.random_arenas import random_arena\n"
        "for seed in range(60):\n"
        "    arena = random_arena(random.Random(seed))\n"
        "    try: print(ascii([arena.to_json(), arena.grammar(), arena.grammar(lazy=True)]))\n"
        "    except peg.Error as error: print(ascii(error))"
    )
    first, second = (
        subprocess.check_output(
            [sys.executable, "-c", script], cwd=ROOT, env={**os.environ, "PYTHONHASHSEED": seed}
        )
        for seed in "12"
    )
    assert first == second
