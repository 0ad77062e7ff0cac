"""One word or pattern trigger. As in llama.cpp, it is searched for in the bytes of the output."""

from __future__ import annotations

import re
from collections.abc import Iterator

import numpy as np
import regex
from numpy.typing import NDArray

from peg.automata import Dfa, UnsupportedPattern, from_pattern
from peg.base import charset
from peg.errors import GrammarError, LimitError
from peg.grammar import Trigger

_SEARCH_SECONDS = 1.0
_PRIVATE = 0xE000
"""Automata read bytes past ASCII as private characters, which are neither letters nor spaces."""

_SYNTAX = r"(?s)\\.|\[(?:[^\]\\]|\\.)*\]|\(\?<[=!]|\(\?P?<|\(\?|[()]"
_ANY_TEXT_THEN_GROUP = r"\^?\[\\s\\S\]\*\?(\([^?()|*{\\]+\))"
_NOTHING = r"[^\s\S]"


class Pattern:
    """`table` and `fired` tell whether the output holds a match, and a search then tells where."""

    def __init__(self, trigger: Trigger) -> None:
        self.trigger = trigger
        source = trigger.value
        if trigger.kind == "word":
            source = re.sub(r"[\\^$.*+?()\[\]{}|]", r"\\\g<0>", source)
        elif skipped := re.fullmatch(_ANY_TEXT_THEN_GROUP, source):  # It would keep all the output in play.
            source = skipped[1]
        if {"(?<=", "(?<!"} & set(re.findall(_SYNTAX, source)):
            raise GrammarError(f"the trigger {trigger.value!r} looks behind, which llama.cpp cannot do")
        self.sees_previous_byte = bool({r"\b", r"\B"} & set(re.findall(_SYNTAX, source)))
        try:
            self._source = "".join(chr(_symbol(byte)) for byte in source.encode())
            self.table, self.fired = _tables(from_pattern(self._source))
            self._regex = regex.compile(source.encode())  # Only now, since it has no limit on counts.
        except (UnsupportedPattern, LimitError, regex.error, UnicodeError, RecursionError) as error:
            raise GrammarError(f"the trigger {trigger.value!r} cannot be used: {error}") from None

    def after(self, state: int, piece: bytes) -> int:
        cells = self.table.data
        for byte in piece:
            state = cells[state, byte]
        return state

    def replay_start(self, text: bytes, start: int) -> int | None:
        """Where the first group that is not empty begins, or else the match. None without a match."""
        if not (match := self._search(text, start, partial=False)):
            return None
        return next((low for low, high in match.regs[1:] if low < high), match.start())

    def earliest_start(self, text: bytes, start: int) -> int:
        """No match can begin before this place, whatever follows."""
        match = self._search(text, start, partial=True)
        return match.start() if match else len(text)

    def openings(self) -> Iterator[tuple[NDArray[np.int16], NDArray[np.bool_]]]:
        """Automata that accept once they have read what a replay can begin with."""
        groups = list(_outer_groups(self._source))
        sources = [self._source[low:high] for low, high in groups]
        without_groups = self._source
        for low, high in reversed(groups):
            without_groups = without_groups[:low] + _NOTHING + without_groups[high:]
        if not from_pattern(without_groups).is_empty:
            sources.append(self._source)
        return (_tables(from_pattern(f"^(?:{source})")) for source in sources)

    def _search(self, text: bytes, start: int, *, partial: bool) -> regex.Match[bytes] | None:
        try:
            return self._regex.search(text, start, partial=partial, timeout=_SEARCH_SECONDS)
        except TimeoutError:
            raise LimitError(f"the search for the trigger {self.trigger.value!r} takes too long") from None


def _symbol(byte: int) -> int:
    return byte if byte < 0x80 else _PRIVATE + byte


def _tables(dfa: Dfa) -> tuple[NDArray[np.int16], NDArray[np.bool_]]:
    """Moves by state and byte, and whether each state accepts. The last state is one that never can."""
    dead = len(dfa.edges)
    table = np.full((dead + 1, 256), dead, np.int16)
    halves = {0: ((0, 0x7F),), _PRIVATE: ((_symbol(0x80), _symbol(0xFF)),)}
    for state, edges in enumerate(dfa.edges):
        for chars, target in edges:
            for offset, half in halves.items():
                for low, high in charset.intersection(chars, half):
                    table[state, low - offset : high - offset + 1] = target
    return table, np.array([state in dfa.accepting for state in range(dead + 1)])


def _outer_groups(source: str) -> Iterator[tuple[int, int]]:
    """The spans of the capturing groups that lie in no other."""
    opened: list[int | None] = []
    for piece in re.finditer(_SYNTAX, source):
        if piece[0].startswith("("):
            opened.append(None if piece[0] == "(?" else piece.start())
        elif piece[0] == ")" and (start := opened.pop()) is not None and set(opened) <= {None}:
            yield start, piece.end()
