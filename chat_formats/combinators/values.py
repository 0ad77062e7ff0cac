"""Reads values in JSON, Python's spellings and a model's own, tagged so that they become JSON."""

from functools import cached_property

from chat_formats.combinators.markers import all_but, blanks
from chat_formats.combinators.tags import FINISHED, MARKUP, TagBuilder
from chat_formats.notes import NoteKind
from peg import Parser, limits
from peg.base.classes import escape
from peg.builder import Part
from peg.definition import nodes as n
from peg.dialect import NOT_IN_BARE_KEY, PYTHON, Dialect, Quote

_HEX = "[0-9a-fA-F]"
_SYNTAX = NoteKind.MENDED_JSON


class Values:
    """`name` sets the rules of one dialect apart from those of another."""

    def __init__(self, p: TagBuilder, dialect: Dialect, name: str) -> None:
        self._p = p
        self._dialect = dialect
        self.name = name
        self._own_quotes = [quote for quote in dialect.quotes if quote.escapes == "none"]
        self._is_json = len(dialect.quotes) == 1 and not self._own_quotes and not dialect.arguments
        self._is_python = not self._own_quotes and not (
            self._is_json or (dialect.arguments and dialect.arguments.raw)
        )
        self.quotes = "'\"" if len(self._own_quotes) < len(dialect.quotes) else ""
        self.value = p.ref(name)
        comment = "//" + p.chars(r"[^\n]", 0) | "/*" + p.until("*/") + "*/"
        self._space = blanks(p)
        self._space += p.mendable(p.one_or_more(self._may_mend + p.as_nothing(comment) + blanks(p)), _SYNTAX)
        self.other_than_string = p.choice(self.outer(self.object | self.array), self.number, self.word)
        p.rule(name, p.choice(self.string, self.object, self.array, self.tuple, self._scalar))

    def outer(self, container: Parser) -> Parser:
        """For a container that is inside no other. Where that is strict JSON, it passes through unchanged."""
        return container if self._own_quotes else self._p.add(n.Json(container.index))

    @cached_property
    def number(self) -> Parser:
        return self._p.json_number()

    @cached_property
    def _scalar(self) -> Parser:
        return self._p.choice(self.zero_led(self._may_mend), self.number, self.word)

    def zero_led(self, may_mend: Parser) -> Parser:
        """To mend, digits such as `007`. They are read as a string, which the schema may make a number."""
        p = self._p
        digits = p.optional("-") + "0" + p.chars("[0-9]") + p.optional("." + p.chars("[0-9]"))
        return p.mend(may_mend + p.as_string(p.as_characters(digits)), _SYNTAX)

    @cached_property
    def integer(self) -> Parser:
        p = self._p
        digits = "0" | p.chars("[1-9]", 1, 1) + p.chars("[0-9]", 0)
        return p.optional("-") + digits + p.optional("." + p.chars("[0]"))

    @cached_property
    def word(self) -> Parser:
        return self.constant(True) | self.constant(False) | self.constant(None)

    def constant(self, value: bool | None) -> Parser:
        json_word = {True: "true", False: "false", None: "null"}[value]
        others = dict.fromkeys([*getattr(PYTHON, json_word), *getattr(self._dialect, json_word)])
        del others[json_word]
        return json_word | self._p.as_constant(value, self._p.choice(*others))

    @cached_property
    def string(self) -> Parser:
        p = self._p
        return p.rule(
            f"{self.name}-string",
            p.choice(*map(self._raw, self._own_quotes), self.json_string, self._single),
        )

    @cached_property
    def _single(self) -> Parser:
        """Some templates do not escape, so an apostrophe ends a string only where a value can end."""
        p = self._p
        return self.quoted("'", p.peek(p.pad() + (p.chars(r"[,:\]})]", 1, 1) | p.end()))) + self._not_json

    @cached_property
    def _not_json(self) -> Parser:
        """After what every parser reads although JSON does not allow it. One that mends says so."""
        p = self._p
        return p.tolerate(self._may_mend + p.note(_SYNTAX)) if self._is_json and p.mends else p.eps()

    @property
    def _may_mend(self) -> Parser:
        return self._p.add(n.Has("mendable"))

    @cached_property
    def marks(self) -> list[tuple[Part, Part]]:
        """Each pair of quotes."""
        return [*map(self._marks, self._own_quotes), *((quote, quote) for quote in self.quotes)]

    def _marks(self, quote: Quote) -> tuple[Part, Part]:
        """They are markers, unless they are the usual ones of text."""
        open, close = (
            self._p.token(text) if text.strip("'\"`") else text for text in (quote.open, quote.close)
        )
        return open, close

    def _raw(self, quote: Quote) -> Parser:
        p, (open, close) = self._p, self._marks(quote)
        return p.as_string(open + p.as_characters(p.until(close)) + close)

    @cached_property
    def json_string(self) -> Parser:
        """It passes through as it is, but for what JSON does not allow in it."""
        p = self._p
        if self._own_quotes:  # Their token may hold a double quote, which then needs escaping.
            return self.quoted('"', p.eps())
        return p.sequence('"', self._up_to_quote, '"')

    @cached_property
    def _up_to_quote(self) -> Parser:
        p = self._p
        body = p.json_string_content()
        # One tag covers all the lines after a raw line break, up to the next quote or backslash.
        unescaped = (p.chars(r"[\x00-\x1f]", 1, 1) | self._lone_backslash) + p.chars(r'[^"\\]', 0)
        repaired = (self.escape('"') | p.as_characters(unescaped)) + self._not_json
        return body + p.zero_or_more(repaired + body)

    def quoted(self, quote: str, ends: Parser, later_ends: Parser | None = None) -> Parser:
        """A string with Python's escapes, which a quote closes only where `ends` matches after it.

        Once one quote has not closed it, `later_ends` must match instead. It fails if the first such quote
        could also be its end before faulty syntax, since that makes two readings.
        """
        p, character = self._p, self._character(quote)
        inner = quote + p.negate(self._like_syntax(quote)) + p.note(NoteKind.UNESCAPED_QUOTE)
        later = p.zero_or_more(character | quote + p.negate(later_ends or ends))
        body = p.zero_or_more(character) + (p.negate(quote + p.negate(ends)) | inner + later)
        return p.as_string(quote + p.as_characters(body) + quote)

    def _like_syntax(self, quote: str) -> Parser:
        """After a quote, what could stand between two values, as in `"a" + "b"`, `"a" key=` or `"a"]`."""
        p, gap, word = self._p, self._p.pad(), self._p.chars(r"[\w]", 1, limits.NAME_LENGTH)
        apart = p.chars(r"[ \t\r\n,;+]", 1, limits.HEADER_SPACE)
        after_word = gap + p.choice("=", ")", ":" + gap + quote) | " " + gap + quote
        # Code often has a sign in quotes, as in `tr -d ')'`, `split(",")` or `", ".join(parts)`.
        sign = p.chars(r"[;)\]}]", 1, 1) + quote
        sign |= p.chars("[,; ]", 1, 2) + quote + (")" | "." + p.chars("[a-z]", 1, 1))
        syntax = gap + p.chars(r"[)\]}]", 1, 1) | apart + (quote | word + after_word)
        return p.negate(sign) + syntax

    def unescaped(self, likely: Parser, certain: Parser) -> list[Parser]:
        """Templates leave quotes inside strings unescaped, so one ends a string only if the call goes on."""
        p = self._p
        options = [p.peek(quote * 3) + p.cut() + self._triple_quoted(quote) for quote in self.quotes]
        return options + [
            p.peek(quote) + p.cut() + self.quoted(quote, likely, certain) for quote in self.quotes
        ]

    def _triple_quoted(self, quote: str) -> Parser:
        p = self._p
        body = p.zero_or_more(self._character(quote) | quote + p.negate(quote * 2))
        return p.as_string(quote * 3 + p.as_characters(body) + quote * 3)

    def _character(self, quote: str) -> Parser:
        return self._p.choice(
            self._p.chars(f"[^{escape(quote)}\\\\]"), self.escape(quote), self._lone_backslash
        )

    @cached_property
    def _lone_backslash(self) -> Parser:
        return "\\" + self._p.note(NoteKind.UNKNOWN_ESCAPE)

    def escape(self, quote: str) -> Parser:
        """In double quotes, `\\a` and `\\v` are more likely a path or a regex, and are kept.

        So are octals, except for those of ASCII, such as `\\033`, in a call that is written as in Python.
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

    def bare_key(self, excluded: str) -> Parser:
        """Words with spaces between them, but none around."""
        word = all_but(self._p, excluded + " \t\r\n")
        return word + self._p.zero_or_more(self._p.chars(r"[ \t]") + word)

    @cached_property
    def key(self) -> Parser:
        """With its colon."""
        p = self._p
        bare = self.bare_key(NOT_IN_BARE_KEY) if self._dialect.bare_keys else self.number
        key = self.string if self._is_json else self.string | p.as_string(p.as_characters(bare))
        word = p.as_string(p.as_characters(p.chars(r"[\w$@.-]")))
        return (key | p.mend(self._may_mend + word, _SYNTAX)) + blanks(p) + ":"

    @cached_property
    def member_value(self) -> Parser:
        p, space = self._p, blanks(self._p)
        onward = "," + self._space + p.choice(self.key, "}", p.end(), p.ref(FINISHED))
        after = "}" + p.negate('"' + space + p.chars("[,}]", 1, 1)) | onward
        return self._before(
            after | "]" + space + p.choice(after, "]", p.ref(FINISHED)) | p.peek('"') + self.key
        )

    def _before(self, end: Parser) -> Parser:
        """A value. In a string, quotes that `end` does not follow were meant to be escaped.

        They come in pairs, or one stands alone before a space, as for inches. Any others have two readings.
        """
        p = self._p
        if not p.mends or self._own_quotes:
            return self.value
        ends = self._space + p.choice(end, p.ref(FINISHED), p.end())
        # A string that holds markup may have lost its own closing quote, and run on into the next call.
        text, markup = p.add(n.Recall(self._up_to_quote.index)), p.ref(MARKUP)
        is_plain = p.add(n.Behind((p.zero_or_more(p.negate(markup) + p.any()) + p.end()).index))
        closes = p.peek(p.until('"' | markup) + '"')
        inner = p.as_characters('"') + p.negate(ends) + is_plain + closes
        opening = self._may_mend + inner + p.negate(self._like_syntax('"') | ":")
        pair = p.mend(opening + text + inner, _SYNTAX) + text
        lone = p.mend(opening + p.peek(" ") + text + p.peek('"' + ends), _SYNTAX)
        string = p.add(n.Scope(p.sequence('"', text, p.optional(p.one_or_more(pair) | lone), '"').index))
        others = [p.ref(f"{self.name}-{kind}") for kind in ("object", "array")]
        return p.choice(string, self._single, *others, self.tuple, self._scalar)

    def _closer(self, own: str, other: str) -> Parser:
        p = self._p
        return own | p.mend(
            self._may_mend + p.peek(other | p.ref(FINISHED)) + p.inserted(own), NoteKind.MENDED_BRACKET
        )

    @cached_property
    def object(self) -> Parser:
        p = self._p
        member = self.key + self._space + self.member_value
        unseparated = p.mend(self._may_mend + p.peek('"') + p.peek(self.key) + p.inserted(","), _SYNTAX)
        items = self._items(member, "}", not self._is_json, "," | unseparated)
        return p.rule(f"{self.name}-object", p.sequence("{", items, self._closer("}", "]")))

    @cached_property
    def array(self) -> Parser:
        p = self._p
        items = self._items(self._before(p.chars(r"[,\]}]", 1, 1)), "]", not self._is_json)
        return p.rule(f"{self.name}-array", p.sequence("[", items, self._closer("]", "}")))

    @cached_property
    def tuple(self) -> Parser:
        p = self._p
        return p.as_array(p.as_nothing("(") + self._items(self.value, ")", True) + p.as_nothing(")"))

    def _items(self, item: Parser, closer: str, last_comma: bool, comma: Part = ",") -> Parser:
        p, space = self._p, self._space
        last = p.as_nothing("," + space) + p.peek(closer | (p.ref(FINISHED) if p.mends else p.choice()))
        further = (
            last if last_comma else p.mend(self._may_mend + last, _SYNTAX)
        ) | comma + space + item + space
        return space + p.optional(item + space + p.zero_or_more(further))

    @cached_property
    def encoded_object(self) -> Parser:
        """An object inside a JSON string, or an empty string. One level of backslashes is left out."""
        p = self._p
        name = f"{self.name}-encoded"
        backslash = p.as_nothing("\\")
        space = p.zero_or_more(" " | p.as_nothing(p.chars(r"[\n\t\r]") | "\\" + p.chars("[ntr]", 1, 1)))
        simple = p.chars("[bfnrt/]", 1, 1) | "u" + p.chars(_HEX, 4, 4)
        character = p.choice(
            p.chars(r'[^"\\\x00-\x1f]'),
            backslash + "\\" + (backslash + p.chars(r'["\\/]', 1, 1) | simple),
            "\\" + (simple | "\\"),
            p.as_characters(p.chars(r"[\x00-\x1f]")),
        )
        string = p.rule(f"{name}-string", backslash + '"' + p.zero_or_more(character) + backslash + '"')

        def listed(item: Parser) -> Parser:
            return space + p.optional(item + space + p.zero_or_more("," + space + item + space))

        value = p.ref(name)
        members = p.rule(f"{name}-object", "{" + listed(string + space + ":" + space + value) + "}")
        p.rule(name, p.choice(string, members, "[" + listed(value) + "]", self.number, self.word))
        return p.as_nothing('"' + space) + p.optional(members) + p.as_nothing(space + '"')
