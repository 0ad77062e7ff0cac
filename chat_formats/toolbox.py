"""A request's own copy of its tools. Most are never called, so each stays JSON text until it is needed."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from reprlib import repr as brief
from typing import Any, TypeAlias

import orjson

from chat_formats.errors import RequestError
from chat_formats.finite import check_finite, may_hide_one
from chat_formats.tools import Json, offered, parameters_of, plain_tool
from peg import limits
from peg.schema.type_names import with_standard_types

Encoded: TypeAlias = bytes | str
"""JSON text. It is a `str` if orjson refused to write it."""

_NO_PARAMETERS = {"type": "object", "properties": {}}
_first_value = json.JSONDecoder().raw_decode


def encoded(value: object) -> Encoded:
    try:
        return orjson.dumps(value, plain_tool)
    except orjson.JSONEncodeError:  # It refuses integers past 64 bits, and says little about the rest.
        try:
            return json.dumps(value, default=plain_tool, allow_nan=False)
        except (TypeError, ValueError, RecursionError) as error:
            raise RequestError(f"the request cannot be written as JSON: {error}") from None


def decoded(text: Encoded) -> Any:
    return orjson.loads(text) if isinstance(text, bytes) else json.loads(text)


class Toolbox(Mapping[str, Json]):
    """The schema of each tool's arguments, by its name. `text` is the `tools`, encoded."""

    __slots__ = ("_schemas", "_text")

    def __init__(self, tools: Any, text: Encoded) -> None:
        if may_hide_one(text):
            check_finite(tools, "tools")
        self._text = text
        self._schemas: dict[str, Json | None] = _plain_names(tools) or {**_read(text)}

    def __getitem__(self, name: str) -> Json:
        if not (schema := self._schemas[name]):
            schema = self._schemas[name] = self._cut_out(name) or self._read_all()[name]
        return schema

    def _cut_out(self, name: str) -> Json | None:
        """Reads that schema alone, if it is the first to be asked for, and sure to be found."""
        if isinstance(self._text, bytes) and not any(self._schemas.values()):
            _, *schemas = self._text.rsplit(b'"parameters":')  # Searching backward is faster.
            if len(schemas) == len(self._schemas):
                text = schemas[[*self._schemas].index(name)].decode()
                return _object_schema(name, _first_value(text)[0])
        return None

    def _read_all(self) -> dict[str, Json]:
        self._schemas |= (schemas := _read(self._text))
        return schemas

    def __contains__(self, name: object) -> bool:
        return name in self._schemas

    def __iter__(self) -> Iterator[str]:
        return iter(self._schemas)

    def __len__(self) -> int:
        return len(self._schemas)


def _plain_names(tools: Any) -> dict[str, Json | None] | None:
    """If all tools have the shape of chat completions, and `_read` would find no fault in them."""
    try:
        names: dict[str, Json | None] = {
            name: None
            for tool in tools
            if tool["type"] == "function" and type((function := tool["function"])["parameters"]) is dict
            if type(name := function["name"]) is str and 0 < len(name) <= limits.NAME_LENGTH
        }
    except (KeyError, TypeError):
        return None
    return names if len(names) == len(tools) else None


def _read(text: Encoded) -> dict[str, Json]:
    schemas: dict[str, Json] = {}
    for function, *_ in offered(decoded(text)):
        if (name := function["name"]) in schemas:
            raise RequestError(f"two tools are named {name!r}")
        schemas[name] = _object_schema(name, parameters_of(function))
    return schemas


def _object_schema(name: str, schema: object) -> dict[str, Any]:
    if type(schema) is dict and schema.get("type") == "object":
        return schema
    if schema in ({}, []):  # PHP writes an empty object as the latter.
        return _NO_PARAMETERS
    if not isinstance(schema := {} if schema is True else schema, dict):
        raise RequestError(
            f"the parameters of tool {name!r} must be a JSON Schema object, not {brief(schema)}"
        )
    meant = with_standard_types(schema)
    kinds = meant.get("type") or "object"
    if "object" in (kinds if isinstance(kinds, list) else [kinds]):
        return {**meant, "type": "object"}
    return {"type": "object", "allOf": [{"type": kinds}]}  # Arguments are an object all the same.
