"""Makes regular languages from expressions, texts, lengths and other languages, and measures them."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from functools import lru_cache

from peg.automata.alphabet import Alphabet
from peg.automata.budget import CACHED, STATE_COST, AutomatonBudget, check_states, remembered
from peg.automata.dfa import ANYTHING, NOTHING, Dfa, Edge, State, explore
from peg.automata.nfa import FINAL, Nfa
from peg.base import charset
from peg.base.charset import EVERYTHING
from peg.base.expressions import Expr


@remembered(CACHED)
def from_expression(expr: Expr) -> Dfa:
    """The language of an expression that holds no reference and no token."""
    nfa = Nfa(AutomatonBudget())
    return nfa.determinize(nfa.expression(expr, FINAL))


def from_texts(texts: Iterable[str]) -> Dfa:
    """The language of exactly these strings."""
    return _from_texts(frozenset(texts))


@remembered(CACHED)
def _from_texts(texts: frozenset[str]) -> Dfa:
    budget = AutomatonBudget()
    characters = set("".join(texts))
    budget.spend(STATE_COST * len(characters))
    sets = {character: charset.of(character) for character in characters}
    alphabet = Alphabet(sets.values(), budget)

    def moves(endings: frozenset[str]) -> list[tuple[int, frozenset[str]]]:
        budget.spend(sum(1 + len(ending) // 128 for ending in endings))
        by_first: dict[str, list[str]] = defaultdict(list)
        for ending in filter(None, endings):
            by_first[ending[0]].append(ending[1:])
        return [(alphabet.masks[sets[first]], frozenset(rests)) for first, rests in by_first.items()]

    return explore(alphabet, texts, moves, lambda endings: "" in endings, budget)


def from_steps(
    characters: str,
    start: State,
    step: Callable[[State, str], State | None],
    accepts: Callable[[State], bool],
) -> Dfa:
    """The language of a state machine that reads only these characters.

    `step` gives the next state, or `None` to refuse the character.
    """
    budget = AutomatonBudget()
    alphabet = Alphabet(map(charset.of, characters), budget)
    masks = [(character, alphabet.masks[charset.of(character)]) for character in characters]

    def moves(state: State) -> list[tuple[int, State]]:
        budget.spend(len(masks))
        return [(mask, then) for character, mask in masks if (then := step(state, character)) is not None]

    return explore(alphabet, start, moves, accepts, budget)


@remembered(CACHED)
def concat(first: Dfa, second: Dfa) -> Dfa:
    nfa = Nfa(AutomatonBudget())
    return nfa.determinize(nfa.automaton(first, nfa.automaton(second, FINAL)))


@remembered(CACHED)
def through_first(dfa: Dfa) -> Dfa:
    """The strings that end where their first match of `dfa` ends.

    For the word `ab`, those include `ab` and `xaab`, but not `abab`. For words, this is the Aho-Corasick
    automaton.
    """
    nfa = Nfa(AutomatonBudget())
    return nfa.determinize(nfa.automaton(ANYTHING, nfa.automaton(dfa, FINAL)), decisive=FINAL)


def containing(dfa: Dfa) -> Dfa:
    """The strings with a match somewhere inside."""
    return concat(through_first(dfa), ANYTHING)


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
    """The lengths of the shortest and the longest string. The second is `None` if there is no bound.

    The empty language gives `(0, 0)`.
    """
    return _shortest(dfa), _longest(dfa)


def _shortest(dfa: Dfa) -> int:
    depths = {0: 0}
    for state, edges in enumerate(dfa.edges):  # States are numbered breadth first.
        for _, target in edges:
            depths.setdefault(target, depths[state] + 1)
    return min((depths[state] for state in dfa.accepting), default=0)


def _longest(dfa: Dfa) -> int | None:
    """Visits the states in topological order. If some are never reached, there is a cycle and so no bound."""
    waiting = Counter(target for edges in dfa.edges for _, target in edges)
    ready = [] if waiting[0] else [(0, 0)]
    for state, depth in ready:
        for _, target in dfa.edges[state]:
            waiting[target] -= 1
            if not waiting[target]:
                ready.append((target, depth + 1))
    return ready[-1][1] if len(ready) == len(dfa.edges) else None
