"""A grammar as a deterministic automaton that is built on demand.

A state is the set of all stacks that the input so far can have left. Sets are interned, and share what
lies below their tops, so ambiguity adds no work and equal situations are the same object.
"""

from __future__ import annotations

import heapq
from bisect import bisect
from collections.abc import Callable, Iterable
from itertools import count
from math import inf
from typing import TypeAlias

from attrs import define

from peg.base.recursion import Recursive, unwind
from peg.gbnf.program import RETURN, Count, Fork, Place, Program, Rule, RuleCall, Terminal


@define(eq=False, repr=False, weakref_slot=False)
class Stacks:
    """A set of stacks: each top with all that can lie below it, and whether the empty stack is a member.

    In a state, every top is a `Terminal`. Never changed once made.
    """

    tops: dict[Place, Stacks]
    can_end: bool


DEAD = Stacks({}, False)
FINISHED = Stacks({}, True)

_Pushes: TypeAlias = list[tuple[Place, Stacks]]


@define
class _Reach:
    """What a place leads to inside its own rule, without consuming."""

    terminals: list[Terminal]
    calls: list[tuple[Rule, Place]]
    returns: bool


class Automaton:
    """The tables only save work: a state made by one automaton is valid in any other of its program."""

    def __init__(self, program: Program) -> None:
        self.size = 0
        """The number of table entries and tops held, as a measure of memory."""
        self._interned = {_digest(empty.tops, empty.can_end): empty for empty in (DEAD, FINISHED)}
        self._unions: dict[frozenset[Stacks], Stacks] = {}
        self._states: dict[Stacks, Stacks] = {}
        self._reaches: dict[Place, _Reach] = {}
        self._twins: dict[tuple[Stacks, int, int], Stacks] = {}
        self._program = program
        self.start = self._state(self._merge([(program.start, FINISHED)]))

    def after_character(self, state: Stacks, code: int) -> Stacks:
        return self.after(state, lambda terminal: bisect(terminal.edges, code) & 1)

    def after_characters(self, state: Stacks, codes: Iterable[int]) -> Stacks:
        """No state is made between two terminals in a row, as inside a literal."""
        pushes: _Pushes = []
        for code in codes:
            if len(pushes) != 1 or type(pushes[0][0]) is not Terminal:
                pushes = list((self._entered(pushes) if pushes else state).tops.items())
            pushes = [
                (top.next, below)
                for top, below in pushes
                if type(top) is Terminal and bisect(top.edges, code) & 1
            ]
            if not pushes:
                return DEAD
        return self._entered(pushes) if pushes else state

    def after(self, state: Stacks, matches: Callable[[Terminal], int]) -> Stacks:
        """The state once the terminals that match have consumed."""
        tops = state.tops.items()
        moved = [(top.next, below) for top, below in tops if type(top) is Terminal and matches(top)]
        return self._entered(moved)

    def union(self, sets: Iterable[Stacks]) -> Stacks:
        distinct = frozenset(sets)
        return next(iter(distinct)) if len(distinct) == 1 else unwind(self._unite(distinct))

    def within(self, stacks: Stacks, horizon: int, depth: int = 4) -> Stacks:
        """Stacks that allow the same next `horizon` characters, with counts near the top cut to that."""
        if not depth or not stacks.tops or self._program.largest_count < horizon:
            return stacks
        if (twin := self._twins.get(key := (stacks, horizon, depth))) is None:
            pushes = [
                (top.within(horizon) if type(top) is Count else top, self.within(below, horizon, depth - 1))
                for top, below in stacks.tops.items()
            ]
            is_same = pushes == list(stacks.tops.items())
            twin = self._twins[key] = stacks if is_same else self._merge(pushes, stacks.can_end)
            self.size += 1
        return twin

    def _entered(self, pushes: _Pushes) -> Stacks:
        if len(pushes) == 1:
            [(place, below)] = pushes
            if place is RETURN:
                return self._state(below)
            if type(place) is Terminal:
                return self._intern({place: below}, False)
        return self._state(self._merge(pushes)) if pushes else DEAD

    def _intern(self, tops: dict[Place, Stacks], can_end: bool) -> Stacks:
        if len(tops) > 1 and Count in map(type, tops):
            tops = _with_counts_joined(tops)
        stacks = self._interned.get(digest := _digest(tops, can_end))
        if stacks is None or stacks.tops != tops or stacks.can_end != can_end:
            stacks = self._interned[digest] = Stacks(tops, can_end)
            self.size += 2 + len(tops) // 4
        return stacks

    def _merge(self, pushes: _Pushes, can_end: bool = False) -> Stacks:
        tops = dict(pushes)
        if len(tops) < len(pushes):
            tops = {top: self.union(belows) for top, belows in _grouped(pushes).items()}
        return self._intern(tops, can_end)

    def _unite(self, sets: frozenset[Stacks]) -> Recursive[Stacks]:
        if sets not in self._unions:
            tops = {}
            for top, belows in _grouped(push for each in sets for push in each.tops.items()).items():
                tops[top] = belows.pop() if len(belows) == 1 else (yield self._unite(frozenset(belows)))
            self.size += 1 + len(sets) // 4
            self._unions[sets] = self._intern(tops, any(each.can_end for each in sets))
        return self._unions[sets]

    def _state(self, stacks: Stacks) -> Stacks:
        """The stacks once every call and return has been made, so that only terminals are on top."""
        states = self._states
        pending = [stacks]
        while pending:
            if (current := pending[-1]) in states:
                pending.pop()
                continue
            exposed = [below for top, below in current.tops.items() if self._reach(top).returns]
            if unknown := [below for below in exposed if below not in states]:
                pending += unknown
                continue
            pushes = self._descend(current)
            can_end = current.can_end
            for below in exposed:
                pushes += states[below].tops.items()
                can_end |= states[below].can_end
            states[current] = self._merge(pushes, can_end)
        return states[stacks]

    def _descend(self, stacks: Stacks) -> _Pushes:
        """The terminals that the tops lead to. Each rule is entered once, for all its callers together."""
        found: _Pushes = []
        callers: dict[Rule, list[Stacks]] = {}
        queue: list[tuple[int, int, Rule]] = []
        ticket = count()
        places: Iterable[tuple[Place, Stacks]] = stacks.tops.items()
        while True:
            for place, below in places:
                reach = self._reach(place)
                found += [(terminal, below) for terminal in reach.terminals]
                for rule, then in reach.calls:
                    if rule not in callers:
                        callers[rule] = []
                        heapq.heappush(queue, (rule.rank, next(ticket), rule))
                    callers[rule].append(below if then is RETURN else self._intern({then: below}, False))
            if not queue:
                return found
            rule = heapq.heappop(queue)[2]
            places = [(rule.entry, self.union(callers.pop(rule)))]

    def _reach(self, place: Place) -> _Reach:
        if (reach := self._reaches.get(place)) is None:
            reach = self._reaches[place] = _explore(place)
            self.size += 1 + (len(reach.terminals) + len(reach.calls)) // 4
        return reach


