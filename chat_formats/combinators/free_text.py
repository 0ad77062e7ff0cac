"""Free text, and the calls in it that are only quoted."""

from collections.abc import Sequence
from functools import cached_property

from chat_formats.combinators.analysis import as_read, barred, has_token, leads, token_leads, written
from chat_formats.combinators.arguments import NOT_IN_NAME
from chat_formats.combinators.code_spans import CodeSpans, Spans
from chat_formats.combinators.markers import Marker, unwritten
from chat_formats.combinators.tags import CLOSER
from chat_formats.combinators.unmarked import Unmarked
from chat_formats.notes import NoteKind
from peg import Parser
from peg.base.classes import escape
from peg.definition import nodes as n

NEWLINES = "\r\n"
FENCE = "```"


class Texts(Unmarked):
    def _text(
        self,
        ends: Sequence[Parser],
        bars: Sequence[Parser] = (),
        padding: str = NEWLINES,
        rescues: bool = False,
    ) -> Parser:
        """Read up to one of `ends`, or with `rescues` a call to mend. It is written without `bars`."""
        p, end = self._p, self._p.choice(*ends, self._turn_end)
        stop = p.choice(end, *self._half_marked_beginnings) if rescues else end
        text = p.until(p.lenient(parser=stop, grammar=p.choice(*bars, *self._turn_openers)), padding=padding)
        if not p.mends:
            return text
        # A search cannot ask which tools were offered, so it also stops where no repair applies.
        end = end | self._half_marked if rescues else end
        further = p.zero_or_more(self._newlines + p.negate(end) + p.any() + text)
        read = p.peek(self._half_marked) | text + further if rescues else text + further
        return p.lenient(parser=read, grammar=text)

    @cached_property
    def _turn_openers(self) -> list[Parser]:
        return [*map(self._p.token, self._shape.turn_openers)]

    def _running_text(
        self,
        ends: list[Parser],
        bars: list[Parser],
        closers: list[Parser],
        not_first: Sequence[Parser] = (),
        padding: str = NEWLINES,
        rescues: bool = False,
    ) -> Parser:
        """Text in which a call is text too if it is quoted. No quotation goes on past one of `closers`.

        It is written without the lead of a call, so once a model has written that, a valid call follows.
        """
        p = self._p
        at_start = [
            *not_first,
            *(p.optional(p.chars("[a-z]", 0) + "\n") + lead for lead in self._mentionable),
        ]
        opening = p.lenient(parser=p.eps(), grammar=p.negate(p.choice(*at_start))) if at_start else p.eps()
        text = self._text(ends, [*bars, *self._unquoted_leads], padding, rescues)
        if not self._read:
            return opening + text
        recalled = p.add(n.Recall(text.index))
        return opening + recalled + unwritten(p.zero_or_more(self._any_quotation(closers) + recalled))

    @cached_property
    def _all_leads(self) -> list[Parser]:
        return [lead for calls in self._reply.calls if calls.marked for lead in leads(calls.opening) if lead]

    @cached_property
    def _mentionable(self) -> list[Parser]:
        """The leads that a grammar allows in code. A name could take in one that begins like a name."""
        return [as_read(lead) for lead in self._all_leads if written(lead)[0] in NOT_IN_NAME]

    @cached_property
    def _unquoted_leads(self) -> list[Parser]:
        """A lead is only mentioned between backticks, or between the two lines of a fence."""
        p = self._p
        before = p.chars("[^`\n]", 1, 1) | p.chars("[^`a-z]", 1, 1) + p.chars("[a-z]", 0) + "\n"
        after = p.chars("[^`\n]", 1, 1) | "\n" + p.chars("[^`]", 1, 1)
        always = [as_read(lead) for lead in self._all_leads if written(lead)[0] not in NOT_IN_NAME]
        return [*always, *(before + lead | lead + after for lead in self._mentionable)]

    @cached_property
    def _quotable(self) -> Parser:
        """Where a call begins in the middle of text."""
        between, heads = self._reply.between, [calls.head for calls in self._read if not calls.marked]
        after_joint = (
            [self._joint + self._p.choice(*heads)] if between and not has_token(between.whole) else []
        )
        return self._p.choice(*self._heads, *after_joint)

    @cached_property
    def _whole_calls(self) -> Parser:
        p = self._p
        calls = p.optional(self._joint) + self._any_calls if self._reply.between else self._marked_calls
        return p.rule(
            "whole-calls", p.one_or_more(p.peek(self._space + self._quotable) + calls | self._half_marked)
        )

    @cached_property
    def _passed_calls(self) -> Parser:
        """A closer inside a call's own values closes nothing."""
        return self._p.rule("quoted-calls", self._p.verbatim(self._whole_calls | self._quotable))

    def _meant(self, close: Parser, last: Parser) -> Parser:
        """In reasoning or a fence, calls that are no draft: only the end of the reply or `last` follows them.

        So is one that cannot be read, if it runs to the end of the reply without a `close` of its span. It
        then breaks or is unfinished, as it would be anywhere.
        """
        p, closer = self._p, self._p.ref(CLOSER)
        inside = p.until(p.choice(close, self._quotable, closer, self._turn_end))
        broken = self._space + self._quotable + inside + p.zero_or_more(closer + p.pad()) + self._nothing_more
        whole = self._whole_calls + (self._space + last | self._nothing_more)
        return whole | p.negate(self._whole_calls) + broken

    def _any_quotation(self, closers: list[Parser]) -> Parser:
        """A call, if the recalled text leaves a span open. It is built once for all texts that end alike."""
        p, key = self._p, tuple(closer.index for closer in closers)
        if key not in self._quotations:
            spans = CodeSpans(p, p.choice(*closers, self._turn_end))
            each = p.choice(*(kind.is_open + self._quotation(kind, closers) for kind in spans.kinds))
            is_call = p.peek(self._newlines + (self._quotable | self._half_marked))
            self._quotations[key] = is_call + spans.any_is_open + each
        return self._quotations[key]

    @cached_property
    def _quotations(self) -> dict[tuple[int, ...], Parser]:
        return {}

    def _quotation(self, spans: Spans, closers: list[Parser]) -> Parser:
        """From a call through the end of the span that it stands in."""
        p, closer = self._p, self._p.choice(*closers)
        meant = spans.spares_last_calls + self._meant(p.choice("```", "~~~", closer), closer)
        start = p.negate(spans.broken) + self._newlines + p.negate(closer | meant)
        stop, unclosed = closer | self._turn_end, p.add(n.CutOff())
        text = p.until_one_of(["`", "~", "\r", "\n", "<", self._quotable | stop])
        if spans.may_stay_open:  # Then the first call decides, and the rest need not be held back.
            start, stop, unclosed = start + p.cut(), self._newlines + stop | meant, p.eps()
        piece = p.choice(p.chars(r"[ \t\r\n]"), self._passed_calls, p.chars("[`]"), p.any())
        step = p.negate(spans.broken | stop) + piece + text
        through_closer = (
            is_open + self._passed_calls + text + p.zero_or_more(p.negate(close) + step) + (close | unclosed)
            for is_open, close in spans.closers
        )
        return start + self._quoted(p.choice(*through_closer))

    def _quoted(self, text: Parser) -> Parser:
        p = self._p
        return p.note(NoteKind.QUOTATION) + text + p.tag("quotation_end", "")

    def _drafts(self, closer: Parser, last: Parser) -> Parser:
        """The rest of reasoning from a call on. Only calls right before its end or `last` are meant."""
        p, head = self._p, self._p.choice(*self._heads)
        text = self._text([closer, head])
        start = (
            self._newlines + p.negate(closer) + p.peek(head) + p.negate(self._meant(closer, last)) + p.cut()
        )
        # Only a call that cannot be read leaves its end unknown, and so takes in the text after it.
        draft = (
            p.negate(self._whole_calls) + self._quoted(self._passed_calls + text)
            | self._quoted(self._passed_calls) + text
        )
        return unwritten(p.zero_or_more(start + draft))

    def _spaces(self, opener: Marker) -> Parser:
        spaces = opener.after.removeprefix(opener.after.rstrip(" "))
        return self._p.tolerate(spaces) if spaces else self._p.eps()

    def _prose(self, begun: bool = False, not_first: Sequence[Parser] = ()) -> Parser:
        """Content up to a boundary, and the line breaks that touch its ends."""
        p, reply, shape = self._p, self._reply, self._shape
        bars = [barred(reply.content.close.decisive)] if reply.content.close else []
        bars += self._bars_of_parts if reply.between else []
        if reply.reasoning and reply.reasoning.open and shape.budget is not None:
            bars += [barred(reply.reasoning.open.core), p.literal(reply.reasoning.open.text.strip())]
        ends, further = self._boundaries, p.eps()
        if reply.between and not shape.reads_calls:  # What opens content inside a call's head opens none.
            head = p.verbatim(p.choice(*(calls.head for calls in reply.calls if calls.marked)))
            ends = [head, *ends]
            further = unwritten(p.zero_or_more(self._newlines + head + self._text(ends)))
        text = self._running_text(ends, bars, self._ends_of_parts, not_first, rescues=self._rescues) + further
        before = p.eps() if begun else self._newlines + self._spaces(reply.content.open)
        # A call that the mapper may take for text keeps the line breaks before it.
        after = unwritten(p.peek(self._unopened_call) | self._newlines) if self._rescues else self._newlines
        prose = before + p.content(text) + after
        if shape.answer == "language":
            return self._answer(self._verbatim_answer())
        return self._json_answer(prose) if shape.answer else prose

    @cached_property
    def _ends_of_parts(self) -> list[Parser]:
        """No code goes on past them."""
        return [*self._dropped, *token_leads(self._reply.between.core)]

    def _json_answer(self, rest: Parser) -> Parser:
        """A marker inside one of its strings is text. A code fence around it is dropped."""
        p, newlines = self._p, self._newlines

        def body(*ends: Parser) -> Parser:
            between = self._text([p.literal('"'), *ends, *self._boundaries])
            string = newlines + '"' + p.cut() + p.json_string_content() + p.optional('"')
            return p.cut() + p.content(between + p.zero_or_more(string + between))

        has_strings = p.peek(p.chars(r'[{\["]', 1, 1))
        fenced = FENCE + ("json" + p.pad() | p.pad() + has_strings) + body(p.literal(FENCE))
        read = p.optional(self._space + (has_strings + body() | fenced + p.optional(newlines + FENCE))) + rest
        return self._answer(read, self._reply.fenced_json)

    def _verbatim_answer(self) -> Parser:
        """In a language of the user's, a fence, a marker or a last line break may be part of the answer."""
        p, close = self._p, self._reply.content.close
        ends = [*self._dropped, *self._next_part(self._read)]
        ends = [p.optional(close.before) + end if close.before else end for end in ends]
        padding = p.chars(f"[{escape(self._shape.answer_padding)}]", 0)
        return padding + p.content(self._text(ends, padding="")) + self._newlines

    def _answer(self, read: Parser, may_be_fenced: bool = False) -> Parser:
        p = self._p
        value = p.add(n.Schema(read.index, "response_format", "{}", from_table=True))
        if may_be_fenced:
            value |= p.grammar_only(f"{FENCE}json\n" + value + f"\n{FENCE}")
        padding = "".join(char for char in " \n" if char in self._shape.answer_padding)
        written = p.chars(f"[{escape(padding)}]", 0, self._reply.padding)
        return p.lenient(parser=p.eps(), grammar=written) + value
