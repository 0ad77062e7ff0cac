"""What ends a stretch of text in the reply to one shape of request, and the calls that may come then."""

from functools import cached_property

from chat_formats.combinators.analysis import barred, has_token
from chat_formats.combinators.builder import ChatBuilder
from chat_formats.combinators.calls import Calls
from chat_formats.combinators.markers import Marker, blanks, unwritten
from chat_formats.combinators.reply import Reply
from chat_formats.request import RequestShape
from peg import Parser
from peg.base.classes import escape
from peg.definition import nodes as n


class Landmarks:
    def __init__(self, p: ChatBuilder, reply: Reply, shape: RequestShape) -> None:
        self._p = p
        self._reply = reply
        self._shape = shape
        self._read = reply.calls if shape.reads_calls else ()
        self._space = blanks(p)
        self._newlines = unwritten(p.chars(r"[\r\n]", 0))
        self._padding = p.lenient(parser=self._space, grammar=p.chars(r"[ \n]", 0, reply.padding))

    @cached_property
    def _stop(self) -> Parser:
        return self._p.choice(*(self._p.token(text.strip()) for text in self._shape.stop if text.strip()))

    @cached_property
    def _turn_end(self) -> Parser:
        """The markers that end a turn, such as its own and that of the text, if nothing follows them."""
        p, close = self._p, self._reply.end
        marker = close.core | self._stop if close else self._stop
        end = p.repeat(marker + p.pad(), 1, 3) + p.end()
        padding = close.before if close else close.after
        if padding and self._shape.answer == "language":  # Without the marker, it is part of the answer.
            end = (p.optional(padding + p.peek(close.core)) if close else p.eps()) + end
        elif padding:
            end = p.optional(padding) + end | padding + p.end()
        return p.rule("turn-end", end)

    @cached_property
    def _nothing_more(self) -> Parser:
        """Only whitespace follows, and no more would have come."""
        p = self._p
        return self._space + p.negate(p.add(n.CutOff())) + p.peek(p.end() | self._turn_end)

    @cached_property
    def _heads(self) -> list[Parser]:
        """Those that start a call anywhere."""
        return [calls.head for calls in self._read if calls.marked]

    @cached_property
    def _dropped(self) -> list[Parser]:
        return [marker.core for marker in (self._reply.content.close, *self._reply.stray) if marker]

    def _openers(self, *markers: Marker) -> list[Parser]:
        """A plain word needs the whitespace after it, or it could begin a longer one."""
        p = self._p
        return [
            marker.core + unwritten(p.peek(p.chars(f"[{escape(marker.after[0])}\\r]", 1, 1)))
            if marker.after and marker.text.rstrip()[-1:].isalnum() and not has_token(marker.whole)
            else marker.core
            for marker in markers
            if marker
        ]

    @cached_property
    def _joint(self) -> Parser:
        """What stands between two parts. After mere punctuation, whitespace shows that it is text."""
        between = self._reply.between
        return between.spaced if between.after or has_token(between.whole) else between.core

    def _next_part(self, rows: tuple[Calls, ...]) -> list[Parser]:
        reply = self._reply
        openers = self._openers(*(span.open for span in (reply.reasoning, reply.content) if span))
        return (
            [self._joint + self._p.choice(*(calls.head for calls in rows), *openers)] if reply.between else []
        )

    @cached_property
    def _boundaries(self) -> list[Parser]:
        return [*self._heads, *self._dropped, *self._next_part(self._read)]

    @cached_property
    def _bars_of_parts(self) -> list[Parser]:
        """Text without them goes on to no further part, whatever the parser is asked to read."""
        parts = self._next_part(self._reply.calls) or self._openers(self._reply.content.open)
        return [*map(barred, [*parts, *self._dropped])]

    def _is_only_of_calls(self, text: str) -> bool:
        """Whether the markers of the reply's other parts all lack this text."""
        others = [*self._shape.stop, *(marker.text for marker in self._reply.frames)]
        return not any(text in other for other in others)

    def _row(self, calls: Calls) -> Parser:
        """The trigger is the lead, where that begins the row and nothing else. Otherwise it is the head."""
        own = tuple(filter(self._is_only_of_calls, calls.announcements))
        by_lead = calls.marked and all(text.startswith(own) for text in calls.openers)
        row = calls.row(self._shape.parallel, head_is_trigger=not by_lead)
        return self._trigger("calls", calls, row) if calls.marked else row

    def _trigger(self, name: str, calls: Calls, parser: Parser) -> Parser:
        """A lazy grammar leaves all before its trigger free, so it fits only where that is allowed.

        Nothing follows this rule there, so it has the marker that ends the reply.
        """
        shape, place = self._shape, self._reply.calls.index(calls)
        is_free = not shape.must_call and not shape.answer and shape.budget is None
        if is_free and has_token(end := self._reply.end.whole) and not self._reply.calls_before_content:
            parser += self._p.lenient(parser=self._p.eps(), grammar=self._p.optional(end))
        return self._p.rule(f"{name}-{place + 1}" if place else name, parser, trigger=is_free)

    def _calls(self, *rows: Parser) -> Parser:
        """One of the rows, and the rest of the reply if that is blank."""
        return self._space + self._p.choice(*rows) + self._blank_rest

    @cached_property
    def _blank_rest(self) -> Parser:
        p = self._p
        return p.optional(self._space + p.peek(p.end() | self._turn_end))

    @cached_property
    def _marked_calls(self) -> Parser:
        return self._calls(*(self._row(calls) for calls in self._read if calls.marked))

    @cached_property
    def _any_calls(self) -> Parser:
        return self._calls(*map(self._row, self._read))
