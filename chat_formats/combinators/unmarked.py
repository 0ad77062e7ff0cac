"""Calls that lack some of the format's markers or all of them, which only a mending parser reads."""

from functools import cached_property
from itertools import starmap

from chat_formats.combinators.analysis import token_leads, written
from chat_formats.combinators.delimiters import Landmarks
from chat_formats.combinators.foreign import ForeignCalls
from chat_formats.combinators.markers import all_but
from chat_formats.combinators.tags import CLOSER
from peg import Parser

_MOST_WRAPPERS = 3
_LONGEST_NAME = 64
_SIGNS = "0-9_|｜▁:./-"
"""What stands between the words of a tag's name."""


class Unmarked(Landmarks):
    @cached_property
    def _rescues(self) -> bool:
        return self._p.mends and bool(self._read) and not self._shape.answer

    @cached_property
    def _foreign(self) -> ForeignCalls:
        return ForeignCalls(self._p)

    def _fenced(self, calls: Parser) -> Parser:
        p, fence = self._p, self._space + self._p.chars("[`~]", 3)
        return fence + p.chars(r"[\w+-]", 0, 20) + calls + fence

    def _whole_answer(self, calls: Parser) -> Parser:
        p = self._p
        closer = p.optional(self._space + p.choice(*self._dropped))
        return p.peek(calls + closer + self._nothing_more) + calls

    @cached_property
    def _fenced_calls(self) -> Parser:
        """A fence that holds nothing but marked calls, and ends the reply."""
        return self._whole_answer(self._fenced(self._p.one_or_more(self._marked_calls))) + self._blank_rest

    def _if_they_fit(self, calls: Parser) -> Parser:
        """No grammar has held their arguments to the schema, so the mapper may still take them for text."""
        p = self._p
        return p.tag("unmarked", calls + p.optional(self._space + p.end()))

    # Calls with one of the format's own markers. They count anywhere in the answer, as marked calls do.

    @cached_property
    def _own_openers(self) -> list[Parser]:
        return self._own_tokens([calls.opening for calls in self._read if calls.marked])

    @cached_property
    def _own_closers(self) -> list[Parser]:
        rows = [calls for calls in self._read if calls.marked]
        markers = [calls.close for calls in rows] + [call.close for calls in rows for call in calls.spellings]
        return self._own_tokens([closer for marker in markers for closer in marker.closers])

    def _own_tokens(self, markers: list[Parser]) -> list[Parser]:
        tokens = {lead.node: lead for marker in markers for lead in token_leads(marker)}
        return [token for token in tokens.values() if self._is_only_of_calls(written(token))]

    @cached_property
    def _half_marked_beginnings(self) -> list[Parser]:
        """Where a search for such calls stops. These are few enough in prose to be tried one by one."""
        return (
            [*self._own_openers, "\n" + self._foreign.beginning] if self._own_closers else self._own_openers
        )

    @cached_property
    def _opened_calls(self) -> Parser:
        """The format's opener, and then calls in another syntax."""
        p, calls = self._p, self._foreign.listed(self._foreign.any)
        openers = p.repeat(self._space + p.choice(*self._own_openers), 1, _MOST_WRAPPERS)
        # Without a closer, words on the same line show that the opener is only mentioned.
        line_end = p.chars(r"[ \t]", 0) + p.choice(
            p.chars(r"[\r\n]", 1, 1), p.end(), self._turn_end, *self._own_openers
        )
        closers = p.repeat(self._space + p.ref(CLOSER), 1, _MOST_WRAPPERS) | p.peek(line_end)
        is_own = self._space + p.choice(*self._heads)
        return p.rule("opened-calls", p.negate(is_own) + openers + (self._fenced(calls) | calls) + closers)

    @cached_property
    def _unopened_call(self) -> Parser:
        """A call that only the format's closer marks."""
        p, foreign, closer = self._p, self._foreign, self._p.choice(*self._own_closers)
        # Objects nest, so without a look at the lines each of many open ones would be read to the end.
        is_closed = p.negate("{") | p.peek(
            p.until_one_of([closer, "\n{", "\n\n", "\n```"]) + self._space + closer
        )
        call = p.peek(foreign.beginning) + is_closed + foreign.listed(foreign.evident, most=1)
        call += p.repeat(self._space + closer, 1, _MOST_WRAPPERS)
        # Where only one call is allowed, a marked one that follows is the one that a grammar knows of.
        return p.rule(
            "unopened-call",
            self._space + call + (p.eps() if self._shape.parallel else p.peek(self._nothing_more)),
        )

    @cached_property
    def _half_marked(self) -> Parser:
        p = self._p
        if not self._rescues:
            return p.choice()
        unopened = self._if_they_fit(self._unopened_call + self._newlines)
        return p.atomic(self._opened_calls + self._blank_rest) | p.atomic(unopened)

    # Calls without any. They count only where the answer holds nothing else.

    @cached_property
    def _unmarked_calls(self) -> Parser:
        """The rest of an answer that has had no text."""
        p, row = self._p, self._unmarked_row
        separator = p.optional(p.pad() + p.chars("[,;]", 1, 1))
        unmarked = p.one_or_more(p.negate(self._marked_calls | self._opened_calls) + row)
        mixed = self._newlines + self._if_they_fit(separator + unmarked)
        if self._shape.parallel:
            mixed = p.one_or_more(self._marked_calls | self._opened_calls | mixed)
        fenced = self._newlines + self._if_they_fit(self._fenced(p.one_or_more(row)))
        # Marked calls must not wait for the end of the reply.
        is_marked = self._space + p.choice(*self._heads, *self._own_openers)
        return p.negate(is_marked) + self._whole_answer(p.rule("unmarked-calls", fenced | mixed))

    @cached_property
    def _unmarked_row(self) -> Parser:
        p, foreign, space = self._p, self._foreign, self._space
        is_other = p.negate(p.choice(self._turn_end, *self._heads))
        calls = space + is_other + foreign.listed(foreign.any)

        def tags(tag: Parser, least: int) -> Parser:
            return p.repeat(space + is_other + tag, least, _MOST_WRAPPERS)

        end_tag = "<" + p.peek(p.chars("[/|｜]", 1, 1)) + all_but(p, "<>\r\n", 1, 40) + ">"
        wrapped = tags(self._wrapper, 1) + (self._fenced(calls) | calls) + tags(end_tag | p.ref(CLOSER), 0)
        bare = foreign.listed(foreign.bare) + tags(p.peek("</") + self._wrapper | p.ref(CLOSER), 0)
        return p.rule("unmarked-row", bare | wrapped)

    @cached_property
    def _wrapper(self) -> Parser:
        """A tag whose name says that it holds a call, such as `<tools>`, but not `<tool_response>`."""
        p = self._p
        character = p.chars(f"[A-Za-z{_SIGNS}]", 1, 1)

        def any_of(*words: str) -> Parser:
            letters = ([p.chars(f"[{char}{char.upper()}]", 1, 1) for char in word] for word in words)
            return p.choice(*starmap(p.sequence, letters))

        def after_any(step: Parser, wanted: Parser) -> Parser:
            return p.repeat(p.negate(wanted) + step, 0, _LONGEST_NAME) + wanted

        letters = p.chars("[A-Za-z]", 1, _LONGEST_NAME)
        word = any_of("tool", "function", "call") + p.optional(any_of("s"))
        says_call = after_any(letters | character, p.repeat(word, 1, 2) + p.negate(letters))
        says_result = after_any(character, any_of("result", "response", "output"))
        name = p.negate(says_result) + says_call + p.repeat(character, 0, _LONGEST_NAME)
        attributes = p.optional(" " + all_but(p, "<>\r\n", 0, _LONGEST_NAME))
        return p.choice(*self._own_openers, "<" + name + attributes + ">", "[" + name + "]")
