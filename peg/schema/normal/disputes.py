"""Strings on which validators disagree.

A pattern's automaton holds what both ECMA-262 and Python match. So its complement holds too much: `é` is
outside `\\w` only for the first. Where a grammar relies on a failure to match, it leaves such strings out.
"""

from contextlib import suppress

from peg.automata import Dfa, UnsupportedPattern, from_pattern
from peg.errors import LimitError
from peg.schema.document import Node
from peg.schema.normal.shapes import Shape


def undisputed(language: Dfa, shape: Shape) -> Dfa:
    """The strings of a language on which all validators agree, for each of a shape's patterns."""
    for source in shape.sources:
        for pattern in _patterns(source):
            with suppress(UnsupportedPattern, LimitError):
                if not (unmatched := language - from_pattern(pattern)).is_empty:
                    language -= unmatched - from_pattern(rf"^(?![\s\S]*(?:{pattern}))")
    return language


def _patterns(keyword: Node) -> list[str]:
    if keyword.key == "patternProperties" and isinstance(keyword.value, dict):
        return list(keyword.value)
    return [keyword.value] if keyword.key == "pattern" and isinstance(keyword.value, str) else []
