"""Bounds the length of a text that excludes some words, without multiplying its automaton by the bound.

To count exactly, a grammar needs each state of the text's automaton once for each length: over 3,000 rules
for 280 characters without `</parameter>`. But such an automaton rests in one state, which only `<` leaves. So
one repetition counts the characters before the first `<`, and the automaton's own rules take the rest.
"""

from functools import cache

from peg import limits
from peg.automata import Dfa, of_length
from peg.base import charset
from peg.base.expressions import EMPTY, NEVER, Chars, Expr, alt, one_of, repeat, seq
from peg.gbnf.from_automaton import compact_rules, rules_from_state
from peg.gbnf.ruleset import RuleSet


def is_free_text(dfa: Dfa) -> bool:
    """Whether a text can rest in some state on nearly any character, and still leave that state."""
    return any(len(edges) > 1 and _resting_on(dfa, state) for state, edges in enumerate(dfa.edges))


def is_counted_exactly(dfa: Dfa, least: int, most: int | None) -> bool:
    """Whether the bounds are so short that `bounded_text` keeps to them, whatever a text's characters."""
    if most is None:
        return least <= limits.COUNTED_CHARACTERS
    # Mostly such a text has no room for any of the words, and its automaton is one chain.
    is_short = most <= limits.COUNTED_CHARACTERS
    return is_short and len((dfa & of_length(least, most)).edges) <= 2 * limits.COUNTED_CHARACTERS


def bounded_text(rules: RuleSet, dfa: Dfa, least: int, most: int | None) -> Expr:
    """All texts of `dfa` that have `least` to `most` characters, and more unless `is_counted_exactly`."""

    def uncounted(state: int) -> Expr:
        return rules_from_state(rules, dfa, state, "raw-text")

    @cache
    def exactly(state: int, missing: int) -> Expr:
        """What may follow in a state, if that is at least `missing` characters."""
        if not missing:
            return uncounted(state)
        steps = (seq(counted(chars), exactly(to, missing - 1)) for chars, to in dfa.edges[state])
        return rules.add("longer-text", alt(*steps))

    @cache
    def while_resting(state: int, length: int) -> Expr:
        """What may follow in a state after `length` characters, counted until it leaves its first rest."""
        missing, room = max(least - length, 0), None if most is None else most - length
        ending = EMPTY if state in dfa.accepting else NEVER
        if room == 0:
            return NEVER if missing else ending
        if plain := _resting_on(dfa, state):
            leaving = alt(
                *(seq(Chars(chars), uncounted(to)) for chars, to in dfa.edges[state] if to != state)
            )
            stays = seq(
                repeat(counted(plain), missing, room or missing), ending if room else uncounted(state)
            )
            options = [stays, seq(repeat(counted(plain), 0, (room or missing) - 1), leaving)]
        elif state in after_rest or length == limits.COUNTED_CHARACTERS:
            return uncounted(state)
        else:
            options = [NEVER if missing else ending]
            for chars, to in dfa.edges[state]:
                options.append(
                    seq(counted(chars), uncounted(to) if to == state else while_resting(to, length + 1))
                )
        return rules.add("bounded-text", alt(*options))

    if is_counted_exactly(dfa, least, most):
        return (
            exactly(0, least)
            if most is None
            else compact_rules(rules, dfa & of_length(least, most), "short-text", counted)
        )
    after_rest = _after_rest(dfa)
    return while_resting(0, 0)


def counted(chars: charset.CharSet) -> Expr:
    """One character of a set, where it is counted.

    A class of all but one token's stand-in would become "any other token", which may be many characters.
    Leaving out NUL, which no engine writes, keeps it a class.
    """
    return one_of(charset.difference(chars, charset.of("\0")))


def _resting_on(dfa: Dfa, state: int) -> charset.CharSet:
    """The characters on which a state leads to itself, if that is nearly all of them."""
    return next((chars for chars, to in dfa.edges[state] if to == state and charset.is_wide(chars)), ())


def _after_rest(dfa: Dfa) -> set[int]:
    """The states that a text can be in once it has rested."""
    pending = [state for state in range(len(dfa.edges)) if _resting_on(dfa, state)]
    reached = set(pending)
    for state in pending:
        pending += (fresh := {to for _, to in dfa.edges[state]} - reached)
        reached |= fresh
    return reached
