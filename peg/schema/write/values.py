"""Writes the normal form as rules, in a dialect."""

from collections.abc import Callable
from typing import Protocol

from attrs import evolve

from peg import limits
from peg.base import charset
from peg.base.expressions import EMPTY, NEVER, Chars, Expr, Ref, alt, optional, repeat, seq
from peg.base.recursion import Recursive, unwind
from peg.dialect import NOT_IN_BARE_KEY, Dialect
from peg.gbnf.ruleset import RuleSet
from peg.schema.document import Node
from peg.schema.normal.form import NormalForm
from peg.schema.normal.shapes import ANY, UNLIMITED, Array, KeyRule, Object, Shape, Shapes, countable, gap
from peg.schema.normal.terms import FALSE, TRUE, Schema, both
from peg.schema.write.items import Items
from peg.schema.write.keys import OtherKeys, are_plain, bare_keys, quoted_key_except
from peg.schema.write.layout import Layout, Layouts
from peg.schema.write.members import Member, Members
from peg.schema.write.scalars import Scalars

_INDENT = limits.HEADER_SPACE - 1
"""With its line break, as much whitespace as a parser looks past to see what follows a string."""

_FEW_KEYS = 4
"""So many cost few rules in any order."""


class Syntax(Protocol):
    """How the members of one object are written."""

    @property
    def separator(self) -> Expr: ...

    def named(self, key: str, schema: Schema, owner: Object) -> Recursive[Expr]: ...

    def other(self, keys: OtherKeys, schema: Schema, hint: str) -> Recursive[Expr]: ...


class Values:
    """The rules for the values of one document. It is also the `Syntax` of the objects with braces."""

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
        self.written: dict[Schema | Shape, Expr] = {FALSE: NEVER}
        self._open: dict[Schema, str] = {}
        indent = repeat(Chars(charset.of(" \t")), 0, _INDENT)
        self._space = rules.add("space", optional(alt(" ", seq("\n", indent)))) if dialect.spaces else EMPTY

    @property
    def separator(self) -> Expr:
        return seq(",", self._space)

    @property
    def _spelling(self) -> Dialect:
        """All that the rule for any value depends on."""
        return evolve(self.dialect, arguments=None)

    def value(self, schema: Schema, hint: str) -> Recursive[Expr]:
        if schema in self.written:
            return self.written[schema]
        if not schema:
            return self._anything()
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

    def shape(self, shape: Shape, hint: str) -> Recursive[Expr]:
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

    def option(self, shape: Shape, shapes: Shapes, hint: str) -> Recursive[Expr]:
        """The spellings of one of several shapes, less those that would be read as another's."""
        return self.shape(shape, hint)

    def item(self, schema: Schema, hint: str) -> Recursive[Expr]:
        return self.value(schema, hint)

    def _scalar(self, shape: Shape, hint: str) -> Expr:
        return self.scalars.write(shape, hint)

    def _definition_name(self, schema: Schema) -> str | None:
        first = schema[0]
        if isinstance(first, Node) and first.parent and first.parent.key in ("$defs", "definitions"):
            return f"{self.name}-{first.key}"
        return None

    def _anything(self) -> Expr:
        rule = self.written[TRUE] = self.rules.shared(
            ("any", self._spelling), lambda: self.rules.reserve("any")
        )
        if isinstance(rule, Ref) and self.rules.rules[rule.name] == NEVER:
            self.rules.define(rule, alt(*(unwind(self.shape(UNLIMITED[kind], kind)) for kind in UNLIMITED)))
        return rule

    def _enclosed(self, brackets: str, inside: Expr, may_be_empty: bool) -> Expr:
        inside = seq(inside, self._space)
        return seq(brackets[0], self._space, optional(inside) if may_be_empty else inside, brackets[1])

    def _array(self, shape: Array, hint: str) -> Recursive[Expr]:
        shape, places = countable(shape), []
        self.warn(*shape.gaps)
        for index, schema in enumerate(shape.prefix[: shape.max]):
            places.append((yield self.item(schema, f"{hint}-{index + 1}")))
        rest = yield self.item(shape.items, f"{hint}-item")
        items = Items(self.rules, hint, self.separator, places, rest, shape.min, shape.max)
        if shape.needs:
            return self._enclosed("[]", (yield self._containing(shape, items)), False)
        written = self._enclosed("[]", items.some(), not shape.min)
        return self.rules.add("array", written) if shape in ANY else written

    def _containing(self, shape: Array, items: Items) -> Recursive[Expr]:
        need, *more = shape.needs
        if more or shape.prefix or need.start or max(shape.min, shape.max or 0) > limits.SCHEMA_CASES:
            self.warn(*(gap(need.cause, "it meets other limits on the items") for need in shape.needs))
            return items.some()
        witness = yield self.item(both(shape.items, need.schema), f"{items.hint}-match")
        return items.containing(witness)

    def _object(self, shape: Object, hint: str) -> Recursive[Expr]:
        options = []
        for layout in self.layouts.of(shape):
            members = yield self.members(layout, self, "object" if shape in ANY else hint)
            has_places = layout.named.keys() <= (shape.declared or {}).keys()
            some = self.arranged(members, shape, unplaced=not has_places and len(members.named) <= _FEW_KEYS)
            options.append(self._enclosed("{}", some, members.may_be_none))
        return self.rules.add("object", alt(*options)) if shape in ANY else alt(*options)

    def arranged(self, members: Members, shape: Object, unplaced: bool) -> Expr:
        """Keys that are `unplaced` have no order of their own, unless the dialect sorts them."""
        if not self.any_order and (self.dialect.sorted_keys or not unplaced):
            return members.in_order()
        if not members.can_come_in_any_order:
            if self.any_order and (counts := shape.sources_among(("minProperties", "maxProperties"))):
                self.warn(f"{counts[0].pointer}: so many keys can be counted only in the schema's order")
            return members.in_order()
        lists = [source.value for source in shape.sources if source.key == "required"]
        listed = [key for keys in lists if isinstance(keys, list | tuple) for key in keys]
        saves = self.normal.budget.is_low and not members.needs_counting
        return members.in_any_order(listed, _FEW_KEYS if saves else limits.ANY_ORDER_KEYS)

    def members(self, layout: Layout, syntax: Syntax, hint: str) -> Recursive[Members]:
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
        if not members.needs_counting:
            return members
        if len(members.named) - members.required > limits.COUNTED_KEYS:
            self.warn(*shape.gaps_for(("minProperties", "maxProperties"), "there are too many keys to count"))
            return evolve(members, min=min(members.min, 1), max=None)
        if members.other != NEVER and members.min > members.required + 1:
            self.warn(*shape.gaps_for(("minProperties",), "a key that is not declared can be repeated"))
        self.normal.budget.spend(6 * len(members.named) * (1 + len(members.named) - members.required))
        return members

    def _others(self, layout: Layout, groups: list[KeyRule], syntax: Syntax, hint: str) -> Recursive[Expr]:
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
