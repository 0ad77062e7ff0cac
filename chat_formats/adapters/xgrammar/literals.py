"""Gives a rule to each text with which many literals begin or end, such as `<parameter=`.

The engine does some work for every character of every literal, and in formats with tags most are such markup.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import cache

from chat_formats.adapters.xgrammar.pieces import Pieces
from peg.base.expressions import EMPTY, Expr, Rules, Text, seq
from peg.gbnf.analysis import outline
from peg.gbnf.simplify import substitute

_SHORTEST = 8
_FEWEST_USES = 8


def respell_literals(rules: Rules) -> dict[str, str]:
    """New bodies for the rules with such literals, and those of the rules that they then need."""
    pieces = Pieces()
    texts = {name: found for name, body in rules.items() if (found := _long_texts(body))}
    uses = Counter(text for found in texts.values() for text in found)
    heads = _beginnings(uses.elements())
    tails = _beginnings(text[len(heads.get(text[:_SHORTEST], "")) :][::-1] for text in uses.elements())

    @cache
    def shared(text: str) -> Expr:
        """Its first character stays in place, or the engine would enter the rule at each step of a value."""
        return seq(text[0], pieces.apart(Text(text[1:]))) if text else EMPTY

    def split(leaf: Expr) -> Expr:
        if not isinstance(leaf, Text):
            return leaf
        rest = leaf.text.removeprefix(head := heads.get(leaf.text[:_SHORTEST], ""))
        tail = tails.get(rest[::-1][:_SHORTEST], "")[::-1]
        return seq(shared(head), rest.removesuffix(tail), shared(tail))

    for name, found in texts.items():
        if any(text[:_SHORTEST] in heads or text[::-1][:_SHORTEST] in tails for text in found):
            pieces.define(name, substitute(rules[name], split))
    return pieces.bodies


def _long_texts(body: Expr) -> list[str]:
    return [
        leaf.text for leaf in outline(body).terminals if type(leaf) is Text and len(leaf.text) >= _SHORTEST
    ]


def _beginnings(texts: Iterable[str]) -> dict[str, str]:
    """For each start that many texts have, the longest text with which all of those begin."""
    groups = defaultdict(list)
    for text in texts:
        groups[text[:_SHORTEST]].append(text)
    common = {}
    for start, group in groups.items():
        if len(start) == _SHORTEST and len(group) >= _FEWEST_USES:
            first, last = min(group), max(group)
            common[start] = first[
                : next((at for at, char in enumerate(first) if char != last[at]), len(first))
            ]
    return common
