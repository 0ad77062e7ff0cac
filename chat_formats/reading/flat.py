"""The fast path from a whole reply's marks to its message, for the usual reply without nested tags.

It gives the message that the mapper would, in about half the time, or else `None`. The mapper then runs only
if notes are asked for.
"""

from __future__ import annotations

from itertools import starmap
from json.encoder import encode_basestring
from typing import TypeAlias

from chat_formats.messages import Message, Part, ToolCall
from chat_formats.notes import Note
from chat_formats.reading.ids import new_id
from chat_formats.reading.mapper import escaped, transcript_of
from chat_formats.reading.segments import Settings
from peg.parsing.instructions import CLOSE, Marks

_Calls: TypeAlias = dict[str, tuple[str, str, str]]
"""The fields of each call, by its id."""


def flat_message(text: str, marks: Marks, settings: Settings, id_seed: object) -> Message | None:
    reasoning = content = separator = name = call_id = arguments = key = ""
    members: dict[str, str] | None = None  # The arguments so far, by key, while a call is open.
    calls: _Calls = {}
    rest, has_messages = iter(marks), False
    for start, tag in rest:
        if tag is None:  # The end of the reply.
            return Message(reasoning, content, [*starmap(ToolCall, calls.values())])._with(
                _Details(text, marks, settings, calls)
            )
        if members is None and tag == "tool":
            members, name, call_id, arguments, key, separator = {}, "", "", "", "", "\n\n" if content else ""
        elif members is not None and tag == CLOSE:
            if not name or key or (members and arguments):
                return None
            arguments = arguments or "{" + ", ".join(members.values()) + "}"
            call_id = call_id or new_id(settings.id_style, name, len(calls), id_seed)
            if not call_id or call_id in calls or (settings.mend and settings.may_mend(name, arguments)):
                return None
            calls[call_id], members = (call_id, name, arguments), None
        else:  # Any other tag must close before the next one opens.
            end, inside = next(rest)
            piece = text[start:end]
            if inside != CLOSE:  # But an id may hold the name, as `functions.forecast:0` does.
                if members is None or name or (tag, inside) != ("tool_id", "tool_name"):
                    return None
                (name_end, inner), (id_end, outer) = next(rest), next(rest)
                name, call_id = text[end:name_end], text[start:id_end]
                if not name or inner != CLOSE or outer != CLOSE:
                    return None
            elif members is None:
                if tag == "reasoning" and not (reasoning and has_messages):
                    reasoning += piece
                elif tag == "new_message":
                    separator, has_messages = "\n\n" if content else "", True
                elif tag == "content" and piece:
                    content += separator + piece
                    separator = ""
                elif tag != "content" and tag != "tool_end":
                    return None
            elif tag == "tool_arg_name" and piece and not key and piece not in members:
                key = piece
            elif tag == "tool_arg_string" and key:
                members[key], key = f'{encode_basestring(key)}: "{escaped(piece)}"', ""
            elif tag == "tool_arg_value" and key:
                members[key], key = f"{encode_basestring(key)}: {piece}", ""
            elif tag == "tool_name" and piece and not name:
                name = piece
            elif tag == "tool_args" and not arguments and not members:
                arguments = piece
            else:
                return None
    return None


class _Details:
    """Works out a flat message's notes and parts on demand."""

    has_ended_turn = False

    def __init__(self, text: str, marks: Marks, settings: Settings, calls: _Calls) -> None:
        self._reply = text, marks, settings, calls

    def notes(self) -> list[Note]:
        text, marks, settings, _ = self._reply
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
