"""Resolves the combinations in a schema, which leaves a union of shapes.

It starts from all values, and narrows them by each part of the schema in turn. A union multiplies the shapes
by its options, and a negation subtracts shapes from them. Where that would make too many shapes, or cannot be
done exactly, the part is skipped and the shapes get a warning.
"""

from collections import Counter
from collections.abc import Iterable

from attrs import evolve, frozen

from peg import limits
from peg.automata import ANYTHING
from peg.base.recursion import Recursive, unwind
from peg.errors import LimitError
from peg.schema.budget import SchemaBudget
from peg.schema.document import Document, Node
from peg.schema.normal.algebra import complement, distinct, intersect, meet
from peg.schema.normal.keywords import outside
from peg.schema.normal.reader import Alternatives, Clause, Reader, Unevaluated
from peg.schema.normal.shapes import (
    ANY,
    FALSE,
    Array,
    KeyRule,
    Not,
    Number,
    Object,
    Schema,
    Shapes,
    String,
    ValueShape,
    both,
    gap,
)

_MOST_LEVELS = 4
"""How many levels of members, items or negations are read to tell cases apart."""

_TOO_MANY = "it makes too many cases"


@frozen(cache_hash=True)
class _Effort:
    """How closely to look when telling cases apart.

    `levels` is how many more levels of members, items or negations may be read. With `closed`, a negation
    does not bring in keys that an object was not going to have anyway.
    """

    levels: int
    closed: bool = False

    @property
    def inner(self) -> "_Effort":
        return _Effort(self.levels - 1)


