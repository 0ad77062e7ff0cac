"""Finds a word trigger or a pattern trigger in the output. Like llama.cpp, it searches the output's bytes.

Two tools share the work. A DFA tells whether the trigger has fired, at one table look-up for each byte. It
cannot tell where the match or its groups begin, so the `regex` package is asked for that.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from peg import limits
from peg.automata import Dfa, UnsupportedPattern, from_pattern
from peg.automata.regex_parser import Scanner, read_characters, read_quantifier
from peg.base import charset
from peg.base.charset import CharSet
from peg.definition.regexes import escape
from peg.errors import GrammarError, LimitError
from peg.grammar import Trigger

if TYPE_CHECKING:
    import regex

_PRIVATE_USE = 0xE000
_NOTHING = r"[^\s\S]"

_SYNTAX = r"(?s)\\.|\[(?:[^\]\\]|\\.)*\]|\(\?<[=!]|\(\?P?<|\(\?|[()]"
"""Finds each escape, class, opening of a group and closing parenthesis of a pattern."""

_ANY_TEXT_THEN_GROUP = r"\^?\[\\s\\S\]\*\?(\([^?()|*{\\]+\))"
r"""Matches a pattern such as `[\s\S]*?(<call>)`, which fires exactly where its group alone would."""


_ANCHORS = {
    "^": r"\A",
    r"\A": r"\A",
    **dict.fromkeys(("$", r"\Z", r"\z"), r"(?![\x00-\xff])"),
    r"\b": r"(?:(?<=\w)(?!\w)|(?<!\w)(?=\w))",
    r"\B": r"(?:(?<=\w)(?=\w)|(?<!\w)(?!\w))",
}
"""Each anchor as it is given to `regex`.

One that depends on the next byte is written as a lookahead, since a partial search notices that the text may
go on only when it tries to read past the end.
"""


class Pattern:
    """One word or pattern trigger.

    `table[state, byte]` is the next state of its DFA, which starts in state 0. `fired[state]` says whether
    the bytes that led to a state hold a match.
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
            self._regex = _compiled(self._source, all_greedy=False)
            # A partial search with a lazy loop reports unfinished matches that cannot be finished, so all the
            # output would be kept. Laziness has no effect on where a match can begin.
            self._greedy_regex = _compiled(self._source, all_greedy=True)
        except (UnsupportedPattern, LimitError, UnicodeError, RecursionError) as error:
            raise GrammarError(f"the trigger {trigger.value!r} cannot be used: {error}") from None

    def after(self, state: int, piece: bytes) -> int:
        """The state of the DFA after these bytes."""
        cells = self.table.data
        for byte in piece:
            state = cells[state, byte]
        return state

    def replay_start(self, text: bytes, start: int) -> int | None:
        """Where the text that is replayed into the grammar begins, or `None` if `text[start:]` has no match.

        That is at the first group that is not empty, or else at the match itself.
        """
        if not (match := self._search(text, start, partial=False)):
            return None
        return next((low for low, high in match.regs[1:] if low < high), match.start())

    def earliest_start(self, text: bytes, start: int) -> int:
        """A place before which no match can begin, however the text goes on."""
        match = self._search(text, start, partial=True)
        if not match:
            return len(text)
        # `regex` prefers a whole match to an unfinished one, even if that begins earlier.
        return match.start() if match.partial else start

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

    def _search(self, text: bytes, start: int, *, partial: bool) -> regex.Match[bytes] | None:
        pattern, seconds = self._greedy_regex if partial else self._regex, limits.TRIGGER_SECONDS
        try:
            # A partial search first looks everywhere for a whole match. A long text is kept only because an
            # unfinished one begins at its start, so asking about that place alone usually settles it.
            match = pattern.match(text, start, partial=partial, timeout=seconds)
            return match or pattern.search(text, start, partial=partial, timeout=seconds)
        except TimeoutError:
            raise LimitError(
                f"the trigger {self.trigger.value!r} cannot be followed: the search for the place where it"
                f" begins takes more than {seconds:g} s"
            ) from None


def _one_character_per_byte(source: str) -> str:
    r"""Turns a pattern over characters into one over the bytes of their UTF-8.

    A byte past ASCII becomes a private-use character, which `\w` and `\s` do not match.
    """
    return "".join(chr(byte if byte < 0x80 else _PRIVATE_USE + byte) for byte in source.encode())


def _byte_ranges(chars: CharSet) -> list[tuple[int, int]]:
    """The bytes that these characters stand for in the result of `_one_character_per_byte`."""
    stand_ins = charset.intersection(chars, ((0, 0x7F), (_PRIVATE_USE + 0x80, _PRIVATE_USE + 0xFF)))
    return [(low % 256, high % 256) for low, high in stand_ins]


def _compiled(source: str, *, all_greedy: bool) -> regex.Pattern[bytes]:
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
            if most is None and len(written) == 1 and written[0].startswith("["):
                # A leftmost match of `\s*x` never begins inside a run of spaces. Unless it is told so, the
                # search reads the rest of the run again from each of them.
                written.insert(0, rf"(?:\G|(?<!{written[0]}))")
            is_lazy = scanner.take("?") and not all_greedy
            written.append(f"{{{least},{'' if most is None else most}}}{'?' if is_lazy else ''}")
            sizes[-1][-1] *= most or least or 1
        else:
            anchor = scanner.match(r"[$^]|\\[AZzbB]")
            written.append(
                _ANCHORS[anchor[0]] if anchor else _byte_class(read_characters(scanner, wide=None))
            )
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
