"""A node as the parser reads it, which a grammar keeps out of free text."""

import pytest

import peg
from peg.emit.regular import rule_as_read


@pytest.mark.parametrize(
    ("define", "expected"),
    [
        (lambda p: "<call" + p.pad() + p.negate("/") + p.peek(">"), r'"<call" ([ \t\n\r]* / never) ">"'),
        (lambda p: p.peek("a") + p.tag("t", "b"), '"b"'),
        (lambda p: p.chars("[a]", 1, 2) + p.chars("[b]", 1, 3), "[a]{1,2} [b]+"),
        (lambda p: "a" + p.peek(p.ref("later") | p.end()), '"a" (eps / eps)'),
    ],
)
def test_it_matches_at_least_what_the_parser_reads(define, expected):
    assert str(define(peg.Builder()).as_read()) == expected


def test_where_text_follows_rules_are_written_out_and_the_input_does_not_end():
    p = peg.Builder()
    arena = p.build(p.rule("r", "a" + p.peek(p.ref("b") | p.end())) + p.rule("b", "b"))
    language = rule_as_read(arena.definition, "r")
    assert [language.accepts(text) for text in ("ab", "a")] == [True, False]


def test_a_recursive_rule_has_no_automaton():
    p = peg.Builder()
    arena = p.build(p.rule("r", "(" + p.optional(p.ref("r")) + ")"))
    assert rule_as_read(arena.definition, "r") is None
