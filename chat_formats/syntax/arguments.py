"""Reads arguments that are written one by one: between tags, or as `key=value`."""

from __future__ import annotations

import json
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from chat_formats.request import Tool
from chat_formats.syntax.descriptions import KEY, Wrapping
from chat_formats.syntax.markers import Markers, has_tag
from chat_formats.syntax.values import Values
from chat_formats.syntax.written_arguments import is_plain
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
        options, other = [], EVERYTHING
        if tool and self.is_typed:
            types = argument_types(tool.parameters)
            declared = [(key, kinds) for key, kinds in types.declared.items() if key]
            options = [p.tool_arg_name(key) + self._declared(tool, key, kinds) for key, kinds in declared]
            other = types.other
        argument = p.choice(*options, p.tool_arg_name(self._key()) + self._typed(other))
        if spelling.before_key.strip():
            argument = m.loose(spelling.before_key) + p.cut() + m.gap + argument
        if not has_tag(spelling.before_key) or spelling.before_key.endswith("<"):
            argument = p.negate(self._end) + argument
        after = m.space
        if spelling.separator.strip():
            after += m.loose(spelling.separator) + m.space | p.peek(self._end)
        return m.space + p.zero_or_more(p.tool_arg(argument) + after)

    def _declared(self, tool: Tool, key: str, kinds: Kinds) -> Parser:
        return self._typed(kinds)

    def _typed(self, kinds: Kinds) -> Parser:
        if kinds not in self._after_keys:
            self._after_keys[kinds] = self._after_key(kinds)
        return self._after_keys[kinds]

    def first(self) -> Parser:
        """Enough of an argument to know that it is one."""
        m, spelling = self._m, self._spelling
        if has_tag(spelling.before_key) and not spelling.before_key.endswith("<"):
            return m.loose(spelling.before_key)
        opener = m.loose(spelling.before_key) + m.gap if spelling.before_key.strip() else self._p.eps()
        return opener + self._short_key() + m.gap + m.loose(spelling.before_value)

    def _short_key(self) -> Parser:
        m, spelling = self._m, self._spelling
        return m.all_but(
            f"{spelling.not_in_key}{spelling.before_value.strip()[:1]} \t\r\n", 1, m.longest_name
        )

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

    def _after_key(self, kinds: Kinds) -> Parser:
        spelling = self._spelling
        value = self._value(spelling.before_value, spelling.after_value, self._other_than_string(kinds))
        if spelling.before_string is None:
            return value
        return self._value(spelling.before_string, spelling.after_value, []) | value

    def _value(self, before: str, after: str, options: list[Parser]) -> Parser:
        """One of the options, or else a string. If its padding is CRLF before it, so it is after it."""
        p, m = self._p, self._m
        padding = before.removeprefix(before.rstrip())
        opened, value = m.gap + m.loose(before) + p.cut(), self._padded_value(after, options)
        if padding != "\n" or not after.startswith("\n") or not after.strip():
            return opened + (p.optional(padding) + value if padding else value)
        return opened + (
            "\r\n" + p.cut() + self._padded_value("\r" + after, options) | p.optional("\n") + value
        )

    def _padded_value(self, after: str, options: list[Parser]) -> Parser:
        p, m = self._p, self._m
        padding = after.removesuffix(after.lstrip())
        opening, keyed, rest = after.partition(KEY)
        close = m.loose(opening) + self._short_key() + m.loose(rest) if keyed else m.loose(after)
        onward = m.gap + p.choice(self._next, self._end, p.end())
        if not after.strip():  # Only a line break ends the value, so it cannot be left out.
            close, padding = p.literal(after[:1]) | p.peek(p.end()), ""
        padded = p.optional(padding) + close if padding else close
        not_cut_off = p.negate(p.end()) if after.strip() else p.eps()  # Or it would get its closing quote.
        string = p.tool_arg_string(p.until(padded + onward) + not_cut_off) + padded
        closed = m.space + close if after.strip() else close
        typed = [m.space + p.tool_arg_value(p.choice(*options)) + closed + p.peek(onward)]
        return p.choice(*(typed if options else []), string)

    @property
    def _next(self) -> Parser:
        separator = self._spelling.separator
        return self._m.loose(separator) + self._m.gap + self.first() if separator.strip() else self.first()


