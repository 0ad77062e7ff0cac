"""The definition of a parser: frozen nodes that refer to each other by index."""

from __future__ import annotations

import re
import typing
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from typing import TypeAlias

from attrs import evolve, field, frozen

from peg.base import charset
from peg.base.charset import CharSet
from peg.base.shared import Shared
from peg.dialect import JSON, Dialect, RawValue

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
class Regex:
    """The longest match of a pattern. If that is a word of `exclude`, it fails."""

    pattern: str
    exclude: tuple[str, ...] = ()
    ignore_case: bool = False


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
class AnyOrder:
    """The first child is the separator. Each other comes once at most, and the first `required` must."""

    children: tuple[int, ...]
    required: int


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
class Label:
    """Where its child cannot begin, an error says that this was expected."""

    name: str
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
    from_table: bool = False
    """The schema is the table's instead: inside `Each` the row's, and elsewhere its `other`."""
    any_order: bool = False
    """Keys come in any order, as they do in a schema that is not `closed`."""
    may_fail: bool = False
    """If the schema cannot be compiled, the grammar has any object, and a warning."""
    raw_values: tuple[RawValue, ...] = ()
    """They take the place of the spellings of raw values in the dialect's `arguments`."""


@frozen
class Gbnf:
    """`grammar` is one right-hand side, or whole rules with a `root`."""

    child: int
    grammar: str
    warnings: tuple[str, ...] = ()

    @property
    def is_whole(self) -> bool:
        return bool(re.match(r"\ufeff?(?:\s|#[^\r\n]*)*+[\w-]+[ \t]*::=", self.grammar))


@frozen
class Ac:
    child: int
    delimiters: tuple[str, ...]


@frozen
class Only:
    """A branch that exists on one side, and never matches on the other."""

    child: int
    side: typing.Literal["parser", "grammar"]


@frozen
class Verbatim:
    """Its child's tags and cuts have no effect."""

    child: int


@frozen
class Json:
    """A promise that its child matches any strict JSON value that it can begin, with no tag inside."""

    child: int


@frozen
class Each:
    """A grammar has one copy of its child for each written row of the table."""

    child: int


@frozen
class Key:
    """Its child's text picks the current entry, from those of the table or of the latest `Scope`.

    In a grammar it is the name of the row, as in a JSON string if it is `quoted`.
    """

    child: int
    quoted: bool = False


@frozen
class Scope:
    """Keys in its child pick from inside the current entry, which is current again afterwards."""

    child: int


@frozen
class Has:
    """Matches nothing, if the current entry has this label. A search takes it to match anywhere."""

    label: str


@frozen
class Recall:
    """Its child's text becomes the current entry, without being held back."""

    child: int


@frozen
class Behind:
    """Matches nothing, if its child, which is limited like a delimiter, matches the recalled text."""

    child: int


@frozen
class CutOff:
    """The end of input that the caller says was cut off."""


class SchemaCursor(Shared):
    """A place in a request's tool schemas: the whole list, one tool, or one of its parameters.

    A `Key` node moves the cursor by looking its text up, and a `Has` node tests the cursor's labels. This
    base class has nothing inside it; `peg.schema.typing.tool_schemas` has the cursors that do.
    """

    text = ""

    def __init__(self, labels: Iterable[str] = ()) -> None:
        self.labels = frozenset(labels)

    def look_up(self, text: str, previous: SchemaCursor | None = None) -> SchemaCursor:
        """The place inside this one that `text` names. `previous` is where the cursor stood until now."""
        return self


Wrapper: TypeAlias = (
    Rule | Tag | Label | Atomic | Schema | Gbnf | Ac | Only | Verbatim | Json | Each | Key | Scope | Recall
)
"""Kinds that match the text that their child matches."""

Parent: TypeAlias = Wrapper | Repetition | And | Not | Behind
Leaf: TypeAlias = (
    Epsilon | Start | End | Any | Space | Cut | Literal | Token | Chars | Regex | String | Ref | Has | CutOff
)
Node: TypeAlias = Leaf | Until | Sequence | Choice | AnyOrder | Parent
_WITH_TABLE = (Verbatim, Json, Each, Key, Scope, Has, Recall, Behind, CutOff)


def children(node: Node) -> tuple[int, ...]:
    if isinstance(node, (Sequence, Choice, AnyOrder)):
        return node.children
    child = getattr(node, "child", None)
    return () if child is None else (child,)


def renumbered(node: Node, new_index: Callable[[int], int]) -> Node:
    if isinstance(node, (Sequence, Choice)):
        return type(node)(tuple(map(new_index, node.children)))
    if isinstance(node, AnyOrder):
        return AnyOrder(tuple(map(new_index, node.children)), node.required)
    if isinstance(node, Leaf) or node.child is None:
        return node
    return evolve(node, child=new_index(node.child))


@frozen(slots=False)
class Definition:
    """Nodes, the index of each rule among them, and the index of the one to start from."""

    nodes: tuple[Node, ...]
    rules: Mapping[str, int] = field(hash=False)
    root: int

    @property
    def needs_schemas(self) -> bool:
        return any(
            node.from_table if isinstance(node, Schema) else isinstance(node, _WITH_TABLE)
            for node in self.nodes
        )

    @property
    def fits_version_1(self) -> bool:
        return not any(
            isinstance(node, Regex | AnyOrder | Label)
            or (isinstance(node, Schema) and (node.any_order or node.may_fail))
            or (isinstance(node, Gbnf) and node.is_whole)
            for node in self.nodes
        )

    @cached_property
    def tags(self) -> frozenset[str]:
        return frozenset(node.tag for node in self.nodes if isinstance(node, Tag))

    @cached_property
    def markers(self) -> tuple[str, ...]:
        return tuple(sorted({node.text for node in self.nodes if isinstance(node, Token)}))

    def inside(self, index: int) -> tuple[int, ...]:
        """The children of a node, or the rule that it refers to."""
        node = self.nodes[index]
        return (self.rules[node.name],) if isinstance(node, Ref) else children(node)
