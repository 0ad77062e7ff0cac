"""What keyword arguments and tag arguments share: their markers, and where an argument begins and ends."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING

from chat_formats.combinators.analysis import VARIES
from chat_formats.combinators.lookups import has_label, inside, look_up
from chat_formats.combinators.markers import Marker, loose
from chat_formats.combinators.primitives import all_but, blanks, not_cut_off
from chat_formats.combinators.repairs import argument_lists as repairs
from chat_formats.combinators.repairs import optionally
from chat_formats.combinators.surroundings import AFTER_CALL, CALL_CLOSER
from peg import Parser, limits
from peg.builder import Part
from peg.definition import nodes as n
from peg.dialect import KEY, Arguments
from peg.errors import DefinitionError
from peg.schema.typing.labels import SchemaLabel

if TYPE_CHECKING:
    from chat_formats.combinators.builder import ChatBuilder


def fixed_marker(p: ChatBuilder, part: Part | None) -> Marker:
    marker = Marker(p, part)
    if VARIES in marker.text:
        raise DefinitionError(f"a marker of arguments must be fixed text, but is {marker.whole!r}")
    return marker


class ArgumentList:
    """Arguments that are written one by one, with `between` them and then `end`.

    Each is `before_key`, a key, `before_value`, a value and `after_value`. In `<parameter=days>3</parameter>`
    those markers are `<parameter=`, `>` and `</parameter>`. With `raw`, strings have no quotes.
    """

    def __init__(
        self,
        p: ChatBuilder,
        before_key: Part,
        before_value: Part,
        after_value: Part,
        between: Part | None,
        end: Part | None,
        not_in_key: str,
        raw: bool = False,
    ) -> None:
        self._p = p
        self.before_key = fixed_marker(p, before_key)
        self.before_value = fixed_marker(p, before_value)
        self.after_value = fixed_marker(p, after_value)
        self.between = fixed_marker(p, between)
        self.end_marker = fixed_marker(p, end)
        self.not_in_key = not_in_key + self.before_value.text.strip()[:1]
        texts = self.before_key.text, self.before_value.text, self.after_value.text, self.between.text
        self.style = Arguments(*texts, self.not_in_key, raw)
        """The same markers as text, from which the grammar is made."""
        opener = self.before_key.text.strip()
        self.has_distinct_opener = len(opener) > 2 and not self.end_marker.text.lstrip().startswith(opener)
        """Whether `before_key` alone shows an argument, as `<parameter=` does and `<` does not."""

    def arguments(self, key: Parser, after_key: Parser, mended: Parser) -> Parser:
        """Reads the whole list, up to its `end`. `mended` is a repair that reads one whole argument."""
        p, space = self._p, blanks(self._p)
        argument = p.tool_arg_name(look_up(p, key)) + after_key
        if self.before_key:
            argument = self.before_key.core + p.cut() + p.pad() + argument
        if not self.has_distinct_opener:
            argument = p.negate(self.end) + argument
        separator = space + (self.between.core + space | p.peek(self.end)) if self.between else space
        return space + p.zero_or_more((mended | argument) + separator)

    def key_without(self, characters: str) -> Parser:
        """A key of bounded length, fit for a lookahead, which also has none of these characters."""
        return all_but(self._p, self.not_in_key + characters, 1, limits.NAME_LENGTH)

    def argument_start(self, before_values: list[Marker]) -> Parser:
        """The shortest text that shows an argument: a distinct opener, or else all before the value."""
        p = self._p
        if self.has_distinct_opener:
            return self.before_key.core
        before_value = p.choice(*(marker.core for marker in before_values))
        # A key may hold spaces. But where no marker comes before it, such a text is more likely prose.
        key = self.key_without("\r\n" if self.before_key else " \t\r\n")
        return self.before_key.spaced + key + p.pad() + before_value

    def declared_argument_start(self) -> Parser:
        """All before the value of an argument whose key the tool declares."""
        p = self._p
        declared_key = look_up(p, self.key_without(" \t\r\n")) + has_label(p, SchemaLabel.DECLARED)
        return self.before_key.spaced + declared_key + p.pad() + self.before_value.core

    def value_closer(self, closer: Marker) -> Parser:
        """Reads the marker after a value. A `{key}` in it, as in `</{key}>`, must be that argument's key."""
        p = self._p

        def with_key(part: Parser) -> Parser:
            if not (isinstance(part.node, n.Literal) and KEY in part.node.literal):
                return part.with_parts([*map(with_key, part.parts)])
            before, _, after = part.node.literal.partition(KEY)
            key = look_up(p, self.key_without(f"{after[:1]}\r\n"))
            return p.sequence(before, inside(p, key + has_label(p, SchemaLabel.SAME_KEY)), after)

        return loose(p, with_key(p.sequence(*closer.items)))

    @cached_property
    def end(self) -> Parser:
        """Reads what follows the last argument. A model may leave out an end tag before the call's closer."""
        p, end, closer = self._p, self.end_marker, self._p.ref(CALL_CLOSER)
        if not end:
            return p.peek(closer | p.ref(AFTER_CALL))
        if self.style.raw:
            return p.choice(end.core, p.peek(closer), repairs.missing_end_tag(p))
        sound = end.core + optionally(p, repairs.extra_end_brackets(p, end.text))
        return sound | repairs.wrong_or_missing_end(p, end.text)

    @property
    def closing(self) -> Parser:
        """The end of the list, for both the parser and the grammar."""
        p, between = self._p, self.between
        # Templates that write a line for each argument end the last line too.
        last_line_end = p.optional(between.text) if between.text.isspace() else p.eps()
        # Without an end marker, a reply that was cut off may have had more arguments.
        read = self.end if self.end_marker else not_cut_off(p) + self.end
        return p.lenient(parser=read, grammar=last_line_end + self.end_marker.whole)
