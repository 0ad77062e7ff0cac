"""Runs a grammar as a deterministic automaton whose states are built on demand.

A stack holds the places at which the open rules go on. A grammar may be ambiguous, so a state is the set of
all stacks that the input so far can have left. Such a set is a graph-structured stack, as in GLL parsing:
stacks with the same top share it. Sets are interned, so ambiguity adds no work, and equal states are the same
object.
"""

from __future__ import annotations

import heapq
from bisect import bisect
from collections.abc import Callable, Iterable
from itertools import count
from math import inf
from typing import TypeAlias

from attrs import define

from peg.base.recursion import Recursive, reached_from, unwind
from peg.gbnf.program import RETURN, Count, Fork, Place, Program, Rule, RuleCall, Terminal, jump_of


@define(eq=False, repr=False, weakref_slot=False)
class Stacks:
    """A set of stacks, which is never changed once it is made.

    `tops` maps each place that is on top of some stack to the set of stacks below it. `can_end` says whether
    the empty stack is in the set. A state of the automaton is a *closed* set: every top is a `Terminal`.
    """

    tops: dict[Place, Stacks]
    can_end: bool


DEAD = Stacks({}, False)
"""The state after a text that the grammar refuses."""

FINISHED = Stacks({}, True)
"""The state in which the text is whole and nothing can follow."""

_FEW_STACKS = 300
"""Up to this many stacks are followed one by one. Closing them is slower, but is remembered."""

_Pushes: TypeAlias = list[tuple[Place, Stacks]]
"""A set of stacks that is not yet merged: each place, with the stacks on which it is pushed."""


@define
class _Reach:
    """The terminals and calls that a place reaches in its own rule, and whether it reaches the end."""

    terminals: list[Terminal]
    calls: list[tuple[Rule, Place]]
    returns: bool


