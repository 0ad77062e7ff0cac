"""Character sets as bit masks, so that an intersection or a union is one operation on integers."""

from collections.abc import Iterable

from peg import limits
from peg.automata.budget import AutomatonBudget
from peg.base.charset import LAST, CharSet
from peg.errors import LimitError


class Alphabet:
    """Divides the code points into ranges that none of the given sets splits, and gives each range one bit.

    For `[a-f]` and `[d-z]` the ranges are: all below `a`, `a-c`, `d-f`, `g-z`, and all above `z`. The `masks`
    of the two sets are then 0b00110 and 0b01100.
    """

    def __init__(self, sets: Iterable[CharSet], budget: AutomatonBudget) -> None:
        self._budget = budget
        given = list(sets)
        budget.spend(sum(map(len, given)) // 16)
        distinct = set(given)
        budget.spend(sum(map(len, distinct)))
        cuts = {cut for chars in distinct for low, high in chars for cut in (low, high + 1)}
        if len(cuts) > limits.ALPHABET_PIECES:
            raise LimitError(
                f"a character automaton has more than {limits.ALPHABET_PIECES:,} ranges of characters"
            )
        self._cuts = sorted(cuts | {0, LAST + 1})
        place = {cut: index for index, cut in enumerate(self._cuts)}
        self.everything = (1 << place[LAST + 1]) - 1
        self.masks = {
            chars: sum((1 << place[high + 1]) - (1 << place[low]) for low, high in chars)
            for chars in distinct
        }
        self._sets = {mask: chars for chars, mask in self.masks.items()}

    def chars(self, mask: int) -> CharSet:
        """The character set that a mask stands for."""
        if mask not in self._sets:
            self._sets[mask] = tuple(self._ranges(mask))
            self._budget.spend(2 * len(self._sets[mask]))
        return self._sets[mask]

    def _ranges(self, mask: int) -> Iterable[tuple[int, int]]:
        """Yields a range of code points for each run of set bits."""
        while mask:
            first = mask & -mask  # The lowest set bit.
            carried = mask + first  # Adding it clears its run, and sets the bit just above that.
            after = carried & -carried
            yield self._cuts[first.bit_length() - 1], self._cuts[after.bit_length() - 1] - 1
            mask = carried ^ after
