"""The instructions that read long stretches of text, each with one compiled regex."""

import re
from functools import cached_property
from typing import Protocol

from peg import charset
from peg import nodes as n
from peg.charset import CharSet
from peg.parsing import patterns
from peg.parsing.analysis import reach

WAITING, MATCHED, FAILED = range(3)
_FEW = 4096


class Scanner(Protocol):
    @property
    def stops(self) -> frozenset[str] | None:
        """While it waits with nothing held back, it takes any chunk that has none of these characters."""

    def advance(self, text: str, pos: int, mark: int, final: bool) -> tuple[int, int, int]:
        """Read on from `pos`, and give the outcome with the new `pos` and `mark`.

        `mark` is a place in the text that the scanner keeps for itself; at first it is `pos`.
        """

    def settle(self, text: str) -> int:
        """How much of `text` it takes while it waits, or -1 if it stops waiting there. Needs `stops`."""


def _characters(chars: CharSet) -> frozenset[str] | None:
    if sum(high - low + 1 for low, high in chars) > _FEW:
        return None
    return frozenset(chr(code) for low, high in chars for code in range(low, high + 1))


class Run:
    """A run of characters from a set. The mark is where it began."""

    def __init__(self, chars: CharSet, least: int, most: int | None) -> None:
        self._chars = chars
        self._match = re.compile(patterns.character_class(chars) + "*").match
        self._least = least
        self._most = most

    @cached_property
    def stops(self) -> frozenset[str] | None:
        unlimited = self._most is None and self._least <= 1
        return _characters(charset.complement(self._chars)) if unlimited else None

    def advance(self, text: str, pos: int, mark: int, final: bool) -> tuple[int, int, int]:
        size = len(text)
        limit = size + 1 if self._most is None else mark + self._most
        end = self._match(text, pos, limit).end()  # type: ignore[union-attr]
        enough = end - mark >= self._least
        if end == size and end < limit and not final:
            return WAITING, end if enough else pos, mark
        return (MATCHED, end, mark) if enough else (FAILED, pos, mark)

    def settle(self, text: str) -> int:
        return len(text) if self._match(text).end() == len(text) else -1  # type: ignore[union-attr]


class StringBody:
    def __init__(self, node: n.String) -> None:
        self._match = re.compile(patterns.string_body(node)).match
        self._unfinished = re.compile(patterns.UNFINISHED_ESCAPE).fullmatch
        controls = () if node.control_characters else map(chr, range(0x20))
        self.stops: frozenset[str] | None = frozenset({node.delimiter, "\\", *controls})

    def advance(self, text: str, pos: int, mark: int, final: bool) -> tuple[int, int, int]:
        end = self._match(text, pos).end()  # type: ignore[union-attr]
        return MATCHED if final or not self._unfinished(text, end) else WAITING, end, mark

    def settle(self, text: str) -> int:
        end = self._match(text).end()  # type: ignore[union-attr]
        return end if end == len(text) or self._unfinished(text, end) else -1


class Search:
    """Text up to a delimiter. The mark is how far no delimiter can begin; before it, padding is held."""

    def __init__(self, definition: n.Definition, node: n.Until, first: CharSet) -> None:
        self._definition = definition
        self._node = node
        self._first = first
        self._padding = node.padding
        self._find = re.compile(self._pattern(patterns.Patterns(definition))).search
        inner = 0 if node.child is None else reach(definition, node.child)
        self._reach = max([inner, *map(len, node.delimiters)])

    def _pattern(self, writer: patterns.Patterns) -> str:
        # The shortest first, so that a delimiter never waits for a longer one that it begins.
        options = [writer.literal(text) for text in sorted(self._node.delimiters, key=len)]
        if self._node.child is not None:
            options.append(writer.of(self._node.child))
        return "|".join(options) or patterns.NEVER

    @cached_property
    def _open_ended(self) -> re.Pattern[str]:
        delimiter = self._pattern(patterns.OpenEndedPatterns(self._definition))
        return re.compile(f"(?={patterns.character_class(self._first)})(?:{delimiter})")

    @cached_property
    def stops(self) -> frozenset[str] | None:
        return _characters(charset.union(self._first, charset.of(self._padding)))

    def advance(self, text: str, pos: int, mark: int, final: bool) -> tuple[int, int, int]:
        start = searched = max(pos, mark)
        size = len(text)
        if final:
            found = self._find(text, start) if self._first else None
            if found is None:
                return MATCHED, size, size
        else:
            if size - start > self._reach:
                found = self._find(text, start) if self._first else None
                start = min(found.start() if found else size, size - int(self._reach))
            found = self._open_ended.search(text, start)
        end = mark = found.start() if found else size
        if self._padding:
            kept = len(text[searched:mark].rstrip(self._padding))
            end = searched + kept if kept else pos
        return MATCHED if found and not found.lastindex else WAITING, end, mark

    def settle(self, text: str) -> int:
        if found := self._open_ended.search(text):
            if not found.lastindex:
                return -1
            text = text[: found.start()]
        return len(text.rstrip(self._padding))
