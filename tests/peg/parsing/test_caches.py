"""What is learned from earlier inputs costs a later one neither time nor memory."""

import tracemalloc
from unittest.mock import patch

import peg
from peg.parsing.fast.tracer import Tracer
from peg.parsing.machine import Machine
from tests.support.caches import at_once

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


def test_an_endless_stream_does_not_keep_its_input():
    with at_once():
        stream = p.build(p.zero_or_more(p.tag("line", "ab\n")) + p.end()).stream()
    tracemalloc.start()
    for _ in range(30_000):
        stream.feed("".join(["ab", "\n"]))
    kept = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert kept < 600_000
