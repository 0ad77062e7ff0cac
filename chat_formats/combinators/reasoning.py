"""The reasoning of a reply: its opener, its text, the ways in which it ends, and its budget of tokens."""

from functools import cached_property

from chat_formats.combinators.analysis import excluded_strings, has_token, written
from chat_formats.combinators.builder import ChatBuilder
from chat_formats.combinators.delimiters import Delimiters
from chat_formats.combinators.free_text import FreeText, space_after_opener
from chat_formats.combinators.primitives import blanks, line_breaks
from chat_formats.combinators.reply import Reply
from chat_formats.combinators.rows import CallRows
from chat_formats.errors import RequestError
from chat_formats.request import RequestShape, Start
from peg import Parser, Vocabulary
from peg.definition import nodes as n


class ReasoningBlock:
    """The parsers for the reasoning in the replies to one shape of request.

    Most formats end reasoning with a closer, such as `</think>`. In those without one, where a reply is a row
    of messages, the next part ends it.
    """

    def __init__(
        self,
        p: ChatBuilder,
        reply: Reply,
        shape: RequestShape,
        delimiters: Delimiters,
        rows: CallRows,
        text: FreeText,
    ) -> None:
        assert reply.reasoning
        self._p = p
        self._reply = reply
        self._span = reply.reasoning
        self._start = shape.start
        self._delimiters = delimiters
        self._rows = rows
        self._text = text
        self._has_closer = bool(self._span.close.text)
        close = self._span.close if self._has_closer else reply.between
        self._closer = close.decisive if close else p.literal(close.text)
        """The beginning by which the closer is recognised, or else that of the separator between parts."""
        self._budget = None if shape.budget is None else self._budgeted_text(*shape.budget)

    def before(self, answer: Parser) -> Parser:
        """Reasoning, from where the prompt leaves the model, and then `answer`."""
        p, span, start = self._p, self._span, self._start
        opening = self._opening(start)
        block = opening + self._through_end(start, self._budget)
        if start is Start.REPLY and span.open:
            block = p.optional(
                self._delimiters.padding + span.close.core | block if span.lone_close else block
            )
        if not span.calls_end_it or self._budget:
            return block + answer
        calls = p.choice(*(self._rows.row(calls) for calls in self._rows.writable if calls.marked))
        unclosed = opening + self._text.before_calls("thought", self._padded_text(start))
        return block + answer | p.grammar_only(unclosed + calls)

    def later_message(self) -> Parser:
        """Reasoning from its opener on, as a later message of a reply that has several."""
        return self._opening(Start.REPLY) + self._through_end(Start.REPLY, budget=None)

    def _opening(self, start: Start) -> Parser:
        p, opener = self._p, self._span.open.core
        if start is Start.REPLY:
            return self._delimiters.padding + opener + p.cut()
        # A model may write the opener again, although the prompt ends in it.
        return p.tolerate(blanks(p) + opener) if start is Start.REASONING else p.eps()

    def _through_end(self, start: Start, budget: Parser | None) -> Parser:
        """The text and what ends it. If nothing does, this fails, and the reply counts as truncated."""
        p, text = self._p, self._padded_text(start)
        if budget:
            text = p.lenient(parser=text, grammar=budget)
        if not self._has_closer:
            return text + p.lenient(parser=p.peek(p.choice(*self._ends)), grammar=self._reply.between.whole)
        closed = self._whole_closer
        if len(self._ends) > 1:  # Calls end reasoning too, and the closer may still follow them.
            closed |= p.parse_only(p.one_or_more(self._rows.marked) + p.optional(blanks(p) + closed))
        return text + closed

    def _padded_text(self, start: Start) -> Parser:
        """The text of reasoning, and the whitespace that is dropped around it."""
        p, span, ends, delimiters = self._p, self._span, self._ends, self._delimiters
        excluded = [excluded_strings(self._closer)] if self._has_closer else delimiters.excluded_from_part
        excluded = [*excluded, *map(excluded_strings, self._content_tokens)]
        if span.close.text.isspace():  # Then no line break is padding, and none can end a fence's line.
            text = self._text.with_quotations(
                ends, [*excluded, *self._text.mentionable], ends[:1], padding=""
            )
            return p.tolerate(span.open.after) + p.reasoning(text)
        closers = ends[:1] if self._has_closer else delimiters.of_part
        text = self._text.with_quotations([*ends, self._answer_closed], excluded, closers) + self._drafts()
        before = p.eps() if start is Start.MID_REASONING else space_after_opener(p, span.open)
        return before + p.reasoning(text) + line_breaks(p) + p.tolerate(self._answer_closed)

    def _drafts(self) -> Parser:
        """The rest of the text from its first call on, where calls can end reasoning."""
        p, delimiters = self._p, self._delimiters
        if len(self._ends) <= 1 or not (self._has_closer or (delimiters.heads and delimiters.of_part)):
            return p.eps()
        if self._has_closer:
            closer = self._ends[0] | self._answer_closed
            after_real_calls = self._whole_closer + delimiters.nothing_more
        else:
            closer = p.choice(*delimiters.of_part)
            after_real_calls = p.peek(closer)
        text = self._text.until([closer, p.choice(*delimiters.heads)])
        return self._text.quotations.drafts(text, closer, after_real_calls)

    # What ends the text

    @cached_property
    def _ends(self) -> list[Parser]:
        """The delimiters of the text. If it has a closer, that is the first, and the rest are heads."""
        p, delimiters = self._p, self._delimiters
        closer = p.optional(" ") + self._closer if self._span.close.before.startswith(" ") else self._closer
        if self._budget:  # The grammar counts tokens up to the closer, so nothing else may end the text.
            return [closer]
        if self._has_closer:
            return [p.choice(closer, *map(p.peek, self._content_tokens)), *delimiters.heads]
        openers = self._content_tokens if self._reply.between else delimiters.content_openers
        return [*delimiters.of_content, *openers]

    @cached_property
    def _whole_closer(self) -> Parser:
        """The closer. The parser needs only its decisive beginning, or else the opener of content."""
        p, close = self._p, self._span.close
        rest = p.eps() if self._closer is close.core else close.as_closer(skip=1)
        return p.lenient(parser=self._ends[0], grammar=self._closer) + rest

    @cached_property
    def _content_tokens(self) -> list[Parser]:
        """The opener of content, if it holds a token. It then ends reasoning, as mere words would not."""
        opener = self._reply.content.open
        if not has_token(opener.whole):
            return []
        return [self._p.tolerate(" ") + opener.core if opener.before.startswith(" ") else opener.core]

    @cached_property
    def _answer_closed(self) -> Parser:
        """The closers of an answer at the reply's end, from a model that answered where reasoning was due."""
        p, reply = self._p, self._reply
        closers = [end.core + p.pad() for end in (reply.content.close, reply.end) if has_token(end.whole)]
        if not closers or reply.between:
            return p.choice()
        return p.repeat(p.choice(*closers), 1, 2) + self._delimiters.at_end

    # The budget

    def _budgeted_text(self, count: int, message: str, vocabulary: Vocabulary | None) -> Parser:
        """The grammar of up to `count` tokens other than the closer. `message` follows if all are spent."""
        p, end = self._p, self._closing_token(vocabulary)

        def tokens(least: int, most: int) -> Parser:
            return p.gbnf(p.eps(), f"(!<[{end}]>){{{least},{most}}}") if most else p.eps()

        if not message:
            return tokens(0, count)
        spent = tokens(count, count) + message
        return tokens(0, count - 1) | spent if count else spent

    def _closing_token(self, vocabulary: Vocabulary | None) -> int:
        """The id of the token with which the closer begins."""
        if vocabulary is None:
            raise RequestError("a reasoning budget counts tokens, so it needs a vocabulary")
        first = self._closer
        while first.parts and (has_token(first) or not self._has_closer):
            first = first.parts[0]
        if isinstance(first.node, n.Token) and (token := vocabulary.id_of(first.node.text)) is not None:
            return token
        if not written(first):
            raise RequestError("this format's reasoning has no end marker for a reasoning budget")
        raise RequestError(f"a reasoning budget needs the end marker {written(first)!r} to be one token")
