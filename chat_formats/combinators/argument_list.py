"""Arguments that are written one by one: their markers, and where one ends and the next begins."""

from __future__ import annotations

from functools import cached_property

from chat_formats.combinators.analysis import VARIES, has_token
from chat_formats.combinators.markers import Marker, all_but, blanks, loose
from chat_formats.combinators.slips import as_attribute, misspelt_closer, quote
from chat_formats.combinators.tags import CLOSED, CLOSER, NEXT, ONWARD, TagBuilder
from chat_formats.notes import NoteKind
from peg import Parser, limits
from peg.builder import Part
from peg.definition import nodes as n
from peg.dialect import KEY, Arguments
from peg.errors import DefinitionError


def fixed(p: TagBuilder, part: Part | None) -> Marker:
    marker = Marker(p, part)
    if VARIES in marker.text:
        raise DefinitionError(f"a marker of arguments must be fixed text, but is {marker.whole!r}")
    return marker


class Listing:
    """What all arguments that are written one by one have in common."""

    def __init__(
        self,
        p: TagBuilder,
        before_key: Part,
        before_value: Part,
        after_value: Part,
        between: Part | None,
        end: Part | None,
        not_in_key: str,
        raw: bool = False,
    ) -> None:
        self._p = p
        markers = [fixed(p, part) for part in (before_key, before_value, after_value, between)]
        self.before_key, self.before_value, self.after_value, self.between = markers
        self._end = fixed(p, end)
        self.end_text = self._end.text
        self.not_in_key = not_in_key + self.before_value.text.strip()[:1]
        before, middle, after, separator = (marker.text for marker in markers)
        self.style = Arguments(before, middle, after, separator, self.not_in_key, raw)
        opener = before.strip()
        self._is_distinct = len(opener) > 2 and not self._end.text.lstrip().startswith(opener)

    @cached_property
    def end(self) -> Parser:
        """What follows the last argument. A model may leave out a tag for that before a further closer."""
        p, closer = self._p, self._p.ref(CLOSER)
        if not self._end:
            return p.peek(closer | p.ref(ONWARD))
        if self.style.raw:
            return p.choice(self._end.core, p.peek(closer), p.mend(p.offered() + p.peek(p.ref(NEXT))))
        bracket = p.offered() + (p.chars("[)}]", 1, 1) if self.end_text in (")", "}") else p.choice())
        more = p.mendable(p.one_or_more(bracket) + p.peek(p.pad() + p.ref(ONWARD)), NoteKind.MENDED_BRACKET)
        missing = p.offered() + p.peek(p.ref(CLOSED))
        return self._end.core + more | p.mend(bracket | missing, NoteKind.MENDED_BRACKET)

    @property
    def closing(self) -> Parser:
        """Templates that write a line for each argument end the last one too."""
        p, between = self._p, self.between
        last = p.optional(between.text) if between.text.isspace() else p.eps()
        # Without a closer, a reply that was cut off may have had more arguments.
        read = self.end if self._end else p.negate(p.add(n.CutOff())) + self.end
        return p.lenient(parser=read, grammar=last + self._end.whole)

    def first(self, before_values: list[Marker]) -> Parser:
        """Enough of an argument to know that it is one."""
        p = self._p
        if self._is_distinct:
            return self.before_key.core
        key = all_but(p, self.not_in_key + " \t\r\n", 1, limits.NAME_LENGTH)
        return self.before_key.spaced + key + p.pad() + p.choice(*(marker.core for marker in before_values))

    def declared_first(self) -> Parser:
        """The beginning of an argument that the tool has."""
        p = self._p
        key = p._key(all_but(p, self.not_in_key + " \t\r\n", 1, limits.NAME_LENGTH))
        return self.before_key.spaced + key + p._has("declared") + p.pad() + self.before_value.core

    @property
    def markers(self) -> tuple[str, ...]:
        """Those before which a parser that mends may end a value."""
        end = self.end_text.strip()
        return tuple(filter(None, (self.before_key.text.strip(), end and f"{end} {end[0]}")))

    def other_markers(self) -> list[tuple[Parser, Parser]]:
        """Further pairs that may stand around a key."""
        p, before, after = self._p, self.before_key, self.before_value
        pairs = [
            (before.spaced + quote(p), quote(p) + p.pad() + after.core),
            as_attribute(p, before.text, after.text),
        ]
        return [pair for pair in pairs if pair and self._is_distinct]

    def lost_closer(self, closer: Marker, padding: str, before_value: Parser) -> Parser:
        """It is missing, misspelt or named after the key, before a new key or the end of the calls."""
        p, gap = self._p, self._p.pad()
        is_evident = self._is_distinct or has_token(self.before_key.whole)
        if not (p.mends and closer and is_evident and closer.text == self.after_value.text):
            return p.choice()
        key = p._key(all_but(p, self.not_in_key + ">\r\n", 1, limits.NAME_LENGTH))
        onward = self.before_key.spaced + key + p._has("new") + gap + before_value
        if self._end:
            is_markup = p.peek(p.choice(self.end_text.strip()[0], p.end(), p.ref(CLOSER)))
            onward |= self._end.spaced + is_markup + p.repeat(p.ref(CLOSER) + gap, 0, 3) + p.ref(ONWARD)
        named = "</" + p._scope(key + p._has("same-key") + ">") + p._has("declared")
        if not self._is_distinct:  # Any tag might be an argument's, so only the right name shows a closer.
            return p.mend(named + p.peek(gap + onward) + p.offered())
        wrong = (
            p.negate(self.with_key(closer)) + (named | misspelt_closer(p, closer.text)) + p.peek(gap + onward)
        )
        # In the middle of a line, what follows a tag shows whether it is only mentioned.
        mentioned = all_but(p, ">", 1, 2 * limits.NAME_LENGTH) + ">" + p.chars("[ `'\",.)]", 1, 1)
        lines = filter(None, dict.fromkeys([padding + closer.after, padding, closer.after]))
        missing = p.choice(*lines, p.negate(mentioned)) + p.peek(onward)
        return p.mend(((p.optional(padding) + wrong if padding else wrong) | missing) + p.offered())

    def with_key(self, closer: Marker) -> Parser:
        p = self._p

        def keyed(part: Parser) -> Parser:
            if not (isinstance(part.node, n.Literal) and KEY in part.node.literal):
                return part.with_parts([*map(keyed, part.parts)])
            before, _, after = part.node.literal.partition(KEY)
            key = p._key(all_but(p, f"{self.not_in_key}{after[:1]}\r\n", 1, limits.NAME_LENGTH))
            return p.sequence(before, p._scope(key + p._has("same-key")), after)

        return loose(keyed(p.sequence(*closer.items)))

    def all(self, key: Parser, value: Parser, slipped: Parser) -> Parser:
        p, space = self._p, blanks(self._p)
        argument = p.tool_arg_name(p._key(key)) + value
        if self.before_key:
            argument = self.before_key.core + p.cut() + p.pad() + argument
        if not self._is_distinct:
            argument = p.negate(self.end) + argument
        after = space + (self.between.core + space | p.peek(self.end)) if self.between else space
        return space + p.zero_or_more((slipped | argument) + after)
