"""Free text, and the calls in it that are only quoted."""

from collections.abc import Sequence
from functools import cached_property

from chat_formats.combinators.arguments import NOT_IN_NAME
from chat_formats.combinators.code_spans import code_spans, if_open
from chat_formats.combinators.markers import (
    Marker,
    as_read,
    barred,
    has_token,
    leads,
    token_leads,
    unwritten,
    written,
)
from chat_formats.combinators.unmarked import Unmarked
from chat_formats.notes import NoteKind
from peg import Parser
from peg.base.classes import escape
from peg.definition import nodes as n

NEWLINES = "\r\n"
FENCE = "```"


class Texts(Unmarked):
    def _text(self, ends: Sequence[Parser], bars: Sequence[Parser] = (), padding: str = NEWLINES) -> Parser:
        """Read up to one of `ends`, and written without `bars`."""
        p = self._p
        text = p.until(
            p.lenient(parser=p.choice(*ends, self._turn_end), grammar=p.choice(*bars)), padding=padding
        )
        if not p.mends:
            return text
        # A search cannot ask which tools were offered, so it also stops where no repair applies.
        return text + unwritten(
            p.zero_or_more(self._newlines + p.negate(p.choice(*ends, self._turn_end)) + p.any() + text)
        )

    def _running_text(
        self,
        ends: list[Parser],
        bars: list[Parser],
        closers: list[Parser],
        not_first: Sequence[Parser] = (),
        padding: str = NEWLINES,
        is_answer: bool = False,
    ) -> Parser:
        """Text in which a call is text too if it stands in code. That must close before one of `closers`.

        It is written without the lead of a call, so once a model has written that, a valid call follows.
        """
        p = self._p
        at_start = [
            *not_first,
            *(p.optional(p.chars("[a-z]", 0) + "\n") + lead for lead in self._mentionable),
        ]
        opening = p.lenient(parser=p.eps(), grammar=p.negate(p.choice(*at_start))) if at_start else p.eps()
        text = self._text(ends, [*bars, *self._unquoted_leads], padding)
        if not self._read:
            return opening + text
        spans, fence = code_spans(p), p.chars("[ ]", 0, 8) + self._fence
        if rescues := is_answer and self._rescues:
            text = p.lenient(parser=self._up_to_unmarked(ends, fence, padding), grammar=text)
        recalled = p.add(n.Recall(text.index))
        quotations = [self._quotation(span.close, span.broken, closers) for span in spans]
        further = p.peek(self._newlines + self._quotable) + if_open(p, spans, quotations) + recalled
        if rescues:  # A fence may hold calls to mend, unless it closes an earlier one.
            closing = p.chars("[ ]", 0, 8) + if_open(p, spans, [span.close for span in spans]) + recalled
            other = p.negate(self._unmarked_calls) + p.add(n.Recall((fence + text).index))
            further |= self._newlines + p.peek(fence) + (closing | other)
        return opening + recalled + unwritten(p.zero_or_more(further))

    def _up_to_unmarked(self, ends: list[Parser], fence: Parser, padding: str) -> Parser:
        """Text that also ends at a fence, and at unmarked calls that end the reply."""
        p = self._p
        search = p.until(p.choice(*ends, *self._maybe_unmarked, self._turn_end), padding=padding)
        real = p.choice(*ends, self._turn_end, fence, self._unmarked_calls)
        # Rows that do not end the reply are passed as one, or each would try all later ones.
        passed = p.verbatim(p.one_or_more(self._unmarked_row)) | p.any()
        return search + p.zero_or_more(self._newlines + p.negate(real) + passed + search)

    @cached_property
    def _rescues(self) -> bool:
        return self._p.mends and bool(self._read) and not self._shape.answer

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
    def _passed_call(self) -> Parser:
        """A closer inside a call's own values closes nothing."""
        p = self._p
        calls = p.optional(self._joint) + self._any_calls if self._reply.between else self._marked_calls
        return p.rule("quoted-call", p.peek(self._quotable) + (calls | self._quotable))

    def _quotation(self, close: Parser, broken: Parser, closers: list[Parser]) -> Parser:
        """From a call through the end of the code that it stands in."""
        p = self._p
        text = p.until_one_of(["`", "~", "\n", p.choice(self._quotable, *closers)])
        other = p.negate(p.choice(close, broken, *closers)) + p.choice(
            self._passed_call, p.chars("[`]"), p.any()
        )
        quoted = p.verbatim(self._passed_call + text + p.zero_or_more(other + text))
        start = p.negate(broken) + self._newlines + p.negate(p.choice(*closers)) + p.note(NoteKind.QUOTATION)
        return start + quoted + (close | p.add(n.CutOff())) + p.tag("quotation_end", "")

    def _drafts(self, closer: Parser, last: Parser) -> Parser:
        """The rest of reasoning from a call on, if it closes. Calls right before `last` are meant."""
        p, head = self._p, self._p.choice(*self._heads)
        meant = p.one_or_more(self._marked_calls) + self._space + last
        draft = (
            self._newlines + p.peek(head) + p.negate(meant) + self._passed_call + self._text([closer, head])
        )
        ending = p.peek(self._newlines + (closer | meant) | p.add(n.CutOff()))
        first = self._newlines + p.negate(closer) + p.peek(head) + p.note(NoteKind.QUOTATION)
        return p.tolerate(first + p.verbatim(p.one_or_more(draft)) + ending)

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
        text = self._running_text(ends, bars, self._ends_of_parts, not_first, is_answer=True) + further
        before = p.eps() if begun else self._newlines + self._spaces(reply.content.open)
        prose = before + p.content(text) + self._newlines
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
