"""A request of any chat API in one common form, and the helpers with which each API's reader makes it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from inspect import signature
from reprlib import repr as brief
from typing import TYPE_CHECKING, Any

from attrs import field, frozen

from chat_formats import ChatParser, RequestError
from chat_formats.tools import Json, Offered, is_hosted, json_copy, named, offered

if TYPE_CHECKING:
    from chat_formats import TemplateFormat

__all__ = ["ChatRequest"]


@frozen
class ChatRequest:
    """A request of any API, with its messages and options as `TemplateFormat.prepare` takes them."""

    messages: list[Json]
    tools: list[Json] | None = None
    tool_choice: Any = "auto"
    parallel_tool_calls: bool | None = True
    response_format: Any = None
    variables: Json = field(factory=dict)
    """Variables for the chat template, such as `enable_thinking`."""
    max_tokens: int | None = None
    stop: tuple[str, ...] = ()
    """The client's own stop strings, which you give to the engine."""

    def prepare(self, chat_format: TemplateFormat, **options: Any) -> tuple[str, ChatParser]:
        """Makes the prompt and the parser. `options`, such as `mend=True`, go to the format's `prepare`."""
        if taken := self.variables.keys() & signature(type(chat_format).prepare).parameters:
            raise RequestError(f"{min(taken)!r} is an option of the server, and no variable of a template")
        request = self.tools, self.tool_choice, self.parallel_tool_calls, self.response_format
        return chat_format.prepare(self.messages, *request, **self.variables | options)


def plain_body(body: object) -> Json:
    """A copy of a request's body that holds only JSON's types, without the top-level fields that are null."""
    copy = json_copy(body, "the request")
    if not isinstance(copy, dict):
        raise RequestError(f"a request must be an object, not {brief(copy)}")
    return {key: value for key, value in copy.items() if value is not None}


def section(body: Json, key: str) -> Json:
    """The object under a key of the body, or an empty one if the key is missing."""
    if not isinstance(found := body.get(key, {}), dict):
        raise RequestError(f"{key} must be an object, not {brief(found)}")
    return found


def listed(value: object, place: str) -> Iterator[tuple[Any, str]]:
    """Checks that a value is a list, and yields each item with its place for errors, such as `input[2]`."""
    if not isinstance(value, list):
        raise RequestError(f"{place} must be a list, not {brief(value)}")
    return ((item, f"{place}[{index}]") for index, item in enumerate(value))


def own_tools(tools: object, skip_hosted: bool) -> list[Json]:
    """The checked list of a request's tools. Hosted tools are an error, unless `skip_hosted` drops them."""
    kept = [tool for tool, _ in listed(tools, "tools") if not (skip_hosted and is_hosted(tool))]
    by_flat_name(kept)  # This raises an error for an entry that is not a tool.
    return kept


def own_choice(choice: Any, tools: list[Json], skip_hosted: bool) -> Any:
    """A `tool_choice` in which each tool has its full name, with its namespace.

    With `skip_hosted`, hosted tools are dropped from a list of allowed tools.
    """
    known = by_flat_name(tools)
    match choice:
        case {"type": "allowed_tools", "allowed_tools": dict(subset)}:
            return own_choice({**subset, "type": "allowed_tools"}, tools, skip_hosted)
        case {"type": "allowed_tools", "tools": list(entries)}:
            kept = (entry for entry in entries if not (skip_hosted and is_hosted(entry)))
            return {**choice, "tools": [each for entry in kept for each in _meant(entry, known)]}
        case {"type": "function" | "custom"}:
            return _meant(choice, known)[0]
    return choice


def _meant(entry: Any, known: dict[str, Offered]) -> list[Any]:
    """The tools that one entry of a `tool_choice` means.

    A namespace means all of its tools, and a name without a namespace means the only tool that has it. Any
    other entry is returned as it is.
    """
    name = (fields := named(entry, "tool_choice"))["name"]
    if entry.get("type") == "namespace":
        found = [tool for tool in known.values() if tool.namespace == name]
    elif name in known or fields.get("namespace"):
        found = []
    elif len(found := [tool for tool in known.values() if tool.name == name]) > 1:
        raise RequestError(f"tool_choice names {name!r}, which is in several namespaces")
    return [{"type": "custom" if it.is_custom else "function", **full_name(it)} for it in found] or [entry]


def full_name(tool: Offered) -> Json:
    """The `name` and the `namespace`, if there is one, by which the client knows a tool."""
    return {"name": tool.name} | ({"namespace": tool.namespace} if tool.namespace else {})


def template_variables(body: Json, effort: object, thinks: bool | None = None) -> Json:
    """The chat template's variables, from the request's effort of reasoning and its switch for thinking.

    `chat_template_kwargs`, a field that vLLM and llama-server take, wins over both.
    """
    variables = {} if effort is None else {"reasoning_effort": effort, "enable_thinking": effort != "none"}
    switch = {} if thinks is None else {"enable_thinking": thinks}
    return variables | switch | section(body, "chat_template_kwargs")


def stop_strings(body: Json, key: str) -> tuple[str, ...]:
    given = body.get(key, [])
    texts = [given] if isinstance(given, str) else given
    if not isinstance(texts, list) or not all(isinstance(text, str) for text in texts):
        raise RequestError(f"{key} must be a string or a list of strings, not {brief(given)}")
    return tuple(filter(None, texts))


def paragraphs(*texts: object) -> str:
    """Joins the texts that are not empty, with a blank line between them."""
    return "\n\n".join(str(text) for text in texts if text)


def by_flat_name(tools: Iterable[Any] | None) -> dict[str, Offered]:
    """The tools by the names that the model sees, such as `namespace__name`."""
    given = plain_body({"tools": [*(tools or ())]})["tools"]
    return {tool.function["name"]: tool for tool in offered(given)}


def unsupported(value: object, place: str) -> RequestError:
    """The error for a part of a request that cannot be converted."""
    kind = value.get("type") if isinstance(value, dict) else None
    what = f"an incomplete or unsupported {kind!r}" if kind else brief(value)
    return RequestError(f"{place} is {what}, which cannot be given to a model")
