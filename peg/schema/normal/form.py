"""Brings a schema to its normal form, a union of shapes."""

from collections import Counter
from collections.abc import Iterable

from attrs import evolve, frozen

from peg import limits
from peg.automata import ANYTHING
from peg.base.recursion import Recursive, unwind
from peg.errors import LimitError
from peg.schema.budget import Budget
from peg.schema.document import Document, Node
from peg.schema.normal.complement import complement
from peg.schema.normal.intersection import distinct, intersect, meet
from peg.schema.normal.keywords import outside
from peg.schema.normal.reader import Choice, Clause, Reader, Unevaluated
from peg.schema.normal.shapes import ANY, Array, KeyRule, Number, Object, Shape, Shapes, String, gap
from peg.schema.normal.terms import FALSE, Not, Schema, both

_LOOK_AHEAD = 4
"""Levels to look into a value, or into negations, to tell cases apart."""

_TOO_MANY = "it makes too many cases"


@frozen(cache_hash=True)
class _View:
    """With `closed`, a negation does not bring in keys that an object was not to have anyway."""

    levels: int
    closed: bool = False

    @property
    def inner(self) -> "_View":
        return _View(self.levels - 1)


class NormalForm:
    def __init__(self, schema: object, budget: Budget, *, closed: bool) -> None:
        document = Document(schema)
        self._reader = Reader(document, budget, closed=closed)
        self.budget, self.closed, self.draft = budget, closed, document.draft
        self._view = _View(_LOOK_AHEAD, closed)
        self._narrowed: dict[tuple[Shapes, Schema, _View], Shapes] = {}
        self._empty: dict[tuple[Shape, _View], bool] = {}
        self.root = self._reader.schema_of(document.root)

    def shapes(self, schema: Schema, within: Shapes = ANY) -> Shapes:
        """Shapes that no value has may remain among them."""
        return unwind(self._narrow(within, schema, self._view))

    def _shapes(self, schema: Schema, view: _View) -> Shapes:
        return unwind(self._narrow(ANY, schema, view))

    def _narrow(self, shapes: Shapes, schema: Schema, view: _View) -> Recursive[Shapes]:
        """Clauses come last, since the more is known of a value, the fewer of their cases are possible."""
        if schema == FALSE or not shapes:
            return ()
        key = (shapes, schema, view)
        self.budget.spend(1 + len(shapes) // 16)
        if key not in self._narrowed:
            unions, clauses = self._reader.flatten(schema)
            for union in unions:
                shapes = intersect(shapes, union, self.budget)
            for clause in clauses:
                shapes = yield self._apply(shapes, clause, view)
            self._narrowed[key] = shapes
        return self._narrowed[key]

    def _apply(self, shapes: Shapes, clause: Clause, view: _View) -> Recursive[Shapes]:
        after: Shapes
        if self.budget.is_low and len(shapes) > len(ANY):
            after = _loosened(shapes, clause.cause, _TOO_MANY)
        elif isinstance(clause, Not):
            after = self._exclude(shapes, clause, view)
        elif isinstance(clause, Choice):
            after = yield self._choose(shapes, clause, view)
        else:
            inner = yield self._narrow(ANY, clause.schema, view)
            after = intersect(shapes, _with_unevaluated(inner, clause), self.budget)
        return self._within_bounds(shapes, after, clause.cause)

    def _within_bounds(self, before: Shapes, after: Shapes, cause: Node) -> Shapes:
        """One list of options may be of any length, but a kind whose cases multiply goes back a step."""
        self.budget.spend(sum(1 + len(shape.gaps) // 8 for shape in after) // 4)
        if len(after) <= limits.SCHEMA_CASES:
            return after
        had, has = Counter(map(type, before)), Counter(map(type, after))
        crowded = {kind for kind in had if had[kind] > 1 and has[kind] > max(limits.SCHEMA_CASES, had[kind])}
        kept = [shape.with_gaps(gap(cause, _TOO_MANY)) for shape in before if type(shape) in crowded]
        return (*kept, *(shape for shape in after if type(shape) not in crowded))

    def _choose(self, shapes: Shapes, choice: Choice, view: _View) -> Recursive[Shapes]:
        cases: list[Shapes] = []
        for option in choice.options:
            case = yield self._narrow(shapes, option, view)
            cases.append(case if shapes is ANY else self._possible(case, view))
        if choice.exclusive:
            cases = self._exclusive(cases, choice, view)
        return distinct(shape for case in cases for shape in case)

    def _exclusive(self, cases: list[Shapes], choice: Choice, view: _View) -> list[Shapes]:
        """Each case less the other options, or else with a warning."""
        if not view.levels:
            return [_loosened(case, choice.cause, "it is nested too deeply") for case in cases]
        kinds = {type(shape) for case in cases for shape in case}
        within = tuple(shape for shape in ANY if type(shape) in kinds)
        rivals = [unwind(self._narrow(within, option, view.inner)) for option in choice.options]
        if self._are_tagged(rivals, view):
            return cases
        exclusive = []
        for n, case in enumerate(cases):
            others = (rival for k, other in enumerate(rivals) if k != n for rival in other)
            exclusive.append(self._subtract(case, others, choice.cause, view))
        return exclusive

    def _are_tagged(self, options: list[Shapes], view: _View) -> bool:
        """Whether constants, alone or at one required key, tell all the options apart. A quick first test."""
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
                [tag for shape in option for tag in self._shapes(shape.properties[key], view.inner)]
                for option in objects
            )
            for key in keys
        )

    def _exclude(self, shapes: Shapes, negated: Not, view: _View) -> Shapes:
        if not view.levels or negated.nesting > _LOOK_AHEAD:
            return _loosened(shapes, negated.cause, "it is nested too deeply")
        return self._subtract(shapes, self._shapes(negated.schema, view.inner), negated.cause, view)

    def _subtract(self, shapes: Shapes, rivals: Iterable[Shape], cause: Node, view: _View) -> Shapes:
        for rival in rivals if shapes else ():
            if self.budget.is_low:
                return _loosened(shapes, cause, _TOO_MANY)
            self.budget.spend(1 + len(shapes) // 4)
            rest = distinct(
                piece for shape in shapes for piece in self._difference(shape, rival, cause, view)
            )
            if len(rest) > max(limits.SCHEMA_CASES, len(shapes)):
                rest = tuple(
                    s.with_gaps(gap(cause, _TOO_MANY)) if type(s) is type(rival) else s for s in shapes
                )
            shapes = rest
        return shapes

    def _difference(self, shape: Shape, rival: Shape, cause: Node, view: _View) -> Shapes:
        if type(shape) is not type(rival):
            return (shape,)
        if not (common := meet(shape, rival, self.budget)) or self._is_empty(common, view):
            return (shape,)
        if view.closed and (lacking := _lacking_a_key_of(rival, shape)):
            return (lacking,)
        if (pieces := complement(rival, cause)) is None:
            return _loosened([shape], cause, "what it rules out cannot be told exactly")
        rest = self._possible(intersect((shape,), pieces, self.budget), view)
        if view.closed and isinstance(shape, Object):
            asked = [r for r in rest if isinstance(r, Object) and all(map(shape.asks_for, r.required))]
            return tuple(asked) or rest
        return rest

    def _possible(self, shapes: Shapes, view: _View) -> Shapes:
        return tuple(shape for shape in shapes if not self._is_empty(shape, view))

    def _is_empty(self, shape: Shape, view: _View) -> bool:
        """True only if no value has the shape."""
        if (shape, view) not in self._empty:
            self.budget.spend(1)
            if isinstance(shape, String):
                self._empty[shape, view] = _has_no_string(shape)
            else:
                self._empty[shape, view] = view.levels > 0 and any(
                    all(self._is_empty(inner, view.inner) for inner in self._shapes(schema, view.inner))
                    for schema in _mandatory_parts(shape)
                )
        return self._empty[shape, view]


def _lacking_a_key_of(rival: Shape, shape: Shape) -> Object | None:
    """The shape, pinned to lack a key that the rival requires and that it does not ask for."""
    if not (isinstance(shape, Object) and isinstance(rival, Object)):
        return None
    unasked = [key for key in rival.properties if key in rival.required and not shape.asks_for(key)]
    return evolve(shape, properties={**shape.properties, unasked[0]: FALSE}) if unasked else None


def _mandatory_parts(shape: Shape) -> list[Schema]:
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


def _are_distinct_constants(options: Iterable[list[Shape]]) -> bool:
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


def _loosened(shapes: Iterable[Shape], cause: Node, reason: str) -> Shapes:
    return tuple(shape.with_gaps(gap(cause, reason)) for shape in shapes)


def _with_unevaluated(shapes: Shapes, clause: Unevaluated) -> Shapes:
    """Exact for one case. With more, the keys that are evaluated depend on how many of them a value fits."""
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
