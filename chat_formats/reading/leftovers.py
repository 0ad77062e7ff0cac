"""What is left in a reply's text although it belongs to a marker or a call."""

from __future__ import annotations

import re
from bisect import bisect
from collections.abc import Iterator
from itertools import islice

from chat_formats.combinators.repairs.foreign_syntaxes import JSON_CALL_KEYS, NAME_KEYS
from chat_formats.messages import CONTENT
from chat_formats.notes import Note, NoteKind
from chat_formats.reading.segments import CallSegment, Segment, Settings
from peg.schema.typing.tool_schemas import ToolSchemas

_LEFT_BY_A_CALL = ("{", "}", "[", "]", ")", ",", '"', "</")

_WORD = r"""[^\s"'`,;()<>\[\]{}]{1,256}+"""
_TAG = r"(?:<[^<>\n]{1,120}>|\[[^\s\[\]()]{1,40}\])"
_OF_CALLS = r"(?=[<\[][^\n<>\[\]]{0,40}?(?i:tool|function|call|invoke))"
_LIKE_A_CALL = rf"""(?mx)
    # At the start of a line, after any brackets, fences and tags: a JSON object, or a call as in Python.
    ^ (?: [^\S\n]++ | [>\[(,;] | [`~]{{3,}}+ (?:[\w+-]++(?!\())? | {_TAG} ){{0,32}}?
    (?: (?P<object> \{{ ) (?= \s* ["'] (?:{"|".join(JSON_CALL_KEYS)}) ["'] )
      | \{{ \s* ["'] (?P<key> {_WORD} ) ["'] \s* : \s* \{{
      | (?P<function> {_WORD} ) \( )
    # The member that names the call of such an object.
    | ["'] (?:{"|".join(NAME_KEYS)}) ["'] \s* : \s* ["'] (?P<member> [^"'\n]{{1,256}}+ ) ["']
    # A tag that is meant for calls, with a name in it or after it.
    | (?<!`) {_OF_CALLS}
    (?: < [^<>\n=]{{1,40}} = ["']? (?P<attribute> {_WORD} )
      | {_TAG} \s{{0,64}}+ (?P<tagged> {_WORD} ) (?= \s* [{{<\[`] ) )
"""


def leftovers(segments: list[Segment], settings: Settings, quoted: list[int]) -> Iterator[Note]:
    """`quoted` has the start and the end of each quotation, which has a note of its own."""
    filled, schemas, before = [segment for segment in segments if segment.pieces], settings.schemas, None
    for segment in filled:
        # A call in reasoning is a draft, unless the reply ends there.
        is_answer = segment.target is CONTENT or (
            segment is filled[-1] and not isinstance(segment, CallSegment)
        )
        if is_answer and schemas and schemas.tools and schemas.answer is None:
            yield from _unmarked_calls(segment, schemas, quoted)
        if segment.target is CONTENT:
            yield from _markup(segment, before, settings.markup, quoted)
        before = segment


def _markup(
    segment: Segment, before: Segment | None, markup: tuple[str, ...], quoted: list[int]
) -> Iterator[Note]:
    text = segment.text
    if isinstance(before, CallSegment) and text.lstrip().startswith(_LEFT_BY_A_CALL):
        sentence = f"The call is followed by {text.lstrip()[:20]!r}, which is no part of it."
        yield Note(NoteKind.LEFTOVER_MARKUP, before.index, segment.start, sentence)
    for marker in markup:
        places = (segment.start + found.start() for found in re.finditer(re.escape(marker), text))
        for place in islice((place for place in places if not bisect(quoted, place) % 2), 1):
            sentence = f"The text holds {marker!r}, which is part of no call."
            yield Note(NoteKind.LEFTOVER_MARKUP, None, place, sentence)


def _unmarked_calls(segment: Segment, schemas: ToolSchemas, quoted: list[int]) -> Iterator[Note]:
    brace = None  # Of the latest object that began a line, until its name is found.
    for found in re.finditer(_LIKE_A_CALL, segment.text):
        assert found.lastgroup
        brace = found.start("object") if found["object"] else brace
        name = schemas.name_of(found[found.lastgroup])
        start = brace if found.lastgroup == "member" else found.start(found.lastgroup)
        if name in schemas.tools and start is not None:
            brace = None
            if not bisect(quoted, segment.start + start) % 2:
                sentence = (
                    f"The text has what looks like a call to {name!r}, which was not run."
                    " To make the call, write it in the required format, with valid arguments and unquoted."
                )
                yield Note(NoteKind.UNMARKED_CALL, None, segment.start + start, sentence)


def start_of_cut_marker(held: str, settings: Settings, follows_text: bool) -> int:
    """In the text that a stream held back when it was cut off, where a marker begins, or else the end."""
    markers, solid = [text for text in settings.markup if text], held.lstrip()
    # After text, mere letters are more likely its last word than the start of a header such as `to=`.
    if not solid or (follows_text and solid.isalpha()):
        return len(held)
    if any(solid.startswith(text) or text.startswith(solid) for text in settings.openers):
        return 0
    places = [place for text in markers if (place := held.find(text)) >= 0]
    places += [
        len(held) - size for text in markers for size in range(1, len(text)) if held.endswith(text[:size])
    ]
    return len(held[: min(places)].rstrip("\r\n")) if places else len(held)
