"""The notes that come from checking a call after it is read. They are made only when they are asked for.

A new kind of note must also be ruled out in `soundness.py`, or the usual reply will never get it.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from json.encoder import encode_basestring
from typing import TYPE_CHECKING

from chat_formats.notes import HARMLESS_MEMBERS, Note, NoteKind
from chat_formats.reading.inspection import faults_of_call, is_same_value

if TYPE_CHECKING:
    from chat_formats.reading.segments import CallSegment


def check_call(call: CallSegment) -> Iterator[Note]:
    schemas = call.settings.schemas
    declared = schemas.type_of(call.name).declared if schemas and call.name else frozenset()
    for key, offset in call.skipped:
        if key not in HARMLESS_MEMBERS or key in declared:
            sentence = f"The call has the member {key[:80]!r}, which was ignored."
            yield Note(NoteKind.IGNORED_MEMBER, call.index, offset, sentence)
    if call.finished:
        _, name, arguments = call.finished
        for kind, sentence in _faults(call, name, arguments, declared):
            yield Note(kind, call.index, call.start, sentence)


def _faults(
    call: CallSegment, name: str, arguments: str, declared: frozenset[str]
) -> Iterator[tuple[NoteKind, str]]:
    settings, schemas = call.settings, call.settings.schemas
    yield from faults_of_call(schemas, name, arguments)
    is_known = not (schemas and schemas.tools) or name in schemas.tools
    if is_known and (refusal := settings.refusal(name, len(call.earlier))):
        yield NoteKind.DISALLOWED_CALL, refusal
    if sum(each.name == name and is_same_value(each.arguments, arguments) for each in call.earlier) == 2:
        yield NoteKind.REPEATED_CALL, "The call is the same as the two before it."
    if call.keys and (markup := _swallowed_markup(arguments, settings.markup, call.keys, declared)):
        sentence = f"An argument holds {markup!r}, so it may have swallowed the markup after it."
        yield NoteKind.LEFTOVER_MARKUP, sentence


def _swallowed_markup(
    arguments: str, markup: tuple[str, ...], given: set[str], declared: frozenset[str]
) -> str | None:
    """The first sign that a raw value lacked its closer, and so ran on into what came after it.

    That is one of the format's markers, or the opener of an argument that is missing, in any usual spelling.
    The pattern holds no key that the model made up, since `re` keeps its patterns.
    """
    patterns = [re.escape(encode_basestring(text)[1:-1]) for text in markup]
    if missing := declared - given:
        key = _any_of(missing)
        tag_name = _any_of(max(re.split(r"\W", text), key=len) or text for text in markup)
        patterns.append(rf", ?{key}=|,{key}:|<[^<>]{{0,20}}{tag_name}[^<>]{{0,20}}\b{key}\b")
        patterns.append(rf"</(?P<closed>[^<>]+)>(\\n|\s){{0,20}}<{key}>")
    for found in re.finditer("|".join(patterns), arguments) if patterns else ():
        if (closed := found.groupdict().get("closed")) is None or closed in given:
            return found[0]
    return None


def _any_of(texts: Iterable[str]) -> str:
    return f"(?:{'|'.join(map(re.escape, sorted(texts))) or '(?!)'})"
