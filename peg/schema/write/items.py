"""The items of an array."""

from attrs import frozen

from peg.base.expressions import NEVER, Expr, alt, optional, repeat, seq
from peg.gbnf.ruleset import RuleSet


@frozen
class Items:
    """An item for each of `places`, then any of `rest`. The rules give at least one."""

    rules: RuleSet
    hint: str
    separator: Expr
    places: list[Expr]
    rest: Expr
    min: int
    max: int | None

    def some(self) -> Expr:
        if self.max == 0:
            return NEVER
        places = self.places or [self.rest]
        tail = self._after(len(places))
        mandatory = max(self.min, 1)
        for place in reversed(places[mandatory:]):
            tail = self.rules.add(f"{self.hint}-rest", optional(seq(self.separator, place, tail)))
        return seq(places[0], *(seq(self.separator, place) for place in places[1:mandatory]), tail)

    def containing(self, match: Expr) -> Expr:
        """For items without `places`. The match stands at each index in turn that the counts tell apart."""
        before = seq(self.rest, self.separator)
        last = max(self.min, 1) - 1 if self.max is None else self.max - 1
        options = [
            seq(repeat(before, n, None if n == last and self.max is None else n), match, self._after(n + 1))
            for n in range(last + 1)
        ]
        return alt(*options)

    def _after(self, count: int) -> Expr:
        room = None if self.max is None else self.max - count
        return repeat(seq(self.separator, self.rest), max(self.min - count, 0), room)
