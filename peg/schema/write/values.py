"""Walks the normal form of a schema, and writes the rules for its values."""

from collections.abc import Callable
from typing import Protocol

from attrs import evolve, frozen

from peg import limits
from peg.base import charset
from peg.base.expressions import EMPTY, NEVER, Chars, Expr, Ref, alt, optional, repeat, seq
from peg.base.recursion import Recursive, unwind
from peg.dialect import NOT_IN_BARE_KEY, Dialect
from peg.gbnf.ruleset import RuleSet
from peg.schema.budget import SchemaBudget
from peg.schema.document import Node
from peg.schema.normal.form import NormalForm
from peg.schema.normal.shapes import (
    ANY,
    FALSE,
    TRUE,
    UNLIMITED,
    Array,
    KeyRule,
    Object,
    Schema,
    Shapes,
    ValueShape,
    both,
    countable,
    gap,
)
from peg.schema.write.keys import OtherKeys, are_plain, bare_keys, quoted_key_except
from peg.schema.write.layout import Layout, Layouts
from peg.schema.write.members import Member, Members
from peg.schema.write.scalars import Scalars

_INDENT = limits.HEADER_SPACE - 1
"""The deepest indentation. With its line break, it is as far as a parser looks past a string."""

_FEW_KEYS = 4
"""Up to this many keys, allowing every order costs only a few rules."""


class MemberSyntax(Protocol):
    """How the members of an object are written: as in JSON, or as the arguments of some format."""

    @property
    def separator(self) -> Expr: ...

    def named(self, key: str, schema: Schema, owner: Object) -> Recursive[Expr]:
        """The member with this key, in the object `owner`."""

    def other(self, keys: OtherKeys, schema: Schema, hint: str) -> Recursive[Expr]:
        """A member whose key the model chooses from `keys`."""


@frozen
class _Items:
    """The items of an array: one for each of `places`, then any number of `rest`, `min` to `max` in all."""

    rules: RuleSet
    hint: str
    separator: Expr
    places: list[Expr]
    rest: Expr
    min: int
    max: int | None

    def at_least_one(self) -> Expr:
        """The items of an array that is not empty."""
        if self.max == 0:
            return NEVER
        places = self.places or [self.rest]
        tail = self._after(len(places))
        mandatory = max(self.min, 1)
        for place in reversed(places[mandatory:]):
            tail = self.rules.add(f"{self.hint}-rest", optional(seq(self.separator, place, tail)))
        return seq(places[0], *(seq(self.separator, place) for place in places[1:mandatory]), tail)

    def containing(self, match: Expr) -> Expr:
        """The items of an array without `places`, of which one is `match`.

        There is an option for each index of the match that leaves other bounds on the items after it.
        """
        before = seq(self.rest, self.separator)
        last = max(self.min, 1) - 1 if self.max is None else self.max - 1
        options = [
            seq(repeat(before, n, None if n == last and self.max is None else n), match, self._after(n + 1))
            for n in range(last + 1)
        ]
        return alt(*options)

    def _after(self, count: int) -> Expr:
        """The items that may follow when `count` have been written."""
        room = None if self.max is None else self.max - count
        return repeat(seq(self.separator, self.rest), max(self.min - count, 0), room)


