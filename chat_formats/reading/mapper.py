"""The one mapper from tags to a message. `ChatBuilder` says what each tag means."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from json.encoder import encode_basestring, encode_basestring_ascii

import orjson

from chat_formats.messages import CONTENT, REASONING, Delta, Message, Part, ToolCall, detailed
from chat_formats.notes import HARMLESS_MEMBERS, SENTENCES, Note, NoteKind
from chat_formats.reading.ids import new_id
from chat_formats.reading.passages import Call, Passage, Settings, leftovers
from peg.parsing.machine import Released

DROP, KEEP, ESCAPE, JOIN = range(4)
"""What happens to the text directly inside a tag. To escape is to write it inside a JSON string, and to
join is to keep it after a blank line."""

_LONG = 300
_BLANK_LINE = "\n\n"

PROSE, NAME, JSON = range(3)
"""What the pieces of a frame add up to. The tags for values have no effect in prose."""


def escaped(text: str) -> str:
    """Text as it stands inside a JSON string."""
    if len(text) > _LONG:
        with suppress(orjson.JSONEncodeError):  # It is much faster, but refuses lone surrogates.
            return str(memoryview(orjson.dumps(text))[1:-1], "utf-8")
    return encode_basestring(text)[1:-1]


class Frame:
    """An open tag."""

    __slots__ = ("close", "kind", "mode", "passage", "pieces")

    def __init__(
        self,
        pieces: list[str],
        kind: int,
        mode: int,
        close: Closer | None = None,
        passage: Passage | None = None,
    ) -> None:
        self.passage = passage
        self.pieces = pieces
        self.kind = kind
        self.mode = mode
        self.close = close


Closer = Callable[["Mapper", Frame, Frame], None]
"""Runs when a tag closes, with its frame and the one around it."""


class Mapper:
    __slots__ = (
        "_at", "_broken", "_call", "_calls", "_count", "_has_text", "_id_seed", "_ids", "_joint",
        "_next_index", "_notes", "_passages", "_quoted", "_settings", "_unparsed", "_unsent", "_value",
        "frames", "has_ended_turn",
    )  # fmt: skip

    def __init__(self, settings: Settings, id_seed: object) -> None:
        self._settings = settings
        self._id_seed = id_seed
        self.frames = [Frame([], PROSE, DROP)]
        self._at = 0  # Where in the reply the latest mark is.
        self._passages: list[Passage] = []
        self._unsent = 0  # Passages before this one are sent whole.
        self._calls: list[ToolCall] = []
        self._call: Call | None = None
        self._broken: Call | None = None
        self._count = self._next_index = 0
        self._ids: set[str] = set()
        self._value: list[str] = []  # Where the value of the latest `tool_arg_name` goes.
        self._has_text = False
        self._joint = ""  # What will stand before further content.
        self._notes: list[Note] = []  # Those about no call.
        self._quoted: list[int] = []  # Where each quotation in code starts and ends.
        self._unparsed: list[str] = []
        self.has_ended_turn = False

    def take(self, released: Released) -> None:
        text, start, marks, offset = released
        frames = self.frames
        frame = frames[-1]
        for end, mark in marks:
            if frame.mode and end > start:
                if frame.mode == JOIN:
                    frame.pieces.append(_BLANK_LINE)
                    frame.mode = KEEP
                frame.pieces.append(text[start:end] if frame.mode == KEEP else escaped(text[start:end]))
            start = end
            if mark:
                self._at = offset + end
                opener = (_IN_PROSE if frame.passage else _OPENERS).get(mark)
                frame = (opener and opener(self, frame)) or frame
                frames.append(frame)
            elif mark is not None:
                closed, frame = frames.pop(), frames[-1]
                if closed.close and closed is not frame:
                    self._at = offset + end
                    closed.close(self, closed, frame)

    def outlet(self) -> tuple[Passage, bool] | None:
        """The passage that text would now be sent in at once, if any, and whether it would be escaped."""
        frame = self.frames[-1]
        passage = self._passages[-1] if frame.mode in (KEEP, ESCAPE) and self._passages else None
        if passage is None or passage.pieces is not frame.pieces or not passage.named:
            return None
        if self._call and self._call.watcher and not self._call.watcher.passes_text:
            return None
        return passage, frame.mode == ESCAPE

    def break_off(self, at: int, error: str | None) -> list[str]:
        """Close all, since the reply ends or has an `error` here. Gives where to put what is skipped."""
        del self.frames[1:]
        for passage in self._passages[self._unsent :]:
            passage.end = at if passage.open else passage.end
            passage.open = False
        call, self._call = self._call, None
        if call and call.name is not None:
            self._name(call)
            self._broken, self._count, call.has_news = call, self._count + 1, True
        if error:
            index = call.index if call and call.named else None
            self._notes.append(Note(NoteKind.BROKEN_CALL, index, at, f"The call could not be read: {error}"))
        self._unparsed = []
        return self._unparsed

    def deltas(self) -> list[Delta]:
        """What was not sent before."""
        deltas: list[Delta] = []
        passages = self._passages
        for passage in passages[self._unsent :]:
            has_more = passage.named and (passage.sent < len(passage.pieces) or passage.has_news)
            if has_more and (delta := passage.delta()):
                deltas.append(delta)
            if not passage.open and passage is passages[self._unsent]:
                self._unsent += 1
        return deltas

    def message(self) -> Message:
        reasoning: list[str] = []
        content: list[str] = []
        for passage in self._passages:
            if passage.subject is CONTENT:
                content += passage.pieces
            elif passage.subject is REASONING:
                reasoning += passage.pieces
        last = self._call if self._call and self._call.named else self._broken
        unfinished = last.so_far() if last else None
        return detailed(self, "".join(reasoning), "".join(content), [*self._calls], unfinished)

    def parts(self) -> list[Part]:
        return [part for passage in self._passages if (part := passage.part())]

    def notes(self) -> list[Note]:
        notes = [
            note for call in self._passages if isinstance(call, Call) and call.named for note in call.notes()
        ]
        notes += [*self._notes, *leftovers(self._passages, self._settings.markup, self._quoted)]
        return sorted(notes, key=lambda note: note.offset)

    def _note(self, kind: NoteKind) -> None:
        """A call has one note for each kind of repair in its syntax."""
        if not self._call:
            self._notes.append(Note(kind, None, self._at, SENTENCES[kind]))
        elif all(note.kind is not kind for note in self._call.made):
            self._call.note(kind, SENTENCES[kind], self._at)

    def _open_reasoning(self, around: Frame) -> Frame | None:
        if around.passage and around.passage.subject is REASONING:
            return None
        self._passages.append(passage := Passage(REASONING, self._at))
        return Frame(passage.pieces, PROSE, KEEP, Mapper._close_prose, passage)

    def _open_content(self, around: Frame) -> Frame | None:
        if around.passage and around.passage.subject is CONTENT:
            return None
        passage = Passage(CONTENT, self._at, self._joint)
        self._passages.append(passage)
        return Frame(passage.pieces, PROSE, JOIN if self._joint else KEEP, Mapper._close_prose, passage)

    def _close_prose(self, frame: Frame, around: Frame) -> None:
        if passage := frame.passage:
            passage.open, passage.end = False, self._at
            if passage.pieces and passage.subject is CONTENT:
                self._joint, self._has_text = "", True

    def _open_tool(self, around: Frame) -> Frame | None:
        if self._call:
            return None
        self._call = call = Call(self._count, self._at, self._settings)
        self._passages.append(call)
        self._joint = _BLANK_LINE if self._has_text else ""
        while self._notes and (note := self._notes[-1]).kind.is_repair:  # They were made for this call.
            call.note(note.kind, str(note), self._notes.pop().offset)
        return Frame([], PROSE, DROP, Mapper._close_tool)

    def _open_in_prose(self, around: Frame) -> Frame | None:
        """A `tool` that turns out to have no name is the user's own tag, so its text is set aside."""
        joint = self._joint

        def close(mapper: Mapper, frame: Frame, around: Frame) -> None:
            if self._call and self._call.name is None:
                self._joint = joint
                if frame.pieces and around.mode == JOIN:
                    around.pieces.append(_BLANK_LINE)
                    around.mode = KEEP
                around.pieces += frame.pieces
            self._close_tool(frame, around)

        return self._open_tool(around) and Frame([], PROSE, KEEP, close)

    def _close_tool(self, frame: Frame, around: Frame) -> None:
        call = self._call
        assert call
        self._call, call.open, call.end = None, False, self._at
        if call.name is not None:
            self._name(call)
            if call.keys or not call.pieces:
                call.pieces.append("}" if call.keys else "{}")
            arguments = "".join(call.pieces)
            if call.rewriter:
                call.pieces[:] = [arguments := call.rewriter.rewritten(arguments)]
            call.finished, call.has_news = (call.id or "", call.name, arguments), True
            self._calls.append(ToolCall(*call.finished))
            self._count += 1

    def _end_quotation(self, around: Frame) -> None:
        self._quoted += (self._notes[-1].offset, self._at) if self._notes else ()

    def _extend_call(self, around: Frame) -> None:
        if self._passages and isinstance(call := self._passages[-1], Call):
            call.end = self._at

    def _name(self, call: Call) -> None:
        """A repeated id is replaced, since clients match results to calls by it."""
        if call.named:
            return
        while not call.id or call.id in self._ids:
            index, style = max(self._next_index, call.index), self._settings.id_style
            self._next_index = index + 1
            fresh = new_id(style, call.name or "", index, self._id_seed)
            # A style may have too few ids to give.
            call.id = f"{fresh}-{index}" if fresh in self._ids and "{index}" not in style else fresh
            call.id = call.id or str(index)
        self._ids.add(call.id)
        call.named = True

    def _close_name(self, frame: Frame, around: Frame) -> None:
        if around.kind == NAME:  # An id may hold the name.
            around.pieces += frame.pieces
        if (call := self._call) and call.name is None:
            call.name = "".join(frame.pieces)
            if self._settings.mend and self._settings.table:
                call.mend_toward(self._settings.table)
            if call.id is not None or not self._settings.waits_for_id:
                self._name(call)

    def _close_id(self, frame: Frame, around: Frame) -> None:
        if (call := self._call) and call.id is None:
            call.id = "".join(frame.pieces)
            if call.name is not None:
                self._name(call)

    def _open_arguments(self, around: Frame) -> Frame:
        """Further arguments join the first, if a rewriter is there to make one object of them."""
        call = self._call
        if call and call.pieces and (call.keys or not call.rewriter):
            call.note(NoteKind.REPEATED_ARGUMENT, "The arguments are given twice; the first count.", self._at)
            call = None
        elif call and call.pieces:
            self._note(NoteKind.MENDED_SHAPE)
        return Frame(call.pieces if call else [], JSON, KEEP)

    def _close_key(self, frame: Frame, around: Frame) -> None:
        key, call = "".join(frame.pieces), self._call
        self._value = []
        if call and key not in call.keys and (call.keys or not call.pieces):
            call.pieces.append(f"{', ' if call.keys else '{'}{encode_basestring(key)}: ")
            call.keys.add(key)
            self._value = call.pieces
        elif call:
            sentence = f"The argument {key[:80]!r} is given more than once; the first counts."
            call.note(NoteKind.REPEATED_ARGUMENT, sentence, self._at - len(key))

    def _close_ignored(self, frame: Frame, around: Frame) -> None:
        if self._call and (key := "".join(frame.pieces).strip('"')) not in HARMLESS_MEMBERS:
            sentence = f"The call has the member {key[:80]!r}, which was ignored."
            self._call.note(NoteKind.IGNORED_MEMBER, sentence, self._at - len(key))

    def _close_escape(self, frame: Frame, around: Frame) -> None:
        around.pieces.append(_meaning("".join(frame.pieces), around.kind))


