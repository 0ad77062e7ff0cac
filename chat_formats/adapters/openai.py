"""Reads requests and writes responses of OpenAI's Chat Completions API, as plain dicts."""

from __future__ import annotations

import secrets
import time
from collections.abc import AsyncIterable, AsyncIterator, Callable, Iterable, Iterator
from reprlib import repr as brief
from typing import Any

from attrs import field, frozen

from chat_formats import ChatStream, Delta, Message, RequestError, Status
from chat_formats.adapters.catalog import Catalog, by_flat_name, full_name
from chat_formats.adapters.protocol import (
    ChatRequest,
    check_fields,
    plain_body,
    section,
    stop_strings,
    template_variables,
    token_limit,
    without_billing_line,
)
from chat_formats.adapters.writing import CustomInput, StreamDriver, is_cut_off
from chat_formats.tools import INPUT, Json, Offered, json_copy

__all__ = ["Completion", "finish_reason", "read_request"]


class _Functions(list[Json]):
    """Tools that came in the deprecated field `functions`, whose client expects one `function_call`.

    This is a type of list because `Completion` is given only a request's tools.
    """


def read_request(body: Any, *, skip_hosted: bool = False, placeholders: bool = False) -> ChatRequest:
    """Reads the body of `POST /v1/chat/completions`.

    A hosted tool, such as a web search, is an error. With `skip_hosted` it is left out instead. With
    `placeholders`, a part that the template cannot carry, such as a file, becomes a short text.
    """
    body = plain_body(body)
    check_fields(body, skip_hosted)
    if body.get("tools") and body.get("functions"):
        raise RequestError(
            "tools and functions cannot both be given, since each has its own kind of response"
        )
    key = "functions" if body.get("functions") else "tools"
    catalog = Catalog(body.get(key, []), skip_hosted, key)
    choice = catalog.choose(body.get("tool_choice", body.get("function_call")))
    tools = catalog.tools(can_search=False)
    return ChatRequest(
        _messages(body.get("messages")),
        tools if key == "tools" else _Functions(tools),
        tool_choice=choice,
        parallel_tool_calls=body.get("parallel_tool_calls") if key == "tools" else False,
        response_format=body.get("response_format"),
        variables=template_variables(
            body, body.get("reasoning_effort", section(body, "reasoning").get("effort"))
        ),
        max_tokens=token_limit(body, "max_completion_tokens", "max_tokens"),
        stop=stop_strings(body, "stop"),
        placeholders=placeholders,
        include_usage=bool(section(body, "stream_options").get("include_usage")),
    )


def _messages(given: object) -> list[Json]:
    """The messages as they are, but for Claude Code's billing line, which a proxy may have passed on."""
    if not isinstance(given, list):
        raise RequestError(f"messages must be a list, not {brief(given)}")
    match given:
        case [{"role": "system", "content": str(text)} as first, *_]:
            first["content"] = without_billing_line(text)
        case [{"role": "system", "content": [{"text": str(text)} as part, *rest]} as first, *_]:
            part["text"] = without_billing_line(text)
            first["content"] = [part, *rest] if part["text"] else rest
    return given


def finish_reason(message: Message) -> str:
    """The `finish_reason` for a message: `length`, `tool_calls` or `stop`.

    It is never `tool_calls` for a damaged reply, since a client may hold the deltas of a half-written call.
    """
    if is_cut_off(message):
        return "length"
    return "tool_calls" if message.tool_calls and message.status is Status.COMPLETE else "stop"


