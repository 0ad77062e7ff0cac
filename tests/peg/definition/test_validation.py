"""What `build` refuses, and how it names the place."""

import pytest

import peg
from peg.dialect import Arguments, Dialect, Quote
from peg.errors import DefinitionError, LimitError


def in_dialect(**fields):
    return lambda p: p.schema("a", {}, dialect=Dialect(**fields))


FAULTS = [
    (lambda p: p.ref("nowhere"), "refers to the undefined rule 'nowhere'"),
    (lambda p: p.zero_or_more(p.optional("a")), "has a loop over something that can be empty"),
    (lambda p: p.one_or_more(p.until("a")), "has a loop over something that can be empty"),
    (lambda p: p.repeat(p.peek("a") | "b", 2), "has a loop over something that can be empty"),
    (lambda p: p.zero_or_more(p.rule("gap", p.space())), "has a loop over something that can be empty"),
    (lambda p: p.repeat("a", 3, 2), "repeats something from 3 to 2 times"),
    (lambda p: p.chars("[a]", -1), "repeats something from -1 to many times"),
    (lambda p: p.ac("a", []), "has an ac without a delimiter"),
    (lambda p: p.ac("a", ["b", ""]), "has an ac with an empty delimiter"),
    (lambda p: p.until(""), "has an until with an empty delimiter"),
    (lambda p: p.until("a" + p.rest()), "uses until, rest or start inside a delimiter"),
    (lambda p: p.until(p.repeat(p.peek("a"), 9, 9)), "has a loop over something that can be empty inside"),
    (lambda p: p.tag("", "a"), "has a tag without a name"),
    (lambda p: p.token(""), "has a token without text"),
    (in_dialect(quotes=()), "has a dialect with no quotes"),
    (in_dialect(quotes=(Quote("<<", ">>"),)), "has a dialect with escapes"),
    (in_dialect(null=("",)), "has a dialect with no word for true, false or null"),
    (in_dialect(arguments=Arguments(raw=True)), "has a dialect with raw arguments"),
]


@pytest.mark.parametrize(("fault", "message"), FAULTS)
def test_a_fault_is_named_with_its_rule(fault, message):
    p = peg.Builder()
    with pytest.raises(DefinitionError, match=f"^the root {message}"):
        p.build(fault(p))
    with pytest.raises(DefinitionError, match=f"^rule 'inner' {message}"):
        p.build(p.rule("outer", "(" + p.rule("inner", "[" + fault(p))))


@pytest.mark.parametrize("fault", [fault for fault, _ in FAULTS])
def test_what_the_root_does_not_reach_is_left_out(fault):
    p = peg.Builder()
    p.rule("unused", fault(p))
    assert p.build("z") == peg.Builder().build("z")


@pytest.mark.parametrize(
    "before",
    [
        lambda p, rule: rule,
        lambda p, rule: "a" | rule,
        lambda p, rule: p.optional("a") + p.space() + p.literal("") + p.cut() + rule,
        lambda p, rule: p.until("a") + rule,
        lambda p, rule: p.negate("a") + p.tag("t", p.atomic(rule)),
        lambda p, rule: p.peek(rule),
        lambda p, rule: p.rule("blank", p.chars("[ ]", 0)) + rule,
    ],
)
def test_left_recursion(before):
    p = peg.Builder()
    with pytest.raises(DefinitionError, match=r"^rule 'sum' is left-recursive: sum -> sum$"):
        p.build(p.rule("sum", before(p, p.ref("sum")) + "+"))


def test_left_recursion_through_other_rules_shows_the_cycle():
    p = peg.Builder()
    p.rule("term", p.ref("sum") + "*" | "1")
    with pytest.raises(DefinitionError, match="sum -> term -> sum"):
        p.build(p.rule("sum", p.ref("term") + "+"))


def test_a_rule_may_be_repeated_but_not_changed():
    p = peg.Builder()
    assert p.build(p.rule("word", p.any() + "a") + p.rule("word", p.any() + "a")).parse("xaya").ok
    with pytest.raises(DefinitionError, match="rule 'word' is defined twice"):
        p.build(p.rule("word", "b"))


def test_a_delimiter_cannot_be_recursive():
    p = peg.Builder()
    with pytest.raises(LimitError, match=r"rule 'json-\w+' is part of a delimiter that is recursive"):
        p.build(p.until(p.json()))
