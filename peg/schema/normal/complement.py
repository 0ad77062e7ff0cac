"""The values of a shape's kind that it refuses: one shape for each way to break one of its limits."""

from collections.abc import Iterator

from attrs import evolve

from peg.errors import LimitError
from peg.schema.document import Node
from peg.schema.normal.disputes import undisputed
from peg.schema.normal.shapes import (
    Array,
    Boolean,
    Bound,
    KeyRule,
    Number,
    Object,
    Shape,
    Shapes,
    Sized,
    SomeItem,
    SomeKey,
    String,
)
from peg.schema.normal.terms import FALSE, TRUE, negation


def complement(shape: Shape, cause: Node) -> Shapes | None:
    """`None` where shapes cannot say it exactly. A format is such a case: validators differ on its edges."""
    if (
        shape.gaps
        or (isinstance(shape, String) and shape.formats)
        or (isinstance(shape, Object) and shape.names)
    ):
        return None
    try:
        return tuple(evolve(piece, sources=(cause,)) for piece in _pieces(shape, cause))
    except LimitError:
        return None


def _pieces(shape: Shape, cause: Node) -> Iterator[Shape]:
    if isinstance(shape, Sized):
        if shape.min:
            yield type(shape)(max=shape.min - 1)
        if shape.max is not None:
            yield type(shape)(min=shape.max + 1)
    match shape:
        case Boolean(values=(value,)):
            yield Boolean(values=(not value,))
        case Number():
            yield from _numbers(shape)
        case String():
            yield from _strings(shape)
        case Array():
            yield from _arrays(shape, cause)
        case Object():
            yield from _objects(shape, cause)


def _numbers(shape: Number) -> Iterator[Number]:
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


def _strings(shape: String) -> Iterator[String]:
    if shape.values is not None:
        yield String(excluded=frozenset(shape.values))
    if shape.excluded:
        yield String(values=dict.fromkeys(sorted(shape.excluded)))
    yield from (String(patterns=(undisputed(~pattern, shape),)) for pattern in shape.patterns)


def _arrays(shape: Array, cause: Node) -> Iterator[Array]:
    for index, schema in enumerate(shape.prefix):
        if schema:
            yield Array(prefix=(*[TRUE] * index, negation(schema, cause)), min=index + 1)
    if shape.items == FALSE:
        yield Array(min=len(shape.prefix) + 1)
    elif shape.items:
        yield Array(needs=(SomeItem(len(shape.prefix), negation(shape.items, cause), cause),))
    for need in shape.needs:
        yield Array(prefix=(TRUE,) * need.start, items=negation(need.schema, cause))


def _objects(shape: Object, cause: Node) -> Iterator[Object]:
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
