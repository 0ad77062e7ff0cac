"""The tree of tags. Nothing here recurses, since it can be as deep as its input."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from attrs import define, field, frozen

from peg.parsing.failure import Failure


@define(repr=False, eq=False, match_args=False)
class Node:
    """A tagged stretch of the input."""

    __match_args__ = ("tag", "start", "end", "text", "children")

    tag: str
    start: int
    end: int
    _input: str
    children: list[Node] = field(factory=list)

    @property
    def text(self) -> str:
        """The input from `start` to `end`."""
        return self._input[self.start : self.end]

    def find(self, tag: str) -> Node | None:
        """The first node with this tag, at any depth inside this one."""
        return next(_tagged(self.children, tag), None)

    def find_all(self, tag: str) -> list[Node]:
        """All nodes with this tag inside this one, in the order in which they begin."""
        return [*_tagged(self.children, tag)]

    def to_dict(self) -> dict[str, Any]:
        """`tag`, `text`, `start`, `end` and `children`, as JSON's values."""
        return _as_dicts([self])[0]

    def __repr__(self) -> str:
        pieces, level = [], -1
        for node, depth in in_order([self]):
            pieces.append("" if depth > level else "])" * (level - depth) + ", ")
            pieces.append(f"Node({node.tag!r}, {node.text!r}{', [' if node.children else ')'}")
            level = depth
        return "".join(pieces) + "])" * level

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Node):
            return NotImplemented
        return self.text == other.text and self._outline() == other._outline()

    def _outline(self) -> list[tuple[str, int, int, int]]:
        return [(node.tag, node.start, node.end, depth) for node, depth in in_order([self])]


@frozen
class Result:
    """The outcome of `Arena.parse`. `end` is how much input was matched, which need not be all.

    A result is `incomplete` when more input could change it. It is then not `ok`, has no `error`, and holds
    the nodes that are certain.
    """

    ok: bool
    end: int
    nodes: list[Node]
    error: Failure | None = None
    incomplete: bool = False
    trace: str = field(default="", eq=False, repr=False)
    """With `trace=True`, a line for each rule that was tried: where, and what it matched."""

    def __bool__(self) -> bool:
        return self.ok

    def find(self, tag: str) -> Node | None:
        """The first node with this tag, at any depth."""
        return next(_tagged(self.nodes, tag), None)

    def find_all(self, tag: str) -> list[Node]:
        """All nodes with this tag, in the order in which they begin."""
        return [*_tagged(self.nodes, tag)]

    def to_dict(self) -> dict[str, Any]:
        """`ok`, `end`, `nodes`, `error` and `incomplete`, as JSON's values."""
        rest = {"error": self.error and str(self.error), "incomplete": self.incomplete}
        return {"ok": self.ok, "end": self.end, "nodes": _as_dicts(self.nodes), **rest}


def in_order(nodes: list[Node]) -> Iterator[tuple[Node, int]]:
    """Each node before those inside it, with its depth."""
    pending = [(node, 0) for node in reversed(nodes)]
    while pending:
        node, depth = pending.pop()
        yield node, depth
        pending += ((child, depth + 1) for child in reversed(node.children))


def _tagged(nodes: list[Node], tag: str) -> Iterator[Node]:
    return (node for node, _ in in_order(nodes) if node.tag == tag)


def _as_dicts(nodes: list[Node]) -> list[dict[str, Any]]:
    levels: list[list[dict[str, Any]]] = [[]]
    for node, depth in in_order(nodes):
        levels[depth + 1 :] = [[]]
        levels[depth].append(
            {"tag": node.tag, "text": node.text, "start": node.start, "end": node.end, "children": levels[-1]}
        )
    return levels[0]
