"""Converts the `system` and the `messages` of Anthropic's Messages API to messages in OpenAI's shape."""

from __future__ import annotations

from typing import Any

from chat_formats.adapters.catalog import Catalog
from chat_formats.adapters.protocol import (
    as_json,
    found_tool,
    hosted,
    listed,
    paragraphs,
    placeholder,
    section,
    tool_call,
    unsupported,
    without_billing_line,
)
from chat_formats.adapters.signatures import carried_by
from chat_formats.content import text_part
from chat_formats.tools import Json

_CONVERTED_BLOCKS = ("text", "thinking", "tool_use", "tool_result", "tool_addition", "tool_removal")
"""The types of block that we convert. A malformed one is an error, and never becomes a placeholder."""


class History:
    """Reads a body's conversation into `messages`, and tells the catalog of each change to the tools."""

    def __init__(self, body: Json, catalog: Catalog, skip_hosted: bool, placeholders: bool) -> None:
        self._catalog, self._skip_hosted, self._placeholders = catalog, skip_hosted, placeholders
        self._running: set[str] = set()  # The ids of the calls that may get further results.
        self.messages: list[Json] = []
        self.effort = section(body, "output_config").get("effort")
        """The effort of reasoning, which a system message may change."""
        self._add_turn("system", body.get("system") or [], "system")
        given = [*listed(body.get("messages"), "messages")]
        for message, place in given:
            if not isinstance(message, dict) or not isinstance(message.get("role"), str):
                raise unsupported(message, place)
        last_user = max((index for index, (it, _) in enumerate(given) if it["role"] == "user"), default=0)
        for index, (message, place) in enumerate(given):
            role, content = message["role"], message.get("content")
            if role == "system":
                self.effort = section(message, "output_config", place).get("effort") or self.effort
                content = content or []
            has_expired = index < last_user and message.get("clear_at") == "next_user_message"
            self._add_turn(role, content, f"{place}.content", has_expired)

    def _add_turn(self, role: str, content: object, place: str, has_expired: bool = False) -> None:
        """Adds one of Anthropic's messages. Its tool results come first, each as a message of its own."""
        turn: Json = {"role": role, "content": []}
        last = self.messages[-1] if self.messages else None
        if isinstance(content, str):
            turn["content"].append(text_part(content))
        else:
            for block, where in listed(content, place):
                self._add_block(turn, block, where)
        if role == "system":
            turn["content"] = [] if has_expired else _without_billing_line(turn["content"])
        # A message that held only results, or only changes to the tools, adds no turn. One sent empty does.
        is_used_up = role == "system" or (bool(self.messages) and self.messages[-1] is not last)
        if turn["content"] or "tool_calls" in turn or not is_used_up:
            self.messages.append(turn)

    def _add_block(self, turn: Json, block: Any, place: str) -> None:
        match block:
            case {"type": "text", "text": str(text)}:
                turn["content"].append(text_part(text))
            case {"type": "tool_use", "id": id, "name": str(name), "input": arguments}:
                turn.setdefault("tool_calls", []).append(tool_call(id, name, as_json(arguments)))
                self._catalog.load([name])
            case {"type": "tool_result", "tool_use_id": str()}:
                self._add_result(turn, block, place)
            case {"type": "thinking", "thinking": str(text)}:
                thought = text or carried_by(block.get("signature"))
                turn["reasoning_content"] = paragraphs(turn.get("reasoning_content"), thought)
            case {"type": "redacted_thinking" | "fallback"}:  # They mean something only to Anthropic.
                pass
            case {"type": "compaction"}:
                self._add_summary(block, place)
            case {"type": "tool_addition" | "tool_removal"}:
                self._change_tools(block, place)
            case {"type": str(kind)} if kind.endswith(("_tool_use", "_tool_result", "_tool_listing")):
                if not self._skip_hosted:
                    raise hosted(kind, place)
                self._catalog.load(_found_by_hosted_search(block))
            case _:
                turn["content"] += self._parts_of(block, place)

    def _add_result(self, turn: Json, block: Json, place: str) -> None:
        id, status = block["tool_use_id"], block.get("status")
        parts = self._parts(block.get("content") or [], f"{place}.content")
        if block.get("is_error") or status == "failed":
            parts.insert(0, text_part("Error:"))
        elif status == "running":
            parts.insert(0, text_part("Still running:"))
        if id in self._running:  # A template takes one result for a call, so a later one is the user's text.
            turn["content"] += [text_part(f"A further result of the call {id}:"), *parts]
        else:
            self.messages.append({"role": "tool", "tool_call_id": id, "content": parts})
        if status == "running":
            self._running.add(id)
        else:
            self._running.discard(id)

    def _add_summary(self, block: Json, place: str) -> None:
        """Replaces the turns so far by a compaction's summary. A compaction that failed has none."""
        if summary := block.get("content"):
            parts = [text_part("A summary of the conversation so far:"), *self._parts(summary, place)]
            instructions = [each for each in self.messages if each["role"] == "system"]
            self.messages[:] = [*instructions, {"role": "user", "content": parts}]
        for change, where in listed(block.get("tool_changes") or [], f"{place}.tool_changes"):
            self._change_tools(change, where)

    def _change_tools(self, change: Any, place: str) -> None:
        match change:
            case {"type": "tool_addition", "tool": {"definition": definition}}:
                self._catalog.define([(definition, f"{place}.tool.definition")])
            case {"type": "tool_addition", "tool": {"type": "tool_reference", "name": str(name)}}:
                self._catalog.restore([name])
            case {"type": "tool_removal", "tool": {"type": "tool_reference", "name": str(name)}}:
                self._catalog.remove([name])
            case {"tool": {"type": "mcp_tool_reference" | "mcp_toolset_reference" as kind}}:
                if not self._skip_hosted:
                    raise hosted(kind, f"{place}.tool")
            case _:
                raise unsupported(change, place)

    def _parts(self, content: object, place: str) -> list[Json]:
        if isinstance(content, str):
            return [text_part(content)]
        return [part for each in listed(content, place) for part in self._parts_of(*each)]

    def _parts_of(self, block: Any, place: str) -> list[Json]:
        """Converts a block that is content, such as a document or an image, to OpenAI's content parts."""
        match block:
            case {"type": "text", "text": str(text)}:
                return [text_part(text)]
            case {"type": "document", "source": {"type": "text", "data": body} | {"content": body}}:
                return _labels(block, "title", "context") + self._parts(body, f"{place}.source")
            case {"type": "search_result", "content": body}:
                return _labels(block, "title", "source") + self._parts(body, f"{place}.content")
            case {"type": "image", "source": {"url": url}}:
                return [{"type": "image_url", "image_url": {"url": url}}]
            case {"type": "image", "source": {"media_type": kind, "data": data}}:
                return [{"type": "image_url", "image_url": {"url": f"data:{kind};base64,{data}"}}]
            case {"type": "tool_reference", "tool_name": str(name)}:
                self._catalog.restore([name])
                return [found_tool(name)]
            case {"type": "browser_state"}:
                state = {key: block[key] for key in ("tabs", "state_changes") if key in block}
                return [text_part(f"The browser: {as_json(state)}")]
            case {"type": kind} if kind in _CONVERTED_BLOCKS:
                raise unsupported(block, place)
        return [placeholder(block, place, self._placeholders)]


def _labels(block: Json, *keys: str) -> list[Json]:
    return [text_part(f"{key.title()}: {block[key]}") for key in keys if block.get(key)]


def _without_billing_line(parts: list[Json]) -> list[Json]:
    kept = (text_part(without_billing_line(it["text"])) if it["type"] == "text" else it for it in parts)
    return [part for part in kept if part.get("text") != ""]


def _found_by_hosted_search(block: Json) -> list[str]:
    match block:
        case {"content": {"tool_references": list(references)}}:
            return [str(each.get("tool_name")) for each in references if isinstance(each, dict)]
    return []
