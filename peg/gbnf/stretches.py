"""Cuts a grammar at its token terminals, since llguidance cannot have a token inside a regular expression.

The result has *steps*, which hold the tokens, and *texts*, which hold none. llguidance reads a text greedily
and never goes back, so in a step only a token or the end may follow it. Most rules are like that already.
Where text meets text across the border of a rule, as in `"a" x` with `x ::= "b" <[1]> | "c"`, there are two
ways out:

- *Joining* moves the border: `"ab" <[1]> | "ac"`.
- *Spelling* makes each character a text of its own, so that there is nothing to be greedy about. That is too
  slow for prose, and is kept for the lists and nests that joining would multiply.
"""

from collections.abc import Callable, Iterator
from itertools import count
from typing import TypeAlias

from peg.base.expressions import (
    EMPTY,
    NEVER,
    Alt,
    Expr,
    Ref,
    Repeat,
    Rules,
    Seq,
    Text,
    Token,
    alt,
    repeat,
    seq,
)
from peg.gbnf.analysis import outline, shallow
from peg.gbnf.regular import Parts, check_parts, cycles, is_recursive, merged, tails_of
from peg.gbnf.shapes import Shapes, island, slices

_Edges: TypeAlias = dict[Expr, Expr]
"""For each expression that may be left to read, the text that leads there."""


def stretches(rules: Rules) -> tuple[Rules, Rules]:
    """The steps, of which the first is the entry, and the texts."""
    cutter = _Cutter(rules)
    return cutter.steps, cutter.texts


