"""The streams of a plug-in, which hands deltas to its server and cannot set the finish reason."""

from __future__ import annotations

from itertools import takewhile
from typing import TypeAlias

from chat_formats import ChatFormat, ChatParser, Delta, Message
from chat_formats.adapters.broken_calls import broken_text, content_of, held_back, reasoning_of
from chat_formats.adapters.serving import reasoning_markers, streams_arguments
from chat_formats.messages import CONTENT, REASONING, DeltaTarget, whole_call


class ReplyRelay:
    """Streams a whole reply, in deltas that add up to what the response has when it is not streamed.

    A server finishes with `tool_calls` once any piece of a call was sent. So a call is sent as one delta,
    when it is whole, unless the operator wants arguments streamed. The text of a broken call comes last, as
    content.
    """

    def __init__(self, parser: ChatParser) -> None:
        self._stream = parser.stream()
        self._read: list[str] = []
        self._holds_calls = not streams_arguments()
        self._calls_sent = 0

    @property
    def message(self) -> Message:
        return self._stream.message

    def feed(self, text: str) -> list[Delta]:
        self._read.append(text)
        deltas = self._stream.feed(text)
        if len(deltas) == 1 and deltas[0].index is None:  # A fast path for the usual chunk.
            return deltas
        return self._released(deltas)

    def finish(self) -> list[Delta]:
        deltas = self._released(self._stream.finish())
        message, reply = self.message, "".join(self._read)
        thought = held_back(message, reply, "reasoning")
        broken = content_of(message, reply).removeprefix(message.content)
        return [*deltas, *_unless_empty(REASONING, thought), *_unless_empty(CONTENT, broken)]

    def _released(self, deltas: list[Delta]) -> list[Delta]:
        if not self._holds_calls:
            return deltas
        released = []
        for delta in deltas:
            if delta.index is None:
                released.append(delta)
            elif call := delta.finished_call:  # Renumbered, or a broken call would leave a gap.
                released.append(whole_call(self._calls_sent, call))
                self._calls_sent += 1
        return released


class ReasoningRelay:
    """Streams the reasoning with which a reply begins, and then the rest unparsed, as content.

    The server gives that rest to a tool parser, which needs its markers.
    """

    def __init__(self, parser: ChatParser, chat_format: ChatFormat) -> None:
        self._stream = parser.stream()
        self._format = chat_format
        self._read: list[str] = []
        self.rest_start: int | None = None
        """Where in the reply the rest begins, once reasoning is over."""

    @property
    def message(self) -> Message:
        return self._stream.message

    def feed(self, text: str) -> list[Delta]:
        if self.rest_start is not None:
            return [Delta(CONTENT, text)]
        self._read.append(text)
        deltas = self._stream.feed(text)
        if len(deltas) == 1 and deltas[0].reasoning:  # A fast path for the usual chunk.
            return deltas
        return deltas if all(delta.reasoning for delta in deltas) else self._with_rest(deltas)

    def finish(self) -> list[Delta]:
        return self._with_rest(self._stream.finish()) if self.rest_start is None else []

    def _with_rest(self, deltas: list[Delta]) -> list[Delta]:
        text = "".join(self._read)
        message = self.message
        thought, rest = split_reasoning(message, text, self._format)
        self.rest_start = len(text) - len(rest)
        return [
            *takewhile(lambda delta: delta.reasoning, deltas),
            *_unless_empty(REASONING, thought[len(message.reasoning) :]),
            *_unless_empty(CONTENT, rest),
        ]


Relay: TypeAlias = ReplyRelay | ReasoningRelay


def split_reasoning(message: Message, text: str, chat_format: ChatFormat) -> tuple[str, str]:
    """The reasoning with which a reply begins, and the raw text after it and its markers."""
    if not (message.content or message.tool_calls or message._unfinished_starts):
        return reasoning_of(message, text), broken_text(message, text)
    parts = message.parts
    first = parts[0] if parts and parts[0].kind == "reasoning" else None
    starts = [*(part.start for part in parts if part is not first), *message._unfinished_starts]
    thought, end = (first.text or "", first.end) if first else ("", 0)
    # Only markers stand before the next part. Drop those of reasoning, and keep those that open the part.
    markers = text[end : min(starts, default=len(text))]
    pairs = reasoning_markers(chat_format)
    if first and any(closer.startswith(markers.strip()) for _, closer in pairs):
        return thought, text[end + len(markers) :]  # The parser may have accepted a closer's start alone.
    for marker in [closer for _, closer in pairs] + [opener for opener, _ in pairs if not first]:
        if marker and marker in markers:
            return thought, text[end + markers.index(marker) + len(marker) :].lstrip("\r\n")
    return thought, text[end:].lstrip("\r\n") if first else text


def _unless_empty(target: DeltaTarget, text: str) -> list[Delta]:
    return [Delta(target, text)] if text else []
