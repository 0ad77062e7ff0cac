"""The normal form: a union of shapes, each one kind of value with its limits.

A shape allows all that its schema does. It allows more only by the keywords that its `gaps` name.
Shapes are compared by identity, so an operation that changes nothing returns the shape that it got.
"""

from __future__ import annotations

from collections.abc import Mapping
from decimal import Decimal
from fractions import Fraction
from typing import Self, TypeAlias, TypeVar

from attrs import Factory, evolve, frozen

from peg import limits
from peg.automata import Dfa
from peg.errors import LimitError
from peg.schema.document import Node
from peg.schema.normal.terms import TRUE, Schema, both

ONE = Decimal(1)


def gap(keyword: Node, reason: str) -> str:
    """The warning for a keyword that the grammar does not enforce."""
    return f"{keyword.pointer}: not enforced: {reason}"


def decimal(number: float) -> Decimal:
    """The number as its document spelled it."""
    return Decimal(str(number) if isinstance(number, float) else number)


@frozen(eq=False, kw_only=True)
class Shape:
    gaps: tuple[str, ...] = ()
    sources: tuple[Node, ...] = ()
    """The keywords that gave it its limits."""

    def with_gaps(self, *gaps: str) -> Self:
        return evolve(self, gaps=tuple(dict.fromkeys(self.gaps + gaps))) if gaps else self

    def sources_among(self, keywords: tuple[str, ...]) -> tuple[Node, ...]:
        """Those of the keywords that made this shape, or else all that did."""
        return tuple(source for source in self.sources if source.key in keywords) or self.sources

    def gaps_for(self, keywords: tuple[str, ...], reason: str) -> list[str]:
        return [gap(source, reason) for source in self.sources_among(keywords)]


@frozen(eq=False, kw_only=True)
class Null(Shape):
    pass


@frozen(eq=False, kw_only=True)
class Boolean(Shape):
    values: tuple[bool, ...] = (True, False)


@frozen
class Bound:
    value: Decimal
    exclusive: bool = False

    def as_low(self) -> tuple[Decimal, bool]:
        """A key by which the tightest lower bound is the greatest."""
        return self.value, self.exclusive

    def as_high(self) -> tuple[Decimal, bool]:
        """A key by which the tightest upper bound is the least."""
        return self.value, not self.exclusive


@frozen(eq=False, kw_only=True)
class Number(Shape):
    """With `values`, an ordered set, there are no other limits. An integer has the step `ONE`."""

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
class Sized(Shape):
    """`min` and `max` count characters, items or keys."""

    min: int = 0
    max: int | None = None

    def fits(self, size: int) -> bool:
        return self.min <= size and (self.max is None or size <= self.max)


S = TypeVar("S", bound=Sized)


def countable(shape: S) -> S:
    """The shape without a greatest size that no grammar can count to."""
    if shape.min > limits.REPEAT_COUNT:
        pointer = shape.sources_among(("minLength", "minItems", "minProperties"))[0].pointer
        raise LimitError(f"{pointer}: asks for a size above {limits.REPEAT_COUNT:,}")
    if shape.max is None or shape.max <= limits.REPEAT_COUNT:
        return shape
    gaps = shape.gaps_for(("maxLength", "maxItems", "maxProperties"), f"it is above {limits.REPEAT_COUNT:,}")
    return evolve(shape, max=None).with_gaps(*gaps)


@frozen(eq=False, kw_only=True)
class String(Sized):
    """With `values`, an ordered set, there are no other limits."""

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
    """An item, at `start` or later, that satisfies a schema."""

    start: int
    schema: Schema
    cause: Node


@frozen(eq=False, kw_only=True)
class Array(Sized):
    prefix: tuple[Schema, ...] = ()
    items: Schema = TRUE
    needs: tuple[SomeItem, ...] = ()

    def schema_at(self, index: int) -> Schema:
        return self.prefix[index] if index < len(self.prefix) else self.items


@frozen
class KeyRule:
    """The schema for the values of the keys in a language."""

    keys: Dfa
    schema: Schema


@frozen
class SomeKey:
    """A key, not one of `besides`, that is in a rule's language, with a value that satisfies the rule."""

    rule: KeyRule
    besides: frozenset[str]
    cause: Node


@frozen(eq=False, kw_only=True)
class Object(Sized):
    """`properties` says all about its keys, which include the required ones. `others` is for the rest.

    `declared` and `invited` limit nothing. They hold the keys that the schema speaks of, by name and by
    language, and so those that remain when the object is closed.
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
        return self.declared is None and not self.invited

    def asks_for(self, key: str) -> bool:
        return (
            self.is_free_form
            or key in self.required
            or key in (self.declared or ())
            or any(keys.accepts(key) for keys in self.invited)
        )


Shapes: TypeAlias = tuple[Shape, ...]

UNLIMITED: dict[str, Shape] = {
    "object": Object(),
    "array": Array(),
    "string": String(),
    "number": Number(),
    "boolean": Boolean(),
    "null": Null(),
}
INTEGER = Number(steps=(ONE,))
ANY: Shapes = tuple(UNLIMITED.values())
