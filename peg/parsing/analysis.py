"""What can be known about a node before any input is read."""

import math
from bisect import bisect_left, bisect_right
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from peg import limits
from peg.base import charset
from peg.base.charset import CharSet
from peg.base.recursion import Recursive, unwind
from peg.definition import nodes as n
from peg.definition.regexes import languages

ALL = -1
END_OF_INPUT = 1
SPACES = charset.of(n.WHITESPACE)


class Opening(NamedTuple):
    """On which next characters a node can do anything but fail, as masks. Errs toward more characters."""

    consumes: int
    """It may consume the character, or pass a cut."""
    passes: int
    """It may match without consuming."""
    sure: bool
    """It matches whatever the input is. Errs toward no."""

    def before(self, follow: int) -> int:
        """The characters on which the node, and then what follows it, may do anything but fail."""
        return self.consumes | (self.passes & follow)


class Openings:
    """Finds each node's `Opening`. A mask has a bit for each span of characters that no node tells apart."""

    def __init__(self, definition: n.Definition, tries_every_rule: bool = False) -> None:
        self._definition = definition
        self._tries_every_rule = tries_every_rule
        self._known: dict[int, Opening] = {}
        sets = {_first_characters(node) for node in definition.nodes}
        sets.update(charset.of(char) for node in definition.nodes for char in _stops(node))
        automata = (dfa for node in definition.nodes if isinstance(node, n.Regex) for dfa in languages(node))
        sets.update(chars for dfa in automata for chars in dfa.labels())
        self._bounds = sorted(
            {0, *(edge for chars in sets for low, high in chars for edge in (low, high + 1))}
        )

    @cached_property
    def bits(self) -> list[int]:
        return [END_OF_INPUT, *map(self.bit, (chr(low) for low in self._bounds if low <= charset.LAST))]

    def bit(self, char: str) -> int:
        """The mask of one character; the empty string is the end of input."""
        return 1 << bisect_right(self._bounds, ord(char)) if char else END_OF_INPUT

    def of(self, index: int) -> Opening:
        return self._known.get(index) or unwind(self._find(index))

    def characters(self, mask: int) -> CharSet:
        spans = enumerate(pairwise([*self._bounds, charset.LAST + 1]), start=1)
        return charset.from_ranges(
            (low, end - 1) for bit, (low, end) in spans if mask >> bit & 1 and low < end
        )

    def _mask(self, chars: CharSet) -> int:
        bounds = self._bounds
        return sum(
            (2 << bisect_left(bounds, high + 1)) - (2 << bisect_left(bounds, low)) for low, high in chars
        )

    def _find(self, index: int) -> Recursive[Opening]:
        if index not in self._known:
            self._known[index] = yield from self._derive(index)
        return self._known[index]

    def _derive(self, index: int) -> Recursive[Opening]:
        """Only what validation takes to be possibly empty may pass, or this would never end."""
        node = self._definition.nodes[index]
        inner: Opening
        match node:
            case n.Sequence(children):
                consumes, passes, sure = 0, ALL, True
                for child in children:
                    if not passes:
                        break
                    inner = yield self._find(child)
                    consumes |= passes & inner.consumes
                    passes &= inner.passes
                    sure &= inner.sure
                return Opening(consumes, passes, sure)
            case n.Choice(children):
                consumes, passes, sure = 0, 0, False
                for child in children:
                    inner = yield self._find(child)
                    consumes |= inner.consumes
                    passes |= inner.passes
                    sure |= inner.sure
                return Opening(consumes, passes, sure)
            case n.AnyOrder((separator, *items), required):
                consumes, passes, may_separate = 0, ALL, False
                for place, child in enumerate(items):
                    inner = yield self._find(child)
                    consumes |= inner.consumes
                    passes &= inner.passes if place < required else ALL
                    may_separate |= bool(inner.passes)
                if may_separate:
                    consumes |= (yield self._find(separator)).consumes
                return Opening(consumes, passes, False)
            case n.Repetition(child, least):
                inner = yield self._find(child)
                return inner if least else Opening(inner.consumes, ALL, True)
            case n.And(child):
                inner = yield self._find(child)
                return Opening(0, inner.consumes | inner.passes, inner.sure)
            case n.Rule() if self._tries_every_rule:
                return Opening(ALL, ALL, False)
        if isinstance(node, n.Wrapper | n.Ref):
            wrapped: Opening = yield self._find(self._definition.inside(index)[0])
            return wrapped
        return self._leaf(node)

    def _leaf(self, node: n.Node) -> Opening:
        match node:
            case n.Epsilon() | n.Literal(""):
                return Opening(0, ALL, True)
            case n.Start() | n.Not() | n.Has() | n.Behind():
                return Opening(0, ALL, False)
            case n.End() | n.CutOff():
                return Opening(0, END_OF_INPUT, False)
            case n.Cut() | n.Until() | n.String():
                return Opening(ALL, ALL, True)
            case n.Space() | n.Chars(min_count=0):
                return Opening(self._mask(_first_characters(node)), ALL, True)
            case n.Regex(exclude=exclude) if languages(node).matched.accepts(""):
                return Opening(self._mask(_first_characters(node)), ALL, not exclude)
        return Opening(self._mask(_first_characters(node)), 0, False)


def _first_characters(node: n.Node) -> CharSet:
    if isinstance(node, n.Literal):
        return charset.of(node.literal[:1])
    if isinstance(node, n.Chars):
        return node.members
    if isinstance(node, n.Regex):
        return charset.union(*(chars for chars, _ in languages(node).matched.edges[0]))
    return SPACES if isinstance(node, n.Space) else charset.EVERYTHING if isinstance(node, n.Any) else ()


def _stops(node: n.Node) -> str:
    """The characters that a scanner looks for, besides those of other nodes."""
    if isinstance(node, n.Until):
        return node.padding + "".join(text[:1] for text in node.delimiters)
    return f"{node.delimiter}\\ " if isinstance(node, n.String) else ""  # Controls end before the space.


def reach(definition: n.Definition, index: int, looks_ahead: bool = True) -> float:
    """The most characters that a delimiter may read, or else consume. It may be infinity."""
    node = definition.nodes[index]
    inner = [reach(definition, child, looks_ahead) for child in definition.inside(index)]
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
