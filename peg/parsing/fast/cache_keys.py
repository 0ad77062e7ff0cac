"""Tells a definition's own syntax from what a model wrote. Only the former may be a key in a cache."""

import re

from peg.definition import nodes as n

_LONGEST = 64
_MOST_NAMES_OF_A_TOOL = 1000
"""More would crowd everything else out of the cache."""
_WORD = re.compile(r"\w+")


class CacheKeys:
    """Holds each single character, and each short text made of the definition's signs and known words.

    A cache outlives the reply that filled it, so it must not keep free text or values. The known words are
    those of the definition's literals, and the names that tools declare. With the literals `<tool_call>`
    and `{"name":`, the text `call>{"na` is in here, and `"Oslo"` is not.
    """

    def __init__(self, definition: n.Definition) -> None:
        literals = " ".join({text for node in definition.nodes for text in _literal_texts(node)})
        signs = "".join(set(_WORD.sub("", literals) + n.WHITESPACE))
        self._find_words = re.compile(f"[^{re.escape(signs)}]+").finditer
        self._words = f" {' '.join(set(_WORD.findall(literals)))} "
        self._declared: set[str] = set()

    def declare(self, names: frozenset[str]) -> int:
        """Add the names of a tool and of its keys. Gives how many of them are new."""
        new = names - self._declared if len(names) <= _MOST_NAMES_OF_A_TOOL else ()
        for name in new:
            self._declared.update([name], (word[0] for word in self._find_words(name)))
        return len(new)

    def __contains__(self, text: str) -> bool:
        return len(text) <= 1 or (len(text) <= _LONGEST and not self._free_word(text))

    def first_piece(self, text: str) -> str:
        """All of a text that is in here. Of any other: what precedes its first free word, or else that word.

        Of a free word alone, it is the first character.
        """
        if not (word := self._free_word(text)):
            return text[:_LONGEST]
        if word.start():
            return text[: word.start()]
        return word[0] if word.end() < len(text) else text[0]

    def _free_word(self, text: str) -> re.Match[str] | None:
        for word in self._find_words(text):
            # A text may begin and end inside a word of a literal, but a sign must stand at the word's edge.
            before, after = " " if word.start() else "", " " if word.end() < len(text) else ""
            if f"{before}{word[0]}{after}" not in self._words and word[0] not in self._declared:
                return word
        return None


def _literal_texts(node: n.Node) -> tuple[str, ...]:
    match node:
        case n.Literal(text):
            return (text,)
        case n.Until(delimiters, _, padding):
            return *delimiters, padding
        case n.String(quote):
            return quote, "\\"
    return ()
