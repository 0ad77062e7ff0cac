"""Allows for a template whose own indentation leaks into the turns that it writes.

The model may have been trained with that whitespace or without it, so its grammar must accept both.
"""

from __future__ import annotations

import re
from collections.abc import Iterable

from attrs import evolve

from chat_formats.syntax import Arguments, Calls, JsonCall, NamedCall, Syntax
from chat_formats.syntax.descriptions import Piece


def with_padding(syntax: Syntax, replies: Iterable[str]) -> Syntax:
    """Raises the syntax's `padding` to the longest run of whitespace before a part of these replies."""
    content, reasoning = syntax.content, syntax.reasoning
    ends = [syntax.header, reasoning.close if reasoning else "", content.close, content.before_calls or ""]
    before = "|".join(["^", *(re.escape(end.strip()) for end in ends if end.strip())])
    runs = [run for reply in replies for run in re.findall(f"(?:{before})([ \n]+)", reply)]
    return evolve(syntax, padding=max([syntax.padding, *map(len, runs)]))


def with_and_without_indentation(spellings: tuple[Calls, ...]) -> tuple[Calls, ...]:
    """The spellings of calls, followed by a copy without indentation of each that has any."""
    return tuple(dict.fromkeys([*spellings, *map(_unindented_calls, spellings)]))


def _unindented(text: str) -> str:
    return re.sub(r"[ \t]{2,}|\t", "", text)


def _unindented_calls(calls: Calls) -> Calls:
    names = ("open", "close", "separator", "section_open", "section_close")
    texts = {name: _unindented(getattr(calls, name)) for name in names}
    return evolve(calls, call=_unindented_call(calls.call), **texts)  # type: ignore[arg-type]


def _unindented_call(call: JsonCall | NamedCall) -> JsonCall | NamedCall:
    if isinstance(call, JsonCall):
        return call
    style = call.arguments.arguments
    return evolve(
        call,
        head=_unindented_pieces(call.head),
        arguments=evolve(call.arguments, arguments=style and _unindented_arguments(style)),
        tail=_unindented(call.tail),
        trailer=_unindented_pieces(call.trailer),
        empty=call.empty and _unindented(call.empty),
    )


def _unindented_pieces(pieces: tuple[Piece, ...]) -> tuple[Piece, ...]:
    return tuple(_unindented(piece) if isinstance(piece, str) else piece for piece in pieces)


def _unindented_arguments(style: Arguments) -> Arguments:
    """Whitespace that touches a value is kept, since it shows where a raw value ends."""
    closer = style.after_value.rstrip() or style.after_value
    after_value = closer + _unindented(style.after_value.removeprefix(closer))
    return evolve(
        style,
        before_key=_unindented(style.before_key),
        after_value=after_value,
        separator=_unindented(style.separator),
    )
