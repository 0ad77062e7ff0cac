"""Compiles runs of neighbouring nodes to single regexes, for input that is complete.

`"<n>" + tag("n", chars("[0-9]")) + "</n>"` becomes `<n>([0-9]{1,}+)</n>`, and the group gives the marks.
If such a regex matches, the nodes would match the same text. If it does not, the machine tries the nodes one
by one. So a regex is free to give up. It does so at recursion, at a tag or cut that may not be reached, and
where the parser might backtrack after reading far, since the machine has to count that work.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

from peg import limits
from peg.definition import nodes as n
from peg.definition.first_sets import ALL, END_OF_INPUT, SPACES, FirstSets
from peg.parsing.instructions import CLOSE, RegexRun
from peg.parsing.patterns import NEVER, Patterns, character_class, count, run_of, short_string_body

_MOST_LEVELS = 30
_WORD = 16
"""A generous guess at the length of a repeated item that is not long itself."""


class _Piece(NamedTuple):
    """The pattern of one node, and what the nodes around it have to know about it."""

    pattern: str
    fallible: bool = True
    long: bool = False
    """It may read more characters than a retry gets for free."""
    gives_up: bool = False
    """It may fail where the parser would not, or after reading far. Nothing else may then be tried."""


def _is_long(most: int | None) -> bool:
    return most is None or most > limits.FREE_RETRY


class _Unfit(Exception):
    """The node cannot be written as one regex."""


class RegexRuns:
    """Finds the runs of one definition. `large` are the nodes that the program calls like rules."""

    def __init__(self, definition: n.Definition, first_sets: FirstSets, large: frozenset[int]) -> None:
        self._definition = definition
        self._first_sets = first_sets
        self._large = large
        self._known: dict[tuple[int, bool], str | None] = {}

    def pattern(self, index: int, in_lookahead: bool) -> str | None:
        """A node's pattern, if it has one without groups.

        Only a rule's pattern may give up on some branches. If any node's could, each of several nested
        nodes would read the same text and give up in turn.
        """
        if (index, in_lookahead) not in self._known:
            partly = isinstance(self._definition.nodes[index], n.Rule)
            try:
                piece = _Writer(self._definition, self._first_sets, in_lookahead, partly).piece(index, 0)
            except _Unfit:
                piece = None
            self._known[index, in_lookahead] = piece and piece.pattern
        return self._known[index, in_lookahead]

    def fits(self, index: int, in_lookahead: bool) -> bool:
        """Whether a node can be part of a run. Tags, keys and cuts can, if only sequences hold them."""
        node = self._definition.nodes[index]
        if isinstance(node, n.Tag | n.Key | n.Cut | n.Sequence) and index not in self._large:
            return all(self.fits(child, in_lookahead) for child in n.children(node))
        return self.pattern(index, in_lookahead) is not None

    def runs(self, children: Sequence[int], in_lookahead: bool) -> list[list[int]]:
        """The children of a sequence, with neighbours together where one regex can match them."""
        runs: list[list[int]] = []
        joinable = False
        for child in children:
            fits = not isinstance(self._definition.nodes[child], n.Rule) and self.fits(child, in_lookahead)
            if fits and joinable and len(runs[-1]) < _MOST_LEVELS:
                runs[-1].append(child)
            else:
                runs.append([child])
            joinable = fits
        return runs

    def compiled(self, run: Sequence[int], in_lookahead: bool) -> RegexRun:
        groups: list[int] = []
        marks: list[tuple[int, str]] = []
        key, cuts = 0, False

        def pattern(index: int) -> str:
            nonlocal key, cuts
            node = self._definition.nodes[index]
            if (plain := self.pattern(index, in_lookahead)) is not None:
                return plain
            cuts |= isinstance(node, n.Cut)
            if not isinstance(node, n.Key) and (in_lookahead or not isinstance(node, n.Tag)):
                return "".join(map(pattern, n.children(node)))
            groups.append(group := len(groups) + 1)
            if isinstance(node, n.Tag):
                marks.append((group, node.tag))
            inner = pattern(node.child)
            if isinstance(node, n.Tag):
                marks.append((group, CLOSE))
            else:
                key = group
            return f"({inner})"

        regex = re.compile("".join(map(pattern, run)))
        return regex, tuple(marks), key, cuts


class _Writer:
    """Writes one node's pattern. With `partly`, a branch that no regex can match gives up instead."""

    def __init__(
        self, definition: n.Definition, first_sets: FirstSets, in_lookahead: bool, partly: bool
    ) -> None:
        self._definition = definition
        self._first_sets = first_sets
        self._in_lookahead = in_lookahead
        self._partly = partly
        self._inside: set[int] = set()
        self._visits = 0

    def piece(self, index: int, level: int) -> _Piece | None:
        """`None` stands for a regex that always gives up."""
        self._visits += 1
        if self._visits > limits.REGEX_RUN_NODES or level > _MOST_LEVELS:
            raise _Unfit
        piece = None
        if index not in self._inside:
            self._inside.add(index)
            piece = self._new_piece(index, level + 1)
            self._inside.remove(index)
        if piece is None and not self._partly:
            raise _Unfit
        return piece

    def _new_piece(self, index: int, level: int) -> _Piece | None:
        match node := self._definition.nodes[index]:
            case n.Until() | n.Start() | n.Key() | n.Has() | n.Json() | n.Recall() | n.Behind() | n.CutOff():
                return None
            case n.Regex() | n.AnyOrder():
                return None
            case n.Tag() | n.Cut() if not self._in_lookahead:
                return None
            case n.Literal() | n.Any() | n.End():
                return _Piece(Patterns(self._definition).of(index))
            case n.Chars() | n.Space():
                least, most = (node.min_count, node.max_count) if isinstance(node, n.Chars) else (0, None)
                chars = node.members if isinstance(node, n.Chars) else SPACES
                return _Piece(run_of(chars, least, most), least > 0, _is_long(most))
            case n.String():
                return _Piece(short_string_body(node), gives_up=True)
            case n.Choice(children):
                return self._choice(children, level)
            case n.Repetition():
                return self._repetition(node, level)
            case n.And() | n.Not():
                return self._lookahead(node, level)
        return self._sequence(self._definition.inside(index), level)

    def _sequence(self, children: Sequence[int], level: int) -> _Piece | None:
        pattern, fallible, long, gives_up = "", False, False, False
        for child in children:
            if (inner := self.piece(child, level)) is None:
                return None
            pattern += inner.pattern
            gives_up |= inner.gives_up or (long and inner.fallible)
            fallible |= inner.fallible
            long |= inner.long
        return _Piece(pattern, fallible, long, gives_up)

    def _choice(self, children: Sequence[int], level: int) -> _Piece | None:
        options: list[_Piece] = []
        undecided = 0  # The next characters for which an earlier option may have given up.
        for child in children:
            inner, first = self.piece(child, level), self._first_sets.of(child).before(ALL)
            if inner and first & ~undecided:
                options.append(
                    inner._replace(
                        pattern=not_followed_by(self._first_sets, first & undecided) + inner.pattern
                    )
                )
            if not inner or inner.gives_up:
                undecided |= first
        if not options:
            return None if undecided else _Piece(NEVER)
        pattern = f"(?>{'|'.join(option.pattern for option in options)})"
        return _Piece(pattern, True, any(option.long for option in options), bool(undecided))

    def _repetition(self, node: n.Repetition, level: int) -> _Piece | None:
        least, most = node.min_count, node.max_count
        inner, first = self.piece(node.child, level), self._first_sets.of(node.child)
        if inner is None or (first.passes and most != 1):
            return (
                None if least else _Piece(not_followed_by(self._first_sets, first.before(ALL)), gives_up=True)
            )
        done = not_followed_by(self._first_sets, first.before(ALL)) if inner.gives_up else ""
        if (least, most) == (0, 1):
            return _Piece(f"(?>{inner.pattern}|{done})", inner.gives_up, inner.long, inner.gives_up)
        gives_up = inner.gives_up or (inner.long and least > 1)
        pattern = f"(?>(?:{inner.pattern}){count(least, most)}){done}"
        return _Piece(pattern, least > 0 or gives_up, inner.long or _is_long(most and most * _WORD), gives_up)

    def _lookahead(self, node: n.And | n.Not, level: int) -> _Piece | None:
        inner = self.piece(node.child, level)
        if inner is None or inner.long or inner.gives_up:
            return None
        return _Piece(f"(?{'=' if isinstance(node, n.And) else '!'}{inner.pattern})")


def not_followed_by(first_sets: FirstSets, mask: int) -> str:
    """A lookahead that fails if the next character, or the end of input, is in the mask."""
    chars = first_sets.classes.characters(mask)
    return (f"(?!{character_class(chars)})" if chars else "") + (r"(?!\Z)" if mask & END_OF_INPUT else "")
