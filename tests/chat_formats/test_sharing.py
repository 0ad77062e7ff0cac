"""Which parsers outlast the requests after them."""

import weakref

import pytest

import chat_formats
from chat_formats.sharing import MOST_KEPT


def parser_for(name):
    return chat_formats.get("qwen3").parser([{"name": name}])


def others(count, use=lambda parser: None):
    for number in range(count):
        use(parser_for(f"other_{number}"))


def test_one_that_is_in_use_stays_shared():
    parser = parser_for("in_use")
    others(2 * MOST_KEPT)
    assert parser_for("in_use") is parser


def test_a_grammar_stays_shared():
    grammar = parser_for("with_grammar").grammar()
    others(2 * MOST_KEPT)
    assert parser_for("with_grammar").grammar() is grammar


@pytest.mark.parametrize("times", [1, 2])
def test_one_that_came_only_once_is_dropped(times):
    seen = [weakref.ref(parser_for(f"came_{times}")) for _ in range(times)]
    others(20)
    assert (seen[0]() is None) == (times == 1)


def test_only_so_many_are_kept():
    parser_for("oldest")
    oldest = weakref.ref(parser_for("oldest"))
    others(2 * MOST_KEPT, use=[].append)
    assert oldest() is None
