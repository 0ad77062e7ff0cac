"""Arguments in the style of `city="Oslo", days=3`.

The hard part is to find the end of a string, since templates leave quotes unescaped or leave them out.
So a value ends only where the text after it looks like the next argument or the end of the call.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from attrs import evolve

from chat_formats.combinators.argument_list import ArgumentList
from chat_formats.combinators.calls import as_arguments
from chat_formats.combinators.lookups import has_label, undecided_value, until_checked
from chat_formats.combinators.primitives import blanks
from chat_formats.combinators.repairs import argument_lists as repairs
from chat_formats.combinators.repairs.json_syntax import leading_zero
from chat_formats.combinators.surroundings import CALL_ENDS, CALL_MAY_END
from chat_formats.combinators.values import Values, values_in
from peg import Parser
from peg.dialect import Dialect, RawValue
from peg.schema.typing.labels import SchemaLabel

if TYPE_CHECKING:
    from chat_formats.combinators.builder import ChatBuilder


def keyword_arguments(
    p: ChatBuilder, listed: ArgumentList, dialect: Dialect, quoted: bool, bare: bool | Iterable[str]
) -> Parser:
    """The construct behind `ChatBuilder.keyword_arguments`, which explains the parameters."""
    dialect = evolve(dialect, arguments=evolve(listed.style, quoted=quoted))
    values, gap = values_in(p, dialect), p.pad()
    argument_start = listed.argument_start([listed.before_value])

    value, raw_values = _value(p, listed, values, argument_start, quoted, bool(bare)), []
    if bare:
        value |= _bare_string(p, listed, argument_start)
        raw_values.append(_written_bare_string(listed, [listed.end_marker.text] if bare is True else bare))
    value = p.sequence(p.cut(), value, gap, listed.after_value.spaced)

    key, mended = values.strings.any | values.bare_key(listed.not_in_key), p.choice()
    if p.mends and not listed.before_key:
        mended = repairs.other_sign_after_key(p, listed) + value
    read = listed.arguments(key, gap + listed.before_value.core + value, mended)
    if p.mends and listed.end_marker.text.strip() == ")":
        read = repairs.positional_argument(p, values, gap + listed.end) + gap | read
    return as_arguments(p, read, argument_start | listed.end, dialect, raw_values) + listed.closing


def _after_value(p: ChatBuilder, listed: ArgumentList, next_argument: Parser, after_call: str) -> Parser:
    """What follows a value: the `next_argument`, or the end of the list and then the rule `after_call`."""
    separator = listed.between.spaced
    end_of_call = (separator | p.eps()) + listed.end + p.pad() + p.ref(after_call)
    return listed.after_value.spaced + (separator + next_argument | end_of_call)


def _value(
    p: ChatBuilder, listed: ArgumentList, values: Values, argument_start: Parser, quoted: bool, bare: bool
) -> Parser:
    """Any value but a string without quotes."""
    may_end = _after_value(p, listed, argument_start, CALL_MAY_END)
    ends = _after_value(p, listed, argument_start, CALL_ENDS)
    gap, declared = p.pad(), listed.declared_argument_start()
    at_end = p.peek(gap + may_end)

    alternatives = values.strings.as_keyword_values(gap + (may_end | declared), gap + (ends | declared))
    undecided = []
    if quoted:  # `days="3"` is the number, if the schema allows one.
        typed = p.negate(has_label(p, SchemaLabel.ANYTHING)) + values.typed()
        for open, close in values.strings.quote_pairs:
            in_quotes = p.as_nothing(open) + typed + p.as_nothing(close) + at_end
            alternatives.insert(0, in_quotes)
            undecided.append(undecided_value(p, in_quotes, open, p.until(close), close + at_end))
    if bare:  # Text that is not wholly a value of an allowed type is left for `_bare_string`.
        alternatives.append(values.typed() + at_end)
    else:
        alternatives += [leading_zero(p, SchemaLabel.OFFERED), values.value]
    return blanks(p) + p.choice(*undecided, p.tool_arg_value(p.choice(*alternatives)))


def _bare_string(p: ChatBuilder, listed: ArgumentList, argument_start: Parser) -> Parser:
    """A string without quotes, which runs up to the next argument.

    After a declared key, only another declared key ends it. So `query=a, b=c, days=3` gives `query` the
    value `a, b=c`, if the tool has `query` and `days` but no `b`.
    """
    declared_end = _after_value(p, listed, listed.declared_argument_start(), CALL_MAY_END)
    any_end = _after_value(p, listed, argument_start, CALL_MAY_END)
    of_declared_key = p.tool_arg_string(until_checked(p, declared_end)) + p.peek(declared_end)
    of_other_key = p.tool_arg_string(p.until(any_end)) + p.peek(any_end)
    return has_label(p, SchemaLabel.DECLARED) + p.cut() + of_declared_key | of_other_key


def _written_bare_string(listed: ArgumentList, ends: Iterable[str]) -> RawValue:
    """In the grammar, a bare string begins with no quote, and holds no opener of an argument and no end."""
    style = listed.style
    never = tuple(filter(str.strip, (style.before_key or style.before_value, *ends)))
    return RawValue(("string",), style.before_value, style.after_value, not_first="'\"", never=never)
