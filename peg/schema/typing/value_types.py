"""The type of a JSON value, and of each value inside it, according to a schema.

This is the only typer. The parser asks it how to read a raw value, the grammar which raw strings would be
misread, the notes whether a call is wrong, and the repairs what to convert.

A type is read from types, enums and keys alone, so it allows more than its schema does. But like a grammar,
it reads an object as closed: a schema that lists its properties, and says nothing of other keys, has no
other keys. That matters in a union. Given

    {"anyOf": [{"properties": {"days": {"type": "integer"}}}, {"properties": {"city": {"type": "string"}}}]}

`days` is an integer, because the second branch does not have that key at all.
"""

from __future__ import annotations

import json
from collections import deque
from collections.abc import Iterator
from functools import cached_property
from itertools import permutations
from typing import TYPE_CHECKING, Any, NamedTuple

from peg import limits
from peg.base.shared import Shared
from peg.errors import LimitError, SchemaError
from peg.schema.document import Node
from peg.schema.typing.kinds import EVERYTHING, OF_TYPE, Kinds
from peg.schema.typing.typed_document import COMBINING, Spend, TypedDocument, patterns_of

if TYPE_CHECKING:
    from peg.automata import Dfa

_MAY_ADD_KEYS = ("if", "dependentSchemas", "dependencies", "unevaluatedProperties")
"""Keywords that are not read here, and through which an object may get keys that it does not declare."""
_MAY_FORCE_KEYS = ("not", "dependentRequired", "minProperties")
_FIRST_CHARACTER = {str: '"', int: "0", float: "0", bool: "t", type(None): "n", dict: "{", list: "["}

_MOST_PARTS = 256
_STEPS_FOR_A_CASE = 50
_STEPS_FOR_A_KEY = 10


class _Parts(NamedTuple):
    """A value's schemas, flattened through `$ref` and `allOf`, given that it is an object (or an array)."""

    schemas: list[Node]
    """The schemas that the value is sure to satisfy."""
    unions: list[list[Node]]
    """The unions in which it could satisfy more than one option."""
    is_complete: bool
    """Whether `schemas` says all: there is no such union, and no schema that could not be followed."""
    steps: int


