"""Intersections and complements of shapes.

They work on one level only. The schemas of members and items are joined or negated, but not read.
"""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any, TypeVar

from attrs import evolve

from peg.automata import Dfa, UnsupportedPattern, from_pattern
from peg.errors import LimitError
from peg.schema.budget import SchemaBudget
from peg.schema.document import Node
from peg.schema.normal.shapes import (
    ANY,
    FALSE,
    TRUE,
    Array,
    Boolean,
    Bound,
    KeyRule,
    Number,
    Object,
    Shapes,
    Sized,
    SomeItem,
    SomeKey,
    String,
    ValueShape,
    both,
    in_order,
    negation,
)

T = TypeVar("T")
S = TypeVar("S", bound=ValueShape)
Scalar = TypeVar("Scalar", Number, String)


def intersect(firsts: Shapes, seconds: Shapes, budget: SchemaBudget) -> Shapes:
    """The values that are in both unions."""
    if firsts is ANY or seconds is ANY:
        return seconds if firsts is ANY else firsts
    budget.spend(1 + len(firsts) * len(seconds) // 16)
    pairs = ((first, second) for first in firsts for second in seconds if type(first) is type(second))
    return distinct(shape for pair in pairs if (shape := meet(*pair, budget)))


def distinct(items: Iterable[T]) -> tuple[T, ...]:
    """The items in their order, without repeats."""
    return tuple(dict.fromkeys(items))


def meet(first: S, second: S, budget: SchemaBudget) -> S | None:
    """The intersection of two shapes of one type, or `None` if their own limits leave no value."""
    if first is second or second in ANY:
        return first
    if first in ANY:
        return second
    budget.spend(6 + (len(first.sources) + len(first.gaps)) // 16)
    limits = _limits(first, second, budget)
    shape = type(first)(
        gaps=distinct(first.gaps + second.gaps), sources=distinct(first.sources + second.sources), **limits
    )
    return None if is_contradictory(shape) else shape


def is_contradictory(shape: ValueShape) -> bool:
    """Whether the shape's own limits leave no value. False does not prove that there is one."""
    if isinstance(shape, Boolean | Number | String) and shape.values is not None:
        return not shape.values
    if isinstance(shape, Number):
        return not in_order(shape.low, shape.high) or any(s in shape.steps for s in shape.avoided_steps)
    if isinstance(shape, Object) and any(shape.properties[key] == FALSE for key in shape.required):
        return True
    least = max(shape.min, len(shape.required)) if isinstance(shape, Object) else 0
    return isinstance(shape, Sized) and not shape.fits(max(shape.min, least))


def _limits(first: ValueShape, second: ValueShape, budget: SchemaBudget) -> dict[str, Any]:
    """The fields of the intersection of two shapes of one type."""
    match first, second:
        case Boolean(), Boolean():
            return {"values": tuple(value for value in first.values if value in second.values)}
        case Number(), Number():
            return _values(first, second, budget) or _number_limits(first, second)
        case String(), String():
            return _values(first, second, budget) or _string_limits(first, second)
        case Array(), Array():
            budget.spend(len(first.prefix) + len(second.prefix))
            return _array_limits(first, second)
        case Object(), Object():
            keys = len(first.properties) + len(second.properties)
            budget.spend(keys * (1 + len(first.others) + len(second.others)) // 3)
            return _object_limits(first, second)
    return {}


def _values(first: Scalar, second: Scalar, budget: SchemaBudget) -> dict[str, Any]:
    """If either shape lists its values, the field that lists those which both allow. Else no field."""
    if first.values is None or (second.values is not None and len(second.values) < len(first.values)):
        first, second = second, first
    if first.values is None:
        budget.spend((len(first.excluded) + len(second.excluded)) // 16)
        return {}
    budget.spend(len(first.values) // 2)
    if isinstance(second, String):
        budget.spend(len(second.patterns + second.formats) * sum(map(len, first.values)) // 2)
    elif second.values is None:
        budget.spend(len(first.values) * len(second.steps + second.avoided_steps))
    return {"values": dict.fromkeys(filter(second.allows, first.values))}


def _sizes(first: Sized, second: Sized) -> dict[str, Any]:
    most = min((shape.max for shape in (first, second) if shape.max is not None), default=None)
    return {"min": max(first.min, second.min), "max": most}


def _number_limits(first: Number, second: Number) -> dict[str, Any]:
    lows, highs = filter(None, (first.low, second.low)), filter(None, (first.high, second.high))
    return {
        "excluded": first.excluded | second.excluded,
        "low": max(lows, key=Bound.as_low, default=None),
        "high": min(highs, key=Bound.as_high, default=None),
        "steps": distinct(first.steps + second.steps),
        "avoided_steps": distinct(first.avoided_steps + second.avoided_steps),
    }


def _string_limits(first: String, second: String) -> dict[str, Any]:
    return _sizes(first, second) | {
        "excluded": first.excluded | second.excluded,
        "patterns": distinct(first.patterns + second.patterns),
        "formats": distinct(first.formats + second.formats),
    }


def _array_limits(first: Array, second: Array) -> dict[str, Any]:
    places = range(max(len(first.prefix), len(second.prefix)))
    return _sizes(first, second) | {
        "prefix": tuple(both(first.schema_at(index), second.schema_at(index)) for index in places),
        "items": both(first.items, second.items),
        "needs": distinct(first.needs + second.needs),
    }


def _object_limits(first: Object, second: Object) -> dict[str, Any]:
    keys = {**first.properties, **second.properties}
    declared = second.declared if first.declared is None else {**first.declared, **(second.declared or {})}
    return _sizes(first, second) | {
        "properties": {key: both(first.schema_at(key), second.schema_at(key)) for key in keys},
        "required": first.required | second.required,
        "others": distinct(first.others + second.others),
        "names": both(first.names, second.names),
        "needs": distinct(first.needs + second.needs),
        "declared": declared,
        "invited": distinct(first.invited + second.invited),
    }


def complement(shape: ValueShape, cause: Node) -> Shapes | None:
    """The values of a shape's type that it refuses, as one shape for each way to break one of its limits.

    Returns `None` where shapes cannot say that exactly. A string format is such a case, since validators
    differ on its edges. `cause` is the keyword that asks for the complement.
    """
    has_format = isinstance(shape, String) and shape.formats
    limits_its_keys = isinstance(shape, Object) and shape.names
    if shape.gaps or has_format or limits_its_keys:
        return None
    try:
        return tuple(evolve(piece, sources=(cause,)) for piece in _ways_to_break(shape, cause))
    except LimitError:
        return None


def _ways_to_break(shape: ValueShape, cause: Node) -> Iterator[ValueShape]:
    if isinstance(shape, Sized):
        if shape.min:
            yield type(shape)(max=shape.min - 1)
        if shape.max is not None:
            yield type(shape)(min=shape.max + 1)
    match shape:
        case Boolean(values=(value,)):
            yield Boolean(values=(not value,))
        case Number():
            yield from _other_numbers(shape)
        case String():
            yield from _other_strings(shape)
        case Array():
            yield from _other_arrays(shape, cause)
        case Object():
            yield from _other_objects(shape, cause)


def _other_numbers(shape: Number) -> Iterator[Number]:
    if shape.values is not None:
        yield Number(excluded=frozenset(shape.values))
    if shape.excluded:
        yield Number(values=dict.fromkeys(sorted(shape.excluded)))
    if shape.low:
        yield Number(high=Bound(shape.low.value, not shape.low.exclusive))
    if shape.high:
        yield Number(low=Bound(shape.high.value, not shape.high.exclusive))
    yield from (Number(avoided_steps=(step,)) for step in shape.steps)
    yield from (Number(steps=(step,)) for step in shape.avoided_steps)


def _other_strings(shape: String) -> Iterator[String]:
    if shape.values is not None:
        yield String(excluded=frozenset(shape.values))
    if shape.excluded:
        yield String(values=dict.fromkeys(sorted(shape.excluded)))
    yield from (String(patterns=(undisputed(~pattern, shape),)) for pattern in shape.patterns)


def _other_arrays(shape: Array, cause: Node) -> Iterator[Array]:
    for index, schema in enumerate(shape.prefix):
        if schema:
            yield Array(prefix=(*[TRUE] * index, negation(schema, cause)), min=index + 1)
    if shape.items == FALSE:
        yield Array(min=len(shape.prefix) + 1)
    elif shape.items:
        yield Array(needs=(SomeItem(len(shape.prefix), negation(shape.items, cause), cause),))
    for need in shape.needs:
        yield Array(prefix=(TRUE,) * need.start, items=negation(need.schema, cause))


def _other_objects(shape: Object, cause: Node) -> Iterator[Object]:
    for key, schema in shape.properties.items():
        if key in shape.required:
            yield Object(properties={key: FALSE})
        if schema:
            yield Object(properties={key: negation(schema, cause)}, required=frozenset({key}))
    for rule in shape.others:
        yield Object(needs=(SomeKey(_opposite(rule, cause), frozenset(shape.properties), cause),))
    for need in shape.needs:
        yield Object(
            properties=dict.fromkeys(sorted(need.besides), TRUE), others=(_opposite(need.rule, cause),)
        )


def _opposite(rule: KeyRule, cause: Node) -> KeyRule:
    return KeyRule(rule.keys, negation(rule.schema, cause))


def undisputed(language: Dfa, shape: ValueShape) -> Dfa:
    r"""The strings of a language on which all validators agree, for each of a shape's patterns.

    A pattern's automaton holds what both ECMA-262 and Python match, so its complement holds too much: `é` is
    outside `\w` only for the first. Where a grammar relies on a failure to match, it must leave such strings
    out.
    """
    for source in shape.sources:
        for pattern in _patterns(source):
            with suppress(UnsupportedPattern, LimitError):
                if not (unmatched := language - from_pattern(pattern)).is_empty:
                    language -= unmatched - from_pattern(rf"^(?![\s\S]*(?:{pattern}))")
    return language


def _patterns(keyword: Node) -> list[str]:
    if keyword.key == "patternProperties" and isinstance(keyword.value, dict):
        return list(keyword.value)
    return [keyword.value] if keyword.key == "pattern" and isinstance(keyword.value, str) else []
