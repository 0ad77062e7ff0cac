"""What the writers of chat APIs' responses share.

`StreamDriver` drives any writer from a stream of text. `BlockWriter` is the base of the writers whose API
gives a reply as a list of blocks, which are Anthropic's Messages and OpenAI's Responses.
"""

from __future__ import annotations

import json
import math
import re
from abc import ABC, abstractmethod
from collections.abc import AsyncIterable, AsyncIterator, Callable, Iterable, Iterator
from typing import Any, Literal

from attrs import define, field, frozen

from chat_formats import ChatStream, Delta, Message, Part, Status, ToolCall
from chat_formats.messages import CONTENT, REASONING, whole_call
from chat_formats.tools import INPUT, Json

_INPUT_BEGINS = re.compile(rf'\{{\s*"{INPUT}"\s*:\s*"')
"""Matches `{"input": "`, with which the arguments of a custom tool begin."""

_WHOLE_CHARACTERS = re.compile(
    r'(?:[^"\\]+|\\[^u]|\\u(?![dD][89abAB])\w{4}|\\u\w{4}\\u\w{4}|\\u\w{4}(?=[^\\]|\\[^u]))*+'
)
"""Matches the inside of a JSON string, up to an escape or a surrogate pair that is not yet whole."""


def is_cut_off(message: Message) -> bool:
    """Whether a limit of tokens ended the reply, and not the model itself."""
    return message.status is Status.TRUNCATED and not message.has_ended_turn


def decoded_arguments(text: str) -> Any:
    """A call's arguments as an object, for an API that has them so.

    A number that Python could not write as JSON again, such as `1e999`, stays as its text, in a string.
    """
    return json.loads(text or "{}", parse_float=_float_or_text, parse_int=_int_or_text, parse_constant=str)


def _float_or_text(text: str) -> float | str:
    return number if math.isfinite(number := float(text)) else text


def _int_or_text(text: str) -> int | str:
    try:
        return int(text)
    except ValueError:  # Python limits the count of digits.
        return text


@frozen
class StreamDriver:
    """Feeds texts to a parser's stream, and yields the events that a writer makes of its deltas."""

    first_events: Callable[[], Iterable[Json]]
    events_of: Callable[[Delta], Iterable[Json]]
    last_events: Callable[[Message], Iterable[Json]]

    def run(
        self, stream: ChatStream, texts: Iterable[str], truncated: bool | Callable[[], bool]
    ) -> Iterator[Json]:
        yield from self.first_events()
        for text in texts:
            for delta in stream.feed(text):
                yield from self.events_of(delta)
        yield from self._finish(stream, truncated)

    async def run_async(
        self, stream: ChatStream, texts: AsyncIterable[str], truncated: bool | Callable[[], bool]
    ) -> AsyncIterator[Json]:
        for event in self.first_events():
            yield event
        async for text in texts:
            for delta in stream.feed(text):
                for event in self.events_of(delta):
                    yield event
        for event in self._finish(stream, truncated):
            yield event

    def _finish(self, stream: ChatStream, truncated: bool | Callable[[], bool]) -> Iterator[Json]:
        for delta in stream.finish(truncated() if callable(truncated) else truncated):
            yield from self.events_of(delta)
        yield from self.last_events(stream.message)


class CustomInput:
    """Extracts a custom tool's free text from its arguments as they stream.

    The model calls such a tool as a function with one string, `{"input": "ls -l"}`, but the client expects
    only `ls -l`.
    """

    def __init__(self) -> None:
        self._unread = ""
        self._state: Literal["before", "inside", "after"] = "before"

    def feed(self, arguments: str, is_last: bool = False) -> str:
        """Takes the next piece of the arguments, and returns the free text that it adds.

        Arguments that turn out to have another form are returned as they are, with the last piece.
        """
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
    """One stretch of reasoning, one stretch of content, or one call, in a response."""

    kind: Literal["reasoning", "content", "call"]
    index: int
    call: ToolCall = field(factory=lambda: ToolCall("", "", ""))
    """For a call, this holds the id and the name. The arguments are in `pieces`."""
    pieces: list[str] = field(factory=list)
    is_whole: bool = False

    @property
    def text(self) -> str:
        return "".join(self.pieces)


