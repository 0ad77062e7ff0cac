"""Keeps calls that the model only shows or drafts as text, so that no agent runs them.

Free text stops at every call's head. The parsers here then decide whether the call is quoted, and if so read
on through it without its tags. A call is quoted if it stands in a span that `code_spans` finds open, such as
a Markdown fence, or if it is a draft in reasoning. `docs/replies.md` has the rules as a table.
"""

from functools import cached_property

from chat_formats.combinators.analysis import has_token
from chat_formats.combinators.builder import ChatBuilder
from chat_formats.combinators.code_spans import CodeSpans, SpanKind
from chat_formats.combinators.delimiters import Delimiters
from chat_formats.combinators.primitives import blanks, line_breaks, unwritten
from chat_formats.combinators.repairs.unmarked import UnmarkedCalls
from chat_formats.combinators.reply import Reply
from chat_formats.combinators.rows import CallRows
from chat_formats.combinators.surroundings import CALL_CLOSER
from chat_formats.notes import NoteKind
from peg import Parser
from peg.definition import nodes as n


class Quotations:
    """The parsers for quoted calls in the replies to one shape of request."""

    def __init__(
        self,
        p: ChatBuilder,
        reply: Reply,
        delimiters: Delimiters,
        rows: CallRows,
        unmarked: UnmarkedCalls | None,
    ) -> None:
        self._p = p
        self._between = reply.between
        self._delimiters = delimiters
        self._rows = rows
        self._unmarked = unmarked
        self._by_closers: dict[tuple[int, ...], Parser] = {}

    def in_open_span(self, closers: list[Parser]) -> Parser:
        """Reads from a call to the end of the span around it, if the recalled text has left one open.

        No span goes on past one of `closers`. The parser is large, so texts that end alike share it.
        """
        p, key = self._p, tuple(closer.index for closer in closers)
        if key not in self._by_closers:
            spans = CodeSpans(p, p.choice(*closers, self._delimiters.turn_end))
            rest = p.choice(*(kind.is_open + self._rest_of_span(kind, closers) for kind in spans.kinds))
            at_call = p.peek(line_breaks(p) + (self._call_start | self._half_marked))
            self._by_closers[key] = at_call + spans.any_is_open + rest
        return self._by_closers[key]

    def _rest_of_span(self, kind: SpanKind, closers: list[Parser]) -> Parser:
        """Reads from a call through the closer of the open span, which is of this kind."""
        p, closer = self._p, self._p.choice(*closers)
        real_calls = kind.last_calls_are_real + self._last_calls(p.choice("```", "~~~", closer), closer)
        start = p.negate(kind.broken) + line_breaks(p) + p.negate(closer | real_calls)
        # A span that the end of the text finds open quotes nothing, unless the reply was cut off.
        stop, left_open = closer | self._delimiters.turn_end, p.add(n.CutOff())
        plain = p.until_one_of(["`", "~", "\r", "\n", "<", self._call_start | stop])
        if kind.may_stay_open:  # Then the first call decides, and the rest need not be held back.
            start, stop, left_open = start + p.cut(), line_breaks(p) + stop | real_calls, p.eps()
        special = p.choice(p.chars(r"[ \t\r\n]"), self._calls_as_text, p.chars("[`]"), p.any())
        step = p.negate(kind.broken | stop) + special + plain
        through_closer = [
            is_open
            + self._calls_as_text
            + plain
            + p.zero_or_more(p.negate(close) + step)
            + (close | left_open)
            for is_open, close in kind.closers
        ]
        return start + self._noted(p.choice(*through_closer))

    def drafts(self, text: Parser, closer: Parser, last: Parser) -> Parser:
        """Reads the rest of reasoning from its first call on: calls that are drafts, and `text` between them.

        It stops at the `closer` of reasoning, and at calls that only `last` or the reply's end follows.
        """
        p, head = self._p, self._p.choice(*self._delimiters.heads)
        is_draft = p.negate(closer) + p.peek(head) + p.negate(self._last_calls(closer, last))
        # A call that cannot be read has no known end, so its quotation takes in the text after it.
        unreadable = p.negate(self._whole_calls) + self._noted(self._calls_as_text + text)
        whole = self._noted(self._calls_as_text) + text
        return unwritten(p.zero_or_more(line_breaks(p) + is_draft + p.cut() + (unreadable | whole)))

    def _last_calls(self, close: Parser, last: Parser) -> Parser:
        """Calls that only `last` or the end of the reply follows. They count even in reasoning or a fence.

        A call that cannot be read counts too, if it runs to the end of the reply without the span's `close`.
        It is then broken or unfinished, as it would be anywhere.
        """
        p, space, call_closer = self._p, blanks(self._p), self._p.ref(CALL_CLOSER)
        nothing_more = self._delimiters.nothing_more
        body = p.until(p.choice(close, self._call_start, call_closer, self._delimiters.turn_end))
        unreadable = space + self._call_start + body + p.zero_or_more(call_closer + p.pad()) + nothing_more
        whole = self._whole_calls + (space + last | nothing_more)
        return whole | p.negate(self._whole_calls) + unreadable

    def _noted(self, quotation: Parser) -> Parser:
        """Adds the note `quotation`, and marks the end so that the text inside gets no other notes."""
        return self._p.note(NoteKind.QUOTATION) + quotation + self._p.tag("quotation_end", "")

    @cached_property
    def _call_start(self) -> Parser:
        """A head that can begin inside text: a marked one, or any after a separator that is no token."""
        p, delimiters = self._p, self._delimiters
        if not self._between or has_token(self._between.whole):
            return p.choice(*delimiters.heads)
        unmarked_heads = [calls.head for calls in self._rows.readable if not calls.marked]
        return p.choice(*delimiters.heads, delimiters.separator + p.choice(*unmarked_heads))

    @property
    def _half_marked(self) -> Parser:
        return self._unmarked.half_marked if self._unmarked else self._p.choice()

    @cached_property
    def _whole_calls(self) -> Parser:
        """One or more calls that can be read to their end."""
        p, rows = self._p, self._rows
        calls = p.optional(self._delimiters.separator) + rows.any if self._between else rows.marked
        sound = p.peek(blanks(p) + self._call_start) + calls
        return p.rule("whole-calls", p.one_or_more(sound | self._half_marked))

    @cached_property
    def _calls_as_text(self) -> Parser:
        """Passes whole calls, or else a head, as text. A backtick inside their values thus closes no span."""
        return self._p.rule("quoted-calls", self._p.verbatim(self._whole_calls | self._call_start))
