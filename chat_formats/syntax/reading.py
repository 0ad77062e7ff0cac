"""The parser's side of a reply: reasoning, then content and calls in any order."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING

from chat_formats.errors import RequestError
from chat_formats.request import Request, Start
from chat_formats.syntax.calls import CallReader, call_reader
from chat_formats.syntax.markers import NEWLINES, Markers, decisive, has_tag
from peg import Parser

if TYPE_CHECKING:
    from chat_formats.syntax.reply import Syntax

FENCE = "```"


class ReplyReader:
    def __init__(self, markers: Markers, syntax: Syntax, request: Request) -> None:
        self._m = markers
        self._p = markers.p
        self._syntax = syntax
        self._request = request

    @cached_property
    def readers(self) -> list[CallReader]:
        return [
            call_reader(
                self._m, calls, self._request, self._syntax.id_style, "call" + f"-{place + 1}" * (place > 0)
            )
            for place, calls in enumerate(self._syntax.calls)
        ]

    @property
    def _read(self) -> list[CallReader]:
        """The grammar's side has them all, so that it excludes calls where the parser reads none."""
        return self.readers if self._request.reads_calls or not self._m.bounded else []

    @cached_property
    def turn_end(self) -> Parser:
        """The markers that end a turn, such as its own and that of the text, if nothing follows them."""
        p, m, close = self._p, self._m, self._syntax.content.turn_close
        texts = [text.strip() for text in (close, *self._request.stop) if text.strip()]
        stops = [m.loose(text) if has_tag(text) else p.token(text) for text in texts]
        end = p.repeat(p.choice(*stops) + m.gap, 1, 3) + p.end() if stops else p.choice()
        padding = close.removesuffix(close.lstrip())
        return p.optional(padding) + end | padding + p.end() if padding else end

    @cached_property
    def _headers(self) -> list[Parser]:
        """Those that start a call anywhere."""
        return [reader.header for reader in self._read if reader.calls.is_marked]

    @cached_property
    def _marked_calls(self) -> Parser:
        return self._calls([reader for reader in self._read if reader.calls.is_marked])

    def _calls(self, readers: list[CallReader]) -> Parser:
        """A section of calls, and the rest of the reply if that is blank."""
        p = self._p
        blank_end = p.optional(self._m.space + p.peek(p.end() | self.turn_end))
        return p.choice(*(reader.section for reader in readers)) + blank_end

    def check_names(self) -> None:
        content_opener = self._syntax.content.open.strip()
        for tool in self._request.allowed_tools:
            if tool.name == content_opener:
                raise RequestError(
                    f"this format cannot write the tool name {tool.name!r}, which opens content"
                )
            for reader in self.readers:
                reader.check_name(tool.name)

    def reply(self) -> Parser:
        self.check_names()
        return self._reasoning() + self._answer() + (self._p.end() | self.turn_end)

    def _reasoning(self) -> Parser:
        p, m, reasoning, start = self._p, self._m, self._syntax.reasoning, self._request.start
        if reasoning is None or not (start is Start.REPLY or start.in_reasoning):
            return p.eps()
        close = m.loose(decisive(reasoning.close))
        closed = close + m.closers(reasoning.close.strip().removeprefix(decisive(reasoning.close)))
        headers = self._headers if self._request.reasoning_budget is None else []
        ends = closed
        if headers:  # Calls end the block, but the model may still close it after them.
            ends |= p.one_or_more(self._marked_calls) + p.optional(m.space + closed)
        thought = self.thought([close, *headers]) + ends
        opener = m.space + m.loose(reasoning.open)
        if start is Start.REPLY:
            block = p.optional(opener + p.cut() + m.newlines + thought)
            return m.space + m.loose(reasoning.close) | block if reasoning.lone_close else block
        # A model may write the marker again, although the prompt has it.
        return p.optional(opener) + m.newlines + thought if start is Start.REASONING else thought

    def thought(self, ends: list[Parser]) -> Parser:
        """Reasoning, up to where one of `ends` must match, or else the reply is truncated."""
        p, reasoning = self._p, self._syntax.reasoning
        assert reasoning
        padding = self._m.newlines
        if reasoning.close.startswith(" "):
            ends = [" " + ends[0], *ends]
            padding += p.optional(p.peek(ends[0]) + " ")
        text = p.until_one_of([*ends, self.turn_end], padding=NEWLINES)
        return self._spaces(reasoning.open, Start.MID_REASONING) + p.reasoning(text) + padding

    def _spaces(self, opener: str, begun: Start) -> Parser:
        """The spaces that end an opener, unless the prompt has `begun` the text after it."""
        spaces = opener.removeprefix(opener.rstrip(" "))
        return self._p.optional(spaces) if spaces and self._request.start is not begun else self._p.eps()

    @cached_property
    def joint(self) -> Parser | None:
        """The text between content and a further part of the reply, where there is one."""
        m, content = self._m, self._syntax.content
        if not content.before_calls:
            return None
        onward = [reader.header for reader in self._read]
        if content.open:
            onward.append(m.opener(content.open))
        gap = m.gap if has_tag(content.before_calls) else self._p.eps()
        return m.loose(content.before_calls) + gap + m.ahead(self._p.choice(*onward))

    def _answer(self) -> Parser:
        p, m, content, start = self._p, self._m, self._syntax.content, self._request.start
        dropped = [m.loose(text) for text in (content.close, *content.stray) if text.strip()]
        boundaries = [*self._headers, *dropped, *filter(None, [self.joint])]
        text = self.text(boundaries)
        opener = p.optional(m.space + m.opener(content.open)) if content.open else p.eps()
        calls = p.eps()
        if self._read:
            not_content = p.negate(m.space + m.opener(content.open)) if content.open else p.eps()
            calls = p.optional(not_content + self._calls(self._read))

        first = m.newlines + text
        if self._request.answer_schema is not None:
            first = p.optional(self.json_answer(boundaries)) + first
        if start is Start.MID_CONTENT:
            first = text
        elif start is not Start.CONTENT:
            aside = p.optional(m.space + m.loose(content.aside)) if content.aside else p.eps()
            first = aside + calls + opener + first
        parts = [self._marked_calls] if self._headers else []
        if dropped:
            parts.append(p.choice(*dropped) + p.cut())
        if self.joint:
            parts.append(self.joint + p.cut() + calls)
        return first + p.zero_or_more(p.choice(*parts) + opener + m.newlines + text) if parts else first

    def text(self, boundaries: list[Parser]) -> Parser:
        """Content up to a boundary, and the newlines that touch that."""
        p, content = self._p, self._syntax.content
        text = p.until_one_of([*boundaries, self.turn_end], padding=NEWLINES)
        return (
            self._spaces(content.open + content.indent, Start.MID_CONTENT)
            + p.content(text)
            + self._m.newlines
        )

    def json_answer(self, boundaries: list[Parser]) -> Parser:
        """Content in which a marker inside a string is text. A code fence around it is dropped."""
        p, m = self._p, self._m

        def body(*ends: Parser | str) -> Parser:
            between = p.until_one_of(['"', *ends, *boundaries, self.turn_end], padding=NEWLINES)
            string = m.newlines + '"' + p.cut() + p.json_string_content() + p.optional('"')
            return p.cut() + p.content(between + p.zero_or_more(string + between))

        has_strings = p.peek(p.chars(r'[{\["]', 1, 1))
        fenced = FENCE + ("json" + m.gap | m.gap + has_strings) + body(FENCE) + p.optional(m.newlines + FENCE)
        return m.space + (has_strings + body() | fenced)
