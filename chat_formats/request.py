"""A request in OpenAI's shapes, checked and brought to one form."""

from __future__ import annotations

from collections.abc import Mapping
from enum import StrEnum
from reprlib import repr as brief
from typing import Any, Literal, NamedTuple

from attrs import frozen

import peg
from chat_formats.errors import RequestError
from peg import limits
from peg.schema.table import Language, Table
from peg.schema.type_names import as_meant

_NO_PARAMETERS = {"type": "object", "properties": {}}


class Start(StrEnum):
    """Where the prompt leaves the model."""

    REPLY = "reply"
    REASONING = "reasoning"
    """Just after the marker that opens reasoning."""
    MID_REASONING = "mid-reasoning"
    ANSWER = "answer"
    """Reasoning is over."""
    CONTENT = "content"
    """Just after the marker that opens content."""
    MID_CONTENT = "mid-content"

    @property
    def in_reasoning(self) -> bool:
        return self in (Start.REASONING, Start.MID_REASONING)

    @property
    def in_content(self) -> bool:
        return self in (Start.CONTENT, Start.MID_CONTENT)


@frozen
class Tool:
    """A function that the model may be offered."""

    name: str
    parameters: dict[str, Any]
    """A JSON Schema of type `object`."""


class Shape(NamedTuple):
    """All of a request that a format's definition depends on. The rest is in its table."""

    start: Start
    reads_calls: bool
    may_call: bool
    must_call: bool
    parallel: bool
    answer: Literal["json", "language"] | None
    stop: tuple[str, ...]
    mend: bool
    budget: tuple[int, str, peg.Vocabulary | None] | None


@frozen
class Request:
    """The arguments of `ChatFormat.parser`, checked and brought to one form."""

    tools: tuple[Tool, ...] = ()
    """All that were offered. The parser types arguments by them."""
    allowed_tools: tuple[Tool, ...] = ()
    """Those that the grammar lets the model call."""
    must_call: bool = False
    parallel: bool = True
    reads_calls: bool = True
    """If not, a call is content."""
    answer_schema: dict[str, Any] | bool | None = None
    start: Start = Start.REPLY
    stop: tuple[str, ...] = ()
    vocabulary: peg.Vocabulary | None = None
    reasoning_budget: int | None = None
    budget_message: str = ""
    mend: bool = False
    answer_language: Language | None = None
    """The grammar of a `response_format` that is an arena or a grammar."""

    @property
    def shape(self) -> Shape:
        count, may_call = self.reasoning_budget, bool(self.allowed_tools)
        budget = None if count is None else (count, self.budget_message, self.vocabulary)
        return Shape(
            self.start,
            self.reads_calls,
            may_call,
            self.must_call,
            self.parallel,
            "language" if self.answer_language else None if self.answer_schema is None else "json",
            self.stop,
            self.mend and bool(self.tools),
            budget,
        )

    @property
    def table(self) -> Table:
        rows = {tool.name: tool.parameters for tool in self.tools}
        answer = self.answer_language or self.answer_schema
        return Table(rows, [tool.name for tool in self.allowed_tools], answer, self.mend)


def plain(value: object) -> Any:
    """For JSON encoders: the `openai` package's objects, and other mappings."""
    if hasattr(value, "model_dump") and not isinstance(value, type):
        return value.model_dump(mode="json", by_alias=True, exclude_unset=True)
    if isinstance(value, Mapping):
        return dict(value)
    raise TypeError(f"it holds {brief(value)}, which is not JSON")


