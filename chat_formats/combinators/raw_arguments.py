"""Arguments in tags, whose strings have no quotes or escapes."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from attrs import evolve

from chat_formats.combinators.arguments import ArgumentBuilder
from chat_formats.combinators.listing import Listing, fixed
from chat_formats.combinators.markers import Marker, all_but, blanks, written
from chat_formats.combinators.values import Values
from chat_formats.notes import NoteKind
from peg import Parser
from peg.builder import Part
from peg.dialect import JSON, KEY, KINDS, Dialect, RawValue
from peg.errors import DefinitionError

Wrapping = tuple[Iterable[str], Part, Part]
_Spelling = tuple[tuple[str, ...], Marker, Marker]


class RawArgumentBuilder(ArgumentBuilder):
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
        slipped = self._slipped_key(listed, values, spelled, slips)
        slipped += self._raw_value(listed, values, onward, KINDS, listed.before_value, listed.after_value)
        read = listed.all(values.bare_key(listed.not_in_key), value, slipped if slips else self.choice())
        raw_values = []
        for kinds, before, after in spelled:
            never = listed.markers if slips and after.text == listed.style.after_value else ()
            if item:
                never += (" ".join(map(written, listed.before_key.items)),)
            not_first = _diverging(before.text, [other.text for _, other, _ in spelled])
            until = ""  # Mere whitespace is no marker, and one with the key would need an automaton for each.
            if after and "string" in kinds and KEY not in after.text:
                until = f"value-end-{sum(name.startswith('value-end-') for name in self._rules) + 1}"
                read |= self.grammar_only(self.rule(until, after.core + onward))
            raw_values.append(RawValue(kinds, before.text, after.text, not_first, never, until))
        if self.mends:
            as_json = self.offered() + self.peek("{") + self.cut() + self.tool_args(self.values(JSON).object)
            read = self.mend(blanks(self) + as_json + blanks(self), NoteKind.MENDED_SHAPE) | read
            first |= self.mend("{")
        return self._arguments(read, first | listed.end, dialect, raw_values) + listed.closing

    def _slipped_key(
        self, listed: Listing, values: Values, spelled: list[_Spelling], slips: list[tuple[Parser, Parser]]
    ) -> Parser:
        """A declared key between other markers than its own."""
        word = all_but(self, listed.not_in_key + "'\"/ \t\r\n")
        declared = self.tool_arg_name(self._key(word)) + self._has("declared")
        key = self._key(values.bare_key(listed.not_in_key)) + self._has("declared")
        sound = listed.before_key.spaced + key + self.pad() + self.choice(*(b.core for _, b, _ in spelled))
        return self.negate(sound) + self.mend(self.choice(*(a + declared + b for a, b in slips)))

    def _wrapping(self, given: Wrapping) -> _Spelling:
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


def _diverging(text: str, others: list[str]) -> str:
    """A string must not begin as a longer wrapping goes on, or the parser would take it for that one."""
    return "".join(other[len(text) :][:1] for other in others if other.startswith(text))
