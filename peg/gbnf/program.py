"""Compiles rules to a graph of *places*, which are the positions inside a rule that a stack can hold.

`a ::= "x" b?` becomes a `Terminal` for `x`, whose `next` is a `Fork` to a `RuleCall` of `b` or to `RETURN`. A
rule is compiled when it is first entered.
"""

from __future__ import annotations

from functools import cached_property, lru_cache
from typing import NamedTuple, TypeAlias, cast

from attrs import define

from peg.base.charset import CharSet
from peg.base.expressions import Alt, Chars, Expr, Ref, Repeat, Seq, Text, Token
from peg.gbnf.analysis import Analysis, can_be_empty
from peg.gbnf.simplify import writable

Edges: TypeAlias = tuple[int, ...]
"""A class of characters, as the start of each range and the code just past its end: `[a-c]` is `(97, 100)`.

A code is in the class if `bisect(edges, code)` is odd.
"""


class Rule:
    """A rule, or the item of a count, whose graph begins at `entry`. That is compiled when it is first read.

    Its `rank` is lower than that of each rule that it can enter without consuming text.
    """

    def __init__(self, program: Program, body: Expr, rank: int, nullable: bool) -> None:
        self._program = program
        self.body = body
        self.rank = rank
        self.nullable = nullable

    @cached_property
    def entry(self) -> Place:
        return self._program.compiled(self)


@define(eq=False)
class Terminal:
    """Consumes `token`, or else one character of the class `edges`."""

    edges: Edges
    token: Token | None
    next: Place
    loop: Fork | None = None
    """The fork that has this terminal as an option, if `next` leads straight back there."""


@define(eq=False)
class Fork:
    """Goes on at any one of its options, without consuming text."""

    options: list[Place]


@define(eq=False)
class RuleCall:
    """Enters a rule, and goes on at `next` when that returns."""

    rule: Rule
    next: Place


class Count(NamedTuple):
    """A call that is still to be made `min` to `max` times. It is a tuple since each step hashes it."""

    call: RuleCall
    min: int
    max: int | None

    def after_one(self) -> Place:
        """The place to go on at after one more call."""
        if self.max == 1:
            return self.call.next
        return Count(self.call, max(self.min - 1, 0), self.max and self.max - 1)

    def within(self, horizon: int) -> Count:
        """A count that behaves like this one for `horizon` calls. All large counts give the same one."""
        return self if (self.max or horizon) < horizon else Count(self.call, min(self.min, horizon), None)


Place: TypeAlias = Terminal | Fork | RuleCall | Count

RETURN = Fork([])
"""The end of every rule."""


def jump_of(place: Place) -> Rule | None:
    """The rule that a place calls, if nothing follows that call."""
    return place.rule if type(place) is RuleCall and place.next is RETURN else None


class Program:
    """The graph of a grammar, which begins at `start`."""

    def __init__(self, analysis: Analysis) -> None:
        """The rules must be a result of `simplify` or `runnable`."""
        self._bodies, self._nullable = analysis.bodies, analysis.nullable
        self._ranks = {name: rank for rank, name in enumerate(reversed(analysis.entry_order))}
        self._rules: dict[str | Expr, Rule] = {}
        self.largest_count = 0
        """The largest count in the rules that have been compiled so far."""
        self.start = RuleCall(self.rule(Ref("root")), RETURN)

    def compiled(self, rule: Rule) -> Place:
        """Lays out a rule's graph, and returns the place at which it begins."""
        if type(entry := self._place(rule.body, RETURN)) is Fork:
            for option in entry.options:
                if type(option) is Terminal and jump_of(option.next) is rule:
                    option.loop = entry
        return entry

    def rule_of(self, wanted: Place) -> str:
        """The name of the rule that holds a place. Only rules that have been entered are searched."""
        wanted = wanted.call if isinstance(wanted, Count) else wanted
        named = [(key, rule) for key, rule in [*self._rules.items()] if type(key) is str]
        for name, rule in named:
            places = [rule.entry] if "entry" in vars(rule) else []
            seen = set(places)
            for place in places:
                if place is wanted:
                    return name
                fresh = set(self._after(place)) - seen
                seen |= fresh
                places += fresh
        return "root"

    def _after(self, place: Place) -> list[Place]:
        """The successors of a place in its own rule, which includes a counted item that has no name."""
        if isinstance(place, Count):
            is_named = place.call.rule.rank >= 0
            return [place.call] if is_named else [place.call, place.call.rule.entry]
        return place.options if isinstance(place, Fork) else [place.next]

    def rule(self, item: Expr) -> Rule:
        """The rule that a reference names, or the one that stands for the item of a count."""
        if (rule := self._rules.get(key := item.name if type(item) is Ref else item)) is None:
            body, rank = (self._bodies[key], self._ranks[key]) if type(key) is str else (item, -1)
            rule = self._rules[key] = Rule(self, body, rank, can_be_empty(item, self._nullable))
        return rule

    def _place(self, expr: Expr, then: Place) -> Place:
        """Compiles an expression that is followed by `then`, and returns the place at which it begins."""
        if type(expr) is Text:
            for code in map(ord, reversed(expr.text)):
                then = Terminal((code, code + 1), None, then)
            return then
        if type(expr) is Ref:
            return RuleCall(self.rule(expr), then)
        if type(expr) is Seq:
            for item in reversed(expr.items):
                then = self._place(item, then)
            return then
        if type(expr) is Alt:
            return Fork([self._place(option, then) for option in expr.options])
        if type(expr) is Chars:
            return Terminal(edges_of(expr.chars), None, then)
        if type(expr) is Repeat:
            return self._repeated(expr, then)
        return Terminal((), cast(Token, expr), then)

    def _repeated(self, expr: Repeat, then: Place) -> Place:
        if (expr.min, expr.max) == (0, 1):
            return Fork([self._place(expr.item, then), then])
        if expr.min > 1 or expr.max is not None:
            self.largest_count = max(self.largest_count, expr.min, expr.max or 0)
            return Count(RuleCall(self.rule(expr.item), then), expr.min, expr.max)
        loop = Fork([then])
        loop.options.append(once := self._place(expr.item, loop))
        if type(once) is Terminal and once.next is loop:
            once.loop = loop
        return once if expr.min else loop


@lru_cache(maxsize=1024)
def edges_of(chars: CharSet) -> Edges:
    """The characters of a set that an engine can generate, as a `Terminal` holds them."""
    return tuple(edge for low, high in writable(chars) for edge in (low, high + 1))
