"""Reads the chunks of a chat completion: it keeps what the upstream has parsed, and parses what that left."""

from __future__ import annotations

import secrets
from collections.abc import Callable
from typing import Any

from attrs import define, field

from chat_formats import ChatFormat, Delta, NoteKind, Status, ToolCall, get
from chat_formats.adapters.protocol import as_json
from chat_formats.messages import CONTENT, REASONING, DeltaTarget
from chat_formats.serve.job import Job
from chat_formats.serve.leaks import Leaks
from chat_formats.serve.reply import Reply
from chat_formats.serve.upstream import DONE, broke_off, json_object, unreadable
from chat_formats.tools import Json
from peg import limits

_CUT_OFF = ("length", "content_filter")
_FAILED = ("error", "abort")


@define
class _Call:
    """One of the upstream's calls, as far as its pieces have come."""

    index: object
    id: str = ""
    name: str = ""
    pieces: list[str] = field(factory=list)


class ChatReader:
    """A call is passed on only when it is whole, since no grammar vouches for how it will end."""

    def __init__(self, job: Job, reply: Reply, format_of: Callable[[str, str], ChatFormat | None]) -> None:
        self._job, self._reply, self._format_of = job, reply, format_of
        self.has_begun = False
        self.is_endless = False
        """Whether the upstream runs on past the default limit, which it may have refused or ignored."""
        self._leaks: Leaks | None = None
        self._calls: list[_Call] = []
        self._sent: list[ToolCall] = []
        self.finish_reason: str | None = None
        self._chunks = 0

    def read(self, events: list[Json]) -> list[Delta]:
        deltas = []
        for event in events:
            try:
                deltas += self._read(event)
            except (AttributeError, LookupError, TypeError):
                raise unreadable(event) from None
        if self._job.limit is None and self._chunks > limits.REPLY_TOKENS:  # A chunk holds a token at least.
            self.finish_reason, self.is_endless = "length", True
        return deltas if self._job.limit != 0 else []

    def finish(self) -> list[Delta]:
        reason, reply = self.finish_reason, self._reply
        if reason in _FAILED:
            raise broke_off(f"its finish reason is {reason!r}")
        if not reason:
            raise broke_off()
        is_cut_off, deltas = reason in _CUT_OFF, []
        if self._job.limit != 0:
            if self._leaks:
                deltas = self._whole(self._leaks.finish(reply, is_cut_off, has_calls=bool(self._calls)))
            # Some servers leave a call in the content although they have read it.
            rescued = [(call.name, json_object(call.arguments)) for call in self._sent]
            for each in self._calls:
                call = self._checked(each, is_cut_off and each is self._calls[-1])
                if call and (call.name, json_object(call.arguments)) not in rescued:
                    deltas.append(self._numbered(call))
        if is_cut_off or self._job.limit == 0:
            reply.status, reply.is_filtered = Status.TRUNCATED, reason == "content_filter"
        return deltas

    def _read(self, event: Json) -> list[Delta]:
        if event is DONE:
            self.finish_reason = self.finish_reason or "stop"
        deltas = []
        for choice in event.get("choices") or ():
            self.finish_reason = choice.get("finish_reason") or self.finish_reason
            deltas += self._read_delta(choice.get("delta") or choice.get("message") or {}, event)
        if usage := event.get("usage"):
            self._count(usage)
        return deltas

    def _read_delta(self, given: Json, event: Json) -> list[Delta]:
        reasoning, content = _texts(given)
        calls = given.get("tool_calls")
        if not (reasoning or content or calls):
            return []
        self._chunks += 1
        self._reply.usage.written = max(self._reply.usage.written, self._chunks)
        if not self.has_begun:
            self.has_begun = True
            if chat_format := self._format_of(self._job.model, str(event.get("model"))):
                self._reply.format_name = chat_format.name
                self._leaks = Leaks(chat_format, self._job, is_split=bool(reasoning))
        for piece in calls or ():
            self._add_piece(piece)
        deltas = [Delta(REASONING, reasoning)] if reasoning else []
        if self._leaks:
            return deltas + self._whole(self._leaks.feed(reasoning, content))
        return [*deltas, Delta(CONTENT, content)] if content else deltas

    def _count(self, given: Json) -> None:
        usage = self._reply.usage
        usage.prompt = given.get("prompt_tokens") or usage.prompt
        usage.written = given.get("completion_tokens", usage.written) or 0
        usage.cached = (given.get("prompt_tokens_details") or {}).get("cached_tokens") or 0
        usage.reasoning = (given.get("completion_tokens_details") or {}).get("reasoning_tokens") or 0

    def _add_piece(self, piece: Json) -> None:
        """Some servers give every call the index 0, or none. A new id then tells their calls apart."""
        index, call_id, function = piece.get("index"), piece.get("id"), piece.get("function") or {}
        name, arguments = function.get("name"), function.get("arguments")
        call = next((it for it in reversed(self._calls) if index in (None, it.index)), None)
        if not call or (name and call.name and (call_id != call.id if call_id else _is_whole(call))):
            self._calls.append(call := _Call(index))
        call.id, call.name = call.id or str(call_id or ""), call.name or str(name or "")
        if arguments is not None:
            call.pieces.append(arguments if isinstance(arguments, str) else as_json(arguments))

    def _checked(self, given: _Call, is_cut_off: bool) -> ToolCall | None:
        """The call as the upstream read it, or mended if its arguments are no JSON. Else it becomes text."""
        arguments = "".join(given.pieces)
        arguments = arguments if arguments.strip() or is_cut_off else "{}"
        is_json = json_object(arguments) is not None
        text = f'{{"name": {as_json(given.name)}, "arguments": {arguments}'
        parser = get("hermes").parser(self._job.request.tools, mend=not is_json)
        message = parser.parse(f"<tool_call>\n{text}}}\n</tool_call>")
        kinds = [note.kind for note in message.notes]
        if not is_json and len(message.tool_calls) == 1 and message.status is Status.COMPLETE:
            # Brackets that are missing may mean that the upstream's parser lost the rest.
            is_json = not (is_cut_off or NoteKind.MENDED_BRACKET in kinds or message.content)
            arguments = message.tool_calls[0].arguments
        if not (is_json and given.name):
            self._reply.notes.append(NoteKind.BROKEN_CALL)
            self._reply.add_broken(text)
            return None
        self._reply.notes += kinds
        is_new = given.id and all(call.id != given.id for call in self._sent)
        return ToolCall(given.id if is_new else f"call_{secrets.token_hex(12)}", given.name, arguments)

    def _whole(self, deltas: list[Delta]) -> list[Delta]:
        return [
            self._numbered(delta.finished_call) if delta.finished_call else delta
            for delta in deltas
            if delta.index is None or delta.finished_call
        ]

    def _numbered(self, call: ToolCall) -> Delta:
        self._sent.append(call)
        return Delta(DeltaTarget("arguments", len(self._sent) - 1, call.id, call.name, call), call.arguments)


def _is_whole(call: _Call) -> bool:
    return json_object("".join(call.pieces)) is not None


def _texts(delta: Json) -> tuple[str, str]:
    """The reasoning and the content of a chunk. Mistral's API has both in a list of parts."""
    reasoning: Any = delta.get("reasoning_content") or delta.get("reasoning") or ""
    content: Any = delta.get("content") or delta.get("refusal") or ""
    if isinstance(content, list):
        reasoning += "".join(_texts({"content": part.get("thinking")})[1] for part in content)
        content = "".join(part.get("text", "") for part in content)
    if not (isinstance(reasoning, str) and isinstance(content, str)):
        raise TypeError
    return reasoning, content
