"""Numbers characters and tokens on one line, so that a comparison of grammars can treat them alike.

A character is its code point, and the tokens come after the last of those. So no class takes a token.
"""

from bisect import bisect
from collections.abc import Iterable, Mapping
from itertools import groupby, pairwise
from string import ascii_letters, digits, punctuation

from peg.base import charset
from peg.base.expressions import Chars, Expr, Text, Token
from peg.definition.notation import quoted, visible
from peg.gbnf.program import Edges, edges_of

_FIRST_ID = charset.LAST + 1
_FIRST_NAME = _FIRST_ID + 10**10  # GBNF gives an id ten digits at most.
_END = 2 * _FIRST_NAME
_EVERYTHING = (1, 0xD800, 0xE000, _END)
_READABLE = {ord(char): rank for rank, char in enumerate(f"{ascii_letters}{digits}{punctuation} \né漢")}


class Symbols:
    """The symbols of the grammars in one comparison. `token_texts` gives the text of some tokens by id."""

    def __init__(self, token_texts: Mapping[int, str]) -> None:
        self._texts = {_FIRST_ID + token: text for token, text in token_texts.items()}
        self._named: dict[str, int] = {}

    def edges(self, terminal: Expr) -> Edges:
        """The symbols that a class or a token terminal takes."""
        if type(terminal) is Chars:
            return edges_of(terminal.chars)
        assert type(terminal) is Token
        if isinstance(token := terminal.token, str):
            symbol = self._named.setdefault(token, _FIRST_NAME + len(self._named))
            self._texts[symbol] = token
            edges: Edges = (symbol, symbol + 1)
        else:
            ranges = ((token, token),) if isinstance(token, int) else token
            edges = tuple(_FIRST_ID + edge for low, high in ranges for edge in (low, high + 1))
        return tuple(sorted({*_EVERYTHING, *edges})) if terminal.negated else edges

    def of(self, terminal: Expr) -> list[int]:
        """The symbols of a literal, or else one that the terminal takes."""
        return [*map(ord, terminal.text)] if type(terminal) is Text else examples(self.edges(terminal), [])

    def spelled(self, symbols: Iterable[int]) -> str:
        """The symbols as text. A token whose text is not known is written as in GBNF, such as `<[7]>`."""
        return "".join(
            chr(each) if each < _FIRST_ID else self._texts.get(each, f"<[{each - _FIRST_ID}]>")
            for each in symbols
        )

    def shown(self, symbols: list[int]) -> str:
        """The symbols for a report, in which a token stands apart: `token("<think>") "Hm"`."""
        pieces = []
        for is_text, run in groupby(symbols, key=lambda each: each < _FIRST_ID):
            if is_text:
                pieces.append(quoted(self.spelled(run)))
            else:
                pieces += (f"token({quoted(self.spelled([each]))})" for each in run)
        return visible(" ".join(pieces))


def examples(edges: Edges, others: list[Edges]) -> list[int]:
    """A symbol of a class for each way in which the `others` can divide it. It is readable if any is."""
    borders = sorted({*edges, *(edge for other in others for edge in other)})
    best: dict[tuple[int, ...], int] = {}
    for low, end in pairwise(borders):
        if bisect(edges, low) & 1:
            members = tuple(bisect(other, low) & 1 for other in others)
            symbol = next((each for each in _READABLE if low <= each < end), low)
            best[members] = min(symbol, best.get(members, symbol), key=_readability)
    return sorted(best.values(), key=_readability)


def _readability(symbol: int) -> int:
    return _READABLE.get(symbol, len(_READABLE) + symbol)
