"""Respells the automata of free text, such as reasoning or a raw value, which have a rule for each state.

Such a state takes nearly every character, so the engine would try its whole vocabulary in each of about a
hundred states, for every request. Respelled, most states read no character themselves. They call a few shared
rules instead, one for each block of characters, and the engine caches those. After `</`, for example:

    before:  text-02 ::= [p] text-03 | [^<p] text
    after:   text-02 ::= p text-03 | (a-to-d | e-to-l | m-to-r-but-p | s-to-z | others) text
"""

from collections import defaultdict
from collections.abc import Iterator
from functools import cache, lru_cache, reduce
from typing import NamedTuple

from chat_formats.adapters.xgrammar.pieces import LETTERS, Pieces
from peg.base import charset
from peg.base.cache import cached_while_in_use
from peg.base.charset import CharSet
from peg.base.expressions import EMPTY, Alt, Chars, Expr, Ref, Rules, Seq, alt, children, one_of, repeat, seq
from peg.base.recursion import reached_from
from peg.gbnf.simplify import writable

_ANY = writable(charset.EVERYTHING)

_BLOCKS = [
    *map(charset.of, ("abcd", "efghijkl", "mnopqr", "stuvwxyz", "ABCDEFGHIJKL", "MNOPQRSTUVWXYZ", "_")),
    *map(charset.of, ("\t\n\r\"'/<=>`|", "!#$%&()*+,-.:;?@[\\]^{}~")),
    charset.intersection(_ANY, ((0x80, charset.LAST),)),
]
"""Sets of characters that each begin a few thousand tokens. Larger ones slow compiling; more slow masks."""

# Automata share a rule only if its lookahead is the same, and it is always safe for a lookahead to settle
# fewer tokens. So these openers and stops always count, and a lead is rounded down to one of these lengths.
_USUAL_OPENERS = charset.of("<`")
_USUAL_STOPS = charset.of("<=>")
_LEADS = (0, 3, 6)

_SAME_FIRST_BYTES = 64
"""How many consecutive characters differ only in the last byte of their UTF-8."""

_intersection = lru_cache(1024)(charset.intersection)


class _Edge(NamedTuple):
    """A transition of an automaton. It is *wide* if it takes most characters."""

    chars: CharSet
    target: str

    @property
    def is_wide(self) -> bool:
        return charset.is_wide(self.chars)


def respell_free_text(rules: Rules) -> dict[str, str]:
    """New bodies for the rules that are states of free text, and for the new rules that those call."""
    bodies: dict[str, str] = {}
    for states in _automata(rules):
        bodies |= _respelled(tuple((name, rules[name]) for name in states))
    return bodies


def _edge(option: Expr) -> _Edge | None:
    match option:
        case Seq((Chars(chars), Ref(target))):
            return _Edge(writable(chars), target)
    return None


@cached_while_in_use
def _edges(body: Expr) -> tuple[_Edge, ...]:
    return tuple(filter(None, map(_edge, children(body))))


def _automata(rules: Rules) -> Iterator[list[str]]:
    """The states of free text, in connected groups. Each such state has a wide edge to another."""
    edges = {name: _edges(body) for name, body in rules.items() if type(body) is Alt}
    wide = {name: edge.target for name in edges for edge in edges[name] if edge.is_wide}
    # If following the wide edges comes to an end, as in a bounded count, the text is not free.
    sources = defaultdict(list)
    for name, target in wide.items():
        sources[target].append(name)
    free = wide.keys() - reached_from(sources.keys() - wide.keys(), sources.__getitem__)
    neighbours = defaultdict(list)
    for name in free:
        for target in free.intersection(to for _, to in edges[name]):
            neighbours[name].append(target)
            neighbours[target].append(name)
    for name in wide:
        if name in free:
            free -= (group := reached_from([name], neighbours.__getitem__))
            yield sorted(group)


@lru_cache(32)
def _respelled(states: tuple[tuple[str, Expr], ...]) -> dict[str, str]:
    return _Automaton(dict(states)).respelled()


