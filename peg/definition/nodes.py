"""The definition of a parser: frozen nodes that refer to each other by their index in `Definition.nodes`.

The names of the classes and of their fields are written to saved documents, so they cannot change.

The kinds from `Verbatim` on serve chat formats. One definition fits every list of tools, because it looks
names and types up while it parses: a `SchemaCursor` points into the request's tool schemas, `Key` moves it,
and `Has` tests it. Documents call those schemas the `table`.
"""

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
    """Matches the empty text."""


@frozen
class Start:
    """Matches the empty text at the start of the input."""


@frozen
class End:
    """Matches the empty text at the end of the input."""


@frozen
class Any:
    """Matches any one character."""


@frozen
class Space:
    """Matches any run of `WHITESPACE`, also an empty one. A grammar allows only a short run."""


@frozen
class Cut:
    """Matches the empty text, and commits to all choices made so far, so that the parser never backtracks."""


@frozen
class Literal:
    """Matches exactly this text."""

    literal: str


@frozen
class Token:
    """Matches a marker, such as `<think>`, that may be a single token of the model's vocabulary."""

    text: str


@frozen
class Chars:
    """Matches `min_count` to `max_count` characters of a class. `pattern` is the class as it was written."""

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
    """Matches the longest text that a pattern does, but fails if that text is one of `exclude`."""

    pattern: str
    exclude: tuple[str, ...] = ()
    ignore_case: bool = False


@frozen
class String:
    """Matches the body of a string with JSON's escapes, up to the closing quote, which is `delimiter`."""

    delimiter: str
    control_characters: bool = True


@frozen
class Until:
    """Matches text up to one of `delimiters` or a match of `child`, less any `padding` before that."""

    delimiters: tuple[str, ...]
    child: int | None = None
    padding: str = ""


@frozen
class Sequence:
    """Matches its children one after another."""

    children: tuple[int, ...]


@frozen
class Choice:
    """Matches the first of its children that matches."""

    children: tuple[int, ...]


@frozen
class AnyOrder:
    """Matches items in any order. The first child is the separator between them, and the rest are the items.

    Each item comes at most once, and the first `required` of them must come.
    """

    children: tuple[int, ...]
    required: int


@frozen
class Repetition:
    """Matches its child as often as it can, from `min_count` up to `max_count` times."""

    child: int
    min_count: int
    max_count: int | None


@frozen
class And:
    """Positive lookahead: matches the empty text if its child matches here."""

    child: int


@frozen
class Not:
    """Negative lookahead: matches the empty text if its child does not match here."""

    child: int


@frozen
class Ref:
    """Matches what the rule of this name matches."""

    name: str


@frozen
class Rule:
    """Names its child, for `Ref` and for the grammar. A lazy grammar begins at the `trigger` rules."""

    name: str
    child: int
    trigger: bool = False


@frozen
class Tag:
    """Marks what its child matches, as a node of the result's tree and as events of a stream."""

    tag: str
    child: int


@frozen
class Label:
    """Names its child for errors: where the child cannot begin, an error says that `name` was expected."""

    name: str
    child: int


@frozen
class Atomic:
    """Matches as its child does. A stream holds back the child's events until it has matched as a whole."""

    child: int


@frozen
class Schema:
    """Parses as its child does, while a grammar has the texts that satisfy a JSON Schema.

    `schema` is JSON text, which keeps the node hashable and the schema's keys in order.
    """

    child: int
    name: str
    schema: str
    raw: bool = False
    closed: bool = True
    dialect: Dialect = JSON
    from_table: bool = False
    """The request gives the schema instead: inside `Each` it is the tool's, and elsewhere the answer's."""
    any_order: bool = False
    """Keys come in any order, as they do in a schema that is not `closed`."""
    may_fail: bool = False
    """If the schema cannot be compiled, the grammar allows any object and gives a warning."""
    raw_values: tuple[RawValue, ...] = ()
    """How unquoted values are written. These replace the spellings in the dialect's `arguments`."""


@frozen
class Gbnf:
    """Parses as its child does, while a grammar has the given GBNF.

    `grammar` is one right-hand side, or whole rules with a `root`.
    """

    child: int
    grammar: str
    warnings: tuple[str, ...] = ()

    @property
    def is_whole(self) -> bool:
        """Whether `grammar` is whole rules, which is so if it begins with `name ::=`."""
        return bool(re.match(r"\ufeff?(?:\s|#[^\r\n]*)*+[\w-]+[ \t]*::=", self.grammar))


