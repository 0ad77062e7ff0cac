"""Reads calls. A header runs through the name: until it is whole, the text is no call."""

from __future__ import annotations

import json
from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise

from chat_formats.combinators.builder import ChatBuilder
from chat_formats.errors import RequestError
from chat_formats.reading.ids import style_parts
from chat_formats.request import Request, Tool
from chat_formats.syntax.arguments import (
    BareArguments,
    Beyond,
    KeywordArguments,
    TaggedArguments,
    WrappedArguments,
)
from chat_formats.syntax.descriptions import ARGUMENTS, ID, INDEX, NAME, Calls, JsonCall, NamedCall, Piece
from chat_formats.syntax.markers import NOT_IN_NAME, Markers, decisive, has_tag, lead, words
from chat_formats.syntax.values import Values
from peg import Parser

_MEMBERS_BEFORE_NAME = 3


def call_reader(markers: Markers, calls: Calls, request: Request, id_style: str, name: str) -> CallReader:
    """`name` sets the reader's rules apart from those of another."""
    kind = JsonCallReader if isinstance(calls.call, JsonCall) else NamedCallReader
    return kind(markers, calls, request, id_style, name)


def json_arguments(values: Values, p: ChatBuilder) -> Parser:
    return p.tool_args(values.object | values.encoded_object) | values.constant(None)


class CallReader(ABC):
    def __init__(self, markers: Markers, calls: Calls, request: Request, id_style: str, name: str) -> None:
        self._m = markers
        self._p = markers.p
        self.calls = calls
        self._request = request
        self._id_style = id_style
        self._name = name

    @abstractmethod
    def _head(self) -> Parser:
        """The header, after the openers."""

    @abstractmethod
    def _call(self) -> Parser:
        """What `_head` matches, a cut, and the rest of the call."""

    def check_name(self, name: str) -> None:
        """Refuse a tool's name that could not be read back."""
        if not name.isprintable() and any(0xD800 <= ord(char) < 0xE000 for char in name):
            raise RequestError(f"the tool name {name!r} holds a lone surrogate")

    @property
    def _tail(self) -> str:
        """What the template writes between the end of `_call` and `close`."""
        return ""

    @cached_property
    def header(self) -> Parser:
        first = "".join(self.calls.openers)
        return (self._p.optional(" ") if first.startswith(" ") else self._p.eps()) + (
            self._opened(self.calls.openers) + self._head()
        )

    @property
    def announcement(self) -> Parser:
        """A beginning of the header, after which no free text can go on safely."""
        return self.header

    @cached_property
    def section(self) -> Parser:
        """Calls in a row, with the whitespace before them."""
        p, m, calls = self._p, self._m, self.calls
        call = p.rule(self._name, self._wrapped() + m.closers(self._tail + calls.close))
        separators = [m.loose(calls.separator)] if calls.separator.strip() else []
        separator = p.optional(p.choice(*separators, p.chars("[,;]", 1, 1)) + m.gap)
        further = p.zero_or_more(m.space + separator + self._opened(calls.openers[1:]) + call)
        if calls.section_close.lstrip().startswith("]"):
            further += p.optional(m.space + "," + m.gap + p.peek("]"))
        return m.space + self._opened(calls.openers) + call + further + m.closers(calls.section_close)

    def _wrapped(self) -> Parser:
        """What stands between `open` and `close`."""
        return self._p.tool(self._call())

    def _opened(self, openers: Sequence[str]) -> Parser:
        """An opener may be left out before a tag, and so may a bracket after one."""
        p, m = self._p, self._m
        parts = []
        for place, text in enumerate(openers):
            if not text.strip():
                continue
            opener = m.loose(text)
            if has_tag(text) and lead(text) != text.strip():
                opener = m.loose(lead(text)) + p.optional(m.gap + "[")
            if has_tag(text) or text[-1].isspace() or text.endswith("["):
                opener += m.gap
            parts.append(p.optional(opener) if any(map(has_tag, openers[place + 1 :])) else opener)
        return p.sequence(*parts)

    @cached_property
    def _values(self) -> Values:
        name = f"{self._name}-value" if self._m.bounded else f"{self._name}-unbounded-value"
        return Values(self._m, self.calls.call.arguments, name)


