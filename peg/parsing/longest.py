"""Instructions for the longest match of a regex, with one dispatch for each state of its automaton."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, partial
from typing import TYPE_CHECKING

from peg.base import charset
from peg.definition import nodes as n
from peg.definition.regexes import languages
from peg.parsing import instructions as ops
from peg.parsing.analysis import END_OF_INPUT, Openings
from peg.parsing.instructions import Compiler, Instruction, pending
from peg.parsing.scanners import Run

if TYPE_CHECKING:
    from peg.automata import Dfa

_GO_BACK = Instruction(ops.FAIL)


def longest_match(
    compiler: Compiler, openings: Openings, node: n.Regex, then: Instruction, expected: tuple[int, ...]
) -> Instruction:
    from peg.automata import NOTHING, length_range

    matched, excluded = languages(node)
    failed = Instruction(ops.FAIL, expected=expected)
    # A word fails where it begins, as a literal does. Text of any length streams, and fails where it does.
    is_word = length_range(matched)[1] is not None
    match = _Walk(compiler, openings, matched, NOTHING, lambda _: then).start(failed, holds=is_word)
    if excluded.is_empty:
        return match
    refuse = Instruction(ops.REWIND, failed)
    test = _Walk(
        compiler, openings, matched, excluded, lambda is_excluded: refuse if is_excluded else _GO_BACK
    )
    return Instruction(ops.CHOICE, test.start(_GO_BACK, holds=False), match)


class _Walk:
    """Goes on at `outcome` after the longest match, which it tells whether that is one of `words`.

    Between one match and a longer one, a choice is open that leads back to the shorter.
    """

    def __init__(
        self,
        compiler: Compiler,
        openings: Openings,
        dfa: Dfa,
        words: Dfa,
        outcome: Callable[[bool], Instruction],
    ) -> None:
        self._compiler, self._openings = compiler, openings
        self._dfa, self._words, self._outcome = dfa, words, outcome
        self._one = Run(charset.EVERYTHING, 1, 1)
        self._at = cache(self._state)

    def start(self, failed: Instruction, holds: bool) -> Instruction:
        if holds and 0 not in self._dfa.accepting:
            return Instruction(ops.CHOICE, self._at(0, 0, _GO_BACK, True), failed)
        return self._at(0, 0, failed, False)

    def _state(self, state: int, word: int | None, failed: Instruction, is_open: bool) -> Instruction:
        accepts = state in self._dfa.accepting
        if accepts and is_open:
            return Instruction(ops.COMMIT, self._at(state, word, failed, False))
        stop = self._outcome(word in self._words.accepting) if accepts else failed
        if not self._dfa.edges[state] or (accepts and word is None and not self._words.is_empty):
            return stop

        def route(bit: int) -> Instruction:
            code = self._openings.characters(bit)[0][0] if bit != END_OF_INPUT else -1
            for chars, target in self._dfa.edges[state]:
                if charset.contains(chars, code):
                    further = None if word is None else self._words.run(chr(code), word)
                    scanner = Run(chars, 1, None) if (target, word) == (state, None) else self._one
                    opens = accepts and target not in self._dfa.accepting
                    onward = (target, further, _GO_BACK if opens else failed, is_open or opens)
                    step = Instruction(ops.SCAN, pending(partial(self._at, *onward)), scanner=scanner)
                    return Instruction(ops.CHOICE, step, stop) if opens else step
            return stop

        return self._compiler.dispatch(route)
