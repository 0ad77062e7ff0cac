"""What two shapes both allow. The schemas inside them are joined but not read."""

from collections.abc import Iterable
from typing import Any, TypeVar

from peg.schema.budget import Budget
from peg.schema.normal.shapes import (
    ANY,
    Array,
    Boolean,
    Bound,
    Number,
    Object,
    Shape,
    Shapes,
    Sized,
    String,
    in_order,
)
from peg.schema.normal.terms import FALSE, both

T = TypeVar("T")
S = TypeVar("S", bound=Shape)
Scalar = TypeVar("Scalar", Number, String)


def intersect(firsts: Shapes, seconds: Shapes, budget: Budget) -> Shapes:
    if firsts is ANY or seconds is ANY:
        return seconds if firsts is ANY else firsts
    budget.spend(1 + len(firsts) * len(seconds) // 16)
    pairs = ((first, second) for first in firsts for second in seconds if type(first) is type(second))
    return distinct(shape for pair in pairs if (shape := meet(*pair, budget)))


def distinct(items: Iterable[T]) -> tuple[T, ...]:
    return tuple(dict.fromkeys(items))


def meet(first: S, second: S, budget: Budget) -> S | None:
    """For two shapes of one kind. `None` if their own limits show that no value has both."""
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


def is_contradictory(shape: Shape) -> bool:
    if isinstance(shape, Boolean | Number | String) and shape.values is not None:
        return not shape.values
    if isinstance(shape, Number):
        return not in_order(shape.low, shape.high) or any(s in shape.steps for s in shape.avoided_steps)
    if isinstance(shape, Object) and any(shape.properties[key] == FALSE for key in shape.required):
        return True
    least = max(shape.min, len(shape.required)) if isinstance(shape, Object) else 0
    return isinstance(shape, Sized) and not shape.fits(max(shape.min, least))


def _limits(first: Shape, second: Shape, budget: Budget) -> dict[str, Any]:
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


def _values(first: Scalar, second: Scalar, budget: Budget) -> dict[str, Any]:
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
    return _sizes(first, second) | {
        "properties": {key: both(first.schema_at(key), second.schema_at(key)) for key in keys},
        "required": first.required | second.required,
        "others": distinct(first.others + second.others),
        "names": both(first.names, second.names),
        "needs": distinct(first.needs + second.needs),
        "declared": second.declared
        if first.declared is None
        else {**first.declared, **(second.declared or {})},
        "invited": distinct(first.invited + second.invited),
    }
