"""Writes the arguments of a call in the formats that do not use JSON for them.

`ArgumentList` writes the outermost object without braces, as in `city="Oslo", days=3` or
`<parameter=days>3</parameter>`. `Elements` is for formats that also write the objects and arrays inside an
argument as tags, as in `<stops><item>Oslo</item></stops>`.

Where a value has no quotes, a parser takes its type from the schema. So both classes leave out the spellings
that it would misread.
"""

import json
from collections.abc import Mapping
from functools import cached_property

from attrs import evolve

from peg import limits
from peg.automata import ANYTHING, Dfa, of_length
from peg.base.expressions import EMPTY, NEVER, Alt, Expr, Ref, Repeat, alt, optional, seq
from peg.base.recursion import Recursive
from peg.dialect import KEY, KINDS, Arguments, Dialect, RawValue
from peg.gbnf.analysis import can_be_empty
from peg.schema.normal.algebra import meet
from peg.schema.normal.shapes import (
    INTEGER,
    TRUE,
    UNLIMITED,
    Array,
    Number,
    Object,
    Schema,
    Shapes,
    String,
    ValueShape,
)
from peg.schema.typing.kinds import EVERYTHING, OF_TYPE, Kinds, kind_of
from peg.schema.typing.value_types import ValueType
from peg.schema.write.keys import OtherKeys, bare_key_except, bare_keys
from peg.schema.write.raw_values import is_readable, kinds_of, raw_string, safe_strings, without
from peg.schema.write.scalars import unwritable
from peg.schema.write.values import Values

_KEY = String(min=1, max=limits.NAME_LENGTH)
_TYPING_STEPS_IN_A_STEP = 4

_WORDS = {"integer", "number", "boolean", "null"}
"""The types whose values a string can look like."""
_LOOK_ALIKE = (
    "no string constant tells this object from another, so a string in it may be read as another type"
)


