"""`Grammar.diff` gives the shortest texts gained and lost, and claims a proof only where there is one."""

import random
import re

import pytest

import chat_formats
import peg
from peg import Difference, Grammar, limits
from peg.base.expressions import Ref, alt, walk
from peg.gbnf.simplify import substitute
from tests.support.random_arenas import EFFORT
from tests.support.random_grammars import LETTERS, language, random_rules, renamed
from tests.support.replies import REPLIES, TOOLS

ANY_JSON = Grammar.from_schema({})


def gbnf(body):
    return Grammar.from_gbnf(f"root ::= {body}")


def checked(old, new):
    """The difference, after the recogniser has confirmed its texts."""
    found = old.diff(new)
    assert found.gained is None or (new.accepts(found.gained) and not old.accepts(found.gained))
    assert found.lost is None or (old.accepts(found.lost) and not new.accepts(found.lost))
    return found


@pytest.mark.parametrize(
    ("old", "new", "gained", "lost"),
    [
        ("[a-z]+", "[a-z]{1,40}", None, "a" * 41),
        ("[a-z]{1,2500}", "[a-z]{1,2501}", "a" * 2501, None),
        ('"a"+', '"a"*', "", None),
        ('"yes" | "no"', '"no" | "maybe"', "maybe", "yes"),
        ("[a-c]", "[b-d]", "d", "a"),
        ("[^x]", r"[\x01-\x7F]", "x", "é"),
        ('("a" "b")* "a"', '"a" ("b" "a")*', None, None),
        ('"(" root ")" | "x"', 'y\ny ::= "(" z | "x"\nz ::= y ")"', None, None),
        ('"a" root "b" | ""', '"aa" root "bb" | "ab" | ""', None, None),
        ('"[" root* "]" | [0-9]', '"[" root* "]" | [0-9] | "null"', "null", None),
        ('"(" root ")" | "x"', '"(" ("x" | "(x)") ")" | "x"', None, "(((x)))"),
        # The judge reads `w "b"` without its own `w`, so skipping that call first finds a text that it takes.
        ('w "b"\nw ::= "x" | "yy"', 'w "c" | "xb"\nw ::= "x" | "yy"', "xc", "yyb"),
    ],
    ids=range(12),
)
def test_the_shortest_texts_are_found_and_the_rest_is_proved(old, new, gained, lost):
    assert checked(gbnf(old), gbnf(new)) == Difference(gained, lost)
    assert gbnf(new).diff(gbnf(old)) == Difference(lost, gained)


def test_a_long_difference_is_found_inside_recursion():
    longer = Grammar.from_gbnf(ANY_JSON.text.replace("{0,79}", "{0,99}"))
    assert checked(ANY_JSON, longer) == Difference("1" + "0" * 80, None)


def test_names_play_no_part():
    assert ANY_JSON.diff(renamed(ANY_JSON)) == Difference(None, None)


def test_a_search_without_end_says_how_far_it_looked(monkeypatch):
    monkeypatch.setattr(limits, "DIFF_STEPS", 30_000)
    found = gbnf('"a" root "a" | "b" root "b" | ""').diff(gbnf("[ab]*"))
    assert (found.gained, found.lost, found.is_exact) == ("a", None, False)
    assert re.fullmatch(r'gained: "a"\nlost: nothing under \d\d characters; not proved beyond', str(found))


def test_a_text_too_long_to_write_is_not_called_absent(monkeypatch):
    monkeypatch.setattr(limits, "DIFF_STEPS", 30_000)
    doubling = (
        "".join(f"\nx{level} ::= x{level + 1} x{level + 1}" for level in range(1100)) + '\nx1100 ::= "a"'
    )
    found = gbnf('"b"').diff(gbnf(f'"b" | x0{doubling}'))
    assert not found and not found.is_exact
    assert not gbnf('"b"').diff(gbnf(f'"b" | x{{100}}\nx ::= "{"a" * 1000}"')).is_exact