class WrappedArguments(TaggedArguments):
    def __init__(
        self,
        markers: Markers,
        values: Values,
        spelling: Arguments,
        end: Parser,
        wrappings: Iterable[Wrapping],
    ) -> None:
        super().__init__(markers, values, spelling, end)
        self._wrappings = sorted(wrappings, key=lambda wrapping: -len(wrapping.before))

    def _declared(self, tool: Tool, key: str, kinds: Kinds) -> Parser:
        """The grammar repeats a key in its closing tag only for a plain schema."""
        return self._wrapped(kinds, key) if is_plain(tool.parameters) else self._typed(kinds)

    def _after_key(self, kinds: Kinds) -> Parser:
        return self._wrapped(kinds, KEY)

    def _wrapped(self, kinds: Kinds, key: str) -> Parser:
        values = []
        for wrapping in self._wrappings:
            options = [] if wrapping.kinds == ("string",) else self._other_than_string(kinds)
            values.append(self._value(wrapping.before, wrapping.after.replace(KEY, key), options))
        return self._p.choice(*values)


class Beyond(NamedTuple):
    """What may follow the end of a call."""

    likely: Parser
    certain: Parser
    """Only this counts after a string that has shown, by a quote inside it, that it is not escaped."""


class KeywordArguments(ArgumentReader):
    def __init__(
        self, markers: Markers, values: Values, dialect: Dialect, end: Parser, beyond: Beyond
    ) -> None:
        assert dialect.arguments
        super().__init__(markers, values, dialect.arguments, end)
        self._quotes = "'\"" if any(quote.escapes != "none" for quote in dialect.quotes) else ""
        self._beyond = beyond

    @property
    def is_typed(self) -> bool:
        return self._spelling.quoted

    def _key(self) -> Parser:
        return self._values.string | super()._key()

    def _after_key(self, kinds: Kinds) -> Parser:
        p, m, spelling = self._p, self._m, self._spelling
        close, separator = (
            m.loose(text) + m.gap if text.strip() else p.eps()
            for text in (spelling.after_value, spelling.separator)
        )
        last = (separator | p.eps()) + self._end + m.gap
        ends = Beyond(*(close + (separator + self.first() | last + beyond) for beyond in self._beyond))
        value = p.choice(*self._readings(kinds, ends))
        return m.gap + m.loose(spelling.before_value) + p.cut() + value + m.gap + close

    def _readings(self, kinds: Kinds, ends: Beyond) -> list[Parser]:
        """`ends` matches where the call goes on after a value."""
        p, space = self._p, self._m.space
        return [space + p.tool_arg_value(p.choice(*self._quoted(kinds, ends), self._values.value))]

    def _quoted(self, kinds: Kinds, ends: Beyond) -> list[Parser]:
        """Templates leave quotes inside strings unescaped, so one ends a string only before `ends`."""
        p, values = self._p, self._values
        likely, certain = (self._m.gap + end for end in ends)
        options = [p.peek(quote * 3) + p.cut() + values.triple_quoted(quote) for quote in self._quotes]
        options += [p.peek(quote) + p.cut() + values.quoted(quote, likely, certain) for quote in self._quotes]
        if self._spelling.quoted and kinds != EVERYTHING and (inner := self._other_than_string(kinds)):
            marks = map(p.as_nothing, self._quotes)
            options[:0] = [mark + p.choice(*inner) + mark + p.peek(likely) for mark in marks]
        return options


class BareArguments(KeywordArguments):
    """A value that is not quoted and is of no other type is a string, up to where the call goes on."""

    @property
    def is_typed(self) -> bool:
        return True

    def _readings(self, kinds: Kinds, ends: Beyond) -> list[Parser]:
        p, m = self._p, self._m
        typed = [option + p.peek(m.gap + ends.likely) for option in self._other_than_string(kinds)]
        value = m.space + p.tool_arg_value(p.choice(*self._quoted(kinds, ends), *typed))
        return [value, p.tool_arg_string(p.until(ends.likely)) + p.peek(ends.likely)]
