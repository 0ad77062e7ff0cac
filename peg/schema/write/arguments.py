"""The outermost object as a list of arguments, without braces."""

import json
from collections.abc import Mapping

from attrs import evolve

from peg import limits
from peg.automata import ANYTHING, Dfa
from peg.base.expressions import EMPTY, NEVER, Expr, alt, optional, seq
from peg.base.recursion import Recursive
from peg.dialect import KEY, KINDS, Arguments, RawValue
from peg.schema.normal.intersection import meet
from peg.schema.normal.shapes import INTEGER, UNLIMITED, Number, Object, Shape, Shapes, String
from peg.schema.normal.terms import TRUE, Schema
from peg.schema.typing.kinds import EVERYTHING, OF_TYPE, Kinds, kind_of
from peg.schema.typing.value_types import ValueType
from peg.schema.write.keys import OtherKeys, bare_key_except, bare_keys
from peg.schema.write.misreading import is_readable, safe_strings
from peg.schema.write.raw_strings import raw_string
from peg.schema.write.scalars import unwritable
from peg.schema.write.values import Values

_KEY = String(min=1, max=limits.NAME_LENGTH)
_TYPING_STEPS_IN_A_STEP = 4


class ArgumentList:
    """The `Syntax` of arguments. A parser will read each by `types`, and a union of them by `whole`."""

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
        values, options = self._values, []
        for shape in values.normal.shapes(schema, (UNLIMITED["object"],)):
            assert isinstance(shape, Object)
            for layout in values.layouts.of(shape):
                members = yield values.members(layout, self, values.name)
                some = values.arranged(members, shape, unplaced=True)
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
        short = meet(keys.shape, _KEY, self._values.normal.budget)
        return self._values.scalars.bare(short, hint, keys.language & self._keys) if short else NEVER

    def _value(self, schema: Schema, read_as: Kinds, hint: str, key: str) -> Recursive[Expr]:
        """All that follows the key."""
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
        quote, scalars = self._values.dialect.quotes[0], self._values.scalars
        value = self._rules.add(hint, (yield self._other_than_strings(shapes, read_as, hint)))
        strings = [shape for shape in shapes if isinstance(shape, String)]
        safe = self._safe_strings(read_as, shapes) if strings else ANYTHING
        quoted = [scalars.quoted(shape, hint, safe) for shape in strings]
        return alt(*quoted, value, seq(quote.open, value, quote.close))

    def _safe_strings(self, read_as: Kinds, shapes: Shapes) -> Dfa:
        others = sum(kind_of(text) != "string" for text in read_as.constants)
        self._values.normal.budget.spend(len(shapes) * others // 8)
        return safe_strings(read_as, shapes)

    def _other_than_strings(self, shapes: Shapes, read_as: Kinds, hint: str) -> Recursive[Expr]:
        options = []
        for shape in shapes:
            if not isinstance(shape, String) and is_readable(shape, read_as):
                options.append((yield self._values.option(shape, shapes, hint)))
        return alt(*options)

    def _raw(
        self, raw: RawValue, end: Dfa | None, shapes: Shapes, read_as: Kinds, hint: str
    ) -> Recursive[Expr]:
        """Unless its spelling tells whether a value is a string, a parser goes by `read_as`."""
        tells = self._style.raw and ("string" not in raw.kinds or len(raw.kinds) == 1)
        own = tuple(fit for shape in shapes if (fit := self._of_kinds(shape, raw.kinds)))
        others = yield self._other_than_strings(own, EVERYTHING if tells else read_as, hint)
        strings = [shape for shape in own if isinstance(shape, String)]
        safe = self._safe_strings(read_as, shapes) if strings and not tells else ANYTHING
        written = [raw_string(self._values, raw, end, shape, safe, hint) for shape in strings]
        return seq(raw.before, alt(*written, seq(others, raw.after)))

    def _of_kinds(self, shape: Shape, kinds: tuple[str, ...]) -> Shape | None:
        if isinstance(shape, Number) and "number" not in kinds and "integer" in kinds:
            return meet(shape, INTEGER, self._values.normal.budget)
        return shape if type(shape).__name__.lower() in kinds else None


def _raw_values_of(style: Arguments) -> tuple[RawValue, ...]:
    if not style.raw:
        return ()
    if style.before_string is None:
        return (RawValue(KINDS, style.before_value, style.after_value),)
    strings = RawValue(KINDS[:1], style.before_string, style.after_value)
    return strings, RawValue(KINDS[1:], style.before_value, style.after_value)
