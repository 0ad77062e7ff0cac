"""Proves that all *plain* text can follow a place in a grammar.

Plain text needs no escape in a JSON string, and has no angle brackets, which most markers are made of. Nearly
all tokens are plain, so in a string, in a key or in free text only the few others are left to try.
"""

from __future__ import annotations

from functools import lru_cache

from peg.base import charset
from peg.gbnf.program import RETURN, Edges, Fork, Place, RuleCall, Terminal
from peg.gbnf.stacks import Stacks

NOT_PLAIN = bytes([*range(0x20), *b'"<>\\\x7f'])

_BEYOND_ASCII = 1 << 0x80
_PLAIN = sum(1 << code for code in range(0x80) if code not in NOT_PLAIN) | _BEYOND_ASCII
"""All plain characters. Such a set is an integer, with a bit for each of ASCII and one for all the rest."""

_UNDER_WAY = -1
_ATTEMPTS = 3
_DEEPEST = 200
"""The proof recurses, so it gives up at this depth."""


class PlainText:
    """A place is *open* to a character if that can come next there, and then any plain text.

    A fork that leads back to itself is assumed to be open to all. If it turns out not to be, what was
    concluded since is forgotten, and the next attempt knows better.
    """

    def __init__(self) -> None:
        self._known: tuple[dict[Place, int], dict[Place, int]] = ({}, {})
        self._proved = (0, 0)
        """How many entries of each table rest on no assumption that is still to be checked."""
        self._assumed: list[tuple[Place, bool]] = []

    @property
    def nbytes(self) -> int:
        return 120 * (len(self._known[False]) + len(self._known[True]))

    def can_follow(self, stacks: Stacks) -> bool:
        """True only if all plain text can follow. It may be false even so."""
        for _ in range(_ATTEMPTS):
            found = 0
            for top in stacks.tops:
                found |= self._open_to(top, False, 0)
            if self._check_assumptions():
                return found == _PLAIN
        return False

    def _check_assumptions(self) -> bool:
        """Whether all were right. If not, it forgets all that may rest on them."""
        wrong = [(place, after) for place, after in self._assumed if self._known[after][place] != _PLAIN]
        for known, size in zip(self._known, self._proved, strict=True) if wrong else ():
            while len(known) > size:
                known.popitem()
        for place, after in wrong:
            self._known[after][place] = 0
        self._proved, self._assumed = (len(self._known[False]), len(self._known[True])), []
        return not wrong

    def _open_to(self, place: Place, is_open_after: bool, depth: int) -> int:
        """Characters to which a place is open. `is_open_after` says that all are, once its rule returns."""
        if place is RETURN:
            return _PLAIN if is_open_after else 0
        known = self._known[is_open_after]
        if (found := known.get(place)) == _UNDER_WAY:
            self._assumed.append((place, is_open_after))
            return _PLAIN
        if found is not None or (depth := depth + 1) > _DEEPEST:
            return found or 0
        found = 0
        if type(place) is Terminal:
            taken = _plain_in(place.edges)
            if taken and self._open_to(place.next, is_open_after, depth) == _PLAIN:
                found = taken
        elif type(place) is Fork:
            known[place] = _UNDER_WAY
            for option in reversed(place.options):  # A loop's last option is its item, which often suffices.
                if (found := found | self._open_to(option, is_open_after, depth)) == _PLAIN:
                    break
        elif type(place) is RuleCall:
            is_open_next = self._open_to(place.next, is_open_after, depth) == _PLAIN
            found = self._open_to(place.rule.entry, is_open_next, depth)
        known[place] = found
        return found


@lru_cache(maxsize=1024)
def _plain_in(edges: Edges) -> int:
    """The plain characters of a class. Those beyond ASCII count only if it has them all."""
    ranges = zip(edges[::2], edges[1::2], strict=True)
    taken = sum((1 << min(end, 0x80)) - (1 << low) for low, end in ranges if low < 0x80)
    has_the_rest = edges[-3:] == (0xD800, 0xE000, charset.LAST + 1) and edges[-4] <= 0x80
    return taken & _PLAIN | (_BEYOND_ASCII if has_the_rest else 0)
