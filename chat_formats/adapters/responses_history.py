"""Converts the `instructions` and the `input` of OpenAI's Responses API to chat messages."""

from __future__ import annotations

from typing import Any

from chat_formats import RequestError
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
)
from chat_formats.content import text_part
from chat_formats.tools import INPUT, SEARCH, Json, flat_name

_CONVERTED_ITEMS = ("message", "function_call", "custom_tool_call", "current_time_reminder")
"""The types of item that we convert, with their outputs. A malformed one is an error, not a placeholder."""


class History:
    """Reads a body's conversation into `messages`, and tells the catalog of each change to the tools."""

    def __init__(self, body: Json, catalog: Catalog, skip_hosted: bool, placeholders: bool) -> None:
        self._catalog, self._skip_hosted, self._placeholders = catalog, skip_hosted, placeholders
        self.messages: list[Json] = []
        self.effort = section(body, "reasoning").get("effort")
        """The effort of reasoning, which a `configuration_update` may change."""
        self.response_format = section(body, "text").get("format")
        """The form of the answer, which a `configuration_update` may change."""
        if instructions := body.get("instructions"):
            self._add({"role": "system", "content": instructions})
        given = body.get("input", [])
        items = [{"role": "user", "content": given}] if isinstance(given, str) else given
        for item, place in listed(items, "input"):
            self._add_item(item, place)

    @property
    def can_search(self) -> bool:
        """Whether the model has a search for tools that the client runs."""
        return any(tool.kind == SEARCH for tool in self._catalog.loaded())

    def _add_item(self, item: Any, place: str) -> None:
        match item:
            case {"role": str(role), "content": content}:
                self._add({"role": role, "content": self._parts(content, f"{place}.content")})
            case {"type": "function_call", "call_id": _, "name": str(name)}:
                self._add_call(item, name, item.get("arguments"))
            case {"type": "custom_tool_call", "call_id": _, "name": str(name)}:
                self._add_call(item, name, as_json({INPUT: item.get(INPUT, "")}))
            case {"type": "function_call_output" | "custom_tool_call_output", "output": output}:
                self._add_result(item, item.get("name"), self._parts(output, f"{place}.output"))
            case {"type": "reasoning"}:
                # A summary only repeats the content, where there is both.
                parts = self._parts(item.get("content") or item.get("summary") or [], place)
                if thought := "\n".join(part.get("text", "") for part in parts):
                    self._add({"role": "assistant", "reasoning_content": thought})
            case {"type": "tool_search_call" | "tool_search_output"}:
                self._add_search(item, place)
            case {"type": "additional_tools"}:
                self._catalog.define(listed(item.get("tools"), f"{place}.tools"))
            case {"type": "configuration_update"}:
                self.effort = section(item, "reasoning", place).get("effort") or self.effort
                self.response_format = section(item, "text", place).get("format") or self.response_format
                self._change_tools(section(item, "tools", place), f"{place}.tools")
            case {"type": "current_time_reminder", "current_time": str(time)}:
                self._add({"role": "user", "content": [text_part(f"The current time is {time}.")]})
            case {"type": "reasoning_deadline"}:  # It records a limit that only OpenAI's servers keep.
                pass
            case _:
                self._add_unconvertible(item, place)

    def _add_unconvertible(self, item: Any, place: str) -> None:
        """Skips or refuses an item that has no conversion, or adds a placeholder for it."""
        if not isinstance(item, dict):
            raise unsupported(item, place)
        kind = item.get("type") or ("item_reference" if "id" in item and "role" not in item else "message")
        if kind == "item_reference":
            raise RequestError(
                f"{place} is an item_reference, to what a server has stored: set `store: false` in the"
                " client, which then sends the item itself"
            )
        if kind == "compaction_trigger":
            raise RequestError(f"{place} is a compaction_trigger, but only a model's reply can be asked for")
        call = str(kind).removesuffix("_output")
        if call in _CONVERTED_ITEMS:
            raise unsupported(item, place)
        if not (call.endswith("_call") or call.startswith(("mcp_", "program"))):
            self._add({"role": "user", "content": [placeholder(item, place, self._placeholders)]})
        elif not self._skip_hosted:
            raise hosted(kind, place)

    def _add_call(self, item: Json, name: str, arguments: object) -> None:
        name = flat_name(name, item.get("namespace"))
        self._add({"role": "assistant", "tool_calls": [tool_call(item.get("call_id"), name, arguments)]})
        self._catalog.load([name])

    def _add_result(self, item: Json, name: object, parts: list[Json]) -> None:
        result: Json = {"role": "tool"}
        if id := item.get("call_id"):
            result["tool_call_id"] = id
        elif name:
            result["name"] = flat_name(str(name), item.get("namespace"))
        self._add({**result, "content": parts})

    def _add_search(self, item: Json, place: str) -> None:
        """Adds a search for tools, or its result. A hosted one leaves no message, but still loads tools."""
        if execution := item.get("execution"):
            is_run_by_client = execution == "client"
        else:  # A hosted search has no `call_id`, since the client does not answer it.
            is_run_by_client = bool(item.get("call_id")) or self.can_search
        if not is_run_by_client and not self._skip_hosted:
            raise hosted(item["type"], place)
        if item["type"] == "tool_search_output":
            names = self._catalog.load_found(listed(item.get("tools"), f"{place}.tools"))
            if is_run_by_client:
                self._add_result(item, SEARCH, [*map(found_tool, names)] or [text_part("Found no tools.")])
        elif is_run_by_client:
            arguments = item.get("arguments") or {}
            self._add_call(item, SEARCH, arguments if isinstance(arguments, str) else as_json(arguments))

    def _change_tools(self, update: Json, place: str) -> None:
        catalog = self._catalog
        if update.get("replace") is not None:
            catalog.remove_all()
        for reference, where in listed(update.get("remove") or [], f"{place}.remove"):
            catalog.remove(catalog.referred_to(reference, where))
        for key in ("replace", "add"):
            for entry, where in listed(update.get(key) or [], f"{place}.{key}"):
                match entry:
                    case {"definition": definition}:
                        catalog.define([(definition, f"{where}.definition")])
                    case {"reference": reference}:
                        catalog.restore(catalog.referred_to(reference, f"{where}.reference"))
                    case _:
                        raise RequestError(f"{where} must be an object with a definition or a reference")

    def _parts(self, content: object, place: str) -> list[Json]:
        if isinstance(content, str):
            return [text_part(content)]
        return [self._part(*each) for each in listed(content, place)]

    def _part(self, part: Any, place: str) -> Json:
        match part:
            case {"text": str(text)} | {"refusal": str(text)}:
                return text_part(text)
            case {"type": "input_image", "image_url": str(url)}:
                return {"type": "image_url", "image_url": {"url": url}}
            case {"type": str(kind)} if kind.endswith(("text", "refusal")):
                raise unsupported(part, place)
        return placeholder(part, place, self._placeholders)

    def _add(self, message: Json) -> None:
        """Appends a message. Items of the assistant that follow each other are merged into one turn."""
        if not self.messages or not self.messages[-1]["role"] == message["role"] == "assistant":
            self.messages.append(message)
            return
        turn = self.messages[-1]
        if thought := message.get("reasoning_content"):
            turn["reasoning_content"] = paragraphs(turn.get("reasoning_content"), thought)
        for key in ("content", "tool_calls"):
            if key in message:
                turn.setdefault(key, []).extend(message[key])
