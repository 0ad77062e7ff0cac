"""A grammar as a table of moves on the bytes of UTF-8, filled in as the moves are asked for."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from attrs import frozen
from numpy.typing import NDArray

from peg.base import charset
from peg.base.charset import CharSet
from peg.gbnf.program import Program, Terminal
from peg.gbnf.simplify import writable
from peg.gbnf.stacks import DEAD, Automaton, Stacks

NO_STATE = 0
UNKNOWN = -1

ASCII = 2**128 - 1
"""Sets of bytes are integers, with a bit for each."""

_NON_ASCII = writable(((0x80, charset.LAST),))
_CONTINUATIONS = (2**64 - 1) << 0x80
_SEQUENCES = ((0xC0, 1, 0x80, 0x7FF), (0xE0, 2, 0x800, 0xFFFF), (0xF0, 3, 0x10000, charset.LAST))
"""For each length of UTF-8: the base of its lead byte, the bytes that follow, and its code points."""

_Classes = frozenset[tuple[int, ...]]
_Targets = tuple[tuple[int, int, Stacks], ...]


class Reading(NamedTuple):
    """A state. Inside a character, `targets` gives the stacks for each value of the `missing` bytes.

    If a negated token terminal took the start of a character, `cut` stands for it, and `stacks` can
    go on only by another such terminal.
    """

    stacks: Stacks
    missing: int = 0
    targets: _Targets = ()
    cut: bytes = b""

    @property
    def can_end(self) -> bool:
        return self.stacks.can_end and not self.cut


@frozen
class Shape:
    """How a state divides the bytes. It depends only on the classes that can come next, so it is shared."""

    live: bytes
    row: NDArray[np.int32]
    groups: tuple[tuple[int, NDArray[np.intp]], ...]
    """ASCII bytes that move alike, as a set and as indexes."""
    spans: tuple[tuple[int, int], ...]
    """Non-ASCII ranges that move alike."""
    apart: int | None
    """If all non-ASCII characters are treated alike, the ASCII bytes that are treated otherwise."""


class ByteAutomaton:
    """States are row numbers of `table`, which is replaced when it grows."""

    def __init__(self, program: Program) -> None:
        self.stacks = Automaton(program)
        self.readings: list[Reading] = []
        self.shapes: list[Shape] = []
        self.table = np.empty(4 * 256, np.int32)
        self._cells = self.table.data
        self._numbers: dict[Reading, int] = {}
        self._known_shapes: dict[tuple[_Classes, bool], Shape] = {}
        self.number(Reading(DEAD))

    @property
    def nbytes(self) -> int:
        """An estimate that errs on the high side."""
        objects = 250 * self.stacks.size + 400 * len(self.readings) + 4000 * len(self._known_shapes)
        return self.table.nbytes + objects

    def number(self, reading: Reading) -> int:
        if (state := self._numbers.get(reading)) is None:
            state = self._numbers[reading] = len(self.readings)
            self.readings.append(reading)
            self.shapes.append(shape := self._shape(reading))
            if state * 256 == len(self.table):
                self.table = np.concatenate([self.table, np.empty_like(self.table)])
                self._cells = self.table.data
            self.table[state * 256 : state * 256 + 256] = shape.row
            self.stacks.size += len(reading.targets) // 2
        return state

    def move(self, state: int, byte: int) -> int:
        target = self._cells[state * 256 + byte]
        return self._work_out(state, byte) if target == UNKNOWN else target

    def after(self, state: int, text: bytes) -> int:
        for byte in text:
            state = self.move(state, byte)
        return state

    def within(self, state: int, horizon: int) -> int:
        """A state that allows the same next `horizon` characters, and that many counts have in common."""
        stacks, missing, targets, cut = self.readings[state]
        if targets:
            targets = tuple((low, high, self.stacks.within(to, horizon)) for low, high, to in targets)
        return self.number(Reading(self.stacks.within(stacks, horizon), missing, targets, cut))

    def _shape(self, reading: Reading) -> Shape:
        tops = () if reading.cut else reading.stacks.tops
        classes = frozenset([top.edges for top in tops if type(top) is Terminal])
        key = (classes, reading.missing > 0)
        if (shape := self._known_shapes.get(key)) is None:
            shape = self._known_shapes[key] = _shape_of(*key)
        return shape

    def _work_out(self, state: int, byte: int) -> int:
        """Fills in the move, for this byte and for others that move alike."""
        reading, shape = self.readings[state], self.shapes[state]
        alike: NDArray[np.intp] | slice
        if byte < 0x80:
            alike = next(indexes for members, indexes in shape.groups if members >> byte & 1)
            following = Reading(self.stacks.after_character(reading.stacks, byte))
        elif byte < 0xC0:
            following, alike = _after_digit(reading.targets, byte, 0x80, reading.missing - 1)
        else:
            base, missing, lowest, highest = _SEQUENCES[(byte >= 0xE0) + (byte >= 0xF0)]
            first = (byte - base) << 6 * missing
            targets = tuple(
                (max(low, lowest), min(high, highest), self.stacks.after_character(reading.stacks, low))
                for low, high in shape.spans
                if high >= max(first, lowest) and low <= min(first + 64**missing - 1, highest)
            )
            following, alike = _after_digit(targets, byte, base, missing)
        target = self.number(following)
        self.table[state * 256 : state * 256 + 256][alike] = target
        return target


def _after_digit(targets: _Targets, byte: int, base: int, missing: int) -> tuple[Reading, slice]:
    """The state after one more byte of a character, and the bytes that lead to the same state."""
    width = 64**missing
    first = (byte - base) * width
    last = first + width - 1
    inside = [target for target in targets if target[0] <= last and target[1] >= first]
    alike = slice(byte, byte + 1)
    if not inside:
        return Reading(DEAD), alike
    low, high, stacks = inside[0]
    if low <= first and last <= high:
        alike = slice(base - (-low // width), base + (high + 1) // width)
    if not missing:
        return Reading(stacks), alike
    rest = tuple((max(low, first) - first, min(high, last) - first, stacks) for low, high, stacks in inside)
    return Reading(DEAD, missing, rest), alike


def members(byte_set: int) -> bytes:
    return np.flatnonzero(_flags(byte_set)).astype(np.uint8).tobytes()


def _flags(byte_set: int) -> NDArray[np.uint8]:
    return np.unpackbits(np.frombuffer(byte_set.to_bytes(32, "little"), np.uint8), bitorder="little")


def _between(low: int, high: int) -> int:
    return (2 << high) - (1 << low)


def _shape_of(classes: _Classes, inside_character: bool) -> Shape:
    live = 0
    groups = [ASCII]
    common = ASCII
    beyond_ascii: set[CharSet] = set()
    for edges in classes:
        chars = [(low, end - 1) for low, end in zip(edges[::2], edges[1::2], strict=True)]
        taken = sum(_between(low, min(high, 0x7F)) for low, high in chars if low < 0x80)
        live |= taken
        groups = [part for group in groups for part in (group & taken, group & ~taken) if part]
        others = tuple((max(low, 0x80), high) for low, high in chars if high >= 0x80)
        common &= taken if others else ~taken
        if others:
            beyond_ascii.add(others)
    indexed = tuple((group, _flags(group).nonzero()[0]) for group in groups if group & live)
    spans = tuple(_spans(beyond_ascii))
    if spans:
        live |= _between(0xC2, 0xF4)
    if inside_character:
        live |= _CONTINUATIONS
    apart = ASCII & ~common if beyond_ascii <= {_NON_ASCII} and not inside_character else None
    return Shape(members(live), _flags(live) * np.int32(UNKNOWN), indexed, spans, apart)


def _spans(classes: set[CharSet]) -> Iterator[tuple[int, int]]:
    covered = charset.union(*classes)
    edges = sorted({edge for chars in classes for low, high in chars for edge in (low, high + 1)})
    gaps = {high + 1 for _, high in covered}
    return ((low, end - 1) for low, end in pairwise(edges) if low not in gaps)
