"""Nondeterministic automata, and the subset construction that makes them deterministic."""

from collections import defaultdict
from collections.abc import Iterable

from peg.automata.alphabet import Alphabet
from peg.automata.budget import STATE_COST, AutomatonBudget
from peg.automata.dfa import Dfa, explore
from peg.base.charset import CharSet
from peg.base.expressions import Alt, Chars, Expr, Ref, Repeat, Seq, Text, Token
from peg.base.recursion import Recursive, unwind
from peg.errors import GrammarError

FINAL = 0
"""The one accepting node."""


class Nfa:
    """An NFA that is built backwards from `FINAL`, by Thompson's construction.

    For each node, `moves` has the edges that read a character, and `skips` the epsilon edges. A method that
    adds nodes takes the node `then` that follows them, and returns the node at which they are entered.
    """

    def __init__(self, budget: AutomatonBudget) -> None:
        self.moves: list[list[tuple[CharSet, int]]] = [[]]
        self.skips: list[list[int]] = [[]]
        self.budget = budget

    def labels(self) -> list[CharSet]:
        return [chars for moves in self.moves for chars, _ in moves]

    def node(self, moves: Iterable[tuple[CharSet, int]] = (), skips: Iterable[int] = ()) -> int:
        self.budget.spend(STATE_COST)
        self.moves.append(list(moves))
        self.skips.append(list(skips))
        return len(self.moves) - 1

    def automaton(self, dfa: Dfa, then: int) -> int:
        entry = len(self.moves)
        for state, edges in enumerate(dfa.edges):
            moves = [(chars, entry + target) for chars, target in edges]
            self.node(moves, [then] if state in dfa.accepting else [])
        return entry

    def expression(self, expr: Expr, then: int) -> int:
        return unwind(self._expression(expr, then))

    def reference(self, expr: Ref | Token, then: int) -> int:
        raise GrammarError(f"{expr} is not part of a regular expression")

    def _expression(self, expr: Expr, then: int) -> Recursive[int]:
        self.budget.spend(1)
        match expr:
            case Chars(chars):
                return self.node([(chars, then)])
            case Text(text):
                for code in map(ord, reversed(text)):
                    then = self.node([(((code, code),), then)])
                return then
            case Seq(items):
                for item in reversed(items):
                    then = yield self._expression(item, then)
                return then
            case Alt(options):
                fork = self.node()
                for option in options:
                    self.skips[fork].append((yield self._expression(option, then)))
                return fork
            case Repeat():
                return (yield from self._repetition(expr, then))
            case _:
                return self.reference(expr, then)

    def _repetition(self, expr: Repeat, then: int) -> Recursive[int]:
        entry, required = then, expr.min
        if expr.max is None:
            loop = self.node(skips=[then])
            body = yield self._expression(expr.item, loop)
            self.skips[loop].append(body)
            entry, required = (body, required - 1) if required else (loop, 0)
        else:
            for _ in range(expr.max - expr.min):
                entry = self.node(skips=[(yield self._expression(expr.item, entry)), then])
        for _ in range(required):
            entry = yield self._expression(expr.item, entry)
        return entry

    def determinize(self, entry: int, *, decisive: int | None = None) -> Dfa:
        """The language that is accepted from the node `entry`.

        Once a text reaches the node `decisive`, its other paths are dropped. That is how a search ends at its
        first match.
        """
        return _Subsets(self, decisive).automaton(entry)


class _Subsets:
    """The subset construction: each state of the DFA is a set of the NFA's nodes."""

    def __init__(self, nfa: Nfa, decisive: int | None) -> None:
        self._alphabet = Alphabet(nfa.labels(), nfa.budget)
        self._moves = [[(self._alphabet.masks[chars], node) for chars, node in moves] for moves in nfa.moves]
        self._skips = nfa.skips
        self._decisive = decisive
        self._closures: dict[frozenset[int], frozenset[int]] = {}
        self._budget = nfa.budget

    def automaton(self, entry: int) -> Dfa:
        start = self._closure(frozenset({entry}))
        return explore(self._alphabet, start, self._successors, lambda nodes: FINAL in nodes, self._budget)

    def _successors(self, nodes: frozenset[int]) -> list[tuple[int, frozenset[int]]]:
        by_mask: dict[int, list[int]] = defaultdict(list)
        for node in nodes:
            for mask, target in self._moves[node]:
                by_mask[mask].append(target)
        self._budget.spend(sum(map(len, by_mask.values())) // 2)
        return [(mask, self._closure(targets)) for mask, targets in self._disjoint(by_mask)]

    def _disjoint(self, by_mask: dict[int, list[int]]) -> list[tuple[int, frozenset[int]]]:
        """Splits masks that overlap, so that each part leads to all the targets that its characters have."""
        parts: list[tuple[int, frozenset[int]]] = []
        covered = 0
        for mask, targets in sorted(by_mask.items()):
            if mask & covered:
                shared = [(part & mask, nodes.union(targets)) for part, nodes in parts if part & mask]
                parts = [(part & ~mask, nodes) for part, nodes in parts if part & ~mask] + shared
                self._budget.spend(len(parts) + sum(len(nodes) for _, nodes in shared) // 4)
            if mask & ~covered:
                parts.append((mask & ~covered, frozenset(targets)))
            covered |= mask
        return parts

    def _closure(self, nodes: frozenset[int]) -> frozenset[int]:
        """The epsilon closure of the nodes, without those that neither read a character nor accept."""
        if nodes not in self._closures:
            reached = self._skip_from(nodes)
            if self._decisive in reached:
                reached = self._skip_from({self._decisive})
            self._closures[nodes] = frozenset([n for n in reached if self._moves[n] or n == FINAL])
        return self._closures[nodes]

    def _skip_from(self, nodes: Iterable[int]) -> set[int]:
        pending = list(nodes)
        reached = set(pending)
        for node in pending:
            for target in self._skips[node]:
                if target not in reached:
                    reached.add(target)
                    pending.append(target)
        self._budget.spend(len(reached) // 2)
        return reached
