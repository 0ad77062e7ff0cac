"""Finds what is left in a reply's text although it belongs to a marker or a call.

That gives the notes `leftover-markup` and `unmarked-call`, and the start of a marker that was cut off.
A new way to get one of those notes must also be ruled out in `soundness.py`.
"""

from __future__ import annotations

import re
from bisect import bisect
from collections.abc import Iterator

from chat_formats.combinators.repairs.foreign_syntaxes import CALL_WORDS, ELEMENTS, JSON_CALL_KEYS, NAME_KEYS
from chat_formats.messages import CONTENT
from chat_formats.notes import Note, NoteKind
from chat_formats.reading.segments import CallSegment, Segment, Settings
from peg.schema.typing.tool_schemas import ToolSchemas

_LEFT_BY_A_CALL = ("{", "}", "[", "]", ")", ",", '"', "</")

_WORD = r"""[^\s"'`,;()<>\[\]{}]{1,256}+"""
_TAG = r"(?:<[^<>\n]{1,120}>|\[[^\s\[\]()]{1,40}\])"
_CALL_WORD = "|".join(dict.fromkeys([*CALL_WORDS, *(element.tag for element in ELEMENTS)]))
_START_OF_CALL = rf"""(?mx)
    # At the start of a line, after any brackets, fences and tags: a JSON object, `name(` or `name{{`.
    ^ (?: [^\S\n]++ | [>\[(,;] | [`~]{{3,}}+ (?:[\w+-]++(?!\())? | {_TAG} ){{0,32}}?
    (?: (?P<object> \{{ ) (?= \s* ["'] (?:{"|".join(JSON_CALL_KEYS)}) ["'] )
      | \{{ \s* ["'] (?P<key> {_WORD} ) ["'] \s* : \s* \{{
      | (?P<function> {_WORD} ) (?: \( | \{{ (?= \s* " | \w+ : | \}} ) ) )
    # The recipient of a message whose special tokens were stripped.
    | \b to= (?P<recipient> {_WORD} ) (?= [ ]? [a-z]{{0,10}} \{{ )
    # The member that names the call of such an object.
    | ["'] (?:{"|".join(NAME_KEYS)}) ["'] \s* : \s* ["'] (?P<member> [^"'\n]{{1,256}}+ ) ["']
    # A tag that is meant for calls, with a name in it or after it.
    | (?<!`) (?= [<\[] [^\n<>\[\]]{{0,40}}? (?i:{_CALL_WORD}) )
    (?: < [^<>\n=]{{1,40}} = ["']? (?P<attribute> {_WORD} )
      | {_TAG} \s{{0,64}}+ (?P<tagged> {_WORD} ) (?= \s* [{{<\[`] ) )
"""
"""Matches a call only as far as its name. So it also finds the calls that a mending parser does not rescue:
those that are broken, cut off or in prose. It takes its keys and words from that parser's tables."""


def leftovers(segments: list[Segment], settings: Settings, quoted: list[int]) -> Iterator[Note]:
    """The notes on markup and on calls that stayed in the texts of a reply.

    `quoted` holds the start and the end of each quotation in turn. Those have a note of their own.
    """
    filled = [segment for segment in segments if segment.pieces]
    schemas, previous = settings.schemas, None
    for segment in filled:
        is_content = segment.target is CONTENT
        # A call in reasoning is a draft, unless the reply ends there.
        is_last_text = segment is filled[-1] and not isinstance(segment, CallSegment)
        if (is_content or is_last_text) and schemas and schemas.tools and schemas.answer is None:
            yield from _unmarked_calls(segment, schemas, quoted)
        if is_content:
            yield from _markup(segment, previous, settings.markup, quoted)
        previous = segment


def _is_quoted(offset: int, quoted: list[int]) -> bool:
    """An offset is inside a quotation if an odd number of starts and ends come before it."""
    return bisect(quoted, offset) % 2 == 1


def _markup(
    segment: Segment, previous: Segment | None, markup: tuple[str, ...], quoted: list[int]
) -> Iterator[Note]:
    """The notes on a stray bracket after a call, and on the first unquoted place of each marker."""
    text = segment.text
    if isinstance(previous, CallSegment) and text.lstrip().startswith(_LEFT_BY_A_CALL):
        sentence = f"The call is followed by {text.lstrip()[:20]!r}, which is no part of it."
        yield Note(NoteKind.LEFTOVER_MARKUP, previous.index, segment.start, sentence)
    for marker in markup:
        # The marker `<function` is not in `<functional>`.
        for found in re.finditer(re.escape(marker) + r"(?!(?<=\w)\w)", text):
            if not _is_quoted(offset := segment.start + found.start(), quoted):
                sentence = f"The text holds {marker!r}, which is part of no call."
                yield Note(NoteKind.LEFTOVER_MARKUP, None, offset, sentence)
                break


def _unmarked_calls(segment: Segment, schemas: ToolSchemas, quoted: list[int]) -> Iterator[Note]:
    """The notes on text that begins like a call to one of the tools."""
    open_object = None  # Where the latest JSON object that began a line starts, until its name is found.
    for found in re.finditer(_START_OF_CALL, segment.text):
        group = found.lastgroup
        assert group
        if group == "object":
            open_object = found.start(group)
        name = schemas.name_of(found[group])
        start = open_object if group == "member" else found.start(group)
        if name not in schemas.tools or start is None:
            continue
        open_object = None
        if not _is_quoted(segment.start + start, quoted):
            sentence = (
                f"The text has what looks like a call to {name!r}, which was not run."
                " To make the call, write it in the required format, with valid arguments and unquoted."
            )
            yield Note(NoteKind.UNMARKED_CALL, None, segment.start + start, sentence)


def start_of_cut_marker(held: str, settings: Settings, follows_text: bool) -> int:
    """Where a marker begins in the text that a stream was holding back when the reply was cut off.

    All from there on is `unparsed`, as `<tool_ca` is in `Let me see.<tool_ca`. If no marker begins in the
    text, this is its length.
    """
    stripped = held.lstrip()
    # After text, mere letters are more likely its last word than the start of a header such as `to=`.
    if not stripped or (follows_text and stripped.isalpha()):
        return len(held)
    if any(stripped.startswith(opener) or opener.startswith(stripped) for opener in settings.openers):
        return 0
    starts = []
    for marker in filter(None, settings.markup):
        if marker in held:
            starts.append(held.index(marker))
        starts += [len(held) - size for size in range(1, len(marker)) if held.endswith(marker[:size])]
    return len(held[: min(starts)].rstrip("\r\n")) if starts else len(held)
