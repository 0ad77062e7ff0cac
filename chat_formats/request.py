"""Checks the options of a request, which come in OpenAI's or Anthropic's shapes, and gives them one form."""

from __future__ import annotations

from enum import StrEnum
from reprlib import repr as brief
from typing import Any, Literal, NamedTuple

from attrs import evolve, frozen

import peg
from chat_formats.errors import RequestError
from chat_formats.toolbox import Toolbox
from chat_formats.tools import chosen_name
from peg.gbnf.simplify import is_writable
from peg.schema.typing.tool_schemas import Language, ToolSchemas

_WHITESPACE = " \t\r\n"


class Start(StrEnum):
    """Where the prompt leaves the model."""

    REPLY = "reply"
    """At the very beginning of the reply."""
    REASONING = "reasoning"
    """Just after the marker that opens reasoning."""
    MID_REASONING = "mid-reasoning"
    """Inside reasoning that the prompt has begun to write."""
    ANSWER = "answer"
    """After reasoning, where content or calls begin."""
    CONTENT = "content"
    """Just after the marker that opens content."""
    MID_CONTENT = "mid-content"
    """Inside content that the prompt has begun to write."""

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
    """The part of a request on which a format's arena depends, so that requests of one shape can share one.

    It has no names and no schemas. The arena looks those up in the request's `ToolSchemas`. Fields without a
    note are as in `Request`.
    """

    start: Start
    reads_calls: bool
    may_call: bool
    """The request allows at least one tool."""
    must_call: bool
    parallel: bool
    answer: Literal["json", "language"] | None
    """What `response_format` asks for: JSON, a language of the caller's own, or neither."""
    answer_padding: str
    """The whitespace characters that may be dropped before an answer, because no answer begins with them."""
    stop: tuple[str, ...]
    mend: bool
    budget: tuple[int, str, peg.Vocabulary | None] | None
    """The count of tokens that reasoning may take, the `budget_message`, and the vocabulary."""
    turn_openers: tuple[str, ...]


@frozen
class Request:
    """The arguments of `ChatFormat.parser`, checked and brought to one form."""

    tools: tuple[Tool, ...] = ()
    """All the tools that were offered. The parser types arguments by their schemas."""
    allowed_tools: tuple[Tool, ...] = ()
    """The tools that the grammar lets the model call."""
    must_call: bool = False
    parallel: bool = True
    reads_calls: bool = True
    """Whether the parser looks for calls. If not, it reads one as content."""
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
        by_name = {tool.name: tool.parameters for tool in self.tools}
        answer = self.answer_language or self.answer_schema
        return ToolSchemas(by_name, [tool.name for tool in self.allowed_tools], answer, self.mend)


class Options(NamedTuple):
    """A request without its tools. Requests that differ only in their tools share one."""

    without_tools: Request
    chosen: tuple[str, ...] | None
    """The names that `tool_choice` allows, or `None` if it allows all."""
    shape: RequestShape

    def schemas(self, toolbox: Toolbox) -> ToolSchemas:
        """The schemas of a request that has these options and these tools."""
        for name in self.chosen or ():
            if name not in toolbox:
                raise RequestError(f"tool_choice names {name!r}, which is not among the tools")
        rest = self.without_tools
        allowed = toolbox if self.chosen is None else self.chosen
        return ToolSchemas(toolbox, allowed, rest.answer_language or rest.answer_schema, rest.mend)

    def request(self, schemas: ToolSchemas) -> Request:
        """The whole request. This reads the schema of every tool, which parsing alone never needs."""
        tools = {name: Tool(name, schema) for name, schema in schemas.tools.items()}
        allowed = tuple(tools[name] for name in schemas.allowed)
        return evolve(self.without_tools, tools=tuple(tools.values()), allowed_tools=allowed)


def _padding_before(language: Language) -> str:
    """The whitespace characters with which no text of this language begins."""
    explain = peg.Grammar(language.text).explain
    return "".join(char for char in _WHITESPACE if (refusal := explain(char)) and not refusal.position)


def read_options(
    has_tools: bool | None, tool_choice: Any, parallel: Any, response_format: Any, **settled: Any
) -> Options:
    """Checks these options, which are plain JSON values, except that `response_format` may be a `Language`.

    `has_tools` is `None` for `tools=None`, and false for an empty list. `settled` holds other fields of
    `Request`, which the caller has checked already.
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
    # With `tools=None`, calls to any name are read, unless the request asks for an answer of a given form.
    reads_any_call = has_tools is None and answer_schema is None and not language
    request = Request(
        must_call=must_call,
        parallel=parallel is not False and not names_one,
        reads_calls=tool_choice != "none" and (has_tools or reads_any_call),
        answer_schema=answer_schema,
        answer_language=language,
        **settled,
    )
    return Options(request, chosen, request._shape(bool(has_tools), may_call))


def check_budget(budget: object, message: object) -> None:
    """Raises if these cannot be a `reasoning_budget` and its `budget_message`."""
    if budget is not None and (type(budget) is not int or budget < 0):
        raise RequestError(f"reasoning_budget must be a count of tokens, not {budget!r}")
    if message is None:
        return
    if budget is None or not isinstance(message, str):
        raise RequestError("budget_message must be a str, and needs a reasoning_budget")
    if unwritable := next((char for char in message if not is_writable(char)), None):
        raise RequestError(f"budget_message holds {unwritable!r}, which no model can write")


def _in_openais_shape(choice: object) -> object:
    """Translates a `tool_choice` of Anthropic's, and leaves any other as it is."""
    match choice:
        case {"type": "auto" | "none" | "any" as kind}:
            return "required" if kind == "any" else kind
        case {"type": "tool", **fields}:
            return fields
    return choice


def _read_choice(choice: object) -> tuple[tuple[str, ...] | None, bool]:
    """The names of the tools that may be called, or `None` for all, and whether one must be called."""
    allowed = None
    if isinstance(choice, dict):
        entries, mode = [choice], "required"
        if choice.get("type") == "allowed_tools":
            subset = choice.get("allowed_tools", choice)
            if not isinstance(subset, dict) or not isinstance(subset.get("tools"), list):
                raise RequestError("tool_choice of type 'allowed_tools' needs a list of tools")
            entries, mode = subset["tools"], subset.get("mode", "auto")
        names = [chosen_name(entry, "tool_choice") for entry in entries]
        allowed, choice = tuple(dict.fromkeys(names)), mode
    if choice not in (None, "auto", "none", "required"):
        raise RequestError(
            f"tool_choice must be 'auto', 'none', 'required' or a function, not {brief(choice)}"
        )
    return () if choice == "none" else allowed, choice == "required"


def _read_response_format(given: object) -> dict[str, Any] | bool | None:
    """The schema that the answer must satisfy, or `None` for free text."""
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
