"""Finds a word trigger or a pattern trigger in the output. Like llama.cpp, it searches the output's bytes.

Three tools share the work, so that no search backtracks over the output:

- One DFA tells whether the trigger has fired, at one table look-up for each byte.
- A second is run from every place at once, and tells where matches may have begun.
- Once a match is found, the `regex` package tells where in it the groups begin.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import TYPE_CHECKING, TypeAlias

import numpy as np
from numpy.typing import NDArray

from peg import limits
from peg.automata import Dfa, UnsupportedPattern, concat, from_pattern, from_texts
from peg.automata.regex_parser import Scanner, read_characters, read_quantifier
from peg.base import charset
from peg.base.charset import CharSet
from peg.definition.regexes import escape
from peg.errors import GrammarError, LimitError
from peg.grammar import Trigger
from peg.parsing.patterns import count

if TYPE_CHECKING:
    import regex

_PRIVATE_USE = 0xE000
_NOTHING = r"[^\s\S]"

_SYNTAX = r"(?s)\\.|\[(?:[^\]\\]|\\.)*\]|\(\?<[=!]|\(\?P?<|\(\?|[()]"
"""Finds each escape, class, opening of a group and closing parenthesis of a pattern."""

_ANY_TEXT_THEN_GROUP = r"\^?\[\\s\\S\]\*\?(\([^?()|*{\\]+\))"
r"""Matches a pattern such as `[\s\S]*?(<call>)`, which fires exactly where its group alone would."""

_ANCHORS = {"^": r"\A", "$": r"\Z", r"\z": r"\Z"}
"""The anchors that `regex` spells in another way."""

_START_OF_OUTPUT = "\u0100"
"""A character that stands for no byte. The second DFA reads it in place of the byte before the first."""

Attempts: TypeAlias = tuple[tuple[int, int], ...]
"""The matches that are under way, longest first: each with its state in the second DFA, and its length."""


class Pattern:
    """One word or pattern trigger.

    `table[state, byte]` is the next state of its DFA, which starts in state 0. `fired[state]` says whether
    the bytes that led to a state hold a match. `first_attempts` are the `Attempts` before any output.
    """

    def __init__(self, trigger: Trigger) -> None:
        self.trigger = trigger
        source = trigger.value
        if trigger.kind == "word":
            source = escape(source)
        elif skipped := re.fullmatch(_ANY_TEXT_THEN_GROUP, source):
            source = skipped[1]  # Otherwise each match would begin at 0, and all the output would be kept.
        syntax = set(re.findall(_SYNTAX, source))
        if syntax & {"(?<=", "(?<!"}:
            raise GrammarError(f"the trigger {trigger.value!r} looks behind, which llama.cpp cannot do")
        self.sees_previous_byte = bool(syntax & {r"\b", r"\B"})
        try:
            self._source = _one_character_per_byte(source)
            self.table, self.fired = _tables(from_pattern(self._source))
            anchored = _anchored(self._source)
            self._regex = _compiled(self._source)
        except (UnsupportedPattern, LimitError, UnicodeError, RecursionError) as error:
            raise GrammarError(f"the trigger {trigger.value!r} cannot be used: {error}") from None
        self._anchored, self._has_matched = _tables(anchored)
        first = anchored.run(_START_OF_OUTPUT)
        self.first_attempts: Attempts = () if first is None else ((first, 0),)

    def after(self, state: int, piece: bytes) -> int:
        """The state of the DFA after these bytes."""
        cells = self.table.data
        for byte in piece:
            state = cells[state, byte]
        return state

    def attempts_after(self, attempts: Attempts, piece: bytes) -> Attempts:
        """Each byte moves all attempts on, and a new one begins after it.

        Of two that reach the same state only the longer is kept, since the leftmost match counts.
        """
        cells, dead = self._anchored.data, len(self._anchored) - 1
        for byte in piece:
            lengths: dict[int, int] = {}
            for state, length in attempts:
                lengths.setdefault(cells[state, byte], length + 1)
            lengths.setdefault(cells[0, byte], 0)
            lengths.pop(dead, None)
            attempts = tuple(lengths.items())
        return attempts

    def replay_start(self, text: bytes, attempts: Attempts) -> int:
        """Once the trigger has fired at the end of `text`, where the replay into the grammar begins.

        That is at the first group that is not empty, or else at the match itself.
        """
        start = len(text) - next(length for state, length in attempts if self._has_matched[state])
        try:
            match = self._regex.groups and self._regex.match(text, start, timeout=limits.TRIGGER_SECONDS)
        except TimeoutError:
            raise LimitError(
                f"the trigger {self.trigger.value!r} cannot be followed: the search for the place where its"
                f" group begins takes more than {limits.TRIGGER_SECONDS:g} s"
            ) from None
        return next((low for low, high in match.regs[1:] if low < high), start) if match else start

    def openings(self) -> Iterator[tuple[NDArray[np.int16], NDArray[np.bool_]]]:
        """A DFA, as a table and its accepting states, for each text that a replay can begin with.

        There is one for each outermost group, and one for the whole pattern if it can match without a group.
        """
        groups = list(_outer_groups(self._source))
        sources = [self._source[low:high] for low, high in groups]
        without_groups = self._source
        for low, high in reversed(groups):
            without_groups = without_groups[:low] + _NOTHING + without_groups[high:]
        if not from_pattern(without_groups).is_empty:
            sources.append(self._source)
        return (_tables(from_pattern(f"^(?:{source})")) for source in sources)


@lru_cache(maxsize=64)
def _anchored(source: str) -> Dfa:
    r"""The texts that have a match right after their first character, which `^` and `\b` need to see."""
    at_start = concat(from_texts([_START_OF_OUTPUT]), from_pattern(f"^(?:{source})"))
    return at_start | from_pattern(f"^[^{_START_OF_OUTPUT}](?:{source})")


def _one_character_per_byte(source: str) -> str:
    r"""Turns a pattern over characters into one over the bytes of their UTF-8.

    A byte past ASCII becomes a private-use character, which `\w` and `\s` do not match.
    """
    return "".join(chr(byte if byte < 0x80 else _PRIVATE_USE + byte) for byte in source.encode())


def _byte_ranges(chars: CharSet) -> list[tuple[int, int]]:
    """The bytes that these characters stand for in the result of `_one_character_per_byte`."""
    stand_ins = charset.intersection(chars, ((0, 0x7F), (_PRIVATE_USE + 0x80, _PRIVATE_USE + 0xFF)))
    return [(low % 256, high % 256) for low, high in stand_ins]


def _compiled(source: str) -> regex.Pattern[bytes]:
    r"""Translates a well-formed ECMA-262 pattern for `regex`, with the same groups, and compiles it.

    The two disagree on `.`, `$`, `[^]`, `[[]` and many escapes. So all that matches one character is read by
    our own parser and written as a class of bytes: `(?<n>\d+)` becomes `([\x30-\x39]{1,})`.
    """
    import regex  # It is slow to import, and only a lazy grammar needs it.

    scanner, written = Scanner(source), []
    # `regex` compiles a copy of an item for each count. These are the sizes, with such copies, of the items
    # in each group that is open.
    sizes: list[list[int]] = [[]]
    while scanner.peek():
        if opening := scanner.match(r"\((?:\?P?<[^>]*>|(\?[:=!]))?"):
            written.append("(" + (opening[1] or ""))
            sizes.append([])
        elif scanner.take(")"):
            written.append(")")
            inside = sizes.pop()
            sizes[-1].append(1 + sum(inside))
        elif scanner.take("|"):
            written.append("|")
        elif counts := read_quantifier(scanner):
            least, most = counts
            is_lazy = scanner.take("?")
            written.append(count(least, most) + ("?" if is_lazy else ""))
            sizes[-1][-1] *= most or least or 1
        elif anchor := scanner.match(r"[$^]|\\[AZzbB]"):
            written.append(_ANCHORS.get(anchor[0], anchor[0]))
            sizes[-1].append(1)
        else:
            written.append(_byte_class(read_characters(scanner, wide=None)))
            sizes[-1].append(1)
    if sum(sizes[0]) > limits.TRIGGER_SIZE:
        raise LimitError(f"it has more than {limits.TRIGGER_SIZE:,} parts")
    return regex.compile("".join(written).encode(), regex.ASCII | regex.V0)


def _byte_class(chars: CharSet) -> str:
    ranges = _byte_ranges(chars)
    members = "".join(f"\\x{low:02x}" + (f"-\\x{high:02x}" if high > low else "") for low, high in ranges)
    return f"[{members}]" if members else r"[^\x00-\xff]"


def _tables(dfa: Dfa) -> tuple[NDArray[np.int16], NDArray[np.bool_]]:
    """The next state for each state and byte, and whether each state accepts. The last state is dead."""
    dead = len(dfa.edges)
    table = np.full((dead + 1, 256), dead, np.int16)
    for state, edges in enumerate(dfa.edges):
        for chars, target in edges:
            for low, high in _byte_ranges(chars):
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