@lru_cache(maxsize=1024)
def _meaning(escape: str, kind: int) -> str:
    """What an escape stands for, written for a frame of this kind. An unknown one is kept."""
    text = escape
    with suppress(UnicodeError):
        units = escape.replace("\\/", "/").encode("ascii").decode("unicode_escape")
        text = units.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")
    return encode_basestring_ascii(text)[1:-1] if kind == JSON else text


def _enclosed(pieces: list[str], mode: int, opener: str, closer: Closer | None) -> Frame:
    pieces.append(opener)
    return Frame(pieces, JSON, mode, closer)


def _close_string(mapper: Mapper, frame: Frame, around: Frame) -> None:
    frame.pieces.append('"')


def _close_array(mapper: Mapper, frame: Frame, around: Frame) -> None:
    frame.pieces.append("]")


def _in_json(mode: int, opener: str, closer: Closer | None = None) -> Callable[[Mapper, Frame], Frame | None]:
    return lambda _, around: _enclosed(around.pieces, mode, opener, closer) if around.kind == JSON else None


def _open_string(mapper: Mapper, around: Frame) -> Frame | None:
    if around.kind == JSON:
        return _enclosed(around.pieces, DROP, '"', _close_string)
    return _open_nothing(mapper, around)


def _open_nothing(mapper: Mapper, around: Frame) -> Frame | None:
    return None if around.kind == PROSE else Frame(around.pieces, around.kind, DROP)


