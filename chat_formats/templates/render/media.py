"""Gives images, sounds and videos the shape and the place in which a template takes them."""

from __future__ import annotations

from collections.abc import Callable

from chat_formats.content import name_of_part, omitted, text_part
from chat_formats.templates.render.messages import PLACE, with_parts
from chat_formats.tools import Json

Takes = Callable[[str, str], bool]
"""Whether a template takes, in a message of this role, a part of this type."""

FIRST_USER = "first user"
"""A role for the first user's message. Some templates join it to their tools, and take no media there."""

_MEDIA = ("image", "audio", "video")


def with_media_placed(messages: list[Json], takes: Takes, placeholders: bool) -> list[Json]:
    """A part that the template takes only from a user moves to a user's turn, after all results of its turn.

    One that it takes nowhere stays, to be reported as lost. With `placeholders`, it becomes a short text.
    """
    placed: list[Json] = []
    moved: list[Json] = []
    first = next((each for each in messages if each["role"] == "user"), None)

    def place(part: Json, message: Json) -> Json:
        if part["type"] == "text":
            return part
        if fitted := _fitted(part, FIRST_USER if message is first else message["role"], takes):
            return fitted
        if message["role"] != "assistant" and (fitted := _fitted(part, "user", takes)):
            moved.append({"role": "user", "content": [fitted], PLACE: message[PLACE]})
            return text_part(f"[{name_of_part(part['type'])} follows]")
        return omitted(part["type"]) if placeholders else part

    for message, following in zip(messages, [*messages[1:], None], strict=True):
        if isinstance(parts := message.get("content"), list):
            message = with_parts(message, [place(part, message) for part in parts])
        placed.append(message)
        if moved and not (following and following["role"] == message["role"]):
            placed.append({**moved[0], "content": [each["content"][0] for each in moved]})
            moved.clear()
    return placed


def _fitted(part: Json, role: str, takes: Takes) -> Json | None:
    """The part under a name that the template knows in this role, its own if that will do."""
    own, name = part["type"], name_of_part(part["type"])
    kinds = (name, f"{name}_url", f"input_{name}") if name in _MEDIA else ()
    kind = next((kind for kind in sorted(kinds, key=lambda it: it != own) if takes(role, kind)), None)
    if kind is None or kind == own:
        return part if kind else None
    source = part.get(own, part.get("url"))
    return media_part(kind, source.get("url", source) if isinstance(source, dict) else source)


def media_part(kind: str, source: object) -> Json:
    return {"type": kind, kind: {"url": source} if kind.endswith("_url") else source}