def damage(message: Message) -> Json:
    """Extra fields that say what is wrong with a truncated or malformed reply. A complete one has none."""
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

    Given the request's `tools`, it gives a call its namespace back, and a custom tool's call its free text.
    If they came in the old field `functions`, it writes a `function_call`.
    """

    model: str
    id: str = field(factory=lambda: f"chatcmpl-{secrets.token_hex(12)}")
    created: int = field(factory=lambda: int(time.time()))
    tools: Iterable[Any] | None = field(default=None, kw_only=True, eq=False, repr=False)
    _by_name: dict[str, Offered] = field(factory=dict, init=False, eq=False, repr=False)
    _inputs: dict[int, CustomInput] = field(factory=dict, init=False, eq=False, repr=False)

    def whole(self, message: Message, usage: Json | None = None) -> Json:
        """The response to a request that is not streamed."""
        written = message.to_openai()
        for call in written.get("tool_calls", ()):
            if self._restore_name(call) == "custom":
                _as_custom(call, CustomInput(), is_last=True)
                call["type"] = "custom"
        if isinstance(self.tools, _Functions) and message.tool_calls:
            written["function_call"] = written.pop("tool_calls")[0]["function"]
        return self._response("chat.completion", {"message": written, **self._ending(message)}, usage)

    def chunks(
        self, stream: ChatStream, texts: Iterable[str], truncated: bool | Callable[[], bool] = False
    ) -> Iterator[Json]:
        """Feeds `texts` to the stream, and yields all the chunks of the response.

        `truncated` says whether a limit of tokens ended the reply. If it is a function, it is called last.
        """
        return self._driver().run(stream, texts, truncated)

    def async_chunks(
        self, stream: ChatStream, texts: AsyncIterable[str], truncated: bool | Callable[[], bool] = False
    ) -> AsyncIterator[Json]:
        """The same as `chunks`, for text that arrives asynchronously."""
        return self._driver().run_async(stream, texts, truncated)

    def first_chunk(self) -> Json:
        """The chunk that comes before any delta."""
        return self._chunk({"delta": {"role": "assistant"}, "finish_reason": None})

    def chunk(self, delta: Delta) -> Json:
        """The chunk for the next delta."""
        written = delta.to_openai()
        if delta.index is not None:
            written = self._call_delta(delta, delta.index, written["tool_calls"][0])
        return self._chunk({"delta": written, "finish_reason": None})

    def last_chunk(self, message: Message, usage: Json | None = None) -> Json:
        """The chunk that comes after the last delta, with the `finish_reason` and any `usage`."""
        # A client that adds up the chunks then has `content: null` only beside calls, as in `whole`.
        delta = {} if message.content or message.tool_calls else {"content": ""}
        return self._chunk({"delta": delta, **self._ending(message)}, usage)

    def usage_chunk(self, usage: Json) -> Json:
        """The chunk without choices that follows `last_chunk`, if the request has `include_usage`."""
        return self._chunk({}) | {"choices": [], "usage": usage}

    def _call_delta(self, delta: Delta, index: int, call: Json) -> Json:
        """A chunk's `delta` for a piece of a call, in the shape that the client has for its kind of tool."""
        if isinstance(self.tools, _Functions):  # There is room for the first call only.
            return {"function_call": call["function"]} if index == 0 else {}
        if delta.name and self._restore_name(call) == "custom":
            self._inputs[index] = CustomInput()
            del call["type"]  # In a chunk, OpenAI's schema allows no type but `function`.
        if index in self._inputs:
            _as_custom(call, self._inputs[index], is_last=bool(delta.finished_call))
        return {"tool_calls": [call]}

    def _restore_name(self, call: Json) -> str:
        """Changes the call's name from the model's to the client's, and returns the kind of its tool."""
        if self.tools and not self._by_name:  # Most replies have no call, so the tools are read only now.
            self._by_name.update(by_flat_name(json_copy([*self.tools], "tools")))
        if not (tool := self._by_name.get(call["function"]["name"])):
            return "function"
        call["function"] |= full_name(tool)
        return tool.kind

    def _ending(self, message: Message) -> Json:
        reason = finish_reason(message)
        if reason == "tool_calls" and isinstance(self.tools, _Functions):
            reason = "function_call"
        return {"finish_reason": reason, **damage(message)}

    def _driver(self) -> StreamDriver:
        return StreamDriver(
            first_events=lambda: [self.first_chunk()],
            events_of=lambda delta: [self.chunk(delta)],
            last_events=lambda message: [self.last_chunk(message)],
        )

    def _chunk(self, choice: Json, usage: Json | None = None) -> Json:
        return self._response("chat.completion.chunk", choice, usage)

    def _response(self, kind: str, choice: Json, usage: Json | None) -> Json:
        response = {
            "id": self.id,
            "object": kind,
            "created": self.created,
            "model": self.model,
            "choices": [{"index": 0, "logprobs": None, **choice}],
        }
        return {**response, "usage": usage} if usage else response


def _as_custom(call: Json, reader: CustomInput, is_last: bool) -> None:
    """Rewrites a function's call, or a piece of one, as the call of a custom tool."""
    call["custom"] = custom = call.pop("function")
    custom[INPUT] = reader.feed(custom.pop("arguments"), is_last)