class _Automaton:
    """Respells one connected group of states. It uses these words:

    - A *resting* state is one whose wide edge leads back to itself. Most text is read there.
    - An *opener*, such as `<`, is a character that leaves a resting state.
    - A *stop* is a character that some state refuses, or that ends the free text.
    - A state's *lead* is how many arbitrary characters can follow there before one may be a stop.
    """

    def __init__(self, bodies: Rules) -> None:
        self._bodies = bodies
        self._pieces = Pieces()
        self._edges = {name: _edges(body) for name, body in bodies.items()}
        self._wide = {name: edge for name in bodies for edge in self._edges[name] if edge.is_wide}
        self._resting = {name: chars for name, (chars, to) in self._wide.items() if to == name}
        self._openers = {chars for name in self._resting for chars, to in self._edges[name] if to != name}
        self._stops = {
            name: charset.difference(_ANY, charset.union(*(chars for chars, to in edges if to in bodies)))
            for name, edges in self._edges.items()
        }
        self._any_stop = charset.union(_USUAL_STOPS, *self._stops.values())
        # A block that every wide edge takes whole needs no rule of its own, and joins the other characters.
        common = reduce(_intersection, {edge.chars for edge in self._wide.values()})
        self._blocks = [block for block in _BLOCKS if _intersection(block, common) != block]
        self._blocks.append(charset.difference(_ANY, charset.union(*self._blocks)))
        self._spelled, self._lookahead = cache(self._new_spelling), cache(self._new_lookahead)
        self._settled = cache(self._pieces.settled)

    def respelled(self) -> dict[str, str]:
        """The new bodies. A resting state keeps its own: it calls itself, which the engine handles fast."""
        if any(high - max(low, 0x80) >= _SAME_FIRST_BYTES - 1 for low, high in self._any_stop):
            return {}  # A lookahead would wrongly allow a token that ends in the first bytes of these stops.
        for name, body in self._bodies.items():
            if name not in self._resting:
                options = (self._spelled(edge) if (edge := _edge(each)) else each for each in children(body))
                self._pieces.define(name, alt(*options))
        return self._pieces.bodies

    def _new_spelling(self, edge: _Edge) -> Expr:
        """The new spelling of an edge, which is one of its characters and then its target."""
        chars, target = edge
        if target not in self._bodies or (chars in self._openers and not _has_space(chars)):
            # Few tokens begin with such a character. Special ones do, but no lookahead would settle those.
            return self._pieces.add(seq(Chars(chars), Ref(target)))
        onward, rest = self._wide[target]
        if target != rest and rest in self._resting and _has_space(chars) and not edge.is_wide:
            # Half of all tokens begin with a space. The alternative `at_rest` settles those that are back in
            # a resting state after one more character. Unless a letter is a stop, `spaces` has settled those
            # that go on with a letter, so `at_rest` can leave them out.
            second = onward if _intersection(self._any_stop, LETTERS) else charset.difference(onward, LETTERS)
            at_rest = self._steps([seq(" ", one_of(second))], rest)
            spaces = [
                self._settled(Chars(part), EMPTY, _until(self._any_stop)) for part in self._parts(chars)
            ]
            return alt(seq(self._pieces.add(alt(*spaces)), Ref(target)), at_rest)
        return self._steps([*map(Chars, self._parts(chars))], target)

    def _parts(self, chars: CharSet) -> list[CharSet]:
        return [part for block in self._blocks if (part := _intersection(chars, block))]

    def _steps(self, firsts: list[Expr], target: str) -> Expr:
        """Any of `firsts`, and then the target.

        Before a resting state, the step also takes the rest of a word, which compiles faster.
        """
        word = repeat(one_of(_intersection(LETTERS, self._resting.get(target, ()))))
        steps = [self._settled(first, word, self._lookahead(target)) for first in firsts]
        return seq(self._pieces.add(alt(*steps)) if len(steps) > 1 else steps[0], Ref(target))

    def _new_lookahead(self, state: str) -> Expr:
        """The lookahead for a rule that leads to this state: free text, and then one character more."""
        lead: list[Expr] = [Chars(_ANY)] * self._lead(state)
        if lead and state in self._resting:
            lead[0] = _until(charset.union(_USUAL_OPENERS, charset.difference(_ANY, self._resting[state])))
        return seq(*lead, _until(self._any_stop))

    def _lead(self, state: str) -> int:
        states, lead = {state}, 0
        while lead < _LEADS[-1] and not any(self._stops[each] for each in states):
            states = {to for each in states for _, to in self._edges[each]}
            lead += 1
        return max(each for each in _LEADS if each <= lead)


def _until(chars: CharSet) -> Expr:
    """Any text up to the first of these characters, and that."""
    return seq(repeat(one_of(charset.difference(_ANY, chars))), Chars(chars))


def _has_space(chars: CharSet) -> bool:
    return charset.contains(chars, ord(" "))
