"""Repairs inside a JSON value. `values.Values` puts them in their places."""

from __future__ import annotations

from typing import TYPE_CHECKING

from chat_formats.combinators.lookups import has_label, inside
from chat_formats.combinators.primitives import blanks, inserted, look_behind, recalled
from chat_formats.combinators.repairs import repair
from chat_formats.combinators.surroundings import CALL_FINISHED, CALL_MARKUP
from chat_formats.notes import NoteKind
from peg import Parser
from peg.schema.typing.labels import SchemaLabel

if TYPE_CHECKING:
    from chat_formats.combinators.builder import ChatBuilder
    from chat_formats.combinators.strings import Strings


@repair(NoteKind.MENDED_JSON)
def comments(p: ChatBuilder) -> Parser:
    """`{"days": 3 /* or 4 */}` is read as `{"days": 3 }`. Comments that begin with `//` are dropped too."""
    comment = "//" + p.chars(r"[^\n]", 0) | "/*" + p.until("*/") + "*/"
    return p.one_or_more(has_label(p, SchemaLabel.MENDABLE) + p.as_nothing(comment) + blanks(p))


@repair(NoteKind.MENDED_JSON)
def leading_zero(p: ChatBuilder, required: SchemaLabel) -> Parser:
    """`007` is read as the string `"007"`, which becomes a number later if the schema asks for one."""
    digits = p.optional("-") + "0" + p.chars("[0-9]") + p.optional("." + p.chars("[0-9]"))
    return has_label(p, required) + p.as_string(p.as_characters(digits))


@repair(NoteKind.MENDED_JSON)
def key_without_quotes(p: ChatBuilder) -> Parser:
    """`{days: 3}` is read as `{"days": 3}`."""
    return has_label(p, SchemaLabel.MENDABLE) + p.as_string(p.as_characters(p.chars(r"[\w$@.-]")))


@repair(NoteKind.MENDED_JSON)
def missing_comma(p: ChatBuilder, key: Parser) -> Parser:
    """`{"city": "Oslo" "days": 3}` is read with a comma before the second key."""
    return has_label(p, SchemaLabel.MENDABLE) + p.peek('"') + p.peek(key) + inserted(p, ",")


@repair(NoteKind.MENDED_JSON)
def trailing_comma(p: ChatBuilder, last_comma: Parser) -> Parser:
    """`[1, 2,]` is read as `[1, 2]`. `last_comma` drops that comma, as it does unnoted in Python's values."""
    return has_label(p, SchemaLabel.MENDABLE) + last_comma


@repair(NoteKind.MENDED_BRACKET)
def missing_bracket(p: ChatBuilder, bracket: str, outer: str) -> Parser:
    """`{"days": [1, 2}` is read as `{"days": [1, 2]}`.

    The `bracket` is added before the `outer` container's, or where the call is evidently finished.
    """
    return has_label(p, SchemaLabel.MENDABLE) + p.peek(outer | p.ref(CALL_FINISHED)) + inserted(p, bracket)


@repair(NoteKind.MENDED_JSON)
def _pair_of_quotes(p: ChatBuilder, first: Parser, text: Parser, second: Parser) -> Parser:
    r"""`"say "hi" twice"` is read as `"say \"hi\" twice"`."""
    return first + text + second


@repair(NoteKind.MENDED_JSON)
def _lone_quote(p: ChatBuilder, quote: Parser, text: Parser, ends: Parser) -> Parser:
    r"""`"a 5" nail"` is read as `"a 5\" nail"`. A space must follow the quote, and the next must close."""
    return quote + p.peek(" ") + text + p.peek('"' + ends)


def string_with_unescaped_quotes(p: ChatBuilder, strings: Strings, space: Parser, end: Parser) -> Parser:
    """A JSON string in which a quote that `end` does not follow was meant to be escaped.

    Only `_pair_of_quotes` and `_lone_quote` repair it. Others, as in `"ls " + "-l"`, have two readings.
    """
    ends = space + p.choice(end, p.ref(CALL_FINISHED), p.end())
    # A string that holds markup may have lost its own closing quote, and run on into the next call.
    text, markup = recalled(p, strings.up_to_quote), p.ref(CALL_MARKUP)
    no_markup_before = look_behind(p, p.zero_or_more(p.negate(markup) + p.any()) + p.end())
    no_markup_after = p.peek(p.until('"' | markup) + '"')
    quote = p.as_characters('"') + p.negate(ends) + no_markup_before + no_markup_after
    first = has_label(p, SchemaLabel.MENDABLE) + quote + p.negate(strings.syntax_after_quote('"') | ":")
    inner_quotes = p.one_or_more(_pair_of_quotes(p, first, text, quote) + text) | _lone_quote(
        p, first, text, ends
    )
    # Recalling a text moves the cursor over the tool schemas, so `inside` restores it.
    return inside(p, p.sequence('"', text, p.optional(inner_quotes), '"'))


def after_member(p: ChatBuilder, key: Parser, space: Parser) -> Parser:
    """What may follow a string in an object: a closing bracket or the next member, sound or repairable."""
    brace = "}" + p.negate('"' + blanks(p) + p.chars("[,}]", 1, 1))  # In `"a "}", …` the brace is text.
    comma = "," + space + p.choice(key, "}", p.end(), p.ref(CALL_FINISHED))
    square_bracket = "]" + blanks(p) + p.choice(brace | comma, "]", p.ref(CALL_FINISHED))
    return brace | comma | square_bracket | p.peek('"') + key
