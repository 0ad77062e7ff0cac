"""A request's own copy of its tools. Most are never called, so each stays JSON text until it is needed."""

from __future__ import annotations

import json
from collections.abc import Hashable, Iterator, Mapping, Sequence
from functools import lru_cache
from reprlib import repr as brief
from typing import Any, TypeAlias

import orjson

from chat_formats.errors import RequestError
from chat_formats.tools import Json, offered, parameters_of, plain_tool
from peg import limits
from peg.schema.type_names import as_meant

Encoded: TypeAlias = bytes | str
"""JSON text. It is a `str` if orjson refused to write it."""

_NO_PARAMETERS = {"type": "object", "properties": {}}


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
    """The schema of each tool's arguments, by its name. `text` has them all, and `key` their names too."""

    __slots__ = ("_schemas", "key", "text")

    def __init__(self, tools: Any) -> None:
        self._schemas: dict[str, Any]
        self.key: Hashable
        if schemas := _plain_schemas(tools):
            self.text: Encoded = b"".join(schemas.values())
            self._schemas, self.key = schemas, (*schemas, self.text)
        else:
            self.key = self.text = encoded(tools)
            self._schemas = _read(self.text)

    def __getitem__(self, name: str) -> Json:
        if isinstance(schema := self._schemas[name], bytes):
            schema = self._schemas[name] = _object_schema(name, orjson.loads(schema))
        return schema  # type: ignore[no-any-return]

    def __contains__(self, name: object) -> bool:
        return name in self._schemas

    def __iter__(self) -> Iterator[str]:
        return iter(self._schemas)

    def __len__(self) -> int:
        return len(self._schemas)


def _plain_schemas(tools: Sequence[Any]) -> dict[str, bytes] | None:
    """If all tools have the shape of chat completions, and `_read` would find no fault in them."""
    if type(tools) is not list:
        return None
    dumps = orjson.dumps
    try:
        schemas = {
            function["name"]: dumps(function["parameters"])
            for tool in tools
            if tool["type"] == "function"
            for function in [tool["function"]]
        }
    except (KeyError, TypeError):
        return None
    if len(schemas) < len(tools) or {*map(type, schemas)} != {str} or "" in schemas:
        return None
    are_objects = min(schemas.values()) >= b"{"  # Any other JSON value begins with a lower byte.
    return schemas if are_objects and max(map(len, schemas)) <= limits.NAME_LENGTH else None


@lru_cache(maxsize=256)
def _read(text: Encoded) -> dict[str, Json]:
    schemas: dict[str, Json] = {}
    for function, *_ in offered(decoded(text)):
        if (name := function["name"]) in schemas:
            raise RequestError(f"two tools are named {name!r}")
        schemas[name] = _object_schema(name, parameters_of(function))
    return schemas


def _object_schema(name: str, schema: object) -> dict[str, Any]:
    if schema in ({}, []):  # PHP writes an empty object as the latter.
        return _NO_PARAMETERS
    if not isinstance(schema := {} if schema is True else schema, dict):
        raise RequestError(
            f"the parameters of tool {name!r} must be a JSON Schema object, not {brief(schema)}"
        )
    meant = as_meant(schema)
    kinds = meant.get("type") or "object"
    if "object" in (kinds if isinstance(kinds, list) else [kinds]):
        return {**meant, "type": "object"}
    return {"type": "object", "allOf": [{"type": kinds}]}  # Arguments are an object all the same.
