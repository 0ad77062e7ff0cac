"""Arguments in tags, whose strings have no quotes or escapes."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from attrs import evolve

from chat_formats.combinators.analysis import walk, written
from chat_formats.combinators.argument_list import Listing, fixed
from chat_formats.combinators.arguments import ArgumentBuilder
from chat_formats.combinators.markers import Marker, all_but, blanks
from chat_formats.combinators.values import Values
from chat_formats.notes import NoteKind
from peg import Parser, limits
from peg.builder import Part
from peg.definition import nodes as n
from peg.dialect import JSON, KEY, KINDS, Dialect, RawValue
from peg.errors import DefinitionError

Wrapping = tuple[Iterable[str], Part, Part]


class _Spelling(NamedTuple):
    """The markers around the values of some JSON types."""

    kinds: tuple[str, ...]
    before: Marker
    after: Marker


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
        spellings = _spellings(self, listed, wrappings)
        dialect = evolve(dialect, arguments=evolve(listed.style, item=item))
        tags = _Tags(self, listed, spellings, self.values(dialect), item)
        read, raw_values, first = tags.read(), [], tags.first
        for spelling in spellings:
            until = ""  # Mere whitespace is no marker, and one with the key would need an automaton for each.
            if spelling.after and "string" in spelling.kinds and KEY not in spelling.after.text:
                until = f"value-end-{sum(name.startswith('value-end-') for name in self._rules) + 1}"
                read |= self.grammar_only(self.rule(until, spelling.after.core + tags.onward))
            raw_values.append(tags.written(spelling, until))
        if self.mends:
            read, first = self._json_for_tags() | read, first | self.mend("{")
        return self._arguments(read, first | listed.end, dialect, raw_values) + listed.closing

    def _json_for_tags(self) -> Parser:
        as_json = self.offered() + self.tool_args(self.values(JSON).object)
        return self.mend(blanks(self) + as_json + blanks(self), NoteKind.MENDED_SHAPE)


class _Tags:
    """One list of tag arguments: how it is read, and what a grammar must know to write its values."""

    def __init__(
        self,
        p: ArgumentBuilder,
        listed: Listing,
        spellings: list[_Spelling],
        values: Values,
        item: str | None,
    ) -> None:
        self._p = p
        self._listed = listed
        self._spellings = spellings
        self._values = values
        self._item = item
        self._slips = listed.other_markers() if p.mends else []
        self._before_value = p.choice(*(spelling.before.core for spelling in spellings))
        self._word = all_but(p, listed.not_in_key + "'\"/ \t\r\n", 1, limits.NAME_LENGTH)
        sound = listed.first([spelling.before for spelling in spellings])
        declared = p._key(self._word) + p._has("declared")
        self.first = p.choice(sound, *(p.mend(before + declared + after) for before, after in self._slips))
        """Enough of an argument to know that it is one."""
        self.onward = p.pad() + p.choice(listed.between.spaced + self.first, listed.end, p.end())
        """What shows that a closer has ended its value."""

    def read(self) -> Parser:
        p, listed = self._p, self._listed
        value = p.choice(*(p.pad() + each.before.core + self._value(each) for each in self._spellings))
        if self._item:
            nested = p.tool_arg_value(p.as_nothing(self._elements(self._item)))
            closer = p.pad() + listed.with_key(listed.after_value)
            value = p.pad() + listed.before_value.core + nested + closer | value
        slipped = self._slipped_argument() if self._slips else p.choice()
        return listed.all(self._values.bare_key(listed.not_in_key), value, slipped)

    def written(self, spelling: _Spelling, until: str) -> RawValue:
        listed, (kinds, before, after) = self._listed, spelling
        never = listed.markers if self._slips and after.text == listed.style.after_value else ()
        if self._item:
            # Whitespace may stand between its tokens and texts, even where they are one marker.
            pieces = (
                part for part in walk(listed.before_key.whole) if isinstance(part.node, n.Token | n.Literal)
            )
            never += (" ".join(map(written, pieces)).strip(),)
        not_first = _diverging(before.text, [other.before.text for other in self._spellings])
        return RawValue(kinds, before.text, after.text, not_first, never, until)

    def _slipped_argument(self) -> Parser:
        """One whose key is declared, and stands between other markers than its own."""
        p, listed = self._p, self._listed
        declared = p.tool_arg_name(p._key(self._word)) + p._has("declared")
        key = p._key(self._values.bare_key(listed.not_in_key)) + p._has("declared")
        sound = listed.before_key.spaced + key + p.pad() + self._before_value
        slipped = p.mend(p.choice(*(before + declared + after for before, after in self._slips)))
        value = self._value(_Spelling(KINDS, listed.before_value, listed.after_value))
        return p.negate(sound) + slipped + value

    def _value(self, spelling: _Spelling) -> Parser:
        """A value and its closer. If its padding is CRLF before it, so it is after it."""
        p, leading, trailing = self._p, spelling.before.after, spelling.after.before
        value = self._closed_value(spelling, trailing)
        if leading:
            value = p.optional(leading) + value
        if leading == "\n" and trailing.startswith("\n"):
            value = "\r\n" + p.cut() + self._closed_value(spelling, "\r" + trailing) | value
        return p.cut() + value

    def _closed_value(self, spelling: _Spelling, padding: str) -> Parser:
        p, values, onward, (kinds, _, after) = self._p, self._values, self.onward, spelling
        # Where only whitespace ends the value, it cannot be left out.
        close = self._listed.with_key(after) if after else p.literal(after.text[0]) | p.peek(p.end())
        closed = p.optional(padding) + close if padding else close
        lost = self._listed.lost_closer(after, padding, self._before_value)
        text = p.until_certain(closed + onward | lost)
        if after:  # One that is cut off must get no closing quote.
            text += p.negate(p.end())
        sound = closed + p.peek(onward) if p.mends else closed
        string = p.tool_arg_string(text) + (sound | lost)
        if kinds == ("string",):
            return string
        ending = (blanks(p) if after else p.eps()) + (close + p.peek(onward) | lost)
        if "string" not in kinds:
            return (
                blanks(p) + p.tool_arg_value(values.json_string | values.other_than_string) + ending | string
            )
        typed = blanks(p) + p.tool_arg_value(p._typed(values)) + ending
        return p._has("typed") + (p.undecided(typed, "", text, sound | lost) | typed) | string

    def _elements(self, item: str) -> Parser:
        """An object or an array whose parts are written as arguments."""
        p, listed, values = self._p, self._listed, self._values
        name, gap, closer = f"{values.name}-elements", p.pad(), listed.with_key(listed.after_value)
        inward, text = p._key(p.eps()), p.until_certain(listed.before_key.core | closer)
        typed = blanks(p) + p.tool_arg_value(p._typed(values))
        string = p.tool_arg_string(text + p.negate(p.end()))
        either = p.undecided(typed + gap + closer, "", text, closer)
        value = p.cut() + p.choice(p.ref(name) + gap + closer, either, typed + gap + closer, string + closer)

        def several(key: Parser) -> Parser:
            element = gap + listed.before_key.spaced + key + listed.before_value.core + value
            return p._scope(inward + p._scope(element + p.zero_or_more(p.inserted(",") + element)))

        key = p.tool_arg_string(p._key(values.bare_key(listed.not_in_key))) + p.inserted(":")
        is_empty = p.negate(p._has("string")) + p.peek(gap + closer)
        array = p._has("array") + p.as_array(p.as_nothing(several(item + inward) | is_empty))
        members = p._has("object") + p.inserted("{") + (several(key) | is_empty) + p.inserted("}")
        null = p._has("null") + p.as_constant(None, is_empty)  # An empty object may lack required keys.
        return p.rule(name, p.choice(p.undecided(gap + closer, "", p.eps(), ""), array, null, members))


def _spellings(p: ArgumentBuilder, listed: Listing, wrappings: Iterable[Wrapping]) -> list[_Spelling]:
    """The longest opener comes first, since a shorter one may be its beginning."""
    spellings = [_spelling(p, wrapping) for wrapping in wrappings]
    taken = {kind for spelling in spellings for kind in spelling.kinds}
    if left := tuple(kind for kind in KINDS if kind not in taken):
        spellings.insert(0, _Spelling(left, listed.before_value, listed.after_value))
    if not all(spelling.after.text for spelling in spellings):
        raise DefinitionError("tag arguments need an after_value, which ends a raw string")
    return sorted(spellings, key=lambda spelling: -len(spelling.before.text))


def _spelling(p: ArgumentBuilder, given: Wrapping) -> _Spelling:
    match given:
        case kinds, before, after:
            if set(kinds := (kinds,) if isinstance(kinds, str) else tuple(kinds)) <= set(KINDS):
                return _Spelling(kinds, fixed(p, before), fixed(p, after))
    raise DefinitionError(f"a wrapping must be JSON types, before_value and after_value, not {given!r}")


def _diverging(text: str, others: list[str]) -> str:
    """A string must not begin as a longer wrapping goes on, or the parser would take it for that one."""
    return "".join(other[len(text) :][:1] for other in others if other.startswith(text))