class _Cutter:
    def __init__(self, rules: Rules) -> None:
        self._rules, references = shallow(rules)
        self._shapes = Shapes(self._rules, references)
        self._parts = Parts("$text")
        self._names: dict[tuple[Callable[[Expr], Expr], Expr], Ref] = {}
        self._to_exits: dict[Expr, _Edges] = {}
        self._unfoldings = count()
        self._pending: list[tuple[str, Callable[[Expr], Expr], Expr]] = [("$start", self._cut, Ref("root"))]
        self.steps: Rules = {}
        for name, rewrite, expr in self._pending:
            self.steps[name] = _looped(name, rewrite(expr))
        del self._names, self._pending  # Their methods would keep all this alive until a full collection.
        texts = {name: body for name, body in self._rules.items() if name not in self._shapes.with_tokens}
        self.texts = texts | self._parts.rules

    def _step(self, rewrite: Callable[[Expr], Expr], expr: Expr) -> Ref:
        """A step for an expression. It is rewritten later, from the queue, since it may lead to itself."""
        if not (step := self._names.get((rewrite, expr))):
            step = self._names[rewrite, expr] = Ref(f"$step{len(self._names)}")
            self._pending.append((step.name, rewrite, expr))
            check_parts(len(self._names))
        return step

    def _terminal(self, expr: Expr) -> Expr:
        """A step for one token or text, since each mention takes one of the 65,000 symbols of llguidance."""
        return expr if expr == EMPTY else self._step(self._whole, expr)

    def _whole(self, expr: Expr) -> Expr:
        return expr if isinstance(expr, Token | Text) else self._parts.named(expr)

    def _cut(self, expr: Expr) -> Expr:
        """An expression as part of a step, where no text can stand next to its own."""
        shape = self._shapes.of(expr)
        match expr:
            case _ if isinstance(expr, Token) or not shape.has_token:
                return self._terminal(expr)
            # Free text is joined as a whole, so that its first character is read by its loop too.
            case Ref(name) if not (shape.begins_with_text and name in self._shapes.recursive):
                return self._step(self._cut, self._rules[name])
            case Alt(options):
                return alt(*map(self._cut, options))
            case Repeat(item, least, most) if most == 1 or len(slices(self._shapes.row((item, item)))) > 1:
                return repeat(self._cut(item), least, most)
            case Seq(items) if len(cuts := slices(self._shapes.row(items))) > 1:
                return seq(*(self._cut(seq(*items[piece])) for piece in cuts))
        is_spelled = shape.nests or (shape.is_tangled and not shape.is_open)
        return self._step(self._spelled if is_spelled else self._joined, expr)

    def _spelled(self, expr: Expr) -> Expr:
        """An expression as part of a step, with each character outside its islands as a text of its own."""
        match expr:
            case Text(text):
                return seq(*(self._terminal(Text(char)) for char in text))
            case Ref(name):
                return self._step(self._spelled, self._rules[name])
            case Alt(options):
                return alt(*map(self._spelled, options))
            case Repeat(item, least, most):
                return repeat(self._spelled(item), least, most)
            case Seq(items):
                hidden = island(self._shapes.row(items))
                before = map(self._spelled, items[: hidden.start])
                after = map(self._spelled, items[hidden.stop :])
                return seq(*before, self._cut(seq(*items[hidden])), *after)
        return self._terminal(expr)

    def _joined(self, expr: Expr) -> Expr:
        """An expression as part of a step, with one text for each token that can come first."""
        return alt(*(seq(self._terminal(text), self._cut(exit)) for exit, text in self._exits(expr).items()))

    def _exits(self, expr: Expr) -> _Edges:
        """The text from the start of an expression to each exit.

        What is left to read after some text is a *state*. The states form an automaton, whose *exits* are the
        end and the states that begin with a token.
        """
        edges: dict[Expr, _Edges] = {}
        for state in (pending := [expr]):
            if state in edges or state in self._to_exits:
                continue
            if self._is_exit(state):
                self._to_exits[state] = {state: EMPTY}
            else:
                edges[state] = merged(self._unfolded(state))
                pending += edges[state]
                check_parts(next(self._unfoldings))
        for cycle in cycles(edges):
            leaving = {state: edges[state] for state in cycle}
            if is_recursive(cycle, edges):
                leaving = self._parts.solved(leaving)
            for state, onward in leaving.items():
                texts = merged(
                    (exit, seq(first, more))
                    for to, first in onward.items()
                    for exit, more in self._to_exits[to].items()
                )
                self._to_exits[state] = {exit: self._parts.named(text) for exit, text in texts.items()}
        return self._to_exits[expr]

    def _is_exit(self, state: Expr) -> bool:
        """Whether it is the end, or its first item begins with a token and can be cut off from the rest."""
        row = self._shapes.row(_items(state))
        if row[0].begins_with_text or row[0].can_be_empty:
            return state == EMPTY
        return slices(row)[0] == slice(0, 1)

    def _unfolded(self, state: Expr) -> Iterator[tuple[Expr, Expr]]:
        """The edges that leave a state, found by looking into its first piece or item."""
        items = _items(state)
        row = self._shapes.row(items)
        if not row[0].has_token:
            return self._edges(state, EMPTY)
        if (cut := slices(row)[0].stop) < len(items):  # Whatever follows, this piece is worked out only once.
            exits = self._exits(seq(*items[:cut]))
            return ((seq(exit, *items[cut:]), text) for exit, text in exits.items())
        first, then = items[0], seq(*items[1:])
        if isinstance(first, Ref):
            return self._edges(self._rules[first.name], then)
        if isinstance(first, Repeat) and first.max != 0:
            fewer = repeat(first.item, max(first.min - 1, 0), first.max and first.max - 1)
            return self._edges(alt(seq(first.item, fewer), NEVER if first.min else EMPTY), then)
        return self._edges(first if isinstance(first, Alt) else EMPTY, then)

    def _edges(self, expr: Expr, then: Expr) -> Iterator[tuple[Expr, Expr]]:
        """For each alternative, what is left of it and `then` after its first items without tokens."""
        for option in expr.options if isinstance(expr, Alt) else (expr,):
            items = _items(option)
            at = next((at for at, item in enumerate(items) if self._shapes.of(item).has_token), len(items))
            yield seq(*items[at:], then), seq(*items[:at])


def _items(expr: Expr) -> tuple[Expr, ...]:
    return expr.items if isinstance(expr, Seq) else (expr,)


def _looped(name: str, body: Expr) -> Expr:
    """Makes a loop of a step that ends in itself, which would cost llguidance an item for each round."""
    if name not in outline(body).references:
        return body
    tails = tails_of(body, (name,))
    return seq(repeat(tails.get(name, NEVER)), tails.get(None, NEVER))
