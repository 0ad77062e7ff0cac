"""Checks a call's name and arguments against the tools. Each fault that it finds becomes a note."""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import suppress
from difflib import get_close_matches
from functools import lru_cache
from reprlib import Repr
from typing import Any, TypeAlias

from attrs import define

import peg
from chat_formats.notes import NoteKind
from chat_formats.reading.json_text import JsonNumber, JsonObject, contents_of, decoder, spellings_for_grammar
from peg.schema.typing.kinds import EVERYTHING, Kinds, kind_of
from peg.schema.typing.tool_schemas import ToolSchemas
from peg.schema.typing.value_types import ValueType

Fault: TypeAlias = tuple[NoteKind, str]
"""The kind of a note, and its sentence."""

_MOST_NAMED = 20
"""How many tools, keys or constants one sentence lists."""
_LONGEST_SHOWN = 80
_EMPTY_CONTAINERS: dict[type, str] = {JsonObject: "{}", list: "[]"}
NO_TOOLS = ToolSchemas({}, ())

_brief = Repr()
_brief.maxstring = _LONGEST_SHOWN
shown = _brief.repr


@define
class Undecided:
    """Stands in decoded arguments for a raw value whose type is open. `texts` are its readings, as JSON."""

    texts: list[str]


def faults_of_call(schemas: ToolSchemas | None, name: str, arguments: str) -> Iterator[Fault]:
    """The faults of a call's name, and of its arguments, which are JSON text."""
    schemas = schemas or NO_TOOLS
    if schemas.tools and name not in schemas.tools:
        nearest = ", ".join(map(shown, get_close_matches(name, schemas.tools, _MOST_NAMED, cutoff=0)))
        yield NoteKind.UNKNOWN_TOOL, f"There is no tool {shown(name)}. The tools are {nearest}."
    try:
        faults = [*faults_of(decoder.decode(arguments), schemas.type_of(name), "")]
    except (ValueError, RecursionError):
        faults = [
            (NoteKind.WRONG_TYPE, "The arguments are no JSON object, or are nested too deeply to check.")
        ]
    yield from faults


def faults_of(value: Any, expected: ValueType, path: str) -> Iterator[Fault]:
    """The faults of a decoded value and of all inside it. `path` names the value, as in `stops[2].city`.

    In a union, a value is checked against the branch that fits it best, if there is only one such.
    """
    is_allowed_string = type(value) is str and "string" in expected.kinds.types  # That spares encoding it.
    if not is_allowed_string and not expected.kinds.allows(text := _outline(value)):
        yield _mismatch(text, expected.kinds, path)
        return
    if not isinstance(value, list):
        return
    closest = closest_branches(value, [expected]) if expected.branches else []
    branch = closest[0] if len(closest) == 1 else expected
    if type(value) is list:
        for index, item in enumerate(value):
            yield from faults_of(item, branch.item(index), f"{path}[{index}]")
        return
    seen: set[str] = set()
    for key, member in value:
        place = path_of_member(path, key)
        if key in seen:
            yield repeated(place)
        elif branch.refuses(key):
            known = ", ".join(map(shown, sorted(branch.declared)[:_MOST_NAMED])) or "none"
            yield NoteKind.UNKNOWN_ARGUMENT, f"There is no argument {shown(place)}. Known there: {known}."
        seen.add(key)
        yield from faults_of(member, _type_of_member(key, branch, expected), place)
    for key in branch.required:
        if key not in seen:
            place = path_of_member(path, key)
            yield NoteKind.MISSING_ARGUMENT, f"The required argument {shown(place)} is missing."


def _type_of_member(key: str, branch: ValueType, union: ValueType) -> ValueType:
    """A key that the branch does not type keeps the type that the other branches of the union give it."""
    in_branch, in_union = branch.member(key), union.member(key)
    return in_union if in_branch.kinds == EVERYTHING != in_union.kinds else in_branch


def path_of_member(path: str, key: str) -> str:
    return f"{path}.{key}" if path else key


def repeated(path: str) -> Fault:
    return NoteKind.REPEATED_ARGUMENT, f"The argument {shown(path)} is given more than once."


def _mismatch(text: str, kinds: Kinds, path: str) -> Fault:
    allowed = [*(f"of type {name}" for name in sorted(kinds.types)), *kinds.constants[:_MOST_NAMED]]
    if text in _EMPTY_CONTAINERS.values():
        given = f"an {kind_of(text)}"
    else:
        given = text if len(text) < _LONGEST_SHOWN else f"{text[:_LONGEST_SHOWN]}..."
    kind = NoteKind.NOT_IN_ENUM if kind_of(text) in kinds.types_of_constants else NoteKind.WRONG_TYPE
    return kind, f"The argument {shown(path)} must be {' or '.join(allowed)}, but is {given}."


def _outline(value: Any) -> str:
    """The JSON text of a decoded value, without the contents of an object or array. `Kinds` needs no more."""
    if type(value) is JsonNumber:
        return value
    return _EMPTY_CONTAINERS.get(type(value)) or json.dumps(value, ensure_ascii=False)


def closest_branches(container: list[Any], types: list[ValueType]) -> list[ValueType]:
    """Of all the branches of these types, those that an object's members or an array's items fit best."""
    outline = _outline(container)
    readings = [
        (place, value.texts if isinstance(value, Undecided) else [_outline(value)])
        for place, value in contents_of(container)
    ]
    keys = {place for place, _ in readings if isinstance(place, str)}

    def misfit(branch: ValueType) -> tuple[int, ...]:
        """Counts of faults, the gravest first. Constants rank high, since they tell most branches apart."""
        unmet = [
            kinds for place, texts in readings if not (kinds := branch.at(place).kinds).allows_any(texts)
        ]
        is_wrong_container = not branch.kinds.allows(outline)
        wrong_constants = sum(not kinds.types for kinds in unmet)
        wrong_or_missing = len(unmet) + len({*branch.required} - keys)
        undeclared = len(keys - branch.declared)
        return is_wrong_container, wrong_constants, wrong_or_missing, undeclared

    misfits = {branch: misfit(branch) for each in types for branch in each.branches or [each]}
    least = min(misfits.values())
    return [branch for branch, found in misfits.items() if found == least]


def is_same_value(first: str, second: str) -> bool:
    """Whether two JSON texts spell one value, whatever their spacing and the order of their keys."""
    with suppress(ValueError, RecursionError):
        first, second = (json.dumps(json.loads(text), sort_keys=True) for text in (first, second))
    return first == second


def satisfies(schemas: ToolSchemas, name: str, arguments: str) -> bool:
    """Whether a grammar for the tool would have let the model write these arguments, in some spelling."""
    if any(faults_of_call(schemas, name, arguments)):
        return False
    try:
        grammar = _grammar(json.dumps(schemas.tools[name]))
        spellings = spellings_for_grammar(arguments, lambda number: json.dumps(float(number)))
        return any(map(grammar.accepts, spellings))
    except peg.Error:  # As in a format's grammar, a schema that cannot be compiled allows any arguments.
        return True
    except (ValueError, RecursionError):
        return False


@lru_cache(maxsize=64)
def _grammar(schema: str) -> peg.Grammar:
    return peg.Grammar.from_schema(json.loads(schema), any_order=True)
