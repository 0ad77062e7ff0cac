"""Renders a conversation so that nothing in it is lost.

Templates drop in silence what they do not know, such as a late system message or a second call. So each
prompt is checked for losses, and if it has any, the messages are rearranged and rendered again.
"""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterator
from itertools import groupby, takewhile
from typing import Any

from chat_formats.errors import RequestError
from chat_formats.templates.errors import TemplateError
from chat_formats.tools import INPUT, Json, flat_name

RenderMessages = Callable[[list[Json]], str]

_PLACEHOLDER = "Zqmark"
_DISTINCTIVE_LENGTH = 24
"""A text of this many characters does not stand in a prompt by chance."""
_TEXT_KEYS = {"text": "text", "input_text": "text", "output_text": "text", "refusal": "refusal"}
"""The types of content parts that are text, each with the key that holds the text."""


def render_conversation(messages: list[Json], template: str, render: RenderMessages) -> str:
    """The prompt for the first arrangement of the messages that the template writes without a loss.

    `template` is the template's text. If every arrangement fails, the error of the first one is raised.
    """
    knows_developer = bool(re.search(r"""['"]developer['"]""", template))
    messages = [_plain(each, f"messages[{place}]", knows_developer) for place, each in enumerate(messages)]
    faults: list[Exception] = []
    for arranged in _arrangements(messages):
        try:
            prompt = render(arranged)
            if not (loss := next(_losses(arranged, prompt, render), None)):
                return prompt
            faults.append(RequestError(f"the template {loss}"))
        except (TemplateError, RequestError) as fault:
            faults.append(fault)
    raise faults[0]


# One plain shape for all messages


def _plain(message: Json, place: str, knows_developer: bool) -> Json:
    """A copy with only function calls, a role that the template knows, and its text parts joined."""
    message = _with_functions(message)
    if message.get("role") == "developer" and not knows_developer:
        message["role"] = "system"
    if isinstance(parts := message.get("content"), list):
        message["content"] = _joined([_part(part, f"{place}.content") for part in parts])
    return message


def _joined(parts: list[Json]) -> str | list[Json]:
    """Joins adjacent text parts by line breaks, since templates run them together or take only the first."""
    if all(part["type"] == "text" for part in parts):
        return _text_of({"content": parts})
    joined: list[Json] = []
    for is_text, run in groupby(parts, lambda part: part["type"] == "text"):
        some = [*run]
        joined += [{"type": "text", "text": _joined(some)}] if is_text else some
    return joined


def _with_functions(message: Json) -> Json:
    """A copy in which custom tool calls and OpenAI's deprecated `function_call` are ordinary tool calls."""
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
    """Checks a content part, and gives every kind of text part the type `text`."""
    if isinstance(part, str):
        return {"type": "text", "text": part}
    if not isinstance(part, dict) or not isinstance(kind := part.get("type", "text"), str):
        raise RequestError(f"{place} holds {part!r}, which is no part")
    if kind not in _TEXT_KEYS:
        return part
    if not isinstance(text := part.get(_TEXT_KEYS[kind]), str):
        raise RequestError(f"{place} has a part of type {kind!r} without its text")
    return {"type": "text", "text": text}


# Arrangements to try


def _arrangements(messages: list[Json]) -> Iterator[list[Json]]:
    """The ways to arrange the messages, from the least changed to the most."""
    yield from _with_instructions_moved(messages)
    if (serial := [*_one_call_a_turn(messages)]) != messages:
        yield from _with_instructions_moved(serial)


def _with_instructions_moved(messages: list[Json]) -> Iterator[list[Json]]:
    """The messages unchanged, then with all instructions in one system message, then in the user's."""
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
    """Splits parallel calls into a turn each, as if each had been made after the result of the one before."""
    place = 0
    while place < len(messages):
        message = messages[place]
        answered = _calls_with_results(messages, place)
        if not answered:
            yield message
        for index, (call, result) in enumerate(answered):
            yield {**({"role": "assistant"} if index else message), "tool_calls": [call]}
            yield result
        place += 1 + len(answered)