def test_a_token_differs_from_its_spelling_and_from_other_tokens():
    assert gbnf('<[5]> "a"').diff(gbnf('<[5-6]> "a"')) == Difference("<[6]>a", None)
    assert gbnf("!<[5]>").diff(gbnf("!<[6]>")) == Difference("<[5]>", "<[6]>")
    assert gbnf("[a-z]").diff(gbnf("!<think>")).lost is None
    assert gbnf('"<think>"').diff(gbnf('"<think>" | <think>')) == Difference("<think>", None)


def test_a_token_that_is_no_longer_barred_from_free_text_is_gained():
    found = gbnf("[^x]*\nbarred-tokens ::= <[256]>").diff(gbnf("[^x]*"))
    assert (found.is_exact, str(found)) == (True, 'gained: token("<[256]>")\nlost: nothing')


def test_free_text_does_not_stand_in_for_a_token_that_the_other_grammar_writes():
    assert gbnf("[^<]*").diff(gbnf("([^<] | <think>)*")) == Difference("<think>", None)
    assert gbnf("[^<]* <a>").diff(gbnf("[^<]* (<a> | <b>)")) == Difference("<b>", None)


def test_a_grammar_that_matches_nothing_has_lost_the_shortest_text():
    assert gbnf('"a" root | "b"').diff(gbnf('"a" root')) == Difference(None, "b")
    assert gbnf('"b" root').diff(gbnf('"a" root')) == Difference(None, None)


def test_a_difference_prints_as_a_report_and_is_true_if_a_text_was_found():
    assert str(found := gbnf(r'"a" | "b\n"').diff(gbnf('"a"'))) == 'gained: nothing\nlost: "b\\n"' and found
    assert str(same := gbnf('"a"').diff(gbnf("[a]"))) == "the grammars take the same texts" and not same
    assert gbnf('"a"').diff(gbnf('"a"?'))


def test_text_is_refused_with_the_way_to_read_it():
    with pytest.raises(peg.GrammarError, match=r"Grammar\.from_gbnf, not str"):
        gbnf('"a"').diff('root ::= "a"')


def edited(rules, seed):
    """The rules with one leaf widened, replaced or written out, so that the two languages are near."""
    rng = random.Random(seed)
    name, other = rng.choice([*rules]), random_rules(seed + 1)
    leaf = rng.choice([*walk(rules[name])])
    written_out = rules[leaf.name] if type(leaf) is Ref else leaf
    new = rng.choice([alt(leaf, other["x"]), other["y"], written_out])
    return rules | {name: substitute(rules[name], lambda each: new if each is leaf else each)}


@pytest.mark.parametrize("batch", range(4 * EFFORT))
def test_random_grammars_differ_as_their_listed_texts_do(batch, monkeypatch):
    monkeypatch.setattr(limits, "DIFF_STEPS", 5000)
    longest, proofs = 6, 0
    for seed in range(60 * batch, 60 * batch + 60):
        rules = random_rules(seed)
        others = edited(rules, seed) if seed % 4 else random_rules(seed + 1)
        try:
            old, new = Grammar.from_rules(rules), Grammar.from_rules(others)
        except peg.GrammarError:
            continue
        found = checked(old, renamed(new) if seed % 3 == 0 else new)
        before, after = language(rules, longest), language(others, longest)
        for text, listed in ((found.gained, after - before), (found.lost, before - after)):
            shortest = min(map(len, listed), default=None)
            if text is None:
                assert shortest is None or (not found.is_exact and shortest >= found.searched), seed
            elif shortest is None:
                assert len(text) > longest or set(text) - set(LETTERS), seed
            else:
                assert len(text) <= shortest, seed
        proofs += found.is_exact
    assert proofs > 25


@pytest.mark.parametrize("name", REPLIES)
def test_a_formats_grammar_loses_only_the_calls_of_a_tool_that_is_removed(name):
    both, one = (chat_formats.get(name).parser(tools, tool_choice="required") for tools in (TOOLS, TOOLS[:1]))
    found = checked(both.grammar(), one.grammar())
    assert (found.gained, found.is_exact) == (None, True)
    assert [call.name for call in both.parse(found.lost).tool_calls] == ["clock"]
    assert both.grammar().diff(renamed(both.grammar())) == Difference(None, None)
