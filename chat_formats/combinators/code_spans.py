"""The spans of a text in which a call is a quotation: code, block quotes and a few elements.

The text before a call is *recalled*, and the tests here look back over it for a span that is still open.
"""

from typing import NamedTuple

from peg import Builder, Parser, limits
from peg.definition import nodes as n


class Spans(NamedTuple):
    """Spans that quote a call under the same conditions. A test consumes nothing."""

    is_open: Parser
    """The test that one of them may be open."""
    closers: list[tuple[Parser, Parser]]
    """For each, the test that it is the open one, and what closes it."""
    broken: Parser
    """What shows that it will never close."""
    spares_last_calls: Parser
    """The test that calls in it are real all the same, if no text follows them."""
    may_stay_open: bool = False
    """It quotes a call even if it never closes."""


class CodeSpans:
    """`kinds` are in the order in which to try them, once `any_is_open` has matched."""

    def __init__(self, p: Builder, ends: Parser) -> None:
        """`ends` matches where the text that they stand in is over."""
        self._p = p
        self._line_end = p.chars(r"[\r\n]", 1, 1)
        fences, inline, in_code = self._code()
        quote, in_quote = self._block_quote(ends)
        elements = self._elements()
        has_element = self._before(p.choice(*(open for open, _ in elements))) + p.any()
        self.any_is_open = self._behind(in_code | in_quote | has_element)
        self.kinds = [fences, quote, *(self._element(*tags) for tags in elements), inline]

    def _code(self) -> tuple[Spans, Spans, Parser]:
        """Fences, inline code, and what matches a text that leaves either open."""
        p = self._p
        paragraph_end = "\n" + p.chars(r"[ \t\r]", 0) + p.choice("\n", "```")
        fences = [*self._fences("`"), *self._fences("~")]
        inline = [(run, run) for run in (ticks + p.negate("`") for ticks in ("``", "`"))]

        closed = [p.chars("[`]", 3) + p.chars(r"[^`\n]") + p.chars("[`]", 3)]  # On one line, it is no fence.
        closed += [open + self._up_to(close) + close for open, close in fences]
        closed += [
            run + self._up_to(run | paragraph_end) + (run | p.peek(paragraph_end)) for run, _ in inline
        ]
        outside = p.rule(
            "outside-code", p.zero_or_more(p.choice(p.chars("[^`~]"), *closed, p.negate("~~~") + "~"))
        )

        def left_open(spans: list[tuple[Parser, Parser]]) -> list[tuple[Parser, Parser]]:
            return [(self._behind(outside + open), close) for open, close in spans]

        in_fence = self._behind(outside + p.choice("```", "~~~"))
        return (
            Spans(in_fence, left_open(fences), p.choice(), p.eps(), may_stay_open=True),
            Spans(p.eps(), left_open(inline), paragraph_end, p.choice()),
            outside + p.any(),
        )

    def _fences(self, mark: str) -> list[tuple[Parser, Parser]]:
        """A fence closes at a run as long or longer that ends a line.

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
        p = self._p
        return p.zero_or_more(
            p.chars(r"[^`~\n]") | p.negate(end) + p.choice(p.chars("[`]"), p.chars("[~]"), "\n")
        )

    def _block_quote(self, ends: Parser) -> tuple[Spans, Parser]:
        """The span, and what matches a text whose last line is one. It may be an item of a list."""
        p, indent = self._p, self._p.chars(r"[ \t]", 0)
        bullet = p.chars("[-+*]", 1, 1) | p.chars("[0-9]", 1, 9) + p.chars("[.)]", 1, 1)
        quote = p.zero_or_more(p.chars(r"[^\n]", 0) + "\n") + indent + p.optional(bullet + indent) + ">"
        # Many templates write a call right after the last word of the content, which may be a quote's.
        leads_on = """> \\t:"'`(“«"""
        ends_in_word = (
            quote + p.zero_or_more(p.chars(f"[^{leads_on}]", 0) + p.chars(f"[{leads_on}]")) + p.any()
        )
        closers = [(p.eps(), p.peek(self._line_end | p.end() | ends))]
        return Spans(self._behind(quote), closers, self._line_end, self._behind(ends_in_word)), quote

    def _elements(self) -> list[tuple[Parser, Parser]]:
        """The opener and closer of HTML's elements for code and quotes, and of those for a tool's result."""
        p = self._p
        result = (
            p.choice("tool", "function") + "_" + p.choice("result", "response", "output") + p.optional("s")
        )
        names = [*map(p.literal, ("code", "pre", "blockquote")), result]
        return [("<" + name + p.chars("[ >]", 1, 1), "</" + name + ">") for name in names]

    def _element(self, open: Parser, close: Parser) -> Spans:
        """Another opener breaks it, so that many which never close are not each followed to the end."""
        p = self._p
        closed = p.zero_or_more(self._before(open) + open + self._before(close) + close)
        return Spans(self._behind(closed + self._before(open) + open), [(p.eps(), close)], open, p.choice())

    def _before(self, tag: Parser) -> Parser:
        p = self._p
        return p.zero_or_more(p.chars("[^<]") | p.negate(tag) + "<")

    def _behind(self, part: Parser) -> Parser:
        return self._p.add(n.Behind(part.index))
