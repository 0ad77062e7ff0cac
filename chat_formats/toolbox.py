"""A request's tools: as its own checked copy in JSON text, or borrowed from objects that a server checked.

Most tools are never called, so a schema is read only when it is first needed.
"""

from __future__ import annotations

import json
import math
from collections.abc import Iterator, Mapping, Sequence
from reprlib import repr as brief
from typing import Any, TypeAlias

import orjson

from chat_formats.errors import RequestError
from chat_formats.tools import Json, offered, parameters_of, plain_tool
from peg import limits
from peg.schema.document import MAPS_OF_SCHEMAS
from peg.schema.type_names import with_standard_types

Encoded: TypeAlias = bytes | str
"""JSON text. It is a `str` if orjson refused to write it."""

_NO_PARAMETERS = {"type": "object", "properties": {}}
_first_value = json.JSONDecoder().raw_decode


def encoded(value: object) -> Encoded:
    """The JSON text of a part of a request. It serves both as a copy and as the key for a cache."""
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
    """The schema of each tool's arguments, by the tool's name."""

    __slots__ = ("_schemas",)

    _schemas: dict[str, Json | None]

    def __contains__(self, name: object) -> bool:
        return name in self._schemas

    def __iter__(self) -> Iterator[str]:
        return iter(self._schemas)

    def __len__(self) -> int:
        return len(self._schemas)


class BorrowedTools(Toolbox):
    """The tools of a server's request, used without a copy, since nobody changes them during the request.

    A copy would cost many times as much as parsing a reply. But without one there is no key under which equal
    requests could share a parser and its grammar. So if you need a grammar, pass `listed()` to
    `ChatFormat.parser` instead.
    """

    __slots__ = ("functions",)

    def __init__(self, functions: list[Any]) -> None:
        self.functions = functions
        self._schemas = {function.name: function.parameters for function in functions}

    @classmethod
    def of(cls, tools: Sequence[Any]) -> BorrowedTools | None:
        """Borrows a server's pydantic tools, or returns `None` unless all of them are valid functions."""
        try:
            borrowed = cls([getattr(tool, "function", tool) for tool in tools if tool.type == "function"])
        except AttributeError:
            return None
        schemas = borrowed._schemas
        has_names = "" not in schemas and max(map(len, schemas), default=0) <= limits.NAME_LENGTH
        has_objects = {*map(type, schemas.values())} <= {dict, type(None)}
        return borrowed if len(schemas) == len(tools) and has_names and has_objects else None

    def __getitem__(self, name: str) -> Json:
        return _object_schema(name, self._schemas[name] or {})

    def listed(self) -> list[Json]:
        """The tools as plain JSON, without what only a prompt needs."""
        functions = (
            {"name": each.name, "parameters": each.parameters or {}, "strict": bool(each.strict)}
            for each in self.functions
        )
        return [{"type": "function", "function": function} for function in functions]


class CopiedTools(Toolbox):
    """Tools that the caller may change afterwards. `text` is `encoded(tools)`.

    Faults in the list of tools raise a `RequestError` at once, although the schemas are decoded later.
    """

    __slots__ = ("_text",)

    def __init__(self, tools: Any, text: Encoded) -> None:
        if _may_hide_non_finite(text):
            check_finite(tools, "tools")
        self._text = text
        self._schemas = _names_if_well_formed(tools) or {**_read(text)}

    def __getitem__(self, name: str) -> Json:
        if not (schema := self._schemas[name]):
            schema = self._schemas[name] = self._read_one(name) or self._read_all()[name]
        return schema

    def _read_one(self, name: str) -> Json | None:
        """Decodes one schema without the rest, or returns `None` if it cannot be found for certain.

        This is tried only for the first schema that is asked for. If the key `parameters` occurs once for
        each tool, then its occurrences are the tools' schemas, in order.
        """
        if isinstance(self._text, bytes) and not any(self._schemas.values()):
            _, *schemas = self._text.rsplit(b'"parameters":')  # Searching backward is faster.
            if len(schemas) == len(self._schemas):
                text = schemas[[*self._schemas].index(name)].decode()
                return _object_schema(name, _first_value(text)[0])
        return None

    def _read_all(self) -> dict[str, Json]:
        self._schemas |= (schemas := _read(self._text))
        return schemas


def _names_if_well_formed(tools: Any) -> dict[str, Json | None] | None:
    """The names of the tools, each without a schema yet, or `None` if the list needs a closer look.

    It needs none if all tools have the shape of chat completions, and `_read` would find no fault in them.
    """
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
    """Decodes and checks all the tools, in the shape of any API."""
    schemas: dict[str, Json] = {}
    for function, *_ in offered(decoded(text)):
        if (name := function["name"]) in schemas:
            raise RequestError(f"two tools are named {name!r}")
        schemas[name] = _object_schema(name, parameters_of(function))
    return schemas


def _object_schema(name: str, schema: object) -> dict[str, Any]:
    """A tool's parameters as a schema with the type `object`, which arguments always have."""
    if type(schema) is dict and schema.get("type") == "object":
        return schema
    if schema in ({}, []):  # PHP writes an empty object as the latter.
        return _NO_PARAMETERS
    if schema is True:
        schema = {}
    if not isinstance(schema, dict):
        raise RequestError(
            f"the parameters of tool {name!r} must be a JSON Schema object, not {brief(schema)}"
        )
    meant = with_standard_types(schema)
    kinds = meant.get("type") or "object"
    if "object" in (kinds if isinstance(kinds, list) else [kinds]):
        return {**meant, "type": "object"}
    return {"type": "object", "allOf": [{"type": kinds}]}  # No value fits, so a grammar warns of it.


def _may_hide_non_finite(text: bytes | str) -> bool:
    """A quick test of whether `check_finite` is needed. orjson writes NaN and the infinities as `null`."""
    if isinstance(text, str) or text.rfind(b"null") < 0:  # `in` takes three times as long.
        return False
    return b'"enum"' in text or b'"const"' in text


def check_finite(value: object, place: str, is_constant: bool = False, has_keywords: bool = True) -> None:
    """Raises a `RequestError` for NaN or an infinity in an `enum` or a `const`, which would turn to null.

    Elsewhere, as in a `default` or a `maximum`, they do no harm. `is_constant` says that the value lies
    inside an `enum` or a `const`. `has_keywords` is false if its keys are names, as in `properties`.
    """
    if isinstance(value, float):
        if is_constant and not math.isfinite(value):
            raise RequestError(f"{place} is {value}, which is not a JSON number")
    elif isinstance(value, list | tuple | dict):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            if not isinstance(item, str):
                keyword = key if has_keywords else None
                item_is_constant = is_constant or keyword in ("const", "enum")
                check_finite(item, f"{place}/{key}", item_is_constant, keyword not in MAPS_OF_SCHEMAS)
    elif callable(value) or hasattr(value, "model_dump") or hasattr(value, "keys"):
        check_finite(plain_tool(value), place, is_constant, has_keywords)
