"""Shrinks a DFA to a few nodes that are joined by regular expressions, so that it needs few grammar rules.

This is state elimination, stopped before the expressions grow large. A chain of states becomes a sequence,
and a run of equal edges becomes a count: the five states of `[0-9]{4}` become one edge with that label.
"""

from collections import defaultdict
from typing import TypeAlias, TypeGuard

from peg.automata.budget import CACHED, STATE_COST, AutomatonBudget, check_states, remembered
from peg.automata.dfa import Dfa
from peg.automata.languages import length_range
from peg.base.expressions import EMPTY, Chars, Expr, Repeat, Seq, alt, children, optional, repeat, seq
from peg.errors import LimitError

START, END = -1, -2

Graph: TypeAlias = dict[int, dict[int, Expr]]
"""For each node, the label of its edge to each target. Paths run from `START` to `END`, which is no key."""


_LABEL_TERMINALS = 32
"""The most character classes in one label. Stopping there keeps rules short and shallow."""


_COUNTED_ENDINGS = 8
"""The most final loops that become counts. Engines expand each count, so more are cheaper as states."""


@remembered(CACHED // 8)
def compact(dfa: Dfa, least: int, most: int | None, most_added: int) -> Graph:
    """The graph for the strings of `dfa` that have `least` to `most` characters. It is empty if none has.

    Counting may add up to `most_added` states. The result is cached, so do not change it.
    """
    shortest, longest = length_range(dfa)
    if most is not None and longest is not None and longest <= most:
        most = None
    if dfa.is_empty or (most is not None and most < max(least, shortest)):
        return {}
    graph = _with_lengths(dfa, least if least > shortest else 0, most, most_added)
    return _Merger(_trimmed(graph)).merged()


def _with_lengths(dfa: Dfa, least: int, most: int | None, most_added: int) -> Graph:
    """A graph with a node for each pair of a state and the length read so far.

    A final state that only loops is not unrolled: what is left of the range becomes its count.
    """
    labels = [[(Chars(chars), target) for chars, target in edges] for edges in dfa.edges]
    counted = _countable_loops(dfa, least, most)
    nodes, numbers = [(0, 0)], {(0, 0): 0}
    graph: Graph = {START: {0: EMPTY}}
    budget = AutomatonBudget()
    for number, (state, length) in enumerate(nodes):
        check_states(number)
        if number > len(dfa.edges) + most_added:
            raise LimitError(f"counting the length adds more than {most_added:,} states to an automaton")
        budget.spend(STATE_COST * len(labels[state]))
        row = graph[number] = {}
        if state in counted:
            row[END] = repeat(labels[state][0][0], max(0, least - length), most and most - length)
            continue
        if state in dfa.accepting and length >= least:
            row[END] = EMPTY
        for label, target in labels[state] if length != most else ():
            node = (target, min(length + 1, most or least))
            if numbers.setdefault(node, len(nodes)) == len(nodes):
                nodes.append(node)
            row[numbers[node]] = label
    return graph


def _countable_loops(dfa: Dfa, least: int, most: int | None) -> set[int]:
    """The states that do nothing but loop, unless they are entered at too many lengths."""
    loops = {state for state, edges in enumerate(dfa.edges) if [target for _, target in edges] == [state]}
    states, entries = {0}, 0
    for _ in range(min(most or least, len(dfa.edges) + _COUNTED_ENDINGS + 1)):
        entries += len(states & loops)
        states = {target for state in states - loops for _, target in dfa.edges[state]}
        if entries > _COUNTED_ENDINGS:
            return set()
        if not states or not loops:
            break
    return loops


def _sources(graph: Graph) -> dict[int, dict[int, None]]:
    """For each node, the nodes that have an edge to it, as an ordered set."""
    sources: dict[int, dict[int, None]] = defaultdict(dict)
    for node, row in graph.items():
        for target in row:
            sources[target][node] = None
    return sources


def _trimmed(graph: Graph) -> Graph:
    """The graph without the nodes that cannot reach `END`."""
    sources, pending, live = _sources(graph), [END], {END}
    for node in pending:
        pending.extend(source for source in sources[node] if source not in live)
        live.update(sources[node])
    return {
        node: {target: label for target, label in row.items() if target in live}
        for node, row in graph.items()
        if node in live
    }


class _Merger:
    """Eliminates each node that has only one successor, unless that would copy more than one class."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._sources = _sources(graph)

    def merged(self) -> Graph:
        pending = list(self._graph)
        while pending:
            if (node := pending.pop()) != START and node in self._graph:
                pending.extend(self._share_exits(node) or self._remove(node))
        return self._graph

    def _share_exits(self, node: int) -> list[int]:
        """Leads a node to the exits of a later one, if it has the same exits. Returns the nodes to try again.

        In `a{0,3}(b|c)`, each state has its own edges for `b` and `c`. If only the last keeps them, the
        others have one successor each and can be eliminated.
        """
        row = self._graph[node]
        if not 2 < len(row) <= _LABEL_TERMINALS or node in row:
            return []
        for following in (target for target in row if target != END):
            onward = self._graph[following]
            last = next(iter(onward)) if len(onward) == 1 else following
            exits = self._graph.get(last, {})
            if len(exits) == len(row) - 1 and row == {**exits, following: row[following]}:
                for target in exits:
                    del row[target], self._sources[target][node]
                row[last] = _or_nothing(row[last]) if last == following else EMPTY
                self._sources[last][node] = None
                return [*self._sources[node], node, *exits, following]
        return []

    def _remove(self, node: int) -> list[int]:
        """Bypasses a node if that is worth it, and returns the nodes that may now be removable."""
        row = self._graph[node]
        if len(row) - (node in row) != 1:
            return []
        [target] = (target for target in row if target != node)
        sources = [source for source in self._sources[node] if source != node]
        onward = _joined(repeat(row[node]), row[target]) if node in row else row[target]
        if len(sources) > 1 and not (onward == EMPTY or isinstance(onward, Chars)):
            return []
        labels = [self._bypass(source, node, onward, target) for source in sources]
        if any(_terminals(label) > _LABEL_TERMINALS for label in labels):
            return []
        del self._graph[node], self._sources[target][node]
        for source, label in zip(sources, labels, strict=True):
            del self._graph[source][node]
            self._graph[source][target] = label
            self._sources[target][source] = None
        return [*sources, target]

    def _bypass(self, source: int, node: int, onward: Expr, target: int) -> Expr:
        """The label from `source` to `target` once it includes the way through `node`."""
        row = self._graph[source]
        through = _joined(row[node], onward)
        return _either(row[target], through) if target in row else through


def _items(expr: Expr) -> tuple[Expr, ...]:
    return expr.items if isinstance(expr, Seq) else () if expr == EMPTY else (expr,)


def _counted(expr: Expr) -> Repeat:
    return expr if isinstance(expr, Repeat) else Repeat(expr, 1, 1)


def _joined(first: Expr, second: Expr) -> Expr:
    """The two in sequence. Repetitions of one item that meet are added up: `a{2}` and `a?` give `a{2,3}`."""
    left, right = _items(first), _items(second)
    if left and right and (a := _counted(left[-1])).item == (b := _counted(right[0])).item:
        most = None if a.max is None or b.max is None else a.max + b.max
        return seq(*left[:-1], repeat(a.item, a.min + b.min, most), *right[1:])
    return seq(first, second)


def _either(first: Expr, second: Expr) -> Expr:
    """The choice of the two, with a common ending written once: `ac` and `bc` give `(a|b)c`."""
    shorter, longer = sorted([_items(first), _items(second)], key=len)
    ending: Expr = EMPTY
    while shorter and shorter[-1] == longer[-1]:
        ending, shorter, longer = seq(shorter[-1], ending), shorter[:-1], longer[:-1]
    if not shorter:
        return _joined(_or_nothing(seq(*longer)), ending)
    options = [seq(*shorter), seq(*longer)]
    present = [option.item if _is_optional(option) else option for option in options]
    return seq(alt(*present) if present == options else optional(alt(*present)), ending)


def _is_optional(expr: Expr) -> TypeGuard[Repeat]:
    return isinstance(expr, Repeat) and (expr.min, expr.max) == (0, 1)


def _or_nothing(expr: Expr) -> Expr:
    return repeat(expr.item, 0, expr.max) if isinstance(expr, Repeat) and expr.min <= 1 else optional(expr)


def _terminals(expr: Expr) -> int:
    return 1 if isinstance(expr, Chars) else sum(map(_terminals, children(expr)))
