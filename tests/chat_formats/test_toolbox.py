"""A request's copy of its tools refuses numbers that JSON does not have."""

from math import inf, nan

import pytest

import chat_formats
from chat_formats.errors import RequestError


def parser_for(schema):
    return chat_formats.get("qwen3").parser([{"name": "f", "parameters": {"properties": {"a": schema}}}])


@pytest.mark.parametrize("schema", [{"const": nan}, {"enum": [1, [inf]]}])
def test_they_are_refused_where_they_constrain(schema):
    with pytest.raises(RequestError, match=r"tools/0/parameters/properties/a/.* not a JSON number"):
        parser_for(schema)


def test_a_default_may_be_infinite():
    assert not parser_for({"type": "number", "default": inf}).grammar().warnings


@pytest.mark.parametrize("key", ["enum", "const"])
def test_a_property_may_have_the_name_of_a_keyword(key):
    assert not parser_for({"properties": {key: {"type": "number", "default": inf}}}).grammar().warnings
    with pytest.raises(RequestError, match="not a JSON number"):
        parser_for({"properties": {key: {"const": inf}}})
