"""A call's name, and its arguments as one JSON object or as `key=value`."""

from __future__ import annotations

from collections.abc import Iterable

from attrs import evolve

from chat_formats.combinators.analysis import has_node
from chat_formats.combinators.argument_list import Listing
from chat_formats.combinators.markers import Marker, all_but, blanks
from chat_formats.combinators.slips import quote
from chat_formats.combinators.tags import CERTAIN, CLOSER, ENVELOPE, LIKELY, TagBuilder
from chat_formats.combinators.values import Values
from chat_formats.notes import NoteKind
from peg import Parser, limits
from peg.builder import Part
from peg.definition import nodes as n
from peg.dialect import JSON, NOT_IN_BARE_KEY, PYTHON, Dialect, RawValue
from peg.errors import DefinitionError

NOT_IN_NAME = ' <>[]{}()"`' + "".join(map(chr, range(0x20)))


class ArgumentBuilder(TagBuilder):
    def __init__(self, mends: bool = False) -> None:
        super().__init__(mends)
        self._dialects: dict[Dialect, Values] = {}
        self._beginnings: dict[int, Parser] = {}  # Enough of some arguments to know them, by their index.

    def marker(self, *parts: Part) -> Parser:
        """Written as it is, and read with any whitespace around its words and tokens. It counts as one."""
        marker = Marker(self, self.sequence(*parts))
        core = self.atomic(marker.core) if len(marker.items) > 1 else marker.core
        before, after = (self.pad(text) if text else self.eps() for text in (marker.before, marker.after))
        return before + core + after

    def name(self, not_in: str = "") -> Parser:
        """Reads any name without spaces, brackets, `"` or one of `not_in`. Writes an allowed tool's."""
        if not isinstance(not_in, str):
            raise DefinitionError(f"not_in must be a str of characters, not {type(not_in).__name__}")
        name = self.tool_name(self._key(all_but(self, NOT_IN_NAME + not_in, 1, limits.NAME_LENGTH)))
        marks = self.chars("[\"'`]", 1, 1)
        return name | self.mend(marks + name + marks + self.offered(), NoteKind.MENDED_NAME)

    def name_again(self) -> Parser:
        """Where a call has the name twice, the one that does not count."""
        return self.lenient(
            parser=all_but(self, NOT_IN_NAME, 1, limits.NAME_LENGTH), grammar=self._key(self.eps())
        )

    def value(self, schema: object = True, dialect: Dialect = JSON) -> Parser:
        """Reads any value as JSON text, also in Python's spelling, and writes one that satisfies `schema`."""
        return self.schema(self.values(dialect).value, schema, dialect=dialect)

    def json_arguments(self, dialect: Dialect = JSON) -> Parser:
        """One object. A parser also takes it inside a string, as `null`, or left out before a closer."""
        values = self.values(dialect)
        read = self.tool_args(values.outer(values.object) | values.encoded_object) | values.constant(None)
        if self.mends:  # The object may have been closed early, or written in pieces.
            space = blanks(self)
            is_more = self.peek("{" + space + ("}" | self.declared_key()))
            again = is_more + self.tool_args(values.object)
            stray = self.negate(self.ref(ENVELOPE)) + self.flat_member()
            more = space + self.offered() + (again | "," + space + stray)
            read += self.zero_or_more(self.mend(more, NoteKind.MENDED_SHAPE))
        read |= self.peek(self.ref(CLOSER))
        return self._arguments(read, self.literal("{"), dialect)

    def flat_member(self) -> Parser:
        """An argument that stands outside the object of arguments, read as an object of its own."""
        values = self.values(JSON)
        member = self.inserted("{") + values.key + blanks(self) + values.member_value + self.inserted("}")
        return self.peek(self.declared_key()) + self.tool_args(member)

    def declared_key(self) -> Parser:
        """In quotes and with its colon, a key that the tool has."""
        return self._scope(self._quoted_key + self._has("declared")) + self.pad() + ":"

    @property
    def _quoted_key(self) -> Parser:
        return quote(self) + self._key_in_quotes + quote(self)

    @property
    def _key_in_quotes(self) -> Parser:
        """The name of a tool or an argument, without the quotes around it."""
        return self._key(all_but(self, "\"'\\\n", 1, limits.NAME_LENGTH))

    def no_arguments(self) -> Parser:
        """Nothing. The grammar has it only for the tools that need no argument."""
        return self.lenient(parser=self.eps(), grammar=self._has("may-be-empty"))

    def keyword_arguments(
        self,
        before_value: Part = "=",
        between: Part = ", ",
        *,
        end: Part | None = None,
        before_key: Part = "",
        after_value: Part = "",
        not_in_key: str = NOT_IN_BARE_KEY,
        dialect: Dialect = PYTHON,
        quoted: bool = False,
        bare: bool | Iterable[str] = False,
    ) -> Parser:
        """Bare keys with values in a dialect, and then `end`.

        With `quoted`, a value of any type may stand in quotes. With `bare`, a string may stand without them:
        the grammar then keeps `end` out of it, or the given texts. Either way, the schema types the values.
        """
        listed = Listing(self, before_key, before_value, after_value, between, end, not_in_key)
        dialect = evolve(dialect, arguments=evolve(listed.style, quoted=quoted))
        values, first, gap = self.values(dialect), listed.first([listed.before_value]), self.pad()
        close, separator = listed.after_value.spaced, listed.between.spaced
        last = (separator | self.eps()) + listed.end + gap

        def ending(following: Parser, after_call: str) -> Parser:
            return close + (separator + following | last + self.ref(after_call))

        likely, raw_values = ending(first, LIKELY), []
        ends = (gap + (end | listed.declared_first()) for end in (likely, ending(first, CERTAIN)))
        value = self._keyword_value(values, gap + likely, values.unescaped(*ends), quoted, bool(bare))
        if bare:
            value |= self._bare_string(ending(listed.declared_first(), LIKELY), likely)
            raw_values.append(_bare_spelling(listed, [listed.end_text] if bare is True else bare))
        value, slipped = self.sequence(self.cut(), value, gap, close), self.choice()
        key = values.string | values.bare_key(listed.not_in_key)
        if self.mends and not listed.before_key:
            slipped = self._key_with_other_sign(listed) + value
        read = listed.all(key, gap + listed.before_value.core + value, slipped)
        if self.mends and listed.end_text.strip() == ")":
            read = self.positional(values, gap + listed.end) + gap | read
        return self._arguments(read, first | listed.end, dialect, raw_values) + listed.closing

    def _keyword_value(
        self, values: Values, likely: Parser, strings: list[Parser], quoted: bool, has_bare_strings: bool
    ) -> Parser:
        """Any but a bare string. `likely` shows that it has ended."""
        options, either = [*strings], []
        if quoted:
            inner = self.negate(self._has("anything")) + self._typed(values)
            for open, close in values.marks:
                typed = self.as_nothing(open) + inner + self.as_nothing(close) + self.peek(likely)
                options.insert(0, typed)
                either.append(self.undecided(typed, open, self.until(close), close + self.peek(likely)))
        if not has_bare_strings:
            options.append(values.zero_led(self.offered()))
        options.append(self._typed(values) + self.peek(likely) if has_bare_strings else values.value)
        return blanks(self) + self.choice(*either, self.tool_arg_value(self.choice(*options)))

    def undecided(self, typed: Parser, before: Part, text: Parser, after: Part) -> Parser:
        """Raw `text` that also reads as `typed`, in a union. The other arguments will tell which it is."""
        return self._has("in-union") + self.peek(typed) + before + self.tag("tool_arg_either", text) + after

    def positional(self, values: Values, end: Parser) -> Parser:
        """To mend, a lone value before `end`: an object of declared keys, or the tool's only argument."""
        space = blanks(self)
        key = self.peek(self._quoted_key + self._has("declared")) + values.key
        member = key + space + values.value + space + self.optional("," + space)
        is_spread = self.peek("{" + space + self.zero_or_more(member) + "}")
        only = self._key(self.eps()) + self._has("declared")
        spread = self.optional("**") + is_spread + self.negate(only + self._has("object"))
        lone = self.negate(is_spread) + self.peek(only) + self.tag("only_key", "")
        given = spread + self.tool_args(values.object) | lone + self.tool_arg_value(values.value)
        ending = self.optional(self.pad() + ",") + self.peek(end)
        return self.mend(self.offered() + space + given + ending, NoteKind.MENDED_SHAPE)

    def _bare_string(self, before_declared: Parser, before_any: Parser) -> Parser:
        """Where the schema names the keys, any other word before `=` is part of the string."""
        known = self.tool_arg_string(self.until_certain(before_declared)) + self.peek(before_declared)
        other = self.tool_arg_string(self.until(before_any)) + self.peek(before_any)
        return self._has("declared") + self.cut() + known | other

    def _key_with_other_sign(self, listed: Listing) -> Parser:
        declared = self.tool_arg_name(self._key(self.chars(r"[\w.-]"))) + self._has("declared") + self.pad()
        return self.mend(declared + self.negate(listed.before_value.core) + self.chars("[=:]", 1, 1))

    def is_object(self, arguments: Parser) -> bool:
        return isinstance(node := arguments.node, n.Schema) and not node.dialect.arguments

    def values(self, dialect: Dialect) -> Values:
        if not isinstance(dialect, Dialect):
            raise DefinitionError(f"expected a Dialect, not {type(dialect).__name__}")
        if dialect not in self._dialects:
            number = f"-{len(self._dialects) + 1}" if self._dialects else ""
            self._dialects[dialect] = Values(self, dialect, f"any-value{number}")
        return self._dialects[dialect]

    def _typed(self, values: Values) -> Parser:
        """A value of a type that the schema allows besides strings."""
        by_label = {
            "enum": self._scope(self._key(values.number) + self._has("listed")),
            "anything": values.json_string,
            "object": values.outer(values.object),
            "array": values.outer(values.array),
            "tuple": values.tuple,
            "number": values.number,
            "integer": values.integer,
            "true": values.constant(True),
            "false": values.constant(False),
            "null": values.constant(None),
        }
        return self.choice(*(self._has(label) + value for label, value in by_label.items()))

    def until_certain(self, end: Parser) -> Parser:
        text = self.until(end)  # A search cannot ask the table, so it may only find the places to try.
        asks = has_node(end, n.Has)
        return text + self.zero_or_more(self.negate(end) + self.any() + text) if asks else text

    def _arguments(
        self, read: Parser, beginning: Parser, dialect: Dialect, raw_values: Iterable[RawValue] = ()
    ) -> Parser:
        node = n.Schema(self._scope(read).index, "value", "{}", dialect=dialect, from_table=True)
        parser = self.add(evolve(node, may_fail=True, raw_values=tuple(raw_values)))
        self._beginnings[parser.index] = beginning
        return parser


def _bare_spelling(listed: Listing, ends: Iterable[str]) -> RawValue:
    """A bare string begins with no quote, and holds nothing that could begin an argument or end them."""
    style = listed.style
    never = tuple(filter(str.strip, (style.before_key or style.before_value, *ends)))
    return RawValue(("string",), style.before_value, style.after_value, "'\"", never)
