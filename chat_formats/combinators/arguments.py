"""A call's arguments: one JSON object, a tag for each, or `key=value`."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from attrs import evolve

from chat_formats.combinators.listing import Listing, fixed
from chat_formats.combinators.markers import Marker, all_but, blanks, has_node
from chat_formats.combinators.slips import quote
from chat_formats.combinators.tags import CERTAIN, CLOSER, LIKELY, TagBuilder
from chat_formats.combinators.values import Values
from chat_formats.notes import NoteKind
from peg import Parser, limits
from peg.builder import Part
from peg.definition import nodes as n
from peg.dialect import JSON, KINDS, NOT_IN_BARE_KEY, PYTHON, Dialect, RawValue
from peg.errors import DefinitionError

NOT_IN_NAME = ' <>[]{}()"`' + "".join(map(chr, range(0x20)))

Wrapping = tuple[Iterable[str], Part, Part]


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

    def json_arguments(self, dialect: Dialect = JSON, *, sorted: bool = False) -> Parser:
        """One object. A parser also takes it inside a string, as `null`, or left out before a closer.

        With `sorted`, the grammar has the outermost keys in that order.
        """
        values = self.values(dialect)
        read = self.tool_args(values.outer(values.object) | values.encoded_object) | values.constant(None)
        if self.mends:  # The object may have been closed early, or written in pieces.
            space = blanks(self)
            again = (
                self.peek("{" + space + ("}" | self._declared_key()))
                + self.cut()
                + self.tool_args(values.object)
            )
            more = space + self.offered() + (again | "," + space + self.flat_member())
            read += self.zero_or_more(self.mend(more, NoteKind.MENDED_SHAPE))
        read |= self.peek(self.ref(CLOSER))
        return self._arguments(read, self.literal("{"), dialect=dialect, sorts=sorted)

    def flat_member(self) -> Parser:
        values = self.values(JSON)
        member = self.inserted("{") + values.key + blanks(self) + values.member_value + self.inserted("}")
        return self.peek(self._declared_key()) + self.cut() + self.tool_args(member)

    def _declared_key(self) -> Parser:
        key = self._key(all_but(self, "\"'\\\n", 1, limits.NAME_LENGTH))
        return self._scope(quote(self) + key + quote(self) + self._has("declared")) + self.pad() + ":"

    def no_arguments(self) -> Parser:
        """Nothing. The grammar has it only for the tools that need no argument."""
        return self.lenient(parser=self.eps(), grammar=self._has("may-be-empty"))

    def tag_arguments(
        self,
        before_key: Part,
        before_value: Part,
        after_value: Part,
        *,
        end: Part | None = None,
        between: Part | None = None,
        wrappings: Iterable[Wrapping] = (),
        not_in_key: str = "<>",
        dialect: Dialect = JSON,
        sorted: bool = False,
        item: str | None = None,
    ) -> Parser:
        """Keys and values between markers, and then `end`. Strings are raw, so the schema types each value.

        Whitespace next to a value is padding, of which one is dropped. `wrappings` are other pairs of
        `before_value` and `after_value`, each after the JSON types that it is for; the first pair keeps the
        other types. `{key}` after a value stands for its key. With `item`, objects and arrays are written as
        arguments too, at any depth, and that is the key of an array's items.
        """
        listed = Listing(self, before_key, before_value, after_value, between, end, not_in_key, raw=True)
        others = [*map(self._wrapping, wrappings)]
        taken = {kind for kinds, _, _ in others for kind in kinds}
        own = tuple(kind for kind in KINDS if kind not in taken)
        spelled = [*[(own, listed.before_value, listed.after_value)] * bool(own), *others]
        spelled.sort(key=lambda wrapping: -len(wrapping[1].text))
        if not all(after.text for _, _, after in spelled):
            raise DefinitionError("tag arguments need an after_value, which ends a raw string")
        dialect = evolve(dialect, arguments=evolve(listed.style, item=item))
        values, first = self.values(dialect), listed.first([before for _, before, _ in spelled])
        slips = listed.other_markers() if self.mends else []
        first = self.choice(first, *(self.mend(before) for before, _ in slips))
        onward = self.pad() + self.choice(listed.between.spaced + first, listed.end, self.end())
        value = self.choice(
            *(
                self.pad() + wrapping[1].core + self._raw_value(listed, values, onward, *wrapping)
                for wrapping in spelled
            )
        )
        if item:
            nested = self.tool_arg_value(self.as_nothing(self._elements(listed, values, item)))
            closer = self.pad() + listed.with_key(listed.after_value)
            value = self.pad() + listed.before_value.core + nested + closer | value
        raw_values = tuple(
            RawValue(kinds, before.text, after.text, _diverging(before.text, [w[1].text for w in spelled]))
            for kinds, before, after in spelled
        )
        key, slipped = values.bare_key(listed.not_in_key), self.choice()
        if slips:
            word = all_but(self, listed.not_in_key + "'\"/ \t\r\n")
            declared = self.tool_arg_name(self._key(word)) + self._has("declared")
            sound = listed.before_key.spaced + self._key(key) + self._has("declared") + self.pad()
            sound += self.choice(*(before.core for _, before, _ in spelled))
            opening = self.negate(sound) + self.mend(self.choice(*(a + declared + b for a, b in slips)))
            slipped = opening + self._raw_value(
                listed, values, onward, KINDS, listed.before_value, listed.after_value
            )
            raw_values = tuple(
                evolve(raw, never=listed.markers) if raw.after == listed.style.after_value else raw
                for raw in raw_values
            )
        if item:
            raw_values = tuple(evolve(raw, never=(listed.style.before_key,)) for raw in raw_values)
        read = listed.all(key, value, slipped)
        if self.mends:
            as_json = self.offered() + self.peek("{") + self.cut() + self.tool_args(self.values(JSON).object)
            read = self.mend(blanks(self) + as_json + blanks(self), NoteKind.MENDED_SHAPE) | read
            first |= self.mend("{")
        fields = {"dialect": dialect, "sorts": sorted, "raw_values": raw_values}
        return self._arguments(read, first | listed.end, **fields) + listed.closing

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
        sorted: bool = False,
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
        likely, certain = (close + (separator + first | last + self.ref(name)) for name in (LIKELY, CERTAIN))
        options = values.unescaped(gap + likely, gap + certain)
        if quoted:
            inner = self.negate(self._has("anything")) + self._typed(values)
            marks = (map(self.as_nothing, pair) for pair in values.marks)
            options[:0] = [open + inner + close + self.peek(gap + likely) for open, close in marks]
        options.append(self._typed(values) + self.peek(gap + likely) if bare else values.value)
        value, raw_values = blanks(self) + self.tool_arg_value(self.choice(*options)), []
        if bare:
            # Where the schema names the keys, any other word before `=` is part of the string.
            known = close + (separator + listed.declared_first() | last + self.ref(LIKELY))
            value |= (
                self._has("declared")
                + self.cut()
                + self.tool_arg_string(self.until_certain(known))
                + self.peek(known)
            )
            value |= self.tool_arg_string(self.until(likely)) + self.peek(likely)
            texts = listed.style.before_value, listed.style.after_value
            never = listed.style.before_key or texts[0], *([listed.end_text] if bare is True else bare)
            raw_values.append(RawValue(("string",), *texts, "'\"", tuple(filter(str.strip, never))))
        value, slipped = self.sequence(self.cut(), value, gap, close), self.choice()
        key = values.string | values.bare_key(listed.not_in_key)
        if self.mends and not listed.before_key:
            declared = self.tool_arg_name(self._key(self.chars(r"[\w.-]"))) + self._has("declared") + gap
            slipped = (
                self.mend(declared + self.negate(listed.before_value.core) + self.chars("[=:]", 1, 1)) + value
            )
        read = listed.all(key, gap + listed.before_value.core + value, slipped)
        fields = {"dialect": dialect, "sorts": sorted, "raw_values": tuple(raw_values)}
        return self._arguments(read, first | listed.end, **fields) + listed.closing

    def is_object(self, arguments: Parser) -> bool:
        return isinstance(node := arguments.node, n.Schema) and not node.dialect.arguments

    def values(self, dialect: Dialect) -> Values:
        if not isinstance(dialect, Dialect):
            raise DefinitionError(f"expected a Dialect, not {type(dialect).__name__}")
        if dialect not in self._dialects:
            number = f"-{len(self._dialects) + 1}" if self._dialects else ""
            self._dialects[dialect] = Values(self, dialect, f"any-value{number}")
        return self._dialects[dialect]

    def _wrapping(self, given: Wrapping) -> tuple[tuple[str, ...], Marker, Marker]:
        match given:
            case kinds, before, after:
                if set(kinds := (kinds,) if isinstance(kinds, str) else tuple(kinds)) <= set(KINDS):
                    return kinds, fixed(self, before), fixed(self, after)
        raise DefinitionError(f"a wrapping must be JSON types, before_value and after_value, not {given!r}")

    def _raw_value(
        self,
        listed: Listing,
        values: Values,
        onward: Parser,
        kinds: Sequence[str],
        before: Marker,
        after: Marker,
    ) -> Parser:
        """A value and its closer. If its padding is CRLF before it, so it is after it."""
        typed = self._has("typed") + blanks(self) + self.tool_arg_value(self._typed(values))
        if "string" not in kinds:
            typed = blanks(self) + self.tool_arg_value(values.json_string | values.other_than_string)

        # Where only whitespace ends the value, it cannot be left out.
        close = listed.with_key(after) if after else self.literal(after.text[0]) | self.peek(self.end())

        def padded(padding: str) -> Parser:
            closed = self.optional(padding) + close if padding else close
            lost = listed.lost_closer(after, padding)
            text = self.until_certain(closed + onward | lost)
            if after:  # One that is cut off must get no closing quote.
                text += self.negate(self.end())
            sound = closed + self.peek(onward) if self.mends else closed
            string = self.tool_arg_string(text) + (sound | lost)
            whole = typed + (blanks(self) if after else self.eps()) + (close + self.peek(onward) | lost)
            return string if kinds == ("string",) else whole | string

        value = self.optional(before.after) + padded(after.before) if before.after else padded(after.before)
        if before.after == "\n" and after.before.startswith("\n"):
            value = "\r\n" + self.cut() + padded("\r" + after.before) | value
        return self.cut() + value

    def _elements(self, listed: Listing, values: Values, item: str) -> Parser:
        """An object or an array whose parts are written as arguments."""
        name, gap, closer = f"{values.name}-elements", self.pad(), listed.with_key(listed.after_value)
        inward, text = self._key(self.eps()), self.until_certain(listed.before_key.core | closer)
        typed = blanks(self) + self.tool_arg_value(self._typed(values))
        string = self.tool_arg_string(text + self.negate(self.end()))
        value = self.cut() + ((self.ref(name) | typed) + gap + closer | string + closer)

        def several(key: Parser) -> Parser:
            element = gap + listed.before_key.spaced + key + listed.before_value.core + value
            return self._scope(
                inward + self._scope(element + self.zero_or_more(self.inserted(",") + element))
            )

        key = self.tool_arg_string(self._key(values.bare_key(listed.not_in_key))) + self.inserted(":")
        is_empty = self.negate(self._has("string")) + self.peek(gap + closer)
        array = self._has("array") + self.as_array(self.as_nothing(several(item + inward) | is_empty))
        members = self._has("object") + self.inserted("{") + (several(key) | is_empty) + self.inserted("}")
        return self.rule(name, array | members | self._has("null") + self.as_constant(None, is_empty))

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

    def _arguments(self, read: Parser, beginning: Parser, **fields: object) -> Parser:
        scoped = self._scope(read).index
        parser = self.add(n.Schema(scoped, "value", "{}", from_table=True, **fields))  # type: ignore[arg-type]
        self._beginnings[parser.index] = beginning
        return parser


def _diverging(text: str, others: list[str]) -> str:
    """A string must not begin as a longer wrapping goes on, or the parser would take it for that one."""
    return "".join(other[len(text) :][:1] for other in others if other.startswith(text))
