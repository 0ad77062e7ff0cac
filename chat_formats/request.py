"""A request in OpenAI's shapes, checked and brought to one form."""

from __future__ import annotations

from enum import StrEnum
from reprlib import repr as brief
from typing import Any, Literal, NamedTuple

from attrs import frozen

import peg
from chat_formats.errors import RequestError
from chat_formats.tools import flat_name, named, offered, parameters_of
from peg.schema.table import Language, Table
from peg.schema.type_names import as_meant

_WHITESPACE = " \t\r\n"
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
    answer_padding: str
    """The whitespace with which no answer begins."""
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
        schema_kind: Literal["json"] | None = None if self.answer_schema is None else "json"
        budget = None if count is None else (count, self.budget_message, self.vocabulary)
        return Shape(
            self.start,
            self.reads_calls,
            may_call,
            self.must_call,
            self.parallel,
            "language" if self.answer_language else schema_kind,
            _padding_before(self.answer_language) if self.answer_language else _WHITESPACE,
            self.stop,
            self.mend and bool(self.tools),
            budget,
        )

    @property
    def table(self) -> Table:
        rows = {tool.name: tool.parameters for tool in self.tools}
        answer = self.answer_language or self.answer_schema
        return Table(rows, [tool.name for tool in self.allowed_tools], answer, self.mend)


def _padding_before(language: Language) -> str:
    explain = peg.Grammar(language.text).explain
    return "".join(char for char in _WHITESPACE if (refusal := explain(char)) and not refusal.position)


def read_request(tools: Any, tool_choice: Any, parallel: Any, response_format: Any) -> Request:
    """The arguments are plain JSON values, but for a `Language`."""
    by_name = _read_tools(tools)
    if isinstance(tool_choice, dict) and tool_choice.get("disable_parallel_tool_use"):
        parallel = False
    tool_choice = _in_openais_shape(tool_choice)
    allowed, must_call = _read_choice(tool_choice, by_name)
    if not isinstance(parallel, bool | None):
        raise RequestError(f"parallel_tool_calls must be true or false, not {brief(parallel)}")
    names_one = isinstance(tool_choice, dict) and tool_choice.get("type") != "allowed_tools"
    language = response_format if isinstance(response_format, Language) else None
    answer_schema = None if language else _read_response_format(response_format)
    return Request(
        tools=tuple(by_name.values()),
        allowed_tools=allowed,
        must_call=must_call,
        parallel=parallel is not False and not names_one,
        reads_calls=tool_choice != "none"
        and (bool(by_name) or (tools is None and answer_schema is None and not language)),
        answer_schema=answer_schema,
        answer_language=language,
    )


def _read_tools(tools: object) -> dict[str, Tool]:
    read: dict[str, Tool] = {}
    for function, *_ in offered(tools):
        if (name := function["name"]) in read:
            raise RequestError(f"two tools are named {name!r}")
        read[name] = Tool(name, _object_schema(name, parameters_of(function)))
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


def _in_openais_shape(choice: object) -> object:
    """From Anthropic's."""
    match choice:
        case {"type": "auto" | "none" | "any" as kind}:
            return "required" if kind == "any" else kind
        case {"type": "tool", **fields}:
            return fields
    return choice


def _read_choice(choice: object, by_name: dict[str, Tool]) -> tuple[tuple[Tool, ...], bool]:
    """The tools that may be called, and whether one must be."""
    allowed = by_name
    if isinstance(choice, dict):
        entries, mode = [choice], "required"
        if choice.get("type") == "allowed_tools":
            subset = choice.get("allowed_tools", choice)
            if not isinstance(subset, dict) or not isinstance(subset.get("tools"), list):
                raise RequestError("tool_choice of type 'allowed_tools' needs a list of tools")
            entries, mode = subset["tools"], subset.get("mode", "auto")
        chosen = (named(entry, "tool_choice") for entry in entries)
        names = [flat_name(fields["name"], fields.get("namespace")) for fields in chosen]
        if absent := [name for name in names if name not in by_name]:
            raise RequestError(f"tool_choice names {absent[0]!r}, which is not among the tools")
        allowed, choice = {name: by_name[name] for name in names}, mode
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
