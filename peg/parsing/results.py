"""Runs a parse, which gives a tree when it is whole, and events while it streams."""

from __future__ import annotations

import re
import sys
from bisect import bisect

from attrs import define

from peg.definition.nodes import SchemaCursor
from peg.definition.notation import quoted
from peg.errors import Error
from peg.parsing.failure import Failure
from peg.parsing.fast.caches import Caches
from peg.parsing.fast.chunks import ChunkReader
from peg.parsing.instructions import Marks
from peg.parsing.machine import Machine, ParseStatus, Released
from peg.parsing.tree import Node, Result

__all__ = ["Close", "Node", "Open", "Result", "Stream", "Text", "parse"]

_INDENTS = _SHOWN = 40


def parse(caches: Caches, cursor: SchemaCursor, text: str, partial: bool) -> Result:
    program, text = caches.program, _checked(text)
    if not (partial or program.logs_rules) and (marks := caches.match_whole(text, cursor, sys.maxsize)):
        return Result(True, marks[-1][0], _tree(text, marks))
    machine = Machine(program, cursor)
    _, _, marks, _ = machine.feed(text, final=not partial)
    trace = _trace(text, machine.rule_log) if program.logs_rules else ""
    if machine.status is ParseStatus.FAILED:
        return Result(False, machine.end, [], machine.failure(), trace=trace)
    matched = machine.status is ParseStatus.MATCHED
    return Result(matched, machine.end, _tree(text, marks), incomplete=not matched, trace=trace)


def _trace(text: str, steps: list[tuple[str, int, int]]) -> str:
    """The machine's log of rules as lines for people: where each was tried, and what it matched."""
    lines: list[list[str]] = []
    latest: dict[int, tuple[int, list[str]]] = {}  # The rule last entered at each depth.
    starts = [0, *(found.end() for found in re.finditer("\n", text))]
    for rule, position, depth in steps:
        if rule:
            line = bisect(starts, position)
            place = f"{line}:{position - starts[line - 1] + 1}"
            lines.append([f"{place:<6} {'  ' * min(depth - 1, _INDENTS)}{rule}", "no match"])
            latest[depth] = position, lines[-1]
        else:
            start, shown = latest[depth]
            shown[1] = quoted(text[start : min(position, start + _SHOWN)]) + "..." * (
                position > start + _SHOWN
            )
    return "\n".join(map(": ".join, lines))


def _checked(text: str) -> str:
    if not isinstance(text, str):
        raise Error(f"the input must be a str, not {type(text).__name__}")
    return text


def _tree(text: str, marks: Marks) -> list[Node]:
    end = marks[-1][0]
    path = [Node("", 0, end, text)]
    for pos, mark in marks:
        if mark:
            node = Node(mark, pos, end, text)
            path[-1].children.append(node)
            path.append(node)
        elif mark is not None:
            path.pop().end = pos
    return path[0].children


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
        reader, chunk = self._reader, _checked(chunk)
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
