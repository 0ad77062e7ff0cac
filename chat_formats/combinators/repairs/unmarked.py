"""Rescues calls that lack some or all of the format's markers.

The fewer markers a call has, the likelier it is that the model only shows it, so the more it takes to count:

| the call has | example, in Hermes's format | it counts |
|---|---|---|
| the format's opener | `<tool_call>forecast(days=3)</tool_call>` | anywhere in the answer |
| only its closer | `{"name": "forecast", …}</tool_call>` | at the start of a line, if it fits its schema |
| neither | `<tools>{"name": "forecast", …}</tools>` | if it fits, and the answer holds nothing but calls |

The first two kinds are called *half-marked*.
"""

from functools import cached_property

from chat_formats.combinators.analysis import token_prefixes, written
from chat_formats.combinators.builder import ChatBuilder
from chat_formats.combinators.delimiters import Delimiters
from chat_formats.combinators.primitives import all_but, blanks, line_breaks
from chat_formats.combinators.repairs.foreign_calls import ForeignCalls, in_any_brackets
from chat_formats.combinators.repairs.foreign_syntaxes import CALL_WORDS, RESULT_WORDS
from chat_formats.combinators.rows import CallRows, in_fence
from chat_formats.combinators.surroundings import CALL_CLOSER
from peg import Parser

_MOST_WRAPPERS = 3
_LONGEST_TAG_NAME = 64
_IN_TAG_NAME = "[A-Za-z0-9_|｜▁:./-]"


