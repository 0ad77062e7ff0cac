"""The one mapper from tags to a message. `ChatBuilder` says what each tag means."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from json.encoder import encode_basestring, encode_basestring_ascii

import orjson

from chat_formats.messages import CONTENT, REASONING, Delta, Message, Subject, ToolCall
from chat_formats.reading.ids import new_id
from peg.parsing.machine import Released

DROP, KEEP, ESCAPE = range(3)
"""What happens to the text directly inside a tag. To escape is to write it inside a JSON string."""

_LONG = 300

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

    __slots__ = ("close", "kind", "mode", "pieces")

    def __init__(self, pieces: list[str], kind: int, mode: int, close: Closer | None = None) -> None:
        self.pieces = pieces
        self.kind = kind
        self.mode = mode
        self.close = close


Closer = Callable[["Mapper", Frame, Frame], None]
"""Runs when a tag closes, with its frame and the one around it."""


class Passage:
    """A stretch of reasoning or content."""

    __slots__ = ("has_news", "named", "open", "pieces", "sent", "subject")

    def __init__(self, subject: Subject) -> None:
        self.subject = subject
        self.pieces: list[str] = []
        self.sent = 0
        self.open = self.named = True
        self.has_news = False

    def close(self, mapper: Mapper, frame: Frame, around: Frame) -> None:
        self.open = False

    def delta(self) -> Delta:
        text, self.sent = "".join(self.pieces[self.sent :]), len(self.pieces)
        return Delta(self.subject, text)


class Call(Passage):
    """Its pieces are the arguments. It is sent once it is `named`: once it has a name and an id."""

    __slots__ = ("announced", "finished", "id", "keys", "name")

    def __init__(self, index: int) -> None:
        super().__init__(Subject("arguments", index))
        self.name: str | None = None
        self.id: str | None = None
        self.keys: set[str] = set()
        self.named = self.announced = False
        self.has_news = True  # Its name, or its end.
        self.finished: ToolCall | None = None

    def delta(self) -> Delta:
        text, self.sent = "".join(self.pieces[self.sent :]), len(self.pieces)
        if not self.has_news:
            return Delta(self.subject, text)
        identity = (None, None) if self.announced else (self.id, self.name)
        self.announced, self.has_news = True, False
        return Delta(Subject("arguments", self.subject.call_index, *identity, self.finished), text)

    def so_far(self) -> ToolCall:
        return ToolCall(self.id or "", self.name or "", "".join(self.pieces))


class Mapper:
    __slots__ = (
        "_call", "_calls", "_id_seed", "_id_style", "_ids", "_next_index", "_passages", "_unsent",
        "_value", "_waits_for_id", "frames",
    )  # fmt: skip

    def __init__(self, id_style: str, id_seed: object, waits_for_id: bool) -> None:
        self._id_style = id_style
        self._id_seed = id_seed
        self._waits_for_id = waits_for_id
        self.frames = [Frame([], PROSE, DROP)]
        self._passages: list[Passage] = []
        self._unsent = 0  # Passages before this one are sent whole.
        self._calls: list[ToolCall] = []
        self._call: Call | None = None
        self._ids: set[str] = set()
        self._next_index = 0
        self._value: list[str] = []  # Where the value of the latest `tool_arg_name` goes.

    def take(self, released: Released, restore: Callable[[str], str] | None = None) -> None:
        """`restore` turns the stand-ins of a token stream back into text."""
        text, start, marks = released
        frames = self.frames
        frame = frames[-1]
        for end, mark in marks:
            if frame.mode and end > start:
                piece = restore(text[start:end]) if restore else text[start:end]
                frame.pieces.append(piece if frame.mode == KEEP else escaped(piece))
            start = end
            if mark:
                opener = _OPENERS.get(mark)
                frame = (opener and opener(self, frame)) or frame
                frames.append(frame)
            elif mark is not None:
                closed, frame = frames.pop(), frames[-1]
                if closed.close and closed is not frame:
                    closed.close(self, closed, frame)

    def outlet(self) -> tuple[Passage, bool] | None:
        """The passage that text would now be sent in at once, if any, and whether it would be escaped."""
        frame = self.frames[-1]
        passage = self._passages[-1] if frame.mode and self._passages else None
        if passage is None or passage.pieces is not frame.pieces or not passage.named:
            return None
        return passage, frame.mode == ESCAPE

    def stop(self) -> None:
        """No id will come for a call that is still open."""
        if self._call and self._call.name is not None:
            self._name(self._call)

    def deltas(self) -> list[Delta]:
        """What was not sent before."""
        deltas: list[Delta] = []
        passages = self._passages
        for passage in passages[self._unsent :]:
            if passage.named and (passage.sent < len(passage.pieces) or passage.has_news):
                deltas.append(passage.delta())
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
        unfinished = self._call.so_far() if self._call and self._call.named else None
        return Message("".join(reasoning), "".join(content), [*self._calls], unfinished)

    def _prose(self, subject: Subject) -> Frame:
        self._passages.append(passage := Passage(subject))
        return Frame(passage.pieces, PROSE, KEEP, passage.close)

    def _open_tool(self, around: Frame) -> Frame | None:
        if self._call:
            return None
        self._call = Call(len(self._calls))
        self._passages.append(self._call)
        return Frame(self._call.pieces, PROSE, DROP, Mapper._close_tool)

    def _close_tool(self, frame: Frame, around: Frame) -> None:
        call = self._call
        assert call
        self._call, call.open = None, False
        if call.name is not None:
            self._name(call)
            if call.keys or not call.pieces:
                call.pieces.append("}" if call.keys else "{}")
            call.finished, call.has_news = call.so_far(), True
            self._calls.append(call.finished)

    def _name(self, call: Call) -> None:
        """A repeated id is replaced, since clients match results to calls by it."""
        if call.named:
            return
        while not call.id or call.id in self._ids:
            index = max(self._next_index, len(self._calls))
            self._next_index = index + 1
            fresh = new_id(self._id_style, call.name or "", index, self._id_seed)
            # A style may have too few ids to give.
            call.id = f"{fresh}-{index}" if fresh in self._ids and "{index}" not in self._id_style else fresh
            call.id = call.id or str(index)
        self._ids.add(call.id)
        call.named = True

    def _close_name(self, frame: Frame, around: Frame) -> None:
        if around.kind == NAME:  # An id may hold the name.
            around.pieces += frame.pieces
        if (call := self._call) and call.name is None:
            call.name = "".join(frame.pieces)
            if call.id is not None or not self._waits_for_id:
                self._name(call)

    def _close_id(self, frame: Frame, around: Frame) -> None:
        if (call := self._call) and call.id is None:
            call.id = "".join(frame.pieces)
            if call.name is not None:
                self._name(call)

    def _open_arguments(self, around: Frame) -> Frame:
        return Frame(self._call.pieces if self._call and not self._call.pieces else [], JSON, KEEP)

    def _close_key(self, frame: Frame, around: Frame) -> None:
        key, call = "".join(frame.pieces), self._call
        self._value = []
        if call and key not in call.keys and (call.keys or not call.pieces):
            call.pieces.append(f"{', ' if call.keys else '{'}{encode_basestring(key)}: ")
            call.keys.add(key)
            self._value = call.pieces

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


_OPENERS: dict[str, Callable[[Mapper, Frame], Frame | None]] = {
    "content": lambda mapper, _: mapper._prose(CONTENT),
    "reasoning": lambda mapper, _: mapper._prose(REASONING),
    "tool": Mapper._open_tool,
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
    "true": _in_json(DROP, "true"),
    "false": _in_json(DROP, "false"),
    "null": _in_json(DROP, "null"),
}
"""Each gives the frame of a tag that opens, or `None` if the tag changes nothing there."""
