"""The spans of a text in which a call is a quotation: code, block quotes and a few elements."""

from typing import NamedTuple

from peg import Builder, Parser, limits
from peg.definition import nodes as n

_QUOTING_ELEMENTS = (
    "code", "pre", "blockquote", "tool_response", "tool_result", "function_response", "function_results",
)  # fmt: skip


class Spans(NamedTuple):
    """Those that quote a call under the same conditions."""

    is_open: Parser
    """Matches nothing, if the recalled text leaves one of them open."""
    closers: list[tuple[Parser, Parser]]
    """For each, the same test for it alone, and what closes it."""
    broken: Parser
    """Where it is found never to close."""
    yields: Parser
    """Matches nothing, if calls that no text follows are real although they stand in it."""
    may_stay_open: bool = False
    """It quotes a call even if it never closes."""


class CodeSpans:
    """`kinds` are in the order in which to try them, once `any_is_open` has matched."""

    def __init__(self, p: Builder, ends: Parser) -> None:
        """`ends` matches where the text that they stand in is over."""
        self._p = p
        line_end, paragraph_end = (
            p.chars(r"[\r\n]", 1, 1),
            "\n" + p.chars(r"[ \t\r]", 0) + p.choice("\n", "```"),
        )
        elements = [
            (f"<{name}" + p.chars("[ >]", 1, 1), p.literal(f"</{name}>")) for name in _QUOTING_ELEMENTS
        ]
        blocks = [*self._fences("`"), *self._fences("~"), *elements]
        inline = [ticks + p.negate("`") for ticks in ("``", "`")]
        opens_block = p.choice("```", "~~~", *(open for open, _ in elements))

        # The text up to the opener of the first span that does not close.
        whole = [open + self._up_to(close) + close for open, close in blocks]
        whole += [run + self._up_to(run | paragraph_end) + (run | p.peek(paragraph_end)) for run in inline]
        other = p.negate(opens_block) + p.chars("[~<]", 1, 1)
        outside = p.rule("outside-code", p.zero_or_more(p.choice(p.chars("[^`~<]"), *whole, other)))

        def left_open(spans: list[tuple[Parser, Parser]]) -> list[tuple[Parser, Parser]]:
            return [(self._behind(outside + open), close) for open, close in spans]

        quote = p.zero_or_more(p.chars(r"[^\n]", 0) + "\n") + p.chars(r"[ \t]", 0) + ">"
        # Many templates write a call right after the last word of the content, which may be a quote's.
        ends_in_word = (
            quote + p.chars(r"[> \t]", 0) + p.zero_or_more(p.chars(r"[^ \t]") + p.chars(r"[ \t]")) + p.any()
        )
        to_line_end = [(p.eps(), p.peek(line_end | p.end() | ends))]
        self.any_is_open = self._behind(outside + p.any() | quote)
        self.kinds = [
            Spans(
                self._behind(outside + opens_block),
                left_open(blocks),
                p.choice(),
                p.eps(),
                may_stay_open=True,
            ),
            Spans(self._behind(quote), to_line_end, line_end, self._behind(ends_in_word)),
            Spans(p.eps(), left_open([(run, run) for run in inline]), paragraph_end, p.choice()),
        ]

    def _fences(self, mark: str) -> list[tuple[Parser, Parser]]:
        """A fence closes at a run as long or longer that begins no other fence.

        A PEG cannot count, so each length is a span of its own, and a fence past the longest never closes.
        """
        p, run = self._p, f"[{mark}]"
        not_in_code = p.negate(p.chars("""[A-Za-z"']""", 1, 1))
        counted = [
            (mark * length + p.negate(mark), p.chars(run, length) + not_in_code)
            for length in range(3, limits.FENCE_LENGTH + 1)
        ]
        return [*counted, (p.chars(run, limits.FENCE_LENGTH + 1), p.choice())]

    def _up_to(self, end: Parser) -> Parser:
        p = self._p
        return p.zero_or_more(p.chars(r"[^`~<\n]") | p.negate(end) + (p.chars("[`]") | p.any()))

    def _behind(self, part: Parser) -> Parser:
        return self._p.add(n.Behind(part.index))
