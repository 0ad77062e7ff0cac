"""Bounds the length of a text that excludes some words, without multiplying its automaton by the bound.

To count exactly, a grammar needs each state of the text's automaton once for each length: over 3,000 rules
for 280 characters without `</parameter>`. But such an automaton rests in one state, which only `<` leaves. So
one repetition counts the characters before the first `<`, and the automaton's own rules take the rest.
"""

from functools import cache, partial

from peg import limits
from peg.automata import Dfa, of_length
from peg.base import charset
from peg.base.expressions import EMPTY, NEVER, Chars, Expr, alt, one_of, repeat, seq
from peg.base.recursion import reached_from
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
    if not is_counted_exactly(dfa, least, most):
        return _counted_while_resting(rules, dfa, least, most)
    if most is not None:
        return compact_rules(rules, dfa & of_length(least, most), "short-text", counted)

    @cache
    def at_least(state: int, missing: int) -> Expr:
        """What may follow in a state, if that is so many characters or more."""
        if not missing:
            return _uncounted(rules, dfa, state)
        steps = (seq(counted(chars), at_least(to, missing - 1)) for chars, to in dfa.edges[state])
        return rules.add("longer-text", alt(*steps))

    return at_least(0, least)


def _counted_while_resting(rules: RuleSet, dfa: Dfa, least: int, most: int | None) -> Expr:
    """Counts a text until it leaves the first state in which it rests. A short prefix may lead there."""
    resting = [state for state in range(len(dfa.edges)) if _resting_on(dfa, state)]
    after_rest = reached_from(resting, lambda state: (to for _, to in dfa.edges[state]))
    uncounted = partial(_uncounted, rules, dfa)

    @cache
    def onward(state: int, length: int) -> Expr:
        """What may follow in a state after `length` characters."""
        missing, room = max(least - length, 0), None if most is None else most - length
        ending = EMPTY if state in dfa.accepting else NEVER
        if room == 0:
            return NEVER if missing else ending
        if run := _resting_on(dfa, state):
            plain, others = counted(run), [edge for edge in dfa.edges[state] if edge[1] != state]
            leaving = alt(*(seq(Chars(chars), uncounted(to)) for chars, to in others))
            # Without a maximum, the count is over once the minimum is reached.
            count, then = (missing, uncounted(state)) if room is None else (room, ending)
            options = [seq(repeat(plain, missing, count), then), seq(repeat(plain, 0, count - 1), leaving)]
        elif state in after_rest or length == limits.COUNTED_CHARACTERS:
            return uncounted(state)
        else:
            options = [NEVER if missing else ending]
            for chars, to in dfa.edges[state]:
                options.append(seq(counted(chars), uncounted(to) if to == state else onward(to, length + 1)))
        return rules.add("bounded-text", alt(*options))

    return onward(0, 0)


def _uncounted(rules: RuleSet, dfa: Dfa, state: int) -> Expr:
    return rules_from_state(rules, dfa, state, "raw-text")


def counted(chars: charset.CharSet) -> Expr:
    """One character of a set, where it is counted.

    A class of all but one token's stand-in would become "any other token", which may be many characters.
    Leaving out NUL, which no engine writes, keeps it a class.
    """
    return one_of(charset.difference(chars, charset.of("\0")))


def _resting_on(dfa: Dfa, state: int) -> charset.CharSet:
    """The characters on which a state leads to itself, if that is nearly all of them."""
    return next((chars for chars, to in dfa.edges[state] if to == state and charset.is_wide(chars)), ())
