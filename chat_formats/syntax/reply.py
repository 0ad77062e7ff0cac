"""The description of a whole reply."""

from __future__ import annotations

from collections.abc import Iterable

from attrs import field, frozen

from chat_formats.combinators.builder import ChatBuilder
from chat_formats.reading.ids import DEFAULT_STYLE
from chat_formats.request import Request
from chat_formats.syntax.descriptions import Calls, Content, Reasoning
from chat_formats.syntax.markers import Markers
from peg import Parser


def _spellings(calls: Calls | Iterable[Calls]) -> tuple[Calls, ...]:
    return (calls,) if isinstance(calls, Calls) else tuple(calls)


@frozen
class Syntax:
    calls: tuple[Calls, ...] = field(default=(), converter=_spellings)
    """One way to write calls, or several."""
    reasoning: Reasoning | None = None
    content: Content = field(factory=Content)
    id_style: str = DEFAULT_STYLE
    """The shape of an id that the template takes back; see `chat_formats.reading.ids`."""
    fenced_json: bool = False
    """The grammar lets a JSON answer stand in a code fence. The parser drops one in any case."""

    def __call__(self, p: ChatBuilder, request: Request) -> Parser:
        """The definition of the replies to a request."""
        from chat_formats.syntax.writing import ReplyWriter  # A reloaded parser needs neither side.

        return p.lenient(parser=self.read(p, request), grammar=ReplyWriter(p, self, request).reply())

    def read(self, p: ChatBuilder, request: Request) -> Parser:
        """The parser's side. A syntax whose quirks no description holds overrides this."""
        from chat_formats.syntax.reading import ReplyReader

        return ReplyReader(Markers(p), self, request).reply()

    def opens_call(self, text: str) -> bool:
        """Whether text begins with what announces a call."""
        leads = [text for calls in self.calls for text in calls.leads or ["".join(calls.openers).strip()]]
        return text.lstrip().startswith(tuple(filter(None, leads)))

    def begins_call(self, text: str) -> bool:
        """Whether a call's opener begins with this text."""
        return any("".join(calls.openers).startswith(text) for calls in self.calls)
