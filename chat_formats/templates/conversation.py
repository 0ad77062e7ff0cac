"""Renders a conversation as OpenAI's clients send it, so that nothing in it is lost."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from typing import Any

from chat_formats.errors import RequestError
from chat_formats.templates.errors import TemplateError
from chat_formats.templates.probes import CALLS, QUESTION, TEXT, Prober
from chat_formats.tools import INPUT, Json

Render = Callable[[list[Json]], str]

_TEXT_KEYS = {"text": "text", "input_text": "text", "output_text": "text", "refusal": "refusal"}
_MARK = "Zqmark"
_TELLING = 24
"""So many characters of a message are not in a prompt by chance."""


class Conversation:
    """What one template makes of roles and parts."""

    def __init__(self, prober: Prober) -> None:
        self._prober = prober
        self._knows_developer = bool(re.search(r"""['"]developer['"]""", prober.template.text))
        self._reads_parts = cache(self._probe_parts)

    def render(self, messages: list[Json], render: Render) -> str:
        """`render` takes messages that are in OpenAI's plainest shape."""
        messages = [self._plain(message, f"messages[{place}]") for place, message in enumerate(messages)]
        faults: list[Exception] = []
        for arranged in _arrangements(messages):
            try:
                prompt = render(arranged)
                _refuse_loss(arranged, prompt, render)
                return prompt
            except (TemplateError, RequestError) as fault:
                faults.append(fault)
        raise faults[0]

    def _plain(self, message: Json, place: str) -> Json:
        message = _with_functions(message)
        if message.get("role") == "developer" and not self._knows_developer:
            message["role"] = "system"
        if isinstance(parts := message.get("content"), list):
            parts = [_part(part, f"{place}.content") for part in parts]
            is_text = all(part["type"] == "text" for part in parts)
            joins = is_text and not (parts and self._reads_parts(str(message.get("role"))))
            message["content"] = "\n".join(part["text"] for part in parts) if joins else parts
        return message

    def _probe_parts(self, role: str) -> bool:
        """Whether a text in a part is written just as the text alone."""
        prober, question = self._prober, {"role": "user", "content": QUESTION}
        call, result = prober.message(CALLS), {"tool_call_id": prober.ids(CALLS)[0]}

        def written(content: object) -> str:
            own = {"role": role, "content": content}
            around: dict[str, list[Json]] = {
                "user": [own],
                "assistant": [question, own, question],
                "tool": [question, call, own | result],
            }
            return prober.conversation(around.get(role, [own, question]))

        with suppress(TemplateError):
            return written([{"type": "text", "text": TEXT}]) == written(TEXT)
        return False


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
        case {"custom": {"name": name, "input": text}}:
            arguments = json.dumps({INPUT: text}, ensure_ascii=False)
            return {
                "id": call.get("id"),
                "type": "function",
                "function": {"name": name, "arguments": arguments},
            }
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
    """As they are, with all instructions in one first message, and with those in the user's first."""
    yield messages
    instructions = [each for each in messages if each.get("role") in ("system", "developer")]
    others = [each for each in messages if each.get("role") not in ("system", "developer")]
    if not instructions or not others:
        return
    text = "\n\n".join(filter(None, map(_text, instructions)))
    if len(instructions) > 1 or instructions[0] is not messages[0] or instructions[0]["role"] != "system":
        yield [{"role": "system", "content": text}, *others]
    if others[0].get("role") == "user" and isinstance(content := others[0].get("content"), str):
        yield [{**others[0], "content": f"{text}\n\n{content}"}, *others[1:]]


def _text(message: Json) -> str:
    if isinstance(content := message.get("content"), list):
        return "\n".join(part["text"] for part in content if part["type"] == "text")
    return content if isinstance(content, str) else ""


def _refuse_loss(messages: list[Json], prompt: str, render: Render) -> None:
    """What the assistant wrote is not looked for: templates shorten its past turns on purpose."""
    for place, message in enumerate(messages):
        parts = message["content"] if isinstance(message.get("content"), list) else []
        for index, part in enumerate(parts if message.get("role") != "assistant" else ()):
            if part["type"] != "text" and not _carries(messages, place, index, prompt, render):
                raise RequestError(
                    f"the template cannot carry the {part['type']!r} part of messages[{place}]"
                )
    texts = {
        place: _text(each).strip() for place, each in enumerate(messages) if each.get("role") != "assistant"
    }
    unsure = [place for place, text in texts.items() if text and (len(text) < _TELLING or text not in prompt)]
    if not unsure:
        return
    marks = {place: f"{_MARK}{place}z" for place in unsure}
    with suppress(TemplateError):  # It reads the text itself, so it does not ignore it.
        marked = render(
            [{**each, "content": marks[n]} if n in marks else each for n, each in enumerate(messages)]
        )
        for place in (place for place, mark in marks.items() if mark not in marked):
            raise RequestError(
                f"the template leaves out messages[{place}], of role {messages[place].get('role')!r}"
            )


def _carries(messages: list[Json], place: int, index: int, prompt: str, render: Render) -> bool:
    """Whether the part changes the prompt, and not by being printed as data."""
    parts = messages[place]["content"]
    without = {**messages[place], "content": parts[:index] + parts[index + 1 :]}
    is_printed = any(f"{quote}type{quote}: {quote}{parts[index]['type']}{quote}" in prompt for quote in "'\"")
    return not is_printed and prompt != render([*messages[:place], without, *messages[place + 1 :]])
