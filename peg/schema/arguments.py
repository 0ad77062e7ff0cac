"""The outermost object as a list of arguments, without braces."""

from attrs import evolve

from peg import limits
from peg.automata import ANYTHING, Dfa, containing, from_texts, through_first
from peg.base.expressions import EMPTY, NEVER, Expr, alt, optional, seq
from peg.base.recursion import Recursive
from peg.dialect import Arguments
from peg.gbnf.from_automaton import rules_from
from peg.schema.intersection import meet
from peg.schema.keys import OtherKeys, bare_key_except, bare_keys
from peg.schema.kinds import ArgumentTypes, Kinds
from peg.schema.misreading import is_readable, safe_strings
from peg.schema.scalars import unwritable
from peg.schema.shapes import UNLIMITED, Object, Shapes, String
from peg.schema.strings import string_literal
from peg.schema.terms import Schema
from peg.schema.values import Values

_KEY = String(min=1, max=limits.NAME_LENGTH)


class ArgumentList:
    """The `Syntax` of arguments. `types` tells how a parser will read them."""

    def __init__(self, values: Values, style: Arguments, types: ArgumentTypes) -> None:
        self._values = values
        self._rules = values.rules
        self._style = style
        self._types = types
        self._keys = bare_keys(style.not_in_key)
        self._closer = style.after_value.strip() or style.after_value
        self.separator = seq(style.separator)

    def write(self, schema: Schema) -> Recursive[Expr]:
        values, options = self._values, []
        for shape in values.normal.shapes(schema, (UNLIMITED["object"],)):
            assert isinstance(shape, Object)
            for layout in values.layouts.of(shape):
                members = yield values.members(layout, self, values.name)
                some = members.in_order() if values.dialect.sorted_keys else members.in_any_order()
                options.append(optional(some) if members.may_be_none else some)
        return EMPTY if (written := alt(*options)) == EMPTY else self._rules.add(values.name, written)

    def named(self, key: str, schema: Schema, owner: Object) -> Recursive[Expr]:
        hint = f"{self._values.name}-{key}"
        value = yield self._value(schema, self._types.declared.get(key, self._types.other), hint)
        if value != NEVER and not (_KEY.fits(len(key)) and self._keys.accepts(key)):
            raise unwritable(key, owner)
        return self._rules.add(f"{hint}-argument", seq(self._style.before_key, key, value))

    def other(self, keys: OtherKeys, schema: Schema, hint: str) -> Recursive[Expr]:
        if (value := (yield self._value(schema, self._types.other, f"{hint}-value"))) == NEVER:
            return NEVER
        keys = evolve(keys, besides=(*keys.besides, *self._types.declared))
        return seq(self._style.before_key, self._other_key(keys, f"{hint}-key"), value)

    def _other_key(self, keys: OtherKeys, hint: str) -> Expr:
        self._values.normal.budget.spend(10 * sum(map(len, keys.besides)))
        if keys.are_unlimited:
            return bare_key_except(self._rules, keys.besides, self._style.not_in_key, hint)
        short = meet(keys.shape, _KEY, self._values.normal.budget)
        return self._values.scalars.bare(short, hint, keys.language & self._keys) if short else NEVER

    def _value(self, schema: Schema, read_as: Kinds, hint: str) -> Recursive[Expr]:
        """All that follows the key."""
        style = self._style
        if not style.raw and not style.quoted:
            return seq(style.before_value, (yield self._values.value(schema, hint)), style.after_value)
        shapes = self._values.normal.shapes(schema)
        self._values.normal.budget.spend(len(shapes) * len(read_as.values) // 8)
        is_marked, options = style.before_string is not None, []
        for shape in shapes:
            if not isinstance(shape, String) and (is_marked or is_readable(shape, read_as)):
                options.append((yield self._values.shape(shape, hint)))
        value = self._rules.add(hint, alt(*options)) if style.quoted else alt(*options)
        if style.quoted:
            quote = self._values.dialect.quotes[0]
            value = alt(value, seq(quote.open, value, quote.close))
        strings, others = self._strings(shapes, read_as, hint), seq(value, style.after_value)
        if style.before_string is None:
            return seq(style.before_value, alt(strings, others))
        return alt(seq(style.before_string, strings), seq(style.before_value, others))

    def _strings(self, shapes: Shapes, read_as: Kinds, hint: str) -> Expr:
        """With `after_value`."""
        strings = [shape for shape in shapes if isinstance(shape, String)]
        is_marked = self._style.before_string is not None
        safe = safe_strings(read_as, shapes) if strings and not is_marked else ANYTHING
        self._values.warn(*(message for shape in strings for message in shape.gaps))
        if self._style.raw:
            return alt(*(self._raw(shape, safe, hint) for shape in strings))
        quoted = alt(*(self._values.scalars.quoted(shape, hint, safe) for shape in strings))
        return seq(quoted, self._style.after_value)

    def _raw(self, shape: String, safe: Dfa, hint: str) -> Expr:
        after = self._style.after_value
        if shape.values is not None:
            texts = (self._raw_literal(value, shape) for value in shape.values if safe.accepts(value))
            return seq(alt(*texts), after)
        closer = from_texts([self._closer])
        if safe == ANYTHING and shape.is_unlimited:
            padding = after[after.index(self._closer) + len(self._closer) :]
            return seq(rules_from(self._rules, through_first(closer), "ac"), padding)
        return seq(self._values.scalars.bare(shape, hint, safe - containing(closer)), after)

    def _raw_literal(self, text: str, owner: String) -> Expr:
        self._values.normal.budget.spend(2 + len(text) // 2)
        if self._closer in text or (written := string_literal(text, None)) == NEVER:
            raise unwritable(text, owner)
        return written