class UnmarkedCalls:
    """The parsers for such calls. `parallel` says whether the request allows more than one call."""

    def __init__(self, p: ChatBuilder, delimiters: Delimiters, rows: CallRows, parallel: bool) -> None:
        self._p = p
        self._delimiters = delimiters
        self._rows = rows
        self._parallel = parallel
        marked = [calls for calls in rows.readable if calls.marked]
        closes = [calls.close for calls in marked] + [x.close for calls in marked for x in calls.spellings]
        self._openers = self._own_tokens([calls.opening for calls in marked])
        self._closers = self._own_tokens([closer for close in closes for closer in close.closers])

    def _own_tokens(self, markers: list[Parser]) -> list[Parser]:
        """The tokens that begin these markers, and that the format uses for calls alone."""
        tokens = {token.node: token for marker in markers for token in token_prefixes(marker)}
        return [token for token in tokens.values() if self._rows.is_only_in_calls(written(token))]

    @cached_property
    def _foreign(self) -> ForeignCalls:
        return ForeignCalls(self._p)

    def _if_they_fit(self, calls: Parser) -> Parser:
        """Tags calls so that the mapper turns them into content, unless they satisfy their schemas."""
        p = self._p
        return p.tag("unmarked", calls + p.optional(blanks(p) + p.end()))

    # Calls with one of the format's markers

    @cached_property
    def half_marked(self) -> Parser:
        """Calls that have the format's opener or its closer. A stream holds them until they are whole."""
        p = self._p
        closed = self._if_they_fit(self.with_closer + line_breaks(p))
        return p.atomic(self.with_opener + self._rows.blank_rest) | p.atomic(closed)

    @cached_property
    def half_marked_starts(self) -> list[Parser]:
        """Where a half-marked call may begin. These are rare enough in prose to be tried one by one."""
        return [*self._openers, "\n" + self._foreign.evident_start] if self._closers else self._openers

    @cached_property
    def with_opener(self) -> Parser:
        """The format's opener, and then calls in another syntax."""
        p, delimiters = self._p, self._delimiters
        space, calls = blanks(p), in_any_brackets(p, self._foreign.any)
        openers = p.repeat(space + p.choice(*self._openers), 1, _MOST_WRAPPERS)
        # Without a closer, further words on the same line show that the opener is only mentioned.
        line_end = p.choice(p.chars(r"[\r\n]", 1, 1), p.end(), delimiters.turn_end, *self._openers)
        closers = p.repeat(space + p.ref(CALL_CLOSER), 1, _MOST_WRAPPERS)
        end = closers | p.peek(p.chars(r"[ \t]", 0) + line_end)
        sound_call = space + p.choice(*delimiters.heads)
        return p.rule("opened-calls", p.negate(sound_call) + openers + (in_fence(p, calls) | calls) + end)

    @cached_property
    def with_closer(self) -> Parser:
        """One JSON call or element, and then the format's closer."""
        p, foreign, space, closer = self._p, self._foreign, blanks(self._p), self._p.choice(*self._closers)
        # A quick look for the closer comes first. Otherwise each of many unclosed objects, which nest,
        # would be read to the end of the reply.
        closer_is_near = p.peek(p.until_one_of([closer, "\n{", "\n\n", "\n```"]) + space + closer)
        call = p.peek(foreign.evident_start) + (p.negate("{") | closer_is_near)
        call += in_any_brackets(p, foreign.evident, most=1) + p.repeat(space + closer, 1, _MOST_WRAPPERS)
        # If only one call is allowed, it must be the last, or it could displace a marked call that follows.
        is_last = p.eps() if self._parallel else p.peek(self._delimiters.nothing_more)
        return p.rule("unopened-call", space + call + is_last)

    # Calls with neither

    @cached_property
    def without_markers(self) -> Parser:
        """All the rest of an answer that has had no text, if it is calls: bare, in tags, or in one fence."""
        p, row = self._p, self._row
        has_opener = self._rows.marked | self.with_opener
        separator = p.optional(p.pad() + p.chars("[,;]", 1, 1))
        calls = line_breaks(p) + self._if_they_fit(separator + p.one_or_more(p.negate(has_opener) + row))
        if self._parallel:
            calls = p.one_or_more(has_opener | calls)
        fenced = line_breaks(p) + self._if_they_fit(in_fence(p, p.one_or_more(row)))
        # In a fence, `name{…}` is code.
        stripped = line_breaks(p) + self._if_they_fit(in_any_brackets(p, self._foreign.stripped))
        # A marked call is left to the ordinary parsers, which need not wait for the end of the reply.
        is_marked = blanks(p) + p.choice(*self._delimiters.heads, *self._openers)
        answer = p.rule("unmarked-calls", fenced | calls | stripped)
        return p.negate(is_marked) + self._rows.as_whole_answer(answer)

    @cached_property
    def _row(self) -> Parser:
        """Calls that are bare, or in tags like `<tools>`. Closing tags may be missing or left over."""
        p, foreign, space, closer = self._p, self._foreign, blanks(self._p), self._p.ref(CALL_CLOSER)
        is_foreign = p.negate(p.choice(self._delimiters.turn_end, *self._delimiters.heads))
        calls = space + is_foreign + in_any_brackets(p, foreign.any)

        def tags(tag: Parser, least: int) -> Parser:
            return p.repeat(space + is_foreign + tag, least, _MOST_WRAPPERS)

        name = _name_of_call_tag(p)
        attributes = p.optional(" " + all_but(p, "<>\r\n", 0, _LONGEST_TAG_NAME))
        wrapper = p.choice(*self._openers, "<" + name + attributes + ">", "[" + name + "]")
        any_end_tag = "<" + p.peek(p.chars("[/|｜]", 1, 1)) + all_but(p, "<>\r\n", 1, 40) + ">"
        wrapped = tags(wrapper, 1) + (in_fence(p, calls) | calls) + tags(any_end_tag | closer, 0)
        bare = in_any_brackets(p, foreign.bare) + tags(p.peek("</") + wrapper | closer, 0)
        return p.rule("unmarked-row", bare | wrapped)


def _name_of_call_tag(p: ChatBuilder) -> Parser:
    """The name of a tag that holds calls, such as `tools` or `FunctionCall`, but not `tool_response`."""
    character, letters = p.chars(_IN_TAG_NAME, 1, 1), p.chars("[A-Za-z]", 1, _LONGEST_TAG_NAME)

    def in_any_case(*words: str) -> Parser:
        return p.choice(*(p.sequence(*(p.chars(f"[{x}{x.upper()}]", 1, 1) for x in word)) for word in words))

    def skipping(step: Parser, wanted: Parser) -> Parser:
        return p.repeat(p.negate(wanted) + step, 0, _LONGEST_TAG_NAME) + wanted

    # Skipping whole runs of letters finds only whole words, so `toolbar` and `recall` do not count.
    call_words = p.repeat(in_any_case(*CALL_WORDS) + p.optional(in_any_case("s")), 1, 2) + p.negate(letters)
    says_call = skipping(letters | character, call_words)
    says_result = skipping(character, in_any_case(*RESULT_WORDS))
    return p.negate(says_result) + says_call + p.repeat(character, 0, _LONGEST_TAG_NAME)
