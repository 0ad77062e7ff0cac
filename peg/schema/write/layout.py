"""Decides which keys a grammar lets an object have, and the schema for each.

An object's shape may have overlapping patterns, and demands for some key of a kind. A layout has neither.
"""

from functools import reduce
from operator import or_

from attrs import evolve, frozen

from peg import limits
from peg.automata import ANYTHING, NOTHING, Dfa, from_texts
from peg.errors import LimitError
from peg.schema.budget import SchemaBudget
from peg.schema.normal.algebra import meet, undisputed
from peg.schema.normal.form import NormalForm
from peg.schema.normal.shapes import (
    FALSE,
    TRUE,
    UNLIMITED,
    KeyRule,
    Object,
    Schema,
    SomeKey,
    String,
    both,
    gap,
)


@frozen
class Layout:
    """The keys of an object, in a form that can be written directly.

    `named` has the schema for each key that is written by name. `others` has the rules for keys outside
    `shape.properties`, whose languages do not overlap. Such a key must also have one of the shapes in
    `names`. If there is a `last`, the object ends with one more member that fits one of its rules.
    """

    shape: Object
    named: dict[str, Schema]
    names: list[String]
    others: list[KeyRule]
    last: list[KeyRule] | None = None


class Layouts:
    """Lays out the objects of one document. With `closed`, they have only the keys that are asked for."""

    def __init__(self, normal: NormalForm, budget: SchemaBudget, *, closed: bool) -> None:
        self._normal = normal
        self._budget = budget
        self._closed = closed

    def of(self, shape: Object) -> list[Layout]:
        """The layouts whose union is the shape.

        There are several if the shape `needs` some key: one for each named key that can meet the need, and
        one in which an undeclared key meets it.
        """
        layout = self._layout(shape)
        if not shape.needs:
            return [layout]
        if layout.others and (len(shape.needs) > 1 or shape.min > 1 or shape.max is not None):
            return [_giving_up(layout)]
        cases = [layout.shape]
        for need in shape.needs:
            cases = [case for before in cases for case in self._met_by_name(before, need, layout)]
            if len(cases) > limits.SCHEMA_CASES:
                return [_giving_up(layout)]
        try:
            last = _overlap(layout.others, shape.needs[0])
        except LimitError:
            return [_giving_up(layout)]
        return [*map(self._layout, cases), *([evolve(layout, last=last)] if last else [])]

    def _met_by_name(self, shape: Object, need: SomeKey, layout: Layout) -> list[Object]:
        """One narrower shape for each named key that can meet the need."""
        cases = []
        for key in layout.named:
            if key not in need.besides and need.rule.keys.accepts(key):
                if key in shape.required and not need.rule.schema:
                    return [shape]
                witness = Object(properties={key: need.rule.schema}, required=frozenset({key}))
                cases.append(meet(shape, witness, self._budget))
        return [case for case in cases if case]

    def _layout(self, shape: Object) -> Layout:
        """The layout of a shape, without regard to its `needs`."""
        self._budget.spend(8 + len(shape.properties))
        strings = self._normal.shapes(shape.names, (UNLIMITED["string"],))
        names = [name for name in strings if isinstance(name, String)]
        asked = [key for key in shape.properties if shape.asks_for(key)]
        can_reach_minimum = bool(shape.invited) or len(asked) >= shape.min
        is_closed = self._closed and not shape.is_free_form and can_reach_minimum
        keys = dict.fromkeys([*(shape.declared or ()), *(asked if is_closed else shape.properties)])
        named = {
            key: shape.properties[key] if any(name.allows(key) for name in names) else FALSE for key in keys
        }
        shape = shape.with_gaps(*(message for name in names for message in name.gaps))
        try:
            others = self._disjoint(shape, shape.invited if is_closed else (ANYTHING,))
        except LimitError:
            keywords = ("patternProperties", "additionalProperties", "unevaluatedProperties", "not", "oneOf")
            shape = shape.with_gaps(*shape.gaps_for(keywords, "its patterns make too many kinds of key"))
            others = [KeyRule(ANYTHING, TRUE)]
        return Layout(shape, named, names, others)

    def _disjoint(self, shape: Object, allowed: tuple[Dfa, ...]) -> list[KeyRule]:
        """Splits the allowed keys into groups that do not overlap, each with all the rules that apply."""
        keys = ANYTHING if ANYTHING in allowed else reduce(or_, allowed, NOTHING)
        groups = [] if keys.is_empty else [KeyRule(keys, TRUE)]
        for rule in shape.others:
            self._budget.spend(20 * len(groups))
            groups = [part for group in groups for part in _split(group, rule)]
            if len(groups) > limits.SCHEMA_CASES:
                raise LimitError
        return [KeyRule(undisputed(group.keys, shape), group.schema) for group in groups]


def _split(group: KeyRule, rule: KeyRule) -> list[KeyRule]:
    """Splits a group into the keys that a rule applies to and the rest."""
    inside = KeyRule(group.keys & rule.keys, both(group.schema, rule.schema))
    outside = KeyRule(group.keys - rule.keys, group.schema)
    return [part for part in (inside, outside) if part.schema != FALSE and not part.keys.is_empty]


def _overlap(groups: list[KeyRule], need: SomeKey) -> list[KeyRule]:
    """The undeclared members that would meet a need."""
    keys = need.rule.keys - from_texts(need.besides) if groups else need.rule.keys
    return [KeyRule(group.keys & keys, both(group.schema, need.rule.schema)) for group in groups]


def _giving_up(layout: Layout) -> Layout:
    """The layout with a warning for each of its shape's needs, which it does not enforce."""
    gaps = [gap(need.cause, "it depends on keys that are not declared") for need in layout.shape.needs]
    return evolve(layout, shape=layout.shape.with_gaps(*gaps))
