"""Why a grammar refuses a text."""

import itertools

from peg import Grammar
from tests.support.random_grammars import LETTERS, random_rules

PAIRS = Grammar.from_gbnf(
    'root ::= pair ("\\n" pair)*\npair ::= [a-z]+ "=" value ";"\nvalue ::= "true" | [0-9]{2}'
)


def test_it_gives_the_place_the_rule_and_what_could_have_come():
    refusal = PAIRS.explain("a=12;\nb=yes;")
    assert refusal == 'line 2, column 3, in rule pair: expected "true" or [0-9], found "yes"\nb=yes;\n  ^'
    assert (refusal.position, refusal.line, refusal.column, refusal.excerpt) == (8, 2, 3, "b=yes;")
    assert (refusal.rule, refusal.expected) == ("pair", ('"true"', "[0-9]"))


def test_it_tells_an_early_end_from_a_late_one():
    assert PAIRS.explain("a=tr").startswith('line 1, column 5, in rule value: expected "ue", found the end')
    assert PAIRS.explain("a=1;").rule == "value"
    assert PAIRS.explain("a=12;;").expected == ('"\\n"', "the end of input")
    assert PAIRS.explain("").rule == "root"


def test_it_explains_just_what_is_refused_and_all_before_that_place_is_sound():
    texts = ["".join(letters) for size in range(4) for letters in itertools.product(LETTERS, repeat=size)]
    for grammar in (Grammar.from_rules(random_rules(seed)) for seed in range(40)):
        accepted = [*filter(grammar.accepts, texts)]
        for text in texts:
            refusal = grammar.explain(text)
            assert (refusal is None) == (text in accepted)
            if refusal and refusal.position < len(text):
                assert not any(other.startswith(text[: refusal.position + 1]) for other in accepted)
                assert refusal.expected and refusal.rule in grammar.rules
