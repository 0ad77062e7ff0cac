"""A grammar as a lazy DFA over the bytes of UTF-8: a table of transitions that is filled in on demand.

`peg.gbnf.stacks` reads whole characters, but a token may end inside one. This adds the states for that, and
numbers all states, so that numpy can move many of them at once.
"""

from __future__ import annotations

from array import array
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from peg.base import charset
from peg.base.charset import CharSet
from peg.gbnf.program import Edges, Program, Terminal
from peg.gbnf.stacks import DEAD, Automaton, Stacks
from peg.sampling.utf8 import SEQUENCES, whole_characters

NO_STATE = 0
"""The number of the dead state."""

UNKNOWN = -1
"""In the table, a transition that has not been worked out yet."""


_ASCII = 2**128 - 1
"""The set of all ASCII bytes. A set of bytes is an integer, with one bit for each."""


_BYTES = bytes(range(256))
_DEAD_ROW = array("i", [NO_STATE] * 256)
_CONTINUATIONS = (2**64 - 1) << 0x80

_Classes = frozenset[Edges]
_Targets = tuple[tuple[int, int, Stacks], ...]


class Configuration(NamedTuple):
    """Where a grammar stands after some bytes. Between two characters, `stacks` says it all, closed or not.

    Inside a character, `missing` bytes are still to come. `targets` then has the stacks that follow for each
    range of the value that those bytes encode.

    If a negated token terminal took the start of a character, `cut` stands for that start, and `stacks` can
    go on only by another such terminal.
    """

    stacks: Stacks
    missing: int = 0
    targets: _Targets = ()
    cut: bytes = b""

    @property
    def is_between_characters(self) -> bool:
        return not (self.missing or self.cut)

    @property
    def classes(self) -> list[Edges]:
        """The `Terminal.edges` of each class of characters that can come next, once it is closed."""
        return (
            [] if self.cut else [top.edges for top in self.stacks.tops if type(top) is Terminal and top.edges]
        )


class BytePartition(NamedTuple):
    """How a state divides the bytes into groups. States that expect the same classes share one."""

    live: bytes
    """The bytes that may lead somewhere."""
    row: array[int]
    """A new state's row of the table: `UNKNOWN` for the live bytes, and `NO_STATE` for the rest."""
    groups: list[bytes]
    """The live ASCII bytes, in groups that lead to the same state."""
    spans: tuple[tuple[int, int], ...]
    """The live ranges of code points past ASCII. All of one range lead to the same state."""


class ByteAutomaton:
    """The lazy DFA. A state is a number, which indexes `configs` and `partitions`.

    `table[state * 256 + byte]` is the next state. The array is replaced when it grows, so do not keep it.
    """

    def __init__(self, program: Program) -> None:
        self.stacks = Automaton(program)
        self.configs: list[Configuration] = []
        self.partitions: list[BytePartition] = []
        self.table = np.empty(4 * 256, np.intc)
        self._cells = self.table.data
        self._numbers: dict[Configuration, int] = {}
        self._known_partitions: dict[tuple[_Classes, bool], BytePartition] = {}
        self.number(Configuration(DEAD))

    @property
    def nbytes(self) -> int:
        """An estimate of the memory in use, which errs on the high side."""
        objects = 250 * self.stacks.size + 400 * len(self.configs) + 4000 * len(self._known_partitions)
        return self.table.nbytes + objects

    def number(self, config: Configuration) -> int:
        """The state for a configuration. A new one gets a row in the table."""
        if (state := self._numbers.get(config := self.closed(config))) is None:
            state = self._numbers[config] = len(self.configs)
            self.configs.append(config)
            self.partitions.append(partition := self._partition(config))
            if state * 256 == len(self.table):
                full, self.table = self.table, np.empty(2 * len(self.table), np.intc)
                self.table[: len(full)] = full
                self._cells = self.table.data
            self._cells[state * 256 : state * 256 + 256] = memoryview(partition.row)
            self.stacks.size += len(config.targets) // 2
        return state

    def closed(self, config: Configuration) -> Configuration:
        return config._replace(stacks=self.stacks.closed(config.stacks))

    def move(self, state: int, byte: int) -> int:
        target = self._cells[state * 256 + byte]
        return self._work_out(state, byte) if target == UNKNOWN else target

    def after(self, config: Configuration, text: bytes) -> Configuration | None:
        """The configuration after some bytes, or `None` if they cannot follow.

        Whole characters do not pay for new rows of the table, most of which would never be used again.
        """
        if config.is_between_characters and (codes := whole_characters(text)):
            stacks = self.stacks.after_characters(config.stacks, codes)
            return None if stacks is DEAD else Configuration(stacks)
        state = self.number(config)
        for byte in text:
            state = self.move(state, byte)
        return None if state == NO_STATE else self.configs[state]

    def within(self, config: Configuration, horizon: int) -> Configuration:
        """A configuration that allows the same next `horizon` characters, with its large counts clamped."""
        stacks, missing, targets, cut = config
        if targets:
            targets = tuple((low, high, self.stacks.within(to, horizon)) for low, high, to in targets)
        return Configuration(self.stacks.within(stacks, horizon), missing, targets, cut)

    def _partition(self, config: Configuration) -> BytePartition:
        key = (frozenset(config.classes), config.missing > 0)
        if (partition := self._known_partitions.get(key)) is None:
            partition = self._known_partitions[key] = _partition_of(*key)
        return partition

    def _work_out(self, state: int, byte: int) -> int:
        """Fills in the transition for this byte, and for the others that lead to the same state."""
        config, partition = self.configs[state], self.partitions[state]
        alike: Sequence[int]
        if byte < 0x80:
            alike = next(group for group in partition.groups if byte in group)
            following = Configuration(self.stacks.after_character(config.stacks, byte))
        elif byte < 0xC0:
            following, alike = _after_digit(config.targets, byte, 0x80, config.missing - 1)
        else:
            base, missing, lowest, highest = SEQUENCES[(byte >= 0xE0) + (byte >= 0xF0)]
            first = (byte - base) << 6 * missing
            targets = tuple(
                (max(low, lowest), min(high, highest), self.stacks.after_character(config.stacks, low))
                for low, high in partition.spans
                if high >= max(first, lowest) and low <= min(first + 64**missing - 1, highest)
            )
            following, alike = _after_digit(targets, byte, base, missing)
        target = self.number(following)
        row = self._cells[state * 256 : state * 256 + 256]
        for each in alike:
            row[each] = target
        return target


