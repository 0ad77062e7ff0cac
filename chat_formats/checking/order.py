"""Looks for a valid call that a grammar refuses for the order of its keys, in whatever syntax."""

from __future__ import annotations

import json
from collections.abc import Iterator
from itertools import pairwise, product
from random import Random
from typing import Any

import peg
from chat_formats.messages import Message, Status
from chat_formats.parser import ChatParser
from peg import limits
from peg.checking import CounterExample, Promise
from peg.schema.table import Table
from peg.schema.types import ValueType

_PAIRS = 12
_LONGEST_MEMBER = 160
_LONGEST_JOINT = 80


def misordered(parser: ChatParser, grammar: peg.Grammar, samples: int, seed: int) -> CounterExample | None:
    """Swaps two members in sampled calls. If the parser reads the same calls, the grammar must take them."""
    rng, tried = Random(seed), set[tuple[str, str]]()
    table = parser.request.table if parser.request else parser.arena.table or Table({}, ())
    for text in sorted((grammar.sample(rng) for _ in range(samples)), key=len):
        message = parser.parse(text, id_seed=0)
        if not (calls := _calls(message)) or any(
            each.startswith(f"{calls[0][0]}: ") for each in grammar.warnings
        ):
            continue
        name, arguments = calls[0]
        for pair in _neighbours(arguments, table.type_of(name) if name in table.rows else None):
            if pair in tried or len(tried) == _PAIRS or not (swaps := [*_swaps(text, *pair)]):
                continue
            tried.add(pair)

            def is_alike(swapped: str, calls: object = calls) -> bool:
                return _calls(parser.parse(swapped, id_seed=0)) == calls

            accepted = filter(is_alike, filter(grammar.accepts, swaps))
            if not any(accepted) and (refused := next(filter(is_alike, swaps), None)):
                detail = f"{name} cannot have {pair[1]!r} before {pair[0]!r}\n{grammar.explain(refused)}"
                return CounterExample(Promise.FAITHFUL, refused, detail)
    return None


def _calls(message: Message) -> list[tuple[str, Any]]:
    """With numbers as text, since some are too long to convert."""
    sound = message.tool_calls if message.status is Status.COMPLETE and not message.notes else []
    return [(call.name, json.loads(call.arguments, parse_int=list, parse_float=list)) for call in sound]


def _neighbours(value: Any, type: ValueType | None) -> Iterator[tuple[str, str]]:
    """Keys in a row that must also be able to come the other way round, at any depth."""
    if isinstance(value, dict):
        if len(value) <= limits.ANY_ORDER_KEYS:
            yield from (pair for pair in pairwise(value) if type is None or type.declared.issuperset(pair))
        for key, member in value.items():
            yield from _neighbours(member, type and type.member(key))
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from _neighbours(item, type and type.item(index))


def _swaps(text: str, first: str, second: str) -> Iterator[str]:
    """Each member begins with its key. Where it ends is unknown, so every place is tried."""
    one, two = text.find(first), text.find(second)
    if text.count(first) == text.count(second) == 1 and 0 < two - one < _LONGEST_MEMBER:
        ends = range(two + len(second), min(two + _LONGEST_MEMBER, len(text)) + 1)
        for end, joint in product(ends, range(two, max(one, two - _LONGEST_JOINT), -1)):
            yield text[:one] + text[two:end] + text[joint:two] + text[one:joint] + text[end:]
