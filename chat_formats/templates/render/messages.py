"""Checks a conversation, and gives all its messages one plain shape.

A plain message has a `role`, a `content` that is a text unless it holds more than text, and no null fields.
Its reasoning is a field. Its `tool_calls`, if any, are functions whose arguments are an object or JSON text.
"""

from __future__ import annotations

import json
from collections.abc import Iterable
from itertools import groupby
from reprlib import repr as brief
from typing import Any

from chat_formats.content import text_part
from chat_formats.errors import RequestError
from chat_formats.messages import Message
from chat_formats.tools import INPUT, Json, flat_name, json_copy, plain_tool

INSTRUCTIONS = ("system", "developer")
"""The roles of the operator's messages."""

REASONING_KEYS = ("reasoning_content", "thinking", "reasoning")
"""The keys under which a caller's message may hold its reasoning."""

PLACE = "\0place"
"""The key of a message's index in the caller's list, which errors name. No template sees it."""

_TEXT_KEYS = {"text": "text", "input_text": "text", "output_text": "text", "refusal": "refusal"}
"""The types of content parts that are text, each with the key that holds the text."""
_REASONING_PARTS = ("thinking", "think", "reasoning")
"""The types of content parts in which some clients send reasoning."""


def objects(given: object, name: str, first: int = 0) -> list[Json]:
    """Copies messages or tools as plain JSON, so that a template can reach none of their methods."""
    if isinstance(given, str | bytes | dict) or not isinstance(given, Iterable):
        raise RequestError(f"{name} must be a list, not {type(given).__name__}")
    copies: list[Any] = json_copy([*given], name, _as_json)
    for place, copy in enumerate(copies, first):
        if not isinstance(copy, dict):
            raise RequestError(f"{name}[{place}] must be an object, not {brief(copy)}")
    return copies


def _as_json(value: Any) -> Any:
    if isinstance(value, Message) and (value.unfinished_call or value.unparsed):
        # What the model is told next is about the call that broke, so it must see that call.
        call = value.unfinished_call
        broken = " ".join([call.name, call.arguments, value.unparsed] if call else [value.unparsed])
        return value.to_openai() | {"content": joined(value.content, broken.strip())}
    return value.to_openai() if hasattr(value, "to_openai") else plain_tool(value)


def plain_messages(given: object, reads_json: bool, first: int = 0) -> list[Json]:
    """`reads_json` says that arguments must be objects, for a template that looks inside them.

    `first` is the index, in its conversation, of the first that is given.
    """
    if not (messages := objects(given, "messages", first)) and not first:
        raise RequestError("messages is empty")
    return [_plain(message, place, reads_json) for place, message in enumerate(messages, first)]


def _plain(given: Json, place: int, reads_json: bool) -> Json:
    message = {key: value for key, value in given.items() if value is not None}
    message[PLACE] = place
    if not isinstance(role := message.get("role"), str):
        raise RequestError(f"messages[{place}] needs a role, which is a string")
    if role == "function":  # This and `function_call` are from OpenAI's first API for calls.
        message["role"] = "tool"
    if function := message.pop("function_call", None):
        message.setdefault("tool_calls", [{"type": "function", "function": function}])
    if message.get("refusal") and not message.get("content"):
        message["content"] = message.pop("refusal")
    if isinstance(parts := message.get("content"), list):
        parts = [_part(part, place) for part in parts]
        if role == "assistant" and (thoughts := [it for it in parts if it["type"] in _REASONING_PARTS]):
            parts = [it for it in parts if it["type"] not in _REASONING_PARTS]
            message["reasoning_content"] = reasoning_of(message) or _reasoning_in(thoughts, place)
        message["content"] = _with_texts_joined(parts)
    if calls := message.get("tool_calls"):
        if role != "assistant":
            raise RequestError(f"messages[{place}] has calls, but its role is {role!r} and not 'assistant'")
        if not isinstance(calls, list):
            raise RequestError(f"messages[{place}].tool_calls must be a list, not {type(calls).__name__}")
        message["tool_calls"] = [_call(call, place, index, reads_json) for index, call in enumerate(calls)]
    else:
        message.pop("tool_calls", None)  # Many templates take even an empty list for calls.
        message.setdefault("content", "")
    return message


