"""What a parse gives: a tree when it is whole, and events while it streams."""

from __future__ import annotations

from attrs import define, field, frozen

from peg.errors import Error
from peg.parsing.failure import Failure
from peg.parsing.machine import Machine, Marks, Released, State
from peg.parsing.program import Program


@define(repr=False, eq=False)
class Node:
    """A tagged stretch of the input."""

    tag: str
    start: int
    end: int
    _input: str
    children: list[Node] = field(factory=list)

    @property
    def text(self) -> str:
        return self._input[self.start : self.end]

    def __repr__(self) -> str:
        return (
            f"Node({self.tag!r}, {self.text!r}{f', {len(self.children)} children' if self.children else ''})"
        )

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Node) and self.text == other.text and self._outline() == other._outline()

    def _outline(self) -> list[tuple[str, int, int, int]]:
        nodes = [self]
        for node in nodes:
            nodes += node.children
        return [(node.tag, node.start, node.end, len(node.children)) for node in nodes]


@frozen
class Result:
    """`end` is how much input was matched, which need not be all. A result is `incomplete` when more
    input could change it; it is then not `ok`, has no `error`, and holds the nodes that are certain.
    """

    ok: bool
    end: int
    nodes: list[Node]
    error: Failure | None = None
    incomplete: bool = False

    def __bool__(self) -> bool:
        return self.ok


def parse(program: Program, text: str, partial: bool) -> Result:
    machine = Machine(program, whole=not partial)
    _, _, marks = machine.feed(_checked(text), final=not partial)
    if machine.state is State.FAILED and not partial:
        machine = Machine(program)
        _, _, marks = machine.feed(text, final=True)
    if machine.state is State.FAILED:
        return Result(False, machine.end, [], machine.failure())
    matched = machine.state is State.MATCHED
    return Result(matched, machine.end, _tree(text, marks), incomplete=not matched)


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
    tag: str


@define
class Text:
    """Text inside the tags that are open."""

    text: str


@define
class Close:
    tag: str


class Stream:
    """Parses input as it arrives. After a failure it gives no more events, and `error` says why."""

    def __init__(self, program: Program) -> None:
        self._machine = Machine(program)
        self._open: list[str] = []
        self._finished = False

    @property
    def ok(self) -> bool:
        return self._machine.state is State.MATCHED

    @property
    def end(self) -> int:
        return self._machine.end

    @property
    def error(self) -> Failure | None:
        return self._machine.failure() if self._machine.state is State.FAILED else None

    def feed(self, chunk: str) -> list[Open | Text | Close]:
        if self._finished:
            raise Error("the stream is finished, and takes no more input")
        return self._events(self._machine.feed(_checked(chunk)))

    def finish(self) -> list[Open | Text | Close]:
        self._finished = True
        return self._events(self._machine.feed("", final=True))

    def _events(self, released: Released) -> list[Open | Text | Close]:
        text, start, marks = released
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