class NormalForm:
    """The normal form of one document, worked out on demand. `root` is its outermost schema."""

    def __init__(self, schema: object, budget: SchemaBudget, *, closed: bool) -> None:
        document = Document(schema)
        self._reader = Reader(document, budget, closed=closed)
        self.budget, self.closed, self.draft = budget, closed, document.draft
        self._effort = _Effort(_MOST_LEVELS, closed)
        self._narrowed: dict[tuple[Shapes, Schema, _Effort], Shapes] = {}
        self._empty: dict[tuple[ValueShape, _Effort], bool] = {}
        self.root = self._reader.schema_of(document.root)

    def shapes(self, schema: Schema, within: Shapes = ANY) -> Shapes:
        """The shapes of the values in `within` that satisfy a schema. Some may turn out to have no value."""
        return unwind(self._narrow(within, schema, self._effort))

    def _shapes(self, schema: Schema, effort: _Effort) -> Shapes:
        return unwind(self._narrow(ANY, schema, effort))

    def _narrow(self, shapes: Shapes, schema: Schema, effort: _Effort) -> Recursive[Shapes]:
        """Narrows the shapes to the values that satisfy a schema.

        Clauses come last, since the more is known of a value, the fewer of their cases are possible.
        """
        if schema == FALSE or not shapes:
            return ()
        key = (shapes, schema, effort)
        self.budget.spend(1 + len(shapes) // 16)
        if key not in self._narrowed:
            unions, clauses = self._reader.flatten(schema)
            for union in unions:
                shapes = intersect(shapes, union, self.budget)
            for clause in clauses:
                shapes = yield self._apply(shapes, clause, effort)
            self._narrowed[key] = shapes
        return self._narrowed[key]

    def _apply(self, shapes: Shapes, clause: Clause, effort: _Effort) -> Recursive[Shapes]:
        """Narrows the shapes by one clause."""
        after: Shapes
        if self.budget.is_low and len(shapes) > len(ANY):
            after = _loosened(shapes, clause.cause, _TOO_MANY)
        elif isinstance(clause, Not):
            after = self._exclude(shapes, clause, effort)
        elif isinstance(clause, Alternatives):
            after = yield self._choose(shapes, clause, effort)
        else:
            inner = yield self._narrow(ANY, clause.schema, effort)
            after = intersect(shapes, _with_unevaluated(inner, clause), self.budget)
        return self._within_bounds(shapes, after, clause.cause)

    def _within_bounds(self, before: Shapes, after: Shapes, cause: Node) -> Shapes:
        """Undoes a clause, with a warning, for each type whose shapes it has multiplied too far.

        A single list of options may be of any length. Only a product of several is limited.
        """
        self.budget.spend(sum(1 + len(shape.gaps) // 8 for shape in after) // 4)
        if len(after) <= limits.SCHEMA_CASES:
            return after
        had, has = Counter(map(type, before)), Counter(map(type, after))
        crowded = {kind for kind in had if had[kind] > 1 and has[kind] > max(limits.SCHEMA_CASES, had[kind])}
        kept = [shape.with_gaps(gap(cause, _TOO_MANY)) for shape in before if type(shape) in crowded]
        return (*kept, *(shape for shape in after if type(shape) not in crowded))

    def _choose(self, shapes: Shapes, choice: Alternatives, effort: _Effort) -> Recursive[Shapes]:
        """Narrows the shapes by each option, and unites the results."""
        cases: list[Shapes] = []
        for option in choice.options:
            case = yield self._narrow(shapes, option, effort)
            cases.append(case if shapes is ANY else self._possible(case, effort))
        if choice.exclusive:
            cases = self._exclusive(cases, choice, effort)
        return distinct(shape for case in cases for shape in case)

    def _exclusive(self, cases: list[Shapes], choice: Alternatives, effort: _Effort) -> list[Shapes]:
        """For `oneOf`: takes from the case of each option all that the other options allow."""
        if not effort.levels:
            return [_loosened(case, choice.cause, "it is nested too deeply") for case in cases]
        kinds = {type(shape) for case in cases for shape in case}
        within = tuple(shape for shape in ANY if type(shape) in kinds)
        rivals = [unwind(self._narrow(within, option, effort.inner)) for option in choice.options]
        if self._are_tagged(rivals, effort):
            return cases
        exclusive = []
        for n, case in enumerate(cases):
            others = (rival for k, other in enumerate(rivals) if k != n for rival in other)
            exclusive.append(self._subtract(case, others, choice.cause, effort))
        return exclusive

    def _are_tagged(self, options: list[Shapes], effort: _Effort) -> bool:
        """Whether constants, alone or at one required key, tell all the options apart.

        That holds for most unions, and then no option has to be subtracted from another.
        """
        objects = [[shape for shape in option if isinstance(shape, Object)] for option in options]
        scalars = [[shape for shape in option if not isinstance(shape, Object)] for option in options]
        if not _are_distinct_constants(scalars):
            return False
        shapes = [shape for option in objects for shape in option]
        keys = [
            key for shape in shapes[:1] for key in shape.properties if all(key in s.required for s in shapes)
        ]
        return not shapes or any(
            _are_distinct_constants(
                [tag for shape in option for tag in self._shapes(shape.properties[key], effort.inner)]
                for option in objects
            )
            for key in keys
        )

    def _exclude(self, shapes: Shapes, negated: Not, effort: _Effort) -> Shapes:
        """For `not`: takes from the shapes all that the negated schema allows."""
        if not effort.levels or negated.nesting > _MOST_LEVELS:
            return _loosened(shapes, negated.cause, "it is nested too deeply")
        return self._subtract(shapes, self._shapes(negated.schema, effort.inner), negated.cause, effort)

    def _subtract(self, shapes: Shapes, rivals: Iterable[ValueShape], cause: Node, effort: _Effort) -> Shapes:
        """The values of the shapes that have none of the rival shapes."""
        for rival in rivals if shapes else ():
            if self.budget.is_low:
                return _loosened(shapes, cause, _TOO_MANY)
            self.budget.spend(1 + len(shapes) // 4)
            rest = distinct(
                piece for shape in shapes for piece in self._difference(shape, rival, cause, effort)
            )
            if len(rest) > max(limits.SCHEMA_CASES, len(shapes)):
                rest = tuple(
                    s.with_gaps(gap(cause, _TOO_MANY)) if type(s) is type(rival) else s for s in shapes
                )
            shapes = rest
        return shapes

    def _difference(self, shape: ValueShape, rival: ValueShape, cause: Node, effort: _Effort) -> Shapes:
        """The values of one shape that do not have the rival shape."""
        if type(shape) is not type(rival):
            return (shape,)
        if not (common := meet(shape, rival, self.budget)) or self._is_empty(common, effort):
            return (shape,)
        if effort.closed and (lacking := _lacking_a_key_of(rival, shape)):
            return (lacking,)
        if (pieces := complement(rival, cause)) is None:
            return _loosened([shape], cause, "what it rules out cannot be told exactly")
        rest = self._possible(intersect((shape,), pieces, self.budget), effort)
        if effort.closed and isinstance(shape, Object):
            asked = [r for r in rest if isinstance(r, Object) and all(map(shape.asks_for, r.required))]
            return tuple(asked) or rest
        return rest

    def _possible(self, shapes: Shapes, effort: _Effort) -> Shapes:
        return tuple(shape for shape in shapes if not self._is_empty(shape, effort))

    def _is_empty(self, shape: ValueShape, effort: _Effort) -> bool:
        """True only if no value has the shape. False proves nothing."""
        if (shape, effort) not in self._empty:
            self.budget.spend(1)
            if isinstance(shape, String):
                self._empty[shape, effort] = _has_no_string(shape)
            else:
                self._empty[shape, effort] = effort.levels > 0 and any(
                    all(self._is_empty(inner, effort.inner) for inner in self._shapes(schema, effort.inner))
                    for schema in _mandatory_parts(shape)
                )
        return self._empty[shape, effort]


def _lacking_a_key_of(rival: ValueShape, shape: ValueShape) -> Object | None:
    """The shape with one more key forbidden, which the rival requires and the shape does not ask for.

    That sets a closed object apart from the rival at no cost. Returns `None` if there is no such key.
    """
    if not (isinstance(shape, Object) and isinstance(rival, Object)):
        return None
    unasked = [key for key in rival.properties if key in rival.required and not shape.asks_for(key)]
    return evolve(shape, properties={**shape.properties, unasked[0]: FALSE}) if unasked else None


def _mandatory_parts(shape: ValueShape) -> list[Schema]:
    """The schemas of the members or items that every value of the shape has."""
    if isinstance(shape, Object):
        return [schema for key, schema in shape.properties.items() if key in shape.required]
    if isinstance(shape, Array):
        needed = [both(n.schema, shape.items) for n in shape.needs if n.start >= len(shape.prefix)]
        return [*shape.prefix, shape.items][: shape.min] + needed
    return []


def _has_no_string(shape: String) -> bool:
    language = ANYTHING
    try:
        for other in shape.patterns + shape.formats:
            language &= other
    except LimitError:
        return False
    return language.is_empty


def _are_distinct_constants(options: Iterable[list[ValueShape]]) -> bool:
    """Whether each option allows only listed strings and numbers, and no two options share one."""
    seen: set[str | float] = set()
    for option in options:
        values: set[str | float] = set()
        for shape in option:
            if not isinstance(shape, Number | String) or shape.values is None:
                return False
            values.update(shape.values)
        if not seen.isdisjoint(values):
            return False
        seen |= values
    return True


def _loosened(shapes: Iterable[ValueShape], cause: Node, reason: str) -> Shapes:
    """The shapes as they are, with a warning that the keyword `cause` is not enforced."""
    return tuple(shape.with_gaps(gap(cause, reason)) for shape in shapes)


def _with_unevaluated(shapes: Shapes, clause: Unevaluated) -> Shapes:
    """Applies `unevaluatedProperties`, which is exact only if there is one shape of object.

    With more, the keys that count as evaluated depend on how many of the shapes a value has.
    """
    objects = [shape for shape in shapes if isinstance(shape, Object)]
    rest = [shape for shape in shapes if not isinstance(shape, Object)]
    if not clause.rest:
        return (*(evolve(shape, invited=(ANYTHING,)) for shape in objects), *rest)
    if len(objects) != 1 or objects[0].gaps or (keys := outside(objects[0].invited)) is None:
        return (*_loosened(objects, clause.cause, "the keys that it is for are not known"), *rest)
    shape = objects[0]
    properties = {
        key: schema if key in (shape.declared or ()) or not keys.accepts(key) else both(schema, clause.rest)
        for key, schema in shape.properties.items()
    }
    others = (*shape.others, KeyRule(keys, clause.rest))
    sources = (*shape.sources, clause.cause)
    return (evolve(shape, properties=properties, others=others, invited=(ANYTHING,), sources=sources), *rest)