class BlockWriter(ABC):
    """Groups deltas into blocks, and writes the response to one request, whole or as events.

    A subclass says how its API spells each event, and the whole response.
    """

    def __init__(self) -> None:
        self._blocks: list[Block] = []
        self._open: Block | None = None

    def whole(self, message: Message, usage: Json | None = None) -> Json:
        """The response to a request that is not streamed. It leaves out a call that broke or was cut off."""
        for delta in _replayed(message):
            self.events_of(delta)
        self._close_last(message)
        return self._response(message, usage)

    def events(
        self, stream: ChatStream, texts: Iterable[str], truncated: bool | Callable[[], bool] = False
    ) -> Iterator[Json]:
        """Feeds `texts` to the stream, and yields all the events of the response.

        `truncated` says whether a limit of tokens ended the reply. If it is a function, it is called last.
        """
        return self._driver().run(stream, texts, truncated)

    def async_events(
        self, stream: ChatStream, texts: AsyncIterable[str], truncated: bool | Callable[[], bool] = False
    ) -> AsyncIterator[Json]:
        """The same as `events`, for text that arrives asynchronously."""
        return self._driver().run_async(stream, texts, truncated)

    @abstractmethod
    def first_events(self) -> list[Json]:
        """The events that come before any delta."""

    def events_of(self, delta: Delta) -> list[Json]:
        """The events for the next delta."""
        text, events = delta.reasoning + delta.content + delta.arguments, []
        kind: Any = "call" if delta.index is not None else "reasoning" if delta.reasoning else "content"
        if not self._open or self._open.kind != kind or delta.name is not None:
            events = self._close(self._open is not None and self._open.kind != "call")
            if kind == "content" and any(block.kind == kind for block in self._blocks):
                text = text.removeprefix("\n\n")  # The parser put it between two texts; blocks need none.
            self._open = Block(kind, len(self._blocks), ToolCall(delta.id or "", delta.name or "", ""))
            self._blocks.append(self._open)
            events += self._opened(self._open)
        if text:
            events += self._added(self._open, text)
        return events + (self._close(True) if delta.finished_call else [])

    def last_events(self, message: Message, usage: Json | None = None) -> list[Json]:
        """The events that come after the last delta."""
        return self._close_last(message) + self._ended(message, usage)

    def _driver(self) -> StreamDriver:
        return StreamDriver(self.first_events, self.events_of, self.last_events)

    def _close_last(self, message: Message) -> list[Json]:
        """Closes the open block. Text is whole unless the reply was cut off inside it; a call never is."""
        is_text = self._open is not None and self._open.kind != "call"
        return self._close(is_text and (message.unfinished_call is not None or not is_cut_off(message)))

    def _close(self, is_whole: bool) -> list[Json]:
        if not (block := self._open):
            return []
        self._open, block.is_whole = None, is_whole
        return self._closed(block)

    @abstractmethod
    def _opened(self, block: Block) -> list[Json]:
        """The events that announce a new block."""

    @abstractmethod
    def _added(self, block: Block, text: str) -> list[Json]:
        """Adds text to the block's `pieces`, and returns the events that carry it."""

    @abstractmethod
    def _closed(self, block: Block) -> list[Json]:
        """The events that end a block."""

    @abstractmethod
    def _ended(self, message: Message, usage: Json | None) -> list[Json]:
        """The events that end the response."""

    @abstractmethod
    def _response(self, message: Message, usage: Json | None) -> Json:
        """The whole response, from the blocks that were written."""


def _replayed(message: Message) -> Iterator[Delta]:
    """Deltas that add up to a message. One that a caller constructed has no parts, so its fields are used."""
    parts = message.parts or [
        Part("reasoning", 0, 0, message.reasoning),
        Part("content", 0, 0, message.content),
        *(Part("call", 0, 0, call=call) for call in message.tool_calls),
    ]
    for part in parts:
        if call := part.call:
            yield whole_call(0, call)
        elif part.text:
            yield Delta(REASONING if part.kind == "reasoning" else CONTENT, part.text)
