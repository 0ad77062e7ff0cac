"""Reads requests and writes responses of OpenAI's Responses API, as plain dicts."""

from __future__ import annotations

import json
import secrets
import time
from itertools import count
from typing import Any

from chat_formats import Message, RequestError
from chat_formats.adapters.protocol import (
    ChatRequest,
    by_flat_name,
    full_name,
    listed,
    own_choice,
    own_tools,
    paragraphs,
    plain_body,
    section,
    template_variables,
    unsupported,
)
from chat_formats.adapters.writing import Block, BlockWriter, CustomInput, is_cut_off
from chat_formats.tools import INPUT, Json, flat_name

__all__ = ["Response", "read_request"]

_KINDS = {
    "reasoning": ("rs", "reasoning_text", "text"),
    "message": ("msg", "output_text", "text"),
    "function_call": ("fc", "function_call_arguments", "arguments"),
    "custom_tool_call": ("ctc", "custom_tool_call_input", INPUT),
}
"""For each type of item: how its id begins, what its events are called, and the key of its text."""


def read_request(body: Any, *, skip_hosted: bool = False) -> ChatRequest:
    """Reads the body of `POST /v1/responses`.

    A hosted tool, such as a web search, is an error. With `skip_hosted` it is left out instead.
    """
    body = plain_body(body)
    if stored := body.keys() & {"previous_response_id", "conversation", "prompt"}:
        raise RequestError(
            f"{min(stored)} refers to what a server has stored: send the whole conversation as input"
        )
    messages = [{"role": "system", "content": body["instructions"]}] if body.get("instructions") else []
    tools, given = own_tools(body.get("tools", []), skip_hosted), body.get("input")
    items = [{"role": "user", "content": given}] if isinstance(given, str) else given
    for item, place in listed(items, "input"):
        kind = str(item.get("type")) if isinstance(item, dict) else ""
        if kind == "additional_tools":
            tools += own_tools(item.get("tools"), skip_hosted)
        elif not (skip_hosted and _is_of_hosted_tool(kind)):
            _add(messages, _message(item, place))
    return ChatRequest(
        messages,
        tools,
        tool_choice=own_choice(body.get("tool_choice"), tools, skip_hosted),
        parallel_tool_calls=body.get("parallel_tool_calls"),
        response_format=section(body, "text").get("format"),
        variables=template_variables(body, section(body, "reasoning").get("effort")),
        max_tokens=body.get("max_output_tokens"),
    )


def _is_of_hosted_tool(kind: str) -> bool:
    """Whether input items of this type belong to a hosted tool, as `web_search_call` does."""
    call = kind.removesuffix("_output")
    return call not in _KINDS and (call.endswith("_call") or kind.startswith(("mcp_", "tool_search")))


def _message(item: Any, place: str) -> Json:
    """Converts one input item to a chat message. `place` says where it is in the request, for errors."""
    match item:
        case {"role": str(role), "content": content}:
            return {"role": role, "content": _parts(content, f"{place}.content")}
        case {"type": "reasoning"}:
            parts = _parts(item.get("content") or item.get("summary") or [], place)
            return {
                "role": "assistant",
                "reasoning_content": "\n".join(part.get("text", "") for part in parts),
            }
        case {"type": "function_call" | "custom_tool_call" as kind, "call_id": id, "name": str(name)}:
            arguments = item.get("arguments")
            if kind == "custom_tool_call":
                arguments = json.dumps({INPUT: item.get(INPUT, "")}, ensure_ascii=False)
            function = {"name": flat_name(name, item.get("namespace")), "arguments": arguments}
            return {"role": "assistant", "tool_calls": [{"id": id, "type": "function", "function": function}]}
        case {"type": "function_call_output" | "custom_tool_call_output", "call_id": id, "output": output}:
            return {"role": "tool", "tool_call_id": id, "content": _parts(output, f"{place}.output")}
    raise unsupported(item, place)


def _parts(content: object, place: str) -> list[Json]:
    return [
        _part(*each) for each in listed([{"text": content}] if isinstance(content, str) else content, place)
    ]


def _part(part: Any, place: str) -> Json:
    match part:
        case {"text": str(text)} | {"refusal": str(text)}:
            return {"type": "text", "text": text}
        case {"type": "input_image", "image_url": str(url)}:
            return {"type": "image_url", "image_url": {"url": url}}
    raise unsupported(part, place)


def _add(messages: list[Json], message: Json) -> None:
    """Appends a message. Items of the assistant that follow each other are merged into one turn."""
    if not messages or not messages[-1]["role"] == message["role"] == "assistant":
        messages.append(message)
        return
    turn = messages[-1]
    if "reasoning_content" in message:
        turn["reasoning_content"] = paragraphs(turn.get("reasoning_content"), message["reasoning_content"])
    for key in message.keys() & {"content", "tool_calls"}:
        turn[key] = turn.get(key, []) + message[key]


