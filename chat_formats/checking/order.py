"""Looks for a valid call that a grammar refuses because of the order of its keys.

It knows nothing of a format's syntax. It takes a call that the grammar accepts, and exchanges stretches of
its text that begin at two keys. If the parser reads the result as the same call with those keys in the other
order, then the grammar must accept it too.
"""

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

_MOST_PAIRS = 12
_MOST_PLACES = 30
_LONGEST_MEMBER = 160
_LONGEST_SEPARATOR = 80


def misordered(parser: ChatParser, grammar: peg.Grammar, samples: int, seed: int) -> CounterExample | None:
    """A counter-example from swapping two neighbouring members in sampled calls, if one is found."""
    rng, tried = Random(seed), set[tuple[str, str]]()
    schemas = parser.request.schemas if parser.request else parser.arena.schemas or ToolSchemas({}, ())
    for text in sorted((grammar.sample(rng) for _ in range(samples)), key=len):
        for name, arguments in _calls(parser, text)[:1]:
            if any(warning.startswith(f"{name}: ") for warning in grammar.warnings):
                continue
            for pair in _neighbours(arguments, schemas.type_of(name) if name in schemas.tools else None):
                if pair in tried or len(tried) == _MOST_PAIRS or not (places := _places(text, *pair)):
                    continue
                tried.add(pair)
                if refused := _refused_swap(parser, grammar, text, places):
                    detail = f"{name} cannot have {pair[1]!r} before {pair[0]!r}\n{grammar.explain(refused)}"
                    return CounterExample(Promise.FAITHFUL, refused, detail)
    return None


def _calls(parser: ChatParser, text: str) -> _Calls:
    """The name and the arguments of each call in a reply, or no calls if the reply has any fault."""
    message = parser.parse(text, id_seed=0)
    is_sound = message.status is Status.COMPLETE and not message.notes
    return [
        (call.name, json.loads(call.arguments, parse_int=float)) for call in message.tool_calls if is_sound
    ]


def _neighbours(value: Any, expected: ValueType | None) -> Iterator[tuple[str, str]]:
    """The pairs of neighbouring keys, at any depth, that must also be allowed the other way round."""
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
    """The pairs of offsets at which the two keys may stand, or none if there is too much to try."""
    starts = (
        [found.start() for found in re.finditer(rf"(?<!\w){re.escape(key)}(?!\w)", text)]
        for key in (first, second)
    )
    places = [(one, two) for one, two in product(*starts) if one < two]
    is_small = (
        len(places) <= _MOST_PLACES and len(text) - min(places, default=(0, 0))[0] < _LONGEST_MEMBER * 2
    )
    return places if is_small and all(two - one < _LONGEST_MEMBER for one, two in places) else []


def _refused_swap(
    parser: ChatParser, grammar: peg.Grammar, text: str, places: list[tuple[int, int]]
) -> str | None:
    """A text with the two members swapped, if the parser reads one and the grammar accepts none."""
    calls = _calls(parser, text)

    def is_reordered(swapped: str) -> bool:
        read = _calls(parser, swapped)
        return read == calls and repr(read) != repr(calls)  # Only `repr` shows the order of a dict's keys.

    if any(map(is_reordered, filter(grammar.accepts, _swaps(text, places)))):
        return None
    return next(filter(is_reordered, _swaps(text, places)), None)


def _swaps(text: str, places: list[tuple[int, int]]) -> Iterator[str]:
    """Every text that might be this one with two members swapped.

    Each member is taken to begin at its key. Where the separator before the second begins, and where the
    second ends, is unknown, so every place is tried.
    """
    for one, two in places:
        separators = range(two, max(one, two - _LONGEST_SEPARATOR), -1)
        for end, separator in product(range(two + 1, len(text) + 1), separators):
            yield text[:one] + text[two:end] + text[separator:two] + text[one:separator] + text[end:]
