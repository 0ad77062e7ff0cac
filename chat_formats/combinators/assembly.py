"""Applies a request to a format. Nothing else knows of one, so no format can forget an option."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property

from chat_formats.combinators.analysis import as_read, barred, has_token, leads, written
from chat_formats.combinators.builder import ChatBuilder
from chat_formats.combinators.calls import Calls
from chat_formats.combinators.free_text import Texts
from chat_formats.combinators.markers import unwritten
from chat_formats.combinators.outline import define_surroundings
from chat_formats.combinators.reply import Reply, Span
from chat_formats.errors import RequestError
from chat_formats.request import RequestShape, Start
from peg import Parser
from peg.definition import nodes as n
from peg.parsing.program import RESUME


def assemble(p: ChatBuilder, reply: Reply, shape: RequestShape) -> Parser:
    return _Assembly(p, reply, shape).whole()


class _Assembly(Texts):
    def whole(self) -> Parser:
        p, span, start = self._p, self._reply.reasoning, self._shape.start
        define_surroundings(p, self._reply, self._stop)
        budget = self._budget(span)
        reply = p.rule("answer", p.lenient(parser=self._any_order(), grammar=p.choice(*self._orders())))
        if self._reply.end.text:
            reply += p.lenient(parser=p.eps(), grammar=self._written_end())
        if span and (start is Start.REPLY or start.in_reasoning):
            reply = self._after_reasoning(span, budget, reply)
        if self._reply.header and start is Start.REPLY:
            reply = p.optional(self._padding + self._reply.header.spaced) + reply
        ending = unwritten(p.end() | self._turn_end)
        if self._read:  # No parse comes to this rule, but a stream goes on with it after a call that broke.
            ending |= p.parse_only(p.choice() + p.rule(RESUME, self._after_failure() + ending))
        return reply + ending

    def _written_end(self) -> Parser:
        p, end = self._p, self._reply.end
        if self._shape.answer == "language":
            return p.optional(end.whole) if end else p.eps()
        return p.optional(end.before + end.core) + p.optional(end.after or "\n")

    def _apart(self, name: str, text: Parser) -> Parser:
        """A grammar joins free text to a lead after it, which it must not if the text may mention that."""
        return self._p.rule(name, text) if self._mentionable else text

    # Reasoning

    def _after_reasoning(self, span: Span, budget: Parser | None, answer: Parser) -> Parser:
        p, start = self._p, self._shape.start
        opening = self._opening(span, start)
        block = opening + self._thought(span, start, budget)
        if start is Start.REPLY and span.open:
            block = p.optional(self._padding + span.close.core | block if span.lone_close else block)
        if not span.calls_end_it or budget:
            return block + answer
        rows = p.choice(*(self._row(calls) for calls in self._written if calls.marked))
        unclosed = opening + self._apart("thought", self._reasoning(span, start))
        return block + answer | p.grammar_only(unclosed + rows)

    def _opening(self, span: Span, start: Start) -> Parser:
        p = self._p
        if start is Start.REPLY:
            return self._padding + span.open.core + p.cut()
        # A model may write the marker again, although the prompt has it.
        return p.tolerate(self._space + span.open.core) if start is Start.REASONING else p.eps()

    def _closer(self, span: Span) -> Parser:
        """Enough of it to know it."""
        close = span.close if span.close.text else self._reply.between
        return close.decisive if close else self._p.literal(close.text)

    def _reasoning(self, span: Span, start: Start) -> Parser:
        """Its text, and the padding around that."""
        p, ends = self._p, self._ends_of_thought(span)
        bars = [barred(self._closer(span))] if span.close.text else self._bars_of_parts
        bars = [*bars, *map(barred, self._content_tokens)]
        if span.close.text.isspace():  # No line break is padding then, and none can end a fence's line.
            return p.tolerate(span.open.after) + p.reasoning(
                self._running_text(ends, [*bars, *self._mentionable], ends[:1], padding="")
            )
        stops = [*ends, self._answer_closed]
        text = self._running_text(stops, bars, ends[:1] if span.close.text else self._ends_of_parts)
        if span.close.text and len(ends) > 1:
            text += self._drafts(ends[0] | self._answer_closed, self._closed(span) + self._nothing_more)
        elif len(ends) > 1 and self._heads and self._ends_of_parts:
            closer = p.choice(*self._ends_of_parts)
            text += self._drafts(closer, p.peek(closer))
        before = p.eps() if start is Start.MID_REASONING else self._newlines + self._spaces(span.open)
        return before + p.reasoning(text) + self._newlines + p.tolerate(self._answer_closed)

    @cached_property
    def _answer_closed(self) -> Parser:
        """A model that answers where reasoning was due ends the reply with the closers of an answer."""
        p, reply = self._p, self._reply
        closers = [end.core + p.pad() for end in (reply.content.close, reply.end) if has_token(end.whole)]
        if not closers or reply.between:
            return p.choice()
        return p.repeat(p.choice(*closers), 1, 2) + p.peek(p.end() | self._turn_end)

    def _closed(self, span: Span) -> Parser:
        closer = self._closer(span)
        rest = span.close.as_closer(skip=1) if closer is not span.close.core else self._p.eps()
        return self._p.lenient(parser=self._ends_of_thought(span)[0], grammar=closer) + rest

    def _ends_of_thought(self, span: Span) -> list[Parser]:
        p, content = self._p, self._reply.content
        closer = self._closer(span)
        closer = p.optional(" ") + closer if span.close.before.startswith(" ") else closer
        if self._shape.budget is not None:
            return [closer]
        if span.close.text:
            return [p.choice(closer, *map(p.peek, self._content_tokens)), *self._heads]
        return [
            *self._boundaries,
            *(self._content_tokens if self._reply.between else self._openers(content.open)),
        ]

    @cached_property
    def _content_tokens(self) -> list[Parser]:
        """The opener of content ends reasoning, unless it could be mere words."""
        opener = self._reply.content.open
        if not has_token(opener.whole):
            return []
        return [self._p.tolerate(" ") + opener.core if opener.before.startswith(" ") else opener.core]

    def _thought(self, span: Span, start: Start, budget: Parser | None = None) -> Parser:
        """Reasoning and what ends it. Without that, the reply is truncated."""
        p, text, ends = self._p, self._reasoning(span, start), self._ends_of_thought(span)
        text = p.lenient(parser=text, grammar=budget) if budget else text
        if not span.close.text:
            return text + p.lenient(parser=p.peek(p.choice(*ends)), grammar=self._reply.between.whole)
        closed = self._closed(span)
        if len(ends) > 1:  # Calls end a block that is never closed, or only after them.
            closed |= p.parse_only(p.one_or_more(self._marked_calls) + p.optional(self._space + closed))
        return text + closed

    def _budget(self, span: Span | None) -> Parser | None:
        p, (count, message, vocabulary) = self._p, self._shape.budget or (None, "", None)
        if count is None:
            return None
        if span is None:
            raise RequestError("this format has no reasoning, so it has no end marker for a reasoning budget")
        if vocabulary is None:
            raise RequestError("a reasoning budget counts tokens, so it needs a vocabulary")
        first = self._closer(span)
        while first.parts and (has_token(first) or not span.close.text):
            first = first.parts[0]
        if not isinstance(first.node, n.Token) or (end := vocabulary.id_of(first.node.text)) is None:
            if not written(first):
                raise RequestError("this format's reasoning has no end marker for a reasoning budget")
            raise RequestError(f"a reasoning budget needs the end marker {written(first)!r} to be one token")

        def tokens(least: int, most: int) -> Parser:
            return p.gbnf(p.eps(), f"(!<[{end}]>){{{least},{most}}}") if most else p.eps()

        if not message:
            return tokens(0, count)
        spent = tokens(count, count) + message
        return tokens(0, count - 1) | spent if count else spent

    # The order of the parts

    @cached_property
    def _written(self) -> list[Calls]:
        return [calls for calls in self._reply.calls if self._shape.may_call and not calls.parse_only]

    def _maybe(self, options: list[Parser]) -> Parser:
        return self._p.optional(self._p.choice(*options)) if options else self._p.eps()

    @cached_property
    def _opener(self) -> list[Parser]:
        return [self._space + opener + self._p.cut() for opener in self._openers(self._reply.content.open)]

    @cached_property
    def _part(self) -> list[Parser]:
        """How a part of the answer may begin."""
        return [*self._opener, *self._calls_first]

    @cached_property
    def _calls_first(self) -> list[Parser]:
        return [self._any_calls + self._maybe(self._opener)] if self._read else []

    @cached_property
    def _further_parts(self) -> Parser:
        p, span = self._p, self._reply.reasoning
        marked = [self._marked_calls + self._maybe(self._opener)] if self._heads else []
        steps, after_dropped = [*marked], self._opener
        if self._reply.between:
            thought = []
            if span and span.open:
                block = self._opening(span, Start.REPLY) + self._thought(span, Start.REPLY)
                thought = [block + self._maybe(self._part)]
            steps.append(self._joint + p.tag("new_message", "") + p.choice(*thought, *self._part))
            after_dropped = [p.tag("new_message", "") + p.choice(*thought, *self._opener), *marked]
        if self._dropped:
            steps.append(p.choice(*self._dropped) + p.cut() + self._maybe(after_dropped))
        steps += [self._half_marked] if self._rescues else []
        return p.zero_or_more(p.choice(*steps) + self._prose()) if steps else p.eps()

    def _any_order(self) -> Parser:
        """A parser takes the parts in any order, and as often as they come."""
        reply, start = self._reply, self._shape.start
        first = self._prose(begun=start is Start.MID_CONTENT)
        preamble = [self._space + reply.preamble.core] if reply.preamble and not start.in_content else []
        return self._maybe(preamble) + self._maybe(self._beginnings()) + first + self._further_parts

    def _beginnings(self) -> list[Parser]:
        """What may stand before the first text. Calls in a fence or without markers may be all there is."""
        start = self._shape.start
        if start is Start.MID_CONTENT or not self._read:
            return [] if start.in_content else self._part
        p, joint = self._p, self._p.optional(self._joint) if self._reply.between else self._p.eps()
        after_calls = only_calls = p.eps()
        if self._rescues:
            marked = self._marked_calls | p.atomic(self._opened_calls)
            after_calls = only_calls = p.zero_or_more(marked) + p.optional(self._unmarked_calls)
        if self._heads:
            only_calls = self._fenced_calls | only_calls
        if start.in_content:
            return [only_calls]
        opened = [joint + opener + only_calls for opener in self._opener]
        return [*opened, self._any_calls + after_calls + self._maybe(self._opener), only_calls]

    def _after_failure(self) -> Parser:
        """Skips to the next call or part. Inside a row, only the name of an offered tool shows a call."""
        p, inside = self._p, []
        for calls in self._read:
            if not calls.marked or None not in leads(calls.open.core):
                between = calls.between.spaced if calls.between else p.chars("[,;\n]", 1, 1) + p.pad()
                head = p.choice(*(call.head for call in calls.spellings)) + p.offered()
                row = calls.row(parallel=True, head_is_trigger=True, opened=False)
                inside.append((between + p.peek(head), row))
        ends = p.choice(*self._heads, *self._next_part(self._read), *(start for start, _ in inside))
        rows = [self._calls(start + row) + self._prose() for start, row in inside]
        return p.tag("unparsed", p.until_certain(ends)) + self._maybe(rows) + self._further_parts

    def _orders(self) -> list[Parser]:
        """A grammar has only the orders that the template writes."""
        p, reply, in_content = self._p, self._reply, self._shape.start.in_content
        content, padding = reply.content, self._padding
        opener = padding + content.open.spaced if content.open and not in_content else p.eps()
        opener = p.optional(opener) if reply.preamble is not None and not reply.preamble else opener
        preamble = padding + reply.preamble.spaced if reply.preamble and not in_content else opener
        prose = self._apart("content", self._prose(not_first=self._not_first()) + content.close.whole)
        orders = [] if self._shape.must_call else [opener + prose]
        may_remark = reply.preamble and reply.between and not (in_content or self._shape.answer)
        if orders and may_remark:  # A message of commentary, and then the answer.
            orders.append(preamble + prose + reply.between.whole + opener + prose)
        for calls in self._written:
            orders += self._orders_with(calls, opener, preamble, prose)
        if not orders:
            raise RequestError(
                "a call is required, but the prompt has begun an answer that no call can follow"
            )
        return orders

    def _orders_with(self, calls: Calls, opener: Parser, preamble: Parser, prose: Parser) -> Iterator[Parser]:
        reply, shape = self._reply, self._shape
        content, between = reply.content, reply.between
        first, later = self._first_and_later(calls)
        may_write = not shape.must_call and not shape.answer
        may_follow = reply.calls_after_content and (calls.marked or bool(between))
        if may_follow and may_write:
            yield preamble + prose + later
        if shape.start.in_content:
            if may_follow and not may_write:
                yield content.close.whole + (later if between else first)
            return
        if may_follow and not may_write and reply.keeps_empty_content:
            yield preamble + content.close.whole + later
        if reply.calls_before_content and may_write:
            yield first + opener + prose
        # Content without markers may be empty, and then the first of these orders has the calls alone too.
        has_markers = content.open or reply.preamble or between or content.close.text
        if has_markers or not (may_follow and may_write):
            yield first

    def _first_and_later(self, calls: Calls) -> tuple[Parser, Parser]:
        """A row as it is written at the start of the answer, and after content."""
        p, reply, padding = self._p, self._reply, self._padding
        between, span = reply.between, reply.reasoning
        first = later = self._row(calls)
        if between:
            later = between.whole + (padding if has_token(between.whole) else p.eps()) + later
        if calls.marked:
            first = padding + first
        else:  # Elsewhere its text is no call, so the trigger says where it stands.
            may_be_later = reply.header or (span and (span.close.text or not between))
            place = p.eps() if may_be_later else p.start()
            first = self._trigger("first-calls", calls, place + padding + first)
            later = self._trigger("later-calls", calls, later)
        return first, padding + later if reply.content.close.text else later

    def _not_first(self) -> list[Parser]:
        """Where no marker opens content, it must not begin as another part does."""
        p, reply, start = self._p, self._reply, self._shape.start
        is_bare = not reply.content.open or (reply.preamble is not None and not reply.preamble)
        others = [calls.head for calls in reply.calls if not calls.marked]
        if (span := reply.reasoning) and span.open and start is Start.REPLY:
            others += [span.open.core, span.close.core] if span.lone_close else [span.open.core]
        if reply.header and start is Start.REPLY:
            others.append(reply.header.core)
        if not (is_bare and others) or start.in_content or self._shape.answer:
            return []
        return [as_read(self._space + p.choice(*others))]
