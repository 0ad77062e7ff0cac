"""Values whose objects and arrays are lists of elements, written as the arguments are."""

from functools import cached_property

from peg.base.expressions import EMPTY, NEVER, Alt, Expr, Ref, Repeat, alt, optional, seq
from peg.base.recursion import Recursive
from peg.dialect import KEY, Arguments, Dialect
from peg.gbnf.analysis import can_be_empty
from peg.schema.keys import OtherKeys, bare_key_except, bare_keys
from peg.schema.raw_strings import without
from peg.schema.scalars import unwritable
from peg.schema.shapes import UNLIMITED, Object, Shape, Shapes, String
from peg.schema.terms import Schema
from peg.schema.values import Values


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

    def beside(self, written: Expr, shapes: Shapes) -> Expr:
        """Where a string may stand, an empty element is one."""
        strings = [shape for shape in shapes if isinstance(shape, String)]
        body = self.rules.rules[written.name] if isinstance(written, Ref) else written
        if not strings or any(string.allows("") for string in strings):
            return written
        options = body.options if isinstance(body, Alt) else (body,)
        filled = (each.item if isinstance(each, Repeat) and each.max == 1 else each for each in options)
        return written if not can_be_empty(body, ()) else alt(*(each for each in filled if each != EMPTY))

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

    def _scalar(self, shape: Shape, hint: str) -> Expr:
        if isinstance(shape, String):
            markers = self._style.before_key, self._style.after_value.partition(KEY)[0]
            return self.scalars.bare(shape, hint, without(map(" ".join, markers)))
        written = super()._scalar(shape, hint)
        return optional(written) if shape == UNLIMITED["null"] else written

    def _enclosed(self, brackets: str, inside: Expr, may_be_empty: bool) -> Expr:
        return optional(inside) if may_be_empty else inside