@frozen
class Ac:
    """Parses as its child does, while a grammar has any text through the first of `delimiters`.

    The name, which is llama.cpp's, is short for Aho-Corasick.
    """

    child: int
    delimiters: tuple[str, ...]


@frozen
class Only:
    """A branch that exists only in the parser or only in the grammar, and never matches in the other."""

    child: int
    side: typing.Literal["parser", "grammar"]


@frozen
class Verbatim:
    """Matches as its child does, but the tags and cuts inside have no effect."""

    child: int


@frozen
class Json:
    """Promises that its child matches any strict JSON value that it can begin, with no tag inside.

    The parser may then cross such a value with a fast JSON scanner.
    """

    child: int


@frozen
class Each:
    """Parses as its child does, while a grammar has one copy of the child for each allowed tool."""

    child: int


@frozen
class Key:
    """Looks its child's text up in the tool schemas, and moves the cursor to what it finds.

    The text is looked up among the tools or, inside a `Scope`, inside the place where that began. In a
    grammar the node is the tool's name, escaped as in a JSON string if it is `quoted`.
    """

    child: int
    quoted: bool = False


@frozen
class Scope:
    """Makes each `Key` in its child look inside the cursor's place, and moves the cursor back afterwards."""

    child: int


@frozen
class Has:
    """Matches the empty text if the cursor has this label. Inside a delimiter it always matches."""

    label: str


@frozen
class Recall:
    """Keeps its child's text in the cursor for a later `Behind`. A stream does not hold that text back."""

    child: int


@frozen
class Behind:
    """Matches the empty text if its child matches the text that `Recall` kept.

    The child must be one that a regex can match, so it has no recursion and no `Until`.
    """

    child: int


@frozen
class CutOff:
    """Matches the empty text at the end of the input, if the caller says that the input was cut off."""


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

    def declared_names(self) -> frozenset[str]:
        """The names of the tools at this place, and all keys in their schemas. A cache may keep these."""
        return frozenset()


Wrapper: TypeAlias = (
    Rule | Tag | Label | Atomic | Schema | Gbnf | Ac | Only | Verbatim | Json | Each | Key | Scope | Recall
)
"""The kinds that match the same text as their child."""


Parent: TypeAlias = Wrapper | Repetition | And | Not | Behind
Leaf: TypeAlias = (
    Epsilon | Start | End | Any | Space | Cut | Literal | Token | Chars | Regex | String | Ref | Has | CutOff
)
Node: TypeAlias = Leaf | Until | Sequence | Choice | AnyOrder | Parent
_NEED_SCHEMAS = (Verbatim, Json, Each, Key, Scope, Has, Recall, Behind, CutOff)


def children(node: Node) -> tuple[int, ...]:
    if isinstance(node, (Sequence, Choice, AnyOrder)):
        return node.children
    child = getattr(node, "child", None)
    return () if child is None else (child,)


def renumbered(node: Node, new_index: Callable[[int], int]) -> Node:
    """A copy of the node in which each child's index is replaced by `new_index` of it."""
    if isinstance(node, (Sequence, Choice)):
        return type(node)(tuple(map(new_index, node.children)))
    if isinstance(node, AnyOrder):
        return AnyOrder(tuple(map(new_index, node.children)), node.required)
    if isinstance(node, Leaf) or node.child is None:
        return node
    return evolve(node, child=new_index(node.child))


@frozen(slots=False)
class Definition:
    """A whole parser: its nodes, the index of each rule by name, and the index of the node to start from."""

    nodes: tuple[Node, ...]
    rules: Mapping[str, int] = field(hash=False)
    root: int

    @property
    def needs_schemas(self) -> bool:
        """Whether some node works only with a request's tool schemas."""
        return any(
            node.from_table if isinstance(node, Schema) else isinstance(node, _NEED_SCHEMAS)
            for node in self.nodes
        )

    @property
    def fits_version_1(self) -> bool:
        """Whether the nodes and fields in use were all in version 1 of the document format."""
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
        """The texts of the `Token` nodes, sorted."""
        return tuple(sorted({node.text for node in self.nodes if isinstance(node, Token)}))

    def inside(self, index: int) -> tuple[int, ...]:
        """The children of a node, or the rule that it refers to."""
        node = self.nodes[index]
        return (self.rules[node.name],) if isinstance(node, Ref) else children(node)
