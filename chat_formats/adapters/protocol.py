"""What the adapters for chat APIs share: a request in our terms, and a reply as a row of blocks."""

from __future__ import annotations

import json
import re
from abc import ABC, abstractmethod
from collections.abc import AsyncIterable, AsyncIterator, Callable, Iterable, Iterator
from inspect import signature
from reprlib import repr as brief
from typing import TYPE_CHECKING, Any, Literal

from attrs import define, field, frozen

from chat_formats import ChatParser, ChatStream, Delta, Message, Part, RequestError, Status, ToolCall
from chat_formats.messages import CONTENT, REASONING, Subject
from chat_formats.tools import INPUT, Json, Offered, is_hosted, named, offered, plain_tool

if TYPE_CHECKING:
    from chat_formats import TemplateFormat

__all__ = ["ChatRequest"]

_INPUT_BEGINS = re.compile(rf'\{{\s*"{INPUT}"\s*:\s*"')
_WHOLE_CHARACTERS = re.compile(
    r'(?:[^"\\]+|\\[^u]|\\u(?![dD][89abAB])\w{4}|\\u\w{4}\\u\w{4}|\\u\w{4}(?=[^\\]|\\[^u]))*+'
)


@frozen
class ChatRequest:
    """A request of any API. Its messages and options are those that `TemplateFormat.prepare` takes."""

    messages: list[Json]
    tools: list[Json] | None = None
    tool_choice: Any = "auto"
    parallel_tool_calls: bool | None = True
    response_format: Any = None
    variables: Json = field(factory=dict)
    """For the template, such as `enable_thinking`."""
    max_tokens: int | None = None
    stop: tuple[str, ...] = ()
    """The client's own stop strings, for the engine."""

    def prepare(self, chat_format: TemplateFormat, **options: Any) -> tuple[str, ChatParser]:
        """The prompt and the parser. `options`, such as `mend=True`, go to `TemplateFormat.prepare`."""
        if taken := self.variables.keys() & signature(type(chat_format).prepare).parameters:
            raise RequestError(f"{min(taken)!r} is an option of the server, and no variable of a template")
        request = self.tools, self.tool_choice, self.parallel_tool_calls, self.response_format
        return chat_format.prepare(self.messages, *request, **self.variables | options)


def plain_body(body: object) -> Json:
    """A copy in JSON's values, without the fields that are null."""
    try:
        copy = json.loads(json.dumps(body, default=plain_tool))
    except (TypeError, ValueError, RecursionError) as error:
        raise RequestError(f"the request cannot be written as JSON: {error}") from None
    if not isinstance(copy, dict):
        raise RequestError(f"a request must be an object, not {brief(copy)}")
    return {key: value for key, value in copy.items() if value is not None}


def section(body: Json, key: str) -> Json:
    if not isinstance(found := body.get(key, {}), dict):
        raise RequestError(f"{key} must be an object, not {brief(found)}")
    return found


def listed(value: object, place: str) -> Iterator[tuple[Any, str]]:
    """Each item, with its own place."""
    if not isinstance(value, list):
        raise RequestError(f"{place} must be a list, not {brief(value)}")
    return ((item, f"{place}[{index}]") for index, item in enumerate(value))


def own_tools(tools: object, skip_hosted: bool) -> list[Json]:
    kept = [tool for tool, _ in listed(tools, "tools") if not (skip_hosted and is_hosted(tool))]
    by_flat_name(kept)  # It refuses what is no tool.
    return kept


def own_choice(choice: Any, tools: list[Json], skip_hosted: bool) -> Any:
    """With the namespace of each tool that it names, and without the hosted tools that it only allows."""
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
    """A namespace stands for its tools, and a bare name for the only tool that has it."""
    name = (fields := named(entry, "tool_choice"))["name"]
    if entry.get("type") == "namespace":
        found = [tool for tool in known.values() if tool.namespace == name]
    elif name in known or fields.get("namespace"):
        found = []
    elif len(found := [tool for tool in known.values() if tool.name == name]) > 1:
        raise RequestError(f"tool_choice names {name!r}, which is in several namespaces")
    return [{"type": "custom" if it.is_custom else "function", **full_name(it)} for it in found] or [entry]


def full_name(tool: Offered) -> Json:
    """As the client knows it."""
    return {"name": tool.name} | ({"namespace": tool.namespace} if tool.namespace else {})


def template_variables(body: Json, effort: object, thinks: bool | None = None) -> Json:
    """`chat_template_kwargs`, as vLLM and llama-server take it, wins over the API's own fields."""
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
    return "\n\n".join(str(text) for text in texts if text)


def is_cut_off(message: Message) -> bool:
    return message.status is Status.TRUNCATED and not message.has_ended_turn


def by_flat_name(tools: Iterable[Any] | None) -> dict[str, Offered]:
    given = plain_body({"tools": [*(tools or ())]})["tools"]
    return {tool.function["name"]: tool for tool in offered(given)}


def unsupported(value: object, place: str) -> RequestError:
    kind = value.get("type") if isinstance(value, dict) else None
    what = f"an incomplete or unsupported {kind!r}" if kind else brief(value)
    return RequestError(f"{place} is {what}, which cannot be given to a model")


