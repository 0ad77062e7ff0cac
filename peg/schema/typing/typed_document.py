"""Finds the `Kinds` of each schema in a document, through references and combinations, in bounded work.

The work is counted in steps. A schema that is malformed, or that takes too many steps, allows everything.
The answer for one schema never depends on which others were asked for before it, so that a reply is read the
same way whatever replies came earlier.
"""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeAlias

from peg import limits
from peg.dialect import KINDS
from peg.errors import Error, LimitError, SchemaError
from peg.schema.document import Document, Node
from peg.schema.type_names import with_standard_types
from peg.schema.typing.kinds import EVERYTHING, NOTHING, OF_TYPE, Kinds

if TYPE_CHECKING:
    from peg.automata import Dfa

Group: TypeAlias = dict[Node, None]
"""An ordered set of schemas, of which a value must satisfy at least one."""
Spend: TypeAlias = Callable[[int], None]
"""Counts steps, and raises `LimitError` once there have been too many."""

COMBINING = frozenset({"$ref", "allOf", "anyOf", "oneOf", "nullable"})

_STEPS_FOR_AN_OPTION = 10
_STEPS_FOR_A_SMALL_SCHEMA = 200
_STEPS_FOR_PATTERNS = 50_000
_encode = json.JSONEncoder(ensure_ascii=False, allow_nan=False).encode


class TypedDocument(Document):
    """A schema document that can tell the kinds of its schemas. `steps` is the work done on it so far."""

    def __init__(self, schema: object, most_steps: int) -> None:
        super().__init__(schema)
        self.most_steps = most_steps
        self.steps = 0
        self._groups: dict[Node, list[Group]] = {}
        self._kinds: dict[Node, Kinds] = {}
        self._kinds_of_other_keys: dict[Node, Kinds] = {}

    def allowance(self, most_steps: int) -> Spend:
        """A step counter for one piece of work, which may take at most so many steps."""
        left = min(most_steps, self.most_steps)

        def spend(steps: int) -> None:
            nonlocal left
            self.steps += max(min(steps, left), 0)
            left -= steps
            if left < 0:
                raise LimitError

        return spend

    def groups(self, node: Node) -> list[Group]:
        """The schemas that `node` combines. `$ref` and `allOf` give groups of one, and a union one group."""
        if node not in self._groups:
            self._groups[node] = [dict.fromkeys(group) for group in self._combined(node) if group]
        return self._groups[node]

    def _combined(self, node: Node) -> Iterator[list[Node]]:
        if node.has("$ref"):
            yield [self.target(node)]
        if not self.is_only_reference(node):
            yield from ([part] for part in _listed(node, "allOf"))
            yield _listed(node, "anyOf")
            yield _listed(node, "oneOf")

    def is_only_reference(self, node: Node) -> bool:
        """Whether the schema has a `$ref` in a draft that ignores the keywords beside it."""
        return node.has("$ref") and self.ref_stands_alone

    def kinds_of_all(self, nodes: Iterable[Node]) -> Kinds:
        """The kinds of a value that satisfies all of these schemas."""
        kinds = EVERYTHING
        for node in nodes:
            kinds &= self.kinds_of(node)
        return kinds

    def kinds_of_other_keys(self, node: Node) -> Kinds:
        """What `patternProperties` or `additionalProperties` allows. Keys are not matched with patterns."""
        if node not in self._kinds_of_other_keys:
            options = node["patternProperties"].children() if patterns_of(node) else []
            options += [node["additionalProperties"]] if node.has("additionalProperties") else []
            self._kinds_of_other_keys[node] = Kinds.union([*map(self.kinds_of, options)])
        return self._kinds_of_other_keys[node]

    @cached_property
    def key_patterns(self) -> dict[str, Dfa]:
        """The automaton of each pattern of `patternProperties`, in order, as far as one allowance lasts."""
        from peg.automata import from_pattern  # Few tools have patterns.
        from peg.automata.budget import Meter

        automata: dict[str, Dfa] = {}
        with Meter(_STEPS_FOR_PATTERNS) as meter:
            for pattern in dict.fromkeys(each for node in self.schemas() for each in patterns_of(node)):
                with suppress(Error):
                    automata[pattern] = from_pattern(pattern)
                if not meter.room:
                    break
        return automata

    def kinds_of(self, node: Node) -> Kinds:
        if node not in self._kinds:
            self._kinds[node] = self._find_kinds(node)
        return self._kinds[node]

    def _find_kinds(self, node: Node) -> Kinds:
        """A schema that combines no others, or few, is typed by itself. The rest share one allowance."""
        combines = isinstance(node.value, dict) and not COMBINING.isdisjoint(node.value)
        spend = self.allowance(_STEPS_FOR_A_SMALL_SCHEMA if combines else self.most_steps)
        try:
            return _Walk(self, spend).kinds(node)
        except SchemaError:
            return EVERYTHING
        except LimitError:
            return self._kinds_by_pointer.get(node.pointer, EVERYTHING) if combines else EVERYTHING

    @cached_property
    def _kinds_by_pointer(self) -> dict[str, Kinds]:
        """Types all the schemas in the order of the document, for as long as one allowance lasts."""
        spend = self.allowance(self.most_steps)
        walk = _Walk(self, spend)
        with suppress(LimitError):
            for node in self.schemas():
                spend(1)
                with suppress(Error):
                    walk.kinds(node)
        return {node.pointer: kinds for node, kinds in walk.known.items()}


