"""Reads requests and writes responses of OpenAI's Responses API, as plain dicts."""

from __future__ import annotations

import secrets
import time
from itertools import count
from typing import Any, NamedTuple

from chat_formats import Message
from chat_formats.adapters.catalog import Catalog, by_flat_name, full_name
from chat_formats.adapters.protocol import (
    ChatRequest,
    check_fields,
    plain_body,
    section,
    stop_strings,
    template_variables,
    token_limit,
)
from chat_formats.adapters.responses_history import History
from chat_formats.adapters.writing import Block, BlockWriter, CustomInput, decoded_arguments, is_cut_off
from chat_formats.tools import INPUT, SEARCH, Json, json_copy

__all__ = ["Response", "read_request"]


class _ItemType(NamedTuple):
    id_prefix: str
    text_event: str | None
    """What the events that stream the item's text are called, if it has any."""
    text_key: str


_ITEM_TYPES = {
    "reasoning": _ItemType("rs", "reasoning_text", "text"),
    "message": _ItemType("msg", "output_text", "text"),
    "function_call": _ItemType("fc", "function_call_arguments", "arguments"),
    "custom_tool_call": _ItemType("ctc", "custom_tool_call_input", INPUT),
    "tool_search_call": _ItemType("tsc", None, "arguments"),
}

_CALL_TYPES = {"function": "function_call", "custom": "custom_tool_call", SEARCH: "tool_search_call"}
"""The type of item for a call to each kind of tool."""


def read_request(body: Any, *, skip_hosted: bool = False, placeholders: bool = False) -> ChatRequest:
    """Reads the body of `POST /v1/responses`.

    A hosted tool, such as a web search, is an error. With `skip_hosted` it is left out instead. With
    `placeholders`, a part that the model cannot be given, such as a file, becomes a short text.
    """
    body = plain_body(body)
    check_fields(body, skip_hosted)
    catalog = Catalog(body.get("tools", []), skip_hosted)
    history = History(body, catalog, skip_hosted, placeholders)
    choice = catalog.choose(body.get("tool_choice"))
    reasoning = section(body, "reasoning")
    summary = reasoning.get("summary") or reasoning.get("generate_summary")
    only_warms_cache = section(body, "prompt_cache_options").get("prewarm")
    return ChatRequest(
        history.messages,
        catalog.tools(can_search=history.can_search),
        tool_choice=choice,
        parallel_tool_calls=body.get("parallel_tool_calls"),
        response_format=history.response_format,
        variables=template_variables(body, history.effort),
        max_tokens=0 if only_warms_cache else token_limit(body, "max_output_tokens"),
        stop=stop_strings(body, "stop"),
        placeholders=placeholders,
        reasoning_display="text" if summary in (None, "none") else "summary",
    )