class JsonCallReader(CallReader):
    """Takes the keys in any order, `arguments` and `parameters` alike, and passes over unknown ones.

    After a marker the object may be a Python dict, as Hermes 2 writes it.
    """

    @cached_property
    def _spelling(self) -> JsonCall:
        assert isinstance(self.calls.call, JsonCall)
        return self.calls.call

    @property
    def announcement(self) -> Parser:
        """A name in quotes could take in whatever follows the text."""
        return self._opened(self.calls.openers) + "{"

    def _key(self, *keys: str | None) -> Parser:
        spelled = [key for key in dict.fromkeys(keys) if key is not None]
        quoted = [json.dumps(key, ensure_ascii=False) for key in spelled]
        if self.calls.is_marked:
            quoted += [f"'{key}'" for key in spelled]
        return self._p.choice(*quoted) + self._m.gap + ":" + self._m.gap

    def _short_string(self, tag: str | None = None) -> Parser:
        p, m = self._p, self._m
        if m.bounded:
            plain, escape = m.all_but('"\\\n', 1, 1), self._values.escape('"')
            body = m.all_but('"\\\n', 0, m.longest_name) + p.peek('"') | p.repeat(
                plain | escape, 0, m.longest_name
            )
        else:
            body = p.zero_or_more(m.all_but('"\\\n') | "\\" + p.any())
        bodies = {'"': body}
        if self.calls.is_marked:
            bodies["'"] = m.all_but("'\"\\\n", 1, m.longest_name)
        return p.choice(*(q + (p.tag(tag, body) if tag else body) + q for q, body in bodies.items()))

    @cached_property
    def _arguments_key(self) -> Parser:
        return self._key(self._spelling.key_of(ARGUMENTS), "arguments", "parameters")

    @cached_property
    def _name_key(self) -> Parser:
        return self._key(self._spelling.key_of(NAME), "name")

    @cached_property
    def _named(self) -> Parser:
        return self._name_key + self._not_empty + self._short_string("tool_name")

    @property
    def _not_empty(self) -> Parser:
        return self._p.negate('""') if self._m.bounded else self._p.eps()

    @cached_property
    def _id(self) -> Parser:
        value = self._short_string("tool_id") | self._p.tool_id(
            self._p.chars("[0-9]", 1, self._m.longest_name)
        )
        return self._key(self._spelling.key_of(ID)) + value

    @cached_property
    def _brace(self) -> Parser:
        """The brace, and the short members that may come before the name."""
        p, m = self._p, self._m
        fixed = [
            key for key, value in self._spelling.members if isinstance(key, str) and isinstance(value, str)
        ]
        known = self._key("type", *fixed) + self._short_string()
        if self.calls.is_marked:
            key = self._short_string() + m.gap + ":" + m.gap
            if m.bounded:
                key = p.negate(self._name_key | self._arguments_key) + key
            known = key + (self._short_string() | p.chars("[-+.0-9A-Za-z]", 1, m.longest_name))
        members = [self._id, known] if self._spelling.has_id else [known]
        most = _MEMBERS_BEFORE_NAME if m.bounded else None
        return "{" + m.gap + p.repeat(p.choice(*members) + m.gap + "," + m.gap, 0, most)

    @cached_property
    def _through_name(self) -> Parser:
        m = self._m
        if self._spelling.key_of(NAME) is None:
            name = "{" + m.gap + self._not_empty + self._short_string("tool_name") + m.gap + ":" + m.gap
            return name if self.calls.is_marked else name + m.ahead(self._p.literal("{"))
        if self.calls.is_marked:
            return self._brace + self._named
        return self._unmistakable

    @cached_property
    def _unmistakable(self) -> Parser:
        """The start of an object that is a call although no marker says so."""
        m = self._m
        return self._brace + self._named + m.ahead(m.gap + "," + m.gap + self._arguments_key)

    def _wrapped(self) -> Parser:
        """A model may put several calls into one wrapper."""
        p, m, call = self._p, self._m, super()._wrapped()
        if not self.calls.close.strip() or self._spelling.key_of(NAME) is None:
            return call
        return call + p.zero_or_more(m.space + p.optional("," + m.gap) + p.peek(self._unmistakable) + call)

    def _head(self) -> Parser:
        if self._spelling.key_of(NAME) is None:
            return self._through_name
        return self._through_name | self._brace + self._arguments_key

    def _call(self) -> Parser:
        p, space, values = self._p, self._m.space, self._values
        arguments = json_arguments(values, p)
        if self._spelling.key_of(NAME) is None:
            return self._through_name + p.cut() + space + arguments + space + "}"
        members = [self._arguments_key + p.cut() + space + arguments]
        if self._spelling.has_id:
            members.insert(0, self._id)
        unknown = values.string + space + ":" + space + values.value
        rest = space + p.zero_or_more("," + space + p.choice(*members, unknown) + space) + "}"
        call = self._through_name + p.cut() + rest
        # Nothing can be sent before the name, and if none comes, all of the object stays unparsed.
        other = p.negate(self._named) + p.choice(*members[:-1], unknown)
        nameless = self._brace + self._arguments_key + space + arguments + space + "," + space
        nameless += p.zero_or_more(other + space + "," + space)
        if not self.calls.is_marked:  # Without a name it is content.
            return call | nameless + self._named + p.cut() + rest
        sure = p.peek(self._brace + self._arguments_key) + p.cut()
        return call | sure + p.atomic(nameless + self._named) + rest