class ValueType(Shared):
    """The type of a value that satisfies all of some schemas. Types inside it are worked out when asked for.

    A union is split into cases. Each case is another `ValueType`, with the same schemas and with the
    options that it has `chosen`.
    """

    def __init__(
        self,
        document: TypedDocument,
        known_types: dict[tuple[tuple[Node, ...], Kinds], ValueType],
        schemas: tuple[Node, ...],
        kinds: Kinds,
        chosen: tuple[Node, ...] = (),
    ) -> None:
        self._document = document
        self._known_types = known_types  # Reusing them keeps the types of a recursive schema finite.
        self._schemas = schemas
        self._chosen = chosen
        self._inside: dict[str | int | None, ValueType] = {}
        self._is_possible = not kinds.is_empty
        # A schema that allows nothing is taken for a mistake, which must not keep a value from being read.
        self.kinds = kinds if self._is_possible else EVERYTHING

    @classmethod
    def of(cls, schema: object, most_steps: int = limits.TYPING_STEPS) -> ValueType:
        document = TypedDocument(schema, most_steps)
        return cls(document, {}, (document.root,), document.kinds_of(document.root))

    @property
    def steps(self) -> int:
        """The work that has been done on the whole schema so far."""
        return self._document.steps

    # The keys of an object

    @cached_property
    def declared(self) -> frozenset[str]:
        """The keys that the schemas name, in `properties` or `required`. In a union, those of any case."""
        return self._own_keys.union(key for key in self._members_of_cases if key is not None)

    @cached_property
    def required(self) -> tuple[str, ...]:
        """The keys that are required whichever case of a union holds."""
        lists = (part.value.get("required") for part in self._as_object.schemas)
        keys = (key for keys in lists if isinstance(keys, list) for key in keys if isinstance(key, str))
        return tuple(dict.fromkeys(keys))

    @cached_property
    def is_closed(self) -> bool:
        """Whether a key that is not declared is certainly a fault. In a union that is never certain."""
        return self._has_only_own_keys and not self._chosen

    def refuses(self, key: str) -> bool:
        return self.is_closed and key not in self.declared

    @cached_property
    def _own_keys(self) -> frozenset[str]:
        """The keys that are declared outside any union."""
        return frozenset(self.required).union(*map(_properties, self._as_object.schemas))

    @cached_property
    def _has_only_own_keys(self) -> bool:
        """Whether the schemas speak of keys, and allow no others. A bare `{"type": "object"}` allows any."""
        speaks_of_keys = self._object_has("properties", "additionalProperties")
        return speaks_of_keys and not self._may_have_any_key and not self._object_has("patternProperties")

    @cached_property
    def _may_have_any_key(self) -> bool:
        parts = self._as_object
        additional = (part.value.get("additionalProperties") for part in parts.schemas)
        allows_additional = any(schema is not None and schema is not False for schema in additional)
        return allows_additional or not parts.is_complete or self._object_has(*_MAY_ADD_KEYS)

    def _object_has(self, *keywords: str) -> bool:
        return any(part.has(keyword) for part in self._as_object.schemas for keyword in keywords)

    # Members and items

    def at(self, place: str | int | None) -> ValueType:
        """The type of the item at an index, or of the member at a key."""
        return self.item(place) if isinstance(place, int) else self.member(place)

    def member(self, key: str | None) -> ValueType:
        """The type of an object's member. `None` stands for any undeclared key that a grammar may write."""
        if key is not None and key not in self.declared:
            if (patterns := self._key_patterns) is not None and not any(dfa.accepts(key) for dfa in patterns):
                return self._inner_type([], EVERYTHING)
            key = None
        if key not in self._inside:
            schemas, kinds = self._own_member(key)
            if not self._may_force_keys:
                kinds = self._members_of_cases.get(key, kinds)
            self._inside[key] = self._inner_type(schemas, kinds)
        return self._inside[key]

    def kinds_of_member(self, key: str | None) -> Kinds:
        """What a parser reads a raw value as. It has to choose, so it always takes objects to be closed."""
        key = key if key in self.declared else None
        kinds = self._members_of_cases.get(key)
        return self.member(key).kinds if kinds is None or kinds.is_empty else kinds

    @cached_property
    def _key_patterns(self) -> list[Dfa] | None:
        """The automata of `patternProperties`, if only that keyword gives undeclared keys a type."""
        patterns = [pattern for part in self._as_object.schemas for pattern in patterns_of(part)]
        if not patterns or self._may_have_any_key:
            return None
        return [self._document.key_patterns[each] for each in patterns if each in self._document.key_patterns]

    def _own_member(self, key: str | None) -> tuple[list[Node], Kinds]:
        """The schemas and the kinds of a member, by what is said outside any union."""
        document, parts = self._document, self._as_object.schemas
        document.steps += len(parts)
        if key not in self._own_keys and self._object_has("patternProperties") and not self._may_have_any_key:
            patterned = [part for part in parts if part.has("patternProperties")]
            return [], Kinds.union([*map(document.kinds_of_other_keys, patterned)])

        named = [part["properties"][key] for part in parts if key is not None and key in _properties(part)]
        others = [part for part in parts if part.has("additionalProperties") and key not in _properties(part)]
        kinds = as_named = document.kinds_of_all(named)
        for part in others:
            kinds &= document.kinds_of_other_keys(part)
        if kinds.is_empty and named:
            # One part declares the key and another forbids it. People who write that mean the declaration.
            return named, as_named
        additional = [part["additionalProperties"] for part in others if not part.has("patternProperties")]
        return named + additional, kinds

    def item(self, index: int) -> ValueType:
        """The type of an array's item."""
        index = min(index, self.tuple_length)
        if index not in self._inside:
            schemas = [*self._schemas_of_item(index)]
            self._inside[index] = self._inner_type(schemas, self._document.kinds_of_all(schemas))
        return self._inside[index]

    def _schemas_of_item(self, index: int) -> Iterator[Node]:
        for part in self._as_array.schemas:
            if index < len(prefix := _prefix_items(part)):
                yield prefix[index]
            elif isinstance(part.value.get("items"), dict):
                yield part["items"]

    @cached_property
    def tuple_length(self) -> int:
        """How many of an array's first items have schemas of their own. All later items have one type."""
        return max((len(_prefix_items(part)) for part in self._as_array.schemas), default=0)

    def _inner_type(self, schemas: list[Node], kinds: Kinds) -> ValueType:
        key = (tuple(dict.fromkeys(schemas)), kinds)
        if key not in self._known_types:
            self._known_types[key] = ValueType(self._document, self._known_types, *key)
        return self._known_types[key]

    # Unions

    @cached_property
    def branches(self) -> list[ValueType]:
        """Where a union or an enum allows several kinds of object or array, the type of each.

        A value is compared with every branch, so there are none if there would be over `limits.SCHEMA_CASES`.
        """
        return self._cases if len(self._cases) <= limits.SCHEMA_CASES else []

    @cached_property
    def _cases(self) -> list[ValueType]:
        """One type for each way to choose among the unions, or none if there is no union or too much work."""
        cases, pending, spend = [], deque([self]), self._allowance()
        try:
            while pending:
                case, waiting = pending.popleft(), len(pending)
                spend(case._as_object.steps + case._as_array.steps)
                pending += case._split(spend)
                if len(pending) == waiting and case is not self:
                    cases.append(case)
        except LimitError:
            return []
        return cases

    def _split(self, spend: Spend) -> Iterator[ValueType]:
        """One type for each option of the first union, or else for each object or array in the enum."""
        if unions := self._as_object.unions + self._as_array.unions:
            for option in unions[0]:
                spend(_STEPS_FOR_A_CASE + len(self.kinds.constants))
                kinds = self.kinds & self._document.kinds_of(option)
                yield ValueType(
                    self._document, self._known_types, self._schemas, kinds, (*self._chosen, option)
                )
        else:
            for text in self.kinds.constants:
                if text[0] in "{[":
                    spend(_STEPS_FOR_A_CASE + len(text) // 16)
                    yield ValueType.of(_schema_of_constant(json.loads(text)))

    @cached_property
    def _members_of_cases(self) -> dict[str | None, Kinds]:
        """For each key, what it may be in any of the cases that have it. `None` is for undeclared keys."""
        cases = [case for case in self._cases if case._is_possible and case.kinds.may_begin_with("{")]
        if not cases:
            return {}
        found: dict[str | None, list[Kinds]] = {None: []}
        spend = self._allowance()
        try:
            for case in cases:
                spend(len(case._own_keys))
                found |= {key: [] for key in sorted(case._own_keys)}
            for case in cases:
                for key in sorted(case._own_keys) if case._has_only_own_keys else found:
                    _, kinds = case._own_member(key)
                    spend(_STEPS_FOR_A_KEY + len(case._as_object.schemas) + len(kinds.constants))
                    found[key].append(kinds)
        except LimitError:
            return {}
        return {key: Kinds.union(options) for key, options in found.items()}

    @cached_property
    def _may_force_keys(self) -> bool:
        """Whether a valid value may need a key that its own case does not declare, with any type.

        In a `oneOf` of `{days: integer}` and `{city: string}`, both branches match `{"city": "Oslo"}`.
        A grammar therefore writes `{"city": "Oslo", "days": "3"}`, and that must not be repaired.
        """
        if any(case._object_has(*_MAY_FORCE_KEYS) for case in self._cases):
            return True
        if not any(case._object_has("oneOf") for case in self._cases):
            return False
        spend = self._allowance()
        try:
            return not all(one._rules_out(other, spend) for one, other in permutations(self._cases, 2))
        except LimitError:
            return True

    def _rules_out(self, other: ValueType, spend: Spend) -> bool:
        """Whether each object of the other case lacks a key that this one requires, or has it wrong."""
        spend(1)
        for key in self.required:
            if key not in other._own_keys:
                return True
            own, others = self._own_member(key)[1], other._own_member(key)[1]
            spend(_STEPS_FOR_A_KEY + len(own.constants) + len(others.constants))
            if (own & others).is_empty:
                return True
        return False

    def _allowance(self) -> Spend:
        """A reply can reach any number of unions inside the arguments, so each of those gets fewer steps."""
        is_outermost = self._document.root in self._schemas
        return self._document.allowance(limits.TYPING_STEPS if is_outermost else limits.INNER_UNION_STEPS)

    @cached_property
    def _as_object(self) -> _Parts:
        return self._parts("{}")

    @cached_property
    def _as_array(self) -> _Parts:
        return self._parts("[]")

    def _parts(self, sample: str) -> _Parts:
        """Flattens the schemas for a value like `sample`. If only one option of a union fits, it is sure."""
        document = self._document
        nodes = [*dict.fromkeys([*self._schemas, *self._chosen])]
        schemas, unions, is_complete, steps = [], [], True, 0
        for node in nodes:  # The list grows as references are followed.
            if not isinstance(node.value, dict):
                continue
            if not document.is_only_reference(node):
                schemas.append(node.with_standard_types())
            elif node.has("properties") or node.has("patternProperties"):
                is_complete = False  # The draft ignores these keys, but a model is shown them all the same.
            try:
                groups = document.groups(node)
            except (SchemaError, LimitError):
                groups, is_complete = [], False
            for group in groups:
                if any(option in group for option in self._chosen):
                    continue
                steps += len(group)
                fitting = [option for option in group if document.kinds_of(option).allows(sample)]
                if len(fitting) > 1:
                    unions.append(fitting)
                if len(fitting) != 1 or len(nodes) >= _MOST_PARTS:
                    is_complete = False
                elif fitting[0] not in nodes:
                    nodes += fitting
        return _Parts(schemas, unions, is_complete, steps + len(nodes) * (1 + len(self._chosen)))

    # A quick test of whole arguments

    def fits(self, value: Any) -> bool:
        """Whether decoded JSON is an object with no unknown key, in which every value has a type that it may.

        Such arguments need no repair. Enums and required keys are not checked.
        """
        has_known_keys = type(value) is dict and (not self.is_closed or self.declared.issuperset(value))
        try:
            return has_known_keys and self._contents_fit(value)
        except RecursionError:
            return False

    def _contents_fit(self, container: Any) -> bool:
        known = self._inside
        for place, value in container.items() if type(container) is dict else enumerate(container):
            inner = known.get(place) or self.at(place)
            if (cls := type(value)) not in inner._python_classes:
                return False
            if (cls is dict or cls is list) and not inner._contents_fit(value):
                return False
        return True

    @cached_property
    def _python_classes(self) -> frozenset[type]:
        return frozenset(cls for cls, first in _FIRST_CHARACTER.items() if self.kinds.may_begin_with(first))


_BEYOND_TYPE = COMBINING | {"enum", "const"}


class SimpleArguments:
    """A fast path for `ValueType`, for the many tools that give each parameter one standard type.

    It gives the same `declared`, `branches` and `kinds_of_member`, which are all that a plain parse asks for.
    Its `fits` may refuse a value that the full type takes, but never the other way round.
    """

    __slots__ = ("declared",)
    branches = ()

    def __init__(self, declared: dict[str, Kinds]) -> None:
        self.declared = declared

    @classmethod
    def of(cls, schema: dict[str, Any]) -> SimpleArguments | None:
        """Returns `None` unless the schema is that simple."""
        if (
            schema.get("type") != "object"
            or schema.get("additionalProperties", False) is not False
            or "patternProperties" in schema
            or not _BEYOND_TYPE.isdisjoint(schema)
        ):
            return None
        try:
            properties = schema["properties"]
            declared = {
                key: OF_TYPE[value["type"]]
                for key, value in properties.items()
                if _BEYOND_TYPE.isdisjoint(value)
            }
            is_all = len(declared) == len(properties) and declared.keys() >= {*schema.get("required", ())}
        except (KeyError, TypeError, AttributeError):
            return None
        return cls(declared) if is_all else None

    def kinds_of_member(self, key: str | None) -> Kinds:
        return EVERYTHING if key is None else self.declared.get(key, EVERYTHING)

    def fits(self, value: Any) -> bool:
        """Like `ValueType.fits`, but it is false wherever that would have to look inside a member."""
        if type(value) is not dict:
            return False
        for key, member in value.items():
            first, kinds = _FIRST_CHARACTER[type(member)], self.declared.get(key)
            if kinds is None or first in "{[" or not kinds.may_begin_with(first):
                return False
        return True


def _properties(node: Node) -> dict[str, Any]:
    properties = node.value.get("properties")
    return properties if isinstance(properties, dict) else {}


def _prefix_items(node: Node) -> list[Node]:
    """The schemas of a tuple's items. Drafts before 2020-12 list them under `items`."""
    keywords = [keyword for keyword in ("prefixItems", "items") if isinstance(node.value.get(keyword), list)]
    return node[keywords[0]].children() if keywords else []


def _schema_of_constant(container: Any) -> dict[str, Any]:
    """A schema that gives each member or item of a constant object or array its own `const`."""
    if isinstance(container, list):
        return {"type": "array", "prefixItems": [{"const": item} for item in container]}
    members = {key: {"const": value} for key, value in container.items()}
    return {"type": "object", "properties": members, "required": [*members]}
