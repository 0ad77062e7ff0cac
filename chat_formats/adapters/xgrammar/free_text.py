"""Respells the automata of free text, such as reasoning or a raw value, which have a rule for each state.

Nearly every character leads on from each such state, so the engine would try its whole vocabulary in each of
a hundred, for every request. Respelled, most states read no character themselves. They call a few rules that
all of them share, one for each block of characters, and the engine caches those:

    text-02 ::= [p] text-03 | [^<p] text        # after "</"
    text-02 ::= p text-03 | (a-to-d | e-to-l | m-to-r-but-p | s-to-z | others) text
"""

import string
from collections import defaultdict
from collections.abc import Iterator
from functools import cache, lru_cache, reduce
from typing import NamedTuple

from chat_formats.adapters.xgrammar.pieces import Pieces
from peg.base import charset
from peg.base.charset import CharSet
from peg.base.expressions import Alt, Chars, Expr, Ref, Rules, Seq, alt, children, one_of, repeat, seq
from peg.gbnf.simplify import writable

_ANY = writable(charset.EVERYTHING)
_LETTERS = charset.of(string.ascii_letters)
_SIGNS = charset.of(string.punctuation)
_IN_MARKERS = charset.of("\t\n\r\"'/<=>`|")
_WORD = charset.union(_LETTERS, _SIGNS)

_BLOCKS = {
    **dict.fromkeys(map(charset.of, ("abcd", "efghijkl", "mnopqr", "stuvwxyz", "_")), _LETTERS),
    **dict.fromkeys(map(charset.of, ("ABCDEFGHIJKL", "MNOPQRSTUVWXYZ")), _LETTERS),
    _IN_MARKERS: _IN_MARKERS,
    charset.of("!#$%&()*+,-.:;?@[\\]^{}~"): _WORD,
    charset.intersection(_ANY, ((0x80, charset.LAST),)): (),
}
"""Characters that begin some thousands of tokens, each with those that such a token mostly goes on with."""

_USUAL_STOPS = charset.of("<=>")
"""Markers mostly end in one of these. Automata that stop at no other share their lookaheads, and so rules."""

_LEADS = (0, 3, 6)
"""The only counts of characters that a lookahead vouches for, for the same reason."""

_both = lru_cache(1024)(charset.intersection)


class _Edge(NamedTuple):
    chars: CharSet
    target: str


def respell_free_text(rules: Rules) -> dict[str, str]:
    """New bodies for the states of free text among the rules, and those of the rules that they then need."""
    bodies: dict[str, str] = {}
    for states in _automata(rules):
        bodies |= _respelled(tuple((name, rules[name]) for name in states))
    return bodies


def _edge(option: Expr) -> _Edge | None:
    match option:
        case Seq((Chars(chars), Ref(target))):
            return _Edge(writable(chars), target)
    return None


@lru_cache(4096)
def _edges(body: Expr) -> tuple[_Edge, ...]:
    return tuple(filter(None, map(_edge, children(body))))


def _automata(rules: Rules) -> Iterator[list[str]]:
    """The states of free text, in groups that no edge joins. Each has a wide edge to another such state."""
    edges = {name: _edges(body) for name, body in rules.items() if type(body) is Alt}
    wide = {name: to for name in edges for chars, to in edges[name] if charset.is_wide(chars)}
    neighbours = defaultdict(list)
    for name in wide:
        for _, to in edges[name]:
            neighbours[name].append(to)
            neighbours[to].append(name)
    for ending in (endings := [to for to in wide.values() if to not in wide]):
        endings += [name for name in neighbours[ending] if wide.get(name) == ending and wide.pop(name)]
    while wide:
        group = [wide.popitem()[0]]
        for name in group:
            group += [other for other in neighbours[name] if wide.pop(other, None)]
        yield sorted(group)


@lru_cache(64)
def _respelled(states: tuple[tuple[str, Expr], ...]) -> dict[str, str]:
    return _Automaton(dict(states)).respelled()


