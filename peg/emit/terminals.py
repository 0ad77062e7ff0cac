"""Turns the stand-ins in a grammar into token terminals."""

import re

from peg.base import charset
from peg.base import expressions as x
from peg.definition.stand_ins import UNUSED, StandIns
from peg.gbnf.simplify import substitute


def barred_tokens(rules: x.Rules, stand_ins: StandIns) -> list[x.Token]:
    """Those that some free text must not hold."""
    if not stand_ins.by_id:
        return []
    classes = {leaf.chars for body in rules.values() for leaf in x.walk(body) if isinstance(leaf, x.Chars)}
    free = [chars for chars in classes if charset.contains(chars, UNUSED)]
    return [
        x.Token(token)
        for token, stand_in in stand_ins.by_id.items()
        if not all(charset.contains(chars, ord(stand_in)) for chars in free)
    ]


def with_terminals(rules: x.Rules, stand_ins: StandIns) -> x.Rules:
    tokens = {stand_in: token for token, stand_in in stand_ins.by_id.items()}
    if not tokens:
        return rules
    all_but_one = {charset.complement(charset.of(stand_in)): token for stand_in, token in tokens.items()}

    def replace(leaf: x.Expr) -> x.Expr:
        if isinstance(leaf, x.Text):
            parts = re.split(f"([{''.join(tokens)}])", leaf.text)
            return x.seq(*(x.Token(tokens[part]) if part in tokens else part for part in parts))
        if not isinstance(leaf, x.Chars):
            return leaf
        if leaf.chars in all_but_one:
            # In older engines a class also takes the token as its text; a negated terminal never does.
            return x.Token(all_but_one[leaf.chars], negated=True)
        if charset.contains(leaf.chars, UNUSED):
            return leaf
        named = [x.Token(token) for char, token in tokens.items() if charset.contains(leaf.chars, ord(char))]
        return x.alt(x.one_of(charset.difference(leaf.chars, charset.SURROGATES)), *named)

    return {name: substitute(body, replace) for name, body in rules.items()}