class Values:
    """Writes the values of one document. It is also the `MemberSyntax` of objects in braces.

    Methods that descend into a value are `Recursive` generators, since a schema decides how deep they go.
    """

    def __init__(
        self,
        rules: RuleSet,
        normal: NormalForm,
        dialect: Dialect,
        name: str,
        warn: Callable[..., None],
        any_order: bool,
    ) -> None:
        self.any_order = any_order
        self.rules, self.normal, self.dialect, self.name, self.warn = rules, normal, dialect, name, warn
        plain_numbers = normal.closed or normal.draft <= 4 or dialect.arguments is not None
        self.scalars = Scalars(rules, dialect, normal.budget, warn, plain_numbers=plain_numbers)
        self.layouts = Layouts(normal, normal.budget, closed=normal.closed)
        self.is_recursive = False
        self.written: dict[Schema | ValueShape, Expr] = {FALSE: NEVER}
        self._open: dict[Schema, str] = {}  # The schemas that are being written, with their hints.
        indent = repeat(Chars(charset.of(" \t")), 0, _INDENT)
        self._space = rules.add("space", optional(alt(" ", seq("\n", indent)))) if dialect.spaces else EMPTY

    @property
    def separator(self) -> Expr:
        return seq(",", self._space)

    @property
    def _spelling(self) -> Dialect:
        """The part of the dialect that decides how values are spelled. Equal parts share the rule `any`."""
        return evolve(self.dialect, arguments=None)

    def value(self, schema: Schema, hint: str) -> Recursive[Expr]:
        """The values of a schema. One that is met again while it is being written gets a recursive rule."""
        if schema in self.written:
            return self.written[schema]
        if not schema:
            return self.rules.apart(_any_value, type(self), self._spelling, hint="any")
        if schema in self._open:
            self.is_recursive = True
            return self.written.setdefault(schema, self.rules.reserve(self._open[schema]))
        self._open[schema] = hint = self._definition_name(schema) or hint
        options = []
        for shape in (shapes := self.normal.shapes(schema)):
            options.append((yield self.option(shape, shapes, hint)))
        del self._open[schema]
        if isinstance(reserved := self.written.get(schema), Ref):
            return self.rules.define(reserved, alt(*options))
        return self.written.setdefault(schema, self.rules.add(hint, alt(*options)))

    def shape(self, shape: ValueShape, hint: str) -> Recursive[Expr]:
        """The values of one shape. Its warnings are given only if it has any value to write."""
        if shape not in self.written:
            self.normal.budget.spend(6)
            if isinstance(shape, Object | Array):
                write = self._object(shape, hint) if isinstance(shape, Object) else self._array(shape, hint)
                self.written[shape] = yield write
            else:
                self.written[shape] = self._scalar(shape, hint)
            if self.written[shape] != NEVER:
                self.warn(*shape.gaps)
        return self.written[shape]

    def option(self, shape: ValueShape, shapes: Shapes, hint: str) -> Recursive[Expr]:
        """The values of one of the `shapes` of a union. `Elements` leaves out those that are ambiguous."""
        return self.shape(shape, hint)

    def item(self, schema: Schema, hint: str) -> Recursive[Expr]:
        """One item of an array. `Elements` puts tags around it."""
        return self.value(schema, hint)

    def _scalar(self, shape: ValueShape, hint: str) -> Expr:
        return self.scalars.write(shape, hint)

    def _definition_name(self, schema: Schema) -> str | None:
        """The name for the rule of a schema that stands in `$defs`."""
        first = schema[0]
        if isinstance(first, Node) and first.parent and first.parent.key in ("$defs", "definitions"):
            return f"{self.name}-{first.key}"
        return None

    def _enclosed(self, brackets: str, inside: Expr, may_be_empty: bool) -> Expr:
        inside = seq(inside, self._space)
        return seq(brackets[0], self._space, optional(inside) if may_be_empty else inside, brackets[1])

    def _array(self, shape: Array, hint: str) -> Recursive[Expr]:
        shape, places = countable(shape), []
        self.warn(*shape.gaps)
        for index, schema in enumerate(shape.prefix[: shape.max]):
            places.append((yield self.item(schema, f"{hint}-{index + 1}")))
        rest = yield self.item(shape.items, f"{hint}-item")
        items = _Items(self.rules, hint, self.separator, places, rest, shape.min, shape.max)
        if shape.needs:
            return self._enclosed("[]", (yield self._containing(shape, items)), False)
        written = self._enclosed("[]", items.at_least_one(), not shape.min)
        return self.rules.add("array", written) if shape in ANY else written

    def _containing(self, shape: Array, items: _Items) -> Recursive[Expr]:
        """The items of an array with `contains`. That is enforced only where it has few cases."""
        need, *more = shape.needs
        if more or shape.prefix or need.start or max(shape.min, shape.max or 0) > limits.SCHEMA_CASES:
            self.warn(*(gap(need.cause, "it meets other limits on the items") for need in shape.needs))
            return items.at_least_one()
        witness = yield self.item(both(shape.items, need.schema), f"{items.hint}-match")
        return items.containing(witness)

    def _object(self, shape: Object, hint: str) -> Recursive[Expr]:
        options = []
        for layout in self.layouts.of(shape):
            members = yield self.members(layout, self, "object" if shape in ANY else hint)
            all_are_declared = layout.named.keys() <= (shape.declared or {}).keys()
            has_no_order = not all_are_declared and len(members.named) <= _FEW_KEYS
            some = self.arranged(members, shape, has_no_order)
            options.append(self._enclosed("{}", some, members.may_be_none))
        return self.rules.add("object", alt(*options)) if shape in ANY else alt(*options)

    def arranged(self, members: Members, shape: Object, has_no_order: bool) -> Expr:
        """One or more of the members, in the orders that are allowed.

        That is any order if the caller asked for it, or if the schema `has_no_order` for these keys and the
        dialect does not sort them. Otherwise it is the order of `members`.
        """
        if not self.any_order and (self.dialect.sorted_keys or not has_no_order):
            return members.in_order()
        if not members.can_come_in_any_order:
            if self.any_order and (counts := shape.sources_among(("minProperties", "maxProperties"))):
                self.warn(f"{counts[0].pointer}: so many keys can be counted only in the schema's order")
            return members.in_order()
        lists = [source.value for source in shape.sources if source.key == "required"]
        listed = [key for keys in lists if isinstance(keys, list | tuple) for key in keys]
        must_save = self.normal.budget.is_low and not members.needs_counting
        return members.in_any_order(listed, _FEW_KEYS if must_save else limits.ANY_ORDER_KEYS)

    def members(self, layout: Layout, syntax: MemberSyntax, hint: str) -> Recursive[Members]:
        """Writes each member of an object, without putting them in any order yet."""
        shape, named = countable(layout.shape), []
        sorts = self.dialect.sorted_keys and not self.any_order
        for key in sorted(layout.named, key=str.lower) if sorts else layout.named:
            self.normal.budget.spend(12)
            schema = layout.named[key]
            written = NEVER if schema == FALSE else (yield syntax.named(key, schema, shape))
            if key in shape.required and written == NEVER:
                return Members(self.rules, hint, syntax.separator, (Member(NEVER, required=True),))
            if written != NEVER:
                named.append(Member(written, key in shape.required, key=key))
        other = yield self._others(layout, layout.others, syntax, hint)
        if layout.last:
            named.append(Member((yield self._others(layout, layout.last, syntax, hint)), True, is_last=True))
        self.warn(*shape.gaps)
        return self._with_feasible_counts(
            Members(self.rules, hint, syntax.separator, tuple(named), other, shape.min, shape.max), shape
        )

    def _with_feasible_counts(self, members: Members, shape: Object) -> Members:
        """Warns where `minProperties` or `maxProperties` cannot be enforced, and pays where they can."""
        if not members.needs_counting:
            return members
        if len(members.named) - members.required > limits.COUNTED_KEYS:
            self.warn(*shape.gaps_for(("minProperties", "maxProperties"), "there are too many keys to count"))
            return evolve(members, min=min(members.min, 1), max=None)
        if members.other != NEVER and members.min > members.required + 1:
            self.warn(*shape.gaps_for(("minProperties",), "a key that is not declared can be repeated"))
        self.normal.budget.spend(6 * len(members.named) * (1 + len(members.named) - members.required))
        return members

    def _others(
        self, layout: Layout, groups: list[KeyRule], syntax: MemberSyntax, hint: str
    ) -> Recursive[Expr]:
        """One member with an undeclared key, from any of the groups."""
        options = []
        for group in groups:
            for name in layout.names:
                self.normal.budget.spend(10 + 2 * sum(map(len, layout.shape.properties)))
                keys = OtherKeys(name, group.keys, tuple(layout.shape.properties))
                options.append((yield syntax.other(keys, group.schema, hint)))
        return self.rules.add(f"{hint}-other", alt(*options))

    def named(self, key: str, schema: Schema, owner: Object) -> Recursive[Expr]:
        if (value := (yield self.value(schema, f"{self.name}-{key}"))) == NEVER:
            return NEVER
        is_bare = self.dialect.bare_keys and bare_keys(NOT_IN_BARE_KEY).accepts(key)
        return seq(key if is_bare else self.scalars.literal(key, owner), ":", self._space, value)

    def other(self, keys: OtherKeys, schema: Schema, hint: str) -> Recursive[Expr]:
        if (value := (yield self.value(schema, f"{hint}-value"))) == NEVER:
            return NEVER
        return seq(self._other_key(keys, f"{hint}-key"), ":", self._space, value)

    def _other_key(self, keys: OtherKeys, hint: str) -> Expr:
        quotes = self.dialect.quotes
        if self.dialect.bare_keys:
            return self.scalars.bare(keys.shape, hint, keys.language & bare_keys(NOT_IN_BARE_KEY))
        if keys.besides and keys.are_unlimited and all(are_plain(keys.besides, quote) for quote in quotes):
            return alt(*(quoted_key_except(self.rules, keys.besides, quote, hint) for quote in quotes))
        return self.scalars.quoted(keys.shape, hint, keys.language)


def _any_value(rules: RuleSet, writer: type[Values], dialect: Dialect, hint: str) -> Expr:
    """The rule for any value at all, which all the schemas of a grammar share."""
    normal = NormalForm(True, SchemaBudget(rules), closed=True)
    values = writer(rules, normal, dialect, hint, lambda *_: None, any_order=False)
    rule = values.written[TRUE] = rules.reserve(hint)
    return rules.define(rule, alt(*(unwind(values.shape(UNLIMITED[kind], kind)) for kind in UNLIMITED)))
