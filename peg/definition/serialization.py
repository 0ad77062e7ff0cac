"""Writes and reads a definition as JSON. Node kinds that llama.cpp has keep its names and fields."""

from __future__ import annotations

import json
import math
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar, get_args

import attrs
import orjson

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
_ORJSON_NESTING = 255
"""The levels that orjson writes."""


def encode(document: object) -> bytes:
    # This uses `json`, since orjson refuses integers past 64 bits, which a schema may hold.
    return json.dumps(document, ensure_ascii=False, separators=(",", ":")).encode(errors="backslashreplace")


def with_member(encoded: bytes, key: str, value: bytes) -> bytes:
    """Adds a member to the end of an encoded object that has some. `value` is encoded too."""
    return b'%b,"%b":%b}' % (encoded[:-1], key.encode(), value)


class _NotFinite(float):
    """NaN or an infinity in a document. orjson refuses a subclass, whereas it would write these as null."""


def _fraction(text: str) -> float:
    return number if math.isfinite(number := float(text)) else _NotFinite(number)


def decode(data: bytes | str) -> dict[str, Any]:
    """The values of a document. orjson writes each of them exactly or not at all, which makes checks fast."""
    if not isinstance(data, (bytes, bytearray, str)):
        raise DocumentError(f"a document must be bytes or a str, not {type(data).__name__}")
    if len(data) > limits.DOCUMENT_BYTES:
        raise LimitError(f"the document has {len(data):,} bytes; the limit is {limits.DOCUMENT_BYTES:,}")
    try:
        text = data.removeprefix("\ufeff") if isinstance(data, str) else data
        document = json.loads(text, parse_float=_fraction, parse_constant=_fraction)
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


def to_document(definition: n.Definition, *, has_table: bool) -> dict[str, Any]:
    """A definition as JSON's values. `has_table` says that the caller will add tool schemas."""
    return {
        "version": 1 if not has_table and definition.fits_version_1 else VERSION,
        "parsers": [{"type": type(node).__name__.lower(), **_write(node)} for node in definition.nodes],
        "rules": dict(definition.rules),
        "root": definition.root,
    }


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


def fingerprint(document: dict[str, Any]) -> bytes | None:
    """A text that two decoded documents share only if `from_document` reads them alike, if there is one.

    The values themselves would not do, since Python takes `true`, `1` and `1.0` to be equal. The order of
    keys counts only inside a schema, where it is the order of a grammar.
    """
    read = {key: document[key] for key in ("kind", "version", "parsers", "rules", "root") if key in document}
    try:
        schemas = [node["schema"] for node in document["parsers"] if "schema" in node]
        return orjson.dumps(read, option=orjson.OPT_SORT_KEYS) + orjson.dumps(schemas)
    except (KeyError, TypeError):  # The nodes are no list of objects, or orjson refuses a value.
        return None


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


def check_schemas(schemas: dict[str, Any], place: str) -> None:
    """Raises unless each decoded value is an object that `read_schema` takes."""
    if {*map(type, schemas.values())} <= {dict} and limits.SCHEMA_NESTING >= _ORJSON_NESTING:
        with suppress(orjson.JSONEncodeError):
            orjson.dumps(schemas)  # It refuses all that `read_schema` does, in a fraction of the time.
            return
    for name, schema in schemas.items():
        read_schema(expect(schema, dict, f"{place}[{name!r}]"), f"{place}[{name!r}]")


def read_schema(value: object, place: str) -> str:
    try:  # llama.cpp writes null for a schema that allows anything.
        return schema_text({} if value is None else value)
    except ValueError as error:
        raise DocumentError(f"{place} {error}") from None
