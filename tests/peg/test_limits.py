"""Definitions and input that are very deep, very long, or that double at each level."""

import json
from functools import reduce

import pytest

import peg
from peg import limits
from peg.errors import LimitError, SchemaError


def stacked(times, wrap):
    """`wrap` applied to the literal `a` again and again."""
    p = peg.Builder()
    return p.build(reduce(lambda inner, level: wrap(p, inner, level), range(times), p.literal("a")))


def goes_through_every_pass(arena, text, size):
    """Nothing raises, pieces agree with the whole, and all that is written is at most `size` long."""
    stream = arena.stream()
    for char in text:
        stream.feed(char)
    stream.finish()
    assert stream.ok == arena.parse(text).ok
    assert peg.Arena.from_json(arena.to_json()) == arena
    written = str(arena), arena.to_json(), arena.grammar().text, arena.grammar(lazy=True).text
    assert max(map(len, written)) <= size


DOUBLING = {
    "sequence": lambda p, inner, _: p.sequence(p.eps(), inner, inner),
    "choice": lambda p, inner, _: p.tag("t", inner) + "b" | p.atomic(inner) + "c",
    "count": lambda p, inner, _: p.repeat(inner, 2, 2),
    "lookahead": lambda p, inner, _: p.peek(inner) + inner,
    "rule": lambda p, inner, level: p.rule(f"r{level}", inner + inner),
    "trigger": lambda p, inner, level: p.rule(
        f"r{level}", "a" + (p.until("a") + inner | p.until("b") + inner), True
    ),
    "before a trigger": lambda p, inner, level: p.rule(
        f"r{level}", "x" + inner + p.cut() | "y" + inner, level == 39
    ),
}


@pytest.mark.parametrize("name", DOUBLING)
def test_doubling_at_each_of_40_levels(name):
    goes_through_every_pass(stacked(40, DOUBLING[name]), "a" * 20, 100_000)


NESTED = {
    "tag": lambda p, inner, _: p.tag("t", inner),
    "optional": lambda p, inner, _: p.optional(inner),
    "loop": lambda p, inner, _: p.one_or_more(inner),
    "count": lambda p, inner, _: p.repeat(inner, 1, 2),
    "lookahead": lambda p, inner, _: p.negate(inner),
    "operators": lambda p, inner, level: "a" + inner if level % 2 else "b" | inner,
}


@pytest.mark.parametrize("name", NESTED)
def test_nesting_up_to_the_limit_and_past_it(name):
    goes_through_every_pass(stacked(limits.NESTING, NESTED[name]), "aaab", 100_000)
    for times in (limits.NESTING + 1, 5000):
        with pytest.raises(LimitError, match="the root is nested too deeply; the limit is 200"):
            stacked(times, NESTED[name])


@pytest.mark.parametrize("wrap", [DOUBLING["rule"], DOUBLING["count"], NESTED["loop"]])
def test_a_delimiter_that_doubles(wrap):
    with pytest.raises(LimitError, match="delimiter"):
        stacked(21, lambda p, inner, level: wrap(p, inner, level) if level < 20 else p.until(inner))


CHAINS = {
    "+": (20_000, lambda p, inner, level: inner + f"{level % 10}"),
    "|": (5_000, lambda p, inner, level: inner | f"b{level}"),
    "<<": (5_000, lambda p, inner, _: inner << "a"),
    "rules": (2_000, lambda p, inner, level: p.rule(f"r{level}", inner)),
    "triggers": (1_000, lambda p, inner, level: p.rule(f"r{level}", "a" + p.until("a") + inner, True)),
}


@pytest.mark.parametrize("name", CHAINS)
def test_long_chains(name):
    length, wrap = CHAINS[name]
    goes_through_every_pass(stacked(length, wrap), "a012", 400 * length)


def test_a_long_literal_after_free_text():
    p = peg.Builder()
    assert "c" * 500_000 in p.build(p.until("ab") + ("ab" + "c" * 500_000)).grammar().text


def test_deep_input():
    p, depth = peg.Builder(), 100_000
    arena = p.build(p.rule("list", p.tag("list", "[" + p.optional(p.ref("list")) + "]")))
    result = arena.parse("[" * depth + "]" * depth)
    assert (result.end, result.nodes[0].children[0].start) == (2 * depth, 1)
    assert result == arena.parse("[" * depth + "]" * depth)
    assert p.build(p.json()).parse("[" * depth).error.position == depth


def whole_and_streamed(arena, text):
    stream = arena.stream()
    for start in range(0, len(text), 4):
        stream.feed(text[start : start + 4])
    stream.finish()
    result = arena.parse(text)
    assert (stream.ok, stream.end) == (result.ok, result.end)
    return result


def test_exponential_backtracking_is_memoized():
    p = peg.Builder()
    term = p.tag("digit", p.chars("[0-9]")) | "(" + p.ref("level0") + ")"
    for level, operator in reversed(list(enumerate("|&+*^"))):
        term = p.rule(f"level{level}", term + operator + p.ref(f"level{level}") | term)
    arena = p.build(term + p.end())
    result = whole_and_streamed(arena, "(" * 60 + "1+2" + ")*3" * 60)
    assert [node.text for node in result.nodes] == ["1", "2", *"3" * 60]
    assert arena.parse("(" * 60 + "1").error.position == 61


def test_reading_far_again_and_again_is_stopped_by_the_budget():
    p = peg.Builder()
    arena = p.build(p.zero_or_more(p.chars("[a]") + "b" | "a"))
    assert "budget" in whole_and_streamed(arena, "a" * 20_000).error


def test_short_retries_cost_nothing():
    p = peg.Builder()
    assert whole_and_streamed(p.build(p.zero_or_more(p.chars("[a]", 1, 200) + "@" | p.any())), "a" * 5000).ok
    keywords = p.choice(*(f"K{number:03}" for number in range(500)))
    assert whole_and_streamed(p.build(p.zero_or_more(keywords + ",")), "K499," * 1500).end == 7500


def test_space_in_a_delimiter_is_bounded():
    p = peg.Builder()
    arena = p.build(p.until(p.space() + "</a>"))
    assert whole_and_streamed(arena, " " * 5000 + "</a>").end == 5000 - limits.DELIMITER_SPACE


def test_counts():
    p = peg.Builder()
    largest = p.build(p.repeat("a", 2, limits.REPEAT_COUNT))
    assert largest.parse("aaa").end == 3
    assert len(largest.grammar().text) < 2000
    assert "budget" in p.build(p.repeat(p.repeat(p.peek("a"), 10**6, 10**6), 10**6, 10**6)).parse("a").error
    for parser in (p.repeat("a", 10**9), p.chars("[a]", 0, 10**9), p.repeat("a", -(10**5000))):
        with pytest.raises(LimitError, match="has a count that is too large"):
            p.build(parser)


@pytest.mark.parametrize("depth", [700, 100_000])
def test_a_deep_schema(depth):
    with pytest.raises(SchemaError, match="nested too deeply"):
        peg.Builder().schema("a", reduce(lambda inner, _: {"items": inner}, range(depth), {}))


@pytest.mark.parametrize(
    "make",
    [
        lambda: "[" * 100_000,
        lambda: " " * (limits.DOCUMENT_BYTES + 1),
        lambda: json.dumps({"parsers": [0] * (limits.NODES + 1)}),
    ],
)
def test_a_document_past_a_limit(make):
    with pytest.raises(LimitError, match="the document"):
        peg.Arena.from_json(make())
