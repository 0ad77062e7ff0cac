"""Reads a list of tools, in the shape of any API or as Python functions and pydantic models.

Each becomes a function as chat completions describe it: a `name`, a `description` and `parameters`.
"""

from __future__ import annotations

import inspect
import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from importlib import import_module
from importlib.util import find_spec
from reprlib import repr as brief
from typing import Any, Literal, NamedTuple, TypeAlias

import orjson

from chat_formats.errors import RequestError
from peg import limits

Json: TypeAlias = dict[str, Any]

INPUT = "input"
"""The one argument of the function that stands for a custom tool."""

SEARCH = "tool_search"
"""The type of the Responses API's search for tools, and the name of the function that stands for it."""

_SCHEMA_KEYS = ("parameters", "input_schema", "inputSchema")
_NOT_OF_A_FUNCTION = frozenset({"type", "cache_control", "defer_loading", *_SCHEMA_KEYS[1:]})


class Offered(NamedTuple):
    """One tool of a request.

    `function` is what the model is shown, with a name that includes any namespace. `name` and `namespace` are
    what the client called it. `entry` is the tool as it was given, and `parent` is its namespace's entry.
    """

    function: Json
    name: str
    namespace: str | None
    kind: Literal["function", "custom", "tool_search"]
    entry: Json
    parent: Json | None


def plain(value: Any) -> Any:
    """The `default` for a JSON encoder. It converts pydantic objects, as in API clients, and mappings."""
    if hasattr(value, "model_dump") and not isinstance(value, type):
        return value.model_dump(mode="json", by_alias=True, exclude_unset=True)
    if isinstance(value, Mapping):
        return dict(value)
    raise TypeError(f"it holds {brief(value)}, which is not JSON")


def plain_tool(value: Any) -> Any:
    """Like `plain`, but also converts a typed function or a pydantic model to the tool it describes."""
    return _described(value) if inspect.isroutine(value) or _is_model(value) else plain(value)


def json_copy(value: object, what: str, default: Callable[[Any], Any] = plain_tool) -> Any:
    """A deep copy that holds only JSON's types. `what` names the value in an error."""
    # orjson is several times as fast as json, but it refuses some values, such as a big integer, and changes
    # others, such as NaN or a date. A copy that equals the original has met neither kind.
    with suppress(orjson.JSONEncodeError, RecursionError):
        if (copy := orjson.loads(orjson.dumps(value, option=orjson.OPT_PASSTHROUGH_SUBCLASS))) == value:
            return copy
    try:
        return json.loads(json.dumps(value, default=default))
    except (TypeError, ValueError, RecursionError) as error:
        raise RequestError(f"{what} cannot be written as JSON: {error}") from None


def _is_model(value: object) -> bool:
    return isinstance(value, type) and hasattr(value, "model_json_schema")


@lru_cache(maxsize=1024)
def _described(tool: Callable[..., Any]) -> Json:
    """The tool for a typed function or a pydantic model."""
    if not find_spec("pydantic") and not find_spec("transformers"):
        raise RequestError(f"the tool {tool.__name__} needs pydantic or transformers to describe it")
    try:
        if not find_spec("pydantic"):
            described: Json = import_module("transformers.utils").get_json_schema(tool)
            return described
        schema = import_module("pydantic").TypeAdapter(tool).json_schema()
    except Exception as error:  # Each library has its own exceptions.
        raise RequestError(f"the tool {tool.__name__} has no JSON Schema: {error}") from None
    if "$ref" in schema:  # A recursive model is only a reference to its own definition.
        schema |= schema["$defs"][schema.pop("$ref").rpartition("/")[2]]
    description = inspect.cleandoc(tool.__doc__ or "")
    schema = {key: value for key, value in schema.items() if key not in ("title", "description")}
    return {"name": tool.__name__, "description": description, "parameters": schema}


def flat_name(name: str, namespace: object) -> str:
    """The name that the model sees for a tool, which may be in a namespace."""
    return f"{namespace}__{name}" if namespace else name


def is_hosted(entry: object) -> bool:
    """Whether an entry is one of a provider's own tools, such as a web search, which has no schema."""
    if not isinstance(entry, dict):
        return False
    if (kind := entry.get("type")) == SEARCH:
        return entry.get("execution") != "client"
    return kind not in (None, "function", "custom", "namespace")


def offered(
    tools: object, place: str = "tools", namespace: str | None = None, parent: Json | None = None
) -> Iterator[Offered]:
    """Yields each tool in a list of plain JSON values. `place` names the list in an error."""
    if not isinstance(tools, list | None):
        raise RequestError(f"{place} must be a list, not {type(tools).__name__}")
    for index, entry in enumerate(tools or ()):
        yield from offered_by(entry, f"{place}[{index}]", namespace, parent)


