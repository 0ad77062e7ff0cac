"""What a reply becomes: a message, and the deltas that add up to it."""

from __future__ import annotations

from collections.abc import Callable
from enum import StrEnum
from typing import Any, Literal, NamedTuple, Protocol, Self

from attrs import astuple, define, field, frozen

from chat_formats.notes import Note


class Status(StrEnum):
    """How a reply ended."""

    COMPLETE = "complete"
    TRUNCATED = "truncated"
    """The reply ends inside reasoning or a call, or the caller said that it was cut off."""
    MALFORMED = "malformed"
    """A call broke. The message's `error` and `unparsed` say where and how."""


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


@frozen
class Part:
    """Reasoning, content or a finished call, which stands from `start` to `end` in the reply."""

    kind: Literal["reasoning", "content", "call"]
    start: int
    end: int
    text: str | None = None
    call: ToolCall | None = None


class Details(Protocol):
    """A source of a message's notes and parts. Few callers read those, so they are computed on demand."""

    has_ended_turn: bool

    def notes(self) -> list[Note]: ...

    def parts(self) -> list[Part]: ...

    def unfinished_starts(self) -> list[int]: ...


@define
class _ComputedDetails:
    """Details that are plain lists, and so no longer keep the state of the parse alive."""

    _notes: list[Note] = field(factory=list)
    _parts: list[Part] = field(factory=list)
    _unfinished_starts: list[int] = field(factory=list)
    has_ended_turn: bool = False

    def notes(self) -> list[Note]:
        return self._notes

    def parts(self) -> list[Part]:
        return self._parts

    def unfinished_starts(self) -> list[int]:
        return self._unfinished_starts


class _WithDetails:
    """Gives `Message` its details. They are not fields, so that they stay out of `==` and `repr`."""

    __slots__ = ("_details", "_parts")

    def _with(self, details: Details) -> Self:
        """Attaches the details to a new message, and returns that message."""
        self._details = details
        return self

    def _computed_details(self) -> _ComputedDetails:
        details = getattr(self, "_details", None) or _ComputedDetails()
        if not isinstance(details, _ComputedDetails):
            lists = details.notes(), self.parts, details.unfinished_starts()
            self._with(details := _ComputedDetails(*lists, details.has_ended_turn))
        return details

    @property
    def _unfinished_starts(self) -> list[int]:
        """The offset of each call that broke or was cut off. A message has no part for such a call."""
        return self._details.unfinished_starts() if hasattr(self, "_details") else []

    @property
    def _notes_alone(self) -> list[Note]:
        """For a caller that drops the message next. `notes` also works out the parts, to free the parse."""
        return self._details.notes() if hasattr(self, "_details") else []

    @property
    def notes(self) -> list[Note]:
        """What is wrong or was repaired in the reply, in the order of the offsets. A sound one has none."""
        return self._computed_details().notes()

    @property
    def parts(self) -> list[Part]:
        """The reasoning, texts and finished calls, in the order in which they were written."""
        if not hasattr(self, "_parts"):  # Cached apart from the notes, which cost several times as much.
            self._parts: list[Part] = self._details.parts() if hasattr(self, "_details") else []
        return self._parts

    @property
    def has_ended_turn(self) -> bool:
        """Whether the model itself ended a truncated reply, with an end-of-turn token."""
        return hasattr(self, "_details") and self._details.has_ended_turn


@define
class Message(_WithDetails):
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
    """What is in no other field: the text from where a call broke to the next call, or to the end."""

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickled_message, (self._computed_details(), *astuple(self, recurse=False))

    def to_openai(self) -> dict[str, Any]:
        message: dict[str, Any] = {"role": "assistant", "content": self.content}
        if self.reasoning:
            message["reasoning_content"] = self.reasoning
        if self.tool_calls:
            message["content"] = self.content or None
            message["tool_calls"] = [call.to_openai() for call in self.tool_calls]
        return message


def _unpickled_message(details: Details, *fields: Any) -> Message:
    return Message(*fields)._with(details)


class Report:
    """The notes about one finished call, which `make` computes when a delta is asked for them."""

    def __init__(self, make: Callable[[], list[Note]]) -> None:
        self.make = make

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Report) and self.make() == other.make()

    def __reduce__(self) -> tuple[Any, ...]:
        return Report, (self.make().copy,)


class DeltaTarget(NamedTuple):
    """The field or the call to which a delta's text is added.

    A stream makes a delta for nearly every token. Consecutive ones share this record, which keeps them cheap.
    """

    field: Literal["reasoning", "content", "arguments"]
    call_index: int | None = None
    id: str | None = None
    name: str | None = None
    finished_call: ToolCall | None = None
    report: Report | None = None

    def __deepcopy__(self, memo: object) -> DeltaTarget:
        """A copy must stay the same object, because `REASONING` and `CONTENT` are compared by identity."""
        return self


REASONING = DeltaTarget("reasoning")
CONTENT = DeltaTarget("content")


@define(repr=False, weakref_slot=False)
class Delta:
    """New text for the reasoning, the content or one call's arguments. It is never taken back."""

    _target: DeltaTarget
    _text: str

    @property
    def reasoning(self) -> str:
        return self._text if self._target.field == "reasoning" else ""

    @property
    def content(self) -> str:
        return self._text if self._target.field == "content" else ""

    @property
    def arguments(self) -> str:
        return self._text if self._target.field == "arguments" else ""

    @property
    def index(self) -> int | None:
        """Which call this is about, counting from zero."""
        return self._target.call_index

    @property
    def id(self) -> str | None:
        """The call's id. Like `name`, it is only on a call's first delta."""
        return self._target.id

    @property
    def name(self) -> str | None:
        return self._target.name

    @property
    def finished_call(self) -> ToolCall | None:
        """The whole call, on the delta that completes it."""
        return self._target.finished_call

    @property
    def notes(self) -> list[Note]:
        """The notes about the call, on the delta that completes it."""
        return self._target.report.make() if self._target.report else []

    def to_openai(self) -> dict[str, Any]:
        """The `delta` of a chunk in OpenAI's chat completions."""
        field, index, call_id, name = self._target[:4]
        if index is None:
            return {"content" if field == "content" else "reasoning_content": self._text}
        if name is None:
            return {"tool_calls": [{"index": index, "function": {"arguments": self._text}}]}
        function = {"name": name, "arguments": self._text}
        return {"tool_calls": [{"index": index, "id": call_id, "type": "function", "function": function}]}

    def __repr__(self) -> str:
        shown = {"index": self.index, "id": self.id, "name": self.name, self._target.field: self._text}
        fields = [f"{name}={value!r}" for name, value in shown.items() if value is not None]
        return f"Delta({', '.join(fields + ['finished'] * (self.finished_call is not None))})"


def whole_call(index: int, call: ToolCall) -> Delta:
    """One delta that both begins and finishes a call."""
    return Delta(DeltaTarget("arguments", index, call.id, call.name, call), call.arguments)
