"""The content of a reply: prose, or the answer that a `response_format` asks for."""

from collections.abc import Sequence

from chat_formats.combinators.analysis import excluded_strings
from chat_formats.combinators.builder import ChatBuilder
from chat_formats.combinators.delimiters import Delimiters
from chat_formats.combinators.free_text import FreeText, space_after_opener
from chat_formats.combinators.primitives import blanks, line_breaks, unread, unwritten
from chat_formats.combinators.repairs.unmarked import UnmarkedCalls
from chat_formats.combinators.reply import Reply
from chat_formats.request import RequestShape, Start
from peg import Parser
from peg.base.classes import escape
from peg.definition import nodes as n

_FENCE = "```"


class ContentBlock:
    """The parsers for the content in the replies to one shape of request. They begin after its opener."""

    def __init__(
        self,
        p: ChatBuilder,
        reply: Reply,
        shape: RequestShape,
        delimiters: Delimiters,
        text: FreeText,
        unmarked: UnmarkedCalls | None,
    ) -> None:
        self._p = p
        self._reply = reply
        self._shape = shape
        self._delimiters = delimiters
        self._text = text
        self._unmarked = unmarked

    def read(self, begun: bool = False) -> Parser:
        """Content up to its next delimiter. If the prompt has `begun` it, leading whitespace is kept."""
        return self._content(begun, not_first=())

    def written(self) -> Parser:
        """Content and its closer, for the grammar."""
        content = self._content(begun=False, not_first=self._other_beginnings())
        return self._text.before_calls("content", content + self._reply.content.close.whole)

    def _content(self, begun: bool, not_first: Sequence[Parser]) -> Parser:
        if self._shape.answer == "language":
            return self._answer(self._verbatim_text())
        prose = self._prose(begun, not_first)
        if self._shape.answer == "json":
            return self._answer(self._p.optional(self._json_text()) + prose, self._reply.fenced_json)
        return prose

    # Prose

    def _prose(self, begun: bool, not_first: Sequence[Parser]) -> Parser:
        """Free text, without the line breaks at its ends."""
        p, reply, delimiters, unmarked = self._p, self._reply, self._delimiters, self._unmarked
        ends, after_heads = delimiters.of_content, p.eps()
        if reply.between and not self._shape.reads_calls:
            # Calls are text here. A head may hold the opener of content, so each is passed as a whole.
            head = p.verbatim(p.choice(*(calls.head for calls in reply.calls if calls.marked)))
            ends = [head, *ends]
            after_heads = unwritten(p.zero_or_more(line_breaks(p) + head + self._text.until(ends)))
        text = self._text.with_quotations(
            ends, self._excluded(), delimiters.of_part, not_first, rescuing=unmarked
        )
        before = p.eps() if begun else space_after_opener(p, reply.content.open)
        after = line_breaks(p)
        if unmarked:  # A call that may yet turn out to be text keeps the line breaks before it.
            after = unwritten(p.peek(unmarked.with_closer) | after)
        return before + p.content(text + after_heads) + after

    def _excluded(self) -> list[Parser]:
        """What the grammar keeps out of prose, besides trigger prefixes."""
        reply, reasoning, excluded = self._reply, self._reply.reasoning, []
        if reply.content.close:
            excluded.append(excluded_strings(reply.content.close.decisive))
        if reply.between:
            excluded += self._delimiters.excluded_from_part
        if reasoning and reasoning.open and self._shape.budget is not None:
            # Reasoning must not open again to get round the budget, as a token or spelled out.
            excluded += [excluded_strings(reasoning.open.core), self._p.literal(reasoning.open.text.strip())]
        return excluded

    def _other_beginnings(self) -> list[Parser]:
        """What content without an opener must not begin with, since the parser would read another part."""
        p, reply, start = self._p, self._reply, self._shape.start
        has_opener = reply.content.open and not reply.has_bare_preamble
        if has_opener or start.in_content or self._shape.answer:
            return []
        others = [calls.head for calls in reply.calls if not calls.marked]
        if (span := reply.reasoning) and span.open and start is Start.REPLY:
            others += [span.open.core, span.close.core] if span.lone_close else [span.open.core]
        if reply.header and start is Start.REPLY:
            others.append(reply.header.core)
        return [(blanks(p) + p.choice(*others)).as_read()] if others else []

    # The answer to a response format

    def _answer(self, read: Parser, may_be_fenced: bool = False) -> Parser:
        """Reads as `read` does. The grammar has the request's response format instead."""
        p = self._p
        value = p.add(n.Schema(read.index, "response_format", "{}", from_table=True))
        if may_be_fenced:
            value |= p.grammar_only(f"{_FENCE}json\n" + value + f"\n{_FENCE}")
        padding = "".join(char for char in " \n" if char in self._shape.answer_padding)
        return unread(p, p.chars(f"[{escape(padding)}]", 0, self._reply.padding)) + value

    def _json_text(self) -> Parser:
        """A JSON answer. A marker inside its strings is text, and a code fence around it is dropped."""
        p = self._p

        def body(*ends: Parser) -> Parser:
            between_strings = self._text.until([p.literal('"'), *ends, *self._delimiters.of_content])
            string = line_breaks(p) + '"' + p.cut() + p.json_string_content() + p.optional('"')
            return p.cut() + p.content(between_strings + p.zero_or_more(string + between_strings))

        may_hold_strings = p.peek(p.chars(r'[{\["]', 1, 1))
        fence_opener = _FENCE + ("json" + p.pad() | p.pad() + may_hold_strings)
        fenced = fence_opener + body(p.literal(_FENCE)) + p.optional(line_breaks(p) + _FENCE)
        return blanks(p) + (may_hold_strings + body() | fenced)

    def _verbatim_text(self) -> Parser:
        """An answer in the user's own language, of which a fence, a head or a last line break may be part."""
        p, close = self._p, self._reply.content.close
        ends = [*self._delimiters.dropped, *self._delimiters.next_parts]
        if close.before:
            ends = [p.optional(close.before) + end for end in ends]
        padding = p.chars(f"[{escape(self._shape.answer_padding)}]", 0)
        return padding + p.content(self._text.until(ends, padding="")) + line_breaks(p)
