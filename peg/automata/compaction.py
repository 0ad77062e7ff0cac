"""An automaton as a few nodes joined by expressions: chains become sequences, and runs become counts."""

from collections import defaultdict
from typing import TypeAlias, TypeGuard

from peg.automata.budget import CACHED, STATE_COST, AutomatonBudget, check_states, remembered
from peg.automata.dfa import Dfa
from peg.automata.languages import length_range
from peg.base.expressions import EMPTY, Chars, Expr, Repeat, Seq, alt, children, optional, repeat, seq

START, END = -1, -2

Graph: TypeAlias = dict[int, dict[int, Expr]]
"""For each node, what leads to each target. Paths run from `START` to `END`, which has no entry."""

_LABEL_TERMINALS = 32
"""Merging stops before an expression has more, which keeps rules short and shallow."""

_COUNTED_ENDINGS = 8
"""Engines expand each count into rules, so past so many of them one chain of states is cheaper."""


@remembered(CACHED // 8)
def compact(dfa: Dfa, least: int = 0, most: int | None = None) -> Graph:
    """The strings of `dfa` whose length is in range; no nodes if there are none. Do not change the result."""
    shortest, longest = length_range(dfa)
    if most is not None and longest is not None and longest <= most:
        most = None
    if dfa.is_empty or (most is not None and most < max(least, shortest)):
        return {}
    graph = _with_lengths(dfa, least if least > shortest else 0, most)
    return _Merger(_trimmed(graph)).merged()


def _with_lengths(dfa: Dfa, least: int, most: int | None) -> Graph:
    """A node for each state and length, but a final loop takes what is left of the range as a count."""
    labels = [[(Chars(chars), target) for chars, target in edges] for edges in dfa.edges]
    counted = _countable_loops(dfa, least, most)
    nodes, numbers = [(0, 0)], {(0, 0): 0}
    graph: Graph = {START: {0: EMPTY}}
    budget = AutomatonBudget()
    for number, (state, length) in enumerate(nodes):
        check_states(number)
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
    sources: dict[int, dict[int, None]] = defaultdict(dict)
    for node, row in graph.items():
        for target in row:
            sources[target][node] = None
    return sources


def _trimmed(graph: Graph) -> Graph:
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
    """Removes the nodes that have one way on, where that repeats no more than a character."""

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
        """Lead a node of a run to the run's last, if both have the same ways out. The run can then merge."""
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
        """Bypass a node if that is worth it, and give the nodes that may now be removable."""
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
        row = self._graph[source]
        through = _joined(row[node], onward)
        return _either(row[target], through) if target in row else through


def _items(expr: Expr) -> tuple[Expr, ...]:
    return expr.items if isinstance(expr, Seq) else () if expr == EMPTY else (expr,)


def _counted(expr: Expr) -> Repeat:
    return expr if isinstance(expr, Repeat) else Repeat(expr, 1, 1)


def _joined(first: Expr, second: Expr) -> Expr:
    """The sequence, in which two runs of one thing that meet become one."""
    left, right = _items(first), _items(second)
    if left and right and (a := _counted(left[-1])).item == (b := _counted(right[0])).item:
        most = None if a.max is None or b.max is None else a.max + b.max
        return seq(*left[:-1], repeat(a.item, a.min + b.min, most), *right[1:])
    return seq(first, second)


def _either(first: Expr, second: Expr) -> Expr:
    """The choice, with a common ending written once."""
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