class Automaton:
    """The transitions between the states of a program.

    Its tables only save work: a state that one automaton made is valid in any other of the same program.
    """

    def __init__(self, program: Program) -> None:
        self.size = 0
        """The number of table entries and tops held, as a measure of memory."""
        self._interned = {_digest(empty.tops, empty.can_end): empty for empty in (DEAD, FINISHED)}
        self._unions: dict[frozenset[Stacks], Stacks] = {}
        self._states: dict[Stacks, Stacks] = {}
        self._pushed: dict[tuple[Place, Stacks], Stacks] = {}
        self._reaches: dict[Place, _Reach] = {}
        self._clamped: dict[tuple[Stacks, int, int], Stacks] = {}
        self._program = program
        self.start = self.closed(self.push(program.start, FINISHED))

    def after_character(self, state: Stacks, code: int) -> Stacks:
        return self.after(state, _taking(code))

    def after_characters(self, stacks: Stacks, codes: Iterable[int]) -> Stacks:
        """The stacks after several characters, which may have any place on top until they are `closed`.

        Each stack is moved on its own, which is far quicker than making states as long as there are few.
        """
        pushes = list(stacks.tops.items())
        for code in codes:
            given = len(pushes)
            moved: _Pushes = []
            for place, below in pushes:
                if type(place) is Terminal:
                    if bisect(place.edges, code) & 1:
                        moved.append((place.next, below))
                elif len(pushes) > _FEW_STACKS:
                    moved = _moved(self._entered(pushes[:given]), _taking(code))
                    break
                elif place is RETURN:
                    pushes += below.tops.items()
                elif type(place) is Fork:
                    for option in place.options:
                        pushes.append((option, below))
                elif type(place) is RuleCall:
                    pushes.append((place.rule.entry, self.push(place.next, below)))
                elif type(place) is Count:
                    pushes.append((place.call.rule.entry, self.push(place.after_one(), below)))
                    if place.min == 0:
                        pushes.append((place.call.next, below))
            if not moved:
                return DEAD
            pushes = moved
        return self._joined(pushes)

    def can_end(self, stacks: Stacks) -> bool:
        """Whether the text may end here. The stacks need not be closed."""
        pending, seen = [stacks], {stacks}
        for each in pending:
            if each.can_end:
                return True
            if len(pending) > _FEW_STACKS:
                return self.closed(stacks).can_end
            for top, below in each.tops.items():
                if type(top) is not Terminal and below not in seen and self._reach(top).returns:
                    seen.add(below)
                    pending.append(below)
        return False

    def after(self, state: Stacks, matches: Callable[[Terminal], int]) -> Stacks:
        """The state after one character or token, which is consumed by each terminal that `matches`."""
        return self._entered(_moved(state, matches))

    def union(self, sets: Iterable[Stacks]) -> Stacks:
        distinct = frozenset(sets)
        return next(iter(distinct)) if len(distinct) == 1 else unwind(self._unite(distinct))

    def within(self, stacks: Stacks, horizon: int, depth: int = 4) -> Stacks:
        """Stacks that allow the same next `horizon` characters, with the large counts near the top clamped.

        The states inside `[a-z]{0,500}` then become one, as long as the limit is out of a token's reach.
        """
        if not depth or not stacks.tops or self._program.largest_count < horizon:
            return stacks
        if (clamped := self._clamped.get(key := (stacks, horizon, depth))) is None:
            pushes = [
                (top.within(horizon) if type(top) is Count else top, self.within(below, horizon, depth - 1))
                for top, below in stacks.tops.items()
            ]
            is_same = pushes == list(stacks.tops.items())
            clamped = self._clamped[key] = stacks if is_same else self._merge(pushes, stacks.can_end)
            self.size += 1
        return clamped

    def _entered(self, pushes: _Pushes) -> Stacks:
        """The state that these stacks lead to."""
        return self.closed(self._joined(pushes))

    def _joined(self, pushes: _Pushes) -> Stacks:
        """The set of these stacks, in which a rule that has ended has returned."""
        if len(pushes) == 1:
            [(place, below)] = pushes
            if rule := jump_of(place):
                place = rule.entry  # All edges to one state of an automaton then give the same stacks.
            return self.push(place, below)
        merged = self._merge([push for push in pushes if push[0] is not RETURN])
        return self.union([merged, *(below for place, below in pushes if place is RETURN)])

    def push(self, place: Place, below: Stacks) -> Stacks:
        """The stacks with a place on top. The end of a rule is not kept, so a tail call takes no room."""
        if place is RETURN:
            return below
        if (stacks := self._pushed.get(key := (place, below))) is None:
            stacks = self._pushed[key] = Stacks({place: below}, False)
            self.size += 2
        return stacks

    def _intern(self, tops: dict[Place, Stacks], can_end: bool) -> Stacks:
        """The one object for this set of stacks."""
        if len(tops) > 1 and Count in map(type, tops):
            tops = _with_counts_joined(tops)
        if len(tops) == 1 and not can_end:
            return self.push(*tops.popitem())
        stacks = self._interned.get(digest := _digest(tops, can_end))
        if stacks is None or stacks.tops != tops or stacks.can_end != can_end:
            stacks = self._interned[digest] = Stacks(tops, can_end)
            self.size += 2 + len(tops) // 4
        return stacks

    def _merge(self, pushes: _Pushes, can_end: bool = False) -> Stacks:
        """The set of these stacks. Those with the same top share it, above the union of what is below."""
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

    def closed(self, stacks: Stacks) -> Stacks:
        """The closure of the stacks: every call and return is made, until only terminals are on top."""
        states = self._states
        pending = [stacks]
        while pending:
            if (current := pending[-1]) in states:
                pending.pop()
                continue
            exposed = self._exposed(current)
            if unknown := [below for below in exposed if below not in states]:
                pending += unknown
                continue
            pushes, _ = self._descend(current)
            can_end = current.can_end
            for below in exposed:
                pushes += states[below].tops.items()
                can_end |= states[below].can_end
            states[current] = self._merge(pushes, can_end)
        return states[stacks]

    def calls(self, stacks: Stacks) -> dict[Rule, Stacks]:
        """The rules that can begin here, each with the stacks that go on once it has ended."""
        exposed = reached_from([stacks], self._exposed)
        return self._descend(self.union(exposed))[1]

    def _exposed(self, stacks: Stacks) -> list[Stacks]:
        """The stacks below those tops whose rule can end without consuming text."""
        return [below for top, below in stacks.tops.items() if self._reach(top).returns]

    def _descend(self, stacks: Stacks) -> tuple[_Pushes, dict[Rule, Stacks]]:
        """The terminals that the tops reach by calls, and the stacks on which each rule was entered.

        Each rule is entered once, for all its callers. Rules are taken by rank, so all the callers of one are
        known before it is entered.
        """
        found: _Pushes = []
        entered: dict[Rule, Stacks] = {}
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
                    callers[rule].append(self.push(then, below))
            if not queue:
                return found, entered
            rule = heapq.heappop(queue)[2]
            entered[rule] = self.union(callers.pop(rule))
            places = [(rule.entry, entered[rule])]

    def _reach(self, place: Place) -> _Reach:
        if (reach := self._reaches.get(place)) is None:
            reach = self._reaches[place] = _explore(place)
            self.size += 1 + (len(reach.terminals) + len(reach.calls)) // 4
        return reach


def _taking(code: int) -> Callable[[Terminal], int]:
    return lambda terminal: bisect(terminal.edges, code) & 1


def _moved(state: Stacks, matches: Callable[[Terminal], int]) -> _Pushes:
    return [(top.next, below) for top, below in state.tops.items() if type(top) is Terminal and matches(top)]


def _digest(tops: dict[Place, Stacks], can_end: bool) -> int:
    """The key for interning. It is a number, since objects would double the garbage collector's work."""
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
    """Joins `x{2,4}` and `x{3,5}` to `x{2,5}`. Otherwise an ambiguous item leaves a stack for every count."""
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
