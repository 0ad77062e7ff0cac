"""Checks a call's name and arguments against the tools."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from difflib import get_close_matches
from functools import lru_cache
from reprlib import Repr
from typing import Any, TypeAlias

from attrs import define

import peg
from chat_formats.notes import NoteKind
from peg.schema.typing.kinds import Kinds, kind_of
from peg.schema.typing.tool_schemas import ToolSchemas
from peg.schema.typing.value_types import ValueType

Fault: TypeAlias = tuple[NoteKind, str]

_MOST_NAMED = 20
_brief = Repr()
_brief.maxstring = 80
shown = _brief.repr


class Number(str):
    """As it is spelled."""


class Members(list[tuple[str, Any]]):
    """An object, with any keys that it repeats."""


@define
class Undecided:
    """A raw value, with the JSON text of each of its readings."""

    texts: list[str]


decoder = json.JSONDecoder(
    object_pairs_hook=Members, parse_int=Number, parse_float=Number, parse_constant=int
)
_SAMPLES: dict[type, str] = {Members: "{}", list: "[]"}


def faults_of_call(schemas: ToolSchemas | None, name: str, arguments: str) -> Iterator[Fault]:
    if schemas and schemas.tools and name not in schemas.tools:
        nearest = ", ".join(map(shown, get_close_matches(name, schemas.tools, _MOST_NAMED, cutoff=0)))
        yield NoteKind.UNKNOWN_TOOL, f"There is no tool {shown(name)}. The tools are {nearest}."
    try:
        yield from [*faults_of(decoder.decode(arguments), (schemas or _NO_TOOLS).type_of(name), "")]
    except (ValueError, RecursionError):
        yield NoteKind.WRONG_TYPE, "The arguments are no JSON object, or are nested too deeply to check."


def faults_of(value: Any, expected: ValueType, path: str) -> Iterator[Fault]:
    kinds, kind = expected.kinds, type(value)
    if (kind is not str or "string" not in kinds.kinds) and not kinds.among([text := _sample(value)]):
        yield _mismatch(text, kinds, path)
        return
    if kind in _SAMPLES and expected.branches and len(closest := closest_branches(value, [expected])) == 1:
        expected = closest[0]
    if kind is list:
        for index, item in enumerate(value):
            yield from faults_of(item, expected.item(index), f"{path}[{index}]")
    elif kind is Members:
        seen: set[str] = set()
        for key, item in value:
            place = f"{path}.{key}" if path else key
            if key in seen:
                yield repeated(place)
            elif expected.refuses(key):
                known = ", ".join(map(shown, sorted(expected.declared)[:_MOST_NAMED])) or "none"
                yield NoteKind.UNKNOWN_ARGUMENT, f"There is no argument {shown(place)}. Known there: {known}."
            seen.add(key)
            yield from faults_of(item, expected.member(key), place)
        for key in (key for key in expected.required if key not in seen):
            place = f"{path}.{key}" if path else key
            yield NoteKind.MISSING_ARGUMENT, f"The required argument {shown(place)} is missing."


def _sample(value: Any) -> str:
    """Its JSON text, but that a container is empty."""
    return _SAMPLES.get(type(value)) or (
        value if type(value) is Number else json.dumps(value, ensure_ascii=False)
    )


def members_of(container: list[Any]) -> Iterable[tuple[str | int, Any]]:
    return container if type(container) is Members else enumerate(container)


def closest_branches(container: list[Any], types: list[ValueType]) -> list[ValueType]:
    """Of the branches of these types, those that the container's own members fit best."""
    sample = _sample(container)
    members = [
        (place, value.texts if isinstance(value, Undecided) else [_sample(value)])
        for place, value in members_of(container)
    ]
    keys = {place for place, _ in members if isinstance(place, str)}

    def misfit(branch: ValueType) -> tuple[int, ...]:
        """A constant that differs counts most, since that is what tells the branches of most unions apart."""
        wrong = [kinds for place, texts in members if not (kinds := branch.at(place).kinds).among(texts)]
        constants = sum(not kinds.kinds for kinds in wrong)
        faults = len(wrong) + len({*branch.required} - keys)
        return not branch.kinds.among([sample]), constants, faults, len(keys - branch.declared)

    misfits = {branch: misfit(branch) for each in types for branch in each.branches or [each]}
    least = min(misfits.values())
    return [branch for branch, found in misfits.items() if found == least]


def is_same_value(first: str, second: str) -> bool:
    """Of two JSON texts, whatever their spacing and the order of their keys."""
    with suppress(ValueError, RecursionError):
        first, second = (json.dumps(json.loads(text), sort_keys=True) for text in (first, second))
    return first == second


def satisfies(schemas: ToolSchemas, name: str, arguments: str) -> bool:
    """Whether a grammar for the tool would have let the model write these arguments."""
    if any(faults_of_call(schemas, name, arguments)):
        return False
    try:
        grammar, value = _grammar(json.dumps(schemas.tools[name])), json.loads(arguments)
        # Where many keys are required, a grammar has only some of their orders.
        return any(grammar.accepts(json.dumps(value, ensure_ascii=False, sort_keys=s)) for s in (False, True))
    except peg.Error:  # As in a format's grammar, a schema that cannot be compiled allows any arguments.
        return True
    except (ValueError, RecursionError):
        return False


@lru_cache(maxsize=64)
def _grammar(schema: str) -> peg.Grammar:
    return peg.Grammar.from_schema(json.loads(schema), any_order=True)


def repeated(path: str) -> Fault:
    return NoteKind.REPEATED_ARGUMENT, f"The argument {shown(path)} is given more than once."


def _mismatch(text: str, kinds: Kinds, path: str) -> Fault:
    allowed = " or ".join([*(f"of type {kind}" for kind in sorted(kinds.kinds)), *kinds.values[:_MOST_NAMED]])
    given = f"an {kind_of(text)}" if text in ("{}", "[]") else text if len(text) < 80 else f"{text[:80]}..."
    kind = NoteKind.NOT_IN_ENUM if kind_of(text) in map(kind_of, kinds.values) else NoteKind.WRONG_TYPE
    return kind, f"The argument {shown(path)} must be {allowed}, but is {given}."


_NO_TOOLS = ToolSchemas({}, ())
