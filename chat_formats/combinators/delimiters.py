"""All that can end a stretch of free text: the end of the turn, a call's head, or another part's marker."""

from functools import cached_property

from chat_formats.combinators.analysis import excluded_strings, has_token, token_prefixes
from chat_formats.combinators.builder import ChatBuilder
from chat_formats.combinators.calls import Calls
from chat_formats.combinators.markers import Marker
from chat_formats.combinators.primitives import blanks, not_cut_off, unwritten
from chat_formats.combinators.reply import Reply
from chat_formats.request import RequestShape
from peg import Parser
from peg.base.classes import escape


class Delimiters:
    """The delimiters in the replies to one shape of request."""

    def __init__(self, p: ChatBuilder, reply: Reply, shape: RequestShape) -> None:
        self._p = p
        self._reply = reply
        self._shape = shape
        self.readable = reply.calls if shape.reads_calls else ()
        """The rows of calls that the parser reads."""
        self.padding = p.lenient(parser=blanks(p), grammar=p.chars(r"[ \n]", 0, reply.padding))
        """The whitespace before a part of the reply."""
        self.stop = p.choice(*(p.token(text.strip()) for text in shape.stop if text.strip()))
        """One of the stop strings."""

    # The end of the reply

    @cached_property
    def turn_end(self) -> Parser:
        """The reply's end marker and the stop strings, if the input ends after them."""
        p, close = self._p, self._reply.end
        marker = close.core | self.stop if close else self.stop
        end = p.repeat(marker + p.pad(), 1, 3) + p.end()
        padding = close.before if close else close.after
        if padding and self._shape.answer == "language":  # Without the marker, it is part of the answer.
            end = (p.optional(padding + p.peek(close.core)) if close else p.eps()) + end
        elif padding:
            end = p.optional(padding) + end | padding + p.end()
        return p.rule("turn-end", end)

    @cached_property
    def at_end(self) -> Parser:
        """Consumes nothing, and matches at the end of the input or of the turn."""
        return self._p.peek(self._p.end() | self.turn_end)

    @cached_property
    def nothing_more(self) -> Parser:
        """The last whitespace of a reply that the model ended by itself, and that was not cut off."""
        return blanks(self._p) + not_cut_off(self._p) + self.at_end

    # Markers inside the reply

    @cached_property
    def heads(self) -> list[Parser]:
        """The heads of marked calls, which may begin in the middle of a text."""
        return [calls.head for calls in self.readable if calls.marked]

    @cached_property
    def dropped(self) -> list[Parser]:
        """The markers that are dropped wherever they stand in content: its closer, and stray ones."""
        return [marker.core for marker in (self._reply.content.close, *self._reply.stray) if marker]

    def opener(self, marker: Marker) -> Parser:
        r"""Reads a part's opener. A plain word needs the whitespace after it: `all\n` is not in `allow`."""
        p = self._p
        if marker.after and marker.text.rstrip()[-1:].isalnum() and not has_token(marker.whole):
            return marker.core + unwritten(p.peek(p.chars(f"[{escape(marker.after[0])}\\r]", 1, 1)))
        return marker.core

    @cached_property
    def content_openers(self) -> list[Parser]:
        """The opener of content, if the format has one."""
        return [self.opener(self._reply.content.open)] if self._reply.content.open else []

    @cached_property
    def separator(self) -> Parser:
        """The marker between two parts. Mere punctuation, such as `>>>`, is text if whitespace follows it."""
        between = self._reply.between
        return between.spaced if between.after or has_token(between.whole) else between.core

    @cached_property
    def next_parts(self) -> list[Parser]:
        """The separator and the beginning of a further part, if the format has a separator."""
        return self._next_parts(self.readable)

    def _next_parts(self, rows: tuple[Calls, ...]) -> list[Parser]:
        reply = self._reply
        if not reply.between:
            return []
        openers = [self.opener(span.open) for span in (reply.reasoning, reply.content) if span and span.open]
        return [self.separator + self._p.choice(*(calls.head for calls in rows), *openers)]

    # What ends each kind of text

    @cached_property
    def of_content(self) -> list[Parser]:
        """All that ends content before the end of the turn."""
        return [*self.heads, *self.dropped, *self.next_parts]

    @cached_property
    def of_part(self) -> list[Parser]:
        """The markers that end a part even inside a quotation, such as a code fence that is still open."""
        return [*self.dropped, *token_prefixes(self._reply.between.core)]

    @cached_property
    def excluded_from_part(self) -> list[Parser]:
        """What a grammar keeps out of a part's text, so that no parser finds a further part in it."""
        parts = self._next_parts(self._reply.calls) or self.content_openers
        return [excluded_strings(delimiter) for delimiter in (*parts, *self.dropped)]
