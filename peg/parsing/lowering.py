"""The two kinds of node that compile to a whole graph of instructions: `Regex` and `AnyOrder`."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, partial, reduce
from operator import or_
from typing import TYPE_CHECKING

from peg.base import charset
from peg.definition import nodes as n
from peg.definition.first_sets import ALL, END_OF_INPUT, FirstSets
from peg.definition.regexes import languages
from peg.parsing import instructions as ops
from peg.parsing.instructions import Compiler, Continuation, Instruction, pending
from peg.parsing.scanners import Run

if TYPE_CHECKING:
    from peg.automata import Dfa

_GO_BACK = Instruction(ops.FAIL)


def longest_match(
    compiler: Compiler, first_sets: FirstSets, node: n.Regex, then: Instruction, expected: tuple[int, ...]
) -> Instruction:
    """Instructions for the longest match of a regex, with one dispatch for each state of its automaton."""
    from peg.automata import NOTHING, length_range

    matched, excluded = languages(node)
    failed = Instruction(ops.FAIL, expected=expected)
    # A word fails where it begins, as a literal does. Text of any length streams, and fails where it does.
    is_word = length_range(matched)[1] is not None
    match = _Walk(compiler, first_sets, matched, NOTHING, lambda _: then).start(failed, holds=is_word)
    if excluded.is_empty:
        return match
    refuse = Instruction(ops.REWIND, failed)
    test = _Walk(
        compiler, first_sets, matched, excluded, lambda is_excluded: refuse if is_excluded else _GO_BACK
    )
    return Instruction(ops.CHOICE, test.start(_GO_BACK, holds=False), match)


class _Walk:
    """Walks `dfa` to its longest match. `outcome` is told if `words`, the excluded ones, has that match.

    Between one match and a longer one, a choice is open that leads back to the shorter. With `a|abc`, that
    is so after `ab`.
    """

    def __init__(
        self,
        compiler: Compiler,
        first_sets: FirstSets,
        dfa: Dfa,
        words: Dfa,
        outcome: Callable[[bool], Instruction],
    ) -> None:
        self._compiler, self._first_sets = compiler, first_sets
        self._dfa, self._words, self._outcome = dfa, words, outcome
        self._one = Run(charset.EVERYTHING, 1, 1)
        self._at = cache(self._state)

    def start(self, failed: Instruction, holds: bool) -> Instruction:
        """With `holds`, no text is released until there is a match."""
        if holds and 0 not in self._dfa.accepting:
            return Instruction(ops.CHOICE, self._at(0, 0, _GO_BACK, True), failed)
        return self._at(0, 0, failed, False)

    def _state(self, state: int, word: int | None, failed: Instruction, is_open: bool) -> Instruction:
        """`word` is the state in `words`, if there still is one. `is_open` says that a choice is open."""
        accepts = state in self._dfa.accepting
        if accepts and is_open:
            return Instruction(ops.COMMIT, self._at(state, word, failed, False))
        stop = self._outcome(word in self._words.accepting) if accepts else failed
        if not self._dfa.edges[state] or (accepts and word is None and not self._words.is_empty):
            return stop

        def route(bit: int) -> Instruction:
            code = self._first_sets.classes.characters(bit)[0][0] if bit != END_OF_INPUT else -1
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


class Permutation:
    """Instructions for items in any order. The count on the stack has a bit for each that has been read."""

    def __init__(
        self, compiler: Compiler, first_sets: FirstSets, node: n.AnyOrder, then: Continuation
    ) -> None:
        self._compiler, self._then = compiler, then
        self._separator, *self._items = node.children
        self._firsts = [first_sets.of(item).before(ALL) for item in self._items]
        self._any_first = reduce(or_, self._firsts, 0)
        self._further = first_sets.of(self._separator).before(self._any_first)
        self._required, self._all = (1 << node.required) - 1, (1 << len(self._items)) - 1
        self._leave = Instruction(ops.END_COUNT, then.next)
        self._more = cache(self._new_more)
        self._one_of = cache(self._new_one_of)
        self._item = cache(self._new_item)

    def first(self) -> Instruction:
        return Instruction(ops.BEGIN_COUNT, self._more(False, not self._required))

    def _after(self, seen: int) -> Instruction:
        return self._leave if seen == self._all else self._more(True, seen & self._required == self._required)

    def _new_more(self, separated: bool, may_end: bool) -> Instruction:
        """One more item, after a separator if `separated`. With `may_end`, the list may end instead."""

        def item(commits: bool) -> Instruction:
            chosen = self._compiler.dispatch(lambda bit: self._one_of(bit, 0, commits))
            then = Continuation(chosen, self._any_first, self._then.in_lookahead)
            return self._compiler.later(self._separator, then) if separated else chosen

        def route(bit: int) -> Instruction:
            if not self._then.follow & bit:
                return item(False)
            may_go_on = (self._further if separated else self._any_first) & bit
            return Instruction(ops.CHOICE, item(True), self._leave) if may_go_on else self._leave

        return self._compiler.dispatch(route) if may_end else item(False)

    def _new_one_of(self, bit: int, start: int, commits: bool) -> Instruction:
        """One of the items from `start` on that can begin with the character, and that were not read."""
        fitting = [place for place in range(start, len(self._items)) if self._firsts[place] & bit]

        def choose(seen: int) -> Instruction:
            if left := [place for place in fitting if not seen >> place & 1]:
                return self._item(bit, left[0], len(left) == 1, commits)
            unread = tuple(item for place, item in enumerate(self._items) if not seen >> place & 1)
            return Instruction(ops.FAIL, expected=() if self._then.in_lookahead else unread)

        return Instruction(ops.COUNT, after=choose)

    def _new_item(self, bit: int, place: int, is_last: bool, commits: bool) -> Instruction:
        read = Instruction(ops.COUNT, number=1 << place, after=lambda seen: self._after(seen | 1 << place))
        follow = ALL if commits else self._further | self._then.follow
        then = Continuation(
            Instruction(ops.COMMIT, read) if commits else read, follow, self._then.in_lookahead
        )
        if is_last:
            return self._compiler.later(self._items[place], then)
        return self._compiler.attempt(
            self._items[place], then, pending(lambda: self._one_of(bit, place + 1, commits))
        )
