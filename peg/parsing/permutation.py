"""Instructions for items in any order. The count on the machine's stack has a bit for each that was read."""

from functools import cache, reduce
from operator import or_

from peg.definition import nodes as n
from peg.parsing import instructions as ops
from peg.parsing.analysis import ALL, Openings
from peg.parsing.instructions import Compiler, Instruction, Then, pending


class Permutation:
    def __init__(self, compiler: Compiler, openings: Openings, node: n.AnyOrder, then: Then) -> None:
        self._compiler, self._then = compiler, then
        self._separator, *self._items = node.children
        self._firsts = [openings.of(item).before(ALL) for item in self._items]
        self._any_first = reduce(or_, self._firsts, 0)
        self._further = openings.of(self._separator).before(self._any_first)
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
        def item(commits: bool) -> Instruction:
            chosen = self._compiler.dispatch(lambda bit: self._one_of(bit, 0, commits))
            then = Then(chosen, self._any_first, self._then.looking)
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
            return Instruction(ops.FAIL, expected=() if self._then.looking else unread)

        return Instruction(ops.COUNT, after=choose)

    def _new_item(self, bit: int, place: int, is_last: bool, commits: bool) -> Instruction:
        read = Instruction(ops.COUNT, number=1 << place, after=lambda seen: self._after(seen | 1 << place))
        follow = ALL if commits else self._further | self._then.follow
        then = Then(Instruction(ops.COMMIT, read) if commits else read, follow, self._then.looking)
        if is_last:
            return self._compiler.later(self._items[place], then)
        return self._compiler.attempt(
            self._items[place], then, pending(lambda: self._one_of(bit, place + 1, commits))
        )
