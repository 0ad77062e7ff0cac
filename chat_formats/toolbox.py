"""A request's own copy of its tools. Most are never called, so each stays JSON text until it is needed."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping, Sequence
from reprlib import repr as brief
from typing import Any, TypeAlias

import orjson

from chat_formats.errors import RequestError
from chat_formats.finite import check_finite
from chat_formats.tools import Json, offered, parameters_of, plain_tool
from peg import limits
from peg.schema.type_names import as_meant

Encoded: TypeAlias = bytes | str
"""JSON values, one to a line. They are a `str` if orjson refused to write them."""

_NO_PARAMETERS = {"type": "object", "properties": {}}


def encoded(values: Sequence[Any]) -> Encoded:
    try:
        return b"\n".join([orjson.dumps(value, plain_tool) for value in values])
    except orjson.JSONEncodeError:  # It refuses integers past 64 bits, and says little about the rest.
        try:
            return "\n".join([json.dumps(value, default=plain_tool, allow_nan=False) for value in values])
        except (TypeError, ValueError, RecursionError) as error:
            raise RequestError(f"the request cannot be written as JSON: {error}") from None


def decoded(text: Encoded) -> Any:
    return orjson.loads(text) if isinstance(text, bytes) else json.loads(text)


def listed(tools: object) -> Sequence[Any]:
    if isinstance(tools, (list, tuple)):
        return tools
    if tools is not None and not isinstance(tools := decoded(encoded([tools])), list):
        raise RequestError(f"tools must be a list, not {type(tools).__name__}")
    return tools or ()


class Toolbox(Mapping[str, Json]):
    """The schema of each tool's arguments, by its name. `text` is the `tools`, encoded."""

    __slots__ = ("_lines", "_text", "_tools")

    def __init__(self, tools: Sequence[Any], text: Encoded) -> None:
        if isinstance(text, bytes) and b"null" in text:
            check_finite(tools, "tools")
        self._text = text
        self._lines: Sequence[Encoded] = ()
        self._tools: dict[str, int | Json] = _line_numbers(tools) or _read(text)

    def __getitem__(self, name: str) -> Json:
        if isinstance(tool := self._tools[name], int):
            self._lines = self._lines or _lines(self._text)
            schema = decoded(self._lines[tool])["function"]["parameters"]
            tool = self._tools[name] = _object_schema(name, schema)
        return tool

    def __contains__(self, name: object) -> bool:
        return name in self._tools

    def __iter__(self) -> Iterator[str]:
        return iter(self._tools)

    def __len__(self) -> int:
        return len(self._tools)


def _lines(text: Encoded) -> Sequence[Encoded]:
    return text.split(b"\n") if text and isinstance(text, bytes) else text.splitlines()


def _line_numbers(tools: Sequence[Any]) -> dict[str, int | Json]:
    """By name, if all tools have the shape of chat completions and `_read` would find no fault in them."""
    by_name: dict[str, int | Json] = {
        name: number
        for number, tool in enumerate(tools)
        if type(tool) is dict
        and tool.get("type") == "function"
        and type(function := tool.get("function")) is dict
        and type(function.get("parameters")) is dict
        and type(name := function.get("name")) is str
        and 0 < len(name) <= limits.NAME_LENGTH
    }
    return by_name if len(by_name) == len(tools) else {}


def _read(text: Encoded) -> dict[str, int | Json]:
    schemas: dict[str, int | Json] = {}
    for function, *_ in offered([*map(decoded, _lines(text))]):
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
