"""Removes recursion from rules, so that llguidance can take them as regular expressions.

Tail recursion becomes a loop, which is exact. Any other recursion is written out to a fixed depth. Rules
outside a cycle stay as they are. The new names hold a dollar sign, which no name in GBNF does.
"""

from collections.abc import Container, Hashable, Iterable, Iterator, Mapping
from typing import TypeAlias, TypeVar

from peg import limits
from peg.base import charset
from peg.base.cache import WeighedCache
from peg.base.expressions import EMPTY, NEVER, Alt, Chars, Expr, Ref, Repeat, Rules, Seq, alt, repeat, seq
from peg.errors import LimitError
from peg.gbnf.analysis import callees_first, references_of
from peg.gbnf.simplify import UNWRITABLE, substitute

Key = TypeVar("Key", bound=Hashable)

Tails: TypeAlias = dict[str | None, Expr]
"""A rule's body, split by the rule in which each alternative ends.

`"a" x | "b" y | "c"` is `{"x": "a", "y": "b", None: "c"}`.
"""

_Automaton: TypeAlias = tuple[tuple[tuple[int, Expr], ...], ...]
"""For each state, where it leads and by what text. The numbers past the last state are exits."""

_Solution: TypeAlias = tuple[list[dict[int, Expr]], Rules]
"""For each state the text that leads to each exit, and the rules that those texts use."""

_SOLUTIONS = WeighedCache[_Solution](capacity=20_000)
"""Weighed in rules. Each request to a format has the same free text."""


class Parts:
    """Gives names to expressions, so that one can be used many times without being copied."""

    def __init__(self, prefix: str) -> None:
        self.rules: Rules = {}
        self._prefix = prefix
        self._names: dict[Expr, Ref] = {}
        self._automata: dict[_Automaton, int] = {}

    def named(self, expr: Expr) -> Expr:
        if isinstance(expr, Ref) or expr in (NEVER, EMPTY):
            return expr
        if expr not in self._names:
            self._names[expr] = Ref(f"{self._prefix}{len(self._names)}")
            self.add({self._names[expr].name: expr})
        return self._names[expr]

    def add(self, rules: Rules) -> None:
        self.rules |= rules
        check_parts(len(self.rules))

    def solved(self, cycle: Mapping[Key, Mapping[Key, Expr]]) -> dict[Key, dict[Key, Expr]]:
        """Takes the text from each state of a cycle to the next, and gives that from each to each exit."""
        keys = list(dict.fromkeys([*cycle, *(to for edges in cycle.values() for to in edges)]))
        numbers = {key: number for number, key in enumerate(keys)}
        automaton = tuple(
            tuple((numbers[to], text) for to, text in edges.items()) for edges in cycle.values()
        )
        prefix = f"{self._prefix}{self._automata.setdefault(automaton, len(self._automata))}$"
        if not (solution := _SOLUTIONS.get((automaton, prefix))):
            solution = _solved(automaton, Parts(prefix))
            _SOLUTIONS.add((automaton, prefix), solution, len(automaton) + len(solution[1]))
        to_exits, rules = solution
        self.add(rules)
        return {key: {keys[to]: text for to, text in to_exits[numbers[key]].items()} for key in cycle}


def check_parts(count: int) -> None:
    if count > limits.LLGUIDANCE_PARTS:
        raise LimitError(f"for llguidance, the grammar needs more than {limits.LLGUIDANCE_PARTS:,} parts")


def without_recursion(rules: Rules) -> Rules:
    """Rules for the same texts, but for those that nest too deeply, in which no rule leads to itself."""
    changed: Rules = {}
    for cycle in _recursive(rules):
        changed |= (looped := without_tail_recursion(cycle))
        for nesting in _recursive(looped):
            changed |= _unrolled(nesting)
        check_parts(len(changed))
    return rules | changed


def without_tail_recursion(rules: Rules) -> Rules:
    """Equivalent rules in which those that end in each other, as an automaton's states do, are loops."""
    parts = Parts(f"{next(iter(rules))}$loop")
    tails: dict[str | None, Tails] = {name: tails_of(body, rules) for name, body in rules.items()}
    for cycle in cycles(tails):
        if is_recursive(cycle, tails):
            tails |= parts.solved({name: tails[name] for name in cycle})
    return {
        name: alt(*(seq(before, Ref(end) if end else EMPTY) for end, before in tails[name].items()))
        for name in rules
    } | parts.rules


def tails_of(expr: Expr, rules: Container[str]) -> Tails:
    """Splits an expression by which of `rules` it ends in."""
    match expr:
        case Ref(name) if name in rules:
            return {name: EMPTY}
        case Seq((*first, last)):
            return {end: seq(*first, before) for end, before in tails_of(last, rules).items()}
        case Repeat(item, 0, 1):
            return tails_of(Alt((item, EMPTY)), rules)
        case Alt(options):
            return merged(edge for option in options for edge in tails_of(option, rules).items())
    return {None: expr}


