"""What a `Regex` node matches, as automata and as an expression.

`peg.automata` is slow to import, so it is loaded only when the first such node is used.
"""

from __future__ import annotations

import re
from functools import cache, lru_cache
from typing import TYPE_CHECKING, NamedTuple

from peg import limits
from peg.base import expressions as x
from peg.base.charset import LAST, CharSet, complement
from peg.definition import nodes as n
from peg.errors import DefinitionError, Error, LimitError

if TYPE_CHECKING:
    from peg.automata import Dfa


class Languages(NamedTuple):
    """The texts that a node's pattern matches, and those that its `exclude` rules out."""

    matched: Dfa
    excluded: Dfa

    @property
    def allowed(self) -> Dfa:
        return self.matched - self.excluded


def escape(text: str) -> str:
    return re.sub(r"[\\^$.|?*+()\[\]{}]", r"\\\g<0>", text)


def class_size(chars: CharSet) -> int:
    """What a class costs `re` to compile, as the length of a literal that takes as long.

    `re` visits each member of a class below U+10000, so a wide class is costly.
    """
    spans = complement(chars) if chars and chars[-1][1] == LAST else chars
    return 8 + sum(4 + max(0, min(high, 0xFFFF) - low) // 32 for low, high in spans)


@lru_cache(maxsize=1024)
def languages(node: n.Regex) -> Languages:
    """The automata of a node. They are cached, and are not charged to the caller's budget."""
    from peg.automata.budget import Meter

    with Meter():  # Otherwise the caller's charge would depend on this cache.
        return metered_languages(node)


def metered_languages(node: n.Regex) -> Languages:
    """The same as `languages`, but the work is charged to the current meter."""
    from peg.automata import NOTHING, from_whole_pattern

    try:
        words = "|".join(map(escape, node.exclude))
        excluded = from_whole_pattern(words, node.ignore_case) if node.exclude else NOTHING
        return Languages(from_whole_pattern(node.pattern, node.ignore_case), excluded)
    except Error as error:
        kind = LimitError if isinstance(error, LimitError) else DefinitionError
        raise kind(f"the regex {node.pattern[:100]!r} cannot be used: {error}") from None


def expression(node: n.Regex) -> x.Expr | None:
    """An expression whose first match, under backtracking, is the node's longest match.

    Its loops repeat only single characters. The result is `None` if there is no small expression of that
    kind.
    """
    return sized_expression(node)[0]


@lru_cache(maxsize=256)
def sized_expression(node: n.Regex) -> tuple[x.Expr | None, int]:
    """The result of `expression`, and its size as the sum of `class_size` over its classes."""
    dfa, excluded = languages(node)

    @cache
    def onward(state: int) -> tuple[x.Expr, int]:
        """The expression for all that can follow a state, and its size when it is written out."""
        loop = [x.repeat(x.Chars(chars)) for chars, to in dfa.edges[state] if to == state]
        exits = [(x.Chars(chars), *onward(to)) for chars, to in dfa.edges[state] if to != state]
        options = [x.seq(first, rest) for first, rest, _ in exits] + [x.EMPTY] * (state in dfa.accepting)
        own = sum(class_size(chars) for chars, _ in dfa.edges[state])
        return x.seq(*loop, x.alt(*options)), own + sum(size for *_, size in exits)

    if not excluded.is_empty or len(dfa.edges) > 2 * limits.DELIMITER_NESTING or dfa.has_long_cycle:
        return None, 0
    written, size = onward(0)
    return (written, size) if size <= limits.DELIMITER_CHARACTERS else (None, 0)
