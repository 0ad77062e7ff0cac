"""FIRST sets: with which characters a node can begin, and whether it can match the empty text.

The compiler uses them to pick an alternative by the next character, without backtracking. Validation uses
them to refuse left recursion and loops over something empty.
"""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterable
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from peg.base import charset
from peg.base.charset import CharSet
from peg.base.recursion import Recursive, unwind
from peg.definition import nodes as n
from peg.definition.regexes import languages

ALL = -1
"""The mask of every character, and of the end of input."""
END_OF_INPUT = 1
SPACES = charset.of(n.WHITESPACE)


class CharacterClasses:
    """Cuts Unicode into spans that none of the given sets tells apart, so that a set becomes a bit mask.

    For `[a-z]` and `[x]` there are five spans: below `a`, `a-w`, `x`, `y-z` and above `z`. Each has one bit.
    """

    def __init__(self, sets: Iterable[CharSet] = ()) -> None:
        edges = (edge for chars in sets for low, high in chars for edge in (low, high + 1))
        self._starts = sorted({0, *edges})

    @classmethod
    def of(cls, definition: n.Definition) -> CharacterClasses:
        """The classes by which a parser for this definition can go different ways."""
        nodes = definition.nodes
        automata = (dfa for node in nodes if isinstance(node, n.Regex) for dfa in languages(node))
        sets = {_first_characters(node) for node in nodes}
        sets.update(charset.of(char) for node in nodes for char in _stop_characters(node))
        sets.update(chars for dfa in automata for chars in dfa.labels())
        return cls(sets)

    @cached_property
    def bits(self) -> list[int]:
        return [END_OF_INPUT, *(self.bit(chr(low)) for low in self._starts if low <= charset.LAST)]

    def bit(self, char: str) -> int:
        """The bit of one character's class. The empty string stands for the end of input."""
        return 1 << bisect_right(self._starts, ord(char)) if char else END_OF_INPUT

    def mask(self, chars: CharSet) -> int:
        """The bits of all classes that hold any of these characters."""
        mask = 0
        for low, high in chars:
            mask |= (2 << bisect_right(self._starts, high)) - (1 << bisect_right(self._starts, low))
        return mask

    def characters(self, mask: int) -> CharSet:
        spans = enumerate(pairwise([*self._starts, charset.LAST + 1]), start=1)
        return charset.from_ranges(
            (low, end - 1) for bit, (low, end) in spans if mask >> bit & 1 and low < end
        )


class First(NamedTuple):
    """What a node can do with the next character. The masks may hold too many characters, never too few."""

    consumes: int
    """The characters that it may consume, or before which it may pass a cut."""
    passes: int = 0
    """The characters before which it may match without consuming anything."""
    nullable: bool = False
    """Whether it may match the empty text if all lookahead holds, as it does in a grammar."""
    never_fails: bool = False
    """Whether it is certain to match, whatever the input is."""

    def before(self, follow: int) -> int:
        """The next characters on which the node may succeed, if one of `follow` has to come after it."""
        return self.consumes | (self.passes & follow)


def _optional(consumes: int) -> First:
    return First(consumes, ALL, nullable=True, never_fails=True)


class LeftRecursion(Exception):
    """A node can reach itself without consuming input. `cycle` has the nodes on the way, from that one on."""

    def __init__(self, cycle: list[int]) -> None:
        self.cycle = cycle


class FirstSets:
    """Finds the `First` of each node that is asked for, or raises `LeftRecursion`.

    With `tries_every_rule`, any rule may begin with anything, so that a traced parse shows each attempt.
    """

    def __init__(
        self, definition: n.Definition, classes: CharacterClasses, tries_every_rule: bool = False
    ) -> None:
        self.classes = classes
        self._definition = definition
        self._tries_every_rule = tries_every_rule
        self._known: dict[int, First] = {}

    def of(self, index: int) -> First:
        return self._known.get(index) or unwind(self._find(index, {}))

    def _find(self, index: int, path: dict[int, None]) -> Recursive[First]:
        """`path` has the nodes around this one that begin at the same position, outermost first."""
        if index not in self._known:
            if index in path:
                around = [*path]
                raise LeftRecursion(around[around.index(index) :])
            path[index] = None
            self._known[index] = yield from self._derive(index, path)
            del path[index]
        return self._known[index]

    def _derive(self, index: int, path: dict[int, None]) -> Recursive[First]:
        """Visits only the children that can begin where the node does."""
        node = self._definition.nodes[index]
        if isinstance(node, n.Rule) and self._tries_every_rule:
            return First(ALL, ALL, nullable=True)
        inside = self._definition.inside(index)
        inner: list[First] = []
        for child in inside[1:] if isinstance(node, n.AnyOrder) else inside:
            inner.append((yield self._find(child, path)))
            if isinstance(node, n.Sequence) and not inner[-1].nullable:
                break
        match node:
            case n.Sequence():
                return _sequence(inner)
            case n.Choice():
                return _choice(inner)
            case n.AnyOrder(required=required):
                any_item, all_required = _choice(inner), _sequence(inner[:required])
                separator = (yield self._find(inside[0], path)) if any_item.nullable else First(0)
                consumes = any_item.consumes | (separator.consumes if any_item.passes else 0)
                return First(consumes, all_required.passes, all_required.nullable)
            case n.Repetition(min_count=0):
                return _optional(inner[0].consumes)
            case n.And():
                return First(0, inner[0].before(ALL), nullable=True, never_fails=inner[0].never_fails)
            case n.Start() | n.Not() | n.Has() | n.Behind():
                return First(0, ALL, nullable=True)
            case n.End() | n.CutOff():
                return First(0, END_OF_INPUT, nullable=True)
            case n.Cut() | n.Until() | n.String():
                return _optional(ALL)
        return inner[0] if inner else self._terminal(node)

    def _terminal(self, node: n.Node) -> First:
        consumes = self.classes.mask(_first_characters(node))
        match node:
            case n.Epsilon() | n.Literal("") | n.Space() | n.Chars(min_count=0):
                return _optional(consumes)
            case n.Regex(exclude=exclude) if languages(node).matched.accepts(""):
                return First(consumes, ALL, nullable=True, never_fails=not exclude)
        return First(consumes)


def _sequence(parts: Iterable[First]) -> First:
    consumes, passes, nullable, never_fails = _optional(0)
    for part in parts:
        consumes |= passes & part.consumes
        passes &= part.passes
        nullable &= part.nullable
        never_fails &= part.never_fails
    return First(consumes, passes, nullable, never_fails)


def _choice(options: Iterable[First]) -> First:
    consumes, passes, nullable, never_fails = First(0)
    for option in options:
        consumes |= option.consumes
        passes |= option.passes
        nullable |= option.nullable
        never_fails |= option.never_fails
    return First(consumes, passes, nullable, never_fails)


def _first_characters(node: n.Node) -> CharSet:
    match node:
        case n.Literal(text) | n.Token(text):
            return charset.of(text[:1])
        case n.Chars():
            return node.members
        case n.Regex():
            return charset.union(*(chars for chars, _ in languages(node).matched.edges[0]))
        case n.Space():
            return SPACES
    return charset.EVERYTHING if isinstance(node, n.Any) else ()


def _stop_characters(node: n.Node) -> str:
    """The characters at which a node that reads long text has to look more closely."""
    if isinstance(node, n.Until):
        return node.padding + "".join(text[:1] for text in node.delimiters)
    # The space is here because its class begins where the control characters end.
    return f"{node.delimiter}\\ " if isinstance(node, n.String) else ""
