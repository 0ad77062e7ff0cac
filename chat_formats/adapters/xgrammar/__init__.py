"""Writes a grammar as xgrammar's structural tag. Only in that form does vLLM let it match special tokens.

The rules are respelled, since xgrammar takes seconds for them as they are. Their language stays the same.
"""

# Three facts about the engine (0.2.9) decide the new spelling:
#
# - When it compiles, it tries its whole vocabulary at each place where a rule reads a character. That takes
#   tens of milliseconds where most tokens fit, unless the rule calls itself there.
# - It caches that work for each rule and reuses it in later grammars, but not for rules that call each other.
# - A token that runs past the end of a rule has to be checked again for every mask. A *lookahead*, which says
#   what may follow the rule, can *settle* such a token, which means to decide it once, when compiling.
#
# `free_text`, `repeats` and `literals` do the respelling, and `pieces` makes the new rules that they need.
# `repeats` also uses `counts` for large counts, and `followers` for its lookaheads.

from typing import Any

import peg.emit.emitter  # A server loads this when it starts, and not for its first grammar.
from chat_formats.adapters.xgrammar.free_text import respell_free_text
from chat_formats.adapters.xgrammar.literals import respell_literals
from chat_formats.adapters.xgrammar.repeats import respell_repeats
from peg.base.collector import collector_paused
from peg.base.expressions import Token
from peg.errors import GrammarError
from peg.gbnf.analysis import outline
from peg.grammar import portable_rules_of

__all__ = ["to_structural_tag"]


def to_structural_tag(grammar: peg.Grammar) -> dict[str, Any]:
    """The structural tag for a grammar, ready for `json.dumps`. It matches a special token by its text."""
    if grammar.triggers:
        raise GrammarError("a structural tag needs a grammar that is not lazy")
    if _ebnf not in grammar.attachments:
        grammar.attachments[_ebnf] = _ebnf(grammar)
    return {"type": "structural_tag", "format": {"type": "grammar", "grammar": grammar.attachments[_ebnf]}}


@collector_paused()
def _ebnf(grammar: peg.Grammar) -> str:
    written = portable_rules_of(grammar)
    rules = {name: rule.body for name, rule in written.items()}
    # Where free text could take a token's characters, xgrammar 0.2.9 forgets that it was also that token.
    if any(type(leaf) is Token for body in rules.values() for leaf in outline(body).terminals):
        raise GrammarError("a structural tag needs a grammar without token terminals: use tokens=False")
    bodies = {name: rule.text for name, rule in written.items()}
    for respell in (respell_literals, respell_repeats, respell_free_text):  # A later one's spelling wins.
        bodies |= respell(rules)
    return "".join([f"{name} ::= {body}\n" for name, body in bodies.items()])
