"""The lengths of the strings in a language."""

from collections import Counter
from functools import lru_cache

from peg.automata.budget import CACHED, check_states
from peg.automata.dfa import NOTHING, Dfa, Edge
from peg.base.charset import EVERYTHING


def of_length(min: int, max: int | None) -> Dfa:
    """Every string of at least `min` and at most `max` characters."""
    if max is not None and max < min:
        return NOTHING
    last = min if max is None else max
    check_states(last + 1)
    chain = [((EVERYTHING, state + 1),) for state in range(last)]
    end: tuple[Edge, ...] = ((EVERYTHING, last),) if max is None else ()
    return Dfa((*chain, end), frozenset(range(min, last + 1)))


@lru_cache(CACHED)
def length_range(dfa: Dfa) -> tuple[int, int | None]:
    """The least and the greatest length, which is None if there is none. The empty language gives (0, 0)."""
    return _shortest(dfa), _longest(dfa)


def _shortest(dfa: Dfa) -> int:
    depths = {0: 0}
    for state, edges in enumerate(dfa.edges):  # States are numbered breadth first.
        for _, target in edges:
            depths.setdefault(target, depths[state] + 1)
    return min((depths[state] for state in dfa.accepting), default=0)


def _longest(dfa: Dfa) -> int | None:
    waiting = Counter(target for edges in dfa.edges for _, target in edges)
    ready = [] if waiting[0] else [(0, 0)]
    for state, depth in ready:
        for _, target in dfa.edges[state]:
            waiting[target] -= 1
            if not waiting[target]:
                ready.append((target, depth + 1))
    return ready[-1][1] if len(ready) == len(dfa.edges) else None
