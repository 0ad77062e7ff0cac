"""OpenAI's Chat Completions API, as plain dicts."""

from __future__ import annotations

import secrets
import time
from collections.abc import AsyncIterable, AsyncIterator, Callable, Iterable, Iterator
from typing import Any

from attrs import field, frozen

from chat_formats import ChatStream, Delta, Message, Status
from chat_formats.adapters.protocol import (
    ChatRequest,
    by_flat_name,
    full_name,
    listed,
    own_choice,
    own_tools,
    plain_body,
    stop_strings,
    template_variables,
)
from chat_formats.adapters.writing import CustomInput, is_cut_off
from chat_formats.tools import INPUT, Json, Offered

__all__ = ["Completion", "finish_reason", "read_request"]


def read_request(body: Any, *, skip_hosted: bool = False) -> ChatRequest:
    """From the body of `POST /v1/chat/completions`. A hosted tool is an error, or is skipped."""
    body = plain_body(body)
    messages = [message for message, _ in listed(body.get("messages"), "messages")]
    tools = own_tools(body.get("tools", body.get("functions", [])), skip_hosted)
    return ChatRequest(
        messages,
        tools,
        tool_choice=own_choice(body.get("tool_choice", body.get("function_call")), tools, skip_hosted),
        parallel_tool_calls=body.get("parallel_tool_calls"),
        response_format=body.get("response_format"),
        variables=template_variables(body, body.get("reasoning_effort")),
        max_tokens=body.get("max_completion_tokens", body.get("max_tokens")),
        stop=stop_strings(body, "stop"),
    )


def finish_reason(message: Message) -> str:
    """Never `tool_calls` for a damaged reply, since a client may hold the deltas of a half-written call."""
    if is_cut_off(message):
        return "length"
    return "tool_calls" if message.tool_calls and message.status is Status.COMPLETE else "stop"


def damage(message: Message) -> Json:
    """What OpenAI's message has no place for. It is empty if the reply was complete."""
    if message.status is Status.COMPLETE:
        return {}
    fields = {
        "status": message.status.value,
        "error": message.error,
        "unfinished_call": message.unfinished_call and message.unfinished_call.to_openai(),
        "unparsed": message.unparsed,
    }
    return {name: value for name, value in fields.items() if value}


@frozen
class Completion:
    """Writes the response to one request, whole or as chunks.

    By the `tools`, a call gets its namespace back, and a custom tool's its free text.
    """

    model: str
    id: str = field(factory=lambda: f"chatcmpl-{secrets.token_hex(12)}")
    created: int = field(factory=lambda: int(time.time()))
    tools: Iterable[Any] | None = field(default=None, kw_only=True, eq=False, repr=False)
    _inputs: dict[int, CustomInput] = field(factory=dict, init=False, eq=False, repr=False)

    def whole(self, message: Message, usage: Json | None = None) -> Json:
        written = message.to_openai()
        for call in written.get("tool_calls", ()):
            if self._restore_name(call).is_custom:
                _as_custom(call, CustomInput(), is_last=True)
                call["type"] = "custom"
        return self._response("chat.completion", {"message": written, **_ending(message)}, usage)

    def chunks(
        self, stream: ChatStream, texts: Iterable[str], truncated: bool | Callable[[], bool] = False
    ) -> Iterator[Json]:
        """`truncated` says whether a limit of tokens ended the reply. A function is asked at the end."""
        yield self.first_chunk()
        for text in texts:
            yield from map(self.chunk, stream.feed(text))
        yield from self._last_chunks(stream, truncated)

    async def async_chunks(
        self, stream: ChatStream, texts: AsyncIterable[str], truncated: bool | Callable[[], bool] = False
    ) -> AsyncIterator[Json]:
        yield self.first_chunk()
        async for text in texts:
            for delta in stream.feed(text):
                yield self.chunk(delta)
        for chunk in self._last_chunks(stream, truncated):
            yield chunk

    def first_chunk(self) -> Json:
        return self._chunk({"delta": {"role": "assistant"}, "finish_reason": None})

    def chunk(self, delta: Delta) -> Json:
        written = delta.to_openai()
        if delta.index is not None and delta.name and self._restore_name(written["tool_calls"][0]).is_custom:
            self._inputs[delta.index] = CustomInput()
            del written["tool_calls"][0]["type"]  # In a chunk, OpenAI's schema has only `function`.
        if delta.index in self._inputs:
            _as_custom(written["tool_calls"][0], self._inputs[delta.index], bool(delta.finished_call))
        return self._chunk({"delta": written, "finish_reason": None})

    def last_chunk(self, message: Message, usage: Json | None = None) -> Json:
        # A client that adds up the chunks then has `content: null` only beside calls, as in `whole`.
        delta = {} if message.content or message.tool_calls else {"content": ""}
        return self._chunk({"delta": delta, **_ending(message)}, usage)

    def _restore_name(self, call: Json) -> Offered:
        name = call["function"]["name"]
        tool = by_flat_name(self.tools).get(name, Offered({}, name))
        call["function"] |= full_name(tool)
        return tool

    def _last_chunks(self, stream: ChatStream, truncated: bool | Callable[[], bool]) -> Iterator[Json]:
        yield from map(self.chunk, stream.finish(truncated() if callable(truncated) else truncated))
        yield self.last_chunk(stream.message)

    def _chunk(self, choice: Json, usage: Json | None = None) -> Json:
        return self._response("chat.completion.chunk", choice, usage)

    def _response(self, kind: str, choice: Json, usage: Json | None) -> Json:
        response = {"id": self.id, "object": kind, "created": self.created, "model": self.model}
        choices = [{"index": 0, "logprobs": None, **choice}]
        return {**response, "choices": choices, **({"usage": usage} if usage else {})}


def _as_custom(call: Json, reader: CustomInput, is_last: bool) -> None:
    call["custom"] = custom = call.pop("function")
    custom[INPUT] = reader.feed(custom.pop("arguments"), is_last)


def _ending(message: Message) -> Json:
    return {"finish_reason": finish_reason(message), **damage(message)}
