"""What a format's function returns."""

from typing import NamedTuple

from chat_formats.combinators.calls import Calls
from chat_formats.combinators.markers import Marker

PADDING = 4


class Span(NamedTuple):
    """Reasoning or content, made by `ChatBuilder.span`."""

    open: Marker
    close: Marker
    lone_close: bool
    calls_end_it: bool


class Reply(NamedTuple):
    """A whole format, made by `ChatBuilder.reply`."""

    calls: tuple[Calls, ...]
    reasoning: Span | None
    content: Span
    between: Marker
    preamble: Marker | None
    stray: tuple[Marker, ...]
    end: Marker
    calls_after_content: bool
    calls_before_content: bool
    fenced_json: bool
    keeps_empty_content: bool
    header: Marker
    padding: int

    @property
    def frames(self) -> list[Marker]:
        """The markers around reasoning and content, and between two parts."""
        spans = [marker for span in (self.reasoning, self.content) if span for marker in span[:2]]
        return [marker for marker in (*spans, self.between, self.preamble) if marker]
