"""Draws random texts from a grammar, for tests. They are short, varied and rich in troublesome characters."""

from __future__ import annotations

from math import inf
from typing import TYPE_CHECKING

from peg import limits
from peg.base import charset
from peg.base.charset import CharSet
from peg.base.expressions import Alt, Chars, Expr, Ref, Repeat, Rules, Seq, Text, children, walk
from peg.errors import LimitError
from peg.gbnf.analysis import shallow
from peg.gbnf.shortest import Shortest
from peg.gbnf.simplify import writable

if TYPE_CHECKING:
    from random import Random

_FREE_STEPS = 6000
"""After this many steps, a sample is finished by the shortest way."""

_LONGEST_DETOUR = 900
"""The most characters that one choice may add to the shortest text."""

_LONGEST_FULL_COUNT = 300
_AWKWARD = " \n\t\"'\\<>/{}[],:=aZ09é漢😀"


class Sampler:
    """Expands rules at random, with a bias that makes each sample end.

    Each branch has a *freedom*, which sets the chance that it chooses at random and not by the shortest way.
    It starts at 1 and falls with each turn of a recursion. Since it is kept for each branch, a long early
    part does not starve a later one.
    """

    def __init__(self, rules: Rules) -> None:
        """The rules must be simplified, and hold no token terminals."""
        self._rules, references = shallow(rules)
        self._shortest = Shortest(self._rules)
        self._distance = {"root": 0}
        for name in (order := ["root"]):
            found = [callee for callee in references[name] if callee not in self._distance]
            self._distance.update(dict.fromkeys(found, self._distance[name] + 1))
            order += found
        self._notable = _notable_characters(self._rules)
        self._favourites: dict[CharSet, list[str]] = {}

    def sample(self, rng: Random) -> str:
        if self._shortest.length(Ref("root")) > limits.GRAMMAR_CHARACTERS:
            raise LimitError(f"the grammar's shortest text is over {limits.GRAMMAR_CHARACTERS:,} characters")
        pieces: list[str] = []
        persistence = rng.choice((0.5, 0.9, 0.98))
        pending: list[tuple[Expr, float, str]] = [(Ref("root"), 1.0, "root")]
        steps = 0
        while pending:
            expr, freedom, rule = pending.pop()
            steps += 1
            free = steps < _FREE_STEPS and rng.random() < 2 * freedom
            if not free and not self._shortest.length(expr):
                continue
            match expr:
                case Text(text):
                    pieces.append(text)
                case Chars(chars):
                    pieces.append(self._character(writable(chars), rng))
                case Ref(name):
                    deeper = self._distance[name] > self._distance[rule]
                    pending.append((self._rules[name], freedom if deeper else freedom * 0.85, name))
                case Seq(items):
                    pending += [(item, freedom, rule) for item in reversed(items)]
                case Alt(options):
                    options = self._affordable(options, _LONGEST_DETOUR if free else 0)
                    if rng.random() < persistence:
                        options = self._onward(options, rule) or options
                    pending.append((rng.choice(options), freedom, rule))
                case Repeat(item, low):
                    times = self._times(expr, rng) if free else low
                    pending += [(item, freedom if times < 4 else freedom / 2, rule)] * times
        return "".join(pieces)

    def _affordable(self, options: tuple[Expr, ...], extra: int) -> tuple[Expr, ...]:
        """The options whose shortest text is at most `extra` characters longer than the shortest of all."""
        most = min(map(self._shortest.length, options)) + extra
        return tuple(option for option in options if self._shortest.length(option) <= most)

    def _onward(self, options: tuple[Expr, ...], rule: str) -> tuple[Expr, ...]:
        """If the options are the edges of an automaton's state, those that go further into a delimiter.

        Choosing them often makes free text hold parts of its delimiter, which is where parsers go wrong.
        """
        moves = {
            option: self._distance[last.name] > self._distance[rule]
            for option in options
            if type(option) is Seq and len(option.items) == 2 and type(last := option.items[1]) is Ref
            if type(option.items[0]) in (Text, Chars)
        }
        falls_back = not all(moves.values())
        return tuple(option for option, onward in moves.items() if onward and falls_back)

    def _times(self, expr: Repeat, rng: Random) -> int:
        """A random count for a repetition. It is mostly small, and sometimes the maximum."""
        room = int(_LONGEST_DETOUR // self._shortest.length(expr.item))
        spare = inf if expr.max is None else expr.max - expr.min
        if spare <= _LONGEST_FULL_COUNT and rng.random() < (0.6 if spare == 1 else 0.1):
            extra = spare
        else:
            extra = 0 if spare == 1 else rng.expovariate(0.5 if children(expr.item) else 0.2)
        return expr.min + int(min(extra, spare, room))

    def _character(self, chars: CharSet, rng: Random) -> str:
        if chars not in self._favourites:
            self._favourites[chars] = [char for char in self._notable if charset.contains(chars, ord(char))]
        if self._favourites[chars] and rng.random() < 0.8:
            return rng.choice(self._favourites[chars])
        low, high = rng.choice(chars)
        return chr(rng.choice((low, high, rng.randint(low, high), rng.randint(low, min(high, low + 94)))))


def _notable_characters(rules: Rules) -> list[str]:
    """The characters that the grammar names one by one, and those that are often mishandled."""
    found = set(_AWKWARD)
    for body in rules.values():
        for expr in walk(body):
            if isinstance(expr, Text):
                found.update(expr.text)
            elif isinstance(expr, Chars):
                found.update(chr(low) for low, high in expr.chars if low == high)
    return sorted(found)
