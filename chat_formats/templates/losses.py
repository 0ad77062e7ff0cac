"""Finds what a template has left out of a prompt, by rendering the conversation with one thing changed."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator
from contextlib import suppress

from chat_formats.templates.errors import TemplateError
from chat_formats.tools import Json

Render = Callable[[list[Json]], str]

_MARK = "Zqmark"
_TELLING = 24
"""So many characters of a message are not in a prompt by chance."""


def losses(messages: list[Json], prompt: str, render: Render) -> Iterator[str]:
    """The assistant's text is not looked for: templates shorten its past turns on purpose."""
    for place, message in enumerate(messages):
        for kind, rest in _pieces(message):
            with suppress(TemplateError):  # It misses the piece, so it does not ignore it.
                without = render([*messages[:place], {**message, "content": rest}, *messages[place + 1 :]])
                if without == prompt or (kind != "text" and _printed(kind, without) < _printed(kind, prompt)):
                    what = f"{kind!r} part" if isinstance(rest, list) else f"{kind} that is the content"
                    yield f"cannot carry the {what} of messages[{place}]"
    marks = _Marks(prompt)
    marked = [marks.put(message, f"messages[{place}]") for place, message in enumerate(messages)]
    if marks.meanings:
        with suppress(TemplateError):  # It reads the text itself, so it does not ignore it.
            written = render(marked)
            yield from (f"leaves out {what}" for mark, what in marks.meanings.items() if mark not in written)


def text_of(message: Json) -> str:
    if isinstance(content := message.get("content"), list):
        return "\n".join(part["text"] for part in content if part["type"] == "text")
    return content if isinstance(content, str) else ""


def _pieces(message: Json) -> Iterator[tuple[str, object]]:
    """The type of each piece of a content that is no plain text, and the content without it."""
    content = message.get("content")
    if not isinstance(content, str | list | None):
        yield type(content).__name__, ""
    elif isinstance(content, list) and message.get("role") != "assistant":
        for index, part in sorted(enumerate(content), key=lambda each: each[1]["type"] == "text"):
            if part["type"] != "text" or part["text"].strip():
                yield part["type"], content[:index] + content[index + 1 :]


def _printed(kind: str, prompt: str) -> int:
    """A template that does not know parts prints them as data."""
    return prompt.count(f"'type': '{kind}'") + prompt.count(f'"type": "{kind}"')


class _Marks:
    """Words that no template writes by itself, in the place of what may be missing from a prompt."""

    def __init__(self, prompt: str) -> None:
        self._prompt = prompt
        self.meanings: dict[str, str] = {}

    def put(self, message: Json, place: str) -> Json:
        if (role := message.get("role")) == "assistant":
            calls = enumerate(message.get("tool_calls") or ())
            marked = [self._call(call, f"{place}.tool_calls[{index}]") for index, call in calls]
            return {**message, "tool_calls": marked} if marked else message
        text = text_of(message).strip()
        if text and (len(text) < _TELLING or text not in self._prompt):
            return {**message, "content": self._new(f"{place}, of role {role!r}")}
        return message

    def _call(self, call: Json, place: str) -> Json:
        mark = self._new(place)
        return {**call, "function": {"name": mark, "arguments": json.dumps({mark: mark})}}

    def _new(self, meaning: str) -> str:
        self.meanings[mark := f"{_MARK}{len(self.meanings)}z"] = meaning
        return mark
