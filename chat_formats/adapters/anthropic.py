"""Reads requests and writes responses of Anthropic's Messages API, as plain dicts."""

from __future__ import annotations

import json
import secrets
from typing import Any

from chat_formats import Message
from chat_formats.adapters.openai import finish_reason
from chat_formats.adapters.protocol import (
    ChatRequest,
    listed,
    own_tools,
    paragraphs,
    plain_body,
    section,
    stop_strings,
    template_variables,
    unsupported,
)
from chat_formats.adapters.writing import Block, BlockWriter
from chat_formats.tools import Json

__all__ = ["Response", "read_request", "stop_reason"]

_STOP_REASONS = {"stop": "end_turn", "length": "max_tokens", "tool_calls": "tool_use"}
_DELTAS = {
    "reasoning": ("thinking", "thinking"),
    "content": ("text", "text"),
    "call": ("input_json", "partial_json"),
}
"""For each kind of block: what its deltas are called, and the key of their text."""


def read_request(body: Any, *, skip_hosted: bool = False) -> ChatRequest:
    """Reads the body of `POST /v1/messages`.

    A tool that Anthropic defines, such as a web search, is an error. With `skip_hosted` it is left out
    instead.
    """
    body = plain_body(body)
    system = {"role": "system", "content": body.get("system")}
    messages = _messages(system, "system", skip_hosted) if system["content"] else []
    for message, place in listed(body.get("messages"), "messages"):
        messages += _messages(message, place, skip_hosted)
    thinking, output = section(body, "thinking"), section(body, "output_config")
    thinks = thinking.get("type") != "disabled" if thinking else None
    variables = template_variables(body, output.get("effort"), thinks)
    if messages and messages[-1]["role"] == "assistant" and messages[-1]["content"]:
        variables["continue_final_message"] = "tool_calls" not in messages[-1]
    return ChatRequest(
        messages,
        own_tools(body.get("tools", []), skip_hosted),
        tool_choice=body.get("tool_choice"),
        response_format=output.get("format", body.get("output_format")),
        variables=variables,
        max_tokens=body.get("max_tokens"),
        stop=stop_strings(body, "stop_sequences"),
    )


def _messages(message: Any, place: str, skip_hosted: bool) -> list[Json]:
    """Converts one of Anthropic's messages to OpenAI's form, where each tool result is a message of its own.

    The results come first. `place` says where the message is in the request, for errors.
    """
    if not isinstance(message, dict) or not isinstance(role := message.get("role"), str):
        raise unsupported(message, place)
    results: list[Json] = []
    own: Json = {"role": role, "content": []}
    for block, where in _blocks(message.get("content"), f"{place}.content"):
        match block:
            case {"type": "thinking", "thinking": str(text)}:
                own["reasoning_content"] = paragraphs(own.get("reasoning_content"), text)
            case {"type": "redacted_thinking"}:  # Only Anthropic's models can read it.
                pass
            case {"type": str(kind)} if skip_hosted and kind.endswith(("_tool_use", "_tool_result")):
                pass
            case {"type": "tool_use", "id": id, "name": name, "input": arguments}:
                function = {"name": name, "arguments": json.dumps(arguments, ensure_ascii=False)}
                own.setdefault("tool_calls", []).append({"id": id, "type": "function", "function": function})
            case {"type": "tool_result", "tool_use_id": id}:
                parts = _parts(block.get("content") or [], f"{where}.content")
                failed = [{"type": "text", "text": "Error:"}] if block.get("is_error") else []
                results.append({"role": "tool", "tool_call_id": id, "content": failed + parts})
            case _:
                own["content"] += _parts_of(block, where)
    return results if results and not own["content"] else [*results, own]


def _blocks(content: object, place: str) -> list[tuple[Any, str]]:
    return [*listed([{"type": "text", "text": content}] if isinstance(content, str) else content, place)]


def _parts(content: object, place: str) -> list[Json]:
    return [part for each in _blocks(content, place) for part in _parts_of(*each)]


def _parts_of(block: Any, place: str) -> list[Json]:
    """Converts a block of text, a document, a search result or an image to OpenAI's content parts."""
    match block:
        case {"type": "text", "text": str(text)}:
            return [{"type": "text", "text": text}]
        case {"type": "document", "source": {"type": "text", "data": body} | {"content": body}}:
            return _labels(block, "title", "context") + _parts(body, f"{place}.source")
        case {"type": "search_result", "content": body}:
            return _labels(block, "title", "source") + _parts(body, f"{place}.content")
        case {"type": "image", "source": {"url": url}}:
            return [{"type": "image_url", "image_url": {"url": url}}]
        case {"type": "image", "source": {"media_type": kind, "data": data}}:
            return [{"type": "image_url", "image_url": {"url": f"data:{kind};base64,{data}"}}]
    raise unsupported(block, place)


def _labels(block: Json, *keys: str) -> list[Json]:
    return [{"type": "text", "text": f"{key.title()}: {block[key]}"} for key in keys if block.get(key)]


def stop_reason(message: Message) -> str:
    """The `stop_reason` for a message: `max_tokens`, `tool_use` or `end_turn`.

    It is never `tool_use` for a damaged reply, since a client reads half-written input without an error.
    """
    return _STOP_REASONS[finish_reason(message)]


class Response(BlockWriter):
    """Writes the response to one request. `usage` has `input_tokens` and `output_tokens`.

    If one of the request's stop strings ends the reply, set `stop_sequence` to it before the end is written.
    """

    def __init__(self, model: str, *, id: str | None = None) -> None:
        super().__init__()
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
        return [{"type": "content_block_start", "index": block.index, "content_block": _content(block)}]

    def _added(self, block: Block, text: str) -> list[Json]:
        block.pieces.append(text)
        kind, key = _DELTAS[block.kind]
        return [
            {
                "type": "content_block_delta",
                "index": block.index,
                "delta": {"type": f"{kind}_delta", key: text},
            }
        ]

    def _closed(self, block: Block) -> list[Json]:
        return [{"type": "content_block_stop", "index": block.index}]

    def _ended(self, message: Message, usage: Json | None) -> list[Json]:
        return [
            {"type": "message_delta", "delta": self._ending(message), "usage": _usage(usage)},
            {"type": "message_stop"},
        ]

    def _response(self, message: Message, usage: Json | None) -> Json:
        content = [*map(_content, self._blocks)]
        return {**self._fields, "content": content, **self._ending(message), "usage": _usage(usage)}

    def _ending(self, message: Message) -> Json:
        reason = "stop_sequence" if self.stop_sequence else stop_reason(message)
        return {"stop_reason": reason, "stop_sequence": self.stop_sequence}


def _content(block: Block) -> Json:
    if block.kind == "reasoning":
        return {"type": "thinking", "thinking": block.text, "signature": ""}
    if block.kind == "content":
        return {"type": "text", "text": block.text}
    return {
        "type": "tool_use",
        "id": block.call.id,
        "name": block.call.name,
        "input": json.loads(block.text or "{}"),
    }


def _usage(usage: Json | None) -> Json:
    return {"input_tokens": 0, "output_tokens": 0} | (usage or {})
