"""The data of the normal form: shapes, and the schemas inside them that have not been read yet.

A shape is one type of value with its limits. It allows all that its schema does, and allows more only where
one of its `gaps` warns of that. Shapes are compared by identity, so an operation that changes nothing returns
the shape that it was given.

The members and items of a shape are not shapes but `Schema`s. They are read only when they are needed, which
is what lets a schema be recursive.
"""

from __future__ import annotations

from collections.abc import Mapping
from decimal import Decimal
from fractions import Fraction
from typing import Self, TypeAlias, TypeVar

from attrs import Factory, evolve, field, frozen

from peg import limits
from peg.automata import Dfa
from peg.errors import LimitError
from peg.schema.document import Node

ONE = Decimal(1)


@frozen(cache_hash=True)
class Not:
    """All that `schema` refuses.

    `cause` is the keyword to warn of if that cannot be enforced. `nesting` counts the negations inside.
    """

    schema: Schema
    cause: Node = field(eq=False)
    nesting: int = 0


Schema: TypeAlias = tuple[Node | Not, ...]
"""A schema that has not been read yet. A value must satisfy every term, so the empty tuple allows all."""

TRUE: Schema = ()
FALSE: Schema = (Not(TRUE, Node(False)),)


def both(first: Schema, second: Schema) -> Schema:
    """The schema for the values that satisfy both. It is `FALSE` if a term meets its own negation."""
    if not first or not second or first == second:
        return first or second
    terms = dict.fromkeys(first + second)
    if any(isinstance(term, Not) and all(part in terms for part in term.schema) for term in terms):
        return FALSE
    return tuple(terms)


def negation(schema: Schema, cause: Node) -> Schema:
    """The schema for the values that `schema` refuses."""
    if len(schema) == 1 and isinstance(schema[0], Not):
        return schema[0].schema
    nesting = max((term.nesting + 1 for term in schema if isinstance(term, Not)), default=0)
    return (Not(schema, cause, nesting),)


def gap(keyword: Node, reason: str) -> str:
    """The warning for a keyword that the grammar does not enforce."""
    return f"{keyword.pointer}: not enforced: {reason}"


def decimal(number: float) -> Decimal:
    """The number as its document spelled it, so that `0.1` is exactly a tenth."""
    return Decimal(str(number) if isinstance(number, float) else number)


@frozen(eq=False, kw_only=True)
class ValueShape:
    """What the shapes of all types have in common."""

    gaps: tuple[str, ...] = ()
    """A warning for each keyword that the shape does not enforce."""
    sources: tuple[Node, ...] = ()
    """The keywords that gave the shape its limits, for later warnings to point to."""

    def with_gaps(self, *gaps: str) -> Self:
        return evolve(self, gaps=tuple(dict.fromkeys(self.gaps + gaps))) if gaps else self

    def sources_among(self, keywords: tuple[str, ...]) -> tuple[Node, ...]:
        """The shape's sources that are among these keywords, or all its sources if none is."""
        return tuple(source for source in self.sources if source.key in keywords) or self.sources

    def gaps_for(self, keywords: tuple[str, ...], reason: str) -> list[str]:
        """Warnings that these keywords of the shape are not enforced."""
        return [gap(source, reason) for source in self.sources_among(keywords)]


@frozen(eq=False, kw_only=True)
class Null(ValueShape):
    """The shape of `null`, which has no limits."""


@frozen(eq=False, kw_only=True)
class Boolean(ValueShape):
    """The booleans that are in `values`."""

    values: tuple[bool, ...] = (True, False)


@frozen
class Bound:
    """A lower or an upper bound on a number."""

    value: Decimal
    exclusive: bool = False

    def as_low(self) -> tuple[Decimal, bool]:
        """A key by which the tightest lower bound is the greatest."""
        return self.value, self.exclusive

    def as_high(self) -> tuple[Decimal, bool]:
        """A key by which the tightest upper bound is the least."""
        return self.value, not self.exclusive


@frozen(eq=False, kw_only=True)
class Number(ValueShape):
    """The numbers in `values`, an ordered set, or if that is `None`, those within the other limits.

    A number is a multiple of all the `steps`, and of none of the `avoided_steps`. Integers have the step
    `ONE`.
    """

    values: Mapping[float, None] | None = None
    excluded: frozenset[float] = frozenset()
    low: Bound | None = None
    high: Bound | None = None
    steps: tuple[Decimal, ...] = ()
    avoided_steps: tuple[Decimal, ...] = ()

    def allows(self, value: float) -> bool:
        if self.values is not None:
            return value in self.values
        exact = decimal(value)
        return (
            value not in self.excluded
            and in_order(self.low, Bound(exact))
            and in_order(Bound(exact), self.high)
            and not any(Fraction(exact) % Fraction(step) for step in self.steps)
            and all(Fraction(exact) % Fraction(step) for step in self.avoided_steps)
        )


