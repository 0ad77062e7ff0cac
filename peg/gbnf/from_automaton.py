"""Writes a DFA as grammar rules: a state becomes a rule, and each of its edges an alternative."""

from collections.abc import Callable
from functools import cache
from typing import TypeAlias

from peg import limits
from peg.automata import Dfa
from peg.automata.compaction import END, START, Graph, compact
from peg.base.charset import CharSet
from peg.base.expressions import (
    EMPTY,
    NEVER,
    Alt,
    Chars,
    Expr,
    Ref,
    Repeat,
    Seq,
    Text,
    alt,
    children,
    one_of,
    repeat,
    seq,
)
from peg.gbnf.ruleset import RuleSet

Spell: TypeAlias = Callable[[CharSet], Expr]
"""Writes one character of a set, for example with the escapes of a JSON string."""


Loop: TypeAlias = Callable[[Expr], Expr]
"""Writes any number of repetitions of an expression."""


_LONGEST_RUN_IN_A_WORD = 4


def rules_from(rules: RuleSet, dfa: Dfa, hint: str, then: Expr = EMPTY) -> Expr:
    """An expression for a string of `dfa` followed by `then`, which refers to no rule.

    It adds a rule for each state with edges.
    """
    if dfa.is_empty or then == NEVER:
        return NEVER
    return rules.apart(_define_states, dfa, then, hint=hint)


def rules_from_state(rules: RuleSet, dfa: Dfa, state: int, hint: str) -> Expr:
    """An expression for what may follow in a state. It shares its rules with `rules_from`."""
    start = rules_from(rules, dfa, hint)
    if not state or not isinstance(start, Ref):
        return start
    return rules.beside(start, _suffix(sum(map(bool, dfa.edges[:state])))) if dfa.edges[state] else EMPTY


def _define_states(rules: RuleSet, dfa: Dfa, then: Expr, hint: str) -> Expr:
    names = _reserve_states(rules, [state for state, edges in enumerate(dfa.edges) if edges], hint)
    for state, name in names.items():
        onward_first = sorted(dfa.edges[state], key=lambda edge: -edge[1])
        options = [seq(one_of(chars), names.get(target, then)) for chars, target in onward_first]
        rules.define(name, alt(*options, then if state in dfa.accepting else NEVER))
    return names.get(0, then)


def compact_rules(
    rules: RuleSet,
    dfa: Dfa,
    hint: str,
    spell: Spell = one_of,
    then: Expr = EMPTY,
    lengths: tuple[int, int | None] = (0, None),
    loop: Loop = repeat,
    most_added: int = limits.AUTOMATON_STATES,
) -> Expr:
    """Like `rules_from`, but with sequences and counts for most rules, and only for some `lengths`.

    Raises `LimitError`, having added no rule, if counting adds more than `most_added` states.
    """
    graph = compact(dfa, *lengths, most_added)
    if not graph or then == NEVER:
        return NEVER
    key = dfa, spell, then, lengths, loop is repeat
    return rules.shared(key, lambda: _define_nodes(rules, graph, hint, cache(spell), then, loop))


def _define_nodes(rules: RuleSet, graph: Graph, hint: str, spell: Spell, then: Expr, loop: Loop) -> Expr:
    names = _reserve_states(rules, [node for node in graph if node != START], hint)

    def body(node: int) -> Expr:
        edges = {to: _spelled(label, spell, loop) for to, label in graph[node].items()}
        before = loop(edges.pop(node)) if node in edges and loop is not repeat else EMPTY
        return seq(
            before, alt(*(seq(label, then if to == END else names[to]) for to, label in edges.items()))
        )

    for node, name in names.items():
        rules.define(name, body(node))
    return body(START)


def _spelled(label: Expr, spell: Spell, loop: Loop) -> Expr:
    """An edge's label, with its characters written by `spell` and its unbounded repetitions by `loop`."""
    parts = [_spelled(part, spell, loop) for part in children(label)]
    match label:
        case Chars(chars):
            return spell(chars)
        case Seq():
            return seq(*parts)
        case Alt():
            return alt(*parts)
        case Repeat(_, least, None) if loop is not repeat:
            return seq(repeat(parts[0], least, least), loop(parts[0]))
        case Repeat(_, least, most):
            is_word = isinstance(parts[0], Text) and least == most and least <= _LONGEST_RUN_IN_A_WORD
            return seq(*parts * least) if is_word else repeat(parts[0], least, most)
        case _:
            return label


def _reserve_states(rules: RuleSet, states: list[int], hint: str) -> dict[int, Ref]:
    """Reserves a rule for each state, named `hint`, `hint-01`, `hint-02` and so on."""
    if not states:
        return {}
    first = rules.reserve(hint)
    others = [rules.reserve(first.name + _suffix(number)) for number in range(1, len(states))]
    return dict(zip(states, [first, *others], strict=True))


def _suffix(number: int) -> str:
    return f"-{number:02}"