class Response(BlockWriter):
    """Writes the response to one request. `usage` has `input_tokens` and `output_tokens`.

    Given the `request`, it gives a call its namespace back, and a custom tool's call its free text.
    """

    def __init__(self, model: str, request: ChatRequest | None = None, *, id: str | None = None) -> None:
        super().__init__()
        request = request or ChatRequest([])
        self._tools, self._key, self._numbers = by_flat_name(request.tools), secrets.token_hex(12), count()
        self._input = CustomInput()
        self._fields = {
            "id": id or f"resp_{self._key}",
            "object": "response",
            "created_at": int(time.time()),
            "model": model,
            "tools": request.tools or [],
            "tool_choice": request.tool_choice or "auto",
            "parallel_tool_calls": request.parallel_tool_calls is not False,
        }

    def first_events(self) -> list[Json]:
        """The events that come before any delta."""
        begun = self._fields | {"status": "in_progress", "output": []}
        return [self._event(name, response=begun) for name in ("created", "in_progress")]

    def _opened(self, block: Block) -> list[Json]:
        self._input = CustomInput()
        item = self._item(block) | {"status": "in_progress"}
        if block.kind != "call":
            item["content"] = []
        added = self._event("output_item.added", output_index=block.index, item=item)
        return [added, *self._part_events(block, "added")]

    def _added(self, block: Block, text: str, is_last: bool = False) -> list[Json]:
        kind = self._type(block)
        block.pieces.append(text := self._input.feed(text, is_last) if kind == "custom_tool_call" else text)
        return [self._text_event(block, "delta", delta=text)] if text else []

    def _closed(self, block: Block) -> list[Json]:
        events, kind = self._added(block, "", is_last=True), self._type(block)
        name = {"name": self._item(block)["name"]} if kind == "function_call" else {}
        events += [self._text_event(block, "done", **{_KINDS[kind][2]: block.text}, **name)]
        events += self._part_events(block, "done")
        return [*events, self._event("output_item.done", output_index=block.index, item=self._item(block))]

    def _ended(self, message: Message, usage: Json | None) -> list[Json]:
        response = self._response(message, usage)
        return [self._event(response["status"], response=response)]

    def _response(self, message: Message, usage: Json | None) -> Json:
        return self._fields | {
            "status": "incomplete" if is_cut_off(message) else "completed",
            "incomplete_details": {"reason": "max_output_tokens"} if is_cut_off(message) else None,
            "output": [*map(self._item, self._blocks)],
            "usage": usage and _usage(usage),
        }

    def _type(self, block: Block) -> str:
        """The type of the output item that a block becomes, which is a key of `_KINDS`."""
        if block.kind != "call":
            return "message" if block.kind == "content" else "reasoning"
        tool = self._tools.get(block.call.name)
        return "custom_tool_call" if tool and tool.is_custom else "function_call"

    def _id(self, block: Block) -> str:
        return f"{_KINDS[self._type(block)][0]}_{self._key}{block.index}"

    def _item(self, block: Block) -> Json:
        kind = self._type(block)
        item: Json = {
            "type": kind,
            "id": self._id(block),
            "status": "completed" if block.is_whole else "incomplete",
        }
        if block.kind != "call":
            own: Json = {"role": "assistant"} if kind == "message" else {"summary": []}
            return {**item, **own, "content": [_content(block)]}
        item |= {"call_id": block.call.id, "name": block.call.name, _KINDS[kind][2]: block.text}
        return item | full_name(tool) if (tool := self._tools.get(block.call.name)) else item

    def _event(self, name: str, /, **fields: Any) -> Json:
        return {"type": f"response.{name}", "sequence_number": next(self._numbers), **fields}

    def _in_item(self, block: Block, name: str, /, **fields: Any) -> Json:
        """An event about a block, with the fields that tell the client which item it belongs to."""
        fields |= {} if block.kind == "call" else {"content_index": 0}
        return self._event(name, item_id=self._id(block), output_index=block.index, **fields)

    def _text_event(self, block: Block, stage: str, /, **fields: Any) -> Json:
        fields |= {"logprobs": []} if block.kind == "content" else {}
        return self._in_item(block, f"{_KINDS[self._type(block)][1]}.{stage}", **fields)

    def _part_events(self, block: Block, stage: str) -> list[Json]:
        if block.kind == "call":
            return []
        return [self._in_item(block, f"content_part.{stage}", part=_content(block))]


def _content(block: Block) -> Json:
    if block.kind == "reasoning":
        return {"type": "reasoning_text", "text": block.text}
    return {"type": "output_text", "text": block.text, "annotations": []}


def _usage(usage: Json) -> Json:
    return {
        "total_tokens": usage["input_tokens"] + usage["output_tokens"],
        "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
        "output_tokens_details": {"reasoning_tokens": 0},
    } | usage
