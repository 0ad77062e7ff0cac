"""The record that a format's function returns: the parts of a reply, before any request is applied."""

from typing import NamedTuple

from chat_formats.combinators.calls import Calls
from chat_formats.combinators.markers import Marker

PADDING = 4
"""How many spaces and line breaks a grammar allows before a part, unless the format says otherwise."""


class Span(NamedTuple):
    """The markers around reasoning or content. `ChatBuilder.span` makes one, and explains the fields."""

    open: Marker
    close: Marker
    lone_close: bool
    calls_end_it: bool


class Reply(NamedTuple):
    """A whole format. `ChatBuilder.reply` makes one, and explains the fields."""

    calls: tuple[Calls, ...]
    reasoning: Span | None
    content: Span
    between: Marker
    preamble: Marker | None
    """If it is `None`, content has its usual opener before calls too. If it is empty, it has none there."""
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
        spans = [span for span in (self.reasoning, self.content) if span]
        around = [marker for span in spans for marker in (span.open, span.close)]
        return [marker for marker in (*around, self.between, self.preamble) if marker]

    @property
    def has_bare_preamble(self) -> bool:
        """Whether content that calls follow goes without an opener, although other content may have one."""
        return self.preamble is not None and not self.preamble
