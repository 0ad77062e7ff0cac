"""Reads the syntax of calls off the renderings of one call and of two."""

from __future__ import annotations

import ast
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise

from attrs import evolve, frozen

from chat_formats.syntax import ARGUMENTS, ID, NAME, Calls, JsonCall, NamedCall
from chat_formats.syntax.descriptions import INDEX, Piece
from chat_formats.syntax.spelling import has_tag, is_token, split
from chat_formats.templates.arguments import Written, find_arguments
from chat_formats.templates.probes import CALL, IDS, KEYS, NAMES, OTHER_CALL, VALUES, Call
from chat_formats.templates.texts import common_prefix, common_suffix, first_unit, is_tag, squeezed

_NAME_IN_ID = "functions.{name}:{index}"
"""The ids of a template that writes no name apart from them."""

_SLOTS: dict[str, Piece] = {**dict.fromkeys(NAMES, NAME), **dict.fromkeys(IDS, ID)}
_SLOT = re.compile(f"({'|'.join(_SLOTS)})")
_NUMBERED_NAME = re.compile(rf"(\w+\.){NAMES[0]}([:_.-])0\b")
_COUNT = re.compile(r"(?<![0-9])([01])(?![0-9])")


@frozen
class Spelling:
    """A call's text, cut around the part that differs from call to call."""

    before: str
    call: JsonCall | NamedCall
    after: str
    id_style: str | None = None


def find_calls(written: Written) -> tuple[Calls, str | None] | None:
    """The syntax, and the style of ids if the syntax dictates one."""
    one, two = written(CALL), written(CALL, OTHER_CALL)
    counts = _counts(one, two)
    spelling = _as_object(one, counts) or _as_named(one, counts, written)
    if spelling is None:
        return None
    calls = _placed(spelling, _between(spelling, one, two))
    if isinstance(calls.call, NamedCall):
        calls = evolve(calls, call=_with_empty(calls, calls.call, written(Call(NAMES[0], {}))))
    return calls, spelling.id_style


def _counts(one: str, two: str) -> list[int]:
    """The places in `one` of digits that count the calls."""
    second = two.partition(VALUES[1])[2].replace(NAMES[1], NAMES[0])
    return [
        found.start()
        for found in _COUNT.finditer(one)
        if f"{one[found.start() - 2 : found.start()]}{int(found[0]) + 1}{one[found.end() :][:1]}" in second
    ]


def _objects(text: str) -> Iterator[tuple[int, int, dict[str, object]]]:
    """Each JSON or Python object around the first value, from the inside out, with its span."""
    inside = text.find(VALUES[0])
    for start in reversed([found.start() for found in re.finditer("{", text[: max(inside, 0)])]):
        for end in (found.end() for found in re.compile("}").finditer(text, inside)):
            if isinstance(value := _literal(text[start:end]), dict):
                yield start, end, value
                break


def _literal(text: str) -> object:
    for read in (json.loads, ast.literal_eval) if f"'{KEYS[0]}'" in text else (json.loads,):
        with suppress(ValueError, SyntaxError, TypeError, RecursionError):
            return read(text)
    return None


def _as_object(one: str, counts: list[int]) -> Spelling | None:
    for start, end, value in _objects(one):
        outside = one[:start] + one[end:]
        if CALL.arguments not in value.values() or _SLOT.search(outside) or f"'{NAMES[0]}'" in one:
            continue
        members: dict[Piece, Piece] = {}
        for key, item in value.items():
            if item == CALL.arguments:
                members[_SLOTS.get(key, key)] = ARGUMENTS
            elif isinstance(item, str) and (item in _SLOTS or not _SLOT.search(item)):
                members[key] = ID if counts and _COUNT.search(item) else _SLOTS.get(item, item)
        if len(members) == len(value) and NAME in (*members, *members.values()):
            counted = [item for item in value.values() if isinstance(item, str) and _COUNT.search(item)]
            style = _COUNT.sub("{index}", counted[0]) if counts and counted else None
            return Spelling(one[:start], JsonCall(members), one[end:], style)
    return None


