"""The types that a tool's arguments may have, by the kinds and enums of its schema alone.

A parser needs this for each tool, so it is quick and builds no automata. It errs only by allowing more
than the schema does, and where a schema is wrong or too large it allows everything.
"""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property, reduce
from operator import and_
from typing import Any

from attrs import field, frozen

from peg import limits
from peg.dialect import KINDS
from peg.errors import Error, LimitError, SchemaError
from peg.schema.document import Document, Node
from peg.schema.type_names import as_meant

_KIND_OF = {"n": "null", "t": "boolean", "f": "boolean", '"': "string", "[": "array", "{": "object"}
COMBINING = frozenset({"$ref", "allOf", "anyOf", "oneOf", "nullable"})
_encode = json.JSONEncoder(ensure_ascii=False, allow_nan=False).encode


@frozen(cache_hash=True, slots=False)
class Kinds:
    """Any value of one of `kinds`, and the values whose JSON texts are in `values`.

    `number` includes the integers, whether or not `integer` is there too.
    """

    kinds: frozenset[str] = frozenset()
    values: tuple[str, ...] = ()

    def __and__(self, other: Kinds) -> Kinds:
        if self is EVERYTHING or other is EVERYTHING:
            return other if self is EVERYTHING else self
        kinds = self.kinds & other.kinds
        if "number" not in kinds and self.has_kind_of("0") and other.has_kind_of("0"):
            kinds |= {"integer"}
        return Kinds(kinds, tuple(dict.fromkeys([*other.among(self.values), *self.among(other.values)])))

    def has_kind_of(self, text: str) -> bool:
        kind = kind_of(text)
        return kind in self.kinds or (kind == "number" and "integer" in self.kinds and _is_whole(text))

    def may_begin_with(self, first: str) -> bool:
        """Whether it allows any value of the kind whose JSON text begins so."""
        kind = kind_of(first)
        return self.has_kind_of("0" if kind == "number" else first) or kind in self.kinds_of_values

    def among(self, texts: Iterable[str]) -> list[str]:
        """Those of the JSON texts that it allows."""
        return [text for text in texts if self.has_kind_of(text) or _identity(text) in self._identities]

    @property
    def is_string(self) -> bool:
        """Whether it allows nothing else."""
        return self.kinds | self.kinds_of_values == {"string"}

    @cached_property
    def kinds_of_values(self) -> frozenset[str]:
        return frozenset(map(kind_of, self.values))

    @cached_property
    def _identities(self) -> frozenset[object]:
        return frozenset(map(_identity, self.values))


EVERYTHING = Kinds(frozenset(KINDS))
_NOTHING = Kinds()
_OF_TYPE = {name: Kinds(frozenset({name})) for name in KINDS}
_BEYOND_TYPE = COMBINING | {"enum", "const"}
_BEYOND_PROPERTIES = COMBINING | {"patternProperties"}


@frozen
class ArgumentTypes:
    """`other` is for the keys that are not declared."""

    declared: dict[str, Kinds]
    other: Kinds = EVERYTHING
    steps: int = field(default=0, eq=False)


@frozen
class _Keys:
    """`other` is None where the schema does not speak of undeclared keys."""

    declared: dict[str, Kinds]
    other: Kinds | None = None


def argument_types(schema: Any, most_steps: int = limits.TYPING_STEPS) -> ArgumentTypes:
    """The types of the arguments for a tool's parameters. One that the schema forbids may be anything."""
    if (declared := simply_declared(schema)) is not None:
        return ArgumentTypes(declared)
    typer = Typer(Document(schema), most_steps)
    try:
        keys = typer.arguments()
    except Error:
        return ArgumentTypes({}, steps=min(typer.steps, most_steps))
    declared = {key: _or_everything(kinds) for key, kinds in keys.declared.items()}
    return ArgumentTypes(declared, _or_everything(keys.other), typer.steps)


def simply_declared(schema: Any) -> dict[str, Kinds] | None:
    """Most tools give each argument one standard type, which takes no `Typer` to find."""
    if not isinstance(schema, dict) or not _BEYOND_PROPERTIES.isdisjoint(schema):
        return None
    try:
        properties = schema["properties"]
        declared = {
            key: _OF_TYPE[value["type"]]
            for key, value in properties.items()
            if _BEYOND_TYPE.isdisjoint(value)
        }
        is_whole = len(declared) == len(properties) and declared.keys() >= {*schema.get("required", ())}
    except (KeyError, TypeError, AttributeError):
        return None
    return declared if is_whole and schema.get("additionalProperties", False) is False else None


