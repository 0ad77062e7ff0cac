"""Reads a value in JSON, in Python's spelling or in a model's own, with tags that turn it into JSON text.

Text that is JSON already passes through unchanged. The rest is wrapped in the builder's `as_*` tags, so that
`{'on': True}` arrives as `{"on": true}`. The grammar does not use these rules: it is made from the schema.
"""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING

from chat_formats.combinators.lookups import has_label, inside, look_up
from chat_formats.combinators.primitives import all_but, blanks
from chat_formats.combinators.repairs import json_syntax as repairs
from chat_formats.combinators.repairs import optionally
from chat_formats.combinators.strings import Strings
from chat_formats.combinators.surroundings import CALL_FINISHED
from peg import Parser
from peg.builder import Part
from peg.definition import nodes as n
from peg.dialect import NOT_IN_BARE_KEY, PYTHON, Dialect
from peg.errors import DefinitionError
from peg.schema.typing.labels import SchemaLabel

if TYPE_CHECKING:
    from chat_formats.combinators.builder import ChatBuilder


def values_in(p: ChatBuilder, dialect: Dialect) -> Values:
    """The parsers for a dialect's values. They define rules, so each builder makes them only once."""
    if not isinstance(dialect, Dialect):
        raise DefinitionError(f"expected a Dialect, not {type(dialect).__name__}")
    known = p.values_by_dialect
    if dialect not in known:
        known[dialect] = Values(p, dialect, f"any-value-{len(known) + 1}" if known else "any-value")
    return known[dialect]