def _open_characters(mapper: Mapper, around: Frame) -> Frame | None:
    mode = ESCAPE if around.kind == JSON else KEEP
    return None if around.kind == PROSE else Frame(around.pieces, around.kind, mode)


def _open_escape(mapper: Mapper, around: Frame) -> Frame | None:
    return None if around.kind == PROSE else Frame([], NAME, KEEP, Mapper._close_escape)


def _noting(kind: NoteKind) -> Callable[[Mapper, Frame], None]:
    return lambda mapper, _: mapper._note(kind)


_OPENERS: dict[str, Callable[[Mapper, Frame], Frame | None]] = {
    "content": Mapper._open_content,
    "reasoning": Mapper._open_reasoning,
    "tool": Mapper._open_tool,
    "tool_end": Mapper._extend_call,
    "quotation_end": Mapper._end_quotation,
    "ignored": lambda *_: Frame([], NAME, KEEP, Mapper._close_ignored),
    "unparsed": lambda mapper, _: Frame(mapper._unparsed, PROSE, KEEP),
    "tool_name": lambda *_: Frame([], NAME, KEEP, Mapper._close_name),
    "tool_id": lambda *_: Frame([], NAME, KEEP, Mapper._close_id),
    "tool_args": Mapper._open_arguments,
    "tool_arg_name": lambda *_: Frame([], NAME, KEEP, Mapper._close_key),
    "tool_arg_value": lambda mapper, _: Frame(mapper._value, JSON, KEEP),
    "tool_arg_string": lambda mapper, _: _enclosed(mapper._value, ESCAPE, '"', _close_string),
    "string": _open_string,
    "characters": _open_characters,
    "escape": _open_escape,
    "nothing": _open_nothing,
    "array": _in_json(KEEP, "[", _close_array),
    **{text: _in_json(DROP, text) for text in ("true", "false", "null", "{", "}", "]", ",", ":")},
    **{f"note:{kind}": _noting(kind) for kind in SENTENCES},
}
"""Each gives the frame of a tag that opens, or `None` if the tag changes nothing there."""

_IN_PROSE = {
    tag: opener
    for tag, opener in _OPENERS.items()
    if tag in ("content", "reasoning", "quotation_end") or tag.startswith("note:")
} | {"tool": Mapper._open_in_prose}
"""Directly inside reasoning or content, any other tag is the user's own, whatever its name."""