def _as_named(one: str, counts: list[int], written: Written) -> Spelling | None:
    spans = [(start, end) for start, end, value in _objects(one) if value == CALL.arguments]
    if spans:
        call, (start, end) = NamedCall(()), spans[0]
    elif listed := find_arguments(one, written):
        call, start, end = listed
    else:
        return None
    head, style = _pieces(one[:start], counts)
    *trailer, closing = _pieces(one[end:], [])[0]
    if NAME not in head and ID not in head:
        return None
    assert isinstance(head[0], str) and isinstance(closing, str)
    style = style if NAME in head else style or _NAME_IN_ID
    return Spelling(head[0], evolve(call, head=tuple(head[1:]), trailer=tuple(trailer)), closing, style)


def _pieces(text: str, counts: list[int]) -> tuple[list[Piece], str | None]:
    """Texts and slots in turn, and the style of an id that the template makes of the name and a count."""
    style = None
    if numbered := _NUMBERED_NAME.search(text):
        style = f"{numbered[1]}{{name}}{numbered[2]}{{index}}"
        text, counts = text.replace(numbered[0], IDS[0]), []
    edges = [-1, *(place for place in counts if place < len(text)), len(text)]
    pieces: list[Piece] = []
    for start, end in pairwise(edges):
        pieces += [INDEX, *(_SLOTS.get(part, part) for part in _SLOT.split(text[start + 1 : end]))]
    return pieces[1:], style


def _between(spelling: Spelling, one: str, two: str) -> str | None:
    """The text from one call to the next, if the template writes a second."""
    if two.count(VALUES[0]) < 2:
        return None
    length = len(one) - len(spelling.before) - len(spelling.after)
    to_value = one.index(VALUES[0]) - len(spelling.before)
    return two[two.index(VALUES[0]) - to_value + length : two.rindex(VALUES[0]) - to_value]


def _placed(spelling: Spelling, between: str | None) -> Calls:
    """What two calls have around each of them is the call's own, and the rest is the section's."""
    before, call, after = spelling.before, spelling.call, spelling.after
    if between is None:
        bracket = before.rstrip().endswith("[") and "]" in after
        opener, closer = ("", after.partition("]")[0].rstrip()) if bracket else (before, after.rstrip())
        separator = ""
    else:
        opener = common_suffix(before, between).lstrip()
        rest = between.removesuffix(opener)
        closer = common_prefix(after, rest).rstrip()
        separator = rest.removeprefix(closer)
    section_open, section_close = before.removesuffix(opener), after.removeprefix(closer)
    if not section_open.strip() and opener:
        section_open, opener = "", " " * section_open.endswith(" ") + opener
        separator = separator.removesuffix(" ") if opener.startswith(" ") else separator
    if isinstance(call, NamedCall):
        opener, prefix = _outer_and_inner(opener)
        tail = _tail(closer)
        closer = closer.removeprefix(tail)
        call = _with_tail(evolve(call, head=tuple(filter(None, (prefix, *call.head)))), tail)
    return Calls(call, opener, closer, separator, section_open, section_close, parallel=between is not None)


def _with_tail(call: NamedCall, tail: str) -> NamedCall:
    if not call.trailer:
        return evolve(call, tail=tail)
    first, *others = call.trailer
    assert isinstance(first, str)
    return evolve(call, tail=first, trailer=(*others, tail))


def _outer_and_inner(opener: str) -> tuple[str, str]:
    """A token that stands before the tag with the name is a wrapper, which a model may leave out."""
    first = "".join(split(opener)[:1])
    inner = opener.removeprefix(first).lstrip()
    if is_token(first) and inner.startswith("<") and has_tag(inner):
        return opener.removesuffix(inner), inner
    return "", opener


def _tail(closer: str) -> str:
    """The beginning of a closer that ends the arguments: a bracket, a tag, or else all of it."""
    first = first_unit(closer)
    return "".join(closer.partition(first)[:2]) if first in (")", "}") or is_tag(first) else closer


def _with_empty(calls: Calls, call: NamedCall, written: str) -> NamedCall:
    """A template may space a call differently when it has no arguments, or leave out its `{}`."""
    last = call.head[-1] if isinstance(call.head[-1], str) else ""
    slot = call.head[-2] if last else call.head[-1]
    text = written.removesuffix(calls.close + calls.section_close)
    empty = re.split("[01]" if slot is INDEX else f"{NAMES[0]}(?::0)?|{IDS[0]}", text)[-1]
    readable = call.arguments.arguments or has_tag(call.tail + calls.close)
    usual = last + call.tail if call.arguments.arguments else None
    if readable and empty != usual and squeezed(empty) == squeezed(last + call.tail):
        return evolve(call, empty=empty)
    return call
