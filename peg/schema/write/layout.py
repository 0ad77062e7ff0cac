"""Which keys an object's shape comes to, once it is closed or left open."""

from functools import reduce
from operator import or_

from attrs import evolve, frozen

from peg import limits
from peg.automata import ANYTHING, NOTHING, Dfa, from_texts
from peg.errors import LimitError
from peg.schema.budget import Budget
from peg.schema.normal.disputes import undisputed
from peg.schema.normal.form import NormalForm
from peg.schema.normal.intersection import meet
from peg.schema.normal.shapes import UNLIMITED, KeyRule, Object, SomeKey, String, gap
from peg.schema.normal.terms import FALSE, TRUE, Schema, both


@frozen
class Layout:
    """`others` are for the keys that are not in `shape.properties`, and their languages are disjoint.

    If there is a `last`, the object ends with one more key of that kind.
    """

    shape: Object
    named: dict[str, Schema]
    names: list[String]
    others: list[KeyRule]
    last: list[KeyRule] | None = None


class Layouts:
    def __init__(self, normal: NormalForm, budget: Budget, *, closed: bool) -> None:
        self._normal = normal
        self._budget = budget
        self._closed = closed

    def of(self, shape: Object) -> list[Layout]:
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
        cases = []
        for key in layout.named:
            if key not in need.besides and need.rule.keys.accepts(key):
                if key in shape.required and not need.rule.schema:
                    return [shape]
                witness = Object(properties={key: need.rule.schema}, required=frozenset({key}))
                cases.append(meet(shape, witness, self._budget))
        return [case for case in cases if case]

    def _layout(self, shape: Object) -> Layout:
        self._budget.spend(8 + len(shape.properties))
        strings = self._normal.shapes(shape.names, (UNLIMITED["string"],))
        names = [name for name in strings if isinstance(name, String)]
        asked = [key for key in shape.properties if shape.asks_for(key)]
        is_closed = (
            self._closed and not shape.is_free_form and (bool(shape.invited) or len(asked) >= shape.min)
        )
        named = {
            key: shape.properties[key] if any(name.allows(key) for name in names) else FALSE
            for key in {**(shape.declared or {}), **dict.fromkeys(asked if is_closed else shape.properties)}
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
        keys = ANYTHING if ANYTHING in allowed else reduce(or_, allowed, NOTHING)
        groups = [] if keys.is_empty else [KeyRule(keys, TRUE)]
        for rule in shape.others:
            self._budget.spend(20 * len(groups))
            groups = [part for group in groups for part in _split(group, rule)]
            if len(groups) > limits.SCHEMA_CASES:
                raise LimitError
        return [KeyRule(undisputed(group.keys, shape), group.schema) for group in groups]


def _split(group: KeyRule, rule: KeyRule) -> list[KeyRule]:
    inside = KeyRule(group.keys & rule.keys, both(group.schema, rule.schema))
    outside = KeyRule(group.keys - rule.keys, group.schema)
    return [part for part in (inside, outside) if part.schema != FALSE and not part.keys.is_empty]


def _overlap(groups: list[KeyRule], need: SomeKey) -> list[KeyRule]:
    keys = need.rule.keys - from_texts(need.besides) if groups else need.rule.keys
    return [KeyRule(group.keys & keys, both(group.schema, need.rule.schema)) for group in groups]


def _giving_up(layout: Layout) -> Layout:
    gaps = [gap(need.cause, "it depends on keys that are not declared") for need in layout.shape.needs]
    return evolve(layout, shape=layout.shape.with_gaps(*gaps))
