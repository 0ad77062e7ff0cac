"""The shortest texts of a grammar's rules, which `sample` and `inclusion` both steer by."""

import heapq
from collections.abc import Iterator
from math import inf

from peg.base.expressions import Alt, Expr, Ref, Repeat, Rules, Seq, Text
from peg.gbnf.analysis import references_of, users_of

_LONGEST = 2.0**40
"""A longer rule counts as this long, since a few rules that double each other would overflow a float."""


class Shortest:
    """Measures expressions over some simplified rules. A token terminal counts as one character."""

    def __init__(self, rules: Rules) -> None:
        self._rules = rules
        self._of_rule: dict[str, float] = {}
        self._of_expression: dict[Expr, float] = {}
        self._measure_rules()

    def length(self, expr: Expr) -> float:
        """The length of the expression's shortest text."""
        if (length := self._of_expression.get(expr)) is None:
            length = self._of_expression[expr] = self._measure(expr)
        return length

    def terminals(self, expr: Expr) -> Iterator[Expr]:
        """The literals, classes and tokens that make up a shortest text, in order."""
        pending = [expr]
        while pending:
            if not self.length(expr := pending.pop()):
                continue
            match expr:
                case Ref(name):
                    pending.append(self._rules[name])
                case Seq(items):
                    pending += reversed(items)
                case Alt(options):
                    pending.append(min(options, key=self.length))
                case Repeat(item, least):
                    pending += [item] * least
                case _:
                    yield expr

    def _measure_rules(self) -> None:
        """Settles the rules one length at a time, the shortest first, as Dijkstra's algorithm does."""
        users = users_of(references_of(self._rules))
        queue = sorted((self._measure(body), name) for name, body in self._rules.items())
        while queue:
            length, touched = queue[0][0], {}
            while queue and queue[0][0] == length:
                if (name := heapq.heappop(queue)[1]) not in self._of_rule:
                    self._of_rule[name] = min(length, _LONGEST)
                    touched.update(dict.fromkeys(users[name]))
            for user in touched.keys() - self._of_rule.keys():
                heapq.heappush(queue, (self._measure(self._rules[user]), user))

    def _measure(self, expr: Expr) -> float:
        """The length of an expression's shortest text, by the rules that are settled so far."""
        match expr:
            case Text(text):
                return float(len(text))
            case Ref(name):
                return self._of_rule.get(name, inf)
            case Seq(items):
                return sum(map(self._measure, items), 0.0)
            case Alt(options):
                return min(map(self._measure, options), default=inf)
            case Repeat(item, least):
                return least and least * self._measure(item)
        return 1.0
