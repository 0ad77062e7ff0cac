"""A syntax that also reads past the frills of a template: spaces around text, and extra markers."""

from __future__ import annotations

from functools import cached_property

from attrs import evolve

from chat_formats.builder import ChatBuilder
from chat_formats.request import Request, Start
from chat_formats.syntax import Syntax
from chat_formats.syntax.markers import Markers
from chat_formats.syntax.reading import ReplyReader
from peg import Parser


class DerivedSyntax(Syntax):
    def read(self, p: ChatBuilder, request: Request) -> Parser:
        if close := self.content.turn_close.strip():
            request = evolve(request, stop=(*(close + stop for stop in request.stop), close, *request.stop))
        return _Reader(Markers(p), self, request).reply()


class _Reader(ReplyReader):
    @cached_property
    def turn_end(self) -> Parser:
        end: Parser = ReplyReader.turn_end.func(self)  # type: ignore[attr-defined]
        p, close = self._p, self._syntax.content.turn_close
        padding = close.removesuffix(close.lstrip())
        return p.optional(padding) + end | padding + p.end() if padding else end

    def thought(self, ends: list[Parser]) -> Parser:
        p, reasoning = self._p, self._syntax.reasoning
        assert reasoning
        if reasoning.close.startswith(" "):
            spaced = " " + ends[0]
            thought = super().thought([spaced, *ends]) + p.optional(p.peek(spaced) + " ")
        else:
            thought = super().thought(ends)
        return self._padding(reasoning.open, Start.MID_REASONING) + thought

    def text(self, boundaries: list[Parser]) -> Parser:
        content = self._syntax.content
        return self._padding(content.open + content.indent, Start.MID_CONTENT) + super().text(boundaries)

    def _padding(self, opener: str, begun: Start) -> Parser:
        spaces = opener.removeprefix(opener.rstrip(" "))
        return self._p.optional(spaces) if spaces and self._request.start is not begun else self._p.eps()

    def _answer(self) -> Parser:
        p, m, aside = self._p, self._m, self._syntax.content.aside
        if not aside or self._request.start.in_content:
            return super()._answer()
        return p.optional(m.space + m.loose(aside)) + super()._answer()

    def _reasoning(self) -> Parser:
        m, reasoning = self._m, self._syntax.reasoning
        if reasoning and reasoning.lone_close and self._request.start is Start.REPLY:
            return m.space + m.loose(reasoning.close) | super()._reasoning()
        return super()._reasoning()
