"""Repairs of arguments that are written one by one: as `key=value`, or each in a tag."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from chat_formats.combinators.analysis import has_token
from chat_formats.combinators.lookups import declared_in_quotes, has_label, inside, look_up
from chat_formats.combinators.markers import Marker
from chat_formats.combinators.primitives import all_but, any_quote, blanks
from chat_formats.combinators.repairs import lookahead, repair
from chat_formats.combinators.repairs.heads import around_attribute
from chat_formats.combinators.surroundings import AFTER_CALL, CALL_CLOSER, CALLS_CLOSED, NEXT_CALL
from chat_formats.combinators.values import Values, values_in
from chat_formats.notes import NoteKind
from peg import Parser, limits
from peg.dialect import JSON
from peg.schema.typing.labels import SchemaLabel

if TYPE_CHECKING:
    from chat_formats.combinators.argument_list import ArgumentList
    from chat_formats.combinators.builder import ChatBuilder

_NOT_IN_MISSPELT_KEY = "'\"/ \t\r\n"

# Keyword arguments


@repair(NoteKind.MENDED_SHAPE)
def positional_argument(p: ChatBuilder, values: Values, end: Parser) -> Parser:
    """`f("Oslo")` is read as `f(city="Oslo")`, if that is the tool's only parameter.

    `f({"city": "Oslo"})` and `f(**{"city": "Oslo"})` are read that way too, if the tool declares the keys.
    But if its only parameter is an object too, that has two readings, and is not repaired.
    """
    space = blanks(p)
    member = (
        p.peek(declared_in_quotes(p)) + values.key + space + values.value + space + p.optional("," + space)
    )
    has_declared_keys = p.peek("{" + space + p.zero_or_more(member) + "}")
    # Looking up the empty key finds the tool's parameter, if it has exactly one.
    only_parameter = look_up(p, p.eps()) + has_label(p, SchemaLabel.DECLARED)
    is_object_of_arguments = (
        p.optional("**") + has_declared_keys + p.negate(only_parameter + has_label(p, SchemaLabel.OBJECT))
    )
    is_only_argument = p.negate(has_declared_keys) + p.peek(only_parameter) + p.tag("only_key", "")
    given = is_object_of_arguments + p.tool_args(values.object)
    given |= is_only_argument + p.tool_arg_value(values.value)
    return p.offered() + space + given + p.optional(p.pad() + ",") + p.peek(end)


@repair(NoteKind.MENDED_MARKUP)
def other_sign_after_key(p: ChatBuilder, listed: ArgumentList) -> Parser:
    """`f(days: 3)` is read as `f(days=3)`, and the other way round, if the tool declares the key."""
    key = p.tool_arg_name(look_up(p, p.chars(r"[\w.-]"))) + has_label(p, SchemaLabel.DECLARED)
    return key + p.pad() + p.negate(listed.before_value.core) + p.chars("[=:]", 1, 1)


@repair(NoteKind.MENDED_BRACKET)
def extra_end_brackets(p: ChatBuilder, end: str) -> Parser:
    """`f(days=3))` is read as `f(days=3)`."""
    return p.one_or_more(_any_end_bracket(p, end)) + p.peek(p.pad() + p.ref(AFTER_CALL))


@repair(NoteKind.MENDED_BRACKET)
def wrong_or_missing_end(p: ChatBuilder, end: str) -> Parser:
    """`f(days=3}` is read as `f(days=3)`. The bracket may also be missing before the closer of the calls."""
    return _any_end_bracket(p, end) | p.offered() + p.peek(p.ref(CALLS_CLOSED))


def _any_end_bracket(p: ChatBuilder, end: str) -> Parser:
    return p.offered() + (p.chars("[)}]", 1, 1) if end in (")", "}") else p.choice())


# Tag arguments


@repair(NoteKind.MENDED_SHAPE)
def json_in_place_of_tags(p: ChatBuilder) -> Parser:
    """`<function=f>{"days": 3}</function>` is read as if each member of the object had its tag."""
    return blanks(p) + p.offered() + p.tool_args(values_in(p, JSON).object) + blanks(p)


@lookahead
def start_of_json(p: ChatBuilder) -> Parser:
    """The beginning of what `json_in_place_of_tags` reads, for the head before it to look for."""
    return p.literal("{")


@repair(NoteKind.MENDED_MARKUP)
def missing_end_tag(p: ChatBuilder) -> Parser:
    """`</parameter><tool_call>` is read as if `</function>` had ended the call before the next one."""
    return p.offered() + p.peek(p.ref(NEXT_CALL))


@repair(NoteKind.MENDED_MARKUP)
def misspelt_key_markers(p: ChatBuilder, listed: ArgumentList) -> Parser:
    """`<parameter="days">` and `<parameter name="days">` are read as `<parameter=days>`."""
    key = p.tool_arg_name(look_up(p, listed.key_without(_NOT_IN_MISSPELT_KEY))) + has_label(
        p, SchemaLabel.DECLARED
    )
    return p.choice(*(before + key + after for before, after in _other_key_markers(p, listed)))


def starts_of_misspelt_keys(p: ChatBuilder, listed: ArgumentList) -> list[Parser]:
    """For a lookahead from the value before, the texts that `misspelt_key_markers` reads."""
    key = look_up(p, listed.key_without(_NOT_IN_MISSPELT_KEY)) + has_label(p, SchemaLabel.DECLARED)
    return [p.mend(before + key + after) for before, after in _other_key_markers(p, listed)]


def _other_key_markers(p: ChatBuilder, listed: ArgumentList) -> list[tuple[Parser, Parser]]:
    before, after = listed.before_key, listed.before_value
    with_quotes = before.spaced + any_quote(p), any_quote(p) + p.pad() + after.core
    as_attribute = around_attribute(p, before.text, after.text)
    return [with_quotes, as_attribute] if as_attribute else [with_quotes]


def lost_closer(
    p: ChatBuilder, listed: ArgumentList, closer: Marker, padding: str, before_value: Parser
) -> Parser:
    """Ends a raw value whose `closer` is wrong or missing, with a repair.

    That needs evidence that the value is over: a declared key that has not come yet, or the end of the call.
    """
    openers_are_evident = listed.has_distinct_opener or has_token(listed.before_key.whole)
    if not (p.mends and closer and openers_are_evident and closer.text == listed.after_value.text):
        return p.choice()
    gap, end, call_closer = p.pad(), listed.end_marker, p.ref(CALL_CLOSER)
    key = look_up(p, listed.key_without(">\r\n"))
    evidence = listed.before_key.spaced + key + has_label(p, SchemaLabel.NEW) + gap + before_value
    if end:
        more_markup = p.peek(p.choice(end.text.strip()[0], p.end(), call_closer))
        evidence |= end.spaced + more_markup + p.repeat(call_closer + gap, 0, 3) + p.ref(AFTER_CALL)
    named_after_key = (
        "</" + inside(p, key + has_label(p, SchemaLabel.SAME_KEY) + ">") + has_label(p, SchemaLabel.DECLARED)
    )
    if listed.has_distinct_opener:
        return _wrong_or_missing_closer(p, listed, closer, padding, named_after_key, evidence)
    return _closer_named_after_key(p, named_after_key, evidence)


@repair(NoteKind.MENDED_MARKUP)
def _wrong_or_missing_closer(
    p: ChatBuilder,
    listed: ArgumentList,
    closer: Marker,
    padding: str,
    named_after_key: Parser,
    evidence: Parser,
) -> Parser:
    """`<parameter=city>Oslo` is read as if `</parameter>` followed, in place of `</param>` or nothing."""
    wrong = p.negate(listed.value_closer(closer)) + (named_after_key | _misspelt_closer(p, closer.text))
    wrong += p.peek(p.pad() + evidence)
    if padding:
        wrong = p.optional(padding) + wrong
    # In the middle of a line, punctuation after the next tag shows that the value only mentions that tag.
    mentioned = all_but(p, ">", 1, 2 * limits.NAME_LENGTH) + ">" + p.chars("[ `'\",.)]", 1, 1)
    line_ends = filter(None, dict.fromkeys([padding + closer.after, padding, closer.after]))
    # The evidence is tested first, or a stream would hold the text after any `<` until a `>` came.
    is_evident = p.peek(evidence)
    missing = p.choice(*line_ends, is_evident + p.negate(mentioned)) + is_evident
    return (wrong | missing) + p.offered()


@repair(NoteKind.MENDED_MARKUP)
def _closer_named_after_key(p: ChatBuilder, named_after_key: Parser, evidence: Parser) -> Parser:
    """A bare `</city>` is read as the closer of `city`, where any other tag might open an argument."""
    return named_after_key + p.peek(p.pad() + evidence) + p.offered()


def _misspelt_closer(p: ChatBuilder, closer: str) -> Parser:
    """A tag that begins like the closer's longest word or a usual one, such as `</param>` or `</arg/>`."""
    longest_word = max(re.findall(r"\w+", closer), key=len, default="")
    stems = [stem for stem in dict.fromkeys((longest_word[:5], "param", "arg")) if len(stem) > 2]
    namespace = p.chars("[|｜]", 0, 2) + p.chars(r"[\w]", 1, 12) + p.chars("[|｜:]", 1, 2) + p.optional(" ")
    rest = all_but(p, "<>=\"' \t\r\n", 0, 16) + p.optional(p.optional(" ") + ">")
    return "<" + p.optional("/") + p.optional(namespace) + p.choice(*stems) + rest


def texts_that_end_a_value(listed: ArgumentList) -> tuple[str, ...]:
    """The texts before which `lost_closer` may end a value, so that a grammar must keep them out of one.

    They are the opener of an argument, and the end tag with another tag after it, such as `</function> <`.
    """
    end = listed.end_marker.text.strip()
    return tuple(filter(None, (listed.before_key.text.strip(), end and f"{end} {end[0]}")))
