"""What each chat API needs beyond its adapter: usage, errors, and the lines of a stream."""

from __future__ import annotations

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from typing import ClassVar

from chat_formats import Delta
from chat_formats.adapters import anthropic, openai, responses
from chat_formats.adapters.protocol import ChatRequest
from chat_formats.serve.errors import CONTEXT_TOO_LONG, ApiError
from chat_formats.serve.job import Job
from chat_formats.serve.reply import Reply, Usage
from chat_formats.tools import Json

to_json = json.JSONEncoder(separators=(",", ":")).encode
"""Writes only ASCII, so that no client takes a character such as U+2028 for the end of a line."""

_ERROR_TYPES = {
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
}


class Api(ABC):
    """Writes the response to one request. The methods for a stream return its text."""

    read_request: ClassVar[Callable[..., ChatRequest]]
    codes_in_stream: ClassVar[tuple[str, ...]] = ()
    """The error codes that a streaming client recognizes only in an event, and not in an HTTP error."""

    @abstractmethod
    def __init__(self, job: Job) -> None: ...

    @staticmethod
    def error_body(error: ApiError) -> Json:
        kind = _ERROR_TYPES.get(error.status, "invalid_request_error" if error.status < 500 else "api_error")
        return {"error": {"message": str(error), "type": kind, "param": None, "code": error.code}}

    @abstractmethod
    def whole(self, reply: Reply) -> Json: ...

    @abstractmethod
    def begin(self, reply: Reply) -> str: ...

    @abstractmethod
    def add(self, deltas: list[Delta]) -> str: ...

    @abstractmethod
    def keep_alive(self) -> str:
        """An event without content, which keeps a waiting client from timing out."""

    @abstractmethod
    def end(self, reply: Reply) -> str: ...

    @abstractmethod
    def fail(self, error: ApiError) -> str: ...


class ChatCompletions(Api):
    read_request = staticmethod(openai.read_request)

    def __init__(self, job: Job) -> None:
        self._writer = openai.Completion(job.model, tools=job.request.tools)
        self._includes_usage = job.request.include_usage

    def whole(self, reply: Reply) -> Json:
        return self._mark_if_filtered(self._writer.whole(reply.message, self._usage(reply.usage)), reply)

    def begin(self, reply: Reply) -> str:
        return _unnamed_events([self._writer.first_chunk()])

    def add(self, deltas: list[Delta]) -> str:
        return _unnamed_events(map(self._writer.chunk, deltas))

    def keep_alive(self) -> str:
        return ": waiting\n\n"

    def end(self, reply: Reply) -> str:
        last, usage = self._writer.last_chunk(reply.message), self._usage(reply.usage)
        self._mark_if_filtered(last, reply)
        if self._includes_usage:
            chunks = [last, self._writer.usage_chunk(usage)]
        else:  # A usage chunk has no choices, which would break a client that does not expect one.
            chunks = [last | {"usage": usage}]
        return _unnamed_events(chunks) + "data: [DONE]\n\n"

    def fail(self, error: ApiError) -> str:
        return _unnamed_events([self.error_body(error)])

    def _mark_if_filtered(self, response: Json, reply: Reply) -> Json:
        if reply.is_filtered:
            response["choices"][0]["finish_reason"] = "content_filter"
        return response

    def _usage(self, usage: Usage) -> Json:
        return {
            "prompt_tokens": usage.prompt,
            "completion_tokens": usage.written,
            "total_tokens": usage.prompt + usage.written,
            "prompt_tokens_details": {"cached_tokens": usage.cached},
            "completion_tokens_details": {"reasoning_tokens": usage.reasoning},
        }


class Messages(Api):
    read_request = staticmethod(anthropic.read_request)

    def __init__(self, job: Job) -> None:
        self._writer = anthropic.Response(job.model, job.request)

    @staticmethod
    def error_body(error: ApiError) -> Json:
        kind = "timeout_error" if error.status == 504 else Api.error_body(error)["error"]["type"]
        return {"type": "error", "error": {"type": kind, "message": str(error)}}

    def whole(self, reply: Reply) -> Json:
        return self._writer.whole(reply.message, self._usage(reply.usage)) | self._ending(reply)

    def begin(self, reply: Reply) -> str:
        [start] = self._writer.first_events()
        start["message"]["usage"] = self._usage(reply.usage)
        return _named_events([start])

    def add(self, deltas: list[Delta]) -> str:
        return _named_events(event for delta in deltas for event in self._writer.events_of(delta))

    def keep_alive(self) -> str:
        return _named_events([{"type": "ping"}])

    def end(self, reply: Reply) -> str:
        *closing, ending, stop = self._writer.last_events(reply.message, self._usage(reply.usage))
        ending["delta"] |= self._ending(reply)
        return _named_events([*closing, ending, stop])

    def fail(self, error: ApiError) -> str:
        return _named_events([self.error_body(error)])

    def _ending(self, reply: Reply) -> Json:
        """Overrides the stop reason after a stop string or a content filter. With calls, `tool_use` wins."""
        if reply.stop_string and not reply.message.tool_calls:
            return {"stop_reason": "stop_sequence", "stop_sequence": reply.stop_string}
        return {"stop_reason": "refusal"} if reply.is_filtered else {}

    def _usage(self, usage: Usage) -> Json:
        return {
            "input_tokens": usage.prompt - usage.cached,
            "cache_read_input_tokens": usage.cached,
            "cache_creation_input_tokens": 0,
            "output_tokens": usage.written,
        }


class Responses(Api):
    read_request = staticmethod(responses.read_request)
    codes_in_stream = (CONTEXT_TOO_LONG,)  # Codex compacts its history only after `response.failed`.

    def __init__(self, job: Job) -> None:
        self._writer = responses.Response(job.model, job.request)

    def whole(self, reply: Reply) -> Json:
        return self._mark_if_filtered(self._writer.whole(reply.message, self._usage(reply.usage)), reply)

    def begin(self, reply: Reply) -> str:
        return _named_events(self._writer.first_events())

    def add(self, deltas: list[Delta]) -> str:
        return _named_events(event for delta in deltas for event in self._writer.events_of(delta))

    def keep_alive(self) -> str:
        return _named_events([self._writer.progress_event()])

    def end(self, reply: Reply) -> str:
        events = self._writer.last_events(reply.message, self._usage(reply.usage))
        self._mark_if_filtered(events[-1]["response"], reply)
        return _named_events(events)

    def fail(self, error: ApiError) -> str:
        return _named_events(self._writer.error_events(str(error), error.code or "server_error"))

    def _mark_if_filtered(self, response: Json, reply: Reply) -> Json:
        if reply.is_filtered:
            response["incomplete_details"] = {"reason": "content_filter"}
        return response

    def _usage(self, usage: Usage) -> Json:
        return {
            "input_tokens": usage.prompt,
            "input_tokens_details": {"cached_tokens": usage.cached, "cache_write_tokens": 0},
            "output_tokens": usage.written,
            "output_tokens_details": {"reasoning_tokens": usage.reasoning},
        }


def _unnamed_events(events: Iterable[Json]) -> str:
    return "".join([f"data: {to_json(event)}\n\n" for event in events])


def _named_events(events: Iterable[Json]) -> str:
    return "".join([f"event: {event['type']}\ndata: {to_json(event)}\n\n" for event in events])