def merged(edges: Iterable[tuple[Key, Expr]]) -> dict[Key, Expr]:
    """Makes the texts that lead to the same place alternatives."""
    texts: dict[Key, Expr] = {}
    for to, text in edges:
        texts[to] = alt(texts[to], text) if to in texts else text
    return texts


def cycles(edges: Mapping[Key, Iterable[Key]]) -> Iterator[list[Key]]:
    """The strongly connected components, each after those that it leads to, by Gabow's algorithm.

    Each begins with its entry. An edge that leaves the mapping is ignored.
    """
    unplaced: list[Key] = []
    places: dict[Key, int | None] = {}  # Where a key stands in `unplaced`, or None once it has left.
    entries: list[int] = []
    path: list[tuple[int, Iterator[Key]]] = [(-1, iter(edges))]
    while path:
        for key in path[-1][1]:
            if key in places:
                while (place := places[key]) is not None and entries[-1] > place:
                    entries.pop()
            elif key in edges:
                places[key] = place = len(unplaced)
                unplaced.append(key)
                entries.append(place)
                path.append((place, iter(edges[key])))
                break
        else:
            place = path.pop()[0]
            if path and entries[-1] == place:
                cycle = unplaced[entries.pop() :]
                del unplaced[place:]
                for key in cycle:
                    places[key] = None
                yield cycle


def is_recursive(cycle: list[Key], edges: Mapping[Key, Container[Key]]) -> bool:
    """Whether a result of `cycles` leads to itself. Each key outside a cycle is a result of its own."""
    return len(cycle) > 1 or cycle[0] in edges[cycle[0]]


def _recursive(rules: Rules) -> Iterator[Rules]:
    """The groups of rules that lead to each other."""
    references = references_of(rules)
    for cycle in cycles(references):
        if is_recursive(cycle, references):
            yield {name: rules[name] for name in cycle}


def _solved(automaton: _Automaton, parts: Parts) -> _Solution:
    """Eliminates the states from the last to the first, by Arden's rule: `x ::= a x | b` is `a* b`."""
    states = [dict(edges) for edges in automaton]
    after_anything = _exits_after_anything(states)
    for state in reversed(range(len(states))):
        loop = repeat(states[state].pop(state, NEVER))
        edges = states[state] = {to: parts.named(seq(loop, text)) for to, text in states[state].items()}
        for earlier in states[:state]:
            if state in earlier:
                way_in = parts.named(earlier.pop(state))
                for to, text in edges.items():
                    earlier[to] = parts.named(alt(earlier.get(to, NEVER), seq(way_in, text)))
    to_exits: list[dict[int, Expr]] = []
    for edges in states:
        onward = {to: to_exits[to] if to < len(states) else {to: EMPTY} for to in edges}
        texts = merged((exit, seq(edges[to], text)) for to in edges for exit, text in onward[to].items())
        to_exits.append({exit: parts.named(text) for exit, text in (texts | after_anything).items()})
    return to_exits, parts.rules


def _exits_after_anything(states: list[dict[int, Expr]]) -> dict[int, Expr]:
    """The exits of a cycle that can follow any text at all, each with the plain way to write that.

    llguidance makes a mask without trying each token only where it sees a repetition of one wide class.
    """
    for edges in states:
        inside = alt(*(text for to, text in edges.items() if to < len(states)))
        options = inside.options if isinstance(inside, Alt) else (inside,)
        classes = (option.chars for option in options if isinstance(option, Chars))
        if charset.union(UNWRITABLE, *classes) != charset.EVERYTHING:
            return {}
    return {
        exit: seq(repeat(Chars(charset.EVERYTHING)), text)
        for exit, text in states[0].items()
        if exit >= len(states) and all(edges.get(exit) == text for edges in states)
    }


def _unrolled(rules: Rules) -> Rules:
    """Copies the rules of a cycle once for each level. Each reference back is to the level below."""
    inside = {name: [it for it in used if it in rules] for name, used in references_of(rules).items()}
    order = callees_first(rules, inside)
    parts = Parts(f"{order[-1]}$level")
    latest: dict[Expr, Expr] = dict.fromkeys(map(Ref, rules), NEVER)
    for _ in range(limits.LLGUIDANCE_NESTING + 1):
        for name in order:
            latest[Ref(name)] = parts.named(substitute(rules[name], lambda leaf: latest.get(leaf, leaf)))
    return parts.rules | {name: latest[Ref(name)] for name in rules}