class _Automaton:
    """One group of states. Text *rests* in a state whose wide edge leads to itself, and that state stays."""

    def __init__(self, bodies: Rules) -> None:
        self._bodies = bodies
        self._pieces = Pieces()
        self._edges = {name: _edges(body) for name, body in bodies.items()}
        self._wide = {
            name: max(edges, key=lambda edge: charset.is_wide(edge.chars))
            for name, edges in self._edges.items()
        }
        self._resting = {name: chars for name, (chars, to) in self._wide.items() if to == name}
        self._openers = {chars for name in self._resting for chars, to in self._edges[name] if to != name}
        # A stop is a character that a state refuses, or with which the text is no longer free.
        self._stops = {
            name: charset.difference(_ANY, charset.union(*(chars for chars, to in edges if to in bodies)))
            for name, edges in self._edges.items()
        }
        stop = charset.union(_USUAL_STOPS, *self._stops.values())
        self._to_stop = seq(repeat(one_of(charset.difference(_ANY, stop))), Chars(stop))
        self._blocks = _blocks(reduce(charset.intersection, {chars for chars, _ in self._wide.values()}))
        self._spelled, self._lead = cache(self._new_spelling), cache(self._new_lead)
        self._settled = cache(self._new_settled)

    def respelled(self) -> dict[str, str]:
        for name, body in self._bodies.items():
            if name not in self._resting:
                options = (self._spelled(edge) if (edge := _edge(each)) else each for each in children(body))
                self._pieces.define(name, alt(*options))
        return self._pieces.bodies

    def _new_spelling(self, edge: _Edge) -> Expr:
        """One character of an edge, and then its target."""
        chars, target = edge
        if target not in self._bodies or (chars in self._openers and not _has_space(chars)):
            # Few tokens begin so, but special ones do. No lookahead would settle those.
            return self._pieces.add(seq(Chars(chars), Ref(target)))
        onward, rest = self._wide[target]
        is_space_in_marker = _has_space(chars) and not charset.is_wide(chars) and rest != target
        lead = 0 if is_space_in_marker else self._lead(target)
        parts = ((_both(chars, block), more) for block, more in self._blocks.items())
        steps = [self._step(Chars(part), more, target, lead) for part, more in parts if part]
        spelled = seq(self._pieces.add(alt(*steps)) if len(steps) > 1 else steps[0], Ref(target))
        if not (is_space_in_marker and rest in self._resting):
            return spelled
        # Hundreds of tokens are a space and then signs. A second way for those settles them ahead.
        signs = seq(" ", one_of(_both(onward, _SIGNS)))
        return alt(spelled, seq(self._step(signs, _IN_MARKERS, rest, self._lead(rest)), Ref(rest)))

    def _step(self, first: Expr, more: CharSet, target: str, lead: int) -> Expr:
        """A rule for `first`. Where the text then rests, it takes `more`: a lookahead is slower."""
        return self._settled(first, _both(more, self._resting.get(target, ())), lead)

    def _new_settled(self, first: Expr, more: CharSet, lead: int) -> Expr:
        lookahead = seq(*[Chars(_ANY)] * lead, self._to_stop)
        return self._pieces.settled(first, repeat(one_of(more)), lookahead)

    def _new_lead(self, state: str) -> int:
        """How many characters of any kind can surely follow in a state, with the text still free."""
        states, lead = {state}, 0
        while lead < _LEADS[-1] and not any(self._stops[each] for each in states):
            states, lead = (
                {to for each in states for _, to in self._edges[each] if to in self._bodies},
                lead + 1,
            )
        return max(each for each in _LEADS if each <= lead)


def _blocks(common: CharSet) -> dict[CharSet, CharSet]:
    """The blocks of an automaton whose wide edges all hold `common`. Those inside it join the rest."""
    cut = {block: more for block, more in _BLOCKS.items() if charset.difference(block, common)}
    return cut | {charset.difference(_ANY, charset.union(*cut)): _WORD}


def _has_space(chars: CharSet) -> bool:
    return charset.contains(chars, ord(" "))
