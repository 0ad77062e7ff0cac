"""Values whose objects and arrays are lists of elements, written as the arguments are."""

from functools import cached_property

from attrs import evolve

from peg.automata import Dfa
from peg.base.expressions import EMPTY, NEVER, Alt, Expr, Ref, Repeat, alt, optional, seq
from peg.base.recursion import Recursive
from peg.dialect import KEY, Arguments, Dialect
from peg.gbnf.analysis import can_be_empty
from peg.schema.normal.shapes import UNLIMITED, Array, Object, Shape, Shapes, String
from peg.schema.normal.terms import Schema
from peg.schema.write.keys import OtherKeys, bare_key_except, bare_keys
from peg.schema.write.misreading import kinds_of, safe_strings
from peg.schema.write.raw_strings import without
from peg.schema.write.scalars import unwritable
from peg.schema.write.values import Values

_WORDS = {"integer", "number", "boolean", "null"}
"""The types whose values a string can look like."""
_LOOK_ALIKE = (
    "no string constant tells this object from another, so a string in it may be read as another type"
)


class Elements(Values):
    @property
    def separator(self) -> Expr:
        return EMPTY

    @cached_property
    def _style(self) -> Arguments:
        return self.dialect.arguments or Arguments()

    @property
    def _spelling(self) -> Dialect:
        return self.dialect

    def _unless_misread_empty(self, written: Expr, shapes: Shapes) -> Expr:
        """Where a string may stand, an empty element is one, and else where an array may."""
        strings = [shape.allows("") for shape in shapes if isinstance(shape, String)]
        arrays = [not shape.min for shape in shapes if isinstance(shape, Array)]
        body = self.rules.rules[written.name] if isinstance(written, Ref) else written
        if not (strings or arrays) or any(strings or arrays):
            return written
        options = body.options if isinstance(body, Alt) else (body,)
        filled = (each.item if isinstance(each, Repeat) and each.max == 1 else each for each in options)
        return written if not can_be_empty(body, ()) else alt(*(each for each in filled if each != EMPTY))

    def option(self, shape: Shape, shapes: Shapes, hint: str) -> Recursive[Expr]:
        """Beside other types, a string must not look like a value of theirs that the schema refuses."""
        if isinstance(shape, Object) and any(self._looks_like(shape, other) for other in shapes):
            self.warn(*shape.gaps_for(("properties",), _LOOK_ALIKE))
        if not isinstance(shape, String) or len(shapes) == 1:
            return self._unless_misread_empty((yield self.shape(shape, hint)), shapes)
        self.warn(*shape.gaps)
        return self.scalars.bare(shape, hint, self._strings & safe_strings(kinds_of(shapes), shapes))

    def _looks_like(self, shape: Object, other: Shape) -> bool:
        """Whether it has a string where the other has a word or a number, and no constant differs."""
        if not isinstance(other, Object) or other is shape:
            return False
        self.normal.budget.spend(1 + len(shape.properties))
        pairs = {
            key: (kinds_of(self.normal.shapes(schema)), kinds_of(self.normal.shapes(other.properties[key])))
            for key, schema in shape.properties.items()
            if key in other.properties
        }
        if any(
            a.is_string and b.is_string and (a & b).is_empty
            for key, (a, b) in pairs.items()
            if key in shape.required
        ):
            return False
        return any(a != b and a.may_begin_with('"') and b.types & _WORDS for a, b in pairs.values())

    def item(self, schema: Schema, hint: str) -> Recursive[Expr]:
        key = self._style.item or ""
        return self._element(key, (yield self.value(schema, hint)), key)

    def named(self, key: str, schema: Schema, owner: Object) -> Recursive[Expr]:
        value = yield self.value(schema, f"{self.name}-{key}")
        if value != NEVER and not bare_keys(self._style.not_in_key).accepts(key):
            raise unwritable(key, owner)
        return self._element(key, value, key)

    def other(self, keys: OtherKeys, schema: Schema, hint: str) -> Recursive[Expr]:
        """A grammar cannot repeat a key of the model's choice, so any may close the element."""
        if not keys.besides and self._style.item:  # An object that begins with this key could be an array.
            keys = evolve(keys, besides=(self._style.item,))
        key = self.scalars.bare(keys.shape, f"{hint}-key", keys.language & bare_keys(self._style.not_in_key))
        return self._element(key, (yield self.value(schema, f"{hint}-value")), self._any_key)

    @cached_property
    def _any_key(self) -> Expr:
        return bare_key_except(self.rules, (), self._style.not_in_key, "key")

    def _element(self, key: Expr | str, value: Expr, closing_key: Expr | str) -> Expr:
        style = self._style
        before, keyed, after = style.after_value.partition(KEY)
        return seq(
            style.before_key, key, style.before_value, value, before, closing_key if keyed else "", after
        )

    @cached_property
    def _strings(self) -> Dfa:
        markers = self._style.before_key, self._style.after_value.partition(KEY)[0]
        return without(map(" ".join, markers))

    def _scalar(self, shape: Shape, hint: str) -> Expr:
        if isinstance(shape, String):
            return self.scalars.bare(shape, hint, self._strings)
        written = super()._scalar(shape, hint)
        return optional(written) if shape == UNLIMITED["null"] else written

    def _enclosed(self, brackets: str, inside: Expr, may_be_empty: bool) -> Expr:
        return optional(inside) if may_be_empty else inside