def _digest(tops: dict[Place, Stacks], can_end: bool) -> int:
    """A number, since keys that are objects would double the memory and the garbage collector's work."""
    return hash(frozenset(tops.items())) + can_end


def _explore(start: Place) -> _Reach:
    reach = _Reach([], [], False)
    seen: set[Place] = set()
    pending = [start]
    while pending:
        if (place := pending.pop()) in seen:
            continue
        seen.add(place)
        if isinstance(place, Terminal):
            reach.terminals.append(place)
        elif isinstance(place, Fork):
            reach.returns |= place is RETURN
            pending += place.options
        elif isinstance(place, RuleCall):
            reach.calls.append((place.rule, place.next))
            if place.rule.nullable:
                pending.append(place.next)
        else:
            reach.calls.append((place.call.rule, place.after_one()))
            if place.min == 0:
                pending.append(place.call.next)
    return reach


def _grouped(pushes: Iterable[tuple[Place, Stacks]]) -> dict[Place, set[Stacks]]:
    groups: dict[Place, set[Stacks]] = {}
    for top, below in pushes:
        groups.setdefault(top, set()).add(below)
    return groups


def _with_counts_joined(tops: dict[Place, Stacks]) -> dict[Place, Stacks]:
    """Makes x{2,4} and x{3,5} into x{2,5}, or an ambiguous item would leave a stack for every count."""
    joined = {top: below for top, below in tops.items() if type(top) is not Count}
    runs: dict[tuple[RuleCall, Stacks], list[Count]] = {}
    for top in sorted((top for top in tops if type(top) is Count), key=lambda top: top.min):
        run = runs.setdefault((top.call, tops[top]), [])
        if run and top.min <= (run[-1].max or inf) + 1:
            run[-1] = Count(top.call, run[-1].min, top.max and run[-1].max and max(top.max, run[-1].max))
        else:
            run.append(top)
    for (_, below), run in runs.items():
        for top in run:
            if joined.setdefault(top, below) is not below:
                return tops
    return joined
