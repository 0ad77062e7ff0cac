"""The free text of reasoning and content: where the parser stops reading it, and what a grammar excludes.

The two sides differ. The parser reads on until a whole delimiter, such as a call's head. The grammar excludes
more, namely the trigger prefix, so that once a model has written `<tool_call>`, a valid call must follow.
"""

from collections.abc import Sequence
from functools import cached_property

from chat_formats.combinators.analysis import trigger_prefixes, written
from chat_formats.combinators.builder import ChatBuilder
from chat_formats.combinators.delimiters import Delimiters
from chat_formats.combinators.markers import Marker
from chat_formats.combinators.primitives import NOT_IN_NAME, line_breaks, recalled, unread, unwritten
from chat_formats.combinators.quotations import Quotations
from chat_formats.combinators.repairs.unmarked import UnmarkedCalls
from chat_formats.combinators.reply import Reply
from chat_formats.combinators.rows import CallRows
from chat_formats.request import RequestShape
from peg import Parser

_LINE_BREAKS = "\r\n"


class FreeText:
    """Makes the parsers for the free texts in the replies to one shape of request."""

    def __init__(
        self,
        p: ChatBuilder,
        reply: Reply,
        shape: RequestShape,
        delimiters: Delimiters,
        rows: CallRows,
        unmarked: UnmarkedCalls | None,
    ) -> None:
        self._p = p
        self._delimiters = delimiters
        self._reads_calls = bool(rows.readable)
        self._turn_openers = [*map(p.token, shape.turn_openers)]
        self.quotations = Quotations(p, reply, delimiters, rows, unmarked)
        openings = [calls.opening for calls in reply.calls if calls.marked]
        prefixes = [prefix for opening in openings for prefix in trigger_prefixes(opening) if prefix]
        self.mentionable = [prefix.as_read() for prefix in prefixes if written(prefix)[0] in NOT_IN_NAME]
        """The trigger prefixes that a grammar allows in Markdown code, so that a model can speak of them."""
        # A prefix that begins like a name is never allowed, since a name before it could take it in.
        self._unmentionable = [
            prefix.as_read() for prefix in prefixes if written(prefix)[0] not in NOT_IN_NAME
        ]

    def until(
        self,
        ends: Sequence[Parser],
        excluded: Sequence[Parser] = (),
        padding: str = _LINE_BREAKS,
        rescuing: UnmarkedCalls | None = None,
    ) -> Parser:
        """Text that is read up to one of `ends` or the end of the turn, and is written without `excluded`.

        Characters of `padding` before the end are left unread. With `rescuing`, a half-marked call is an end.
        """
        p, end = self._p, self._p.choice(*ends, self._delimiters.turn_end)
        candidate = p.choice(end, *rescuing.half_marked_starts) if rescuing else end
        delimiter = p.lenient(parser=candidate, grammar=p.choice(*excluded, *self._turn_openers))
        text = p.until(delimiter, padding=padding)
        if not p.mends:
            return text
        # The search cannot ask which tools were offered, so it also stops where no repair turns out to
        # apply. The text then goes on.
        if rescuing:
            end |= rescuing.half_marked
        read = text + p.zero_or_more(line_breaks(p) + p.negate(end) + p.any() + text)
        if rescuing:
            read = p.peek(rescuing.half_marked) | read
        return p.lenient(parser=read, grammar=text)

    def with_quotations(
        self,
        ends: list[Parser],
        excluded: list[Parser],
        closers: list[Parser],
        not_first: Sequence[Parser] = (),
        padding: str = _LINE_BREAKS,
        rescuing: UnmarkedCalls | None = None,
    ) -> Parser:
        """As `until`, but the text goes on through quoted calls. No quotation passes one of `closers`.

        In the grammar, it does not begin with one of `not_first`, and holds a trigger prefix only as code.
        """
        p = self._p
        # At the very start, no backtick can stand before a prefix, nor before a line that names a language.
        unquoted = [p.optional(p.chars("[a-z]", 0) + "\n") + prefix for prefix in self.mentionable]
        start = unread(p, p.negate(p.choice(*not_first, *unquoted))) if not_first or unquoted else p.eps()
        text = self.until(ends, [*excluded, *self._unquoted_prefixes], padding, rescuing)
        if not self._reads_calls:
            return start + text
        text = recalled(p, text)
        return start + text + unwritten(p.zero_or_more(self.quotations.in_open_span(closers) + text))

    @cached_property
    def _unquoted_prefixes(self) -> list[Parser]:
        """Each trigger prefix, unless it stands between backticks or alone between the lines of a fence."""
        p = self._p
        no_code_before = p.chars("[^`\n]", 1, 1) | p.chars("[^`a-z]", 1, 1) + p.chars("[a-z]", 0) + "\n"
        no_code_after = p.chars("[^`\n]", 1, 1) | "\n" + p.chars("[^`]", 1, 1)
        unquoted = [no_code_before + prefix | prefix + no_code_after for prefix in self.mentionable]
        return [*self._unmentionable, *unquoted]

    def before_calls(self, name: str, text: Parser) -> Parser:
        """Text that a row of calls may follow in the grammar.

        A grammar joins a text and the trigger prefix after it into one automaton, which ends at the first
        such prefix. If the text may mention the prefix, making it the rule `name` prevents that.
        """
        return self._p.rule(name, text) if self.mentionable else text


def space_after_opener(p: ChatBuilder, opener: Marker) -> Parser:
    """Skips line breaks at the start of a text, and then the spaces with which its opener ends."""
    spaces = opener.after.removeprefix(opener.after.rstrip(" "))
    return line_breaks(p) + (p.tolerate(spaces) if spaces else p.eps())
