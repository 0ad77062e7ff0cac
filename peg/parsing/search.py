"""The scanner of `until`, which searches for the first of some delimiters."""

import math
import re
from functools import cached_property
from itertools import starmap
from typing import NamedTuple

from peg import limits
from peg.base import charset
from peg.base.charset import CharSet
from peg.definition import nodes as n
from peg.definition.regexes import languages
from peg.parsing import patterns
from peg.parsing.scanners import MATCHED, WAITING, few_characters

_SOON = 400
"""So much of a long text is searched by the regex before any anchor is looked for."""
_NEAR = 1000
"""Text of up to this length is searched by the regex alone."""
_FAR = 2500
"""In text of this length, it pays to look for single characters of an anchor first."""
_MOST_ANCHORS = 12
_RARE_LENGTH = 4
"""A shorter anchor, such as `<`, is too common in code to skip much of it."""


class Search:
    """Text up to a delimiter, without the padding before that. `first` are the characters that begin one.

    The bookmark is how far it has searched. That is ahead of the position when the text so far ends in
    padding, which is dropped if a delimiter comes next, and else is text.
    """

    counts = 0

    def __init__(self, definition: n.Definition, node: n.Until, first: CharSet) -> None:
        self._definition = definition
        self._node = node
        self._first = first
        self._padding = node.padding
        inner = 0 if node.child is None else _longest_match(definition, node.child)
        self._longest = max([inner, *map(len, node.delimiters)])

    def _compiled(self, writer: patterns.Patterns) -> re.Pattern[str]:
        # The shortest first, so that a delimiter never waits for a longer one that it begins.
        options = [writer.literal(text) for text in sorted(self._node.delimiters, key=len)]
        if self._node.child is not None:
            options.append(writer.of(self._node.child))
        return re.compile(patterns.starting_with(self._first, "|".join(options)))

    @cached_property
    def _whole(self) -> re.Pattern[str]:
        return self._compiled(patterns.Patterns(self._definition))

    @cached_property
    def _open_ended(self) -> re.Pattern[str]:
        return self._compiled(patterns.OpenEndedPatterns(self._definition))

    @cached_property
    def _anchors(self) -> "list[_Anchor] | None":
        inner = [] if self._node.child is None else _anchors(self._definition, self._node.child)
        if inner is None:
            return None
        offsets = dict.fromkeys(self._node.delimiters, 0)
        for text, offset in inner:
            offsets[text] = max(offset, offsets.get(text, 0))
        return [*starmap(_Anchor, offsets.items())] if len(offsets) <= _MOST_ANCHORS else None

    @cached_property
    def stops(self) -> frozenset[str] | None:
        return few_characters(charset.union(self._first, charset.of(self._padding)))

    def advance(self, text: str, pos: int, bookmark: int, final: bool) -> tuple[int, int, int]:
        start = searched = bookmark if bookmark > pos else pos
        size = len(text)
        if final:
            found = self._whole.search(text, start) if size - start <= _NEAR else self._in_long(text, start)
            if found is None:
                return MATCHED, size, size
        else:
            if size - start > _NEAR:  # The end of the text may hold the beginning of an anchor.
                start = int(max(searched, min(self._skip(text, start), size - self._longest)))
            found = self._open_ended.search(text, start)
        end = bookmark = found.start() if found else size
        if self._padding and (end := self._before_padding(text, searched, bookmark)) == searched:
            end = pos
        return MATCHED if found and not found.lastindex else WAITING, end, bookmark

    def end(self, text: str, pos: int) -> int:
        """Where the search from `pos` ends, in input that is whole."""
        found = self._whole.search(text, pos) if len(text) - pos <= _NEAR else self._in_long(text, pos)
        if not found:
            return len(text)
        end = found.start()
        return self._before_padding(text, pos, end) if text[end - 1 : end] in self._padding else end

    def _in_long(self, text: str, start: int) -> re.Match[str] | None:
        """The first delimiter in a long text that is whole. Most searches end soon even there."""
        found = self._open_ended.search(text, start, start + _SOON)
        if found and not found.lastindex:
            return found
        return self._whole.search(text, self._skip(text, start))

    def _before_padding(self, text: str, start: int, end: int) -> int:
        """Where the padding at the end of `text[start:end]` begins. A long text is not copied for that."""
        if end - start > _NEAR and text[end - _NEAR] not in self._padding:
            start = end - _NEAR
        return start + len(text[start:end].rstrip(self._padding))

    def safe_prefix(self, text: str) -> int:
        if found := self._open_ended.search(text):
            if not found.lastindex:
                return -1
            text = text[: found.start()]
        return len(text.rstrip(self._padding))

    def _skip(self, text: str, start: int) -> int:
        """A place before which no delimiter begins, found by `str.find`, which is far faster than a regex.

        The window grows, so that an anchor that never comes is not looked for to the end by every search.
        """
        if self._anchors is None:
            return start
        window, size = 4 * _NEAR, len(text)
        while start < size:
            end = limit = min(start + window, size)
            for word, offset in self._anchors:
                stop = end + offset + len(word)
                found = text.find(
                    word, start if stop - start < _FAR else _likely(text, word, start, stop), stop
                )
                if 0 <= found < end + offset:
                    end = found - offset
            if end < limit:
                return max(start, end)
            start, window = end, window * 16
        return start