class Values:
    """The parsers for each kind of value in one dialect. `value` reads any of them, as the rule `name`."""

    def __init__(self, p: ChatBuilder, dialect: Dialect, name: str) -> None:
        self._p = p
        self._dialect = dialect
        self._space = blanks(p) + optionally(p, repairs.comments(p))
        self.name = name
        self.strings = Strings(p, dialect, f"{name}-string")
        self.value = p.ref(name)
        self.other_than_string = p.choice(self.outermost(self.object | self.array), self.number, self.word)
        p.rule(name, p.choice(self.strings.any, self.object, self.array, self.tuple, self._scalar))

    def outermost(self, container: Parser) -> Parser:
        """Marks an object or array that is inside no other, so that a fast JSON scanner may cross it."""
        return container if self.strings.raw_quotes else self._p.add(n.Json(container.index))

    def typed(self) -> Parser:
        """A value that is not a string, and has a type which the parameter under the cursor allows."""
        p = self._p
        by_label = {
            SchemaLabel.ENUM: inside(p, look_up(p, self.number) + has_label(p, SchemaLabel.LISTED)),
            # Without a schema, all that parses as JSON is JSON.
            SchemaLabel.ANYTHING: self.strings.double_quoted,
            SchemaLabel.OBJECT: self.outermost(self.object),
            SchemaLabel.ARRAY: self.outermost(self.array),
            SchemaLabel.TUPLE: self.tuple,
            SchemaLabel.NUMBER: self.number,
            SchemaLabel.INTEGER: self._integer,
            SchemaLabel.TRUE: self.constant(True),
            SchemaLabel.FALSE: self.constant(False),
            SchemaLabel.NULL: self.constant(None),
        }
        return p.choice(*(has_label(p, label) + value for label, value in by_label.items()))

    # Numbers and constants

    @cached_property
    def _scalar(self) -> Parser:
        return self._p.choice(repairs.leading_zero(self._p, SchemaLabel.MENDABLE), self.number, self.word)

    @cached_property
    def number(self) -> Parser:
        return self._p.json_number()

    @cached_property
    def _integer(self) -> Parser:
        """A whole number, which may be written as `3.0`."""
        p = self._p
        digits = "0" | p.chars("[1-9]", 1, 1) + p.chars("[0-9]", 0)
        return p.optional("-") + digits + p.optional("." + p.chars("[0]"))

    @cached_property
    def word(self) -> Parser:
        """`true`, `false` or `null`, in any of their spellings."""
        return self.constant(True) | self.constant(False) | self.constant(None)

    def constant(self, value: bool | None) -> Parser:
        """One of the three constants, as JSON, Python or the dialect spells it."""
        json_word = {True: "true", False: "false", None: "null"}[value]
        others = dict.fromkeys([*getattr(PYTHON, json_word), *getattr(self._dialect, json_word)])
        del others[json_word]
        return json_word | self._p.as_constant(value, self._p.choice(*others))

    # Objects and arrays

    @cached_property
    def object(self) -> Parser:
        p = self._p
        member = self.key + self._space + self.member_value
        members = self._items(member, "}", separator="," | repairs.missing_comma(p, self.key))
        closer = "}" | repairs.missing_bracket(p, "}", outer="]")
        return p.rule(f"{self.name}-object", p.sequence("{", members, closer))

    @cached_property
    def array(self) -> Parser:
        p = self._p
        items = self._items(self._value_before(p.chars(r"[,\]}]", 1, 1)), "]")
        closer = "]" | repairs.missing_bracket(p, "]", outer="}")
        return p.rule(f"{self.name}-array", p.sequence("[", items, closer))

    @cached_property
    def tuple(self) -> Parser:
        """Python's `(1, 2)`, which becomes an array."""
        p = self._p
        return p.as_array(p.as_nothing("(") + self._items(self.value, ")") + p.as_nothing(")"))

    def _items(self, item: Parser, closer: str, separator: Part = ",") -> Parser:
        """All between two brackets. A last comma is dropped, which in JSON's own containers is a repair."""
        p, space = self._p, self._space
        end = closer | p.ref(CALL_FINISHED) if p.mends else closer
        last_comma = p.as_nothing("," + space) + p.peek(end)
        if self.strings.is_json and closer != ")":
            last_comma = repairs.trailing_comma(p, last_comma)
        return space + p.optional(
            item + space + p.zero_or_more(last_comma | separator + space + item + space)
        )

    def bare_key(self, excluded: str) -> Parser:
        """A key without quotes or any `excluded` character. It may hold spaces, but not at its ends."""
        word = all_but(self._p, excluded + " \t\r\n")
        return word + self._p.zero_or_more(self._p.chars(r"[ \t]") + word)

    @cached_property
    def key(self) -> Parser:
        """The key of an object's member, with its colon."""
        p = self._p
        bare = self.bare_key(NOT_IN_BARE_KEY) if self._dialect.bare_keys else self.number
        key = self.strings.any
        if not self.strings.is_json:
            key |= p.as_string(p.as_characters(bare))
        return (key | repairs.key_without_quotes(p)) + blanks(p) + ":"

    @cached_property
    def member_value(self) -> Parser:
        """The value of an object's member."""
        return self._value_before(repairs.after_member(self._p, self.key, self._space))

    def _value_before(self, end: Parser) -> Parser:
        """Any value inside a container. A mending parser tells by `end` which quote closes a string."""
        p, strings = self._p, self.strings
        if not p.mends or strings.raw_quotes:
            return self.value
        string = repairs.string_with_unescaped_quotes(p, strings, self._space, end)
        containers = p.ref(f"{self.name}-object"), p.ref(f"{self.name}-array")
        return p.choice(string, strings.single_quoted, *containers, self.tuple, self._scalar)

    @cached_property
    def encoded_object(self) -> Parser:
        r"""An object that is encoded as a JSON string, as in OpenAI's API: `"{\"days\": 3}"`, or `""`.

        The quotes around it and one level of backslashes are left out, which gives `{"days": 3}`.
        """
        p = self._p
        name = f"{self.name}-encoded"
        backslash = p.as_nothing("\\")
        space = p.zero_or_more(" " | p.as_nothing(p.chars(r"[\n\t\r]") | "\\" + p.chars("[ntr]", 1, 1)))
        escaped = p.chars("[bfnrt/]", 1, 1) | "u" + p.chars("[0-9a-fA-F]", 4, 4)
        character = p.choice(
            p.chars(r'[^"\\\x00-\x1f]'),
            backslash + "\\" + (backslash + p.chars(r'["\\/]', 1, 1) | escaped),
            "\\" + (escaped | "\\"),
            p.as_characters(p.chars(r"[\x00-\x1f]")),
        )
        string = p.rule(f"{name}-string", backslash + '"' + p.zero_or_more(character) + backslash + '"')

        def listed(item: Parser) -> Parser:
            return space + p.optional(item + space + p.zero_or_more("," + space + item + space))

        value = p.ref(name)
        members = p.rule(f"{name}-object", "{" + listed(string + space + ":" + space + value) + "}")
        p.rule(name, p.choice(string, members, "[" + listed(value) + "]", self.number, self.word))
        return p.as_nothing('"' + space) + p.optional(members) + p.as_nothing(space + '"')
