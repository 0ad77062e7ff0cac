"""Translates descriptions into calls of the combinators.

For example, `Reasoning("<think>", "</think>")` becomes `p.span(p.token("<think>"), p.token("</think>"))`. A
description has only texts, so this module guesses which of them are tokens, and which a model may leave out.
"""

from __future__ import annotations

import re
from itertools import pairwise
from typing import Any

from attrs import evolve

from chat_formats.combinators import calls as built
from chat_formats.combinators.builder import ChatBuilder
from chat_formats.combinators.reply import Reply
from chat_formats.reading.ids import random_length, style_parts
from chat_formats.syntax.descriptions import (
    ARGUMENTS,
    ID,
    INDEX,
    NAME,
    Calls,
    Content,
    JsonCall,
    NamedCall,
    Piece,
    Reasoning,
)
from chat_formats.syntax.spelling import around_tokens, has_markup, is_token
from peg import Parser
from peg.dialect import KEY
from peg.errors import DefinitionError


class Translator:
    """Builds the described parts of one reply on one builder."""

    def __init__(self, p: ChatBuilder, id_style: str) -> None:
        self._p = p
        self._id_parts = style_parts(id_style)

    def reply(
        self, calls: list[built.Calls], reasoning: Reasoning | None, content: Content, header: str
    ) -> Reply:
        p, exact, thought = self._p, self._exact, None
        if reasoning:
            flags = {"lone_close": reasoning.lone_close, "calls_end_it": reasoning.calls_end_it}
            thought = p.span(exact(reasoning.open), exact(reasoning.close), **flags)
        return p.reply(
            *calls,
            reasoning=thought,
            content=p.span(exact(content.open + content.indent), exact(content.close)),
            between=exact(content.before_calls or ""),
            preamble=None if content.aside is None else exact(content.aside),
            stray=[*map(exact, content.stray)],
            end=exact(content.turn_close),
            calls_after_content=content.before_calls is not None,
            calls_before_content=content.after_calls,
            keeps_empty_content=content.kept_empty,
            header=exact(header),
        )

    def calls(self, calls: Calls) -> built.Calls:
        p, call, texts = self._p, calls.call, calls.openers
        section_opener, *own = (self._opener(text, texts[place + 1 :]) for place, text in enumerate(texts))
        # An opener of plain words, like `use `, may stand in prose too. It then announces a call only
        # together with what follows it.
        is_prose = calls.is_marked and re.fullmatch(r"[\w\s:.,]*", "".join(texts)) and not texts[0].strip()
        if isinstance(call, JsonCall):
            opener = (
                p.marker(*own, p.lenient(parser=p.peek("{"), grammar="")) if is_prose else p.sequence(*own)
            )
            spellings = [self._json_call(calls, call, opener)]
        else:
            spellings = self._named_call(calls, call, p.sequence(*own), bool(is_prose))
        between, close = self._exact(calls.separator), self._exact(calls.section_close)
        flags = {"parallel": calls.parallel, "parse_only": calls.parse_only}
        return p.calls(*spellings, between=between, open=section_opener, close=close, **flags)

    def _exact(self, text: str) -> Parser:
        """The text as a sequence in which each piece that looks like a token is one."""
        p = self._p
        return p.sequence(*(p.token(t) if is_token(t) and KEY not in t else t for t in around_tokens(text)))

    def _opener(self, text: str, later: tuple[str, ...]) -> Parser:
        """One of the texts that open a call, where `later` are those that follow it.

        The parser lets a model leave it out if a later one has a tag, which still marks the call. It may also
        leave out a bracket after a tag, as in `[TOOL_CALLS][`.
        """
        p = self._p
        before, core, after = text.partition(text.strip() or "\0")
        first = core.removesuffix("[").rstrip() if has_markup(core) else core
        opener = p.marker(self._exact(first))
        opener += p.usually(core.removeprefix(first)) if first != core else p.eps()
        return before + (p.usually(opener) if core and any(map(has_markup, later)) else opener) + after

    def _json_call(self, calls: Calls, call: JsonCall, opener: Parser) -> built.Call:
        p = self._p
        arguments = p.json_arguments(call.arguments)
        slots: dict[Piece, Parser] = {NAME: p.name(), ID: self._id(p.eps()), ARGUMENTS: arguments}
        members: dict[Any, Any] = {slots.get(k, k): slots.get(value, value) for k, value in call.members}
        return p.json_call(opener, self._exact(calls.close), members=members, marked=calls.is_marked)

    def _named_call(self, calls: Calls, call: NamedCall, opener: Parser, is_prose: bool) -> list[built.Call]:
        """The usual spelling of the call, and another if one without arguments is written otherwise."""
        p, listed = self._p, call.arguments.arguments
        head = call.head[1:] if call.prefix else call.head  # The prefix is part of `opener`.
        if NAME not in head and (ID not in head or "{name}" not in self._id_parts):
            raise DefinitionError(f"the head {call.head} needs NAME, or ID and an id style with {{name}}")
        pieces = (*head, *call.trailer) if NAME in head else self._id_parts
        # A name cannot hold the first character of any text that follows it.
        following = [b[:1] for a, b in pairwise(pieces) if a in (NAME, "{name}") and isinstance(b, str)]
        name = p.name("".join(following) + (",='" if listed and not listed.raw else ""))
        slots = {NAME: name, ID: self._id(name) if NAME in head else self._name_in_id(name)}
        slots[INDEX] = self._index()

        def spelled(*pieces: Piece) -> list[Parser]:
            return [self._exact(piece) if isinstance(piece, str) else slots[piece] for piece in pieces]

        parts = spelled(*head)
        if ID in head and NAME in head[: (place := head.index(ID))] and head[place - 1] is not NAME:
            # The parser lets a model leave out an id after the name, along with the text before that id.
            parts[place - 1 : place + 1] = [parts[place - 1] + parts[place] | p.parse_only(p.tool_id(""))]
        whole = p.sequence(opener, *parts)
        is_prose = is_prose and not any(isinstance(piece, str) and has_markup(piece) for piece in head)

        # A list of arguments has no closing brace, so the first marker of the call's closer ends it.
        closer = call.tail if call.trailer else call.tail + calls.close
        end = _through_first_marker(call.tail if call.tail.strip() else closer) if listed else ""
        rest = closer.removeprefix(end)
        body = self._arguments(calls, call, self._exact(end))
        if call.trailer:
            body, rest = body + p.usually(p.pad() + p.marker(*spelled(rest, *call.trailer))), calls.close
        marked = calls.is_marked
        spellings = [p.call(p.marker(whole) if is_prose else whole, body, self._exact(rest), marked=marked)]
        if call.empty is not None:
            through_last_slot = head[:-1] if isinstance(head[-1], str) else head
            bare = p.sequence(opener, *spelled(*through_last_slot, call.empty))
            body = p.sequence(p.no_arguments(), *spelled(*call.trailer))
            spellings.append(p.call(p.grammar_only(bare), body, self._exact(calls.close), marked=marked))
        return spellings

    def _arguments(self, calls: Calls, call: NamedCall, end: Parser) -> Parser:
        """The arguments as one object, as tags or as `key=value`. `end` is what ends a list of them."""
        p, exact, style = self._p, self._exact, call.arguments.arguments
        if style is None:
            return p.json_arguments(call.arguments)
        texts = {name: exact(getattr(style, name)) for name in ("before_key", "before_value", "after_value")}
        # Where a template runs its arguments together, a model is still likely to write a comma.
        runs_together = not (style.separator or style.before_key or style.after_value[-1:].isspace())
        shared: dict[str, Any] = {
            **texts,
            "between": p.tolerate(",") if runs_together else exact(style.separator),
            "end": end,
            "not_in_key": style.not_in_key,
            "dialect": evolve(call.arguments, arguments=None),
        }
        if style.raw or call.wrappings:
            wrappings = [(each.kinds, exact(each.before), exact(each.after)) for each in call.wrappings]
            if style.before_string is not None and not wrappings:
                wrappings = [(("string",), exact(style.before_string), texts["after_value"])]
            return p.tag_arguments(**shared, wrappings=wrappings)
        # A string without quotes must not hold what would look like the end of its call.
        followers = [
            (calls.close + text).strip() for text in (calls.separator + calls.open, calls.section_close)
        ]
        bare = call.bare_strings and [f"{call.tail} {text[:1]}" for text in followers]
        return p.keyword_arguments(**shared, quoted=style.quoted, bare=bare)

    def _index(self) -> Parser:
        p = self._p
        return p.lenient(parser=p.chars("[0-9]", 1, 256), grammar=p.chars("[0-9]", 1, 4))

    def _id(self, name: Parser) -> Parser:
        """The id that the model writes, which the grammar holds to the id style.

        A style like `call_{random:24}` only says how we generate ids, so the model's own may then be any.
        """
        p, parts = self._p, self._id_parts
        if len(parts) == 1 and (length := random_length(parts[0])):
            return p.id(p.chars("[0-9A-Za-z]", length, length))
        fields = {"{name}": name, "{index}": p.chars("[0-9]", 1, 4)}
        return (
            p.id() if any(map(random_length, parts)) else p.id(p.sequence(*(fields.get(t, t) for t in parts)))
        )

    def _name_in_id(self, name: Parser) -> Parser:
        """An id with the name in it, like `functions.get_weather:0`. The parser also takes a bare name."""
        p, parts = self._p, self._id_parts
        index = self._index()
        place = parts.index("{name}")
        before, after = (
            [index if t == "{index}" else t for t in some] for some in (parts[:place], parts[place + 1 :])
        )
        return p.tool_id(p.usually(p.sequence(*before)) + name + p.usually(p.sequence(*after)))


def _through_first_marker(closer: str) -> str:
    """The start of a closer through its first token, or all of it if it does not begin with a token."""
    first = "".join(around_tokens(closer.lstrip())[:1])
    return "".join(closer.partition(first)[:2]) if is_token(first) else closer.rstrip()
