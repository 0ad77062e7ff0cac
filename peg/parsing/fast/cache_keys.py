"""Tells a definition's own syntax from what a model wrote. Only the former may be a key in a cache."""

import re

from peg.definition import nodes as n

_LONGEST = 64
_MOST_NAMES_AT_ONCE = 1000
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
        self._split = re.compile(f"[{re.escape(signs)}]+").split
        self._literals = literals
        self._names: set[str] = set()
        # A chunk may begin and end inside a word, so the ends of each word are known too.
        self._words, self._prefixes, self._suffixes = {""}, {""}, {""}
        self._add_words(literals)

    def declare(self, names: frozenset[str]) -> int:
        """Add the names of tools and of their keys. Gives the room that the new ones take, in entries."""
        new = names - self._names if len(names) <= _MOST_NAMES_AT_ONCE else frozenset()
        self._names |= new
        for name in new:
            self._add_words(name[:_LONGEST])
        return sum(1 + min(len(name), _LONGEST) // 8 for name in new)

    def _add_words(self, text: str) -> None:
        for word in set(self._split(text)):
            lengths = range(1, min(len(word), _LONGEST) + 1)
            self._words.add(word)
            self._prefixes.update(word[:length] for length in lengths)
            self._suffixes.update(word[-length:] for length in lengths)

    def __contains__(self, text: str) -> bool:
        if not 1 < len(text) <= _LONGEST:
            return len(text) <= 1
        words = self._split(text)
        if len(words) == 1:
            return text in self._words or text in self._literals
        has_known_ends = words[0] in self._suffixes and words[-1] in self._prefixes
        return has_known_ends and self._words.issuperset(words[1:-1])

    def first_piece(self, text: str) -> str:
        """The start of a text that is not in here: its first word, all but its last, or one character."""
        words = self._split(text)
        if len(words) > 1 and words[0] not in self._suffixes:
            return words[0]
        return text.removesuffix(words[-1]) if len(words) > 1 and words[-1] else text[0]


def _literal_texts(node: n.Node) -> tuple[str, ...]:
    match node:
        case n.Literal(text):
            return (text,)
        case n.Until(delimiters, _, padding):
            return *delimiters, padding
        case n.String(quote):
            return quote, "\\"
    return ()