class _Walk:
    """One walk through schemas and those that they combine, in which each is typed once."""

    def __init__(self, document: TypedDocument, spend: Spend) -> None:
        self._document = document
        self._spend = spend
        self.known: dict[Node, Kinds] = {}

    def kinds(self, node: Node, depth: int = 0) -> Kinds:
        if not isinstance(node.value, dict) or depth > limits.TYPING_DEPTH:
            return NOTHING if node.value is False else EVERYTHING
        if node not in self.known:
            self.known[node] = EVERYTHING  # This stands if the schema refers to itself, or the walk fails.
            kinds = EVERYTHING if self._document.is_only_reference(node) else self._own_kinds(node.value)
            for group in self._document.groups(node):
                self._spend(_STEPS_FOR_AN_OPTION * len(group))
                options = [self.kinds(option, depth + 1) for option in group]
                self._spend(sum(len(each.constants) for each in (kinds, *options)))
                kinds &= Kinds.union(options)
            is_nullable = node.value.get("nullable") is True
            self.known[node] = Kinds.union([kinds, OF_TYPE["null"]]) if is_nullable else kinds
        return self.known[node]

    def _own_kinds(self, schema: dict[str, Any]) -> Kinds:
        """What the schema's `type`, `enum` and `const` allow."""
        named = with_standard_types(schema).get("type")
        kinds = OF_TYPE.get(named, EVERYTHING) if isinstance(named, str) else EVERYTHING
        if isinstance(named, list | tuple) and all(name in KINDS for name in named):
            kinds = Kinds(frozenset(named))
        if isinstance(schema.get("enum"), list | tuple):
            kinds = self._constants(schema["enum"], kinds)
        return self._constants([schema["const"]], kinds) if "const" in schema else kinds

    def _constants(self, values: Sequence[object], within: Kinds) -> Kinds:
        """Those of the values that `within` allows. If they are not all JSON, they limit nothing."""
        self._pay_for_encoding(values)
        try:
            return Kinds(constants=tuple(dict.fromkeys(filter(within.allows, map(_encode, values)))))
        except (ValueError, TypeError, RecursionError):
            return within

    def _pay_for_encoding(self, values: Sequence[object]) -> None:
        """The encoder cannot be stopped once it runs, so the values are first counted at every depth."""
        while values:
            self._spend(len(values))
            containers = [value for value in values if isinstance(value, list | tuple | dict)]
            self._spend(sum(map(len, containers)))
            values = [v for each in containers for v in (each.values() if isinstance(each, dict) else each)]


def patterns_of(node: Node) -> list[str]:
    """The patterns of a schema's `patternProperties`."""
    group = node.value.get("patternProperties") if isinstance(node.value, dict) else None
    return [*group] if isinstance(group, dict) else []


def _listed(node: Node, keyword: str) -> list[Node]:
    return node[keyword].children() if isinstance(node.value.get(keyword), list | tuple) else []
