"""A request in OpenAI's shapes, checked and brought to one form."""

from __future__ import annotations

from enum import StrEnum
from reprlib import repr as brief
from typing import Any, Literal, NamedTuple

from attrs import evolve, frozen

import peg
from chat_formats.errors import RequestError
from chat_formats.toolbox import Toolbox
from chat_formats.tools import flat_name, named
from peg.schema.typing.tool_schemas import Language, ToolSchemas

_WHITESPACE = " \t\r\n"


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


class RequestShape(NamedTuple):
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
    turn_openers: tuple[str, ...]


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
    turn_openers: tuple[str, ...] = ()
    """The special tokens of the vocabulary that open a turn, which free text must not hold."""

    @property
    def shape(self) -> RequestShape:
        return self._shape(bool(self.tools), bool(self.allowed_tools))

    def _shape(self, has_tools: bool, may_call: bool) -> RequestShape:
        count = self.reasoning_budget
        schema_kind: Literal["json"] | None = None if self.answer_schema is None else "json"
        budget = None if count is None else (count, self.budget_message, self.vocabulary)
        return RequestShape(
            self.start,
            self.reads_calls,
            may_call,
            self.must_call,
            self.parallel,
            "language" if self.answer_language else schema_kind,
            _padding_before(self.answer_language) if self.answer_language else _WHITESPACE,
            self.stop,
            self.mend and has_tools,
            budget,
            self.turn_openers,
        )

    @property
    def schemas(self) -> ToolSchemas:
        rows = {tool.name: tool.parameters for tool in self.tools}
        answer = self.answer_language or self.answer_schema
        return ToolSchemas(rows, [tool.name for tool in self.allowed_tools], answer, self.mend)


class Options(NamedTuple):
    """All of a request but its tools, so that requests with other tools can share it."""

    without_tools: Request
    chosen: tuple[str, ...] | None
    """The names that `tool_choice` allows, unless it allows all."""
    shape: RequestShape

    def schemas(self, toolbox: Toolbox) -> ToolSchemas:
        for name in self.chosen or ():
            if name not in toolbox:
                raise RequestError(f"tool_choice names {name!r}, which is not among the tools")
        rest, allowed = self.without_tools, toolbox if self.chosen is None else self.chosen
        return ToolSchemas(toolbox, allowed, rest.answer_language or rest.answer_schema, rest.mend)

    def request(self, schemas: ToolSchemas) -> Request:
        tools = {name: Tool(name, schema) for name, schema in schemas.tools.items()}
        allowed = tuple(tools[name] for name in schemas.allowed)
        return evolve(self.without_tools, tools=tuple(tools.values()), allowed_tools=allowed)


def _padding_before(language: Language) -> str:
    explain = peg.Grammar(language.text).explain
    return "".join(char for char in _WHITESPACE if (refusal := explain(char)) and not refusal.position)


def read_options(
    has_tools: bool | None, tool_choice: Any, parallel: Any, response_format: Any, **settled: Any
) -> Options:
    """The arguments are plain JSON values, but for a `Language`. `settled` are other fields of `Request`.

    `has_tools` is `None` if there is not even an empty list of them.
    """
    if isinstance(tool_choice, dict) and tool_choice.get("disable_parallel_tool_use"):
        parallel = False
    tool_choice = _in_openais_shape(tool_choice)
    chosen, must_call = _read_choice(tool_choice)
    may_call = bool(has_tools if chosen is None else chosen)
    if must_call and not may_call:
        raise RequestError("tool_choice is 'required', but there are no tools")
    if not isinstance(parallel, bool | None):
        raise RequestError(f"parallel_tool_calls must be true or false, not {brief(parallel)}")
    names_one = isinstance(tool_choice, dict) and tool_choice.get("type") != "allowed_tools"
    language = response_format if isinstance(response_format, Language) else None
    answer_schema = None if language else _read_response_format(response_format)
    request = Request(
        must_call=must_call,
        parallel=parallel is not False and not names_one,
        reads_calls=tool_choice != "none"
        and (has_tools or (has_tools is None and answer_schema is None and not language)),
        answer_schema=answer_schema,
        answer_language=language,
        **settled,
    )
    return Options(request, chosen, request._shape(bool(has_tools), may_call))


def _in_openais_shape(choice: object) -> object:
    """From Anthropic's."""
    match choice:
        case {"type": "auto" | "none" | "any" as kind}:
            return "required" if kind == "any" else kind
        case {"type": "tool", **fields}:
            return fields
    return choice


def _read_choice(choice: object) -> tuple[tuple[str, ...] | None, bool]:
    """The names of the tools that may be called, unless all may, and whether one must be."""
    allowed = None
    if isinstance(choice, dict):
        entries, mode = [choice], "required"
        if choice.get("type") == "allowed_tools":
            subset = choice.get("allowed_tools", choice)
            if not isinstance(subset, dict) or not isinstance(subset.get("tools"), list):
                raise RequestError("tool_choice of type 'allowed_tools' needs a list of tools")
            entries, mode = subset["tools"], subset.get("mode", "auto")
        chosen = (named(entry, "tool_choice") for entry in entries)
        names = [flat_name(fields["name"], fields.get("namespace")) for fields in chosen]
        allowed, choice = tuple(dict.fromkeys(names)), mode
    if choice not in (None, "auto", "none", "required"):
        raise RequestError(
            f"tool_choice must be 'auto', 'none', 'required' or a function, not {brief(choice)}"
        )
    return () if choice == "none" else allowed, choice == "required"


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
