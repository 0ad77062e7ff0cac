"""Repairs of a call's head: the tool's name, and the markers around it."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from chat_formats.combinators.analysis import has_node, has_tag, trigger_prefixes
from chat_formats.combinators.markers import loose
from chat_formats.combinators.primitives import all_but, any_quote
from chat_formats.combinators.repairs import repair
from chat_formats.notes import NoteKind
from peg import Parser
from peg.definition import nodes as n

if TYPE_CHECKING:
    from chat_formats.combinators.builder import ChatBuilder

_BEFORE_ATTRIBUTE = re.compile(r"""\s*(?P<tag>.*<[^<>="']+?)\s*(?:\sname)?\s*=\s*["']?""", re.DOTALL)


@repair(NoteKind.MENDED_NAME)
def name_in_quotes(p: ChatBuilder, name: Parser) -> Parser:
    """`<function="forecast">` is read as `<function=forecast>`. Single quotes and backticks count too."""
    quote = p.chars("[\"'`]", 1, 1)
    return quote + name + quote + p.offered()


@repair(NoteKind.MENDED_MARKUP)
def _other_opening_bracket(p: ChatBuilder) -> Parser:
    """`call:forecast(` is read as `call:forecast{`, and the other way round."""
    return p.offered() + p.chars("[({]", 1, 1)


@repair(NoteKind.MENDED_MARKUP)
def _missing_last_marker(p: ChatBuilder, arguments_start: Parser) -> Parser:
    """`<function=forecast<parameter=…` is read as if the head had its `>`, since the arguments begin."""
    return p.offered() + p.peek(arguments_start)


@repair(NoteKind.MENDED_MARKUP)
def _misspelt_name_attribute(p: ChatBuilder, before: Parser, after: Parser) -> Parser:
    """`<function name="forecast">` is read as `<function=forecast>`, and the other way round."""
    return before + p.name("'") + p.offered() + after


def with_head_repairs(p: ChatBuilder, items: list[Parser], arguments_start: Parser | None) -> list[Parser]:
    """The items of a marked head, with each repair of its markers added where that fits the head's form."""
    texts = [item.node.literal if isinstance(item.node, n.Literal) else "" for item in items]
    name = next(place for place, item in enumerate(items) if has_tag(item, "tool_name"))
    mended, last = [*items], len(items) - 1
    ends_in_marker = last > name and not has_node(items[last], n.Key)
    if texts[last] in ("{", "("):
        mended[last] |= _other_opening_bracket(p)
    elif arguments_start and ends_in_marker and any(trigger_prefixes(p.sequence(*items[:name]))):
        mended[last] |= _missing_last_marker(p, arguments_start)
    if 0 < name < last and (around := around_attribute(p, texts[name - 1], texts[name + 1])):
        tag = slice(name - 1, name + 2)
        mended[tag] = [p.sequence(*mended[tag]) | _misspelt_name_attribute(p, *around)]
    return mended


def around_attribute(p: ChatBuilder, before: str, after: str) -> tuple[Parser, Parser] | None:
    """Given the texts around NAME in `<tag=NAME>` or `<tag name="NAME">`, parsers that read either form.

    They take any quotes or none, and skip further attributes. For texts of another form, this is `None`.
    """
    if not (found := _BEFORE_ATTRIBUTE.fullmatch(before)) or not after.rstrip().endswith(">"):
        return None
    gap, quote = p.pad(), p.optional(any_quote(p))
    opener = p.atomic(loose(p, p.literal(found["tag"]), gap_after=True) + p.optional("name" + gap) + "=")
    return opener + gap + quote, quote + all_but(p, "<>\r\n", 0, 40) + ">"
