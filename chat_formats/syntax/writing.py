"""The grammar's side of a reply: what the template writes, for the tools and answer that were asked for."""

from __future__ import annotations

import json
from functools import cached_property
from typing import TYPE_CHECKING

from chat_formats.combinators.builder import ChatBuilder
from chat_formats.errors import RequestError
from chat_formats.reading.ids import random_length, style_parts
from chat_formats.request import Request, Start, Tool
from chat_formats.syntax.descriptions import (
    ARGUMENTS,
    ID,
    INDEX,
    NAME,
    Calls,
    JsonCall,
    NamedCall,
    Piece,
    Reasoning,
)
from chat_formats.syntax.markers import Markers, decisive, has_tag, is_token, words
from chat_formats.syntax.reading import FENCE, ReplyReader
from chat_formats.syntax.written_arguments import argument_list, needs_no_arguments
from peg import Parser

if TYPE_CHECKING:
    from chat_formats.syntax.reply import Syntax


class ReplyWriter:
    def __init__(self, p: ChatBuilder, syntax: Syntax, request: Request) -> None:
        self._p = p
        self._m = Markers(p, bounded=False)
        self._syntax = syntax
        self._request = request
        self._reader = ReplyReader(self._m, syntax, request)
        self._padding = p.chars(r"[ \n]", 0, 4)

    def reply(self) -> Parser:
        p, m, reasoning, start = self._p, self._m, self._syntax.reasoning, self._request.start
        budget = self._budget(reasoning)
        answer = p.rule("answer", p.choice(*self._answers()))
        if close := self._syntax.content.turn_close:
            answer += _closing(m, close, optional=True)
        if reasoning is None or not (start is Start.REPLY or start.in_reasoning):
            return answer
        free = p.reasoning(p.until_one_of([m.loose(decisive(reasoning.close)), *self._call_starts]))
        thoughts = [(budget or free) + m.exact(reasoning.close.strip()) + answer]
        if reasoning.calls_end_it and not budget:
            thoughts += [free + section for calls, section in self._sections if calls.is_marked]
        if start.in_reasoning:
            return p.choice(*thoughts)
        if reasoning.lone_close:
            answer |= self._padding + m.exact(reasoning.close.strip()) + answer
        return self._padding + m.exact(reasoning.open.strip()) + p.choice(*thoughts) | answer

    def _budget(self, reasoning: Reasoning | None) -> Parser | None:
        p, request = self._p, self._request
        if (count := request.reasoning_budget) is None:
            return None
        if reasoning is None:
            raise RequestError("this format has no reasoning, so it has no end marker for a reasoning budget")
        if request.vocabulary is None:
            raise RequestError("a reasoning budget counts tokens, so it needs a vocabulary")
        marker = decisive(reasoning.close)
        if not is_token(marker) or (end := request.vocabulary.id_of(marker)) is None:
            raise RequestError(f"a reasoning budget needs the end marker {marker!r} to be one token")

        def tokens(least: int, most: int) -> Parser:
            return p.gbnf(p.eps(), f"(!<[{end}]>){{{least},{most}}}") if most else p.eps()

        if not request.budget_message:
            return tokens(0, count)
        spent = tokens(count, count) + request.budget_message
        return tokens(0, count - 1) | spent if count else spent

    @cached_property
    def _call_starts(self) -> list[Parser]:
        """Free text holds none of these. So once a model has written a call's tag, a valid call follows."""
        starts = []
        for reader in self._reader.readers:
            calls = reader.calls
            head = calls.call.head if isinstance(calls.call, NamedCall) else ()
            tokens = [
                word for text in head if isinstance(text, str) for word in words(text) if is_token(word)
            ]
            if calls.is_marked:
                starts += [self._m.loose(text) for text in calls.leads or tokens] or [reader.announcement]
        return starts

    def _free_content(self) -> Parser:
        p, m, content, reasoning = self._p, self._m, self._syntax.content, self._syntax.reasoning
        excluded = [*self._call_starts]
        excluded += [
            m.loose(decisive(text))
            for text in (content.close, content.before_calls)
            if text and has_tag(text)
        ]
        if content.close.strip() and not has_tag(content.close):
            excluded.append(m.loose(content.close))
        if self._reader.joint and not has_tag(content.before_calls or ""):
            excluded.append(self._reader.joint)
        if reasoning and self._request.reasoning_budget is not None:
            opener = reasoning.open.strip()
            excluded += [m.loose(opener), p.literal(opener)]
        not_first = []
        if (not content.open or content.aside == "") and not self._request.start.in_content:
            not_first = [reader.header for reader in self._reader.readers if not reader.calls.is_marked]
            if reasoning and self._request.start is Start.REPLY:
                not_first.append(m.loose(reasoning.open))
                not_first += [m.loose(reasoning.close)] * reasoning.lone_close
        free = p.content(p.until_one_of(excluded))
        return p.negate(m.space + p.choice(*not_first)) + free if not_first else free

    def _answers(self) -> list[Parser]:
        p, m, request, content = self._p, self._m, self._request, self._syntax.content
        opener = (
            self._padding + m.exact(content.open.lstrip())
            if content.open and not request.start.in_content
            else p.eps()
        )
        if content.aside == "":
            opener = p.optional(opener)
        aside = self._padding + m.exact(content.aside.lstrip()) if content.aside else opener
        close = m.exact(content.close)
        may_write = not request.must_call and request.answer_schema is None
        answers = []
        if not request.must_call:
            answers.append(opener + (self._free_content() if may_write else self._json_answer()) + close)
        for place, (calls, section) in enumerate(self._sections):
            follows = content.before_calls is not None and (calls.is_marked or bool(content.before_calls))
            joined = section
            if content.before_calls:
                gap = self._padding if has_tag(content.before_calls) else p.eps()
                joined = m.exact(content.before_calls) + gap + section
            if not calls.is_marked:  # Elsewhere its text is no call, so the trigger says where it stands.
                first = p.start() + self._padding if self._syntax.reasoning is None else self._padding
                section = self._trigger(f"first-calls-{place}", first + section)
                joined = self._trigger(f"later-calls-{place}", joined)
            if content.close and follows:
                joined = self._padding + joined
            if follows and may_write:
                before = opener if request.start.in_content else aside
                answers.append(before + self._free_content() + close + joined)
            if content.after_calls and may_write and not request.start.in_content:
                answers.append(self._padding + section + opener + self._free_content() + close)
            if not request.start.in_content and not (
                follows and may_write and not (content.open or content.aside)
            ):
                answers.append(self._padding + section if calls.is_marked else section)
            elif follows and not may_write:
                answers.append(close + (joined if content.before_calls else self._padding + joined))
            elif content.before_calls and not request.start.in_content:
                answers.append(self._padding + section if calls.is_marked else section)
        if not answers:
            raise RequestError(
                "a call is required, but the prompt has begun an answer that no call can follow"
            )
        return answers

    def _json_answer(self) -> Parser:
        p = self._p
        value = p.schema(p.eps(), self._request.answer_schema, name="response_format")
        if self._syntax.fenced_json:
            value |= f"{FENCE}json\n" + value + f"\n{FENCE}"
        return self._padding + value

    def _trigger(self, name: str, parser: Parser) -> Parser:
        """A lazy grammar leaves all before its trigger free, so it fits only where that is allowed."""
        request = self._request
        is_free = not request.must_call and request.answer_schema is None and request.reasoning_budget is None
        return self._p.rule(name.removesuffix("-0"), parser, trigger=is_free)

    @cached_property
    def _sections(self) -> list[tuple[Calls, Parser]]:
        offered = [
            calls for calls in self._syntax.calls if not calls.parse_only and self._request.allowed_tools
        ]
        sections = []
        for place, calls in enumerate(offered):
            section = CallWriter(self._m, calls, self._request, self._syntax.id_style, place).section()
            sections.append((calls, self._trigger(f"calls-{place}", section) if calls.is_marked else section))
        return sections