def offered_by(
    entry: Any, place: str, namespace: str | None = None, parent: Json | None = None
) -> Iterator[Offered]:
    """Yields the tool that one entry of such a list is, or all the tools of a namespace."""
    fields = named(entry, place)
    name, kind = fields["name"], entry.get("type")
    if kind == "namespace":
        yield from offered(fields.get("tools"), f"{place}.tools", flat_name(name, namespace), entry)
        return
    if kind == SEARCH:
        function = _of_search(fields)
    elif kind == "custom" and "input_schema" not in fields:  # Anthropic calls functions custom.
        function = _of_custom(fields)
    else:
        kind, function = "function", fields if "function" in entry else _of_flat(fields)
    if namespace:
        function = {**function, "name": flat_name(name, namespace)}
    yield Offered(function, name, namespace, kind, entry, parent)


def chosen_name(entry: Any, place: str) -> str:
    """The name that the model sees for the tool that a `tool_choice`, or one of its allowed tools, names."""
    # A choice of the search has no `execution`, so `named` would refuse it as a hosted tool.
    if isinstance(entry, dict) and entry.get("type") == SEARCH:
        return SEARCH
    fields = named(entry, place)
    return flat_name(fields["name"], fields.get("namespace"))


def named(entry: Any, place: str) -> Json:
    """The fields of a tool, or of a `tool_choice` that names one, after checking its name.

    Chat completions nest the fields under `function` or `custom`. Other APIs leave them flat.
    """
    fields = entry.get("function", entry.get("custom", entry)) if isinstance(entry, dict) else entry
    if not isinstance(fields, dict):
        raise RequestError(f"{place} must be an object, not {brief(fields)}")
    if is_hosted(entry):
        raise RequestError(
            f"{place} has the type {entry['type']!r}, a tool that its provider hosts; only functions are"
            " supported, and custom tools. An adapter's read_request leaves it out with skip_hosted=True"
        )
    if entry.get("type") == SEARCH:
        return {**fields, "name": SEARCH}
    if not isinstance(name := fields.get("name"), str) or not name:
        raise RequestError(f"{place} needs a name, which is a string that is not empty")
    if len(name) > limits.NAME_LENGTH:
        raise RequestError(
            f"{place} has a name of {len(name):,} characters; the limit is {limits.NAME_LENGTH}"
        )
    return fields


def parameters_of(function: Json) -> object:
    """A function's schema, under whichever key its API has for it."""
    return next((function[key] for key in _SCHEMA_KEYS if function.get(key) is not None), {})


def _of_flat(fields: Json) -> Json:
    """The function for a tool whose fields are flat, as in Anthropic's API, MCP and the Responses API."""
    if _NOT_OF_A_FUNCTION.isdisjoint(fields):
        return fields
    function = {key: value for key, value in fields.items() if key not in _NOT_OF_A_FUNCTION}
    if not fields.keys().isdisjoint(_SCHEMA_KEYS):
        function["parameters"] = parameters_of(fields)
    return function


def _of_search(fields: Json) -> Json:
    """The function for a search for tools that the client runs. The client need not describe it."""
    query = {"type": "object", "properties": {"query": {"type": "string"}}, "required": ["query"]}
    return {
        "name": SEARCH,
        "description": fields.get("description") or "Searches for further tools, and loads those it finds.",
        "parameters": fields.get("parameters") or query,
    }


def _of_custom(fields: Json) -> Json:
    """The function for a custom tool, whose one argument is free text.

    A regex becomes the argument's `pattern`. Any other grammar is only shown to the model, and is also named
    as an unknown `format`, so that our grammar warns that it is not enforced.
    """
    text: Json = {"type": "string", "description": "The input, as free text."}
    match fields.get("format"):
        case {"grammar": {"syntax": syntax, "definition": str(rules)}}:
            text |= _in_grammar(syntax, rules)
        case {"syntax": syntax, "definition": str(rules)}:
            text |= _in_grammar(syntax, rules)
        case None | {"type": "text"}:
            pass
        case other:
            raise RequestError(f"the format of tool {fields['name']!r} is no text or grammar: {brief(other)}")
    parameters = {"type": "object", "properties": {INPUT: text}, "required": [INPUT]}
    return {"name": fields["name"], "description": fields.get("description") or "", "parameters": parameters}


def _in_grammar(syntax: object, rules: str) -> Json:
    if syntax == "regex":
        return {"pattern": f"^(?:{rules})$"}
    return {"format": f"{syntax} grammar", "description": f"The input, in this grammar:\n{rules}"}
