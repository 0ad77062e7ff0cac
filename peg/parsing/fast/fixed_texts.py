"""Tells a definition's own syntax from what a model wrote. Only the former may be a key in a cache."""

import re

from peg.definition import nodes as n

_LONGEST = 64
_WORD = re.compile(r"\w+")


class FixedTexts:
    """Holds each single character, and each short text that is made of the definition's words and signs.

    A cache outlives the reply that filled it, so it must not keep free text or values. If the definition
    has the literals `<tool_call>` and `{"name":`, then `call>{"na` is in here, and `"Oslo"` is not.
    """

    def __init__(self, definition: n.Definition) -> None:
        fixed = " ".join({text for node in definition.nodes for text in _texts(node)})
        signs = "".join(set(_WORD.sub("", fixed) + n.WHITESPACE))
        self._split = re.compile(f"[{re.escape(signs)}]+").split
        self._words = f" {' '.join(set(_WORD.findall(fixed)))} "

    def __contains__(self, text: str) -> bool:
        if not 1 < len(text) <= _LONGEST:
            return len(text) <= 1
        words = self._split(text)
        if len(words) == 1:
            return text in self._words
        # A chunk may begin and end inside a word, but the words in between must be whole.
        first, *whole, last = words
        known = self._words
        return f"{first} " in known and f" {last}" in known and all(f" {word} " in known for word in whole)


def _texts(node: n.Node) -> tuple[str, ...]:
    match node:
        case n.Literal(text):
            return (text,)
        case n.Until(delimiters, _, padding):
            return *delimiters, padding
        case n.String(quote):
            return quote, "\\"
    return ()
