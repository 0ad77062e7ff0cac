"""Represents each marker that is a single token by one lone surrogate, its stand-in.

Decoded UTF-8 never holds a surrogate. So the parser and the automata can work on plain `str`, and still tell
the token `<think>` from ordinary tokens that spell the same text.
"""

import re
from collections.abc import Mapping
from typing import Any

from attrs import evolve, fields, has

from peg.definition import nodes as n
from peg.dialect import Dialect
from peg.errors import LimitError

_NOT_MARKER_TEXT = ("escapes", "kinds", "not_first", "not_in_key", "until")
"""Fields of a dialect whose strings are names or sets of characters, and so hold no markers."""

_FIRST = 0xD800
UNUSED = 0xDFFF
"""A surrogate that stands for no token.

A class that holds it, such as `[^"]`, covers the surrogates only by being wide, and does not mean any token.
"""


class StandIns:
    """The stand-in of each marker, `by_text` and `by_id`."""

    def __init__(self, tokens: Mapping[str, int]) -> None:
        """`tokens` gives the id of each marker."""
        if len(tokens) > UNUSED - _FIRST:
            raise LimitError(f"the definition has {len(tokens):,} tokens; the limit is {UNUSED - _FIRST:,}")
        self.by_text = {text: chr(_FIRST + place) for place, text in enumerate(sorted(tokens))}
        self.by_id = {tokens[text]: stand_in for text, stand_in in self.by_text.items()}
        self._texts = {ord(stand_in): text for text, stand_in in self.by_text.items()}
        self._markers = "|".join(map(re.escape, sorted(tokens, key=len, reverse=True)))

    def restore(self, text: str) -> str:
        """The text with each stand-in replaced by its marker."""
        return text.translate(self._texts) if self._texts and not text.isascii() else text

    def apply(self, definition: n.Definition) -> n.Definition:
        """The definition with each `Token` node made a literal, of its stand-in if it has one.

        Markers in delimiters and dialects are replaced too.
        """
        return evolve(definition, nodes=tuple(map(self._node, definition.nodes)))

    def _node(self, node: n.Node) -> n.Node:
        if isinstance(node, n.Token):
            return n.Literal(self.by_text.get(node.text, node.text))
        if self.by_text and isinstance(node, (n.Until, n.Ac)):
            return evolve(node, delimiters=self._replaced_in(node.delimiters))
        if self.by_text and isinstance(node, n.Schema):
            return evolve(
                node, dialect=self._dialect(node.dialect), raw_values=self._replaced_in(node.raw_values)
            )
        return node

    def _replaced(self, text: str) -> str:
        return re.sub(self._markers, lambda marker: self.by_text[marker[0]], text)

    def _dialect(self, dialect: Dialect) -> Dialect:
        return evolve(
            dialect, quotes=self._replaced_in(dialect.quotes), arguments=self._replaced_in(dialect.arguments)
        )

    def _replaced_in(self, value: Any) -> Any:
        """Replaces markers by stand-ins in a string, or throughout a record or a tuple."""
        if has(type(value)):
            names = (field.name for field in fields(type(value)) if field.name not in _NOT_MARKER_TEXT)
            return evolve(value, **{name: self._replaced_in(getattr(value, name)) for name in names})
        if isinstance(value, tuple):
            return tuple(map(self._replaced_in, value))
        return self._replaced(value) if isinstance(value, str) else value
