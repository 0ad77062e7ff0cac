"""How like a named format a call is, by texts alone, so that only the likely formats are loaded.

`fixed_texts.json` holds those texts. The tests keep it up to date, as they do the snapshots.
"""

from __future__ import annotations

import json
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

from chat_formats.combinators.analysis import VARIES, spellings
from chat_formats.models import MODULES
from chat_formats.registry import built_in
from chat_formats.syntax.reply import outline
from chat_formats.templates.texts import squeezed

INDEX = Path(__file__).with_name("fixed_texts.json")


class FixedTexts(NamedTuple):
    """Those of one way to write a call."""

    texts: list[str]
    closers: list[str]
    """The markers at the end of the last text that close the call, and the row of calls."""


class Likeness(NamedTuple):
    """The greater, the more alike."""

    has_closers: bool
    length: int
    """Of the fixed texts, without their whitespace."""
    spacing: int
    """Their whole length, if the call has them with that whitespace."""
    is_usual: bool
    """The format writes this way first. Others it may only allow, as a relative's."""
    fixed: FixedTexts


def fixed_texts(name: str) -> list[FixedTexts]:
    reply = outline(built_in(name)._described)
    found = {
        header + calls.open.text + text + calls.close.text: [
            end.text.strip() for end in (call.close, calls.close) if end
        ]
        for header in dict.fromkeys(("", reply.header.text))
        for calls in reply.calls
        for call in calls.spellings
        for text in spellings(call.parser)
    }
    return [FixedTexts(text.split(VARIES), closers) for text, closers in found.items()]


def formats_like(call: str, opener: str) -> Iterator[tuple[str, Likeness]]:
    """Those that have the call's opener, and whose texts all stand in it, whitespace and closers aside."""
    for name, ways in _index().items():
        if found := [likeness for fixed in ways if (likeness := _likeness(fixed, ways[0], call, opener))]:
            yield name, max(found)


@cache
def _index() -> dict[str, list[FixedTexts]]:
    saved = json.loads(INDEX.read_bytes())
    return {
        name: [FixedTexts(*way) for way in saved[name]] if name in saved else fixed_texts(name)
        for name in MODULES
    }


def _likeness(fixed: FixedTexts, usual: FixedTexts, call: str, opener: str) -> Likeness | None:
    solid, (*texts, last) = squeezed(call), map(squeezed, fixed.texts)
    whole, unclosed = "".join([*texts, last]), last.removesuffix(squeezed("".join(fixed.closers)))
    if opener not in whole or not all(text in solid for text in (*texts, unclosed)):
        return None
    is_spaced = all(text in call for text in VARIES.join(fixed.texts).strip().split(VARIES))
    is_usual = whole == squeezed("".join(usual.texts))
    return Likeness(last in solid, len(whole), len("".join(fixed.texts)) * is_spaced, is_usual, fixed)
