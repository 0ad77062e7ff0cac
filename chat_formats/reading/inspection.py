"""Checks a call's name and arguments against the tools."""

from __future__ import annotations

import json
from collections.abc import Iterator
from difflib import get_close_matches
from reprlib import Repr
from typing import Any, TypeAlias

from chat_formats.notes import NoteKind
from peg.schema.kinds import Kinds, kind_of
from peg.schema.table import Table
from peg.schema.types import ValueType

Fault: TypeAlias = tuple[NoteKind, str]

_MOST_NAMED = 20
_brief = Repr()
_brief.maxstring = 80
shown = _brief.repr


class Number(str):
    """As it is spelled."""


class Members(list[tuple[str, Any]]):
    """An object, with any keys that it repeats."""


decoder = json.JSONDecoder(
    object_pairs_hook=Members, parse_int=Number, parse_float=Number, parse_constant=int
)
_SAMPLES: dict[type, str] = {Members: "{}", list: "[]"}


def faults_of_call(table: Table | None, name: str, arguments: str) -> Iterator[Fault]:
    if table and table.rows and name not in table.rows:
        nearest = ", ".join(map(shown, get_close_matches(name, table.rows, _MOST_NAMED, cutoff=0)))
        yield NoteKind.UNKNOWN_TOOL, f"There is no tool {shown(name)}. The tools are {nearest}."
    try:
        yield from [*faults_of(decoder.decode(arguments), (table or _NO_TOOLS).type_of(name), "")]
    except (ValueError, RecursionError):
        yield NoteKind.WRONG_TYPE, "The arguments are no JSON object, or are nested too deeply to check."


def faults_of(value: Any, expected: ValueType, path: str) -> Iterator[Fault]:
    kinds, kind = expected.kinds, type(value)
    if kind is not str or "string" not in kinds.kinds:
        text = _SAMPLES.get(kind) or (value if kind is Number else json.dumps(value, ensure_ascii=False))
        if not (kinds.has_kind_of(text) or kinds.among([text])):
            yield _mismatch(text, kinds, path)
            return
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


def repeated(path: str) -> Fault:
    return NoteKind.REPEATED_ARGUMENT, f"The argument {shown(path)} is given more than once."


def _mismatch(text: str, kinds: Kinds, path: str) -> Fault:
    allowed = " or ".join([*(f"of type {kind}" for kind in sorted(kinds.kinds)), *kinds.values[:_MOST_NAMED]])
    given = f"an {kind_of(text)}" if text in ("{}", "[]") else text if len(text) < 80 else f"{text[:80]}..."
    kind = NoteKind.NOT_IN_ENUM if kind_of(text) in map(kind_of, kinds.values) else NoteKind.WRONG_TYPE
    return kind, f"The argument {shown(path)} must be {allowed}, but is {given}."


_NO_TOOLS = Table({}, ())
