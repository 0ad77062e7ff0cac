"""One word or pattern trigger. As in llama.cpp, it is searched for in the bytes of the output."""

from __future__ import annotations

import re
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from peg.automata import Dfa, UnsupportedPattern, from_pattern
from peg.errors import GrammarError, LimitError
from peg.grammar import Trigger
from peg.sampling.pattern_search import Search
from peg.sampling.pattern_steps import as_symbols, bytes_of, read_steps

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
            self._source = as_symbols(source)
            self.table, self.fired = _tables(from_pattern(self._source))
            self._steps = read_steps(self._source)
        except (UnsupportedPattern, LimitError, UnicodeError, RecursionError) as error:
            raise GrammarError(f"the trigger {trigger.value!r} cannot be used: {error}") from None

    def after(self, state: int, piece: bytes) -> int:
        cells = self.table.data
        for byte in piece:
            state = cells[state, byte]
        return state

    def replay_start(self, text: bytes, start: int) -> int | None:
        """Where the first group that is not empty begins, or else the match. None without a match."""
        marks = self._search(text, start, may_grow=False)
        filled = [number for number in marks if number % 2 and marks[number - 1] < marks[number]]
        return marks[min(filled) - 1] if filled else marks.get(0)

    def earliest_start(self, text: bytes, start: int) -> int:
        """No match can begin before this place, whatever follows."""
        if self._steps.next_stop(text, start) == len(text):
            return len(text)
        return self._search(text, start, may_grow=True).get(0, len(text))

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

    def _search(self, text: bytes, start: int, *, may_grow: bool) -> dict[int, int]:
        try:
            return Search(text, may_grow=may_grow).marks(self._steps, start)
        except LimitError as error:
            raise LimitError(f"the trigger {self.trigger.value!r} cannot be followed: {error}") from None


def _tables(dfa: Dfa) -> tuple[NDArray[np.int16], NDArray[np.bool_]]:
    """Moves by state and byte, and whether each state accepts. The last state is one that never can."""
    dead = len(dfa.edges)
    table = np.full((dead + 1, 256), dead, np.int16)
    for state, edges in enumerate(dfa.edges):
        for symbols, target in edges:
            for low, high in bytes_of(symbols):
                table[state, low : high + 1] = target
    return table, np.array([state in dfa.accepting for state in range(dead + 1)])


def _outer_groups(source: str) -> Iterator[tuple[int, int]]:
    """The spans of the capturing groups that lie in no other."""
    opened: list[int | None] = []
    for piece in re.finditer(_SYNTAX, source):
        if piece[0].startswith("("):
            opened.append(None if piece[0] == "(?" else piece.start())
        elif piece[0] == ")" and (start := opened.pop()) is not None and set(opened) <= {None}:
            yield start, piece.end()
