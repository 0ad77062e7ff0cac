"""The order of the parts in an answer, which is all of a reply after its first reasoning.

The parser takes content and calls in any order, and as often as they come. The grammar has only the orders
that the model's template writes and that the request allows.
"""

from collections.abc import Iterator
from functools import cached_property

from chat_formats.combinators.analysis import has_token, trigger_prefixes
from chat_formats.combinators.builder import ChatBuilder
from chat_formats.combinators.calls import Calls
from chat_formats.combinators.content import ContentBlock
from chat_formats.combinators.delimiters import Delimiters
from chat_formats.combinators.lookups import until_checked
from chat_formats.combinators.primitives import blanks
from chat_formats.combinators.reasoning import ReasoningBlock
from chat_formats.combinators.repairs.unmarked import UnmarkedCalls
from chat_formats.combinators.reply import Reply
from chat_formats.combinators.rows import CallRows, row_of
from chat_formats.errors import RequestError
from chat_formats.request import RequestShape, Start
from peg import Parser


class ParserOrder:
    """Reads an answer as texts of content, any of which may be empty, with calls and markers between them."""

    def __init__(
        self,
        p: ChatBuilder,
        reply: Reply,
        start: Start,
        delimiters: Delimiters,
        rows: CallRows,
        unmarked: UnmarkedCalls | None,
        content: ContentBlock,
        reasoning: ReasoningBlock | None,
    ) -> None:
        self._p = p
        self._reply = reply
        self._start = start
        self._delimiters = delimiters
        self._rows = rows
        self._unmarked = unmarked
        self._content = content
        self._reasoning = reasoning
        self._content_openers = [blanks(p) + opener + p.cut() for opener in delimiters.content_openers]
        self._maybe_content_opener = self._maybe(self._content_openers)

    def answer(self) -> Parser:
        preamble, start = self._reply.preamble, self._start
        first_text = self._content.read(begun=start is Start.MID_CONTENT)
        preambles = [blanks(self._p) + preamble.core] if preamble and not start.in_content else []
        return (
            self._maybe(preambles) + self._maybe(self._before_first_text()) + first_text + self._further_parts
        )

    def _before_first_text(self) -> list[Parser]:
        """What may begin the answer. Only here do calls count that are in a fence or have no markers."""
        p, start, rows, unmarked = self._p, self._start, self._rows, self._unmarked
        if start is Start.MID_CONTENT or not rows.readable:
            return [] if start.in_content else self._part_starts
        rescued = p.eps()
        if unmarked:
            with_opener = rows.marked | p.atomic(unmarked.with_opener)
            rescued = p.zero_or_more(with_opener) + p.optional(unmarked.without_markers)
        only_calls = rows.fenced | rescued if self._delimiters.heads else rescued
        if start.in_content:
            return [only_calls]
        separator = p.optional(self._delimiters.separator) if self._reply.between else p.eps()
        opened = [separator + opener + only_calls for opener in self._content_openers]
        return [*opened, rows.any + rescued + self._maybe_content_opener, only_calls]

    @cached_property
    def _part_starts(self) -> list[Parser]:
        """How a part may begin: with the opener of content, or with calls."""
        calls = [self._rows.any + self._maybe_content_opener] if self._rows.readable else []
        return [*self._content_openers, *calls]

    @cached_property
    def _further_parts(self) -> Parser:
        """All after the first text. Each step reads the delimiter that ended a text, and the next text."""
        p, delimiters, span = self._p, self._delimiters, self._reply.reasoning
        calls = [self._rows.marked + self._maybe_content_opener] if delimiters.heads else []
        steps, after_dropped = [*calls], self._content_openers
        if self._reply.between:
            new_message, reasoning = p.tag("new_message", ""), []
            if self._reasoning and span and span.open:
                reasoning = [self._reasoning.later_message() + self._maybe(self._part_starts)]
            steps.append(delimiters.separator + new_message + p.choice(*reasoning, *self._part_starts))
            after_dropped = [new_message + p.choice(*reasoning, *self._content_openers), *calls]
        if delimiters.dropped:
            steps.append(p.choice(*delimiters.dropped) + p.cut() + self._maybe(after_dropped))
        if self._unmarked:
            steps.append(self._unmarked.half_marked)
        return p.zero_or_more(p.choice(*steps) + self._content.read()) if steps else p.eps()

    def after_broken_call(self) -> Parser:
        """Skips text, as `unparsed`, up to the next call or part, and reads the rest of the answer."""
        p, delimiters = self._p, self._delimiters
        starts, rests_of_rows = [], []
        for calls in self._rows.readable:
            # If the row has the opener, as in `<calls>[f(), g()]`, its further calls have no marker of their
            # own. Then only a separator and the name of an offered tool show one.
            if not calls.marked or None not in trigger_prefixes(calls.open.core):
                between = calls.between.spaced if calls.between else p.chars("[,;\n]", 1, 1) + p.pad()
                start = between + p.peek(p.choice(*(call.head for call in calls.spellings)) + p.offered())
                row = row_of(p, calls, parallel=True, head_is_trigger=True, with_opener=False)
                starts.append(start)
                rests_of_rows.append(self._rows.spaced(start + row) + self._content.read())
        skipped = until_checked(p, p.choice(*delimiters.heads, *delimiters.next_parts, *starts))
        return p.tag("unparsed", skipped) + self._maybe(rests_of_rows) + self._further_parts

    def _maybe(self, alternatives: list[Parser]) -> Parser:
        return self._p.optional(self._p.choice(*alternatives)) if alternatives else self._p.eps()


