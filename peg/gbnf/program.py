"""Compiles rules to a graph of *places*, which are the positions inside a rule that a stack can hold.

`a ::= "x" b?` becomes a `Terminal` for `x`, whose `next` is a `Fork` to a `RuleCall` of `b` or to `RETURN`. A
rule is compiled when it is first entered.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property, lru_cache
from typing import NamedTuple, TypeAlias

from attrs import define

from peg.base.charset import CharSet
from peg.base.expressions import Alt, Chars, Expr, Ref, Repeat, Seq, Text, Token
from peg.gbnf.analysis import Analysis, can_be_empty
from peg.gbnf.simplify import writable


class Rule:
    """A rule, or the item of a count, whose graph begins at `entry`.

    Its `rank` is lower than that of each rule that it can enter without consuming text.
    """

    def __init__(self, lay_out: Callable[[], Place], rank: int, nullable: bool) -> None:
        self._lay_out = lay_out
        self.rank = rank
        self.nullable = nullable

    @cached_property
    def entry(self) -> Place:
        return self._lay_out()


@define(eq=False)
class Terminal:
    """Consumes `token`, or else one character.

    `edges` holds the start of each range and the code just past its end, so `[a-c]` is `(97, 100)`. A code is
    in the class if `bisect(edges, code)` is odd.
    """

    edges: tuple[int, ...]
    token: Token | None
    next: Place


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


class Program:
    """The graph of a grammar, which begins at `start`."""

    def __init__(self, analysis: Analysis) -> None:
        """The rules must be a result of `simplify` or `runnable`."""
        self._bodies, self._nullable = analysis.bodies, analysis.nullable
        self._ranks = {name: rank for rank, name in enumerate(reversed(analysis.entry_order))}
        self._rules: dict[Expr, Rule] = {}
        self.largest_count = 0
        """The largest count in the rules that have been compiled so far."""
        self.start = RuleCall(self._rule(Ref("root")), RETURN)

    def rule_of(self, wanted: Place) -> str:
        """The name of the rule that holds a place. Only rules that have been entered are searched."""
        wanted = wanted.call if isinstance(wanted, Count) else wanted
        named = [(item.name, rule) for item, rule in [*self._rules.items()] if type(item) is Ref]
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

    def _rule(self, item: Expr) -> Rule:
        if (rule := self._rules.get(item)) is None:
            body, rank = (
                (self._bodies[item.name], self._ranks[item.name]) if type(item) is Ref else (item, -1)
            )
            nullable = can_be_empty(item, self._nullable)
            rule = self._rules[item] = Rule(lambda: self._place(body, RETURN), rank, nullable)
        return rule

    def _place(self, expr: Expr, then: Place) -> Place:
        """Compiles an expression that is followed by `then`, and returns the place at which it begins."""
        match expr:
            case Text(text):
                for code in map(ord, reversed(text)):
                    then = Terminal((code, code + 1), None, then)
                return then
            case Chars(chars):
                return Terminal(_edges(chars), None, then)
            case Token():
                return Terminal((), expr, then)
            case Ref():
                return RuleCall(self._rule(expr), then)
            case Seq(items):
                for item in reversed(items):
                    then = self._place(item, then)
                return then
            case Alt(options):
                return Fork([self._place(option, then) for option in options])
            case Repeat(item, 0, 1):
                return Fork([self._place(item, then), then])
            case Repeat(item, 0 | 1 as low, None):
                loop = Fork([then])
                loop.options.append(once := self._place(item, loop))
                return once if low else loop
            case _:
                self.largest_count = max(self.largest_count, expr.min, expr.max or 0)
                return Count(RuleCall(self._rule(expr.item), then), expr.min, expr.max)


@lru_cache(maxsize=1024)
def _edges(chars: CharSet) -> tuple[int, ...]:
    return tuple(edge for low, high in writable(chars) for edge in (low, high + 1))
