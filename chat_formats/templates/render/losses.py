"""Finds what a template has left out of a prompt, which many do in silence with what they do not know.

The assistant's text is not looked for, because templates shorten its past turns on purpose. The check takes
a few more renderings at most, however long the conversation is, unless it finds a loss.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import starmap
from json.encoder import encode_basestring

from chat_formats.content import text_part
from chat_formats.templates.errors import TemplateError
from chat_formats.templates.render.messages import PLACE, reasoning_of
from chat_formats.tools import Json

RenderMessages = Callable[[list[Json]], str]
_Part = tuple[int, int]
"""The index of a message, and of a part of its content."""

_NUMBER = re.compile("[0-9]+")
_STAND_IN = re.compile(r"Zqstandin\d+z")
_DISTINCTIVE_LENGTH = 24
"""A text of this many characters does not stand in a prompt by chance."""


def losses(
    messages: list[Json], prompt: str, render: RenderMessages, sketch: RenderMessages
) -> Iterator[str]:
    """Describes each thing in the messages that the prompt lacks.

    `render` gave the prompt. `sketch` renders messages in the same way, but may save time on all else.
    """
    yield from _lost_parts(messages, prompt, render)
    if not is_plainly_whole(messages, prompt):
        yield from _lost_texts_and_calls(messages, prompt, render, sketch)


def _attempt(render: RenderMessages, messages: list[Json]) -> str | None:
    try:
        return render(messages)
    except TemplateError:
        return None


def _place(message: Json) -> str:
    return f"messages[{message[PLACE]}]" if PLACE in message else "a message that was added"


# Texts and calls


def is_plainly_whole(messages: list[Json], prompt: str, shortest: int = _DISTINCTIVE_LENGTH) -> bool:
    """Whether each message has a distinctive text that stands in the prompt, after that of the one before."""
    at = 0
    is_escaped: dict[str, bool] = {}  # By role: whether the template writes its texts as JSON strings.
    for message in messages:
        if (text := _evidence(message)) is None:
            continue
        if len(text) < shortest:
            return False
        if (role := message["role"]) not in is_escaped and (escaped := _escaped(text)) != text:
            end = prompt.find(escaped, at)
            is_escaped[role] = end >= 0 and prompt.find(text, at, end) < 0
        spelled = _escaped(text) if is_escaped.get(role) else text
        if (found := prompt.find(spelled, at)) < 0:
            return False
        at = found + len(spelled)
    return True


def _escaped(text: str) -> str:
    return encode_basestring(text)[1:-1]


def _evidence(message: Json) -> str | None:
    """A text that is in the prompt only if the message is.

    It is empty if the message has no such text, and `None` if there is nothing to look for.
    """
    content = message.get("content", "")
    if message["role"] != "assistant":
        return (content.strip() or None) if isinstance(content, str) else ""
    match message.get("tool_calls"):
        case None:
            return None
        case [{"function": {"arguments": arguments}}]:
            values = [arguments] if isinstance(arguments, str) else arguments.values()
            text = max((it for it in values if isinstance(it, str)), key=len, default="").strip()
            return "" if text in str(content) or text in str(reasoning_of(message)) else text
    return ""  # One of several calls may repeat what another holds.


def _lost_texts_and_calls(
    messages: list[Json], prompt: str, render: RenderMessages, sketch: RenderMessages
) -> Iterator[str]:
    """A text or a call is lost if a word that takes its place does not show in the prompt."""
    stand_ins = _StandIns()
    replaced = [*starmap(stand_ins.put, enumerate(messages))]
    # A template that fails on other text reads the text, so it does not ignore it.
    if (written := _attempt(sketch, replaced)) is None:
        return
    shown = set(_STAND_IN.findall(written))
    for word, (place, loss) in stand_ins.meanings.items():
        if word not in shown and not _is_written_as_it_is(messages, place, prompt, render):
            yield loss.format(place=_place(messages[place]), role=messages[place]["role"])


def _is_written_as_it_is(messages: list[Json], place: int, prompt: str, render: RenderMessages) -> bool:
    """Whether a message's real content reaches the prompt, although its stand-in did not.

    A template may write only certain texts or keys, so the test is whether the prompt changes without it.
    """
    content = messages[place].get("content")
    may_be = isinstance(content, dict) or (isinstance(content, str) and content.strip() in prompt)
    is_given = messages[place]["role"] != "assistant"
    return may_be and is_given and _attempt(render, _without(messages, [(place, 0)])) != prompt


class _StandIns:
    """Replaces texts and calls by numbered words."""

    def __init__(self) -> None:
        self.meanings: dict[str, tuple[int, str]] = {}
        """For each word: the index of its message, and what to say if it is missing."""

    def put(self, place: int, message: Json) -> Json:
        if message["role"] == "assistant":
            calls = [self._call(place, *each) for each in enumerate(message.get("tool_calls", ()))]
            return {**message, "tool_calls": calls} if calls else message
        match message["content"]:
            case str(text) if text.strip():
                return {**message, "content": self._new(place, "leaves out {place}, of role {role!r}")}
            case dict(data):
                word = self._new(place, "cannot carry the dict that is the content of {place}")
                return {**message, "content": data | {word: word}}
            case list(parts):
                return {**message, "content": [self._part(place, part) for part in parts]}
        return message

    def _part(self, place: int, part: Json) -> Json:
        is_text = part["type"] == "text" and part["text"].strip()
        return text_part(self._new(place, "cannot carry the 'text' part of {place}")) if is_text else part

    def _call(self, place: int, index: int, call: Json) -> Json:
        word = self._new(place, f"leaves out {{place}}.tool_calls[{index}]")
        return {**call, "function": {"name": word, "arguments": {word: word}}}

    def _new(self, place: int, loss: str) -> str:
        self.meanings[word := f"Zqstandin{len(self.meanings)}z"] = place, loss
        return word


# Images, and content that is a number


def _lost_parts(messages: list[Json], prompt: str, render: RenderMessages) -> Iterator[str]:
    """A part is lost if the prompt is the same without it, or if it was printed as raw data."""
    if not (groups := _alike_parts(messages)):
        return
    words = prompt.split()
    size = _size(words)
    printed = {kind: _times_printed(kind, prompt) for kind, *_ in groups}

    def gain(kind: str, parts: list[_Part]) -> int | None:
        """How much these parts add: 0 only if they are lost, and `None` if the template needs them."""
        without = _attempt(render, _without(messages, parts))
        if _times_printed(kind, without or "") < printed[kind]:
            return 0
        if without is None:
            return None
        left = without.split()
        return 0 if left == words else max(1, size - _size(left))

    for (kind, *_), parts in groups.items():
        *earlier, last = parts  # Many templates write the last turn in a way of its own.
        first = gain(kind, earlier[:1]) if earlier else None
        # If each adds as much as the first, none needs a rendering of its own.
        are_kept = first is None or (
            first and (not earlier[1:] or gain(kind, earlier) == first * len(earlier))
        )
        for part in [last] if are_kept else parts:
            if gain(kind, [part]) == 0:
                message = messages[part[0]]
                is_part = isinstance(message["content"], list)
                what = f"{kind!r} part" if is_part else f"{kind} that is the content"
                yield f"cannot carry the {what} of {_place(message)}"


def _alike_parts(messages: list[Json]) -> dict[tuple[str, str, int], list[_Part]]:
    """The parts that are no text, in groups whose members a template should all write at the same length."""
    groups = defaultdict(list)
    for place, message in enumerate(messages):
        content, role = message.get("content"), message["role"]
        if content is None or isinstance(content, (str, dict)):
            continue
        if not isinstance(content, list):
            groups[type(content).__name__, role, len(str(content))].append((place, 0))
        else:
            for index, part in enumerate(content):
                if part["type"] != "text":
                    groups[part["type"], role, len(content)].append((place, index))
    return groups


def _without(messages: list[Json], parts: list[_Part]) -> list[Json]:
    messages = [*messages]
    for place, index in reversed(parts):
        content = messages[place]["content"]
        rest = content[:index] + content[index + 1 :] if isinstance(content, list) else ""
        messages[place] = {**messages[place], "content": rest}
    return messages


def _size(words: list[str]) -> int:
    """A length without spaces and with one character for a number, which vary from one image to the next."""
    return len(_NUMBER.sub("0", "".join(words)))


def _times_printed(kind: str, prompt: str) -> int:
    """A template that does not know parts prints them as dicts. This counts those of one type."""
    return len(re.findall(rf"""type['"]: ?['"]{re.escape(kind)}['"]""", prompt))
