"""Character sets as bit masks, so that the algorithms meet and join them in one operation."""

from collections.abc import Iterable

from peg import limits
from peg.automata.budget import AutomatonBudget
from peg.base.charset import LAST, CharSet
from peg.errors import LimitError


class Alphabet:
    """Cuts the code points wherever one of some sets begins or ends. Each piece is one bit."""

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
        if mask not in self._sets:
            self._sets[mask] = tuple(self._ranges(mask))
            self._budget.spend(2 * len(self._sets[mask]))
        return self._sets[mask]

    def _ranges(self, mask: int) -> Iterable[tuple[int, int]]:
        while mask:
            first = mask & -mask
            carried = mask + first
            after = carried & -carried
            yield self._cuts[first.bit_length() - 1], self._cuts[after.bit_length() - 1] - 1
            mask = carried ^ after
