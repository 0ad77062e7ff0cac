"""Moves each prefix or suffix that many literals share, such as `<parameter=`, into a rule of its own.

The engine does some work for every character of every literal. In a format with tags, most of those
characters are such repeated markup.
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
    """New bodies for the rules with such literals, and for the new rules that those call."""
    pieces = Pieces()
    texts = {name: found for name, body in rules.items() if (found := _long_texts(body))}
    uses = Counter(text for found in texts.values() for text in found)
    heads = _shared_prefixes(uses.elements())
    tails = _shared_prefixes(text[len(heads.get(text[:_SHORTEST], "")) :][::-1] for text in uses.elements())

    @cache
    def shared(text: str) -> Expr:
        """The first character stays inline, or the engine would enter the rule at each step of a value."""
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


def _shared_prefixes(texts: Iterable[str]) -> dict[str, str]:
    """Groups the texts by their first characters, and gives each large group's longest common prefix."""
    groups = defaultdict(list)
    for text in texts:
        groups[text[:_SHORTEST]].append(text)
    return {
        start: _common_prefix(min(group), max(group))
        for start, group in groups.items()
        if len(start) == _SHORTEST and len(group) >= _FEWEST_USES
    }


def _common_prefix(first: str, last: str) -> str:
    """`first` must not sort after `last`. All the texts that sort between them have this prefix too."""
    length = next((at for at, char in enumerate(first) if char != last[at]), len(first))
    return first[:length]
