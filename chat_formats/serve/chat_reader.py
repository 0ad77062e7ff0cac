"""Reads the chunks of a chat completion. It keeps what the upstream has parsed, and parses the rest."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any, NamedTuple

from chat_formats import ChatFormat, Delta, Status, ToolCall
from chat_formats.messages import CONTENT, REASONING, whole_call
from chat_formats.serve.chat_calls import ChatCalls
from chat_formats.serve.errors import broke_off, unreadable
from chat_formats.serve.events import DONE, json_object
from chat_formats.serve.job import Job
from chat_formats.serve.leaks import Leaks
from chat_formats.serve.reply import Reply
from chat_formats.tools import Json
from peg import limits

# The kinds of finish reason. Servers invent their own beside OpenAI's, so these match a part of the word.
_ENDED = re.compile("stop|call|eos|end_turn|tool_use")
_CUT_OFF = re.compile("length|max_tokens|repetition")
_FILTERED = re.compile("filter|sensitive|safety")
_FAILED = re.compile("error|abort|cancel|resource")


class _SentCall(NamedTuple):
    name: str
    arguments: Json | None
    is_rescued: bool
    """We parsed it from the text, rather than getting it as a call from the upstream."""


class ChatReader:
    """Turns the upstream's events into deltas.

    A call is passed on only when it is whole, since no grammar of ours makes sure that it will end well.
    """

    def __init__(self, job: Job, reply: Reply, format_of: Callable[[str, str], ChatFormat | None]) -> None:
        self._job, self._reply, self._format_of = job, reply, format_of
        self.has_begun = False
        self.finish_reason: str | None = None
        self.is_over_limit = False
        """Whether the upstream has run past our default limit, which it may have refused or ignored."""
        self._leaks: Leaks | None = None
        self._calls = ChatCalls(job.request, reply)
        self._sent: list[_SentCall] = []
        self._chunks = 0
        self._has_choice = False
        self._other_event: Json = {}  # The last event without choices, to quote if none has any.

    def read(self, events: list[Json]) -> list[Delta]:
        deltas = []
        for event in events:
            try:
                deltas += self._read(event)
            except (AttributeError, LookupError, TypeError, ValueError):
                raise unreadable(event) from None
        if self._job.limit is None and self._chunks > limits.REPLY_TOKENS:  # Each is at least one token.
            self.finish_reason, self.is_over_limit = "length", True
        return deltas

    def finish(self) -> list[Delta]:
        """The last deltas. It raises an `ApiError` unless the upstream ended the reply properly."""
        reason, reply = self.finish_reason, self._reply
        if reason is None:
            raise broke_off()
        if not self._has_choice:
            raise unreadable(self._other_event)
        # It is a failure too if calls are announced and nothing came: an agent would take that for an answer.
        if _FAILED.search(reason) or ("call" in reason and not self.has_begun):
            raise broke_off(f"its finish reason is {reason!r}")
        reply.is_filtered = bool(_FILTERED.search(reason))
        is_cut_off = reply.is_filtered or bool(_CUT_OFF.search(reason)) or self._job.limit == 0
        deltas = []
        if self._leaks:
            has_calls = bool(self._calls.waiting or self._sent)
            deltas = self._with_whole_calls(self._leaks.finish(reply, is_cut_off, has_calls))
        deltas += self._upstreams_calls(has_last_ended=bool(_ENDED.search(reason)))
        if is_cut_off:
            reply.status = Status.TRUNCATED
        return deltas

    def _read(self, event: Json) -> list[Delta]:
        deltas = []
        if event is DONE:
            self.finish_reason = self.finish_reason or "unknown"
        elif not event.get("choices"):
            self._other_event = event
        for choice in event.get("choices") or ():
            self._has_choice = True
            if reason := choice.get("finish_reason"):
                self.finish_reason = reason.lower()
            deltas += self._read_delta(choice.get("delta") or choice.get("message") or {}, event)
        if usage := event.get("usage"):
            self._read_usage(usage)
        return deltas

    def _read_delta(self, given: Json, event: Json) -> list[Delta]:
        reasoning, content = _texts(given)
        pieces = _call_pieces(given)
        if not (reasoning or content or pieces):
            return []
        self._chunks += 1
        self._reply.usage.written = max(self._reply.usage.written, self._chunks)
        if not self.has_begun:
            self._begin(str(event.get("model")), has_reasoning_field=bool(reasoning))
        deltas = [Delta(REASONING, reasoning)] if reasoning else []
        if (waiting := self._calls.waiting) and content.strip() and all(it.is_whole for it in waiting):
            # Send the calls before this text, since a stop string in it would end the reply without them.
            deltas += self._upstreams_calls(has_last_ended=True)
        for piece in pieces:
            self._calls.add(piece)
        if self._leaks:
            return deltas + self._with_whole_calls(self._leaks.feed(reasoning, content))
        return [*deltas, Delta(CONTENT, content)] if content else deltas

    def _begin(self, upstreams_model: str, has_reasoning_field: bool) -> None:
        """Chooses the format, which has to wait for the first chunk since that names the model."""
        self.has_begun = True
        if chat_format := self._format_of(self._job.model, upstreams_model):
            self._reply.format_name = chat_format.name
            self._leaks = Leaks(chat_format, self._job, has_reasoning_field)

    def _read_usage(self, given: Json) -> None:
        usage = self._reply.usage
        usage.prompt = int(given.get("prompt_tokens") or usage.prompt)
        usage.written = int(given.get("completion_tokens") or usage.written)
        usage.cached = int((given.get("prompt_tokens_details") or {}).get("cached_tokens") or 0)
        usage.reasoning = int((given.get("completion_tokens_details") or {}).get("reasoning_tokens") or 0)

    def _upstreams_calls(self, has_last_ended: bool) -> list[Delta]:
        calls = self._calls.take(has_last_ended)
        return [delta for call in calls for delta in self._send(call, is_rescued=False)]

    def _with_whole_calls(self, parsed: list[Delta]) -> list[Delta]:
        """Our parser's deltas, with a single one for each finished call in place of its pieces."""
        deltas = []
        for delta in parsed:
            if delta.index is None:
                deltas.append(delta)
            elif delta.finished_call:
                deltas += self._send(delta.finished_call, is_rescued=True)
        return deltas

    def _send(self, call: ToolCall, is_rescued: bool) -> list[Delta]:
        """The delta for a call, or none if it came the other way already.

        Some servers parse a call and also leave its text in the content.
        """
        arguments = json_object(call.arguments)
        if _SentCall(call.name, arguments, not is_rescued) in self._sent:
            return []
        self._sent.append(_SentCall(call.name, arguments, is_rescued))
        return [whole_call(len(self._sent) - 1, call)]


def _call_pieces(delta: Json) -> Any:
    """The `tool_calls` of a chunk. The older `function_call` is brought into their shape."""
    function = delta.get("function_call")
    return delta.get("tool_calls") or ([{"function": function}] if function else [])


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
