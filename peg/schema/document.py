"""The places in a schema document, and where its references lead. Nothing is ever fetched."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cached_property
from typing import Any
from urllib.parse import unquote, urljoin

from attrs import Factory, define, evolve

from peg import limits
from peg.errors import LimitError, SchemaError
from peg.schema.type_names import with_standard_types

_DATA_KEYWORDS = frozenset({"const", "default", "enum", "example", "examples"})
MAPS_OF_SCHEMAS = frozenset(
    {"$defs", "definitions", "dependencies", "dependentSchemas", "patternProperties", "properties"}
)
_OLD_DRAFT = re.compile(r"json-schema\.org/draft-0(\d)/")
_LATEST_DRAFT = 2020


@define(eq=False)
class Node:
    """One place in a schema document, with its JSON pointer. `node[key]` is a place inside it.

    Nodes are compared by identity. `is_schema` is false for the maps and lists that hold schemas, such as the
    value of `properties`, and `depth` counts the schemas around this place.
    """

    value: Any
    pointer: str = "#"
    key: str = ""
    parent: Node | None = None
    depth: int = 0
    is_schema: bool = True
    _children: dict[str | int, Node] = Factory(dict)

    def __getitem__(self, key: str | int) -> Node:
        if key not in self._children:
            value = self.value[key]
            is_schema = not (self.is_schema and (key in MAPS_OF_SCHEMAS or isinstance(value, list | tuple)))
            pointer = f"{self.pointer}/{str(key).replace('~', '~0').replace('/', '~1')}"
            self._children[key] = Node(value, pointer, str(key), self, self.depth + is_schema, is_schema)
        return self._children[key]

    def has(self, keyword: str) -> bool:
        """Whether a keyword is set. Null means that it is not, as serializers write it, except in `const`."""
        return keyword in self.value and (self.value[keyword] is not None or keyword == "const")

    def children(self) -> list[Node]:
        return [self[key] for key in (self.value if isinstance(self.value, dict) else range(len(self.value)))]

    def rewritten(self, value: object) -> Node:
        """A made-up schema that expresses part of this one. Warnings about it point to this place."""
        return evolve(self, value=value, is_schema=True, children={})

    def as_constant(self) -> Node:
        """The schema that allows only the value that stands in this place."""
        return evolve(self, value={"const": self.value}, is_schema=True, children={"const": self})

    def without(self, keyword: str) -> Node:
        """This schema less one keyword. Its children keep the whole as their parent, for references."""
        rest = {key: value for key, value in self.value.items() if key != keyword}
        return evolve(self, value=rest, children={key: self[key] for key in rest})

    def with_standard_types(self) -> Node:
        """This schema, with a type such as `list[int]` replaced by standard keywords."""
        if (meant := with_standard_types(self.value)) is self.value:
            return self
        return evolve(self, value=meant, children={key: self[key] for key in self.value if key != "type"})

    def check_depth(self) -> None:
        if self.depth > limits.NESTING:
            raise LimitError(f"{self.pointer[:100]}...: nested more than {limits.NESTING} levels deep")

    def error(self, problem: str) -> SchemaError:
        return SchemaError(f"{self.pointer}: {problem}")


class Document:
    """A whole schema, in which references can be followed."""

    def __init__(self, schema: object) -> None:
        self.root = Node(schema)
        self._targets: dict[Node, Node] = {}

    @cached_property
    def draft(self) -> int:
        """The number of the draft that `$schema` names if it is an old one, and else 2020."""
        declared = self.root.value.get("$schema") if isinstance(self.root.value, dict) else None
        match = _OLD_DRAFT.search(declared) if isinstance(declared, str) else None
        return int(match[1]) if match else _LATEST_DRAFT

    @property
    def ref_stands_alone(self) -> bool:
        """Whether the keywords beside a `$ref` are ignored, as they are up to draft 7."""
        return self.draft <= 7

    def target(self, node: Node) -> Node:
        """Where the `$ref` of a schema leads."""
        if node not in self._targets:
            self._targets[node] = self._resolve(node["$ref"])
        return self._targets[node]

    def schemas(self) -> Iterator[Node]:
        """Every schema in the document, breadth first."""
        pending = [self.root]
        for node in pending:
            if node.is_schema:
                yield node
            pending += _holders_of_schemas(node) if isinstance(node.value, dict | list | tuple) else ()

    def _resolve(self, reference: Node) -> Node:
        if not isinstance(reference.value, str):
            raise reference.error("must be a string")
        address, _, fragment = reference.value.partition("#")
        home = self._resource(reference)
        if not address:
            # Many real schemas give each part an id, yet mean their pointers from the root.
            found = self._inside(home, fragment) or self._inside(self.root, fragment)
        elif resource := self._named.get(_join(self._address(home), address)):
            found = self._inside(resource, fragment)
        else:
            raise reference.error(f"{reference.value!r} is remote, and nothing is fetched")
        if found is None:
            raise reference.error(f"{reference.value!r} leads nowhere")
        return found

    def _inside(self, node: Node, fragment: str) -> Node | None:
        """The place that a reference's fragment names inside a resource, by an anchor or a pointer."""
        anchor, *steps = unquote(fragment).split("/")
        if anchor:
            return self._named.get(f"{self._address(node)}#{fragment}")
        for step in steps:
            key = step.replace("~1", "/").replace("~0", "~")
            if isinstance(node.value, dict) and key in node.value:
                node = node[key]
            elif isinstance(node.value, list | tuple) and _is_index(key, len(node.value)):
                node = node[int(key)]
            else:
                return None
            node.check_depth()
        return node

    def _id(self, node: Node) -> str:
        """A schema's own `$id`, or the empty string. Draft 4 spells it `id`."""
        if not (node.is_schema and isinstance(node.value, dict)):
            return ""
        own = node.value.get("$id", node.value.get("id") if self.draft <= 4 or not node.parent else None)
        return own if isinstance(own, str) else ""

    def _resource(self, node: Node) -> Node:
        """The nearest schema, from this place outwards, that has an address of its own."""
        while node.parent and not self._id(node).partition("#")[0]:
            node = node.parent
        return node

    def _address(self, resource: Node) -> str:
        """A resource's full address, which is its id resolved against those of the resources around it."""
        outer = self._address(self._resource(resource.parent)) if resource.parent else ""
        return _join(outer, self._id(resource).partition("#")[0])

    @cached_property
    def _named(self) -> dict[str, Node]:
        """Each schema that has an address or an anchor, by its full address."""
        named: dict[str, Node] = {}
        pending, seen = [(self.root, "")], set()
        while pending:
            node, base = pending.pop()
            if id(node.value) in seen or node.depth > limits.NESTING:
                continue
            seen.add(id(node.value))
            if node.is_schema and isinstance(node.value, dict):
                address, _, fragment = self._id(node).partition("#")
                named.setdefault(base := _join(base, address), node)
                for anchor in (fragment, node.value.get("$anchor"), node.value.get("$dynamicAnchor")):
                    if anchor and isinstance(anchor, str):
                        named.setdefault(f"{base}#{anchor}", node)
            pending.extend((child, base) for child in reversed(_holders_of_schemas(node)))
        return named


def _holders_of_schemas(node: Node) -> list[Node]:
    """The children that are schemas or may hold some. The values of `const` and the like are only data."""
    entries = node.value.items() if isinstance(node.value, dict) else enumerate(node.value)
    return [
        node[key]
        for key, value in entries
        if isinstance(value, dict | list | tuple) and not (node.is_schema and key in _DATA_KEYWORDS)
    ]


def _is_index(key: str, length: int) -> bool:
    return key.isdecimal() and len(key) <= len(str(length)) and int(key) < length


def _join(base: str, address: str) -> str:
    try:
        return urljoin(base, address)
    except ValueError:
        return address
