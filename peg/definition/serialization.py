"""Writes and reads a definition as JSON. Node kinds that llama.cpp has keep its names and fields."""

from __future__ import annotations

import json
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar, get_args

import attrs

from peg import limits
from peg.base import charset
from peg.definition import nodes as n
from peg.definition.footprint import check_expansion, check_regexes
from peg.definition.graph import reach
from peg.definition.validation import checked
from peg.dialect import Arguments, Dialect, Quote, RawValue
from peg.errors import DocumentError, LimitError

VERSION = 2
"""The newest version of the document format.

Version 2 added the tool schemas, and some nodes and fields. A document without them is written as version 1.
"""


T = TypeVar("T")
_KINDS: dict[str, type[n.Node]] = {kind.__name__.lower(): kind for kind in get_args(n.Node)}
_JSON_NAMES = {str: "a string", int: "an integer", bool: "true or false", list: "an array", dict: "an object"}


def encode(document: object) -> bytes:
    # This uses `json`, since orjson refuses integers past 64 bits, which a schema may hold.
    return json.dumps(document, ensure_ascii=False, separators=(",", ":")).encode(errors="backslashreplace")


def decode(data: bytes | str) -> dict[str, Any]:
    if not isinstance(data, (bytes, bytearray, str)):
        raise DocumentError(f"a document must be bytes or a str, not {type(data).__name__}")
    if len(data) > limits.DOCUMENT_BYTES:
        raise LimitError(f"the document has {len(data):,} bytes; the limit is {limits.DOCUMENT_BYTES:,}")
    try:
        document = json.loads(data.removeprefix("\ufeff") if isinstance(data, str) else data)
    except ValueError as error:
        raise DocumentError(f"the document is not JSON: {error}") from None
    except RecursionError:
        raise LimitError("the document is nested too deeply") from None
    return expect(document, dict, "the document")


def expect(value: object, kind: type[T], place: str) -> T:
    """Returns the value if it has this JSON type, or else raises an error that names its `place`."""
    if type(value) is not kind:
        found = "missing or null" if value is None else _JSON_NAMES.get(type(value), "a fraction")
        raise DocumentError(f"{place} must be {_JSON_NAMES[kind]}, but is {found}")
    return value


def check_version(document: dict[str, Any], newest: int) -> None:
    if not 1 <= expect(document.get("version"), int, "version") <= newest:
        raise DocumentError(
            f"the document has version {document['version']}; this release reads up to {newest}"
        )


def schema_text(schema: object) -> str:
    """A schema as compact JSON text.

    For a bad schema it raises a `ValueError`, whose text completes a sentence that begins "the schema".
    """
    if not isinstance(schema, (dict, bool)):
        raise ValueError(f"must be an object, true or false, not {type(schema).__name__}")
    try:
        text = json.dumps(schema, ensure_ascii=False, allow_nan=False, separators=(",", ":"))
    except (TypeError, ValueError) as error:
        raise ValueError(f"cannot be written as JSON: {error}") from None
    except RecursionError:
        text = None
    most = limits.SCHEMA_NESTING
    if text is None or (text.count("{") + text.count("[") > most and _depth(schema) > most):
        raise ValueError(f"is nested too deeply; the limit is {limits.SCHEMA_NESTING} levels of JSON")
    return text


def _depth(value: object) -> int:
    depth, level = 0, [value]
    while containers := [each for each in level if isinstance(each, (dict, list, tuple))]:
        level = [item for each in containers for item in (each.values() if isinstance(each, dict) else each)]
        depth += 1
    return depth


def to_document(definition: n.Definition, table: dict[str, Any] | None) -> dict[str, Any]:
    """A definition as JSON's values. `table` is the written form of its tool schemas, if it has any."""
    parsers = [{"type": type(node).__name__.lower(), **_write(node)} for node in definition.nodes]
    version = 1 if table is None and definition.fits_version_1 else VERSION
    document = {
        "version": version,
        "parsers": parsers,
        "rules": dict(definition.rules),
        "root": definition.root,
    }
    return document if table is None else {**document, "table": table}


def _write(record: Any) -> dict[str, Any]:
    """The fields of a node or a record. Those at their default are left out, unless llama.cpp has them."""
    written = {}
    for field in attrs.fields(type(record)):
        value = getattr(record, field.name)
        if value != field.default or field.name in ("trigger", "raw"):
            written[field.name] = _WRITERS[field.name](value) if field.name in _WRITERS else value
    return written


