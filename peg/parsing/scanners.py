"""Scanners read long stretches of text, each with one compiled regex, and can wait for more input."""

import json
import re
from functools import cached_property
from typing import Protocol

import orjson

from peg.base import charset
from peg.base.charset import CharSet
from peg.definition import nodes as n
from peg.parsing import patterns

WAITING, MATCHED, FAILED = range(3)
_FEW = 4096
_LONG_STRING = 400
# `int` refuses NaN and Infinity.
_scan_json = json.JSONDecoder(parse_constant=int).scan_once  # type: ignore[attr-defined]
_BARE_QUOTE = re.compile(r'"(?<!\\")')


class Scanner(Protocol):
    """What a `SCAN` instruction runs. Parses share it, so it keeps no state of its own."""

    counts: int
    """The largest count of characters that its outcome depends on, such as 3 for `[a-z]{3,}`."""

    @property
    def stops(self) -> frozenset[str] | None:
        """The characters that may end the scan. It is `None` if they are many, or if others may too."""

    def advance(self, text: str, pos: int, bookmark: int, final: bool) -> tuple[int, int, int]:
        """Read on from `pos`, and give `WAITING`, `MATCHED` or `FAILED` with the new `pos` and `bookmark`.

        `bookmark` is a place in the text that the scanner keeps for itself; at first it is `pos`.
        """

    def safe_prefix(self, text: str) -> int:
        """How much of the next text certainly belongs to the scan, or -1 if the scan ends in it.

        A search for `</a>` gives 2 for `hi</`, and -1 for `hi</a>`. Only a scanner with `stops` is asked.
        """


def few_characters(chars: CharSet) -> frozenset[str] | None:
    """The characters one by one, unless there are too many to list."""
    if sum(high - low + 1 for low, high in chars) > _FEW:
        return None
    return frozenset(chr(code) for low, high in chars for code in range(low, high + 1))


class Run:
    """A run of characters from a set. The bookmark is where it began."""

    def __init__(self, chars: CharSet, least: int, most: int | None) -> None:
        self._chars = chars
        self._match = re.compile(patterns.character_class(chars) + "*").match
        self.pattern = patterns.run_of(chars, least, most)
        self._least = least
        self._most = most
        self.counts = least if most is None else most

    @cached_property
    def stops(self) -> frozenset[str] | None:
        unlimited = self._most is None and self._least <= 1
        return few_characters(charset.complement(self._chars)) if unlimited else None

    def advance(self, text: str, pos: int, bookmark: int, final: bool) -> tuple[int, int, int]:
        size = len(text)
        limit = size + 1 if self._most is None else bookmark + self._most
        end = self._match(text, pos, limit).end()  # type: ignore[union-attr]
        enough = end - bookmark >= self._least
        if end == size and end < limit and not final:
            return WAITING, end if enough else pos, bookmark
        return (MATCHED, end, bookmark) if enough else (FAILED, pos, bookmark)

    def safe_prefix(self, text: str) -> int:
        return len(text) if self._match(text).end() == len(text) else -1  # type: ignore[union-attr]


class StringBody:
    """The inside of a quoted string with JSON's escapes, up to its closing quote."""

    counts = 0

    def __init__(self, node: n.String) -> None:
        self._match = re.compile(patterns.string_body(node)).match
        self._unfinished = re.compile(patterns.UNFINISHED_ESCAPE).fullmatch
        self._is_json = node.delimiter == '"'
        controls = () if node.control_characters else map(chr, range(0x20))
        self.stops: frozenset[str] | None = frozenset({node.delimiter, "\\", *controls})

    def advance(self, text: str, pos: int, bookmark: int, final: bool) -> tuple[int, int, int]:
        if (
            self._is_json
            and len(text) - pos > _LONG_STRING
            and pos == bookmark
            and (end := _json_string_end(text, pos))
        ):
            return MATCHED, end, bookmark
        end = self._match(text, pos).end()  # type: ignore[union-attr]
        return MATCHED if final or not self._unfinished(text, end) else WAITING, end, bookmark

    def end(self, text: str, pos: int) -> int:
        """Where the inside that begins at `pos` ends, in input that is whole."""
        return self.advance(text, pos, pos, True)[1]

    def safe_prefix(self, text: str) -> int:
        end = self._match(text).end()  # type: ignore[union-attr]
        return end if end == len(text) or self._unfinished(text, end) else -1


def json_end(text: str, pos: int) -> int | None:
    """Where the strict JSON value ends that begins at `pos`, if one does."""
    try:
        return _scan_json(text, pos)[1]  # type: ignore[no-any-return]
    except (StopIteration, ValueError, RecursionError):
        return None


def _json_string_end(text: str, pos: int) -> int | None:
    """Where a valid JSON string that begins at `pos` ends, found several times faster than by one regex.

    Only a quote that no backslash precedes is tried, so `None` says nothing.
    """
    quote = _BARE_QUOTE.search(text, pos) if text[pos - 1 : pos] == '"' else None
    if quote is None:
        return None
    try:
        orjson.loads(text[pos - 1 : quote.end()])
    except orjson.JSONDecodeError:
        return None
    return quote.start()
