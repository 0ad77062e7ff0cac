"""Finds the spans of a text in which a call is a quotation: code, block quotes and a few HTML elements.

Text is streamed as it is read, so the parser does not track spans as it goes. It only remembers the text.
When it comes to a call, the tests here look back over that text for a span that is still open.
"""

from typing import NamedTuple

from chat_formats.combinators.primitives import look_behind
from chat_formats.combinators.repairs.foreign_syntaxes import RESULT_WORDS
from peg import Builder, Parser, limits


class SpanKind(NamedTuple):
    """Spans that quote a call under the same conditions, such as all fences. A test consumes nothing."""

    is_open: Parser
    """Tests whether a span of this kind may be open."""
    closers: list[tuple[Parser, Parser]]
    """For each span of this kind, the test that it is the open one, and the parser of its closer."""
    broken: Parser
    """Text which shows that the span will never close, such as a blank line in inline code."""
    last_calls_are_real: Parser
    """Tests whether calls that end the reply are real, although the span is still open."""
    may_stay_open: bool = False
    """Whether the span quotes a call even if it never closes."""


class CodeSpans:
    """All kinds of span in a text whose end `ends` matches.

    `any_is_open` is a quick first test. Once it has matched, the `kinds` are tried in their order.
    """

    def __init__(self, p: Builder, ends: Parser) -> None:
        self._p = p
        self._line_end = p.chars(r"[\r\n]", 1, 1)
        fences, inline, in_code = self._code()
        quote, in_quote = self._block_quote(ends)
        elements = self._elements()
        has_element = self._before(p.choice(*(open for open, _ in elements))) + p.any()
        self.any_is_open = look_behind(p, in_code | in_quote | has_element)
        self.kinds = [fences, quote, *(self._element(*tags) for tags in elements), inline]

    def _code(self) -> tuple[SpanKind, SpanKind, Parser]:
        """The kinds for fences and for inline code, and a parser of any text that leaves either open."""
        p = self._p
        paragraph_end = "\n" + p.chars(r"[ \t\r]", 0) + p.choice("\n", "```")
        fences = [*self._fences("`"), *self._fences("~")]
        backticks = ["``" + p.negate("`"), "`" + p.negate("`")]

        closed = [p.chars("[`]", 3) + p.chars(r"[^`\n]") + p.chars("[`]", 3)]  # On one line, it is no fence.
        closed += [open + self._up_to(close) + close for open, close in fences]
        for run in backticks:  # Inline code also ends with its paragraph.
            closed.append(run + self._up_to(run | paragraph_end) + (run | p.peek(paragraph_end)))
        # This passes plain text and closed spans, so it stops at the opener of a span that is left open.
        outside = p.rule(
            "outside-code", p.zero_or_more(p.choice(p.chars("[^`~]"), *closed, p.negate("~~~") + "~"))
        )

        fence_closers = [(look_behind(p, outside + open), close) for open, close in fences]
        inline_closers = [(look_behind(p, outside + run), run) for run in backticks]
        in_fence = look_behind(p, outside + p.choice("```", "~~~"))
        always, never = p.eps(), p.choice()
        fence = SpanKind(
            in_fence, fence_closers, broken=never, last_calls_are_real=always, may_stay_open=True
        )
        inline = SpanKind(always, inline_closers, broken=paragraph_end, last_calls_are_real=never)
        return fence, inline, outside + p.any()

    def _fences(self, mark: str) -> list[tuple[Parser, Parser]]:
        """The opener and the closer of each fence. It closes at a run as long or longer that ends a line.

        A PEG cannot count, so each length is a span of its own, and a fence past the longest never closes.
        """
        p, run = self._p, f"[{mark}]"
        ends_line = p.peek(p.chars(r"[ \t]", 0, limits.HEADER_SPACE) + (self._line_end | p.end()))
        counted = [
            (mark * length + p.negate(mark), p.chars(run, length) + ends_line)
            for length in range(3, limits.FENCE_LENGTH + 1)
        ]
        return [*counted, (p.chars(run, limits.FENCE_LENGTH + 1), p.choice())]

    def _up_to(self, end: Parser) -> Parser:
        """Text up to `end`. It passes each run of marks whole, so `end` is never found inside one."""
        p = self._p
        return p.zero_or_more(
            p.chars(r"[^`~\n]") | p.negate(end) + p.choice(p.chars("[`]"), p.chars("[~]"), "\n")
        )

    def _block_quote(self, ends: Parser) -> tuple[SpanKind, Parser]:
        """The kind for a `>` line, which may be in a list, and a parser of any text that ends in one."""
        p, indent = self._p, self._p.chars(r"[ \t]", 0)
        bullet = p.chars("[-+*]", 1, 1) | p.chars("[0-9]", 1, 9) + p.chars("[.)]", 1, 1)
        quote = p.zero_or_more(p.chars(r"[^\n]", 0) + "\n") + indent + p.optional(bullet + indent) + ">"
        # Many templates write a call right after the last word of the content, even if that is in a quote.
        # So a last call is quoted only after a space or punctuation that introduces it.
        introduces = """> \\t:"'`(“«"""
        ends_in_word = (
            quote + p.zero_or_more(p.chars(f"[^{introduces}]", 0) + p.chars(f"[{introduces}]")) + p.any()
        )
        closers = [(p.eps(), p.peek(self._line_end | p.end() | ends))]
        is_open, after_word = look_behind(p, quote), look_behind(p, ends_in_word)
        return SpanKind(is_open, closers, broken=self._line_end, last_calls_are_real=after_word), quote

    def _elements(self) -> list[tuple[Parser, Parser]]:
        """The opener and closer of HTML's elements for code and quotes, and of those for a tool's result."""
        p = self._p
        result = p.choice("tool", "function") + "_" + p.choice(*RESULT_WORDS) + p.optional("s")
        names = [*map(p.literal, ("code", "pre", "blockquote")), result]
        return [("<" + name + p.chars("[ >]", 1, 1), "</" + name + ">") for name in names]

    def _element(self, open: Parser, close: Parser) -> SpanKind:
        """The kind for one element.

        A second opener breaks it. Otherwise each of many unclosed elements would be read to the reply's end.
        """
        p = self._p
        closed = p.zero_or_more(self._before(open) + open + self._before(close) + close)
        is_open = look_behind(p, closed + self._before(open) + open)
        return SpanKind(is_open, [(p.eps(), close)], broken=open, last_calls_are_real=p.choice())

    def _before(self, tag: Parser) -> Parser:
        """Text up to the tag, or else all of it."""
        p = self._p
        return p.zero_or_more(p.chars("[^<]") | p.negate(tag) + "<")