def _calls_with_results(messages: list[Json], place: int) -> list[tuple[Json, Json]]:
    """Pairs each call of `messages[place]` with its result. It is empty unless all the results follow."""
    calls = messages[place].get("tool_calls")
    if not isinstance(calls, list) or not all(isinstance(call, dict) for call in calls):
        return []
    ids = [str(call.get("id")) for call in calls]
    following = messages[place + 1 : place + 1 + len(ids)]
    results = takewhile(lambda each: each.get("role") == "tool", following)
    by_id = {str(result.get("tool_call_id")): result for result in results}
    if sorted(ids) != sorted(by_id):
        return []
    return [(call, by_id[id]) for call, id in zip(calls, ids, strict=True)]


# Finding what a template has left out


def _losses(messages: list[Json], prompt: str, render: RenderMessages) -> Iterator[str]:
    """Describes each thing in the messages that the prompt lacks.

    The assistant's text is not looked for, because templates shorten its past turns on purpose.
    """
    yield from _lost_parts(messages, prompt, render)
    yield from _lost_messages_and_calls(messages, prompt, render)


def _lost_parts(messages: list[Json], prompt: str, render: RenderMessages) -> Iterator[str]:
    """A content part is lost if the prompt is the same without it, or if it was printed as raw data."""
    for place, message in enumerate(messages):
        for kind, rest in _without_each_part(message):
            try:
                without = render([*messages[:place], {**message, "content": rest}, *messages[place + 1 :]])
            except TemplateError:  # A template that fails without the part does not ignore it.
                continue
            is_printed = _times_printed_as_data(kind, without) < _times_printed_as_data(kind, prompt)
            if without == prompt or (kind != "text" and is_printed):
                what = f"{kind!r} part" if isinstance(rest, list) else f"{kind} that is the content"
                yield f"cannot carry the {what} of messages[{place}]"


def _lost_messages_and_calls(messages: list[Json], prompt: str, render: RenderMessages) -> Iterator[str]:
    """A message or a call is lost if a placeholder that takes its place does not show in the prompt."""
    placeholders = _Placeholders(prompt)
    replaced = [placeholders.put(message, f"messages[{place}]") for place, message in enumerate(messages)]
    if not placeholders.meanings:
        return
    try:
        written = render(replaced)
    except TemplateError:  # A template that fails on other text reads the text, so it does not ignore it.
        return
    yield from (f"leaves out {what}" for word, what in placeholders.meanings.items() if word not in written)


def _text_of(message: Json) -> str:
    if isinstance(content := message.get("content"), list):
        return "\n".join(part["text"] for part in content if part["type"] == "text")
    return content if isinstance(content, str) else ""


def _without_each_part(message: Json) -> Iterator[tuple[str, object]]:
    """For each part of a content that is no plain string: its type, and the content without it."""
    content = message.get("content")
    if not isinstance(content, str | list | None):
        yield type(content).__name__, ""
    elif isinstance(content, list) and message.get("role") != "assistant":
        for index, part in sorted(enumerate(content), key=lambda each: each[1]["type"] == "text"):
            if part["type"] != "text" or part["text"].strip():
                yield part["type"], content[:index] + content[index + 1 :]


def _times_printed_as_data(kind: str, prompt: str) -> int:
    """A template that does not know parts prints them as dicts. This counts those of one type."""
    return prompt.count(f"'type': '{kind}'") + prompt.count(f'"type": "{kind}"')


class _Placeholders:
    """Replaces texts and calls by unique words, and remembers in `meanings` what each word stands for."""

    def __init__(self, prompt: str) -> None:
        self._prompt = prompt
        self.meanings: dict[str, str] = {}

    def put(self, message: Json, place: str) -> Json:
        """The message with placeholders in it. A long text that is plainly in the prompt needs none."""
        if (role := message.get("role")) == "assistant":
            calls = enumerate(message.get("tool_calls") or ())
            replaced = [self._call(call, f"{place}.tool_calls[{index}]") for index, call in calls]
            return {**message, "tool_calls": replaced} if replaced else message
        text = _text_of(message).strip()
        if text and (len(text) < _DISTINCTIVE_LENGTH or text not in self._prompt):
            return {**message, "content": self._new(f"{place}, of role {role!r}")}
        return message

    def _call(self, call: Json, place: str) -> Json:
        word = self._new(place)
        return {**call, "function": {"name": word, "arguments": json.dumps({word: word})}}

    def _new(self, meaning: str) -> str:
        self.meanings[word := f"{_PLACEHOLDER}{len(self.meanings)}z"] = meaning
        return word
