"""What is learned from earlier inputs costs a later one neither time nor memory."""

import tracemalloc
from random import Random
from unittest.mock import patch

import pytest

import peg
from peg.definition.nodes import SchemaCursor
from peg.parsing.fast import lazy_dfa
from peg.parsing.fast.tracer import Tracer
from peg.parsing.machine import Machine
from tests.peg.parsing.reference_parser import outline
from tests.support.caches import at_once, never

p = peg.Builder()


def test_an_input_that_fails_is_recorded_ever_more_rarely():
    arena = p.build(p.choice("ax", "bx") + p.end())
    with patch.object(Tracer, "record", autospec=True, side_effect=Tracer.record) as record:
        assert not any(arena.parse("ay").ok for _ in range(1000))
    assert record.call_count < 8


def test_a_definition_that_reads_nothing_is_traced():
    arena = p.build(p.eps())
    with at_once():
        arena.parse("a")
    with patch.object(Machine, "feed", side_effect=AssertionError):
        assert arena.parse("a").end == 0


def lists(after_opener):
    """Nested lists of words and numbers. A list is read twice unless `!` follows it."""
    p = peg.Builder()
    value = p.ref("value")
    items = p.sequence("[", after_opener(p), p.optional(value + p.zero_or_more("," + value)), "]")
    word = "'" + p.tag("word", p.until("'")) + "'"
    p.rule("value", p.tag("loud", items + "!") | p.tag("list", items) | word | p.tag("n", p.chars("[0-9]")))
    return p.build(value + p.end())


def random_list(rng, depth, ends):
    if not depth or rng.random() < 0.3:
        return rng.choice(["'a'", "''", "7", "12"])
    return (
        f"[{','.join(random_list(rng, depth - 1, ends) for _ in range(rng.randrange(4)))}{rng.choice(ends)}"
    )


@pytest.mark.parametrize("after_opener", [peg.Builder.eps, peg.Builder.cut])
def test_traces_of_nested_input_backtrack_and_cut_as_the_machine_does(after_opener):
    arena, rng = lists(after_opener), Random(0)
    for _ in range(600):
        text = random_list(rng, rng.randrange(6), ["]!"] * 12 + ["]", ""])
        with never():
            expected = arena.parse(text)
        with at_once():
            result = arena.parse(text)
        assert (result.ok, outline(result.nodes)) == (expected.ok, outline(expected.nodes)), text


def test_a_few_traces_serve_input_of_every_shape_and_depth():
    arena, rng = lists(peg.Builder.eps), Random(0)
    with at_once():
        assert all(arena.parse(random_list(rng, 4, ["]!"])).ok for _ in range(500))
    with patch.object(Machine, "feed", side_effect=AssertionError):
        assert all(arena.parse(random_list(rng, 8, ["]!"])).ok for _ in range(50))


def test_traces_leave_very_deep_input_to_the_machine():
    arena = lists(peg.Builder.eps)
    with at_once():
        for depth in (*range(30), 6000, 6000):
            marks = arena.match_whole("[" * depth + "7" + "]!" * depth, deepest=6000)
            assert bool(marks) == (depth < 30)


def test_an_endless_stream_does_not_keep_its_input():
    with at_once():
        stream = p.build(p.zero_or_more(p.tag("line", "ab\n")) + p.end()).stream()
    tracemalloc.start()
    for _ in range(30_000):
        stream.feed("".join(["ab", "\n"]))
    kept = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert kept < 600_000


def test_a_dfa_that_fills_too_soon_rests_until_streams_have_paid_for_it():
    p = peg.Builder()
    dfa = lazy_dfa.LazyDfa(p.build("a").compiled().program)
    for _ in range(100):
        dfa.count_stream(SchemaCursor())
    dfa.count_entries(lazy_dfa._MOST_ENTRIES + 1)
    assert not dfa.is_in_use
    for _ in range(500):
        dfa.count_stream(SchemaCursor())
    assert dfa.is_in_use