def _closing(m: Markers, text: str, optional: bool = False) -> Parser:
    """Engines differ in how much of the whitespace before the end of a turn they leave to the model."""
    marker, space = m.exact(text.rstrip()), text.removeprefix(text.rstrip())
    return (m.p.optional(marker) if optional else marker) + m.p.optional(space or "\n")


class CallWriter:
    """A cut marks the end of the lazy grammar's trigger: after the first tag, or else after the name."""

    def __init__(self, markers: Markers, calls: Calls, request: Request, id_style: str, place: int) -> None:
        self._m = markers
        self._p = markers.p
        self._calls = calls
        self._request = request
        self._id_style = id_style
        self._rule = "tool-call" + f"{place + 1}" * (place > 0)

    def section(self) -> Parser:
        p, m, calls = self._p, self._m, self._calls
        options = [
            p.rule(f"{self._rule}-{tool.name}", self._call(tool)) for tool in self._request.allowed_tools
        ]
        call = p.rule(self._rule, p.choice(*options)) + m.exact(calls.close)
        opening = "".join(calls.openers).lstrip()
        section = m.exact(opening) + call
        if calls.leads:
            end = opening.index(calls.leads[0]) + len(calls.leads[0])
            section = m.exact(opening[:end]) + p.cut() + m.exact(opening[end:]) + call
        if calls.parallel and self._request.parallel:
            section += p.zero_or_more(self._separator() + m.exact(calls.open + calls.call.prefix) + call)
        return section + _closing(m, calls.section_close)

    def _separator(self) -> Parser:
        """Relatives differ in the whitespace between calls, as JSON writers do after a comma."""
        separator = self._calls.separator
        if separator.strip() == ",":
            return "," + self._p.space()
        return (
            self._m.exact(separator)
            if separator.strip() or " " in separator
            else self._p.chars(r"[\n]", 0, 2)
        )

    def _call(self, tool: Tool) -> Parser:
        call, properties = self._calls.call, tool.parameters.get("properties")
        if self._calls.sorts_arguments and isinstance(properties, dict):
            properties = {key: properties[key] for key in sorted(properties, key=str.lower)}
            tool = Tool(tool.name, {**tool.parameters, "properties": properties})
        return self._json_call(call, tool) if isinstance(call, JsonCall) else self._named_call(call, tool)

    def _named_call(self, call: NamedCall, tool: Tool) -> Parser:
        p = self._p
        slots = {NAME: p.literal(tool.name), ID: self._id(tool), INDEX: p.chars("[0-9]", 1, 4)}

        def written(*pieces: Piece) -> Parser:
            return p.sequence(*(self._m.exact(it) if isinstance(it, str) else slots[it] for it in pieces))

        head = call.head[1:] if call.prefix else call.head
        arguments = argument_list(self._m, self._calls, tool)
        whole = written(*head) + p.cut() + arguments + written(call.tail)
        if call.empty is not None and needs_no_arguments(tool):
            whole |= written(*(head[:-1] if isinstance(head[-1], str) else head), call.empty) + p.cut()
        return whole + written(*call.trailer)

    def _json_call(self, call: JsonCall, tool: Tool) -> Parser:
        p, space = self._p, self._p.space()

        def written(piece: Piece) -> Parser:
            if piece is ARGUMENTS:
                return p.cut() + p.schema(p.eps(), tool.parameters, name=tool.name, dialect=call.arguments)
            if piece is ID:
                return '"' + self._id(tool) + '"'
            return p.literal(json.dumps(tool.name if piece is NAME else piece, ensure_ascii=False))

        members = [
            p.sequence(",", space, written(key), ":", space, written(value))
            for key, value in call.members[1:]
        ]
        key, value = call.members[0]
        return p.sequence("{", space, written(key), ":", space, written(value), *members, space, "}")

    def _id(self, tool: Tool) -> Parser:
        """A style with fixed text around a random field is only ours: the model's own ids may be any."""
        p, parts = self._p, style_parts(self._id_style)
        if len(parts) == 1 and (length := random_length(parts[0])):
            return p.chars("[0-9A-Za-z]", length, length)
        if any(map(random_length, parts)):
            return p.chars("[0-9A-Za-z_-]", 1, 64)
        fields = {"{name}": p.literal(tool.name), "{index}": p.chars("[0-9]", 1, 4)}
        return p.sequence(*(fields.get(part, part) for part in parts))
