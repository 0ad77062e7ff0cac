"""Parsers for calls in the syntaxes of `foreign_syntaxes`. `unmarked` decides where such a call counts."""

from __future__ import annotations

from typing import TYPE_CHECKING

from chat_formats.combinators.lookups import has_label, inside, look_up, look_up_string_body
from chat_formats.combinators.primitives import all_but, any_quote, blanks
from chat_formats.combinators.repairs import repair
from chat_formats.combinators.repairs.argument_lists import positional_argument
from chat_formats.combinators.repairs.foreign_syntaxes import (
    AFTER_BARE_NAME,
    ARGUMENTS_KEYS,
    ELEMENTS,
    EXTRA_KEYS,
    JSON_CALL_KEYS,
    NAME_KEYS,
    ArgumentTags,
    JsonAfterName,
)
from chat_formats.combinators.repairs.json_calls import after_unclosed_call
from chat_formats.combinators.surroundings import CALL_MARKUP
from chat_formats.combinators.values import values_in
from chat_formats.notes import NoteKind
from peg import Parser, limits
from peg.dialect import JSON, PYTHON
from peg.schema.typing.labels import SchemaLabel

if TYPE_CHECKING:
    from chat_formats.combinators.builder import ChatBuilder

_MOST_BRACKETS = 3


class ForeignCalls:
    """Each of these reads one call to an offered tool. None has a cut, so one that fails is still text."""

    def __init__(self, p: ChatBuilder) -> None:
        name = p.name() + p.offered()
        json_object = _json_object(p)
        elements = [
            p.tool(each.opener + name + each.after_name + _arguments(p, each.arguments)) for each in ELEMENTS
        ]
        self.evident = p.rule("foreign-call", json_object | p.choice(*elements))
        """A JSON object or an element. Prose does not begin as these do."""
        first_key = "{" + p.pad() + any_quote(p) + p.one_of(JSON_CALL_KEYS) + any_quote(p)
        self.evident_start = p.choice(first_key, *(element.opener for element in ELEMENTS))
        self.bare = self.evident | _python_call(p, name)
        """A call that needs no tag before it: an evident one, or one in Python's style."""
        self.stripped = p.tool(name + _object_of_arguments(p))
        """`name{…}`, which several formats leave of a call when a server strips their special tokens."""
        after_name = p.choice(*(_arguments(p, syntax) for syntax in AFTER_BARE_NAME))
        self.any = p.rule("tagged-foreign-call", self.bare | p.tool(name + after_name))
        """A call in any of the syntaxes."""


def in_any_brackets(p: ChatBuilder, call: Parser, most: int | None = None) -> Parser:
    """Up to `most` foreign calls, with any brackets around them and commas or semicolons between them."""
    gap = p.pad()
    openers = p.repeat(gap + p.chars(r"[\[(]", 1, 1), 0, _MOST_BRACKETS)
    closers = p.repeat(gap + p.chars(r"[\])]", 1, 1), 0, _MOST_BRACKETS)
    noted_call = blanks(p) + _missing_markers(p) + call
    after_call = closers + p.optional(gap + p.chars("[,;]", 1, 1))
    return p.repeat(openers + noted_call + after_call, 1, most) + p.optional(gap + "]")


@repair(NoteKind.MENDED_UNMARKED)
def _missing_markers(p: ChatBuilder) -> Parser:
    """`forecast(city="Oslo")` is read as a call, in a format that writes calls in another way."""
    return p.eps()


@repair(NoteKind.MENDED_BRACKET)
def _missing_brace(p: ChatBuilder) -> Parser:
    """An unmarked `{"name": "f", "arguments": {}` is read as if it had its last `}`."""
    return p.eps()


def _arguments(p: ChatBuilder, syntax: ArgumentTags | JsonAfterName) -> Parser:
    return _tag_arguments(p, syntax) if isinstance(syntax, ArgumentTags) else _json_arguments(p, syntax)


def _json_arguments(p: ChatBuilder, markers: JsonAfterName) -> Parser:
    skipped_id = p.optional(markers.before_id + p.chars(r"[\w-]", 1, 64))
    return skipped_id + p.optional(markers.before_arguments) + p.pad() + _object_of_arguments(p)


def _object_of_arguments(p: ChatBuilder) -> Parser:
    return p.tool_args(inside(p, values_in(p, JSON).object))


def _tag_arguments(p: ChatBuilder, tags: ArgumentTags) -> Parser:
    """Arguments in tags. A value holds no opener of a key and no marker, so it cannot swallow a call."""
    space, closer = blanks(p), p.optional("\n") + tags.after_value
    key = p.tool_arg_name(look_up(p, all_but(p, '<>"\r\n', 1, limits.NAME_LENGTH)))
    first, *others = tags.before_value
    before_value = p.sequence(first, *(p.pad() + text for text in others))
    value = p.tool_arg_value(values_in(p, JSON).typed())
    typed = has_label(p, SchemaLabel.TYPED) + space + value + space + tags.after_value
    text = p.until(closer | tags.before_key | p.ref(CALL_MARKUP))
    string = p.optional("\n") + p.tool_arg_string(text) + closer
    argument = space + tags.before_key + key + before_value + (typed | string)
    return inside(p, p.zero_or_more(argument)) + space + tags.end


def _python_call(p: ChatBuilder, name: Parser) -> Parser:
    gap, values, end = p.pad(), values_in(p, PYTHON), blanks(p) + ")"
    keyword = p.tool_arg_name(p.chars(r"[\w]")) + gap + "=" + gap + p.tool_arg_value(values.value)
    keywords = p.zero_or_more(blanks(p) + keyword + (gap + "," | p.peek(end)))
    return p.tool(name + "(" + (inside(p, positional_argument(p, values, end)) | keywords) + end)


def _json_object(p: ChatBuilder) -> Parser:
    """An object with an offered tool's name, arguments, and no other member but an id or a type.

    It may be wrapped as in OpenAI's API: `{"type": "function", "function": {"name": …}}`.
    """
    space, quote, values = blanks(p), any_quote(p), values_in(p, JSON)
    is_unclosed = after_unclosed_call(p) | p.peek("```")

    def member(keys: tuple[str, ...], value: Parser) -> Parser:
        return space + quote + p.one_of(keys) + quote + after_key(value)

    def after_key(value: Parser) -> Parser:
        after_value = "," + space + p.negate("{") | p.peek("}") | is_unclosed
        return space + ":" + space + value + space + after_value

    name = member(NAME_KEYS, quote + p.tool_name(look_up_string_body(p)) + quote + p.offered())
    # A model that recites a tool's definition has a schema in place of the arguments.
    is_schema = "{" + member(("type",), p.literal('"object"'))
    given = p.negate(is_schema) + p.tool_args(values.outermost(values.object) | values.encoded_object)
    arguments = member(ARGUMENTS_KEYS, given)

    scalar = values.strings.any | values.number
    skipped = (
        p.peek(member(EXTRA_KEYS, scalar)) + space + p.tag("ignored", values.strings.any) + after_key(scalar)
    )
    extras = p.repeat(member(("type",), quote + "function" + quote) | skipped, 0, 2)
    # Before a late name the tool is not known yet, so the cursor leaves that of the previous call.
    name_last = look_up(p, p.eps()) + arguments + extras + name
    closer = "}" | _missing_brace(p) + is_unclosed
    call = "{" + extras + (name + extras + arguments | name_last) + extras + closer
    return p.tool(call | "{" + extras + member(("function",), call) + extras + "}")