class ArgumentList:
    """The `MemberSyntax` of a list of arguments. `expected` is the type by which a parser reads them."""

    def __init__(
        self,
        values: Values,
        style: Arguments,
        raw_values: Mapping[RawValue, Dfa | None],
        expected: ValueType,
    ) -> None:
        self._values = values
        self._rules = values.rules
        self._style = style
        self._expected = expected
        self._paid_typing_steps = 0
        self._keys = bare_keys(style.not_in_key)
        self._raw_values = raw_values or dict.fromkeys(_raw_values_of(style))
        self.separator = seq(style.separator)

    def write(self, schema: Schema) -> Recursive[Expr]:
        """The whole list of arguments for a schema."""
        values, options = self._values, []
        for shape in values.normal.shapes(schema, (UNLIMITED["object"],)):
            assert isinstance(shape, Object)
            for layout in values.layouts.of(shape):
                members = yield values.members(layout, self, values.name)
                some = values.arranged(members, shape, has_no_order=True)
                options.append(optional(some) if members.may_be_none else some)
        return EMPTY if (written := alt(*options)) == EMPTY else self._rules.add(values.name, written)

    def named(self, key: str, schema: Schema, owner: Object) -> Recursive[Expr]:
        hint = f"{self._values.name}-{key}"
        value = yield self._value(schema, self._read_as(key, owner), hint, key)
        if value != NEVER and not (_KEY.fits(len(key)) and self._keys.accepts(key)):
            raise unwritable(key, owner)
        return self._rules.add(f"{key}-argument", seq(self._style.before_key, key, value))

    def _kinds_of(self, key: str | None) -> Kinds:
        """The kinds by which a parser reads a key's value. The work of typing it is paid from the budget."""
        kinds = self._expected.kinds_of_member(key)
        due = self._expected.steps // _TYPING_STEPS_IN_A_STEP - self._paid_typing_steps
        self._paid_typing_steps += due
        self._values.normal.budget.spend(due)
        return kinds

    def _read_as(self, key: str, owner: Object) -> Kinds:
        """The kinds by which a parser reads a key's value in this object, which may be a branch of a union.

        The object's required string constants tell a parser which branches it can be. If the key is a
        string in all of those, then it is read as one, whatever it is in the others.
        """
        read_as, style = self._kinds_of(key), self._style
        if not (style.raw or style.quoted) or read_as.is_string or not (branches := self._expected.branches):
            return read_as
        self._values.normal.budget.spend(len(owner.required) * len(branches))
        for name in sorted(owner.required):
            shapes = self._values.normal.shapes(owner.properties.get(name, TRUE))
            constants = [shape.values for shape in shapes if isinstance(shape, String) and shape.values]
            if len(constants) == len(shapes) and self._kinds_of(name).is_string:
                texts = [json.dumps(text, ensure_ascii=False) for values in constants for text in values]
                branches = [branch for branch in branches if branch.member(name).kinds.allows_any(texts)]
        is_string = all(branch.member(key).kinds.is_string for branch in branches)
        return OF_TYPE["string"] if branches and is_string else read_as

    def other(self, keys: OtherKeys, schema: Schema, hint: str) -> Recursive[Expr]:
        if (value := (yield self._value(schema, self._kinds_of(None), f"{hint}-value", "value"))) == NEVER:
            return NEVER
        keys = evolve(keys, besides=(*keys.besides, *sorted(self._expected.declared)))
        return seq(self._style.before_key, self._other_key(keys, f"{hint}-key"), value)

    def _other_key(self, keys: OtherKeys, hint: str) -> Expr:
        self._values.normal.budget.spend(10 * sum(map(len, keys.besides)))
        if keys.are_unlimited:
            return bare_key_except(self._rules, keys.besides, self._style.not_in_key, hint)
        short = keys.language & self._keys & of_length(_KEY.min, _KEY.max)
        return self._values.scalars.bare(keys.shape, hint, short)

    def _value(self, schema: Schema, read_as: Kinds, hint: str, key: str) -> Recursive[Expr]:
        """All that follows a key: the value with the text around it, in each way that the style has."""
        style, values, options = self._style, self._values, []
        if style.quoted or self._raw_values:
            shapes = values.normal.shapes(schema)
            values.normal.budget.spend(len(shapes) + len(read_as.constants) // 8)
            values.warn(*(message for shape in shapes if isinstance(shape, String) for message in shape.gaps))
        if not style.raw:
            value = (
                yield self._in_quotes(shapes, read_as, hint) if style.quoted else values.value(schema, hint)
            )
            options.append(seq(style.before_value, value, style.after_value))
        for raw, end in self._raw_values.items():
            keyed = evolve(raw, after=raw.after.replace(KEY, key))
            options.append((yield self._raw(keyed, end, shapes, read_as, hint)))
        return alt(*options)

    def _in_quotes(self, shapes: Shapes, read_as: Kinds, hint: str) -> Recursive[Expr]:
        """A value in a style where any type may stand in quotes, so `"3"` can be the integer 3.

        Where a key may hold anything, a parser has no type to go by, and reads what is in quotes as a string.
        """
        quote, scalars = self._values.dialect.quotes[0], self._values.scalars
        value = self._rules.add(hint, (yield self._other_than_strings(shapes, read_as, hint)))
        strings = [shape for shape in shapes if isinstance(shape, String)]
        safe = self._safe_strings(read_as, shapes) if strings else ANYTHING
        quoted = [scalars.quoted(shape, hint, safe) for shape in strings]
        typed = NEVER if read_as == EVERYTHING else seq(quote.open, value, quote.close)
        return alt(*quoted, value, typed)

    def _safe_strings(self, read_as: Kinds, shapes: Shapes) -> Dfa:
        others = sum(kind_of(text) != "string" for text in read_as.constants)
        self._values.normal.budget.spend(len(shapes) * others // 8)
        return safe_strings(read_as, shapes)

    def _other_than_strings(self, shapes: Shapes, read_as: Kinds, hint: str) -> Recursive[Expr]:
        """The values of the shapes that are not strings, as far as a parser can read them by `read_as`."""
        options = []
        for shape in shapes:
            if not isinstance(shape, String) and is_readable(shape, read_as):
                options.append((yield self._values.option(shape, shapes, hint)))
        return alt(*options)

    def _raw(
        self, raw: RawValue, end: Dfa | None, shapes: Shapes, read_as: Kinds, hint: str
    ) -> Recursive[Expr]:
        """A raw value, written in one way. A parser types it by `read_as`, unless that way shows its type."""
        shows_type = self._style.raw and ("string" not in raw.kinds or len(raw.kinds) == 1)
        own = tuple(fit for shape in shapes if (fit := self._of_kinds(shape, raw.kinds)))
        others = yield self._other_than_strings(own, EVERYTHING if shows_type else read_as, hint)
        strings = [shape for shape in own if isinstance(shape, String)]
        safe = self._safe_strings(read_as, shapes) if strings and not shows_type else ANYTHING
        written = [raw_string(self._values, raw, end, shape, safe, hint) for shape in strings]
        return seq(raw.before, alt(*written, seq(others, raw.after)))

    def _of_kinds(self, shape: ValueShape, kinds: tuple[str, ...]) -> ValueShape | None:
        """The part of a shape that has one of these types, if any."""
        if isinstance(shape, Number) and "number" not in kinds and "integer" in kinds:
            return meet(shape, INTEGER, self._values.normal.budget)
        return shape if type(shape).__name__.lower() in kinds else None


def _raw_values_of(style: Arguments) -> tuple[RawValue, ...]:
    """The ways to write a raw value that a style implies, for a caller that lists none."""
    if not style.raw:
        return ()
    if style.before_string is None:
        return (RawValue(KINDS, style.before_value, style.after_value),)
    strings = RawValue(KINDS[:1], style.before_string, style.after_value)
    return strings, RawValue(KINDS[1:], style.before_value, style.after_value)


class Elements(Values):
    """Writes values whose members and items stand in tags, just as the arguments do."""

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
        """Leaves out the empty spelling, if a parser would read it as a value that the shapes refuse.

        A parser reads an empty element as a string where one may stand, and else as an array where one may.
        """
        as_string = [shape.allows("") for shape in shapes if isinstance(shape, String)]
        as_array = [not shape.min for shape in shapes if isinstance(shape, Array)]
        allows_empty = as_string or as_array
        body = self.rules.rules[written.name] if isinstance(written, Ref) else written
        if not allows_empty or any(allows_empty) or not can_be_empty(body, ()):
            return written
        options = body.options if isinstance(body, Alt) else (body,)
        filled = (each.item if isinstance(each, Repeat) and each.max == 1 else each for each in options)
        return alt(*(each for each in filled if each != EMPTY))

    def option(self, shape: ValueShape, shapes: Shapes, hint: str) -> Recursive[Expr]:
        """The values of one shape in a union, less strings that look like refused values of other types."""
        if isinstance(shape, Object) and any(self._looks_like(shape, other) for other in shapes):
            self.warn(*shape.gaps_for(("properties",), _LOOK_ALIKE))
        if not isinstance(shape, String) or len(shapes) == 1:
            return self._unless_misread_empty((yield self.shape(shape, hint)), shapes)
        self.warn(*shape.gaps)
        return self.scalars.bare(shape, hint, self._strings & safe_strings(kinds_of(shapes), shapes))

    def _looks_like(self, shape: Object, other: ValueShape) -> bool:
        """Whether a parser could take one object for the other, and so give a string in it another type.

        That is so if it has a string where the other has a word or a number, and no string constant differs.
        """
        if not isinstance(other, Object) or other is shape:
            return False
        self.normal.budget.spend(1 + len(shape.properties))
        pairs = {
            key: (kinds_of(self.normal.shapes(schema)), kinds_of(self.normal.shapes(other.properties[key])))
            for key, schema in shape.properties.items()
            if key in other.properties
        }
        required = [pair for key, pair in pairs.items() if key in shape.required]
        if any(own.is_string and its.is_string and (own & its).is_empty for own, its in required):
            return False
        return any(
            own != its and own.may_begin_with('"') and its.types & _WORDS for own, its in pairs.values()
        )

    def item(self, schema: Schema, hint: str) -> Recursive[Expr]:
        key = self._style.item or ""
        return self._element(key, (yield self.value(schema, hint)), key)

    def named(self, key: str, schema: Schema, owner: Object) -> Recursive[Expr]:
        value = yield self.value(schema, f"{self.name}-{key}")
        if value != NEVER and not bare_keys(self._style.not_in_key).accepts(key):
            raise unwritable(key, owner)
        return self._element(key, value, key)

    def other(self, keys: OtherKeys, schema: Schema, hint: str) -> Recursive[Expr]:
        """An element with an undeclared key. A grammar cannot repeat that key, so any key may close it."""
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
        """The strings that an element can hold, which are those without the markers of its tags."""
        markers = self._style.before_key, self._style.after_value.partition(KEY)[0]
        return without(map(" ".join, markers))

    def _scalar(self, shape: ValueShape, hint: str) -> Expr:
        if isinstance(shape, String):
            return self.scalars.bare(shape, hint, self._strings)
        written = super()._scalar(shape, hint)
        return optional(written) if shape == UNLIMITED["null"] else written

    def _enclosed(self, brackets: str, inside: Expr, may_be_empty: bool) -> Expr:
        return optional(inside) if may_be_empty else inside
