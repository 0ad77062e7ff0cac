"""The orders in which the members of an object, or the arguments of a call, may come."""

from functools import cache

from attrs import frozen

from peg import limits
from peg.base.expressions import EMPTY, NEVER, Expr, alt, optional, repeat, seq
from peg.gbnf.ruleset import RuleSet


@frozen
class Member:
    """Nothing follows one that `is_last`, so no repeated key can replace its value."""

    written: Expr
    required: bool = False
    is_last: bool = False


@frozen
class Members:
    """Each of `named` comes at most once, and `other` any number of times. The rules give at least one."""

    rules: RuleSet
    hint: str
    separator: Expr
    named: tuple[Member, ...]
    other: Expr = NEVER
    min: int = 0
    max: int | None = None

    @property
    def required(self) -> int:
        return sum(member.required for member in self.named)

    @property
    def may_be_none(self) -> bool:
        return not self.min and not self.required

    @property
    def needs_counting(self) -> bool:
        can_overflow = self.max is not None and (self.other != NEVER or self.max < len(self.named))
        return can_overflow or self.min > max(self.required, 1)

    def in_order(self) -> Expr:
        """Other members may stand anywhere among the named ones, unless all have to be counted."""
        if self.needs_counting:
            return self._counted()
        if self.other == NEVER:
            return self._subsequence(self.named)
        others = self._others()
        slots = [m if m.is_last else Member(seq(m.written, others), m.required) for m in self.named]
        return self._subsequence((Member(seq(self.other, others)), *slots))

    def in_any_order(self) -> Expr:
        """One rule for each set of named members that is still to come."""
        has_fixed_places = any(m.is_last for m in self.named) or (self.needs_counting and self.other != NEVER)
        if len(self.named) > limits.ANY_ORDER_ARGUMENTS or has_fixed_places:
            return self.in_order()
        written = [member.written for member in self.named]
        others = self._others()

        @cache
        def one_of(left: tuple[int, ...]) -> Expr:
            if self.max is not None and len(written) - len(left) >= self.max:
                return NEVER
            options = [seq(written[n], others, then(tuple(k for k in left if k != n))) for n in left]
            name = f"{self.hint}-of-{''.join(str(n + 1) for n in left)}"
            return self.rules.add(name, alt(*options)) if len(options) > 1 else alt(*options)

        def then(left: tuple[int, ...]) -> Expr:
            more = seq(self.separator, one_of(left))
            too_few = self.min > 1 and len(written) - len(left) < self.min and self.other == NEVER
            return more if too_few or any(self.named[n].required for n in left) else optional(more)

        everything = tuple(range(len(written)))
        return alt(one_of(everything), seq(self.other, others, then(everything)))

    def _others(self) -> Expr:
        if self.other == NEVER:
            return EMPTY
        return self.rules.add(f"{self.hint}-others", repeat(seq(self.separator, self.other)))

    def _subsequence(self, slots: tuple[Member, ...]) -> Expr:
        first = next((index for index, slot in enumerate(slots) if slot.required), None)
        if first is None:
            return self._some_of(slots)
        before = [optional(seq(slot.written, self.separator)) for slot in slots[:first]]
        after = [
            repeat(seq(self.separator, slot.written), int(slot.required), 1) for slot in slots[first + 1 :]
        ]
        return seq(*before, slots[first].written, *after)

    def _some_of(self, slots: tuple[Member, ...]) -> Expr:
        """By halves, which keeps the size linear and the depth, which engines limit, logarithmic."""
        if len(slots) <= 1:
            return slots[0].written if slots else NEVER
        early = self._some_of(slots[: len(slots) // 2])
        late = self.rules.add(f"{self.hint}-rest", self._some_of(slots[len(slots) // 2 :]))
        return alt(seq(early, optional(seq(self.separator, late))), late)

    def _counted(self) -> Expr:
        """From the last named member back: `rests[count]` is what may follow, when so many came before."""
        top = min(len(self.named), max(self.min, 1) if self.max is None else self.max)
        rests = {count: self._counted_others(count) for count in range(top + 1)}
        required = self.required
        for index, member in reversed(list(enumerate(self.named))):
            written = self.rules.add(f"{self.hint}-member", member.written)
            required -= member.required
            later, rests = rests, {}
            for count in range(min(required, top), min(index, top) + 1):
                following = later.get(min(count + 1, top) if self.max is None else count + 1, NEVER)
                taken = seq(self.separator if count else EMPTY, written, following)
                skipped = NEVER if member.required else later.get(count, NEVER)
                rests[count] = self.rules.add(f"{self.hint}-rest", alt(taken, skipped))
        return rests[0]

    def _counted_others(self, count: int) -> Expr:
        if not count:
            return NEVER if self.max == 0 else seq(self.other, self._counted_others(1))
        room = None if self.max is None else self.max - count
        return repeat(seq(self.separator, self.other), max(self.min - count, 0), room)
