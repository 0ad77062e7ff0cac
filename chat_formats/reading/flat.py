"""The fast path from a whole reply's marks to its message, for the usual reply, in which nothing is amiss.

It gives the message that the mapper would, in about half the time, or else `None`. The mapper then runs only
if notes are asked for, and `soundness.py` cannot rule them out.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import starmap
from json.encoder import encode_basestring
from typing import TypeAlias

from chat_formats.messages import Message, Part, ToolCall
from chat_formats.notes import Note
from chat_formats.reading.ids import new_id
from chat_formats.reading.mapper import transcript_of
from chat_formats.reading.segments import Settings
from chat_formats.reading.soundness import is_sound
from chat_formats.reading.translation import ESCAPE, KEEP, TRANSLATIONS, Translation, escape_in_json, escaped
from peg.parsing.instructions import CLOSE, Marks

_Call: TypeAlias = tuple[str, str, str]
"""The fields of a `ToolCall`."""

_Calls: TypeAlias = dict[str, _Call]
"""The calls by their ids."""

_Rest: TypeAlias = Iterator[tuple[int, str | None]]
"""The marks that are not read yet. A function that is given them reads on until the open tag closes."""

_ELEMENTS = {"tool_arg_value": ("", KEEP, ""), "tool_arg_string": ('"', ESCAPE, '"')}
"""Where a format writes the members and items of a value as tags, each has the tag of a whole value.

The mapper gives those two tags the same meaning there.
"""

_TRANSLATIONS_IN = {"tool_args": TRANSLATIONS, "tool_arg_value": TRANSLATIONS | _ELEMENTS}


def flat_message(text: str, marks: Marks, settings: Settings, id_seed: object) -> Message | None:
    reasoning = content = separator = ""
    calls: _Calls = {}
    rest, has_messages = iter(marks), False
    for start, tag in rest:
        if tag == "tool":
            if not (call := _call(text, rest)):
                return None
            call_id, name, arguments = call
            call_id = call_id or new_id(settings.id_style, name, len(calls), id_seed)
            if not call_id or call_id in calls or (settings.mend and settings.may_mend(name, arguments)):
                return None
            calls[call_id], separator = (call_id, name, arguments), "\n\n" if content else ""
            continue
        if tag is None:  # The end of the reply.
            message = Message(reasoning, content, [*starmap(ToolCall, calls.values())])
            return message._with(_Details(text, marks, settings, calls))
        end, inside = next(rest)
        if inside != CLOSE:
            return None
        if tag == "content":
            if end > start:
                content += separator + text[start:end]
                separator = ""
        elif tag == "reasoning" and not (reasoning and has_messages):
            reasoning += text[start:end]
        elif tag == "new_message":
            separator, has_messages = "\n\n" if content else "", True
        elif tag != "tool_end":
            return None
    return None


def _call(text: str, rest: _Rest) -> _Call | None:
    """The call whose `tool` tag has just opened. Its id is empty if the model wrote none."""
    name = arguments = key = ""
    call_id: str | None = None
    members: dict[str, str] = {}
    for start, tag in rest:
        if not tag:
            if not name or key or (members and arguments):
                return None
            return call_id or "", name, arguments or "{" + ", ".join(members.values()) + "}"
        end, inside = next(rest)
        if inside == CLOSE:
            piece = text[start:end]
        elif tag in _TRANSLATIONS_IN:
            if not (piece := _translated(text, start, end, inside, rest, _TRANSLATIONS_IN[tag])):
                return None
        elif tag == "tool_id" and inside == "tool_name" and not name and call_id is None:
            # The id holds the name, as `functions.forecast:0` does.
            (name_end, inner), (id_end, outer) = next(rest), next(rest)
            name, call_id = text[end:name_end], text[start:id_end]
            if not name or inner != CLOSE or outer != CLOSE:
                return None
            continue
        else:
            return None
        if key:
            if tag == "tool_arg_value":
                members[key], key = f"{encode_basestring(key)}: {piece}", ""
            elif tag == "tool_arg_string":
                members[key], key = f'{encode_basestring(key)}: "{escaped(piece)}"', ""
            else:
                return None
        elif tag == "tool_arg_name" and piece and piece not in members:
            key = piece
        elif tag == "tool_name" and piece and not name:
            name = piece
        elif tag == "tool_args" and not arguments and not members:
            arguments = piece
        elif tag == "tool_id" and call_id is None:
            call_id = piece
        else:
            return None
    return None


def _translated(
    text: str, start: int, end: int, tag: str | None, rest: _Rest, translations: dict[str, Translation]
) -> str:
    """The JSON of a value that begins at `start`, with a first `tag` at `end`. Empty if a tag is unusual."""
    pieces: list[str] = []
    around: list[tuple[int, str]] = []  # For each open tag, the mode outside it and what it will write last.
    mode = KEEP
    while True:
        if mode and end > start:
            pieces.append(text[start:end] if mode == KEEP else escaped(text[start:end]))
        if not tag:
            if not around:
                return "".join(pieces)
            mode, after = around.pop()
            pieces.append(after)
        elif tag == "escape":
            start, (end, tag) = end, next(rest)
            if tag != CLOSE:
                return ""
            pieces.append(escape_in_json(text[start:end]))
        elif tag in translations:
            before, inside, after = translations[tag]
            around.append((mode, after))
            pieces.append(before)
            mode = inside
        else:
            return ""
        start = end
        end, tag = next(rest)


class _Details:
    """Works out a flat message's notes and parts on demand."""

    has_ended_turn = False

    def __init__(self, text: str, marks: Marks, settings: Settings, calls: _Calls) -> None:
        self._reply = text, marks, settings, calls

    def notes(self) -> list[Note]:
        text, marks, settings, calls = self._reply
        if is_sound(text, marks, [call[1:] for call in calls.values()], settings):
            return []
        return transcript_of(text, marks, settings, id_seed=0).notes()

    def unfinished_starts(self) -> list[int]:
        return []

    def parts(self) -> list[Part]:
        text, marks, _, calls = self._reply
        parts: list[Part] = []
        opened, fields = [], iter(calls.values())
        for at, mark in marks:
            if mark == "tool_end" and parts and (last := parts[-1]).call:
                parts[-1] = Part("call", last.start, at, call=last.call)
            if mark != CLOSE:
                opened.append((at, mark))
                continue
            start, tag = opened.pop()
            if tag == "tool":
                parts.append(Part("call", start, at, call=ToolCall(*next(fields))))
            elif tag == "reasoning" or tag == "content":
                parts.append(Part("content" if tag == "content" else "reasoning", start, at, text[start:at]))
        return [part for part in parts if part.call or part.text]