def in_order(low: Bound | None, high: Bound | None) -> bool:
    """Whether any number lies between two bounds."""
    if low is None or high is None:
        return True
    return low.value < high.value if low.exclusive or high.exclusive else low.value <= high.value


@frozen(eq=False, kw_only=True)
class Sized(ValueShape):
    """A shape with a least and a greatest size, in characters, items or keys."""

    min: int = 0
    max: int | None = None

    def fits(self, size: int) -> bool:
        return self.min <= size and (self.max is None or size <= self.max)


S = TypeVar("S", bound=Sized)


def countable(shape: S) -> S:
    """The shape with sizes that a grammar can count to. A greater maximum is dropped, with a warning."""
    if shape.min > limits.REPEAT_COUNT:
        pointer = shape.sources_among(("minLength", "minItems", "minProperties"))[0].pointer
        raise LimitError(f"{pointer}: asks for a size above {limits.REPEAT_COUNT:,}")
    if shape.max is None or shape.max <= limits.REPEAT_COUNT:
        return shape
    gaps = shape.gaps_for(("maxLength", "maxItems", "maxProperties"), f"it is above {limits.REPEAT_COUNT:,}")
    return evolve(shape, max=None).with_gaps(*gaps)


@frozen(eq=False, kw_only=True)
class String(Sized):
    """The strings in `values`, an ordered set, or if that is `None`, those within the other limits."""

    values: Mapping[str, None] | None = None
    excluded: frozenset[str] = frozenset()
    patterns: tuple[Dfa, ...] = ()
    formats: tuple[Dfa, ...] = ()

    @property
    def is_unlimited(self) -> bool:
        has_limits = self.min or self.excluded or self.patterns or self.formats
        return self.values is None and self.max is None and not has_limits

    def allows(self, value: str) -> bool:
        if self.values is not None:
            return value in self.values
        return (
            self.fits(len(value))
            and value not in self.excluded
            and all(language.accepts(value) for language in self.patterns + self.formats)
        )


@frozen
class SomeItem:
    """Demands an item, at index `start` or later, that satisfies `schema`, as `contains` does."""

    start: int
    schema: Schema
    cause: Node


@frozen(eq=False, kw_only=True)
class Array(Sized):
    """Arrays whose first items satisfy `prefix` and later ones `items`, and that meet all the `needs`."""

    prefix: tuple[Schema, ...] = ()
    items: Schema = TRUE
    needs: tuple[SomeItem, ...] = ()

    def schema_at(self, index: int) -> Schema:
        return self.prefix[index] if index < len(self.prefix) else self.items


@frozen
class KeyRule:
    """Says that where a key is in the language `keys`, its value satisfies `schema`."""

    keys: Dfa
    schema: Schema


@frozen
class SomeKey:
    """Demands a member that `rule` applies to and that satisfies it, whose key is not in `besides`."""

    rule: KeyRule
    besides: frozenset[str]
    cause: Node


@frozen(eq=False, kw_only=True)
class Object(Sized):
    """Objects, by the schemas of their members.

    `properties` has the whole schema for each of its keys, which include the required ones. The rules in
    `others` apply to all other keys. Every key satisfies `names`, and the object meets all the `needs`.

    `declared` and `invited` limit nothing by themselves. They are the keys that the schema asks for, by name
    and by pattern, and so the only ones that a grammar writes if it closes the object.
    """

    properties: Mapping[str, Schema] = Factory(dict)
    required: frozenset[str] = frozenset()
    others: tuple[KeyRule, ...] = ()
    names: Schema = TRUE
    needs: tuple[SomeKey, ...] = ()
    declared: Mapping[str, None] | None = None
    invited: tuple[Dfa, ...] = ()

    def schema_at(self, key: str) -> Schema:
        if key in self.properties:
            return self.properties[key]
        schema = TRUE
        for rule in self.others:
            if rule.keys.accepts(key):
                schema = both(schema, rule.schema)
        return schema

    @property
    def is_free_form(self) -> bool:
        """Whether the schema says nothing of keys, like a bare `{"type": "object"}`."""
        return self.declared is None and not self.invited

    def asks_for(self, key: str) -> bool:
        """Whether the key may still be written once the object is closed."""
        return (
            self.is_free_form
            or key in self.required
            or key in (self.declared or ())
            or any(keys.accepts(key) for keys in self.invited)
        )


Shapes: TypeAlias = tuple[ValueShape, ...]
"""A union: a value must have at least one of the shapes."""

UNLIMITED: dict[str, ValueShape] = {
    "object": Object(),
    "array": Array(),
    "string": String(),
    "number": Number(),
    "boolean": Boolean(),
    "null": Null(),
}
INTEGER = Number(steps=(ONE,))
ANY: Shapes = tuple(UNLIMITED.values())