def read_request(tools: Any, tool_choice: Any, parallel: Any, response_format: Any) -> Request:
    """The arguments are plain JSON values, but for a `Language`."""
    offered = _read_tools(tools)
    allowed, must_call = _read_choice(tool_choice, offered)
    if not isinstance(parallel, bool | None):
        raise RequestError(f"parallel_tool_calls must be true or false, not {brief(parallel)}")
    names_one = isinstance(tool_choice, dict) and tool_choice.get("type") != "allowed_tools"
    language = response_format if isinstance(response_format, Language) else None
    answer_schema = None if language else _read_response_format(response_format)
    return Request(
        tools=tuple(offered.values()),
        allowed_tools=allowed,
        must_call=must_call,
        parallel=parallel is not False and not names_one,
        reads_calls=tool_choice != "none"
        and (bool(offered) or (tools is None and answer_schema is None and not language)),
        answer_schema=answer_schema,
        answer_language=language,
    )


def _function(entry: object, place: str) -> dict[str, Any]:
    """Chat completions nest a function's fields under `function`; other APIs leave them flat."""
    function = entry.get("function", entry) if isinstance(entry, dict) else entry
    if not isinstance(entry, dict) or not isinstance(function, dict):
        raise RequestError(f"{place} must be an object, not {brief(function)}")
    if entry.get("type", "function") != "function":
        raise RequestError(f"{place} has the type {entry['type']!r}; only functions are supported")
    name = function.get("name")
    if not isinstance(name, str) or not name:
        raise RequestError(f"{place} needs a name, which is a string that is not empty")
    if len(name) > limits.NAME_LENGTH:
        raise RequestError(
            f"{place} has a name of {len(name):,} characters; the limit is {limits.NAME_LENGTH}"
        )
    return function


def _read_tools(tools: object) -> dict[str, Tool]:
    if not isinstance(tools, list | None):
        raise RequestError(f"tools must be a list, not {type(tools).__name__}")
    read: dict[str, Tool] = {}
    for place, entry in enumerate(tools or ()):
        function = _function(entry, f"tools[{place}]")
        name = function["name"]
        if name in read:
            raise RequestError(f"two tools are named {name!r}")
        schemas = (function.get(key) for key in ("parameters", "input_schema", "inputSchema"))
        read[name] = Tool(name, _object_schema(name, next((s for s in schemas if s is not None), {})))
    return read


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


def _read_choice(choice: object, offered: dict[str, Tool]) -> tuple[tuple[Tool, ...], bool]:
    """The tools that may be called, and whether one must be."""
    allowed = offered
    if isinstance(choice, dict):
        entries, mode = [choice], "required"
        if choice.get("type") == "allowed_tools":
            subset = choice.get("allowed_tools", choice)
            if not isinstance(subset, dict) or not isinstance(subset.get("tools"), list):
                raise RequestError("tool_choice of type 'allowed_tools' needs a list of tools")
            entries, mode = subset["tools"], subset.get("mode", "auto")
        names = [_function(entry, "tool_choice")["name"] for entry in entries]
        if absent := [name for name in names if name not in offered]:
            raise RequestError(f"tool_choice names {absent[0]!r}, which is not among the tools")
        allowed, choice = {name: offered[name] for name in names}, mode
    if choice not in (None, "auto", "none", "required"):
        raise RequestError(
            f"tool_choice must be 'auto', 'none', 'required' or a function, not {brief(choice)}"
        )
    if choice == "required" and not allowed:
        raise RequestError("tool_choice is 'required', but there are no tools")
    return () if choice == "none" else tuple(allowed.values()), choice == "required"


def _read_response_format(given: object) -> dict[str, Any] | bool | None:
    if given is None:
        return None
    kind = given.get("type") if isinstance(given, dict) else None
    if not isinstance(given, dict) or kind not in ("text", "json_object", "json_schema"):
        raise RequestError(
            "response_format must be an object of type 'text', 'json_object' or 'json_schema',"
            " an Arena or a Grammar"
        )
    if kind == "text":
        return None
    holder = given.get("json_schema", given)
    schema = holder.get("schema") if isinstance(holder, dict) else holder
    if schema is None and kind == "json_object":
        return {"type": "object"}
    if not isinstance(schema, dict | bool):
        raise RequestError(f"the schema of response_format must be a JSON Schema object, not {brief(schema)}")
    return schema
