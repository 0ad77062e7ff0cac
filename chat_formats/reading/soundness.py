"""The fast path to the notes of the usual reply, which has none.

Working notes out takes the mapper, and several times as long as the parse. This test is for a reply that
`flat.py` has read, which has no note from its tags. It rules out those of `call_notes.py` and `leftovers.py`,
and leaves each doubt to them.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterable
from functools import lru_cache
from itertools import pairwise
from json.encoder import encode_basestring
from typing import Any

from chat_formats.reading.inspection import NO_TOOLS, faults_of_call, is_same_value
from chat_formats.reading.segments import Settings
from peg.parsing.instructions import Marks
from peg.schema.typing.tool_schemas import ToolSchemas
from peg.schema.typing.typed_document import COMBINING

_NOT_PLAIN = COMBINING | {"const", "patternProperties", "prefixItems"}

_decode = json.JSONDecoder(object_pairs_hook=tuple, parse_constant=int).raw_decode
"""It gives an object as a tuple of its members, so that a repeated key shows. `int` refuses `NaN`."""
_TYPE_NAMES = {
    str: ("string",), int: ("integer", "number"), float: ("number",), bool: ("boolean",),
    type(None): ("null",), list: ("array",), tuple: ("object",),
}  # fmt: skip


def is_sound(text: str, marks: Marks, calls: list[tuple[str, str]], settings: Settings) -> bool:
    """Whether the flat reply with these marks certainly has no note. A call is its name and arguments."""
    schemas = settings.schemas or NO_TOOLS
    keys: list[list[str]] = []  # For each call so far, those of its arguments that have tags of their own.
    last_reasoning = ""
    for (start, tag), (end, _) in pairwise(marks):
        if not tag:
            continue
        if tag == "tool":
            keys.append([])
            last_reasoning = ""
        elif tag == "tool_arg_name":
            keys[-1].append(text[start:end])
        elif tag == "reasoning" and start < end:
            last_reasoning = text[start:end]
        elif tag == "content" and start < end:
            content, last_reasoning = text[start:end], ""
            may_be_left_by_call = keys and not content.isspace() and not content.lstrip()[0].isalnum()
            if may_be_left_by_call or _has_any(settings.markup, content) or _may_call(content, schemas):
                return False
    if last_reasoning and _may_call(last_reasoning, schemas):
        return False
    for index, (name, arguments) in enumerate(calls):
        if settings.refusal(name, index):
            return False
        if index > 1 and name == calls[index - 1][0] and is_same_value(arguments, calls[index - 1][1]):
            return False
        if (declared := _declared_if_faultless(name, arguments, schemas)) is None:
            return False
        if keys[index] and _may_have_swallowed(arguments, settings.markup, {*declared} - {*keys[index]}):
            return False
    return True


def _may_call(text: str, schemas: ToolSchemas) -> bool:
    """Whatever looks like a call has a bracket and the name of a tool."""
    return ("(" in text or "{" in text or "<" in text or "[" in text) and schemas.may_be_named_in(text)


def _may_have_swallowed(arguments: str, markup: tuple[str, ...], missing: set[str]) -> bool:
    """A raw value that lacked its closer holds a marker, or the key of an argument that is missing."""
    return _has_any(markup, arguments) or any(map(arguments.__contains__, missing))


def _declared_if_faultless(name: str, arguments: str, schemas: ToolSchemas) -> Iterable[str] | None:
    """The keys that a call's tool declares, or `None` if the call has a fault."""
    try:
        schema, (members, end) = schemas.tools[name], _decode(arguments)
        if end == len(arguments) and type(members) is tuple and _plainly_fits(members, schema):
            return schema["properties"]  # type: ignore[no-any-return]
    except (LookupError, TypeError, AttributeError, ValueError, RecursionError):
        pass  # The arguments are no JSON, or the schema lacks a part or is malformed.
    if any(faults_of_call(schemas, name, arguments)):
        return None
    return schemas.type_of(name).declared


def _plainly_fits(value: Any, schema: dict[str, Any]) -> bool:
    """Compares a value with a schema as it is written, since typing a new one takes ten times a parse."""
    kind = type(value)
    if not _NOT_PLAIN.isdisjoint(schema):
        return False
    if "enum" in schema:
        return kind is str and value in schema["enum"] and schema.get("type", "string") == "string"
    if schema["type"] not in _TYPE_NAMES[kind]:
        return False
    if kind is list:
        return all(_plainly_fits(item, schema["items"]) for item in value)
    if kind is tuple:
        members, properties = dict(value), schema["properties"]
        for key, member in value:
            if not _plainly_fits(member, properties[key]):
                return False
        return len(members) == len(value) and all(map(members.__contains__, schema.get("required", ())))
    return True


def _has_any(markup: tuple[str, ...], text: str) -> bool:
    return any(first in text and pattern.search(text) for first, pattern in _patterns(markup))


@lru_cache(maxsize=64)
def _patterns(markup: tuple[str, ...]) -> list[tuple[str, re.Pattern[str]]]:
    """The markers, also as JSON spells them, by their first character. A search for that is far quicker."""
    by_first: dict[str, list[str]] = {}
    for marker in {*markup, *(encode_basestring(text)[1:-1] for text in markup)}:
        by_first.setdefault(marker[:1], []).append(re.escape(marker))
    return [(first, re.compile("|".join(markers))) for first, markers in by_first.items()]
