"""Automata with assertions: anchors, word boundaries and lookarounds.

Each assertion is a `Condition` on the text before and after a place. To remove the conditions, their own DFAs
are run in step with the NFA, as in a product construction.
"""

from typing import TypeAlias

from attrs import frozen

from peg.automata.alphabet import Alphabet
from peg.automata.budget import AutomatonBudget
from peg.automata.dfa import ANYTHING, Dfa
from peg.automata.nfa import FINAL, Nfa
from peg.base.charset import EVERYTHING
from peg.base.expressions import Ref, Token


@frozen
class Condition:
    """Holds at a place if all the text before it is in `before`, and all the text after it in `after`."""

    before: Dfa = ANYTHING
    after: Dfa = ANYTHING


Meanings: TypeAlias = dict[Ref | Token, list[Condition]]
"""For each reference that stands for an assertion, the conditions of which at least one must hold."""


class ConditionalNfa(Nfa):
    """An NFA in which the nodes in `conditions` can be passed only where their condition holds."""

    def __init__(self, meanings: Meanings, budget: AutomatonBudget) -> None:
        super().__init__(budget)
        self._meanings = meanings
        self.conditions: dict[int, Condition] = {}
        self.matched = self.automaton(ANYTHING, FINAL)
        """The node after which any text may follow."""

    def reference(self, expr: Ref | Token, then: int) -> int:
        guards = {self.node(skips=[then]): condition for condition in self._meanings[expr]}
        self.conditions.update(guards)
        return self.node(skips=guards)

    def language(self, entry: int, preceding: str = "") -> Dfa:
        """The texts that are accepted from the node `entry`, given that `preceding` came before them."""
        if not self.conditions:
            return self.determinize(entry, decisive=self.matched)
        return _Unfolding(self).language(entry, preceding)


_Run: TypeAlias = tuple[Dfa, int]
"""The DFA of a condition, and the state that it is in."""


_Thread: TypeAlias = tuple[int, frozenset[_Run], frozenset[_Run]]
"""A node of the NFA, with two sets of runs.

The first set has read all the text so far, and tells which `before` conditions hold. The second is of the
`after` conditions that were passed, which the rest of the text must still satisfy.
"""


class _Unfolding:
    """Builds an NFA without conditions, which has one node for each thread that can be reached."""

    def __init__(self, source: ConditionalNfa) -> None:
        self._source = source
        self._plain = ConditionalNfa({}, source.budget)
        self._nodes: dict[_Thread, int] = {}
        self._pending: list[_Thread] = []
        self._behind = {condition.before for condition in source.conditions.values()} - {ANYTHING}
        automata = self._behind | {condition.after for condition in source.conditions.values()}
        labels = source.labels() + [chars for dfa in automata for chars in dfa.labels()]
        self._alphabet = Alphabet(labels, source.budget)

    def language(self, entry: int, preceding: str) -> Dfa:
        behind = frozenset((dfa, state) for dfa in self._behind if (state := dfa.run(preceding)) is not None)
        start = self._node((entry, behind, frozenset()))
        while self._pending:
            self._connect(self._pending.pop())
        return self._plain.language(start)

    def _node(self, thread: _Thread) -> int:
        node, _, ahead = thread
        if node == self._source.matched and not ahead:
            return self._plain.matched
        if node == FINAL and all(state in dfa.accepting for dfa, state in ahead):
            return FINAL
        if thread not in self._nodes:
            self._nodes[thread] = self._plain.node()
            self._pending.append(thread)
        return self._nodes[thread]

    def _connect(self, thread: _Thread) -> None:
        node, behind, ahead = thread
        if condition := self._source.conditions.get(node):
            if not _holds(condition.before, behind):
                return
            ahead |= _unsettled(condition.after, 0)
        plain = self._nodes[thread]
        self._plain.skips[plain] = [self._node((then, behind, ahead)) for then in self._source.skips[node]]
        for chars, then in self._source.moves[node]:
            for mask, next_behind in self._advance(behind, self._alphabet.masks[chars], may_fail=True):
                for part, next_ahead in self._advance(ahead, mask, may_fail=False):
                    target = self._node((then, next_behind, next_ahead))
                    self._plain.moves[plain].append((self._alphabet.chars(part), target))

    def _advance(
        self, runs: frozenset[_Run], mask: int, *, may_fail: bool
    ) -> list[tuple[int, frozenset[_Run]]]:
        """Splits the characters of `mask` by where they lead the runs. Each part comes with its next runs.

        If a run cannot read a character, `may_fail` drops the run. Otherwise the character is dropped.
        """
        parts: list[tuple[int, frozenset[_Run]]] = [(mask, frozenset())]
        for dfa, state in runs:
            outcomes = [
                (self._alphabet.masks[chars], frozenset({(dfa, then)}) if may_fail else _unsettled(dfa, then))
                for chars, then in dfa.edges[state]
            ]
            if may_fail:
                outcomes.append((~sum(edge for edge, _ in outcomes), frozenset()))
            self._plain.budget.spend(2 + 2 * len(parts) * len(outcomes))
            parts = [
                (part & edge, done | run) for part, done in parts for edge, run in outcomes if part & edge
            ]
        return parts


def _holds(before: Dfa, behind: frozenset[_Run]) -> bool:
    return before == ANYTHING or any(dfa == before and state in dfa.accepting for dfa, state in behind)


def _unsettled(dfa: Dfa, state: int) -> frozenset[_Run]:
    """A set that holds this run, or an empty set if the run accepts whatever follows."""
    settled = state in dfa.accepting and dfa.edges[state] == ((EVERYTHING, state),)
    return frozenset() if settled else frozenset({(dfa, state)})