_WRITERS: dict[str, Callable[[Any], object]] = {
    "max_count": lambda most: -1 if most is None else most,
    "ranges": lambda ranges: [{"start": low, "end": high} for low, high in ranges],
    "schema": json.loads,
    "dialect": _write,
    "arguments": _write,
    **dict.fromkeys(("quotes", "raw_values"), lambda records: [*map(_write, records)]),
}


def from_document(document: dict[str, Any]) -> n.Definition:
    """Reads a definition, and checks that it is valid and within the limits."""
    if "kind" in document:
        raise DocumentError(f"the document holds a {expect(document['kind'], str, 'kind')!r}, not an arena")
    if "version" in document:  # One without a version is llama.cpp's.
        check_version(document, VERSION)
    parsers = expect(document.get("parsers"), list, "parsers")
    if len(parsers) > limits.NODES:
        raise LimitError(f"the document has {len(parsers):,} nodes; the limit is {limits.NODES:,}")
    reader = _Reader(len(parsers))
    nodes = [reader.node(fields, f"parsers[{index}]") for index, fields in enumerate(parsers)]
    rules = expect(document.get("rules"), dict, "rules")
    for name, index in rules.items():
        rule = nodes[reader.index(index, f"rules[{name!r}]")]
        if not isinstance(rule, n.Rule) or rule.name != name:
            raise DocumentError(f"rules[{name!r}] is {index}, which is not the index of a rule of that name")
    root = reader.index(document.get("root"), "root")
    reached = {index: nodes[index] for index in sorted(reach(nodes, rules, root))}
    check_regexes(reached)
    definition = checked(nodes, rules, root)
    check_expansion(definition, [*reached])
    return definition


class _Reader:
    """Reads records field by field. A field's name decides its form, in whichever record it stands."""

    def __init__(self, count: int) -> None:
        self._count = count

    def node(self, fields: object, place: str) -> n.Node:
        name = expect(expect(fields, dict, place).get("type"), str, f"{place}.type")
        if name not in _KINDS:
            raise DocumentError(f"{place} has the unknown type {name!r}")
        return self._record(_KINDS[name], fields, place)

    def index(self, value: object, place: str) -> int:
        index = expect(value, int, place)
        if not 0 <= index < self._count:
            raise DocumentError(f"{place} is the index {index}, but there are {self._count} parsers")
        return index

    def _record(self, kind: type[T], value: object, place: str) -> T:
        given = expect(value, dict, place)
        values = {}
        for field in attrs.fields(kind):  # type: ignore[arg-type]
            value, where = given.get(field.name), f"{place}.{field.name}"
            if value is not None or field.default is attrs.NOTHING:
                is_flag = field.type in (bool, "bool")
                values[field.name] = (
                    expect(value, bool, where) if is_flag else self._field(field.name, value, where)
                )
        return kind(**values)

    def _field(self, name: str, value: object, place: str) -> object:
        match name:
            case "child":
                return self.index(value, place)
            case "children":
                return _each(self.index, value, place)
            case "min_count" | "required":
                return expect(value, int, place)
            case "max_count":
                return None if expect(value, int, place) == -1 else value
            case "ranges":
                return charset.from_ranges(_each(_range, value, place))
            case "delimiters" | "true" | "false" | "null" | "kinds" | "never" | "exclude" | "warnings":
                return _each(lambda text, where: expect(text, str, where), value, place)
            case "quotes" | "raw_values":
                return _each(partial(self._record, Quote if name == "quotes" else RawValue), value, place)
            case "dialect":
                return self._record(Dialect, value, place)
            case "arguments":
                return self._record(Arguments, value, place)
            case "schema":
                return read_schema(value, place)
        if name in _WORDS and value not in _WORDS[name]:
            raise DocumentError(f"{place} must be one of {', '.join(_WORDS[name])}")
        return expect(value, str, place)


_WORDS = {"side": ("parser", "grammar"), "escapes": ("json", "python", "none")}


def _each(read: Callable[[object, str], T], value: object, place: str) -> tuple[T, ...]:
    return tuple(read(item, f"{place}[{index}]") for index, item in enumerate(expect(value, list, place)))


def _range(value: object, place: str) -> tuple[int, int]:
    low, high = (
        expect(expect(value, dict, place).get(key), int, f"{place}.{key}") for key in ("start", "end")
    )
    if not 0 <= low <= high <= charset.LAST:
        raise DocumentError(f"{place} runs from {low} to {high}, which is no range of code points")
    return low, high


def read_schema(value: object, place: str) -> str:
    try:  # llama.cpp writes null for a schema that allows anything.
        return schema_text({} if value is None else value)
    except ValueError as error:
        raise DocumentError(f"{place} {error}") from None
