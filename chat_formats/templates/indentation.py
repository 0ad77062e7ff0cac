"""A template's own indentation may leak into its turns, although the model was trained without it."""

from __future__ import annotations

import re
from collections.abc import Iterable

from attrs import evolve

from chat_formats.syntax import Arguments, Calls, JsonCall, NamedCall, Syntax
from chat_formats.syntax.descriptions import Piece


def with_padding(syntax: Syntax, replies: Iterable[str]) -> Syntax:
    """Its grammar then allows as much whitespace before a part as any of the replies has."""
    content, reasoning = syntax.content, syntax.reasoning
    ends = [syntax.header, reasoning.close if reasoning else "", content.close, content.before_calls or ""]
    before = "|".join(["^", *(re.escape(end.strip()) for end in ends if end.strip())])
    runs = [run for reply in replies for run in re.findall(f"(?:{before})([ \n]+)", reply)]
    return evolve(syntax, padding=max([syntax.padding, *map(len, runs)]))


def with_and_without_indentation(spellings: tuple[Calls, ...]) -> tuple[Calls, ...]:
    return tuple(dict.fromkeys([*spellings, *map(_flush_calls, spellings)]))


def _flush(text: str) -> str:
    return re.sub(r"[ \t]{2,}|\t", "", text)


def _flush_calls(calls: Calls) -> Calls:
    names = ("open", "close", "separator", "section_open", "section_close")
    texts = {name: _flush(getattr(calls, name)) for name in names}
    return evolve(calls, call=_flush_call(calls.call), **texts)  # type: ignore[arg-type]


def _flush_call(call: JsonCall | NamedCall) -> JsonCall | NamedCall:
    if isinstance(call, JsonCall):
        return call
    style = call.arguments.arguments
    return evolve(
        call,
        head=_flush_pieces(call.head),
        arguments=evolve(call.arguments, arguments=style and _flush_arguments(style)),
        tail=_flush(call.tail),
        trailer=_flush_pieces(call.trailer),
        empty=call.empty and _flush(call.empty),
    )


def _flush_pieces(pieces: tuple[Piece, ...]) -> tuple[Piece, ...]:
    return tuple(_flush(piece) if isinstance(piece, str) else piece for piece in pieces)


def _flush_arguments(style: Arguments) -> Arguments:
    """Whitespace that touches a value stays, since it tells where a raw one ends."""
    closer = style.after_value.rstrip() or style.after_value
    after_value = closer + _flush(style.after_value.removeprefix(closer))
    return evolve(
        style, before_key=_flush(style.before_key), after_value=after_value, separator=_flush(style.separator)
    )
