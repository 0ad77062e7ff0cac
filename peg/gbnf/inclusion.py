"""Finds a shortest text that one grammar, the *writer*, takes and another, the *judge*, refuses.

The search is A*. A node pairs what the writer has still to write with the judge's state after what was
written, and its estimate is the shortest way for the writer to finish. When no node is left, there is no such
text.

Recursion makes the nodes endless, and counts multiply them. So where both grammars are about to call a rule,
a search of the same kind finds how far the judge's rule *covers* the writer's: the length below which it
takes all its texts. Both calls are then skipped, and the writer's is entered only for the sake of longer
texts, if there are any. While such a search is open, its pair of rules is assumed to be covered entirely.
That makes the proof for a recursive rule an induction on the depth of its calls.

A skip forgets any other way in which the judge could read the same text. That only makes the judge stricter,
so a proof holds and no shorter text is missed. A text that is found is checked, though. If the judge does
take it, the skip that was to blame is barred, and the search begins again.
"""

from __future__ import annotations

import heapq
from collections.abc import Iterator
from itertools import chain, count
from math import inf
from typing import NamedTuple

from attrs import Factory, define

from peg import limits
from peg.base.expressions import EMPTY, Alt, Chars, Expr, Ref, Repeat, Rules, Seq, Text, Token, repeat
from peg.base.recursion import Recursive, reached_from, unwind
from peg.gbnf.analysis import references_of, users_of
from peg.gbnf.judge import Judge
from peg.gbnf.shortest import Shortest
from peg.gbnf.stacks import DEAD, Stacks
from peg.gbnf.symbols import Symbols

_FIRST_ALLOWANCE = 10_000
"""The nodes that a search may visit in the first round."""


class Outcome(NamedTuple):
    """Both fields are `None` if the judge is proved to take all the writer's texts."""

    text: list[int] | None = None
    """A shortest text that the judge refuses."""
    searched: int | None = None
    """If the steps ran out first, the length below which there is no such text."""


@define(eq=False)
class _Todo:
    """What the writer has still to write: `first`, which is no sequence, and then `rest`."""

    first: Expr
    shortest: float
    may_skip: bool
    """Whether `first` is a call that is worth finding a cover for."""
    rest: _Todo = Factory(lambda self: self, takes_self=True)


_DONE = _Todo(EMPTY, 0.0, False)


class _Skip(NamedTuple):
    """A call of the writer's, and the judge's rule that covers it."""

    call: Ref
    cover: str


class _Node(NamedTuple):
    todo: _Todo
    state: Stacks
    length: float = 0.0
    parent: _Node | None = None
    move: list[int] | _Skip | None = None
    """What led here from the parent: some symbols, or a skip."""


@define
class _Search:
    """The search for a text of the writer's `rule` that the judge's `cover` refuses."""

    rule: str
    cover: str
    allowance: int
    """The nodes that it may still visit."""
    barred: set[_Skip] = Factory(set)
    searched: float = 0.0
    """No such text is shorter than this. It is infinite once there is proved to be none."""
    found: _Node | None = None


class _OutOfSteps(Exception):
    pass


