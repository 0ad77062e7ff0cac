"""Writes the orders in which the members of an object, or the arguments of a call, may come."""

from collections.abc import Sequence
from functools import cache
from itertools import combinations

from attrs import evolve, frozen

from peg import limits
from peg.base.expressions import EMPTY, NEVER, Expr, alt, optional, repeat, seq
from peg.gbnf.ruleset import RuleSet


@frozen
class Member:
    """One member, as the expression for its key and value.

    Nothing may follow one that `is_last`, so that no repeated key can replace its value.
    """

    written: Expr
    required: bool = False
    is_last: bool = False
    key: str = ""


@frozen
class Members:
    """The members of an object, of which there are `min` to `max` in all.

    Each of `named` comes at most once. `other` is a member with an undeclared key, and may come up to `run`
    times in a row. The expressions that the methods return hold at least one member. The caller makes them
    optional if the object `may_be_none`.
    """

    rules: RuleSet
    hint: str
    separator: Expr
    named: tuple[Member, ...]
    other: Expr = NEVER
    min: int = 0
    max: int | None = None
    run: int = limits.UNDECLARED_MEMBERS

    @property
    def required(self) -> int:
        return sum(member.required for member in self.named)

    @property
    def may_be_none(self) -> bool:
        return not self.min and not self.required

    @property
    def needs_counting(self) -> bool:
        """Whether `min` or `max` rules out anything that would be written without them."""
        can_overflow = self.max is not None and (self.other != NEVER or self.max < len(self.named))
        return can_overflow or self.min > max(self.required, 1)

    def in_order(self) -> Expr:
        """The named members in their order. Others may stand anywhere, or last if all must be counted."""
        if self.needs_counting:
            return self._counted()
        if self.other == NEVER:
            return self._subsequence(self.named)
        others = self._others()
        slots = [m if m.is_last else Member(seq(m.written, others), m.required) for m in self.named]
        return self._subsequence((Member(seq(self.other, others)), *slots))

    @property
    def can_come_in_any_order(self) -> bool:
        """False for many keys that must be counted, because in any order they could be repeated."""
        return len(self.named) <= limits.ANY_ORDER_KEYS or not self.needs_counting

    def in_any_order(self, listed: Sequence[str], tracked: int) -> Expr:
        """The members in any order, as far as a grammar of modest size can say that.

        To remember which of n keys were written takes 2**n rules, so at most `tracked` keys are remembered.
        With more keys, the optional ones may repeat. With more required keys, those come in one of four
        orders: as they are declared, as they are `listed` in `required`, or sorted with or without regard to
        case, as templates do.
        """
        named = [
            Member(self.rules.add(f"{member.key}-member", member.written), member.required, key=member.key)
            for member in self.named
            if not member.is_last
        ]
        if last := [member.written for member in self.named if member.is_last]:
            before = evolve(self, named=tuple(named))
            some = seq(before.in_any_order(listed, tracked), self.separator)
            return seq(optional(some) if before.may_be_none else some, *last)
        if len(named) <= tracked:
            return evolve(self, named=tuple(named))._by_subsets()
        required = tuple(member for member in named if member.required)
        repeatable = [member.written for member in named if not member.required]
        other = self.rules.add(f"{self.hint}-optional", alt(*repeatable, self.other))
        run = len(repeatable) + (0 if self.other == NEVER else self.run)
        rest = evolve(self, named=required, other=other, max=None, run=run)
        if len(required) <= tracked:
            return rest._by_subsets()
        places = {key: place for place, key in enumerate(listed)}
        keys = [member.key for member in required]
        orders = (
            keys,
            sorted(keys, key=lambda key: places.get(key, 0)),
            sorted(keys),
            sorted(keys, key=str.lower),
        )
        by_key = dict(zip(keys, required, strict=True))
        return alt(*(evolve(rest, named=tuple(by_key[key] for key in order)).in_order() for order in orders))

    def _by_subsets(self) -> Expr:
        """Every order without repeats, with one rule for each set of named members that may still come."""
        counts_others = self.needs_counting and self.other != NEVER
        others = EMPTY if counts_others else self._others()
        as_first = [seq(member.written, others) for member in self.named]
        as_later = [
            self.rules.add(f"then-{member.key}", seq(self.separator, first))
            for member, first in zip(self.named, as_first, strict=True)
        ]

        count, is_counted = len(self.named), self.needs_counting
        most = count if self.max is None else self.max
        required = {place for place, member in enumerate(self.named) if member.required}
        after: dict[tuple[int, ...], Expr] = {}

        def onward(written: list[Expr], left: tuple[int, ...]) -> Expr:
            """Any member whose index is in `left` and then the rest, or else the end of the object."""
            if not required.isdisjoint(left):
                ending: Expr = NEVER
            elif is_counted:
                ending = self._counted_others(count - len(left))
            else:
                ending = EMPTY if written is as_later else NEVER
            if count - len(left) >= most:
                return ending
            return alt(
                *[seq(written[n], after[left[:at] + left[at + 1 :]]) for at, n in enumerate(left)], ending
            )

        everything = tuple(range(count))
        other_may_begin = not counts_others and self.other != NEVER
        for size in range(max(count - most, 0), count + other_may_begin):
            for left in combinations(everything, size):
                body = onward(as_later, left)
                after[left] = self.rules.add(f"{self.hint}-{_numbered(left)}", body) if left else body
        other_first = seq(self.other, others, after[everything]) if other_may_begin else NEVER
        return alt(onward(as_first, everything), other_first)

    def _others(self) -> Expr:
        """The run of undeclared members that may follow a member."""
        if self.other == NEVER:
            return EMPTY
        return self.rules.add(f"{self.hint}-others", repeat(seq(self.separator, self.other), 0, self.run))

    def _subsequence(self, slots: tuple[Member, ...]) -> Expr:
        """The slots in their order, where any that is not required may be left out."""
        first = next((index for index, slot in enumerate(slots) if slot.required), None)
        if first is None:
            return self._some_of(slots)
        before = [optional(seq(slot.written, self.separator)) for slot in slots[:first]]
        after = [
            repeat(seq(self.separator, slot.written), int(slot.required), 1) for slot in slots[first + 1 :]
        ]
        return seq(*before, slots[first].written, *after)

    def _some_of(self, slots: tuple[Member, ...]) -> Expr:
        """One or more of the optional slots, in their order.

        Halving the list keeps the size of the rules linear, and their depth, which engines limit,
        logarithmic.
        """
        if len(slots) <= 1:
            return slots[0].written if slots else NEVER
        early = self._some_of(slots[: len(slots) // 2])
        late = self.rules.add(f"{self.hint}-rest", self._some_of(slots[len(slots) // 2 :]))
        return alt(seq(early, optional(seq(self.separator, late))), late)

    def _counted(self) -> Expr:
        """The members in their order, `min` to `max` of them.

        The rules are built from the last named member backwards. At each, `rests[count]` is what may still be
        written if `count` members came before it.
        """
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
        """The undeclared members that may end the object, when `count` members came before them."""
        if not count:
            return NEVER if self.max == 0 else seq(self.other, self._counted_others(1))
        least = max(self.min - count, 0)
        room = least + self.run if self.max is None else min(least + self.run, self.max - count)
        return repeat(seq(self.separator, self.other), least, room)


@cache
def _numbered(places: tuple[int, ...]) -> str:
    return "".join(str(place + 1) for place in places)
