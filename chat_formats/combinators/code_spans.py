"""Markdown's code fences and inline backticks, in which a call is a quotation."""

from typing import NamedTuple

from peg import Builder, Parser
from peg.definition import nodes as n


class CodeSpan(NamedTuple):
    open: Parser
    close: Parser
    broken: Parser
    """Where it is found never to close."""


def code_spans(p: Builder) -> list[CodeSpan]:
    """A fence closes at a run as long or longer that begins no other fence, inline code at an equal one."""
    not_in_code = p.negate(p.chars("""[A-Za-z"']""", 1, 1))
    fences = [
        CodeSpan(p.chars(run, least), p.chars(run, least) + not_in_code, p.choice())
        for run, least in (("[`]", 5), ("[`]", 4), ("[`]", 3), ("[~]", 3))
    ]
    paragraph_end = "\n" + p.chars(r"[ \t\r]", 0) + p.choice("\n", "```")
    exactly = (ticks + p.negate("`") for ticks in ("``", "`"))
    return [*fences, *(CodeSpan(run, run, paragraph_end) for run in exactly)]


def if_open(p: Builder, spans: list[CodeSpan], thens: list[Parser]) -> Parser:
    """After recalled text: what goes with the span that the text leaves open, if it leaves one."""

    def closed(span: CodeSpan) -> Parser:
        other = p.negate(span.close | span.broken) + (p.chars("[`]") | p.any())
        return p.zero_or_more(p.chars(r"[^`~\n]") | other) + (span.close | p.peek(span.broken))

    def behind(part: Parser) -> Parser:
        return p.add(n.Behind(part.index))

    # Each run opens the first span that fits it, and no other if that never closes.
    longer = [p.choice(*(other.open for other in spans[:place])) for place in range(len(spans))]
    openers = [p.negate(others) + span.open for span, others in zip(spans, longer, strict=True)]
    whole = (opener + closed(span) for span, opener in zip(spans, openers, strict=True))
    before = p.rule("outside-code", p.zero_or_more(p.choice(p.chars("[^`~]"), *whole, p.negate("~~~") + "~")))
    options = (behind(before + opener) + then for opener, then in zip(openers, thens, strict=True))
    return behind(before + p.any()) + p.choice(*options)
