"""Tools that a server lends give the same parser as a copy of them."""

from types import SimpleNamespace

import pytest

import chat_formats
from chat_formats.toolbox import BorrowedTools
from tests.support.replies import REPLIES, TOOLS


def tool(name, parameters=None, type="function"):
    return SimpleNamespace(type=type, function=SimpleNamespace(name=name, parameters=parameters, strict=None))


@pytest.mark.parametrize("name", ["qwen3", "qwen3.5"])
def test_borrowed_and_listed_tools_are_as_a_copy(name):
    given = [
        *TOOLS,
        {"function": {"name": "bare"}},
        {"function": {"name": "any", "parameters": {"title": "A"}}},
    ]
    borrowed = BorrowedTools.of([tool(**each["function"]) for each in given])
    parsers = [
        chat_formats.get(name).parser(each, mend=True) for each in (given, borrowed, borrowed.listed())
    ]
    assert len({parser.to_json() for parser in parsers}) == 1
    assert len({repr(parser.parse(REPLIES[name], id_seed=0)) for parser in parsers}) == 1


@pytest.mark.parametrize(
    "odd", [tool("f"), tool(""), tool("g" * 10_000), tool("g", "text"), tool("g", type="custom"), TOOLS[0]]
)
def test_a_list_that_needs_a_closer_look_is_not_borrowed(odd):
    assert BorrowedTools.of([tool("f"), odd]) is None
