"""Reads the syntax of calls off the renderings of one call and of two.

    one call:    [<call>A</call>]
    two calls:   [<call>A</call>, <call>B</call>]

What surrounds each call, here `<call>` and `</call>`, is the call's own. What remains between two is the
separator, and what remains outside opens and closes the section. The inside of a call is either one JSON
object with the name in it (`JsonCall`), or a head with the name followed by the arguments (`NamedCall`).
"""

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
from chat_formats.syntax.spelling import has_markup, is_token, split
from chat_formats.templates.derive.arguments import WriteCalls, find_arguments
from chat_formats.templates.derive.diff import (
    common_prefix,
    common_suffix,
    first_unit,
    is_tag,
    without_whitespace,
)
from chat_formats.templates.derive.probes import CALL, IDS, KEYS, NAMES, OTHER_CALL, VALUES, ProbeCall

_NAME_IN_ID = "functions.{name}:{index}"
"""The style of ids for a template that writes a call's id but not its name."""

_SLOTS: dict[str, Piece] = {**dict.fromkeys(NAMES, NAME), **dict.fromkeys(IDS, ID)}
"""The slot that each placeholder stands for."""
_SLOT = re.compile(f"({'|'.join(_SLOTS)})")
_NUMBERED_NAME = re.compile(rf"(\w+\.){NAMES[0]}([:_.-])0\b")
"""Matches an id that the template makes of the name and a count, such as `functions.zq_first:0`."""
_COUNTER = re.compile(r"(?<![0-9])([01])(?![0-9])")


@frozen
class CallText:
    """The rendering of one call, split into the call itself and the fixed texts before and after it."""

    before: str
    call: JsonCall | NamedCall
    after: str
    id_style: str | None = None


def find_calls(write_calls: WriteCalls) -> tuple[Calls, str | None] | None:
    """The syntax of calls, with the style of ids if the template dictates one. `None` if it is unreadable."""
    one, two = write_calls(CALL), write_calls(CALL, OTHER_CALL)
    counters = _counter_places(one, two)
    call_text = _as_json_call(one, counters) or _as_named_call(one, counters, write_calls)
    if call_text is None:
        return None
    calls = _split_markers(call_text, _between_calls(call_text, one, two))
    if isinstance(calls.call, NamedCall):
        calls = evolve(calls, call=_with_empty(calls, calls.call, write_calls(ProbeCall(NAMES[0], {}))))
    return calls, call_text.id_style


def _counter_places(one: str, two: str) -> list[int]:
    """The positions in `one` of digits that number the calls, which are one higher in the second of `two`."""
    second = two.partition(VALUES[1])[2].replace(NAMES[1], NAMES[0])
    places = []
    for digit in _COUNTER.finditer(one):
        before, after = one[digit.start() - 2 : digit.start()], one[digit.end() :][:1]
        if f"{before}{int(digit[0]) + 1}{after}" in second:
            places.append(digit.start())
    return places


def _objects(text: str) -> Iterator[tuple[int, int, dict[str, object]]]:
    """Each JSON or Python object that encloses the first value, innermost first: its start, end and value."""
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


def _as_json_call(one: str, counters: list[int]) -> CallText | None:
    """Reads the call as one object that holds both the name and the arguments, if it is one."""
    for start, end, value in _objects(one):
        outside = one[:start] + one[end:]
        if CALL.arguments not in value.values() or _SLOT.search(outside) or f"'{NAMES[0]}'" in one:
            continue
        members: dict[Piece, Piece] = {}
        for key, item in value.items():
            if item == CALL.arguments:
                members[_SLOTS.get(key, key)] = ARGUMENTS
            elif isinstance(item, str) and (item in _SLOTS or not _SLOT.search(item)):
                members[key] = ID if counters and _COUNTER.search(item) else _SLOTS.get(item, item)
        if len(members) == len(value) and NAME in (*members, *members.values()):
            counted = [item for item in value.values() if isinstance(item, str) and _COUNTER.search(item)]
            style = _COUNTER.sub("{index}", counted[0]) if counters and counted else None
            return CallText(one[:start], JsonCall(members), one[end:], style)
    return None


