"""Brings plain messages into the shape that a template reads."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import Literal

from attrs import frozen

from chat_formats.templates.render.messages import PLACE, REASONING_KEYS, reasoning_of
from chat_formats.tools import Json

NoContent = Literal["empty", "absent", "null"]
"""The ways in which a message can have no text: `"content": ""`, no such key, or `"content": None`."""


@frozen
class MessageShape:
    """The shape in which a template takes messages. `derive.inputs` finds it by trial.

    Where a field lists several forms, a message keeps its own if that is among them, and else gets the first.
    """

    arguments: tuple[type, ...] = (dict, str)
    """Whether a call's arguments may be a `dict`, a `str` of JSON, or either."""
    no_content: tuple[NoContent, ...] = ("empty", "absent")
    """How a message that has calls says that it has no text."""
    flat_calls: bool = False
    """The template looks for a call's name and arguments in the call itself, not under `function`."""
    text_in_parts: bool = False
    """Content must be a list of parts, not a string."""
    reasoning_keys: tuple[str, ...] = ()
    """The keys under which the template looks for reasoning."""
    reasoning_part: tuple[str, str] | None = None
    """If reasoning goes in a content part: the type of that part, and the key of its text."""
    reasoning_in_blocks: bool = False
    """Reasoning and text go in `{"blocks": [...]}`, as Apertus has them."""
    needs_reasoning: bool = False
    """Each message of the assistant must have reasoning, if only an empty one."""
    named_results: bool = False
    """A tool's message needs the tool's name."""

    def adapt(self, messages: Sequence[Json]) -> list[Json]:
        """Copies of plain messages in this shape."""
        adapted = [*map(dict, messages)]
        # Templates that take blocks refuse a conversation that has them in some turns only.
        in_blocks = self.reasoning_in_blocks and any(map(reasoning_of, adapted))
        names: dict[str, str] = {}
        for message in adapted:
            message.pop(PLACE, None)
            if message["role"] == "assistant":
                self._adapt_calls(message, names)
                self._adapt_reasoning(message, in_blocks)
            elif self.named_results and (name := names.get(str(message.get("tool_call_id")))):
                message.setdefault("name", name)
            if self.text_in_parts and isinstance(message.get("content"), str):
                message["content"] = [{"type": "text", "text": message["content"]}]
        return adapted

    def _adapt_calls(self, message: Json, names: dict[str, str]) -> None:
        """Changes the message in place, and records in `names` the tool's name for each call id."""
        if "tool_calls" not in message:
            return
        message["tool_calls"] = [*map(self._call, message["tool_calls"])]
        for call in message["tool_calls"]:
            names[call["id"]] = call["function"]["name"]
        if not message.get("content"):
            self._adapt_no_content(message)

    def _adapt_no_content(self, message: Json) -> None:
        form = "empty" if "content" in message else "absent"
        if form not in self.no_content:
            message.pop("content", None)
            if self.no_content[0] != "absent":
                message["content"] = "" if self.no_content[0] == "empty" else None

    def _call(self, call: Json) -> Json:
        """The call with its arguments as a dict or as text, as the template needs."""
        function = call["function"]
        if not isinstance(given := function["arguments"], self.arguments):
            arguments = json.loads(given) if isinstance(given, str) else json.dumps(given, ensure_ascii=False)
            call = {**call, "function": (function := {**function, "arguments": arguments})}
        return {**call, **function} if self.flat_calls else call

    def _adapt_reasoning(self, message: Json, in_blocks: bool) -> None:
        reasoning, text = reasoning_of(message), message.get("content") or ""
        if reasoning is not None or self.needs_reasoning:
            for key in (*REASONING_KEYS[:2], *self.reasoning_keys):
                message.setdefault(key, reasoning or "")
        if not isinstance(text, str):
            return
        if in_blocks:
            blocks = {"thoughts": reasoning, "response": text}.items()
            message["content"] = {"blocks": [{"type": kind, "text": text} for kind, text in blocks if text]}
        elif reasoning and self.reasoning_part:
            kind, key = self.reasoning_part
            answer = [{"type": "text", "text": text}] if text else []
            message["content"] = [{"type": kind, key: reasoning}, *answer]
