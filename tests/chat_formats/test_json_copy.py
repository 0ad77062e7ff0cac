"""`json_copy` takes a short cut through orjson, and must still give what the standard library gives."""

import json
from collections import OrderedDict
from dataclasses import make_dataclass
from datetime import date
from enum import Enum, IntEnum, StrEnum
from functools import reduce
from uuid import UUID

import pytest

from chat_formats import RequestError
from chat_formats.tools import json_copy

REORDERED = OrderedDict(a=1, b=2)
REORDERED.move_to_end("a")


def nested(depth):
    return reduce(lambda inner, _: [inner], range(depth), [])


@pytest.mark.parametrize(
    "value",
    [
        [None, True, 1, 1.0, -0.0, 1e16, 1e22, 5e-324, "é😀\0", 2**64 - 1],
        *(2**64, -(2**63) - 1, float("nan"), float("-inf"), "\ud800", "\ud83d\ude00"),
        *({1: 2, None: 3}, (1, (2,)), REORDERED, nested(300)),
        *(IntEnum("Size", "small").small, StrEnum("Role", "user").user),
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_a_copy_is_what_the_standard_library_reads_back(value):
    assert repr(json_copy({"key": value}, "it")) == repr(json.loads(json.dumps({"key": value})))


@pytest.mark.parametrize(
    "value",
    [date(2020, 1, 1), UUID(int=1), Enum("Side", "left").left, make_dataclass("Empty", [])(), b"", {1}],
    ids=lambda value: type(value).__name__,
)
def test_what_is_not_json_is_refused(value):
    with pytest.raises(RequestError, match="messages cannot be written as JSON"):
        json_copy([value], "messages")


def test_endless_nesting_is_refused():
    with pytest.raises(RequestError, match="messages cannot be written as JSON"):
        json_copy(nested(100_000), "messages")


def test_a_copy_shares_nothing_that_can_change():
    original = [{"content": []}]
    json_copy(original, "it")[0]["content"].append(1)
    assert original == [{"content": []}]
