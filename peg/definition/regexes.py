"""What a `Regex` node matches. Automata are slow to import, so they load with the first such node."""

from __future__ import annotations

import re
from functools import cache, lru_cache
from typing import TYPE_CHECKING, NamedTuple

from peg import limits
from peg.base import expressions as x
from peg.definition import nodes as n
from peg.errors import DefinitionError, Error, LimitError

if TYPE_CHECKING:
    from peg.automata import Dfa


class Languages(NamedTuple):
    matched: Dfa
    excluded: Dfa

    @property
    def allowed(self) -> Dfa:
        return self.matched - self.excluded


def escape(text: str) -> str:
    return re.sub(r"[\\^$.|?*+()\[\]{}]", r"\\\g<0>", text)


@lru_cache(maxsize=1024)
def languages(node: n.Regex) -> Languages:
    from peg.automata import NOTHING, from_whole_pattern

    try:
        words = "|".join(map(escape, node.exclude))
        excluded = from_whole_pattern(words, node.ignore_case) if node.exclude else NOTHING
        return Languages(from_whole_pattern(node.pattern, node.ignore_case), excluded)
    except Error as error:
        kind = LimitError if isinstance(error, LimitError) else DefinitionError
        raise kind(f"the regex {node.pattern[:100]!r} cannot be used: {error}") from None


@lru_cache(maxsize=256)
def expression(node: n.Regex) -> x.Expr | None:
    """One whose first match is the longest, if a small one does that. Its loops repeat single characters."""
    dfa, excluded = languages(node)

    @cache
    def onward(state: int) -> tuple[x.Expr, int]:
        """With its size, written out."""
        loop = [x.repeat(x.Chars(chars)) for chars, to in dfa.edges[state] if to == state]
        exits = [(x.Chars(chars), *onward(to)) for chars, to in dfa.edges[state] if to != state]
        options = [x.seq(first, rest) for first, rest, _ in exits] + [x.EMPTY] * (state in dfa.accepting)
        return x.seq(*loop, x.alt(*options)), 1 + sum(1 + size for *_, size in exits)

    if not excluded.is_empty or len(dfa.edges) > 2 * limits.DELIMITER_NESTING or dfa.has_circuit:
        return None
    written, size = onward(0)
    return written if size <= limits.DELIMITER_NODES else None