class Typer:
    def __init__(self, document: Document, most_steps: int) -> None:
        self._document = document
        self._most_steps = most_steps
        self.steps = 0
        self._known_kinds: dict[Node, Kinds] = {}
        self._known_keys: dict[Node, _Keys] = {}

    def arguments(self) -> _Keys:
        return self._keys(self._document.root, 0)

    def all_kinds(self) -> dict[Node, Kinds]:
        """Of each schema in the document, as far as the steps go."""
        for node in self._document.schemas():
            with suppress(Error):
                self.kinds(node, 0)
        return self._known_kinds

    def _spend(self, steps: int) -> None:
        self.steps += steps
        if self.steps > self._most_steps:
            raise LimitError

    def combined(self, node: Node) -> Iterator[list[Node]]:
        """Groups of schemas: a value satisfies at least one schema of each."""
        if node.has("$ref"):
            yield [self._document.target(node)]
            if self._document.ref_stands_alone:
                return
        for keyword in ("allOf", "anyOf", "oneOf"):
            if isinstance(node.value.get(keyword), list | tuple) and (group := node[keyword].children()):
                yield from ([each] for each in group) if keyword == "allOf" else [group]

    def _is_overridden(self, node: Node) -> bool:
        return node.has("$ref") and self._document.ref_stands_alone

    def _kinds_at(self, parent: Node, key: str) -> Kinds:
        schema = parent.value[key]
        if isinstance(schema, dict) and COMBINING.isdisjoint(schema):
            return self._own_kinds(schema)
        try:
            return self.kinds(parent[key], 0)
        except SchemaError:
            return EVERYTHING

    def kinds(self, node: Node, depth: int) -> Kinds:
        if not isinstance(node.value, dict) or depth > limits.TYPING_DEPTH:
            return _NOTHING if node.value is False else EVERYTHING
        if node not in self._known_kinds:
            self._known_kinds[node] = EVERYTHING  # For a cycle.
            kinds = EVERYTHING if self._is_overridden(node) else self._own_kinds(node.value)
            for group in self.combined(node):
                options = [self.kinds(option, depth + 1) for option in group]
                self._spend(len(kinds.values) + sum(10 + len(option.values) for option in options))
                kinds &= _union(options)
            is_nullable = node.value.get("nullable") is True
            self._known_kinds[node] = _union([kinds, _OF_TYPE["null"]]) if is_nullable else kinds
        return self._known_kinds[node]

    def _own_kinds(self, schema: dict[str, Any]) -> Kinds:
        named = as_meant(schema).get("type")
        kinds = _OF_TYPE.get(named, EVERYTHING) if isinstance(named, str) else EVERYTHING
        if isinstance(named, list | tuple) and all(name in KINDS for name in named):
            kinds = Kinds(frozenset(name for name in KINDS if name in named))
        if isinstance(schema.get("enum"), list | tuple):
            kinds = self._constants(schema["enum"], kinds)
        return self._constants([schema["const"]], kinds) if "const" in schema else kinds

    def _constants(self, values: Sequence[object], within: Kinds) -> Kinds:
        pending = list(values)
        while pending:  # The encoder could not be stopped.
            self._spend(len(pending))
            containers = [value for value in pending if isinstance(value, list | tuple | dict)]
            self._spend(sum(map(len, containers)))
            pending = [p for each in containers for p in (each.values() if isinstance(each, dict) else each)]
        try:
            return Kinds(frozenset(), tuple(dict.fromkeys(within.among(map(_encode, values)))))
        except (ValueError, TypeError, RecursionError):
            return within

    def _keys(self, node: Node, depth: int) -> _Keys:
        if not isinstance(node.value, dict) or depth > limits.TYPING_DEPTH:
            return _Keys({})
        if node not in self._known_keys:
            self._known_keys[node] = keys = _Keys({})  # For a cycle.
            parts = [keys if self._is_overridden(node) else self._own_keys(node)]
            for group in self.combined(node):
                parts.append(self._merged([self._keys(option, depth + 1) for option in group], either=True))
            self._known_keys[node] = self._merged(parts, either=False)
        return self._known_keys[node]

    def _own_keys(self, node: Node) -> _Keys:
        declared, others = (
            self._entries(node, "properties"),
            [*self._entries(node, "patternProperties").values()],
        )
        unknown = EVERYTHING
        if node.has("additionalProperties"):
            unknown = _union([*others, self._kinds_at(node, "additionalProperties")])
            others = [unknown]
        if isinstance(required := node.value.get("required"), list | tuple):
            declared |= {key: unknown for key in required if isinstance(key, str) and key not in declared}
        return _Keys(declared, _union(others) if others else None)

    def _entries(self, node: Node, keyword: str) -> dict[str, Kinds]:
        if not isinstance(node.value.get(keyword), dict):
            return {}
        entries = node[keyword]
        return {key: self._kinds_at(entries, key) for key in entries.value if isinstance(key, str)}

    def _merged(self, parts: list[_Keys], *, either: bool) -> _Keys:
        """An option that neither declares a key nor speaks of other keys does not write that key."""
        if len(parts) == 1:
            return parts[0]
        found: dict[str, list[Kinds]] = {}
        for part in parts:
            self._spend(10 + sum(10 + len(kinds.values) for kinds in part.declared.values()))
            for key, kinds in part.declared.items():
                found.setdefault(key, []).append(kinds)
        others = [part.other for part in parts if part.other]
        for part in parts if either else ():
            if part.other and part.other != _NOTHING:
                self._spend(len(found) * (1 + len(part.other.values)))
                for key in found.keys() - part.declared.keys():
                    found[key].append(part.other)
        declared = {key: _union(each) if either else reduce(and_, each) for key, each in found.items()}
        return _Keys(declared, _union(others) if others else None)


def _union(options: list[Kinds]) -> Kinds:
    if len(options) == 1:
        return options[0]
    kinds = Kinds(frozenset().union(*[option.kinds for option in options]))
    values = [text for option in options for text in option.values if not kinds.has_kind_of(text)]
    return Kinds(kinds.kinds, tuple(dict.fromkeys(values))) if values else kinds


def _or_everything(kinds: Kinds | None) -> Kinds:
    return kinds if kinds and (kinds.kinds or kinds.values) else EVERYTHING


def kind_of(text: str) -> str:
    """The kind of the value that a JSON text spells. An integer's is `number`."""
    return _KIND_OF.get(text[0], "number")


def _is_whole(number: str) -> bool:
    return number.lstrip("-").isdigit() or float(number).is_integer()


def _identity(text: str) -> object:
    """Equal for equal values, however they are spelled. Containers are not told apart."""
    return text[0] if text[0] in "[{" else text if text[0] in _KIND_OF else float(text)
