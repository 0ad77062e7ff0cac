"""Follows a grammar's rules from one `Frontier` of a trie to the next, and so for all tokens at once.

Where a rule leads does not depend on its caller. So all the strings of a grammar share that work, and no DFA
states are made, most of which would be used only once.
"""

from __future__ import annotations

from typing import TypeAlias

from peg.gbnf.program import RETURN, Count, Fork, Place, Rule, RuleCall, Terminal
from peg.gbnf.stacks import Stacks
from peg.sampling.frontiers import NOWHERE, Frontier, Frontiers
from peg.sampling.trie import Flags

_MOST_WORK = 24_000
_LEAST_WORK = 1500
"""What one mask may spend, in branches followed and `Frontiers.work`. Each is about a microsecond.

Each path through a rule is taken on its own, so a DFA is quicker where they are very many. A grammar that
runs out once is likely to again, so its allowance is then cut, down to the second figure.
"""

_DEEPEST = 60
_DEEPEST_TAIL_CALL = 4
"""Calls recurse, and so have a limit. Below the second, a call at the end of a rule is a jump instead."""

_MOST_RETURNS = 400
"""Where rules may end without text, every mask would otherwise go down the whole stack."""

_Outcome: TypeAlias = tuple[set[Frontier], Frontier]
"""The frontiers that the rest of a rule reaches, and the one at which it returns."""


class _TooMuchWork(Exception):
    pass


class Walker:
    """Makes the masks of one grammar, in one thread at a time."""

    def __init__(self, frontiers: Frontiers) -> None:
        self.nbytes = 0
        self._frontiers = frontiers
        self._allowance = _MOST_WORK

    def mask(self, stacks: Stacks) -> Flags | None:
        """Flags the tokens that can follow, as `Frontiers.mask` does, or gives up and returns `None`."""
        if (walks := self._frontiers.attachments.get(self)) is None:
            walks = self._frontiers.attachments[self] = _Walks(self._frontiers)
        try:
            return self._frontiers.mask(walks.reached(stacks, self._allowance))
        except _TooMuchWork:
            self._allowance = max(self._allowance // 4, _LEAST_WORK)
            return None
        finally:
            self.nbytes = walks.nbytes


class _Walks:
    """The outcomes that are known so far. They are kept with the frontiers, so that they go when those do."""

    def __init__(self, frontiers: Frontiers) -> None:
        self.nbytes = 0
        self._frontiers = frontiers
        self._stop_at = 0
        self._outcomes: dict[tuple[Frontier, Place], _Outcome] = {}
        self._calls_in_a_row: dict[tuple[Frontier, Rule], tuple[list[set[Frontier]], list[Frontier]]] = {}

    def reached(self, stacks: Stacks, allowance: int) -> set[Frontier]:
        """The frontiers of all the texts that can follow."""
        self._stop_at = self._frontiers.work + allowance
        reached: set[Frontier] = set()
        pending = [(self._frontiers.root, stacks)]
        seen = set(pending)
        for start, stacks in pending:
            if len(pending) > _MOST_RETURNS:
                raise _TooMuchWork
            for top, below in stacks.tops.items():
                passed, returned = self._outcome(start, top, 0)
                reached |= passed
                if returned.has_children and (then := (returned, below)) not in seen:
                    seen.add(then)
                    pending.append(then)
        return reached

    def _outcome(self, start: Frontier, first: Place, depth: int) -> _Outcome:
        """Follows a rule from the place `first` to its end."""
        if (outcome := self._outcomes.get(key := (start, first))) is not None:
            return outcome
        frontiers = self._frontiers
        reached: set[Frontier] = set()
        returned: dict[Frontier, None] = {}
        branches = [key]
        for at, place in branches:
            if frontiers.work + len(branches) > self._stop_at or depth > _DEEPEST:
                raise _TooMuchWork
            while at.has_children:
                if type(place) is Terminal:
                    if (at := at.steps.get(place.edges) or frontiers.step(at, place.edges)) is NOWHERE:
                        break
                    if place.loop:
                        reached.add(at := frontiers.joined(frontiers.levels(at, place.edges)))
                        branches += [(at, option) for option in place.loop.options if option is not place]
                        break
                    reached.add(at)
                    place = place.next
                elif type(place) is Fork:
                    if place is RETURN:
                        returned[at] = None
                    for option in place.options:
                        if type(option) is not Terminal or at.steps.get(option.edges) is not NOWHERE:
                            branches.append((at, option))
                    break
                elif type(place) is RuleCall:
                    if place.next is RETURN and depth > _DEEPEST_TAIL_CALL:
                        place = place.rule.entry
                    else:
                        passed, at = self._outcome(at, place.rule.entry, depth + 1)
                        reached |= passed
                        place = place.next
                elif type(place) is Count:
                    passed, at = self._counted(at, place, depth + 1)
                    reached |= passed
                    place = place.call.next
        self._stop_at -= len(branches)
        self.nbytes += 500 + 64 * len(reached)
        outcome = self._outcomes[key] = reached, frontiers.joined(tuple(returned))
        return outcome

    def _counted(self, start: Frontier, count: Count, depth: int) -> _Outcome:
        """Follows the calls of a count. Counts of the same rule share them, whatever their bounds."""
        joined, rule, stop = self._frontiers.joined, count.call.rule, count.max and count.max + 1
        if type(entry := rule.entry) is Terminal and entry.next is RETURN:
            levels = self._frontiers.levels(start, entry.edges)
            return {joined(levels[1:stop])}, joined(levels[count.min : stop])
        reached, returned = self._calls_in_a_row.setdefault((start, rule), ([set()], [start]))
        while returned[-1].has_children and (not stop or len(returned) < stop):
            passed, end = self._outcome(returned[-1], entry, depth)
            reached.append(passed)
            returned.append(end)
        return set().union(*reached[:stop]), joined(tuple(returned[count.min : stop]))