def _after_digit(targets: _Targets, byte: int, base: int, missing: int) -> tuple[Configuration, range]:
    """The configuration after one more byte of a character, and all the bytes that lead to the same one.

    Each byte is one base-64 digit of the code point, `byte - base`, and `missing` more digits follow it.
    """
    width = 64**missing
    first = (byte - base) * width
    last = first + width - 1
    inside = [target for target in targets if target[0] <= last and target[1] >= first]
    alike = range(byte, byte + 1)
    if not inside:
        return Configuration(DEAD), alike
    low, high, stacks = inside[0]
    if low <= first and last <= high:
        alike = range(base - (-low // width), base + (high + 1) // width)
    if not missing:
        return Configuration(stacks), alike
    rest = tuple((max(low, first) - first, min(high, last) - first, stacks) for low, high, stacks in inside)
    return Configuration(DEAD, missing, rest), alike


def _members(byte_set: int) -> bytes:
    """The bytes in a set of bytes, in order."""
    found = bytearray()
    while byte_set:
        lowest = byte_set & -byte_set
        above = byte_set + lowest
        found += _BYTES[lowest.bit_length() - 1 : (above & -above).bit_length() - 1]
        byte_set &= above
    return bytes(found)


def _between(low: int, high: int) -> int:
    """The set of the bytes from `low` through `high`."""
    return (2 << high) - (1 << low)


def _partition_of(classes: _Classes, inside_character: bool) -> BytePartition:
    live = 0
    groups = [_ASCII]
    beyond_ascii: set[CharSet] = set()
    for edges in classes:
        taken, others = _halves(edges)
        live |= taken
        groups = [part for group in groups for part in (group & taken, group & ~taken) if part]
        if others:
            beyond_ascii.add(others)
    alike = [_members(group) for group in groups if group & live]
    spans = tuple(_spans(beyond_ascii)) if beyond_ascii else ()
    if spans:
        live |= _between(0xC2, 0xF4)
    if inside_character:
        live |= _CONTINUATIONS
    partition = BytePartition(_members(live), _DEAD_ROW[:], alike, spans)
    for byte in partition.live:
        partition.row[byte] = UNKNOWN
    return partition


def _halves(edges: Edges) -> tuple[int, CharSet]:
    """Splits a class into the set of its ASCII bytes and the ranges of its other characters."""
    taken, others = 0, []
    for low, end in zip(edges[::2], edges[1::2], strict=True):
        if low < 0x80:
            taken |= _between(low, min(end - 1, 0x7F))
        if end > 0x80:
            others.append((max(low, 0x80), end - 1))
    return taken, tuple(others)


def _spans(classes: set[CharSet]) -> Iterator[tuple[int, int]]:
    """Cuts the union of the classes into ranges that no class splits."""
    covered = charset.union(*classes)
    edges = sorted({edge for chars in classes for low, high in chars for edge in (low, high + 1)})
    gaps = {high + 1 for _, high in covered}
    return ((low, end - 1) for low, end in pairwise(edges) if low not in gaps)