def _likely(text: str, word: str, start: int, stop: int) -> int:
    """A place before which the word cannot begin. One character is found fastest, and prose has few `>`."""
    for char in (word[-1], word[0]):
        if (found := text.find(char, start, stop)) < 0:
            return stop
        start = max(start, found - len(word))
    return start


class _Anchor(NamedTuple):
    """A fixed text that a delimiter must hold, at most `offset` characters from its start."""

    text: str
    offset: int


def _anchors(definition: n.Definition, index: int) -> list[_Anchor] | None:
    """Anchors such that each match of the node holds one of them, or `None` if no such list is found."""
    node, inside = definition.nodes[index], definition.inside(index)
    if isinstance(node, n.Literal):
        return [_Anchor(node.literal, 0)] if node.literal else None
    if isinstance(node, n.Choice):
        options = [_anchors(definition, child) for child in inside]
        return None if None in options else [anchor for option in options for anchor in option or ()]
    if isinstance(node, n.Not) or (isinstance(node, n.Repetition) and not node.min_count):
        return None
    offset, found = 0.0, list[list[_Anchor]]()
    for child in inside:
        if offset > _NEAR:
            break
        if (anchors := _anchors(definition, child)) is not None:
            found.append([_Anchor(text, inner + int(offset)) for text, inner in anchors])
            if all(len(text) >= _RARE_LENGTH for text, _ in anchors):
                return found[-1]
        offset += _longest_match(definition, child, looks_ahead=False)
    return found[0] if found else None


def _longest_match(definition: n.Definition, index: int, looks_ahead: bool = True) -> float:
    """The most characters that a node may read, which may be infinity. Lookahead counts if `looks_ahead`."""
    node = definition.nodes[index]
    inner = [_longest_match(definition, child, looks_ahead) for child in definition.inside(index)]
    match node:
        case n.And() | n.Not() if not looks_ahead:
            return 0
        case n.Literal(text):
            return len(text)
        case n.Chars(max_count=most) | n.Repetition(max_count=most):
            each = inner[0] if inner else 1
            return math.inf if most is None else most and most * each
        case n.Space():
            return limits.DELIMITER_SPACE
        case n.String():
            return math.inf
        case n.Regex():
            matched = languages(node).matched
            loops = any(to == state for state, edges in enumerate(matched.edges) for _, to in edges)
            return math.inf if loops else len(matched.edges)
        case n.Any() | n.End():
            return 1
        case n.Choice():
            return max(inner, default=0)
    return sum(inner)
