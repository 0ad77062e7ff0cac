"""Rules for an automaton."""

from collections.abc import Callable
from functools import cache
from typing import TypeAlias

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
    one_of,
    repeat,
    seq,
)
from peg.gbnf.ruleset import RuleSet

Spell: TypeAlias = Callable[[CharSet], Expr]
"""Writes one character of a set."""

_LONGEST_RUN_IN_A_WORD = 4


def rules_from(rules: RuleSet, dfa: Dfa, hint: str, spell: Spell = one_of, then: Expr = EMPTY) -> Expr:
    """A string of `dfa` followed by `then`, with one rule for each state that has edges."""
    if dfa.is_empty or then == NEVER:
        return NEVER
    return rules.shared((dfa, spell, then), lambda: _define_states(rules, dfa, hint, spell, then))


def _define_states(rules: RuleSet, dfa: Dfa, hint: str, spell: Spell, then: Expr) -> Expr:
    names = _reserve_states(rules, [state for state, edges in enumerate(dfa.edges) if edges], hint)
    for state, name in names.items():
        onward_first = sorted(dfa.edges[state], key=lambda edge: -edge[1])
        options = [seq(spell(chars), names.get(target, then)) for chars, target in onward_first]
        rules.define(name, alt(*options, then if state in dfa.accepting else NEVER))
    return names.get(0, then)


def compact_rules(
    rules: RuleSet,
    dfa: Dfa,
    hint: str,
    spell: Spell = one_of,
    then: Expr = EMPTY,
    lengths: tuple[int, int | None] = (0, None),
) -> Expr:
    """As `rules_from`, with sequences and counts in place of most rules, and within a range of lengths."""
    graph = compact(dfa, *lengths)
    if not graph or then == NEVER:
        return NEVER
    return rules.shared((dfa, spell, then, lengths), lambda: _define_nodes(rules, graph, hint, spell, then))


def _define_nodes(rules: RuleSet, graph: Graph, hint: str, spell: Spell, then: Expr) -> Expr:
    names = _reserve_states(rules, [node for node in graph if node != START], hint)
    spell = cache(spell)

    def body(node: int) -> Expr:
        edges = graph[node].items()
        return alt(*(seq(_spelled(label, spell), then if to == END else names[to]) for to, label in edges))

    for node, name in names.items():
        rules.define(name, body(node))
    return body(START)


def _spelled(label: Expr, spell: Spell) -> Expr:
    match label:
        case Chars(chars):
            return spell(chars)
        case Seq(items):
            return seq(*(_spelled(item, spell) for item in items))
        case Alt(options):
            return alt(*(_spelled(option, spell) for option in options))
        case Repeat(item, least, most):
            item = _spelled(item, spell)
            is_word = isinstance(item, Text) and least == most and least <= _LONGEST_RUN_IN_A_WORD
            return seq(*[item] * least) if is_word else repeat(item, least, most)
        case _:
            return label


def _reserve_states(rules: RuleSet, states: list[int], hint: str) -> dict[int, Ref]:
    """Rules named `hint`, `hint-01`, `hint-02` and so on."""
    if not states:
        return {}
    first = rules.reserve(hint)
    others = [rules.reserve(f"{first.name}-{number:02}") for number in range(1, len(states))]
    return dict(zip(states, [first, *others], strict=True))
