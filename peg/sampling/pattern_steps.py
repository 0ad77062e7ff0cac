"""A trigger's pattern as a graph of steps over bytes, with the groups and preferences that automata lose."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import cached_property, partial
from typing import TypeAlias

from attrs import define

from peg import limits
from peg.automata import regex_parser
from peg.automata.regex_parser import Scanner
from peg.base import charset
from peg.base.charset import CharSet
from peg.errors import LimitError

_PRIVATE = 0xE000
_EVERY_BYTE = frozenset(range(256))
_COUNTS = {"*": (0, None), "+": (1, None), "?": (0, 1)}
_START = rb"\A"
_ANCHORS = {"^": _START, "$": rb"\Z", r"\z": rb"\Z", r"\B": rb"(?!\b)"}


@define(eq=False)
class Literal:
    text: bytes
    next: Step


@define(eq=False)
class OneOf:
    members: frozenset[int]
    next: Step


@define(eq=False, slots=False)
class Run:
    """Any number of bytes of a class."""

    members: frozenset[int]
    is_lazy: bool
    next: Step

    def next_stop(self, text: bytes, at: int) -> int:
        """The first place at which the run may end. `^` can hold only at 0, which is therefore one."""
        found = self._stop.search(text, at)
        return at and (found.start() if found else len(text))

    @cached_property
    def _stop(self) -> re.Pattern[bytes]:
        stops = bytes(sorted(_EVERY_BYTE - self.members | _first_bytes(self.next)))
        return re.compile(b"[%b]" % re.escape(stops) if stops else rb"\Z")


@define(eq=False)
class Choice:
    options: list[Step]


@define(eq=False)
class Mark:
    """Group `n` begins at mark `2n` and ends at the next. Group 0 is the match."""

    number: int
    next: Step


@define(eq=False)
class Anchor:
    condition: re.Pattern[bytes]
    next: Step


@define(eq=False)
class Lookahead:
    body: Step
    negated: bool
    next: Step


Step: TypeAlias = Literal | OneOf | Run | Choice | Mark | Anchor | Lookahead | None
"""None is the end of a pattern, or of a lookahead."""

_Part: TypeAlias = Callable[[Step], Step]
"""Lays out a piece of the pattern before a step."""


def as_symbols(source: str) -> str:
    """Patterns read bytes past ASCII as private characters, which are neither letters nor spaces."""
    return "".join(chr(byte if byte < 0x80 else _PRIVATE + byte) for byte in source.encode())


def bytes_of(symbols: CharSet) -> list[tuple[int, int]]:
    stand_ins = charset.intersection(symbols, ((0, 0x7F), (_PRIVATE + 0x80, _PRIVATE + 0xFF)))
    return [(low % 256, high % 256) for low, high in stand_ins]


def read_steps(symbols: str) -> Run:
    """The steps of a search for a well-formed pattern that does not look behind."""
    return Run(_EVERY_BYTE, True, Mark(0, _Reader(symbols).alternatives()(None)))


class _Reader:
    def __init__(self, symbols: str) -> None:
        self._scanner = Scanner(symbols)
        self._groups = 0
        self._room = limits.TRIGGER_SIZE

    def alternatives(self) -> _Part:
        options: list[list[_Part]] = [[]]
        while self._scanner.peek() and not self._scanner.take(")"):
            if self._scanner.take("|"):
                options.append([])
            else:
                options[-1].append(self._counted(self._group() if self._scanner.take("(") else self._atom()))
        if len(options) == 1:
            return partial(self._sequence, options[0])
        return lambda then: Choice([self._sequence(parts, then) for parts in options])

    def _group(self) -> _Part:
        if kind := self._scanner.match(r"\?[:=!]"):
            body, negated = self.alternatives(), kind[0] == "?!"
            return body if kind[0] == "?:" else lambda then: Lookahead(body(None), negated, then)
        self._scanner.match(r"\?P?<[^>]*>")
        self._groups += 1
        opening, body = 2 * self._groups, self.alternatives()
        return lambda then: Mark(opening, body(Mark(opening + 1, then)))

    def _atom(self) -> _Part:
        scanner = self._scanner
        if anchor := scanner.match(r"[$^]|\\[AZzbB]"):
            return partial(Anchor, re.compile(_ANCHORS.get(anchor[0], anchor[0].encode())))
        if scanner.take("."):
            symbols = regex_parser.dot(wide=None)
        elif scanner.take("["):
            symbols = regex_parser.read_class(scanner, wide=None)
        else:
            symbols = regex_parser.read_character(scanner, wide=None)
        return _Class(frozenset(byte for low, high in bytes_of(symbols) for byte in range(low, high + 1)))

    def _counted(self, part: _Part) -> _Part:
        if not (count := self._scanner.match(r"([*+?]|\{([0-9]+)(,?)([0-9]*)\})(\??)")):
            return part
        last = count[4] if count[3] else count[2]
        least, most = _COUNTS.get(count[1]) or (int(count[2]), int(last) if last else None)
        return partial(self._repeat, part, least, most, bool(count[5]))

    def _repeat(self, part: _Part, least: int, most: int | None, is_lazy: bool, then: Step) -> Step:
        self._spend(most or least)
        order = -1 if is_lazy else 1
        rest = then
        if most is not None:
            for _ in range(most - least):
                rest = Choice([part(rest), then][::order])
        elif isinstance(part, _Class):
            rest = Run(part.members, is_lazy, then)
        else:
            rest = loop = Choice([])
            loop.options = [part(loop), then][::order]
        return self._sequence([part] * least, rest)

    def _sequence(self, parts: list[_Part], then: Step) -> Step:
        self._spend(len(parts))
        for part in reversed(parts):
            then = part(then)
        return then

    def _spend(self, parts: int) -> None:
        self._room -= parts
        if self._room < 0:
            raise LimitError(f"it has more than {limits.TRIGGER_SIZE:,} parts")


@define
class _Class:
    members: frozenset[int]

    def __call__(self, then: Step) -> Step:
        if len(self.members) != 1:
            return OneOf(self.members, then)
        byte = bytes(self.members)
        return Literal(byte + then.text, then.next) if isinstance(then, Literal) else Literal(byte, then)


def _first_bytes(start: Step) -> frozenset[int]:
    """Past the start of the text, the steps are sure to fail before any other byte."""
    found: set[int] = set()
    steps, seen = [start], set()
    for step in steps:
        if step is None or isinstance(step, Lookahead):  # A lookahead may be waiting for more text.
            return _EVERY_BYTE
        if step in seen or (isinstance(step, Anchor) and step.condition.pattern == _START):
            continue
        seen.add(step)
        if isinstance(step, Literal | OneOf | Run):
            found.update(step.text[:1] if isinstance(step, Literal) else step.members)
        if isinstance(step, Choice | Run | Mark | Anchor):
            steps += step.options if isinstance(step, Choice) else [step.next]
    return frozenset(found)
