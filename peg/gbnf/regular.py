"""Removes recursion from rules, so that llguidance can take them as regular expressions.

Tail recursion becomes a loop, which is exact. Any other recursion is written out to a fixed depth.
"""

from collections.abc import Container, Iterator, Mapping, Sequence
from typing import TypeAlias

from peg import limits
from peg.base.expressions import (
    EMPTY,
    NEVER,
    Alt,
    Chars,
    Expr,
    Ref,
    Repeat,
    Rules,
    Seq,
    alt,
    repeat,
    seq,
)
from peg.errors import LimitError
from peg.gbnf.analysis import callees_first, shallow, users_of
from peg.gbnf.simplify import substitute

Tails: TypeAlias = dict[str | None, Expr]
"""A rule's body, split by the rule in which each alternative ends.

`"a" x | "b" y | "c"` is `{"x": "a", "y": "b", None: "c"}`.
"""


class Parts:
    """Gives names to expressions, so that one can be used many times without being copied."""

    def __init__(self, prefix: str) -> None:
        self.rules: Rules = {}
        self._prefix = prefix
        self._names: dict[Expr, Ref] = {}

    def named(self, expr: Expr) -> Expr:
        if expr in (NEVER, EMPTY) or isinstance(expr, Ref):
            return expr
        if expr not in self._names:
            if len(self.rules) >= limits.LLGUIDANCE_PARTS:
                raise LimitError(
                    f"for llguidance, the grammar needs more than {limits.LLGUIDANCE_PARTS:,} parts"
                )
            self._names[expr] = Ref(f"{self._prefix}{len(self.rules)}")
            self.rules[self._names[expr].name] = expr
        return self._names[expr]


def without_tail_recursion(rules: Rules) -> Rules:
    """Equivalent rules in which those that end in each other, as an automaton's states do, are loops."""
    parts = Parts("_")  # These names begin as none of the given rules can.
    ends_in = {name: [end for end in tails_of(body, rules) if end] for name, body in rules.items()}
    solved: Rules = {}
    for cycle in cycles(ends_in):
        members = set(cycle)
        solved |= _solved({name: tails_of(rules[name], members) for name in cycle}, parts)
    return solved | parts.rules


def tails_of(expr: Expr, rules: Container[str]) -> Tails:
    """Splits an expression by which of `rules` it ends in."""
    match expr:
        case Ref(name) if name in rules:
            return {name: EMPTY}
        case Seq((*first, last)):
            return {end: seq(*first, before) for end, before in tails_of(last, rules).items()}
        case Repeat(item, 0, 1):
            return tails_of(Alt((item, EMPTY)), rules)
        case Alt(options):
            merged: Tails = {}
            for option in options:
                for end, before in tails_of(option, rules).items():
                    merged[end] = alt(merged.get(end, NEVER), before)
            return merged
    return {None: expr}


def cycles(references: Mapping[str, Sequence[str]]) -> Iterator[list[str]]:
    """The strongly connected components, by Kosaraju's algorithm. Each begins with its entry rule."""
    order = callees_first(references, references)[::-1]
    users, unplaced = users_of(references), {name: place for place, name in enumerate(order)}
    for first in order:
        cycle, pending = [], [first]
        while pending:
            if (name := pending.pop()) in unplaced:
                cycle.append((unplaced.pop(name), name))
                pending += users[name]
        if cycle:
            yield [name for _, name in sorted(cycle)]


def _solved(equations: dict[str, Tails], parts: Parts) -> Rules:
    """Eliminates the rules from the last to the first, by Arden's rule: `x ::= a x | b` is `a* b`."""
    solved: Rules = {}
    while equations:
        name, tails = equations.popitem()
        loop = repeat(tails.pop(name, NEVER))
        tails = {end: parts.named(seq(loop, before)) for end, before in tails.items()}
        solved[name] = alt(*(seq(before, Ref(end) if end else EMPTY) for end, before in tails.items()))
        for other in equations.values():
            if name in other:
                way_in = parts.named(other.pop(name))
                for end, before in tails.items():
                    other[end] = parts.named(alt(other.get(end, NEVER), seq(way_in, before)))
    return solved


def unrolled(rules: Rules, roots: list[str], parts: Parts) -> list[Expr]:
    """An expression without recursion for each root. Each round of substitution allows one more level."""
    rules, references = shallow(rules)
    order = callees_first(roots, references)
    known: Rules = {}

    def so_far(leaf: Expr) -> Expr:
        if isinstance(leaf, Chars):  # The engine compiles a class each time it is written, so it is named.
            return parts.named(leaf)
        return known.get(leaf.name, NEVER) if isinstance(leaf, Ref) else leaf

    for _ in range(limits.LLGUIDANCE_NESTING + 1):
        before = dict(known)
        for name in order:
            known[name] = parts.named(substitute(rules[name], so_far))
        if known == before:
            break
    return [known[root] for root in roots]
