"""Arguments in tags, such as `<parameter=city>Oslo</parameter>`, whose strings have no quotes or escapes.

Nothing in the text says whether `3` is a number or a string, so the tool's schema decides. And since a string
may hold its own closing tag, that tag ends it only if another argument or the end of the call follows.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple

from attrs import evolve

from chat_formats.combinators.analysis import walk, written
from chat_formats.combinators.argument_list import ArgumentList, fixed_marker
from chat_formats.combinators.calls import as_arguments
from chat_formats.combinators.lookups import has_label, inside, look_up, undecided_value, until_checked
from chat_formats.combinators.markers import Marker
from chat_formats.combinators.primitives import blanks, inserted
from chat_formats.combinators.repairs import argument_lists as repairs
from chat_formats.combinators.values import Values, values_in
from peg import Parser
from peg.builder import Part
from peg.definition import nodes as n
from peg.dialect import KEY, KINDS, Dialect, RawValue
from peg.errors import DefinitionError
from peg.schema.typing.labels import SchemaLabel

if TYPE_CHECKING:
    from chat_formats.combinators.builder import ChatBuilder

Wrapping = tuple[Iterable[str], Part, Part]


class _ValueMarkers(NamedTuple):
    """The markers around the values of some JSON types."""

    kinds: tuple[str, ...]
    before: Marker
    after: Marker


def tag_arguments(
    p: ChatBuilder, listed: ArgumentList, wrappings: Iterable[Wrapping], dialect: Dialect, item: str | None
) -> Parser:
    """The construct behind `ChatBuilder.tag_arguments`, which explains the parameters."""
    wrapped = _all_value_markers(p, listed, wrappings)
    dialect = evolve(dialect, arguments=evolve(listed.style, item=item))
    tags = _TagList(p, listed, wrapped, values_in(p, dialect), item)
    read, raw_values = tags.read(), []
    for markers in wrapped:
        # A rule tells the grammar where the parser ends a string, so that it may hold its closer elsewhere.
        # There is none for mere whitespace, nor for a closer with the key, which would need one for each key.
        end_rule = ""
        if markers.after and "string" in markers.kinds and KEY not in markers.after.text:
            end_rule = f"value-end-{sum(name.startswith('value-end-') for name in p._rules) + 1}"
            read |= p.grammar_only(p.rule(end_rule, markers.after.core + tags.after_argument))
        raw_values.append(tags.written(markers, end_rule))
    read = repairs.json_in_place_of_tags(p) | read
    start = tags.argument_start | repairs.start_of_json(p) | listed.end
    return as_arguments(p, read, start, dialect, raw_values) + listed.closing


class _TagList:
    """One list of tag arguments: how it is read, and what a grammar must know to write its values."""

    def __init__(
        self,
        p: ChatBuilder,
        listed: ArgumentList,
        wrapped: list[_ValueMarkers],
        values: Values,
        item: str | None,
    ) -> None:
        self._p = p
        self._listed = listed
        self._wrapped = wrapped
        self._values = values
        self._item = item
        self._mends_keys = p.mends and listed.has_distinct_opener
        self._before_value = p.choice(*(markers.before.core for markers in wrapped))
        start = listed.argument_start([markers.before for markers in wrapped])
        if self._mends_keys:
            start = p.choice(start, *repairs.starts_of_misspelt_keys(p, listed))
        self.argument_start = start
        self.after_argument = p.pad() + p.choice(listed.between.spaced + start, listed.end, p.end())
        """What must follow a closing tag for it to end a value."""

    def read(self) -> Parser:
        """All the arguments, as the parser reads them."""
        p, listed = self._p, self._listed
        key = self._values.bare_key(listed.not_in_key)
        after_key = p.choice(*(p.pad() + each.before.core + self._value(each) for each in self._wrapped))
        if self._item:
            nested = p.tool_arg_value(p.as_nothing(self._nested_value(self._item)))
            closer = p.pad() + listed.value_closer(listed.after_value)
            after_key = p.pad() + listed.before_value.core + nested + closer | after_key
        mended = p.choice()
        if self._mends_keys:
            declared_key = look_up(p, key) + has_label(p, SchemaLabel.DECLARED)
            sound = listed.before_key.spaced + declared_key + p.pad() + self._before_value
            value = self._value(_ValueMarkers(KINDS, listed.before_value, listed.after_value))
            mended = p.negate(sound) + repairs.misspelt_key_markers(p, listed) + value
        return listed.arguments(key, after_key, mended)

    def written(self, markers: _ValueMarkers, end_rule: str) -> RawValue:
        """How the grammar writes a value between these markers, so that the parser reads the same value."""
        listed, (kinds, before, after) = self._listed, markers
        never: tuple[str, ...] = ()
        if self._mends_keys and after.text == listed.style.after_value:
            never = repairs.texts_that_end_a_value(listed)
        if self._item:
            # A string must not hold a nested argument's opener, whatever whitespace is between its pieces.
            pieces = [x for x in walk(listed.before_key.whole) if isinstance(x.node, n.Token | n.Literal)]
            never += (" ".join(map(written, pieces)).strip(),)
        # A string after `">` must not begin with `<`, if `"><![CDATA[` is another opener.
        longer = [other.before.text for other in self._wrapped if other.before.text.startswith(before.text)]
        not_first = "".join(text.removeprefix(before.text)[:1] for text in longer)
        return RawValue(kinds, before.text, after.text, not_first, never, end_rule)

    def _value(self, markers: _ValueMarkers) -> Parser:
        """A value with its padding and its closer. If the padding before it is CRLF, so is that after it."""
        p, leading, trailing = self._p, markers.before.after, markers.after.before
        value = self._closed_value(markers, trailing)
        if leading:
            value = p.optional(leading) + value
        if leading == "\n" and trailing.startswith("\n"):
            value = "\r\n" + p.cut() + self._closed_value(markers, "\r" + trailing) | value
        return p.cut() + value

    def _closed_value(self, markers: _ValueMarkers, padding: str) -> Parser:
        """A value, the `padding` after it, and its closer. Text that fits no allowed type is a string."""
        p, values, (kinds, _, after) = self._p, self._values, markers
        # A closer of mere whitespace is read as its first character, and is optional only at the very end.
        closer = self._listed.value_closer(after) if after else p.literal(after.text[0]) | p.peek(p.end())
        padded_closer = p.optional(padding) + closer if padding else closer
        lost_closer = repairs.lost_closer(p, self._listed, after, padding, self._before_value)

        text = until_checked(p, padded_closer + self.after_argument | lost_closer)
        if after:  # A string that is cut off must fail here, so that it gets no closing quote.
            text += p.negate(p.end())
        sound_end = padded_closer + p.peek(self.after_argument) if p.mends else padded_closer
        string = p.tool_arg_string(text) + (sound_end | lost_closer)
        if kinds == ("string",):
            return string

        end = (blanks(p) if after else p.eps()) + (closer + p.peek(self.after_argument) | lost_closer)
        if "string" not in kinds:  # The markers say that it is JSON, whatever the schema allows.
            any_json = values.strings.double_quoted | values.other_than_string
            return blanks(p) + p.tool_arg_value(any_json) + end | string
        typed = blanks(p) + p.tool_arg_value(values.typed()) + end
        undecided = undecided_value(p, typed, "", text, sound_end | lost_closer)
        return has_label(p, SchemaLabel.TYPED) + (undecided | typed) | string

    def _nested_value(self, item: str) -> Parser:
        """An object or an array whose parts are tags too: `<lat>59.9</lat>`, or `<item>1</item>`."""
        p, listed, values = self._p, self._listed, self._values
        name, gap, closer = f"{values.name}-elements", p.pad(), listed.value_closer(listed.after_value)
        # Looking up the empty text moves the cursor into a container, and from there to its next item.
        step_in = look_up(p, p.eps())
        text = until_checked(p, listed.before_key.core | closer)
        typed = blanks(p) + p.tool_arg_value(values.typed()) + gap + closer
        string = p.tool_arg_string(text + p.negate(p.end())) + closer
        value = p.cut() + p.choice(
            p.ref(name) + gap + closer, undecided_value(p, typed, "", text, closer), typed, string
        )

        def elements(key: Parser) -> Parser:
            element = gap + listed.before_key.spaced + key + listed.before_value.core + value
            return inside(p, step_in + inside(p, element + p.zero_or_more(inserted(p, ",") + element)))

        key = p.tool_arg_string(look_up(p, values.bare_key(listed.not_in_key))) + inserted(p, ":")
        is_empty = p.negate(has_label(p, SchemaLabel.STRING)) + p.peek(gap + closer)
        array = has_label(p, SchemaLabel.ARRAY) + p.as_array(
            p.as_nothing(elements(item + step_in) | is_empty)
        )
        members = (
            has_label(p, SchemaLabel.OBJECT)
            + inserted(p, "{")
            + (elements(key) | is_empty)
            + inserted(p, "}")
        )
        # An empty element is null rather than `{}`, which might lack required keys.
        null = has_label(p, SchemaLabel.NULL) + p.as_constant(None, is_empty)
        return p.rule(name, p.choice(undecided_value(p, gap + closer, "", p.eps(), ""), array, null, members))


def _all_value_markers(
    p: ChatBuilder, listed: ArgumentList, wrappings: Iterable[Wrapping]
) -> list[_ValueMarkers]:
    """The markers for every JSON type. The longest opener is first, since a shorter one may be its prefix."""
    wrapped = [_value_markers(p, wrapping) for wrapping in wrappings]
    taken = {kind for markers in wrapped for kind in markers.kinds}
    if left := tuple(kind for kind in KINDS if kind not in taken):
        wrapped.insert(0, _ValueMarkers(left, listed.before_value, listed.after_value))
    if not all(markers.after.text for markers in wrapped):
        raise DefinitionError("tag arguments need an after_value, which ends a raw string")
    return sorted(wrapped, key=lambda markers: -len(markers.before.text))


def _value_markers(p: ChatBuilder, given: Wrapping) -> _ValueMarkers:
    match given:
        case kinds, before, after:
            kinds = (kinds,) if isinstance(kinds, str) else tuple(kinds)
            if set(kinds) <= set(KINDS):
                return _ValueMarkers(kinds, fixed_marker(p, before), fixed_marker(p, after))
    raise DefinitionError(f"a wrapping must be JSON types, before_value and after_value, not {given!r}")
