"""Markers that are single tokens, each stood in for by one lone surrogate.

Decoded UTF-8 never holds a surrogate, so the machine and the automata stay on `str` and still tell a
token from text that spells it.
"""

import re
from collections.abc import Mapping
from typing import Any

from attrs import evolve, fields, has

from peg.definition import nodes as n
from peg.dialect import Dialect
from peg.errors import LimitError

_NO_TEXTS = ("escapes", "kinds", "not_first", "not_in_key", "until")
_FIRST = 0xD800
UNUSED = 0xDFFF
"""A surrogate that stands for nothing: a class that holds it was not written with tokens in mind."""


class StandIns:
    def __init__(self, tokens: Mapping[str, int]) -> None:
        """`tokens` gives the id of each marker."""
        if len(tokens) > UNUSED - _FIRST:
            raise LimitError(f"the definition has {len(tokens):,} tokens; the limit is {UNUSED - _FIRST:,}")
        self.by_text = {text: chr(_FIRST + place) for place, text in enumerate(sorted(tokens))}
        self.by_id = {tokens[text]: stand_in for text, stand_in in self.by_text.items()}
        self._texts = {ord(stand_in): text for text, stand_in in self.by_text.items()}
        self._markers = "|".join(map(re.escape, sorted(tokens, key=len, reverse=True)))

    def restore(self, text: str) -> str:
        return text.translate(self._texts) if self._texts and not text.isascii() else text

    def apply(self, definition: n.Definition) -> n.Definition:
        """The definition without token nodes: each is a literal, of its stand-in where it has one."""
        return evolve(definition, nodes=tuple(map(self._node, definition.nodes)))

    def _node(self, node: n.Node) -> n.Node:
        if isinstance(node, n.Token):
            return n.Literal(self.by_text.get(node.text, node.text))
        if self.by_text and isinstance(node, (n.Until, n.Ac)):
            return evolve(node, delimiters=self._all(node.delimiters))
        if self.by_text and isinstance(node, n.Schema):
            return evolve(node, dialect=self._dialect(node.dialect), raw_values=self._all(node.raw_values))
        return node

    def _text(self, text: str) -> str:
        return re.sub(self._markers, lambda marker: self.by_text[marker[0]], text)

    def _dialect(self, dialect: Dialect) -> Dialect:
        return evolve(dialect, quotes=self._all(dialect.quotes), arguments=self._all(dialect.arguments))

    def _all(self, value: Any) -> Any:
        """With stand-ins in each text of a record or tuple."""
        if has(type(value)):
            names = (field.name for field in fields(type(value)) if field.name not in _NO_TEXTS)
            return evolve(value, **{name: self._all(getattr(value, name)) for name in names})
        if isinstance(value, tuple):
            return tuple(map(self._all, value))
        return self._text(value) if isinstance(value, str) else value
