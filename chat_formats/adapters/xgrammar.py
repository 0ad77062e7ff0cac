"""Writes a grammar as xgrammar's structural tag. Only in that form does vLLM let it match special tokens."""

from typing import Any

import peg
from peg.base.expressions import Token, walk
from peg.errors import GrammarError

__all__ = ["to_structural_tag"]


def to_structural_tag(grammar: peg.Grammar) -> dict[str, Any]:
    """The structural tag for a grammar, ready for `json.dumps`. It matches a special token by its text."""
    if grammar.triggers:
        raise GrammarError("a structural tag needs a grammar that is not lazy")
    leaves = (leaf for body in grammar.rules.values() for leaf in walk(body))
    # Where free text could take a token's characters, xgrammar 0.2.9 forgets that it was also that token.
    if any(isinstance(leaf, Token) for leaf in leaves):
        raise GrammarError("a structural tag needs a grammar without token terminals: use tokens=False")
    return {"type": "structural_tag", "format": {"type": "grammar", "grammar": grammar.text}}