class NamedCallReader(CallReader):
    @cached_property
    def _spelling(self) -> NamedCall:
        assert isinstance(self.calls.call, NamedCall)
        return self.calls.call

    @cached_property
    def _pieces(self) -> tuple[Piece, ...]:
        """The head after its prefix."""
        return self._spelling.head[1:] if self._spelling.prefix else self._spelling.head

    @cached_property
    def _not_in_name(self) -> str:
        pieces = self._pieces if NAME in self._pieces else style_parts(self._id_style)
        after = [b for a, b in pairwise(pieces) if a in (NAME, "{name}")]
        listed = self._spelling.arguments.arguments
        punctuation = ",='" if listed and not listed.raw else ""
        return NOT_IN_NAME + punctuation + "".join(text[:1] for text in after if isinstance(text, str))

    def check_name(self, name: str) -> None:
        super().check_name(name)
        if unwritable := [char for char in name if char in self._not_in_name]:
            raise RequestError(
                f"this format cannot write the tool name {name!r}, which holds {unwritable[0]!r}"
            )

    @cached_property
    def _any_name(self) -> Parser:
        return self._m.all_but(self._not_in_name, 1, self._m.longest_name)

    def _head(self) -> Parser:
        return self._head_with(self._any_name)

    def _head_with(self, name: Parser) -> Parser:
        p, m, pieces = self._p, self._m, self._pieces
        parts: list[Parser] = []
        for place, piece in enumerate(pieces):
            named = NAME in pieces[:place]
            if piece is NAME:
                parts.append(self._any_name if named else p.tool_name(name))
            elif piece is INDEX:
                parts.append(p.chars("[0-9]", 1, m.longest_name))
            elif piece is ID and named:  # The marker before it may be left out with it.
                parts[-1] = parts[-1] + self._id(name) | p.tool_id(p.eps())
            elif piece is ID:
                parts.append(self._id(name))
            elif isinstance(piece, str) and piece.strip():
                tagged = has_tag(piece) or bool(self.calls.leads)
                before = m.gap if tagged or piece[0].isspace() else p.eps()
                goes_on = place + 1 < len(pieces) and (tagged or piece[-1].isspace())
                parts.append(before + m.loose(piece) + (m.gap if goes_on else p.eps()))
            elif place + 1 < len(pieces):
                parts.append(m.gap)
        closed = isinstance(pieces[-1], str) and pieces[-1].strip()
        if not closed or not (self.calls.leads or any(isinstance(t, str) and has_tag(t) for t in pieces)):
            parts.append(m.ahead(m.gap + self._after_head))
        return p.sequence(*parts)

    def _id(self, name: Parser) -> Parser:
        p, m = self._p, self._m
        if NAME in self._pieces:
            return p.tool_id(m.all_but(NOT_IN_NAME, 0, m.longest_name))
        fields = {"{index}": p.chars("[0-9]", 1, m.longest_name)}
        parts = [fields.get(part) or p.literal(part) for part in style_parts(self._id_style)]
        place = style_parts(self._id_style).index("{name}")
        before, after = (p.choice(p.sequence(*some), p.eps()) for some in (parts[:place], parts[place + 1 :]))
        return p.tool_id(before + p.tool_name(name) + after)

    @property
    def _closer(self) -> str:
        return next(filter(str.strip, (self._spelling.tail, self.calls.close, self.calls.section_close)), "")

    @cached_property
    def _end(self) -> Parser:
        """What follows the last argument in a list of them."""
        own = self._m.loose(decisive(self._closer)) if self._closer else self._p.end()
        if not (self._spelling.tail + self.calls.close).strip():  # Only what comes next ends such a call.
            onward = [self.calls.separator + "".join(self.calls.openers[1:]), *self._request.stop]
            return self._p.choice(
                own, *(self._m.ahead(self._m.loose(text)) for text in onward if text.strip())
            )
        listed = self._spelling.arguments.arguments
        outer = self.calls.close if self.calls.close.strip() else self.calls.section_close
        if listed and listed.raw and has_tag(outer) and self._closer != outer:
            return own | self._m.ahead(self._m.loose(decisive(outer)))
        return own

    @property
    def _tail(self) -> str:
        tail = self._spelling.tail
        if self._spelling.trailer:
            return ""
        return tail.strip().removeprefix(decisive(tail)) if self._spelling.arguments.arguments else tail

    @cached_property
    def _listed(self) -> TaggedArguments | KeywordArguments | None:
        p, m, calls, dialect = self._p, self._m, self.calls, self._spelling.arguments
        if dialect.arguments is None:
            return None
        if wrappings := self._spelling.wrappings:
            return WrappedArguments(m, self._values, dialect.arguments, self._end, wrappings)
        if dialect.arguments.raw:
            return TaggedArguments(m, self._values, dialect.arguments, self._end)
        closing = self._tail + calls.close + calls.section_close
        another = m.loose(calls.separator) + m.gap + self._opened(calls.openers[1:]) + self._any_name
        another += m.loose("".join(piece for piece in self._pieces[1:2] if isinstance(piece, str)))
        comma, turn_end = p.optional("," + m.gap), p.choice(*map(m.loose, self._request.stop), p.end())
        closers = [comma + m.loose(word) for word in words(closing)]
        closed = comma + m.loose(closing) + (p.eps() if has_tag(closing) else m.gap + turn_end)
        if has_tag(calls.close):
            closed = m.loose(self._tail + calls.close)
        beyond = Beyond(likely=p.choice(*closers, another, turn_end), certain=closed | another)
        kind = BareArguments if self._spelling.bare_strings else KeywordArguments
        return kind(m, self._values, dialect, self._end, beyond)

    @property
    def _after_head(self) -> Parser:
        return self._listed.first() | self._end if self._listed else self._p.literal("{")

    def _call(self) -> Parser:
        p, m, spelling = self._p, self._m, self._spelling
        if not spelling.trailer:
            return self._through_arguments()
        word = m.all_but(self._not_in_name, 1, m.longest_name)
        slots = {NAME: word, ID: p.tool_id(word)}
        pieces = spelling.trailer if self._listed else (spelling.tail, *spelling.trailer)
        trailer = [m.space + (m.loose(piece) if isinstance(piece, str) else slots[piece]) for piece in pieces]
        return self._through_arguments() + p.optional(p.sequence(*trailer))

    def _through_arguments(self) -> Parser:
        p, m, listed = self._p, self._m, self._listed
        if listed is None:
            options = [json_arguments(self._values, p)]
            if tags := [word for word in words(self._tail + self.calls.close) if has_tag(word)]:
                options.append(p.peek(m.loose(tags[0])))
            return self._head() + p.cut() + m.space + p.choice(*options)

        def call(name: Parser, tool: Tool | None) -> Parser:
            return self._head_with(name) + p.cut() + listed.all_of(tool)

        tools = self._request.tools if listed.is_typed else ()
        known = [
            call(p.literal(tool.name), tool) for tool in tools if not set(tool.name) & set(self._not_in_name)
        ]
        return p.choice(*known, call(self._any_name, None)) + self._end
