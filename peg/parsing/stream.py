"""Parses input as it arrives, and makes events of the machine's marks."""

from __future__ import annotations

from attrs import define

from peg.errors import Error
from peg.parsing.failure import Failure
from peg.parsing.fast.chunks import ChunkReader
from peg.parsing.machine import ParseStatus, Released
from peg.parsing.results import checked_input


@define
class Open:
    """A tag begins."""

    tag: str


@define
class Text:
    """Text inside the tags that are open."""

    text: str


@define
class Close:
    """The latest tag ends."""

    tag: str


class Stream:
    """Parses input as it arrives. After a failure it gives no more events, and `error` says why."""

    def __init__(self, reader: ChunkReader) -> None:
        self._reader = reader
        self._open: list[str] = []  # The tags that are open.
        self._finished = False

    @property
    def ok(self) -> bool:
        """Whether the definition has matched."""
        return self._reader.status is ParseStatus.MATCHED

    @property
    def end(self) -> int:
        """How much of the input is released."""
        self._reader.take_passed()  # That adds it to the count.
        return self._reader.end

    @property
    def error(self) -> Failure | None:
        """Why the input does not match, once that is certain."""
        return self._reader.machine.failure() if self._reader.status is ParseStatus.FAILED else None

    def feed(self, chunk: str) -> list[Open | Text | Close]:
        """The events that this chunk releases."""
        reader, chunk = self._reader, checked_input(chunk)
        if reader.stops is not None and reader.stops.isdisjoint(chunk):
            reader.passed.append(chunk)
            return [Text(chunk)] if chunk and self._open else []
        if self._finished:
            raise Error("the stream is finished, and takes no more input")
        if (text := reader.pass_through(chunk)) is not None:
            return [Text(text)] if text and self._open else []
        return self._events(reader.feed(chunk))

    def finish(self) -> list[Open | Text | Close]:
        """Say that the input has ended, and get the last events."""
        self._finished = True
        return self._events(self._reader.finish())

    def _events(self, released: Released | None) -> list[Open | Text | Close]:
        if not released:
            return []
        text, start, marks, _ = released
        events: list[Open | Text | Close] = []
        for pos, mark in marks:
            if pos > start and self._open:
                events.append(Text(text[start:pos]))
            start = pos
            if mark:
                self._open.append(mark)
                events.append(Open(mark))
            elif mark is not None:
                events.append(Close(self._open.pop()))
        return events