class GrammarOrder:
    """Writes an answer in one of a few orders: content, content and calls, calls and content, or calls."""

    def __init__(
        self,
        p: ChatBuilder,
        reply: Reply,
        shape: RequestShape,
        delimiters: Delimiters,
        rows: CallRows,
        content: ContentBlock,
    ) -> None:
        self._p = p
        self._reply = reply
        self._shape = shape
        self._padding = padding = delimiters.padding
        self._rows = rows
        self._content = content
        may_open = not shape.start.in_content
        opener = padding + reply.content.open.spaced if reply.content.open and may_open else p.eps()
        self._opener = p.optional(opener) if reply.has_bare_preamble else opener
        self._preamble = padding + reply.preamble.spaced if reply.preamble and may_open else self._opener

    def answer(self) -> Parser:
        reply, shape, text = self._reply, self._shape, self._content.written()
        orders = []
        if not shape.must_call:
            orders.append(self._opener + text)
            if reply.preamble and reply.between and not (shape.start.in_content or shape.answer):
                # A message of commentary may also come before the final one.
                orders.append(self._preamble + text + reply.between.whole + self._opener + text)
        for calls in self._rows.writable:
            orders += self._orders_with(calls, text)
        if not orders:
            raise RequestError(
                "a call is required, but the prompt has begun an answer that no call can follow"
            )
        return self._p.choice(*orders)

    def end(self) -> Parser:
        """The reply's end marker, and the whitespace after it. The model may leave out either."""
        p, end = self._p, self._reply.end
        if self._shape.answer == "language":
            return p.optional(end.whole) if end else p.eps()
        return p.optional(end.before + end.core) + p.optional(end.after or "\n")

    def _orders_with(self, calls: Calls, text: Parser) -> Iterator[Parser]:
        """The orders that hold this row of calls."""
        reply, shape, content, between = self._reply, self._shape, self._reply.content, self._reply.between
        first, later = self._first_and_later(calls)
        may_have_text = not shape.must_call and not shape.answer
        may_follow_content = reply.calls_after_content and (calls.marked or bool(between))
        after_text = may_follow_content and may_have_text
        after_empty_text = may_follow_content and not may_have_text
        if after_text:
            yield self._preamble + text + later
        if shape.start.in_content:
            if after_empty_text:
                yield content.close.whole + (later if between else first)
            return
        if after_empty_text and reply.keeps_empty_content:
            yield self._preamble + content.close.whole + later
        if reply.calls_before_content and may_have_text:
            yield first + self._opener + text
        # Content without markers may be empty, and then the first order above has the calls alone too.
        content_has_markers = content.open or reply.preamble or between or content.close.text
        if content_has_markers or not after_text:
            yield first

    def _first_and_later(self, calls: Calls) -> tuple[Parser, Parser]:
        """A row as it is written at the start of the answer, and as it is written after content."""
        p, reply, padding, rows = self._p, self._reply, self._padding, self._rows
        between, span = reply.between, reply.reasoning
        first = later = rows.row(calls)
        if between:
            later = between.whole + (padding if has_token(between.whole) else p.eps()) + later
        if calls.marked:
            first = padding + first
        else:  # Anywhere else, an unmarked row is text. So its trigger must say where it stands.
            may_follow_marker = reply.header or (span and (span.close.text or not between))
            place = p.eps() if may_follow_marker else p.start()
            first = rows.trigger_rule("first-calls", calls, place + padding + first)
            later = rows.trigger_rule("later-calls", calls, later)
        return first, padding + later if reply.content.close.text else later
