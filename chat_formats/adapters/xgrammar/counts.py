"""Writes counted repetitions in a few rules, which all the counts of one item share.

Left to itself, the engine makes up to 256 rules for each count, and keeps half of them alive at each step.
"""

from functools import cache

from chat_formats.adapters.xgrammar.pieces import Pieces
from peg.base.expressions import EMPTY, NEVER, Expr, alt, seq

BLOCK = 16
"""A larger count is split into blocks of this many items, blocks of such blocks, and so on."""


class Counts:
    """Spells counts of items that are references to rules. The new rules go into `pieces`."""

    def __init__(self, pieces: Pieces) -> None:
        self._pieces = pieces
        self.exactly, self._up_to = cache(self._new_exactly), cache(self._new_up_to)

    def between(self, item: Expr, least: int, most: int) -> Expr:
        return seq(self.exactly(item, least), self._up_to(item, most - least)) if least <= most else NEVER

    def _new_exactly(self, item: Expr, count: int) -> Expr:
        if count <= BLOCK:
            return self._pieces.add(seq(*[item] * count)) if count > 1 else seq(*[item] * count)
        blocks, rest = divmod(count, BLOCK)
        return seq(self.exactly(self.exactly(item, BLOCK), blocks), self.exactly(item, rest))

    def _new_up_to(self, item: Expr, count: int) -> Expr:
        if count < BLOCK:
            return self._pieces.add(alt(EMPTY, seq(item, self._up_to(item, count - 1)))) if count else EMPTY
        block, (blocks, rest) = self.exactly(item, BLOCK), divmod(count, BLOCK)
        fewer = seq(self._up_to(block, blocks - 1), self._up_to(item, BLOCK - 1))
        return self._pieces.add(alt(fewer, seq(self.exactly(block, blocks), self._up_to(item, rest))))
