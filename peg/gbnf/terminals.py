"""Turns the stand-ins in rules into token terminals. `peg.definition.stand_ins` says what those are."""

import re
from collections.abc import Callable
from functools import lru_cache
from typing import TypeAlias

from peg.base import charset
from peg.base.expressions import Chars, Expr, Rules, Text, Token, alt, one_of, seq
from peg.definition.stand_ins import UNUSED
from peg.gbnf.analysis import outline
from peg.gbnf.simplify import substitute

Tokens: TypeAlias = tuple[tuple[int, str], ...]
"""The id of each marker that is one token, with its stand-in."""


def barred_tokens(rules: Rules, tokens: Tokens) -> frozenset[int]:
    """The tokens that some free text excludes. The grammar must name them, or they would pass as text."""
    leaves = (leaf for body in rules.values() for leaf in outline(body).terminals) if tokens else ()
    classes = {leaf.chars for leaf in leaves if type(leaf) is Chars}
    free = [chars for chars in classes if charset.contains(chars, UNUSED)]
    return frozenset(
        token
        for token, stand_in in tokens
        if not all(charset.contains(chars, ord(stand_in)) for chars in free)
    )


def with_terminals(rules: Rules, tokens: Tokens) -> Rules:
    """Replaces the stand-ins in literals and classes by token terminals."""
    if not tokens:
        return rules
    replace = _replacer(tokens)

    def rewritten(body: Expr) -> Expr:
        is_same = all(replace(leaf) is leaf for leaf in outline(body).terminals)
        return body if is_same else substitute(body, replace)

    return {name: rewritten(body) for name, body in rules.items()}


@lru_cache(maxsize=64)
def _replacer(tokens: Tokens) -> Callable[[Expr], Expr]:
    """The function that replaces the stand-ins in one leaf. A leaf without any is returned as it is."""
    ids = {stand_in: token for token, stand_in in tokens}
    all_but_one = {charset.complement(charset.of(stand_in)): token for token, stand_in in tokens}
    split = re.compile(f"([{''.join(ids)}])").split

    def replace(leaf: Expr) -> Expr:
        if isinstance(leaf, Text) and not leaf.text.isascii():
            return seq(*(Token(ids[part]) if part in ids else part for part in split(leaf.text)))
        if not isinstance(leaf, Chars):
            return leaf
        if leaf.chars in all_but_one:
            # In older engines a class also takes the token as its text; a negated terminal never does.
            return Token(all_but_one[leaf.chars], negated=True)
        if charset.contains(leaf.chars, UNUSED):
            return leaf
        named = [Token(token) for char, token in ids.items() if charset.contains(leaf.chars, ord(char))]
        return alt(one_of(charset.difference(leaf.chars, charset.SURROGATES)), *named) if named else leaf

    return replace
