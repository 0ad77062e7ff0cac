"""Sets of code points, as sorted inclusive ranges that neither touch nor overlap."""

from bisect import bisect_right
from collections.abc import Iterable
from typing import TypeAlias

CharSet: TypeAlias = tuple[tuple[int, int], ...]

LAST = 0x10FFFF
EVERYTHING: CharSet = ((0, LAST),)
SURROGATES: CharSet = ((0xD800, 0xDFFF),)


def from_ranges(ranges: Iterable[tuple[int, int]]) -> CharSet:
    merged: list[tuple[int, int]] = []
    for low, high in sorted(ranges):
        if merged and low <= merged[-1][1] + 1:
            merged[-1] = (merged[-1][0], max(high, merged[-1][1]))
        else:
            merged.append((low, high))
    return tuple(merged)


def of(characters: str) -> CharSet:
    return from_ranges((code, code) for code in map(ord, characters))


def complement(chars: CharSet) -> CharSet:
    starts = [0, *(high + 1 for _, high in chars)]
    ends = [*(low - 1 for low, _ in chars), LAST]
    return tuple((low, high) for low, high in zip(starts, ends, strict=True) if low <= high)


def union(*sets: CharSet) -> CharSet:
    return from_ranges(span for chars in sets for span in chars)


def difference(chars: CharSet, removed: CharSet) -> CharSet:
    return complement(union(complement(chars), removed))


def intersection(first: CharSet, second: CharSet) -> CharSet:
    return difference(first, complement(second))


def contains(chars: CharSet, code: int) -> bool:
    after = bisect_right(chars, (code, LAST))  # The first range that begins above the code.
    return after > 0 and code <= chars[after - 1][1]


def is_wide(chars: CharSet) -> bool:
    """Whether a set has most characters, as those of free text and of strings do."""
    return sum(high - low + 1 for low, high in chars) > LAST // 2