class CustomInput:
    """The free text of a custom tool, from the arguments of its function as they arrive."""

    def __init__(self) -> None:
        self._unread = ""
        self._state: Literal["before", "inside", "after"] = "before"

    def feed(self, arguments: str, is_last: bool = False) -> str:
        """Arguments that do not begin with the input are the input themselves."""
        self._unread += arguments if self._state != "after" else ""
        if self._state == "before" and (opening := _INPUT_BEGINS.match(self._unread)):
            self._unread, self._state = self._unread[opening.end() :], "inside"
        if self._state != "inside":
            return self._unread if is_last and self._state == "before" else ""
        end = _WHOLE_CHARACTERS.match(self._unread).end()  # type: ignore[union-attr]
        text, self._unread = self._unread[:end], self._unread[end:]
        self._state = "after" if self._unread.startswith('"') else "inside"
        return str(json.loads(f'"{text}"', strict=False))


@define
class Block:
    """A stretch of reasoning or content, or a call."""

    kind: Literal["reasoning", "content", "call"]
    index: int
    call: ToolCall = field(factory=lambda: ToolCall("", "", ""))
    """Its id and name."""
    pieces: list[str] = field(factory=list)
    is_whole: bool = False

    @property
    def text(self) -> str:
        return "".join(self.pieces)


class BlockWriter(ABC):
    """Writes the response to one request, whole or as events. A subclass spells them."""

    def __init__(self) -> None:
        self._blocks: list[Block] = []
        self._open: Block | None = None

    def whole(self, message: Message, usage: Json | None = None) -> Json:
        """The response that is not streamed. A call that broke or was cut off is not in it."""
        for delta in _replayed(message):
            self.events_of(delta)
        self._close_last(message)
        return self._response(message, usage)

    def events(
        self, stream: ChatStream, texts: Iterable[str], truncated: bool | Callable[[], bool] = False
    ) -> Iterator[Json]:
        """`truncated` says whether a limit of tokens ended the reply. A function is asked at the end."""
        yield from self.first_events()
        for text in texts:
            yield from self._all(stream.feed(text))
        yield from self._finished(stream, truncated)

    async def async_events(
        self, stream: ChatStream, texts: AsyncIterable[str], truncated: bool | Callable[[], bool] = False
    ) -> AsyncIterator[Json]:
        """As `events`, for asynchronous text."""
        for event in self.first_events():
            yield event
        async for text in texts:
            for event in self._all(stream.feed(text)):
                yield event
        for event in self._finished(stream, truncated):
            yield event

    @abstractmethod
    def first_events(self) -> list[Json]:
        """Those before any delta."""

    def events_of(self, delta: Delta) -> list[Json]:
        """Those for the next delta."""
        text, events = delta.reasoning + delta.content + delta.arguments, []
        kind: Any = "call" if delta.index is not None else "reasoning" if delta.reasoning else "content"
        if not self._open or self._open.kind != kind or delta.name is not None:
            events = self._close(self._open is not None and self._open.kind != "call")
            if kind == "content" and any(block.kind == kind for block in self._blocks):
                text = text.removeprefix("\n\n")  # It parts two texts, as blocks do by themselves.
            self._open = Block(kind, len(self._blocks), ToolCall(delta.id or "", delta.name or "", ""))
            self._blocks.append(self._open)
            events += self._opened(self._open)
        if text:
            events += self._added(self._open, text)
        return events + (self._close(True) if delta.finished_call else [])

    def last_events(self, message: Message, usage: Json | None = None) -> list[Json]:
        """Those after the last delta."""
        return self._close_last(message) + self._ended(message, usage)

    def _all(self, deltas: list[Delta]) -> list[Json]:
        return [event for delta in deltas for event in self.events_of(delta)]

    def _finished(self, stream: ChatStream, truncated: bool | Callable[[], bool]) -> list[Json]:
        events = self._all(stream.finish(truncated() if callable(truncated) else truncated))
        return events + self.last_events(stream.message)

    def _close_last(self, message: Message) -> list[Json]:
        is_text = self._open is not None and self._open.kind != "call"
        return self._close(is_text and (message.unfinished_call is not None or not is_cut_off(message)))

    def _close(self, is_whole: bool) -> list[Json]:
        if not (block := self._open):
            return []
        self._open, block.is_whole = None, is_whole
        return self._closed(block)

    @abstractmethod
    def _opened(self, block: Block) -> list[Json]: ...

    @abstractmethod
    def _added(self, block: Block, text: str) -> list[Json]: ...

    @abstractmethod
    def _closed(self, block: Block) -> list[Json]: ...

    @abstractmethod
    def _ended(self, message: Message, usage: Json | None) -> list[Json]: ...

    @abstractmethod
    def _response(self, message: Message, usage: Json | None) -> Json: ...


def _replayed(message: Message) -> Iterator[Delta]:
    """A message that was made by hand has no parts."""
    parts = message.parts or [
        Part("reasoning", 0, 0, message.reasoning),
        Part("content", 0, 0, message.content),
        *(Part("call", 0, 0, call=call) for call in message.tool_calls),
    ]
    for part in parts:
        if call := part.call:
            yield Delta(Subject("arguments", 0, call.id, call.name, call), call.arguments)
        elif part.text:
            yield Delta(REASONING if part.kind == "reasoning" else CONTENT, part.text)
