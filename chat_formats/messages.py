"""What a reply becomes: a message, and the deltas that add up to it."""

from __future__ import annotations

from enum import StrEnum
from typing import Any, Literal, NamedTuple

from attrs import define, field


class Status(StrEnum):
    """How a reply ended."""

    COMPLETE = "complete"
    TRUNCATED = "truncated"
    """The reply ends inside reasoning or a call, or the caller said that it was cut off."""
    MALFORMED = "malformed"
    """A call broke: see `error` and `unparsed`."""


@define(unsafe_hash=True)
class ToolCall:
    """One call. Its `id` is the model's own, or else a generated one."""

    id: str
    name: str
    arguments: str
    """JSON text. In an unfinished call, as much of it as was read."""

    def to_openai(self) -> dict[str, Any]:
        return {
            "id": self.id,
            "type": "function",
            "function": {"name": self.name, "arguments": self.arguments},
        }


@define
class Message:
    """A parsed reply."""

    reasoning: str = ""
    content: str = ""
    tool_calls: list[ToolCall] = field(factory=list)
    """Finished calls only, since agents run what is here."""
    unfinished_call: ToolCall | None = None
    status: Status = Status.COMPLETE
    error: str | None = None
    """Where a malformed reply broke, and what was expected there."""
    unparsed: str = ""
    """The end of the reply that is in none of the other fields."""

    def to_openai(self) -> dict[str, Any]:
        message: dict[str, Any] = {"role": "assistant", "content": self.content}
        if self.reasoning:
            message["reasoning_content"] = self.reasoning
        if self.tool_calls:
            message["content"] = self.content or None
            message["tool_calls"] = [call.to_openai() for call in self.tool_calls]
        return message


class Subject(NamedTuple):
    """What a delta's text belongs to. Many deltas share one, which keeps a delta cheap to make."""

    field: Literal["reasoning", "content", "arguments"]
    call_index: int | None = None
    id: str | None = None
    name: str | None = None
    finished_call: ToolCall | None = None


REASONING = Subject("reasoning")
CONTENT = Subject("content")


@define(repr=False, weakref_slot=False)
class Delta:
    """New text for the reasoning, the content or one call's arguments. It is never taken back."""

    _subject: Subject
    _text: str

    @property
    def reasoning(self) -> str:
        return self._text if self._subject.field == "reasoning" else ""

    @property
    def content(self) -> str:
        return self._text if self._subject.field == "content" else ""

    @property
    def arguments(self) -> str:
        return self._text if self._subject.field == "arguments" else ""

    @property
    def index(self) -> int | None:
        """Which call this is about, counting from zero."""
        return self._subject.call_index

    @property
    def id(self) -> str | None:
        """Like `name`, it is on a call's first delta only."""
        return self._subject.id

    @property
    def name(self) -> str | None:
        return self._subject.name

    @property
    def finished_call(self) -> ToolCall | None:
        """The whole call, on the delta that completes it."""
        return self._subject.finished_call

    def to_openai(self) -> dict[str, Any]:
        """The `delta` of a chunk."""
        field, index, call_id, name, _ = self._subject
        if index is None:
            return {"content" if field == "content" else "reasoning_content": self._text}
        if name is None:
            return {"tool_calls": [{"index": index, "function": {"arguments": self._text}}]}
        function = {"name": name, "arguments": self._text}
        return {"tool_calls": [{"index": index, "id": call_id, "type": "function", "function": function}]}

    def __repr__(self) -> str:
        shown = {"index": self.index, "id": self.id, "name": self.name, self._subject.field: self._text}
        fields = [f"{name}={value!r}" for name, value in shown.items() if value is not None]
        return f"Delta({', '.join(fields + ['finished'] * (self.finished_call is not None))})"
