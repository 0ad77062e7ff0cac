"""The definition of a parser: frozen nodes that refer to each other by index."""

from __future__ import annotations

import typing
from collections.abc import Callable, Mapping
from typing import TypeAlias

from attrs import evolve, field, frozen

from peg.base import charset
from peg.base.charset import CharSet
from peg.dialect import JSON, Dialect

WHITESPACE = " \t\n\r\v\f"


@frozen
class Epsilon:
    pass


@frozen
class Start:
    pass


@frozen
class End:
    pass


@frozen
class Any:
    pass


@frozen
class Space:
    """Any run of `WHITESPACE`, also none. A grammar allows only a short one."""


@frozen
class Cut:
    pass


@frozen
class Literal:
    literal: str


@frozen
class Token:
    text: str


@frozen
class Chars:
    pattern: str
    ranges: CharSet
    negated: bool
    min_count: int
    max_count: int | None

    @property
    def members(self) -> CharSet:
        return charset.complement(self.ranges) if self.negated else self.ranges


@frozen
class String:
    """The body of a string with JSON's escapes, up to its closing quote."""

    delimiter: str
    control_characters: bool = True


@frozen
class Until:
    """Text up to one of `delimiters` or a match of `child`, less any `padding` characters before it."""

    delimiters: tuple[str, ...]
    child: int | None = None
    padding: str = ""


@frozen
class Sequence:
    children: tuple[int, ...]


@frozen
class Choice:
    children: tuple[int, ...]


@frozen
class Repetition:
    child: int
    min_count: int
    max_count: int | None


@frozen
class And:
    child: int


@frozen
class Not:
    child: int


@frozen
class Ref:
    name: str


@frozen
class Rule:
    name: str
    child: int
    trigger: bool = False


@frozen
class Tag:
    tag: str
    child: int


@frozen
class Atomic:
    child: int


@frozen
class Schema:
    """`schema` is JSON text, which keeps the node hashable and its keys in order."""

    child: int
    name: str
    schema: str
    raw: bool = False
    closed: bool = True
    dialect: Dialect = JSON


@frozen
class Gbnf:
    child: int
    grammar: str


@frozen
class Ac:
    child: int
    delimiters: tuple[str, ...]


@frozen
class Only:
    """A branch that exists on one side, and never matches on the other."""

    child: int
    side: typing.Literal["parser", "grammar"]


Wrapper: TypeAlias = Rule | Tag | Atomic | Schema | Gbnf | Ac | Only
"""Kinds that match the text that their child matches."""

Parent: TypeAlias = Wrapper | Repetition | And | Not
Leaf: TypeAlias = Epsilon | Start | End | Any | Space | Cut | Literal | Token | Chars | String | Ref
Node: TypeAlias = Leaf | Until | Sequence | Choice | Parent


def children(node: Node) -> tuple[int, ...]:
    if isinstance(node, (Sequence, Choice)):
        return node.children
    child = getattr(node, "child", None)
    return () if child is None else (child,)


def renumbered(node: Node, new_index: Callable[[int], int]) -> Node:
    if isinstance(node, (Sequence, Choice)):
        return type(node)(tuple(map(new_index, node.children)))
    if isinstance(node, Leaf) or node.child is None:
        return node
    return evolve(node, child=new_index(node.child))


@frozen
class Definition:
    """Nodes, the index of each rule among them, and the index of the one to start from."""

    nodes: tuple[Node, ...]
    rules: Mapping[str, int] = field(hash=False)
    root: int

    def inside(self, index: int) -> tuple[int, ...]:
        """The children of a node, or the rule that it refers to."""
        node = self.nodes[index]
        return (self.rules[node.name],) if isinstance(node, Ref) else children(node)
