"""Looks for a valid call that a grammar refuses for the order of its keys, in whatever syntax."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from itertools import pairwise, product
from random import Random
from typing import Any, TypeAlias

import peg
from chat_formats.messages import Status
from chat_formats.parser import ChatParser
from peg import limits
from peg.checking import CounterExample, Promise
from peg.schema.typing.tool_schemas import ToolSchemas
from peg.schema.typing.value_types import ValueType

_Calls: TypeAlias = list[tuple[str, Any]]

_PAIRS = 12
_PLACES = 30
_LONGEST_MEMBER = 160
_LONGEST_JOINT = 80


def misordered(parser: ChatParser, grammar: peg.Grammar, samples: int, seed: int) -> CounterExample | None:
    """Swaps two members in sampled calls. If the parser reads the same calls, the grammar must take them."""
    rng, tried = Random(seed), set[tuple[str, str]]()
    schemas = parser.request.schemas if parser.request else parser.arena.schemas or ToolSchemas({}, ())
    for text in sorted((grammar.sample(rng) for _ in range(samples)), key=len):
        for name, arguments in _calls(parser, text)[:1]:
            if any(warning.startswith(f"{name}: ") for warning in grammar.warnings):
                continue
            for pair in _neighbours(arguments, schemas.type_of(name) if name in schemas.tools else None):
                if pair in tried or len(tried) == _PAIRS or not (places := _places(text, *pair)):
                    continue
                tried.add(pair)
                if refused := _refused_swap(parser, grammar, text, places):
                    detail = f"{name} cannot have {pair[1]!r} before {pair[0]!r}\n{grammar.explain(refused)}"
                    return CounterExample(Promise.FAITHFUL, refused, detail)
    return None


def _calls(parser: ChatParser, text: str) -> _Calls:
    message = parser.parse(text, id_seed=0)
    is_sound = message.status is Status.COMPLETE and not message.notes
    return [
        (call.name, json.loads(call.arguments, parse_int=float)) for call in message.tool_calls if is_sound
    ]


def _neighbours(value: Any, expected: ValueType | None) -> Iterator[tuple[str, str]]:
    """Keys in a row that must also be able to come the other way round, at any depth."""
    if isinstance(value, dict):
        if len(value) <= limits.ANY_ORDER_KEYS:
            yield from (
                pair for pair in pairwise(value) if not expected or expected.declared.issuperset(pair)
            )
        for key, member in value.items():
            yield from _neighbours(member, expected and expected.member(key))
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from _neighbours(item, expected and expected.item(index))


def _places(text: str, first: str, second: str) -> list[tuple[int, int]]:
    """Where the two keys may stand. There are none unless all can be tried."""
    starts = (
        [found.start() for found in re.finditer(rf"(?<!\w){re.escape(key)}(?!\w)", text)]
        for key in (first, second)
    )
    places = [(one, two) for one, two in product(*starts) if one < two]
    is_small = len(places) <= _PLACES and len(text) - min(places, default=(0, 0))[0] < _LONGEST_MEMBER * 2
    return places if is_small and all(two - one < _LONGEST_MEMBER for one, two in places) else []


def _refused_swap(
    parser: ChatParser, grammar: peg.Grammar, text: str, places: list[tuple[int, int]]
) -> str | None:
    calls = _calls(parser, text)

    def is_reordered(swapped: str) -> bool:
        return (read := _calls(parser, swapped)) == calls and repr(read) != repr(calls)

    if any(map(is_reordered, filter(grammar.accepts, _swaps(text, places)))):
        return None
    return next(filter(is_reordered, _swaps(text, places)), None)


def _swaps(text: str, places: list[tuple[int, int]]) -> Iterator[str]:
    """Each member begins with its key. Where it ends is unknown, so every place is tried."""
    for one, two in places:
        joints = range(two, max(one, two - _LONGEST_JOINT), -1)
        for end, joint in product(range(two + 1, len(text) + 1), joints):
            yield text[:one] + text[two:end] + text[joint:two] + text[one:joint] + text[end:]
