"""Reads requests and writes responses of Anthropic's Messages API, as plain dicts."""

from __future__ import annotations

import secrets
from typing import Any

from chat_formats import Message
from chat_formats.adapters import signatures
from chat_formats.adapters.anthropic_history import History
from chat_formats.adapters.catalog import Catalog, is_deferred
from chat_formats.adapters.openai import finish_reason
from chat_formats.adapters.protocol import (
    PROMPT_ENDINGS,
    ChatRequest,
    check_fields,
    plain_body,
    section,
    stop_strings,
    template_variables,
    token_limit,
)
from chat_formats.adapters.writing import Block, BlockWriter, decoded_arguments
from chat_formats.tools import Json, is_hosted

__all__ = ["Response", "read_request", "stop_reason"]

_STOP_REASONS = {"stop": "end_turn", "length": "max_tokens", "tool_calls": "tool_use"}
_DELTAS = {
    "reasoning": ("thinking", "thinking"),
    "content": ("text", "text"),
    "call": ("input_json", "partial_json"),
}
"""For each kind of block: what its deltas are called, and the key of their text."""


def read_request(body: Any, *, skip_hosted: bool = False, placeholders: bool = False) -> ChatRequest:
    """Reads the body of `POST /v1/messages`.

    A tool that Anthropic defines, such as a web search, is an error. With `skip_hosted` it is left out
    instead. With `placeholders`, a block that the model cannot be given, such as a PDF, becomes a short text.
    """
    body = plain_body(body)
    check_fields(body, skip_hosted)
    catalog = Catalog(tools := body.get("tools", []), skip_hosted)
    history = History(body, catalog, skip_hosted, placeholders)
    match choice := body.get("tool_choice"):
        case {"name": str(name)}:
            catalog.load([name])
    thinking, messages = section(body, "thinking"), history.messages
    variables = template_variables(body, history.effort)
    is_prefilled = messages and messages[-1]["role"] == "assistant" and messages[-1]["content"]
    if is_prefilled and variables.keys().isdisjoint(PROMPT_ENDINGS):
        variables["continue_final_message"] = "tool_calls" not in messages[-1]
    return ChatRequest(
        messages,
        catalog.tools(can_search=_can_search(tools, catalog)),
        tool_choice=choice,
        response_format=section(body, "output_config").get("format") or body.get("output_format"),
        variables=variables,
        max_tokens=token_limit(body, "max_tokens"),
        stop=stop_strings(body, "stop_sequences"),
        placeholders=placeholders,
        reasoning_display="omitted" if thinking.get("display") == "omitted" else "text",
    )


def _can_search(tools: list[Json], catalog: Catalog) -> bool:
    """Whether the model can find deferred tools by a search that the client runs.

    In this API such a search is an ordinary tool, so any tool that is not deferred may be one.
    """
    has_hosted_search = any(is_hosted(tool) and str(tool["type"]).startswith("tool_search") for tool in tools)
    return not has_hosted_search and not all(map(is_deferred, catalog.loaded()))


def stop_reason(message: Message) -> str:
    """The `stop_reason` for a message: `max_tokens`, `tool_use` or `end_turn`.

    It is never `tool_use` for a damaged reply, since a client reads half-written input without an error.
    """
    return _STOP_REASONS[finish_reason(message)]


class Response(BlockWriter):
    """Writes the response to one request. `usage` has `input_tokens` and `output_tokens`.

    If one of the request's stop strings ends the reply, set `stop_sequence` to it before the end is written.
    Given the `request`, it omits thinking where that asks it to.
    """

    def __init__(self, model: str, request: ChatRequest | None = None, *, id: str | None = None) -> None:
        super().__init__()
        self._omits_thinking = request is not None and request.reasoning_display == "omitted"
        self.stop_sequence: str | None = None
        self._fields = {
            "id": id or f"msg_{secrets.token_hex(12)}",
            "type": "message",
            "role": "assistant",
            "model": model,
        }

    def first_events(self) -> list[Json]:
        """The events that come before any delta."""
        empty: Json = {"content": [], "stop_reason": None, "stop_sequence": None, "usage": _usage(None)}
        return [{"type": "message_start", "message": self._fields | empty}]

    def _opened(self, block: Block) -> list[Json]:
        empty = self._content(block) | ({"signature": ""} if block.kind == "reasoning" else {})
        return [{"type": "content_block_start", "index": block.index, "content_block": empty}]

    def _added(self, block: Block, text: str) -> list[Json]:
        block.pieces.append(text)
        if block.kind == "reasoning" and self._omits_thinking:
            return []
        return [_delta(block, *_DELTAS[block.kind], text)]

    def _closed(self, block: Block) -> list[Json]:
        stop = {"type": "content_block_stop", "index": block.index}
        if block.kind != "reasoning":
            return [stop]
        return [_delta(block, "signature", "signature", self._content(block)["signature"]), stop]

    def _ended(self, message: Message, usage: Json | None) -> list[Json]:
        return [
            {"type": "message_delta", "delta": self._ending(message), "usage": _usage(usage)},
            {"type": "message_stop"},
        ]

    def _response(self, message: Message, usage: Json | None) -> Json:
        content = [*map(self._content, self._blocks)]
        return {**self._fields, "content": content, **self._ending(message), "usage": _usage(usage)}

    def _ending(self, message: Message) -> Json:
        reason = "stop_sequence" if self.stop_sequence else stop_reason(message)
        return {"stop_reason": reason, "stop_sequence": self.stop_sequence}

    def _content(self, block: Block) -> Json:
        text = block.text
        if block.kind == "content":
            return {"type": "text", "text": text}
        if block.kind == "call":
            call = block.call
            return {"type": "tool_use", "id": call.id, "name": call.name, "input": decoded_arguments(text)}
        if self._omits_thinking:
            return {"type": "thinking", "thinking": "", "signature": signatures.carrying(text)}
        return {"type": "thinking", "thinking": text, "signature": signatures.digest_of(text)}


def _delta(block: Block, kind: str, key: str, text: str) -> Json:
    delta = {"type": f"{kind}_delta", key: text}
    return {"type": "content_block_delta", "index": block.index, "delta": delta}


def _usage(usage: Json | None) -> Json:
    return {"input_tokens": 0, "output_tokens": 0} | (usage or {})