class Inclusion:
    """One direction of a comparison. Both grammars must be simplified and portable."""

    def __init__(self, writer: Rules, judge: Rules, symbols: Symbols) -> None:
        self._rules = writer
        self._shortest = Shortest(writer)
        self._judge = Judge(judge, symbols)
        self._symbols = symbols
        self._todos: dict[tuple[Expr, bool, _Todo], _Todo] = {}
        self._covered = {(name, name): inf for name in _same_in_both(writer, judge)}
        """How far each pair of rules is covered, in the order in which they were asked about."""
        self._reused: set[tuple[str, str]] = set()
        """The pairs whose answer was looked up again. For an open search, that answer was an assumption."""
        self._allowance = _FIRST_ALLOWANCE
        self._cut_short = 0
        """The searches of this round that have used up their allowance."""
        self._steps = 0

    def outcome(self) -> Outcome:
        """Searches in rounds, each of which allows every search more nodes.

        A question about two rules may have no end although the whole has a short answer. The allowance keeps
        such a question from using up all the steps. Those that depend on it have no end either, so each one
        that is cut short leaves less for the next.
        """
        search = _Search("root", "root", 0, searched=self._covered.get(("root", "root"), 0.0))
        try:
            while not search.found and search.searched < inf:
                self._covered = {pair: length for pair, length in self._covered.items() if length == inf}
                search.allowance, self._cut_short = self._allowance, 0
                unwind(self._run(search))
                self._allowance *= 4
            return Outcome(search.found and [*self._text(search.found)])
        except _OutOfSteps:
            return Outcome(searched=int(search.searched))

    def _run(self, search: _Search) -> Recursive[None]:
        """Searches until a text is found, none is left, or the allowance is used up."""
        while end := (yield self._first_refusal(search)):
            if not self._judge.accepts(self._judge.start(search.cover), self._text(end)):
                search.found = end
                return
            # The skip to blame is the last one before which the judge could still take the rest.
            for parent, move in _moves_back(end):
                if type(move) is _Skip and self._judge.accepts(parent.state, self._text(end, since=parent)):
                    search.barred.add(move)
                    break

    def _first_refusal(self, search: _Search) -> Recursive[_Node | None]:
        """The node at which the judge first seems to refuse."""
        start = _Node(self._push(self._rules[search.rule], _DONE), self._judge.start(search.cover))
        queue = [(start.todo.shortest, 0.0, 0, start)]
        lengths: dict[tuple[_Todo, Stacks], float] = {}
        tickets = count(1)
        while queue and search.allowance:
            estimate, _, _, node = heapq.heappop(queue)
            search.searched = max(search.searched, estimate)
            closed = self._judge.closed(node.state)
            if closed is DEAD or (node.todo is _DONE and not closed.can_end):
                return node
            if node.todo is _DONE or lengths.get((node.todo, closed), inf) <= node.length:
                continue
            lengths[node.todo, closed] = node.length
            search.allowance -= 1
            children: list[tuple[float, _Node]] = []
            covered, skipped = (
                (yield self._best_skip(node, search.barred)) if node.todo.may_skip else (0, None)
            )
            if skipped:
                children.append((estimate, skipped))
            if covered < inf:
                uncovered = max(estimate, node.length + covered + node.todo.rest.shortest)
                children += [(uncovered, child) for child in self._children(node)]
            self._spend(len(children))
            for least, child in children:
                # Of equal estimates the longest text comes first, which leads straight to an end.
                entry = max(least, child.length + child.todo.shortest), -child.length, next(tickets), child
                heapq.heappush(queue, entry)
        if not queue:
            search.searched = inf
        return None

    def _children(self, node: _Node) -> Iterator[_Node]:
        """The nodes that one move of the writer leads to."""
        first, rest = node.todo.first, node.todo.rest
        todos: list[_Todo] = []
        texts: list[list[int]] = []
        match first:
            case Ref(name):
                todos = [self._push(self._rules[name], rest)]
            case Alt(options):
                todos = [self._push(option, rest) for option in options]
            case Repeat(item, least, most):
                further = self._push(repeat(item, max(least - 1, 0), most and most - 1), rest)
                todos = [self._push(item, further)] if least else [rest, self._push(item, further)]
            case Text():
                texts = [self._symbols.of(first)]
            case Chars() | Token():
                texts = [[symbol] for symbol in self._judge.examples(node.state, first)]
        for todo in todos:
            yield node._replace(todo=todo)
        for text in texts:
            yield _Node(rest, self._judge.after(node.state, text), node.length + len(text), node, text)

    def _push(self, expr: Expr, rest: _Todo, may_skip: bool = True) -> _Todo:
        """The one object for this expression followed by `rest`."""
        if type(expr) is Seq:
            self._spend(len(expr.items))
            # A last call right after characters is the edge of an automaton. Asking about each of its states
            # would go through the whole automaton once for each.
            rest = self._push(expr.items[-1], rest, may_skip=type(expr.items[-2]) not in (Text, Chars))
            for item in expr.items[-2::-1]:
                rest = self._push(item, rest)
            return rest
        if expr == EMPTY:
            return rest
        may_skip = may_skip and type(expr) is Ref
        if (todo := self._todos.get(key := (expr, may_skip, rest))) is None:
            todo = self._todos[key] = _Todo(expr, self._shortest.length(expr) + rest.shortest, may_skip, rest)
        return todo

    def _best_skip(self, node: _Node, barred: set[_Skip]) -> Recursive[tuple[float, _Node | None]]:
        """How far the best of the judge's calls covers the writer's, and the node after both."""
        call, rest = node.todo.first, node.todo.rest
        assert type(call) is Ref
        calls = self._judge.calls(node.state)
        best = shortest = self._shortest.length(call)
        skipped = None
        for cover in chain([call.name] if call.name in calls else [], calls):
            self._spend(1)
            skip = _Skip(call, cover)
            if skip not in barred and (covered := (yield self._coverage(call.name, cover))) > best:
                best, skipped = covered, _Node(rest, calls[cover], node.length + shortest, node, skip)
                if best == inf:
                    break
        return best, skipped

    def _coverage(self, rule: str, cover: str) -> Recursive[float]:
        """The length below which the judge's `cover` takes every text of the writer's `rule`."""
        if (pair := (rule, cover)) in self._covered:
            self._reused.add(pair)
            return self._covered[pair]
        self._covered[pair] = inf
        self._reused.discard(pair)
        yield self._run(search := _Search(rule, cover, self._allowance // (1 + self._cut_short)))
        self._cut_short += not search.allowance
        if search.searched < inf and pair in self._reused:  # What was found since may rest on the assumption.
            while next(reversed(self._covered)) != pair:
                self._covered.popitem()
        self._covered[pair] = search.searched
        return search.searched

    def _text(self, end: _Node, since: _Node | None = None) -> Iterator[int]:
        """The shortest text that leads through a node, from the start or from one of its ancestors."""
        parts: list[list[int] | Expr] = []
        for parent, move in _moves_back(end):
            parts.append(move.call if isinstance(move, _Skip) else move)
            if parent is since:
                break
        parts.reverse()
        todo = end.todo
        while todo is not _DONE:
            parts.append(todo.first)
            todo = todo.rest
        self._spend(len(parts))
        for part in parts:
            for text in (
                [part] if isinstance(part, list) else map(self._symbols.of, self._shortest.terminals(part))
            ):
                self._spend(len(text))
                yield from text

    def _spend(self, steps: int) -> None:
        self._steps += steps
        if self._steps + self._judge.steps > limits.DIFF_STEPS:
            raise _OutOfSteps


def _moves_back(node: _Node) -> Iterator[tuple[_Node, list[int] | _Skip]]:
    """The moves that led to a node, the last first, each with the node from which it was made."""
    while node.parent and node.move:
        yield node.parent, node.move
        node = node.parent


def _same_in_both(writer: Rules, judge: Rules) -> list[str]:
    """The rules that both grammars write alike, with all that they use. Most are, after a small change."""
    changed = [name for name, body in writer.items() if judge.get(name) != body]
    affected = reached_from(changed, users_of(references_of(writer)).__getitem__)
    return [name for name in writer if name not in affected]
