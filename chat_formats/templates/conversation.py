"""Renders a conversation as OpenAI's clients send it, so that nothing in it is lost."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from itertools import groupby, takewhile
from typing import Any

from chat_formats.errors import RequestError
from chat_formats.templates.errors import TemplateError
from chat_formats.templates.losses import Render, losses, text_of
from chat_formats.tools import INPUT, Json, flat_name

_TEXT_KEYS = {"text": "text", "input_text": "text", "output_text": "text", "refusal": "refusal"}


def render_whole(messages: list[Json], template: str, render: Render) -> str:
    """`render` takes messages that are in OpenAI's plainest shape, and `template` is its text."""
    knows_developer = bool(re.search(r"""['"]developer['"]""", template))
    messages = [_plain(each, f"messages[{place}]", knows_developer) for place, each in enumerate(messages)]
    faults: list[Exception] = []
    for arranged in _arrangements(messages):
        try:
            prompt = render(arranged)
            if not (loss := next(losses(arranged, prompt, render), None)):
                return prompt
            faults.append(RequestError(f"the template {loss}"))
        except (TemplateError, RequestError) as fault:
            faults.append(fault)
    raise faults[0]


def _plain(message: Json, place: str, knows_developer: bool) -> Json:
    message = _with_functions(message)
    if message.get("role") == "developer" and not knows_developer:
        message["role"] = "system"
    if isinstance(parts := message.get("content"), list):
        message["content"] = _joined([_part(part, f"{place}.content") for part in parts])
    return message


def _joined(parts: list[Json]) -> str | list[Json]:
    """Templates that read parts run their texts together, or take only the first."""
    if all(part["type"] == "text" for part in parts):
        return text_of({"content": parts})
    joined: list[Json] = []
    for is_text, run in groupby(parts, lambda part: part["type"] == "text"):
        some = [*run]
        joined += [{"type": "text", "text": _joined(some)}] if is_text else some
    return joined


def _with_functions(message: Json) -> Json:
    """The calls of custom tools, and those of the API's first version, as calls of functions."""
    message = {**message}
    if function := message.pop("function_call", None):
        message["tool_calls"] = [{"id": "legacy000", "type": "function", "function": function}]
    if message.get("role") == "function":
        message |= {"role": "tool", "tool_call_id": "legacy000"}
    if message.get("refusal") and not message.get("content"):
        message["content"] = message.pop("refusal")
    if isinstance(calls := message.get("tool_calls"), list):
        message["tool_calls"] = [*map(_as_function_call, calls)]
    return message


def _as_function_call(call: Any) -> Any:
    match call:
        case {"custom": {"name": name, "input": text, **rest}}:
            function = {"name": name, "arguments": json.dumps({INPUT: text}, ensure_ascii=False), **rest}
            return _as_function_call({"id": call.get("id"), "type": "function", "function": function})
        case {"function": {"name": name, "namespace": namespace, **rest}}:
            return {**call, "function": {"name": flat_name(name, namespace), **rest}}
    return call


def _part(part: Any, place: str) -> Json:
    if isinstance(part, str):
        return {"type": "text", "text": part}
    if not isinstance(part, dict) or not isinstance(kind := part.get("type", "text"), str):
        raise RequestError(f"{place} holds {part!r}, which is no part")
    if kind not in _TEXT_KEYS:
        return part
    if not isinstance(text := part.get(_TEXT_KEYS[kind]), str):
        raise RequestError(f"{place} has a part of type {kind!r} without its text")
    return {"type": "text", "text": text}


def _arrangements(messages: list[Json]) -> Iterator[list[Json]]:
    """The less changed come first."""
    yield from _with_instructions_moved(messages)
    if (serial := [*_one_call_a_turn(messages)]) != messages:
        yield from _with_instructions_moved(serial)


def _with_instructions_moved(messages: list[Json]) -> Iterator[list[Json]]:
    """As they are, with all instructions in one first message, and with those in the user's first."""
    yield messages
    instructions = [each for each in messages if each.get("role") in ("system", "developer")]
    others = [each for each in messages if each.get("role") not in ("system", "developer")]
    texts = [each.get("content") or "" for each in instructions]
    if not instructions or not others or not all(isinstance(text, str) for text in texts):
        return
    text = "\n\n".join(filter(None, texts))
    if len(instructions) > 1 or instructions[0] is not messages[0] or instructions[0]["role"] != "system":
        yield [{"role": "system", "content": text}, *others]
    if others[0].get("role") == "user" and isinstance(content := others[0].get("content"), str):
        yield [{**others[0], "content": f"{text}\n\n{content}"}, *others[1:]]


def _one_call_a_turn(messages: list[Json]) -> Iterator[Json]:
    """Parallel calls that all have their results, as if each had been made after the result before it."""
    place = 0
    while place < len(messages):
        message, place = messages[place], place + 1
        calls = message.get("tool_calls")
        ids = [str(it.get("id")) for it in calls if isinstance(it, dict)] if isinstance(calls, list) else []
        results = takewhile(lambda each: each.get("role") == "tool", messages[place : place + len(ids)])
        by_id = {str(result.get("tool_call_id")): result for result in results}
        if not ids or len(ids) != len(message["tool_calls"]) or sorted(ids) != sorted(by_id):
            yield message
            continue
        for id, call in zip(ids, message["tool_calls"], strict=True):
            yield {**(message if id == ids[0] else {"role": "assistant"}), "tool_calls": [call]}
            yield by_id[id]
        place += len(ids)
