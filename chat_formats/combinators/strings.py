"""Reads a string in JSON's, Python's or a model's own quotes, with tags that turn it into JSON text."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING

from chat_formats.combinators.lookups import has_label
from chat_formats.notes import NoteKind
from peg import Parser, limits
from peg.base.classes import escape
from peg.builder import Part
from peg.dialect import Dialect, Quote
from peg.schema.typing.labels import SchemaLabel

if TYPE_CHECKING:
    from chat_formats.combinators.builder import ChatBuilder

_HEX = "[0-9a-fA-F]"


class Strings:
    """The parsers for the strings of one dialect. `any` reads each kind, as the rule `name`."""

    def __init__(self, p: ChatBuilder, dialect: Dialect, name: str) -> None:
        self._p = p
        self._name = name
        self.raw_quotes = [quote for quote in dialect.quotes if quote.escapes == "none"]
        """The model's own quotes, such as Gemma's `<|"|>`, between which nothing is escaped."""
        self.is_json = len(dialect.quotes) == 1 and not self.raw_quotes and not dialect.arguments
        """Whether the dialect is plain JSON, in which Python's spellings are faults."""
        in_tags = dialect.arguments and dialect.arguments.raw
        self._is_python = not (self.raw_quotes or self.is_json or in_tags)
        self._usual_quotes = "'\"" if len(self.raw_quotes) < len(dialect.quotes) else ""

    @cached_property
    def any(self) -> Parser:
        raw = map(self._raw, self.raw_quotes)
        return self._p.rule(self._name, self._p.choice(*raw, self.double_quoted, self.single_quoted))

    @cached_property
    def quote_pairs(self) -> list[tuple[Part, Part]]:
        """Each opening quote with its closing one."""
        return [*map(self._pair, self.raw_quotes), *((quote, quote) for quote in self._usual_quotes)]

    def _pair(self, quote: Quote) -> tuple[Part, Part]:
        """A model's own quotes are tokens, unless they are made of the usual quotation marks."""
        open, close = (
            self._p.token(text) if text.strip("'\"`") else text for text in (quote.open, quote.close)
        )
        return open, close

    def _raw(self, quote: Quote) -> Parser:
        p, (open, close) = self._p, self._pair(quote)
        return p.as_string(open + p.as_characters(p.until(close)) + close)

    @cached_property
    def double_quoted(self) -> Parser:
        """A JSON string. It passes through unchanged, except for what JSON does not allow in it."""
        p = self._p
        if self.raw_quotes:  # Their token may hold a double quote, which then needs escaping.
            return self._quoted('"', p.eps())
        return p.sequence('"', self.up_to_quote, '"')

    @cached_property
    def up_to_quote(self) -> Parser:
        """The inside of a JSON string, which may also hold raw line breaks and escapes that JSON lacks."""
        p = self._p
        sound = p.json_string_content()
        # One tag covers all the lines after a raw line break, up to the next quote or backslash.
        unescaped = (p.chars(r"[\x00-\x1f]", 1, 1) | self._lone_backslash) + p.chars(r'[^"\\]', 0)
        converted = (self.escape('"') | p.as_characters(unescaped)) + self._note_if_json
        return sound + p.zero_or_more(converted + sound)

    @cached_property
    def single_quoted(self) -> Parser:
        """Python's `'…'`. Some templates escape nothing, so a `'` closes it only where a value can end."""
        p = self._p
        value_ends = p.peek(p.pad() + (p.chars(r"[,:\]})]", 1, 1) | p.end()))
        return self._quoted("'", value_ends) + self._note_if_json

    @cached_property
    def _note_if_json(self) -> Parser:
        """Follows a spelling that JSON lacks. Every parser reads those, and one that mends notes them."""
        p = self._p
        if not (self.is_json and p.mends):
            return p.eps()
        return p.tolerate(has_label(p, SchemaLabel.MENDABLE) + p.note(NoteKind.MENDED_JSON))

    def as_keyword_values(self, may_end: Parser, ends: Parser) -> list[Parser]:
        """The strings of `key="…"`, in triple or single quotes, in which templates leave quotes unescaped.

        The first inner quote closes the string if `may_end` follows it, and a later one only if `ends` does.
        """
        p, quotes = self._p, self._usual_quotes
        return [
            *(p.peek(quote * 3) + p.cut() + self._triple_quoted(quote) for quote in quotes),
            *(p.peek(quote) + p.cut() + self._quoted(quote, may_end, ends) for quote in quotes),
        ]

    def _quoted(self, quote: str, ends: Parser, later_ends: Parser | None = None) -> Parser:
        """A string with Python's escapes, which a quote closes only where `ends` matches after it.

        Once one quote has not closed it, `later_ends` must match instead. The string fails if that first
        quote could also be its end before faulty syntax, since it then has two readings.
        """
        p, character = self._p, self._character(quote)
        at_closing_quote = p.negate(quote + p.negate(ends))
        inner_quote = quote + p.negate(self.syntax_after_quote(quote)) + p.note(NoteKind.UNESCAPED_QUOTE)
        rest = p.zero_or_more(character | quote + p.negate(later_ends or ends))
        body = p.zero_or_more(character) + (at_closing_quote | inner_quote + rest)
        return p.as_string(quote + p.as_characters(body) + quote)

    def syntax_after_quote(self, quote: str) -> Parser:
        """Text after a quote that suggests it did close its string, as in `"a" + "b"`, `"a" key=`, `"a"]`."""
        p, gap, word = self._p, self._p.pad(), self._p.chars(r"[\w]", 1, limits.NAME_LENGTH)
        separator = p.chars(r"[ \t\r\n,;+]", 1, limits.HEADER_SPACE)
        after_word = gap + p.choice("=", ")", ":" + gap + quote) | " " + gap + quote
        # Code inside a string often has punctuation in quotes: `tr -d ')'`, `split(",")`, `", ".join(parts)`.
        quoted_sign = p.chars(r"[;)\]}]", 1, 1) + quote
        quoted_sign |= p.chars("[,; ]", 1, 2) + quote + (")" | "." + p.chars("[a-z]", 1, 1))
        syntax = gap + p.chars(r"[)\]}]", 1, 1) | separator + (quote | word + after_word)
        return p.negate(quoted_sign) + syntax

    def _triple_quoted(self, quote: str) -> Parser:
        p = self._p
        body = p.zero_or_more(self._character(quote) | quote + p.negate(quote * 2))
        return p.as_string(quote * 3 + p.as_characters(body) + quote * 3)

    def _character(self, quote: str) -> Parser:
        plain = self._p.chars(f"[^{escape(quote)}\\\\]")
        return self._p.choice(plain, self.escape(quote), self._lone_backslash)

    @cached_property
    def _lone_backslash(self) -> Parser:
        return "\\" + self._p.note(NoteKind.UNKNOWN_ESCAPE)

    def escape(self, quote: str) -> Parser:
        r"""One of Python's backslash escapes, in a string between these quotes.

        In double quotes, `\a` and `\v` are more likely part of a path or a regex, so they are no escapes.
        Nor are octal numbers, except for those of ASCII, such as `\033`, in a call in Python's style.
        """
        p = self._p
        surrogates = "u" + p.chars("[dD]", 1, 1) + p.chars("[89abAB]", 1, 1) + p.chars(_HEX, 2, 2) + "\\u"
        numbered = p.choice(
            "x" + p.chars(_HEX, 2, 2),
            (surrogates + p.chars(_HEX, 4, 4)) | ("u" + p.chars(_HEX, 4, 4)),
            "U00" + ("10" | "0" + p.chars(_HEX, 1, 1)) + p.chars(_HEX, 4, 4),
        )
        if quote != '"':
            numbered |= p.chars("[0-3]", 1, 1) + p.chars("[0-7]", 0, 2)
        elif self._is_python:
            numbered |= "0" + p.chars("[0-7]", 0, 2) | "1" + p.chars("[0-7]", 2, 2)
        letters = r"""[\\'"/bfnrt]""" if quote == '"' else r"""[\\'"abfnrtv]"""
        return p.as_escape("\\" + (p.chars(letters, 1, 1) | numbered))