def _as_named_call(one: str, counters: list[int], write_calls: WriteCalls) -> CallText | None:
    """Reads the call as a head with the name or the id, followed by the arguments, if it is that."""
    spans = [(start, end) for start, end, value in _objects(one) if value == CALL.arguments]
    if spans:
        call, (start, end) = NamedCall(()), spans[0]
    elif listed := find_arguments(one, write_calls):
        call, start, end = listed
    else:
        return None
    head, style = _pieces(one[:start], counters)
    *trailer, closing = _pieces(one[end:], [])[0]
    if NAME not in head and ID not in head:
        return None
    assert isinstance(head[0], str) and isinstance(closing, str)
    style = style if NAME in head else style or _NAME_IN_ID
    return CallText(head[0], evolve(call, head=tuple(head[1:]), trailer=tuple(trailer)), closing, style)


def _pieces(text: str, counters: list[int]) -> tuple[list[Piece], str | None]:
    """Splits text into fixed texts and slots, so `<call zq_first>` gives `["<call ", NAME, ">"]`.

    The second result is the style of ids, if the template makes them of the name and a count.
    """
    style = None
    if numbered := _NUMBERED_NAME.search(text):
        style = f"{numbered[1]}{{name}}{numbered[2]}{{index}}"
        text, counters = text.replace(numbered[0], IDS[0]), []
    edges = [-1, *(place for place in counters if place < len(text)), len(text)]
    pieces: list[Piece] = []
    for start, end in pairwise(edges):
        pieces += [INDEX, *(_SLOTS.get(part, part) for part in _SLOT.split(text[start + 1 : end]))]
    return pieces[1:], style


def _between_calls(call_text: CallText, one: str, two: str) -> str | None:
    """The text from the end of one call to the start of the next, or `None` if no second is written."""
    if two.count(VALUES[0]) < 2:
        return None
    length = len(one) - len(call_text.before) - len(call_text.after)
    to_value = one.index(VALUES[0]) - len(call_text.before)
    return two[two.index(VALUES[0]) - to_value + length : two.rindex(VALUES[0]) - to_value]


def _split_markers(call_text: CallText, between: str | None) -> Calls:
    """Divides the fixed texts among the call's own markers, the separator and the section's markers."""
    before, call, after = call_text.before, call_text.call, call_text.after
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
    """Sets the text after the arguments. If slots follow them, the given text comes after those."""
    if not call.trailer:
        return evolve(call, tail=tail)
    first, *others = call.trailer
    assert isinstance(first, str)
    return evolve(call, tail=first, trailer=(*others, tail))


def _outer_and_inner(opener: str) -> tuple[str, str]:
    """Splits an opener like `<tool_call><function=` into a wrapper, which a model may omit, and the rest."""
    first = "".join(split(opener)[:1])
    inner = opener.removeprefix(first).lstrip()
    if is_token(first) and inner.startswith("<") and has_markup(inner):
        return opener.removesuffix(inner), inner
    return "", opener


def _tail(closer: str) -> str:
    """The start of a closer that ends the arguments: its first bracket or tag, or else all of it."""
    first = first_unit(closer)
    return "".join(closer.partition(first)[:2]) if first in (")", "}") or is_tag(first) else closer


def _with_empty(calls: Calls, call: NamedCall, written: str) -> NamedCall:
    """Records how a call without arguments is written, if it is spaced differently or has no `{}`."""
    last = call.head[-1] if isinstance(call.head[-1], str) else ""
    slot = call.head[-2] if last else call.head[-1]
    text = written.removesuffix(calls.close + calls.section_close)
    empty = re.split("[01]" if slot is INDEX else f"{NAMES[0]}(?::0)?|{IDS[0]}", text)[-1]
    readable = call.arguments.arguments or has_markup(call.tail + calls.close)
    usual = last + call.tail if call.arguments.arguments else None
    if readable and empty != usual and without_whitespace(empty) == without_whitespace(last + call.tail):
        return evolve(call, empty=empty)
    return call
