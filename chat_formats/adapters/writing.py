"""What the writers of chat APIs' responses share: a reply as a row of blocks."""

from __future__ import annotations

import json
import re
from abc import ABC, abstractmethod
from collections.abc import AsyncIterable, AsyncIterator, Callable, Iterable, Iterator
from typing import Any, Literal

from attrs import define, field

from chat_formats import ChatStream, Delta, Message, Part, Status, ToolCall
from chat_formats.messages import CONTENT, REASONING, Subject
from chat_formats.tools import INPUT, Json

_INPUT_BEGINS = re.compile(rf'\{{\s*"{INPUT}"\s*:\s*"')
_WHOLE_CHARACTERS = re.compile(
    r'(?:[^"\\]+|\\[^u]|\\u(?![dD][89abAB])\w{4}|\\u\w{4}\\u\w{4}|\\u\w{4}(?=[^\\]|\\[^u]))*+'
)


def is_cut_off(message: Message) -> bool:
    return message.status is Status.TRUNCATED and not message.has_ended_turn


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
