"""Repairs of the shape of a JSON call, and of arguments that are a JSON object.

The examples are calls to a tool `f` with the parameters `a` and `b`. Where a function takes `key`, that is
the call's own way to read one of several keys, with its quotes and its colon.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from chat_formats.combinators.lookups import declared_json_key, look_up_string_body
from chat_formats.combinators.primitives import any_quote, blanks, inserted, not_cut_off
from chat_formats.combinators.repairs import lookahead, repair
from chat_formats.combinators.repairs.foreign_syntaxes import NAME_KEYS, OTHER_ARGUMENTS_KEYS, OTHER_NAME_KEYS
from chat_formats.combinators.surroundings import CALL_FINISHED, CALL_MARKUP, CALLS_CLOSED, ENVELOPE_KEY
from chat_formats.combinators.values import Values, values_in
from chat_formats.notes import NoteKind
from peg import Parser
from peg.dialect import JSON

if TYPE_CHECKING:
    from chat_formats.combinators.builder import ChatBuilder


@repair(NoteKind.MENDED_SHAPE)
def name_under_other_key(p: ChatBuilder, key: Callable[..., Parser], name: Parser) -> Parser:
    """`{"tool": "f", …}` is read as `{"name": "f", …}`."""
    return key(*OTHER_NAME_KEYS) + name + p.offered()


@lookahead
def misplaced_name(p: ChatBuilder, key: Callable[..., Parser], name: Parser) -> Parser:
    """The member that `name_under_other_key` reads, so that it is not skipped as unknown."""
    return key(*OTHER_NAME_KEYS) + name + p.offered()


@repair(NoteKind.MENDED_SHAPE)
def other_key_for_arguments(p: ChatBuilder, key: Callable[..., Parser]) -> Parser:
    """`{"name": "f", "args": {…}}` is read as if it had `"arguments"`, unless `f` declares `args`."""
    return _other_arguments_key(p, key)


@repair(NoteKind.MENDED_SHAPE)
def argument_beside_name(p: ChatBuilder) -> Parser:
    """`{"name": "f", "a": 1}` is read as `{"name": "f", "arguments": {"a": 1}}`."""
    return p.peek(declared_json_key(p)) + p.cut() + _stray_argument(p)


@lookahead
def misplaced_arguments(p: ChatBuilder, key: Callable[..., Parser]) -> Parser:
    """The key at which `other_key_for_arguments` or `argument_beside_name` begins, so it is not skipped."""
    return _other_arguments_key(p, key) | declared_json_key(p)


@repair(NoteKind.MENDED_SHAPE)
def arguments_in_pieces(p: ChatBuilder, values: Values) -> Parser:
    """`{"a": 1}{"b": 2}` and `{"a": 1}, "b": 2` are read as `{"a": 1, "b": 2}`. This is a later piece."""
    space = blanks(p)
    another_object = p.peek("{" + space + ("}" | declared_json_key(p))) + p.tool_args(values.object)
    after_early_brace = "," + space + p.negate(p.ref(ENVELOPE_KEY)) + _stray_argument(p)
    return space + p.offered() + (another_object | after_early_brace)


@repair(NoteKind.MENDED_BRACKET)
def call_closed_early(p: ChatBuilder, own_keys: list[Parser]) -> Parser:
    """`{"name": "f"}, "arguments": {…}}` is read without its first `}`, and `{… {…}]}` without the `]`."""
    next_member = p.choice(*own_keys, _stray_argument(p))
    return p.offered() + ("}" + p.peek(p.pad() + "," + p.pad() + next_member) | "]" + p.peek(p.pad() + "}"))


@repair(NoteKind.MENDED_JSON)
def comma_after_last_member(p: ChatBuilder) -> Parser:
    """`{"name": "f", "arguments": {…},}` is read without its last comma."""
    return p.offered() + "," + blanks(p) + p.peek("}")


@repair(NoteKind.MENDED_BRACKET)
def missing_brace_of_call(p: ChatBuilder, after_whole_arguments: bool) -> Parser:
    """`{"name": "f", "arguments": {…}</tool_call>` is read as if the call had its `}`.

    A `]` in its place is read the same way. Whole arguments are evidence that the model had finished, so
    after them it takes less than a closer.
    """
    finished = p.peek(p.ref(CALL_FINISHED))
    evidence = finished | "]" + p.pad() + finished
    return p.offered() + (evidence | after_unclosed_call(p) if after_whole_arguments else evidence)


@repair(NoteKind.MENDED_BRACKET)
def extra_brackets(p: ChatBuilder, after_call: list[Parser]) -> Parser:
    """`{"a": 1}}}` is read as `{"a": 1}`.

    A `]` might close the row of calls, so it is dropped only before a `}` or one of `after_call`.
    """
    space = blanks(p)
    square_bracket = "]" + p.peek(space + p.choice("}", *after_call))
    return p.offered() + p.one_or_more(space + ("}" | square_bracket))


def after_unclosed_call(p: ChatBuilder) -> Parser:
    """Looks ahead for another JSON call or the end of the calls, which shows that only a `}` is missing."""
    quote, gap = any_quote(p), p.pad()
    name, to_value = look_up_string_body(p) + p.offered(), quote + gap + ":" + gap + quote
    first_member = p.choice(
        p.one_of(NAME_KEYS) + to_value + name, "type" + to_value + "function", "arguments", "parameters"
    )
    another_call = p.chars("[,;]", 0, 1) + gap + "{" + gap + quote + first_member
    end_of_calls = p.choice(p.ref(CALLS_CLOSED), p.ref(CALL_MARKUP), not_cut_off(p) + p.end())
    return p.peek(another_call | p.optional("]" + gap) + end_of_calls)


def _other_arguments_key(p: ChatBuilder, key: Callable[..., Parser]) -> Parser:
    return p.offered() + p.negate(_stray_argument(p)) + key(*OTHER_ARGUMENTS_KEYS)


def _stray_argument(p: ChatBuilder) -> Parser:
    """A member with a declared key outside the object of arguments. It becomes an object, to be merged."""
    values = values_in(p, JSON)
    member = inserted(p, "{") + values.key + blanks(p) + values.member_value + inserted(p, "}")
    return p.peek(declared_json_key(p)) + p.tool_args(member)
