"""Reads arguments that are written one by one: between tags, or as `key=value`."""

from __future__ import annotations

import json
from abc import ABC, abstractmethod
from collections.abc import Iterator

from chat_formats.request import Tool
from chat_formats.syntax.markers import Markers
from chat_formats.syntax.values import Values
from peg import Parser
from peg.dialect import Arguments, Dialect
from peg.schema.kinds import EVERYTHING, Kinds, argument_types


class ArgumentReader(ABC):
    def __init__(self, markers: Markers, values: Values, spelling: Arguments, end: Parser) -> None:
        """`end` is what follows the last argument."""
        self._m = markers
        self._p = markers.p
        self._values = values
        self._spelling = spelling
        self._end = end
        self._after_keys: dict[Kinds, Parser] = {}

    @property
    @abstractmethod
    def is_typed(self) -> bool:
        """Whether a tool's schema changes how its arguments are read."""

    @abstractmethod
    def _after_key(self, kinds: Kinds) -> Parser: ...

    def all_of(self, tool: Tool | None) -> Parser:
        """The arguments of a call, up to `end`. `None` is a tool that was not offered."""
        p, m, spelling = self._p, self._m, self._spelling
        declared, other = {}, EVERYTHING
        if tool and self.is_typed:
            types = argument_types(tool.parameters)
            declared, other = types.declared, types.other
        options = [p.tool_arg_name(key) + self._typed(kinds) for key, kinds in declared.items() if key]
        argument = p.choice(*options, p.tool_arg_name(self._key()) + self._typed(other))
        if spelling.before_key.strip():
            argument = m.loose(spelling.before_key) + p.cut() + m.gap + argument
        after = m.space
        if spelling.separator.strip():
            after += m.loose(spelling.separator) + m.space | p.peek(self._end)
        return m.space + p.zero_or_more(p.tool_arg(argument) + after)

    def _typed(self, kinds: Kinds) -> Parser:
        if kinds not in self._after_keys:
            self._after_keys[kinds] = self._after_key(kinds)
        return self._after_keys[kinds]

    def _key(self) -> Parser:
        return self._values.bare_key(self._spelling.not_in_key + self._spelling.before_value.strip()[:1])

    def _other_than_string(self, kinds: Kinds) -> list[Parser]:
        """The values that text is taken for before it is taken for a string."""
        values = self._values
        if kinds == EVERYTHING:
            return [values.json_string, values.object, values.array, values.number, values.word]
        takes_strings = "string" in kinds.kinds or any(text[0] == '"' for text in kinds.values)
        by_kind = {
            "object": values.object,
            "array": values.array if takes_strings else values.array | values.tuple,
            "number": values.number,
            "integer": values.integer,
            "boolean": values.constant(True) | values.constant(False),
            "null": values.constant(None),
        }
        options = [parser for kind, parser in by_kind.items() if kind in kinds.kinds]
        return [*options, *self._enumerated(kinds.values, exactly=takes_strings)]

    def _enumerated(self, texts: tuple[str, ...], exactly: bool) -> Iterator[Parser]:
        """Beside strings, only a number that the enum lists is a number. The longest are tried first."""
        values = self._values
        for text in sorted(texts, key=len, reverse=True):
            if text[0] in "{[":
                yield values.object if text[0] == "{" else values.array
            elif text[0] in "tfn":
                yield values.constant(json.loads(text))
            elif text[0] != '"':
                yield self._p.literal(text) if exactly else values.number


class TaggedArguments(ArgumentReader):
    """Strings are raw, so a value ends only at a closing tag that the next argument or `end` follows."""

    @property
    def is_typed(self) -> bool:
        return self._spelling.before_string is None

    def first(self) -> Parser:
        return self._m.loose(self._spelling.before_key)

    def _after_key(self, kinds: Kinds) -> Parser:
        p, m, spelling = self._p, self._m, self._spelling
        padding = spelling.after_value.removesuffix(spelling.after_value.lstrip())
        close = m.loose(spelling.after_value)
        onward = m.gap + p.choice(m.loose(spelling.separator + spelling.before_key), self._end, p.end())
        padded = p.optional(padding) + close if padding else close
        string = p.tool_arg_string(p.until(padded + onward) + p.negate(p.end())) + padded
        options = self._other_than_string(kinds)
        typed = [m.space + p.tool_arg_value(p.choice(*options)) + m.space + close + p.peek(onward)]
        value = self._opened(spelling.before_value) + p.choice(*(typed if options else []), string)
        return (
            value if spelling.before_string is None else self._opened(spelling.before_string) + string | value
        )

    def _opened(self, before_value: str) -> Parser:
        padding = before_value.removeprefix(before_value.rstrip())
        opened = self._m.gap + self._m.loose(before_value) + self._p.cut()
        return opened + self._p.optional(padding) if padding else opened


class KeywordArguments(ArgumentReader):
    def __init__(
        self, markers: Markers, values: Values, dialect: Dialect, end: Parser, beyond: Parser
    ) -> None:
        """`beyond` is what may follow `end`."""
        assert dialect.arguments
        super().__init__(markers, values, dialect.arguments, end)
        self._quotes = [quote.close for quote in dialect.quotes if quote.escapes != "none"]
        self._beyond = beyond

    @property
    def is_typed(self) -> bool:
        return self._spelling.quoted

    def first(self) -> Parser:
        m, spelling = self._m, self._spelling
        key = m.all_but(f"{spelling.not_in_key}{spelling.before_value.strip()[:1]} \t\r\n", 1, m.longest_name)
        return m.loose(spelling.before_key) + key + m.gap + m.loose(spelling.before_value)

    def _key(self) -> Parser:
        return self._values.string | super()._key()

    def _after_key(self, kinds: Kinds) -> Parser:
        p, m, spelling, values = self._p, self._m, self._spelling, self._values
        close, separator = m.loose(spelling.after_value) + m.gap, m.loose(spelling.separator) + m.gap
        # Templates leave quotes inside strings unescaped, so one ends a string only where the call goes on.
        last = (separator | p.eps()) + self._end + m.gap + self._beyond
        ends = m.gap + close + (separator + self.first() | last)
        quotes = ("'", '"') if self._quotes else ()
        strings = [p.peek(quote) + p.cut() + values.quoted(quote, ends) for quote in quotes]
        options = [p.tool_arg_value(p.choice(*strings, values.value))]
        if spelling.quoted and kinds != EVERYTHING and (inner := self._other_than_string(kinds)):
            typed = p.tool_arg_value(p.choice(*inner))
            options[:0] = [p.sequence(quote, typed, quote, p.peek(ends)) for quote in quotes]
        return m.gap + m.loose(spelling.before_value) + p.cut() + m.space + p.choice(*options) + m.gap + close
