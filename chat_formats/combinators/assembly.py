"""Applies a request to a format. Nothing else knows of one, so no format can forget an option."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import cached_property

from chat_formats.combinators.arguments import CERTAIN, CLOSER, LIKELY, ONWARD
from chat_formats.combinators.builder import ChatBuilder, Reply, Span
from chat_formats.combinators.calls import Calls
from chat_formats.combinators.markers import (
    Marker,
    as_read,
    barred,
    blanks,
    has_token,
    leads,
    unwritten,
    walk,
    written,
)
from chat_formats.errors import RequestError
from chat_formats.request import Shape, Start
from peg import Parser
from peg.base import charset
from peg.base.classes import escape
from peg.definition import nodes as n
from peg.parsing.patterns import character_class

NEWLINES = "\r\n"
FENCE = "```"


class Assembly:
    def __init__(self, p: ChatBuilder, reply: Reply, shape: Shape) -> None:
        self._p = p
        self._reply = reply
        self._shape = shape
        self._read = reply.calls if shape.reads_calls else ()
        self._space = blanks(p)
        self._newlines = unwritten(p.chars(r"[\r\n]", 0))
        self._padding = p.lenient(parser=self._space, grammar=p.chars(r"[ \n]", 0, 4))

    def whole(self) -> Parser:
        p, span, start, end = self._p, self._reply.reasoning, self._shape.start, self._reply.end
        self._define_surroundings()
        budget = self._budget(span)
        answer = p.rule("answer", p.lenient(parser=self._any_order(), grammar=p.choice(*self._orders())))
        if end.text:
            ending = p.optional(end.before + end.core) + p.optional(end.after or "\n")
            answer += p.lenient(parser=p.eps(), grammar=ending)
        if span and (start is Start.REPLY or start.in_reasoning):
            opening = self._opening(span, start)
            block = opening + self._thought(span, start, budget)
            if start is Start.REPLY and span.open:
                block = p.optional(self._padding + span.close.core | block if span.lone_close else block)
            answer = block + answer
            if span.calls_end_it and not budget:
                rows = p.choice(*(self._row(calls) for calls in self._written if calls.marked))
                answer |= p.grammar_only(opening + self._reasoning(span, start) + rows)
        return answer + unwritten(p.end() | self._turn_end)

    def name_check(self) -> Callable[[list[str]], None]:
        """A function that refuses the names of tools that could not be read back."""
        heads = [
            part for calls in self._written for call in calls.spellings for part in walk(call.opener.whole)
        ]
        names = [key.parts[0].node for key in heads if isinstance(key.node, n.Key)]
        refused = charset.union(
            charset.SURROGATES, *(name.ranges for name in names if isinstance(name, n.Chars))
        )
        search, opener = re.compile(character_class(refused)).search, self._reply.content.open.text.strip()

        def check(names: list[str]) -> None:
            for name in names if opener in names or search("".join(names)) else ():
                if name == opener or (found := search(name)):
                    why = "opens content" if name == opener or not found else f"holds {found[0]!r}"
                    raise RequestError(f"this format cannot write the tool name {name!r}, which {why}")

        return check

    # Reasoning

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
        if span.close.text.isspace():  # No line break is padding then.
            return p.tolerate(span.open.after) + p.reasoning(self._text(ends, bars, padding=""))
        before = p.eps() if start is Start.MID_REASONING else self._newlines + self._spaces(span.open)
        return before + p.reasoning(self._text(ends, bars)) + self._newlines

    def _ends_of_thought(self, span: Span) -> list[Parser]:
        p, content = self._p, self._reply.content
        closer = self._closer(span)
        closer = p.optional(" ") + closer if span.close.before.startswith(" ") else closer
        if self._shape.budget is not None:
            return [closer]
        if span.close.text:
            return [closer, *self._heads]
        return [*self._boundaries, *([] if self._reply.between else self._openers(content.open))]

    def _thought(self, span: Span, start: Start, budget: Parser | None = None) -> Parser:
        """Reasoning and what ends it. Without that, the reply is truncated."""
        p, text, ends = self._p, self._reasoning(span, start), self._ends_of_thought(span)
        text = p.lenient(parser=text, grammar=budget) if budget else text
        if not span.close.text:
            return text + p.lenient(parser=p.peek(p.choice(*ends)), grammar=self._reply.between.whole)
        closer = self._closer(span)
        rest = span.close.as_closer(skip=1) if closer is not span.close.core else p.eps()
        closed = p.lenient(parser=ends[0], grammar=closer) + rest
        if len(ends) > 1:  # Calls end the block, but the model may still close it after them.
            closed |= p.parse_only(
                p.one_or_more(self._marked_calls) + p.optional(self._space + closer + rest)
            )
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
        while first.parts and not span.close.text:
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

    # Text

    def _text(self, ends: list[Parser], bars: list[Parser], padding: str = NEWLINES) -> Parser:
        """Read up to one of `ends`. It is written without `bars`, and without the lead of a call.

        So once a model has written that lead, a valid call follows.
        """
        p = self._p
        stop = p.lenient(parser=p.choice(*ends, self._turn_end), grammar=p.choice(*bars, *self._leads))
        return p.until(stop, padding=padding)

    def _spaces(self, opener: Marker) -> Parser:
        spaces = opener.after.removeprefix(opener.after.rstrip(" "))
        return self._p.tolerate(spaces) if spaces else self._p.eps()

    def _prose(self, begun: bool = False) -> Parser:
        """Content up to a boundary, and the line breaks that touch its ends."""
        p, reply, shape = self._p, self._reply, self._shape
        bars = [barred(reply.content.close.decisive)] * bool(reply.content.close)
        bars += self._bars_of_parts if reply.between else []
        if reply.reasoning and reply.reasoning.open and shape.budget is not None:
            bars += [barred(reply.reasoning.open.core), p.literal(reply.reasoning.open.text.strip())]
        text = self._text(self._boundaries, bars)
        if reply.between and not shape.reads_calls:  # What opens content inside a call's head opens none.
            head = p.verbatim(p.choice(*(calls.head for calls in reply.calls if calls.marked)))
            text = self._text([head, *self._boundaries], bars)
            text += unwritten(p.zero_or_more(self._newlines + head + text))
        before = p.eps() if begun else self._newlines + self._spaces(reply.content.open)
        prose = before + p.content(text) + self._newlines
        return self._json_answer(prose) if shape.json_answer else prose

    def _json_answer(self, rest: Parser) -> Parser:
        """A marker inside one of its strings is text. A code fence around it is dropped."""
        p, newlines = self._p, self._newlines

        def body(*ends: Parser) -> Parser:
            between = self._text([p.literal('"'), *ends, *self._boundaries], [])
            string = newlines + '"' + p.cut() + p.json_string_content() + p.optional('"')
            return p.cut() + p.content(between + p.zero_or_more(string + between))

        has_strings = p.peek(p.chars(r'[{\["]', 1, 1))
        fenced = FENCE + ("json" + p.pad() | p.pad() + has_strings) + body(p.literal(FENCE))
        read = p.optional(self._space + (has_strings + body() | fenced + p.optional(newlines + FENCE))) + rest
        value = p.add(n.Schema(read.index, "response_format", "{}", from_table=True))
        if self._reply.fenced_json:
            value |= p.grammar_only(f"{FENCE}json\n" + value + f"\n{FENCE}")
        return p.lenient(parser=p.eps(), grammar=self._padding) + value

    # The parts of an answer, and what ends each

    @cached_property
    def _turn_end(self) -> Parser:
        """The markers that end a turn, such as its own and that of the text, if nothing follows them."""
        p, close = self._p, self._reply.end
        end = p.repeat(p.choice(*[close.core] * bool(close), self._stop) + p.pad(), 1, 3) + p.end()
        padding = close.before if close else close.after
        return p.rule("turn-end", p.optional(padding) + end | padding + p.end() if padding else end)

    @cached_property
    def _stop(self) -> Parser:
        return self._p.choice(*(self._p.token(text.strip()) for text in self._shape.stop if text.strip()))

    @cached_property
    def _heads(self) -> list[Parser]:
        """Those that start a call anywhere."""
        return [calls.head for calls in self._read if calls.marked]

    @cached_property
    def _leads(self) -> list[Parser]:
        found = [lead for calls in self._reply.calls if calls.marked for lead in leads(calls.opening)]
        return [as_read(lead) for lead in found if lead]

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

    def _next_part(self, rows: tuple[Calls, ...]) -> Parser:
        reply = self._reply
        spans = [span.open for span in (reply.reasoning, reply.content) if span]
        return self._joint + self._p.choice(*(calls.head for calls in rows), *self._openers(*spans))

    @cached_property
    def _boundaries(self) -> list[Parser]:
        return [*self._heads, *self._dropped, *[self._next_part(self._read)] * bool(self._reply.between)]

    @cached_property
    def _bars_of_parts(self) -> list[Parser]:
        """Text without them goes on to no further part, whatever the parser is asked to read."""
        reply = self._reply
        parts = [self._next_part(reply.calls)] if reply.between else self._openers(reply.content.open)
        return [*map(barred, [*parts, *self._dropped])]

    # Calls

    @cached_property
    def _written(self) -> list[Calls]:
        return [calls for calls in self._reply.calls if self._shape.may_call and not calls.parse_only]

    def _row(self, calls: Calls) -> Parser:
        """The trigger is the lead, where that begins the row and nothing else. Otherwise it is the head."""
        reply = self._reply
        spans = [marker for span in (reply.reasoning, reply.content) if span for marker in span[:2]]
        others = [*self._shape.stop, *(m.text for m in (*spans, reply.between, reply.preamble) if m)]
        own = tuple(text for text in calls.announcements if not any(text in other for other in others))
        by_lead = calls.marked and all(text.startswith(own) for text in calls.openers)
        row = calls.row(self._shape.parallel, head_is_trigger=not by_lead)
        return self._trigger("calls", calls, row) if calls.marked else row

    def _trigger(self, name: str, calls: Calls, parser: Parser) -> Parser:
        """A lazy grammar leaves all before its trigger free, so it fits only where that is allowed."""
        shape, place = self._shape, self._reply.calls.index(calls)
        is_free = not shape.must_call and not shape.json_answer and shape.budget is None
        return self._p.rule(f"{name}-{place + 1}" if place else name, parser, trigger=is_free)

    def _calls(self, rows: list[Calls]) -> Parser:
        """A row of calls, and the rest of the reply if that is blank."""
        p = self._p
        blank_end = p.optional(self._space + p.peek(p.end() | self._turn_end))
        return self._space + p.choice(*map(self._row, rows)) + blank_end

    @cached_property
    def _marked_calls(self) -> Parser:
        return self._calls([calls for calls in self._read if calls.marked])

    def _define_surroundings(self) -> None:
        p, gap = self._p, self._p.pad()
        comma, turn_end = p.optional("," + gap), self._stop | p.end()
        closers, onward, likely, certain = [], [], [], []
        for calls in self._reply.calls:
            for call in calls.spellings:
                pieces = [*call.close.closers, *calls.close.closers]
                closers += [lead for piece in pieces for lead in leads(piece) if lead]
                opener = p.choice(*(lead or p.eps() for lead in leads(call.opener.core)))
                onward += [calls.between.spaced + opener] * bool(
                    calls.between or all(leads(call.opener.core))
                )
                onward += pieces
                closed = comma + p.sequence(*(piece + gap for piece in pieces))
                closed = call.close.core if has_token(call.close.whole) else closed
                another = calls.between.spaced + call.opener.core
                likely += [*(comma + piece for piece in pieces), another]
                certain += [closed if has_token(closed) else closed + turn_end, another]
        rules = {CLOSER: closers, ONWARD: [*onward, turn_end], LIKELY: [*likely, turn_end], CERTAIN: certain}
        for name, options in rules.items():
            p.rule(name, p.choice(*{option.node: option for option in options}.values()))

    # The order of the parts

    def _any_order(self) -> Parser:
        """A parser takes the parts in any order, and as often as they come."""
        p, reply, start, span = self._p, self._reply, self._shape.start, self._reply.reasoning

        def maybe(options: list[Parser]) -> Parser:
            return p.optional(p.choice(*options)) if options else p.eps()

        opener = [self._space + opener + p.cut() for opener in self._openers(reply.content.open)]
        marked = [self._marked_calls + maybe(opener)] if self._heads else []
        part = [*opener, self._calls([*self._read]) + maybe(opener)] if self._read else opener
        steps, after_dropped = [*marked], opener
        if reply.between:
            thought = []
            if span and span.open:
                thought = [self._opening(span, Start.REPLY) + self._thought(span, Start.REPLY) + maybe(part)]
            steps.append(self._joint + p.choice(*thought, *part))
            after_dropped = [*thought, *opener, *marked]
        if self._dropped:
            steps.append(p.choice(*self._dropped) + p.cut() + maybe(after_dropped))
        first = self._prose(begun=start is Start.MID_CONTENT)
        if not start.in_content:
            first = maybe([self._space + reply.preamble.core] if reply.preamble else []) + maybe(part) + first
        return first + p.zero_or_more(p.choice(*steps) + self._prose()) if steps else first

    def _orders(self) -> list[Parser]:
        """A grammar has only the orders that the template writes."""
        p, reply, shape, padding = self._p, self._reply, self._shape, self._padding
        content, between, in_content = reply.content, reply.between, shape.start.in_content
        opener = padding + content.open.spaced if content.open and not in_content else p.eps()
        opener = p.optional(opener) if reply.preamble is not None and not reply.preamble else opener
        preamble = padding + reply.preamble.spaced if reply.preamble and not in_content else opener
        may_write = not shape.must_call and not shape.json_answer
        prose = self._not_first() + self._prose() + content.close.whole
        orders = [] if shape.must_call else [opener + prose]
        for calls in self._written:
            row = later = self._row(calls)
            if between:
                later = between.whole + (padding if has_token(between.whole) else p.eps()) + row
            if calls.marked:
                row = padding + row
            else:  # Elsewhere its text is no call, so the trigger says where it stands.
                row = self._trigger(
                    "first-calls", calls, (p.eps() if reply.reasoning else p.start()) + padding + row
                )
                later = self._trigger("later-calls", calls, later)
            follows = reply.calls_after_content and (calls.marked or bool(between))
            later = padding + later if content.close.text else later
            if follows and may_write:
                orders.append(preamble + prose + later)
            if in_content:
                orders += [content.close.whole + (later if between else row)] * (follows and not may_write)
                continue
            if reply.calls_before_content and may_write:
                orders.append(row + opener + prose)
            if not (follows and may_write) or content.open or reply.preamble or between or content.close.text:
                orders.append(row)
        if not orders:
            raise RequestError(
                "a call is required, but the prompt has begun an answer that no call can follow"
            )
        return orders

    def _not_first(self) -> Parser:
        """Where no marker opens content, it must not begin as another part does."""
        p, reply, start = self._p, self._reply, self._shape.start
        is_bare = not reply.content.open or (reply.preamble is not None and not reply.preamble)
        others = [calls.head for calls in reply.calls if not calls.marked]
        if (span := reply.reasoning) and span.open and start is Start.REPLY:
            others += [span.open.core, *[span.close.core] * span.lone_close]
        if not (is_bare and others) or start.in_content or self._shape.json_answer:
            return p.eps()
        return p.negate(as_read(self._space + p.choice(*others)))