class Response(BlockWriter):
    """Writes the response to one request. `usage` has `input_tokens` and `output_tokens`.

    Given the `request`, it gives a call its namespace back, and a custom tool's call its free text. It then
    also writes a search for tools as a `tool_search_call`, and the reasoning as a summary if that was asked.
    """

    def __init__(self, model: str, request: ChatRequest | None = None, *, id: str | None = None) -> None:
        super().__init__()
        request = request or ChatRequest([])
        self._tools = by_flat_name(json_copy([*(request.tools or ())], "tools"))
        self._key, self._numbers = secrets.token_hex(12), count()
        self._has_summary = request.reasoning_display == "summary"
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
        return [self._event("created", response=self._unfinished("in_progress")), self.progress_event()]

    def progress_event(self) -> Json:
        """An event that adds nothing. A client such as Codex gives up on a stream that has none for long."""
        return self._event("in_progress", response=self._unfinished("in_progress"))

    def error_events(self, message: str, code: str = "server_error") -> list[Json]:
        """The events that end a stream which cannot go on. Some clients read only one of the two."""
        error = {"code": code, "message": message}
        event = self._event("error", **error, param=None, error=error) | {"type": "error"}
        return [event, self._event("failed", response=self._unfinished("failed") | {"error": error})]

    def _unfinished(self, status: str) -> Json:
        return self._fields | {"status": status, "output": [*map(self._item, self._blocks)]}

    def _opened(self, block: Block) -> list[Json]:
        self._input = CustomInput()
        item = self._item(block) | {"status": "in_progress"}
        if block.kind != "call":
            item |= {key: [] for key in ("content", "summary") if key in item}
        added = self._event("output_item.added", output_index=block.index, item=item)
        return [added, *self._part_events(block, "added")]

    def _added(self, block: Block, text: str, is_last: bool = False) -> list[Json]:
        if self._type(block) == "custom_tool_call":
            text = self._input.feed(text, is_last)
        block.pieces.append(text)
        return self._text_events(block, "delta", delta=text) if text else []

    def _closed(self, block: Block) -> list[Json]:
        events, kind = self._added(block, "", is_last=True), self._type(block)
        name = {"name": self._item(block)["name"]} if kind == "function_call" else {}
        events += self._text_events(block, "done", **{_ITEM_TYPES[kind].text_key: block.text}, **name)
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
        """The type of the output item that a block becomes, which is a key of `_ITEM_TYPES`."""
        if block.kind != "call":
            return "message" if block.kind == "content" else "reasoning"
        tool = self._tools.get(block.call.name)
        return _CALL_TYPES[tool.kind if tool else "function"]

    def _id(self, block: Block) -> str:
        return f"{_ITEM_TYPES[self._type(block)].id_prefix}_{self._key}{block.index}"

    def _item(self, block: Block) -> Json:
        kind = self._type(block)
        item: Json = {
            "type": kind,
            "id": self._id(block),
            "status": "completed" if block.is_whole else "incomplete",
        }
        if block.kind == "content":
            return {**item, "role": "assistant", "content": [_content(block)]}
        if block.kind == "reasoning":
            summary = [_summary(block)] if self._has_summary else []
            return {**item, "summary": summary, "content": [_content(block)]}
        if kind == "tool_search_call":
            arguments = decoded_arguments(block.text) if block.is_whole else block.text or {}
            return {**item, "call_id": block.call.id, "execution": "client", "arguments": arguments}
        item |= {"call_id": block.call.id, "name": block.call.name, _ITEM_TYPES[kind].text_key: block.text}
        return item | full_name(tool) if (tool := self._tools.get(block.call.name)) else item

    def _event(self, name: str, /, **fields: Any) -> Json:
        return {"type": f"response.{name}", "sequence_number": next(self._numbers), **fields}

    def _in_item(self, block: Block, name: str, /, **fields: Any) -> Json:
        """An event about a block, with the fields that tell the client which item it belongs to."""
        return self._event(name, item_id=self._id(block), output_index=block.index, **fields)

    def _text_events(self, block: Block, stage: str, /, **fields: Any) -> list[Json]:
        if not (name := _ITEM_TYPES[self._type(block)].text_event):
            return []
        own: Json = {} if block.kind == "call" else {"content_index": 0}
        own |= {"logprobs": []} if block.kind == "content" else {}
        events = [self._in_item(block, f"{name}.{stage}", **fields, **own)]
        if block.kind == "reasoning" and self._has_summary:
            events += [self._in_item(block, f"reasoning_summary_text.{stage}", summary_index=0, **fields)]
        return events

    def _part_events(self, block: Block, stage: str) -> list[Json]:
        if block.kind == "call":
            return []
        events = [self._in_item(block, f"content_part.{stage}", content_index=0, part=_content(block))]
        if block.kind == "reasoning" and self._has_summary:
            cut = {"status": "incomplete"} if stage == "done" and not block.is_whole else {}
            name = f"reasoning_summary_part.{stage}"
            events += [self._in_item(block, name, summary_index=0, part=_summary(block), **cut)]
        return events


def _summary(block: Block) -> Json:
    return {"type": "summary_text", "text": block.text}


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
