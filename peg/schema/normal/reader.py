"""Splits each schema into parts that must all hold.

A part is the union of shapes for the schema's own keywords, another schema from `$ref` or `allOf`, or a
*clause*: something that splits a value into cases. `nullable`, `if` and the dependencies are all rewritten as
`Alternatives`, so `form` has only three kinds of clause to resolve.
"""

from collections.abc import Iterator
from typing import TypeAlias

from attrs import frozen

from peg.base.recursion import Recursive, unwind
from peg.schema.budget import SchemaBudget
from peg.schema.document import Document, Node
from peg.schema.normal import fields
from peg.schema.normal.keywords import OWN_KEYWORDS, Keywords
from peg.schema.normal.shapes import FALSE, TRUE, Not, Schema, Shapes, both, negation

_DEPENDENCIES = ("dependencies", "dependentRequired", "dependentSchemas")
_COMBINING = {"allOf", "anyOf", "oneOf", "not", "if", "unevaluatedProperties", *_DEPENDENCIES}
_CONSTRAINING = OWN_KEYWORDS | _COMBINING
_WITH_PARTS = _COMBINING | {"$ref", "discriminator"}
_CYCLE = "refers to itself without going into a value"


@frozen
class Alternatives:
    """At least one of the options holds, or with `exclusive` exactly one. `cause` is the keyword."""

    options: tuple[Schema, ...]
    cause: Node
    exclusive: bool = False


@frozen
class Unevaluated:
    """`schema` holds, and each member whose key it does not speak of satisfies `rest`."""

    schema: Schema
    rest: Schema
    cause: Node


Clause: TypeAlias = Alternatives | Not | Unevaluated
Part: TypeAlias = Shapes | Node | Clause


class Reader:
    """Reads the schemas of one document, each once."""

    def __init__(self, document: Document, budget: SchemaBudget, *, closed: bool) -> None:
        self._document = document
        self._budget = budget
        self._closed = closed
        self._keywords = Keywords(self.schema_of, budget)
        self._parts: dict[Node, list[Part]] = {}
        self._reading: set[Node] = set()

    def schema_of(self, node: Node) -> Schema:
        """The `Schema` at a place. Bare references are followed, so all uses of a definition are equal."""
        seen = set()
        while isinstance(node.value, dict):
            self._budget.spend(1)
            node.check_depth()
            says_more = not _CONSTRAINING.isdisjoint(node.value)
            if not node.has("$ref"):
                return (node,) if says_more else TRUE
            if _is_nullable(node) or (says_more and not self._document.ref_stands_alone):
                return (node,)
            if node in seen:
                raise node.error(_CYCLE)
            seen.add(node)
            node = self._document.target(node)
        if not isinstance(node.value, bool):
            raise node.error("a schema must be an object or a boolean")
        return TRUE if node.value else FALSE

    def flatten(self, schema: Schema) -> tuple[list[Shapes], list[Clause]]:
        """The unions and clauses of a schema, through `$ref` and `allOf`, in the order of the document."""
        unions, clauses, seen = [], [], set()
        pending: list[Part] = list(reversed(schema))
        while pending:
            self._budget.spend(1)
            part = pending.pop()
            if isinstance(part, tuple):
                unions.append(part)
            elif not isinstance(part, Node):
                clauses.append(part)
            elif part not in seen:
                seen.add(part)
                pending.extend(reversed(unwind(self._read(part))))
        return unions, clauses

    def _read(self, node: Node) -> Recursive[list[Part]]:
        """A schema's parts. The schemas among them are read too, to be sure that they form no cycle."""
        if node in self._reading:
            raise node.error(_CYCLE)
        if node not in self._parts:
            self._budget.pointer = node.pointer
            self._budget.spend(16)
            self._reading.add(node)
            parts = list(self._split(node))
            for inner in _nodes_in(parts):
                yield self._read(inner)
            self._reading.remove(node)
            self._parts[node] = parts
        return self._parts[node]

    def _split(self, node: Node) -> Iterator[Part]:
        """Yields the parts in the order of their keywords, since that decides the order of keys."""
        if _is_nullable(node):
            options = (self.schema_of(node.without("nullable")), (node.rewritten({"type": "null"}),))
            yield Alternatives(options, node["nullable"])
        elif node.has("unevaluatedProperties"):
            rest = node["unevaluatedProperties"]
            yield Unevaluated(self.schema_of(node.without(rest.key)), self.schema_of(rest), rest)
        else:
            own = "properties" if "properties" in node.value else next(iter(node.value))
            for keyword in node.value:
                if keyword == own:
                    yield self._keywords.shapes(node)
                if keyword in _WITH_PARTS and node.has(keyword):
                    yield from self._combination(node, keyword)

    def _combination(self, node: Node, keyword: str) -> Iterator[Part]:
        """The parts for one keyword that combines schemas."""
        match keyword:
            case "$ref":
                yield from self.schema_of(self._document.target(node))
            case "allOf":
                for item in fields.items(node, keyword):
                    yield from self.schema_of(item)
            case "anyOf" | "oneOf":
                options = tuple(map(self.schema_of, fields.items(node, keyword)))
                yield Alternatives(options, node[keyword], exclusive=keyword == "oneOf")
            case "not":
                yield from negation(self.schema_of(node["not"]), node["not"])
            case "if":
                yield self._condition(node)
            case "discriminator" if self._closed:
                yield from _discriminator(node[keyword])
            case _ if keyword in _DEPENDENCIES:
                yield from (self._dependency(node[keyword], e) for e in fields.entries(node, keyword))

    def _condition(self, node: Node) -> Alternatives:
        """Rewrites `if` as: the test and `then`, or the negated test and `else`."""
        test, then, otherwise = (
            self.schema_of(node[k]) if node.has(k) else TRUE for k in ("if", "then", "else")
        )
        return Alternatives((both(test, then), both(negation(test, node["if"]), otherwise)), node["if"])

    def _dependency(self, dependencies: Node, entry: Node) -> Alternatives:
        """Rewrites a dependency as: the key is absent, or it is there with all that it asks for."""
        is_schema = not fields.is_list(dependencies, entry.key)
        keys = [entry.key] if is_schema else [entry.key, *fields.texts(dependencies, entry.key)]
        present = entry.rewritten({"type": "object", "required": keys})
        has_key = entry.rewritten({"type": "object", "required": [entry.key]})
        then = self.schema_of(entry) if is_schema else TRUE
        return Alternatives((negation((has_key,), entry), both((present,), then)), entry)


def _is_nullable(node: Node) -> bool:
    return node.value.get("nullable") is True


def _discriminator(node: Node) -> Schema:
    """Requires the key that a `discriminator` names.

    Pydantic does not list that key as required if it has a default, yet needs it to choose a model.
    """
    key = node.value.get("propertyName") if isinstance(node.value, dict) else None
    return (node.rewritten({"required": [key]}),) if isinstance(key, str) else TRUE


def _nodes_in(parts: list[Part]) -> Iterator[Node]:
    """The schemas in these parts that apply to the same value, and not to one inside it."""
    pending = parts[::-1]
    while pending:
        part = pending.pop()
        if isinstance(part, Node):
            yield part
        elif isinstance(part, Alternatives):
            pending.extend(term for option in part.options for term in option)
        elif isinstance(part, Not | Unevaluated):
            pending.extend(part.schema)