def _call(call: Any, place: int, index: int, reads_json: bool) -> Json:
    """A call of a function. A custom tool is a function of one text."""
    function = call.get("function") if isinstance(call, dict) else None
    if not isinstance(function, dict):
        match call:
            case {"custom": {"input": text, **function}}:
                function["arguments"] = json.dumps({INPUT: text}, ensure_ascii=False)
            case {"name": _}:
                function = {key: call[key] for key in ("name", "arguments", "namespace") if key in call}
            case _:
                raise RequestError(
                    f"messages[{place}].tool_calls[{index}] is {brief(call)}, which is no call"
                )
        call = {"id": call.get("id"), "type": "function", "function": function}
    if not isinstance(name := function.get("name"), str):
        raise RequestError(f"messages[{place}].tool_calls[{index}] needs a name, which is a string")
    function["name"] = flat_name(name, function.pop("namespace", None))
    function["arguments"] = _arguments(function.get("arguments") or {}, reads_json)
    return dict(call)


def _arguments(given: Any, reads_json: bool) -> Json | str:
    """Where an object is needed, anything else becomes its one value, so that the model sees its fault."""
    if isinstance(given, dict):
        return given
    text = given if isinstance(given, str) else json.dumps(given, ensure_ascii=False)
    if not reads_json:
        return text
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        value = None
    return value if isinstance(value, dict) else {"invalid_arguments": text}


def _part(part: Any, place: int) -> Json:
    """Checks a content part, and gives every kind of text part the type `text`."""
    if isinstance(part, str):
        return text_part(part)
    if not isinstance(part, dict) or not isinstance(kind := part.get("type", "text"), str):
        raise RequestError(f"messages[{place}].content holds {brief(part)}, which is no part")
    if kind not in _TEXT_KEYS:
        return part
    if not isinstance(text := part.get(_TEXT_KEYS[kind]), str):
        raise RequestError(f"messages[{place}].content has a part of type {kind!r} without its text")
    return text_part(text)


def _reasoning_in(parts: list[Json], place: int) -> str:
    """A part has its text under its type's name or under `text`. Mistral's has a list of parts there."""
    texts = []
    for part in parts:
        held = part.get(part["type"]) or part.get("text") or []
        inner = [_part(each, place) for each in (held if isinstance(held, list) else [held])]
        texts.append("".join(each["text"] for each in inner if each["type"] == "text"))
    return "\n\n".join(filter(None, texts))


def reasoning_of(message: Json) -> Any:
    for key in REASONING_KEYS:
        if key in message:
            return message[key]
    return None


def result_as_users(result: Json) -> Json:
    label = f"Result of {result.get('name') or 'a tool'}:"
    kept = {key: value for key, value in result.items() if key not in ("name", "tool_call_id")}
    return kept | {"role": "user", "content": joined(label, result["content"])}


def with_parts(message: Json, parts: list[Json]) -> Json:
    return {**message, "content": _with_texts_joined(parts)}


def _with_texts_joined(parts: list[Json], separator: str = "\n") -> str | list[Json]:
    """Joins adjacent text parts, since templates run them together or take only the first."""
    merged: list[Json] = []
    for is_text, run in groupby(parts, lambda part: part["type"] == "text"):
        some = [*run]
        merged += [text_part(separator.join(part["text"] for part in some))] if is_text else some
    return merged if any(part["type"] != "text" for part in merged) else "".join(it["text"] for it in merged)


def joined(*contents: object) -> str | list[Json]:
    """The contents as one, with a blank line between two texts."""
    return _with_texts_joined([part for content in contents for part in _parts_of(content)], "\n\n")


def _parts_of(content: object) -> list[Json]:
    if content is None or content == "":
        return []
    if isinstance(content, list):
        return content
    return [text_part(content if isinstance(content, str) else json.dumps(content, ensure_ascii=False))]


def with_instruction(messages: list[Json], text: str) -> list[Json]:
    """Adds a text to the first message, where it stays as the conversation grows.

    A system message is not made for it, since that would take the place of the template's own.
    """
    if not text:
        return messages
    first, *rest = messages
    if first["role"] in (*INSTRUCTIONS, "user"):
        return [{**first, "content": joined(first["content"], text)}, *rest]
    return [{"role": "system", "content": text}, *messages]
