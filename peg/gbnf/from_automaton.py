"""Right-linear rules for an automaton."""

from collections.abc import Callable
from typing import TypeAlias

from peg.automata import Dfa
from peg.charset import CharSet
from peg.expressions import EMPTY, NEVER, Expr, Ref, alt, one_of, seq
from peg.gbnf.ruleset import RuleSet

Spell: TypeAlias = Callable[[CharSet], Expr]
"""Writes one character of a set."""


def rules_from(rules: RuleSet, dfa: Dfa, hint: str, spell: Spell = one_of, then: Expr = EMPTY) -> Expr:
    """A string of `dfa` followed by `then`, with one rule for each state that has edges."""
    if dfa.is_empty or then == NEVER:
        return NEVER
    return rules.shared((dfa, spell, then), lambda: _define_states(rules, dfa, hint, spell, then))


def _define_states(rules: RuleSet, dfa: Dfa, hint: str, spell: Spell, then: Expr) -> Expr:
    names = reserve_states(rules, [state for state, edges in enumerate(dfa.edges) if edges], hint)
    for state, name in names.items():
        onward_first = sorted(dfa.edges[state], key=lambda edge: -edge[1])
        options = [seq(spell(chars), names.get(target, then)) for chars, target in onward_first]
        rules.define(name, alt(*options, then if state in dfa.accepting else NEVER))
    return names.get(0, then)


def reserve_states(rules: RuleSet, states: list[int], hint: str) -> dict[int, Ref]:
    """Rules named `hint`, `hint-01`, `hint-02` and so on."""
    if not states:
        return {}
    first = rules.reserve(hint)
    others = [rules.reserve(f"{first.name}-{number:02}") for number in range(1, len(states))]
    return dict(zip(states, [first, *others], strict=True))
