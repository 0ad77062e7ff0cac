"""Says where an expression has text beside its token terminals, so that `stretches` knows where to cut it.

An *island* is the part of a sequence from the first item that begins with a token to the last that ends with
one. Nothing inside it touches the text around it. All else is *exposed*.
"""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

from peg.base import charset
from peg.base.expressions import Alt, Chars, Expr, Ref, Repeat, Rules, Seq, Text, Token, children
from peg.base.recursion import reached_from
from peg.gbnf.analysis import References, outline, users_of
from peg.gbnf.regular import cycles, is_recursive


class Shape(NamedTuple):
    """What an expression can match. A rule without tokens counts as text, even if it can be empty."""

    has_token: bool = False
    can_be_empty: bool = False
    begins_with_text: bool = False
    ends_with_text: bool = False
    is_open: bool = False
    """It exposes prose, or a token that is in no island."""
    is_tangled: bool = False
    """It exposes two neighbours that each have text and then a token, as keys with quoted values do."""
    nests: bool = False
    """It exposes recursion that no loop can replace."""


_EMPTY = Shape(can_be_empty=True)
_TOKEN = Shape(has_token=True, is_open=True)
_TEXT = Shape(begins_with_text=True, ends_with_text=True)
_PROSE = _TEXT._replace(is_open=True)

Row = tuple[Shape, ...]
"""The shapes of a sequence's items."""


class Shapes:
    """The shapes of expressions over some rules.

    `with_tokens` names the rules that can hold a token, and `recursive` those of them that are in a cycle.
    """

    def __init__(self, rules: Rules, references: References) -> None:
        terminals = [(name, leaf) for name, body in rules.items() for leaf in outline(body).terminals]
        users = users_of(references)
        self.with_tokens = reached_from(
            {name for name, leaf in terminals if type(leaf) is Token}, users.__getitem__
        )
        self._with_prose = reached_from(
            {name for name, leaf in terminals if _is_prose(leaf)}, users.__getitem__
        )
        self.recursive: set[str] = set()
        self._shapes: dict[str, Shape] = {}
        for cycle in cycles({name: references[name] for name in rules if name in self.with_tokens}):
            if is_recursive(cycle, references):
                self._settle({name: rules[name] for name in cycle})
            else:
                self._shapes[cycle[0]] = self.of(rules[cycle[0]])

    def of(self, expr: Expr) -> Shape:
        if type(expr) is Ref:
            return self._shapes.get(expr.name, _PROSE if expr.name in self._with_prose else _TEXT)
        if type(expr) is Seq:
            return _in_a_row(self.row(expr.items))
        if type(expr) is Alt:
            return _any_of(self.row(expr.options))
        if type(expr) is Repeat:
            return self.of(expr.item) if expr.min else _any_of((self.of(expr.item), _EMPTY))
        if type(expr) is Text:
            return _TEXT if expr.text else _EMPTY
        return _TOKEN if type(expr) is Token else _PROSE if _is_prose(expr) else _TEXT

    def row(self, items: Iterable[Expr]) -> Row:
        return tuple(map(self.of, items))

    def _settle(self, cycle: Rules) -> None:
        """Works out the shapes of rules that use each other."""
        self.recursive.update(cycle)
        self._shapes |= dict.fromkeys(cycle, Shape(has_token=True))
        self._grow(cycle)
        exposed = {name: list(self._exposed(body, True)) for name, body in cycle.items()}
        for loop in map(set, cycles({name: [used for used, _ in uses] for name, uses in exposed.items()})):
            if any(used in loop and not is_last for name in loop for used, is_last in exposed[name]):
                self._shapes |= {name: self._shapes[name]._replace(nests=True) for name in loop}
                self._grow(cycle)

    def _grow(self, cycle: Rules) -> None:
        before: list[Shape] = []
        while (now := [self._shapes[name] for name in cycle]) != before:
            before = now
            for name, body in reversed(cycle.items()):
                self._shapes[name] = _any_of((self._shapes[name], self.of(body)))

    def _exposed(self, expr: Expr, is_last: bool) -> Iterator[tuple[str, bool]]:
        """The rules that an expression exposes, each with whether nothing can follow it."""
        if type(expr) is Ref:
            yield expr.name, is_last
        elif type(expr) is Seq:
            for at in _around_island(self.row(expr.items)):
                yield from self._exposed(expr.items[at], is_last and at == len(expr.items) - 1)
        else:
            for child in children(expr):
                yield from self._exposed(child, is_last and (type(expr) is not Repeat or expr.max == 1))


@lru_cache(maxsize=4096)
def slices(row: Row) -> tuple[slice, ...]:
    """Cuts a sequence at each place where text cannot meet text."""
    cuts = [
        at for at in range(1, len(row)) if not (_begins_with_text(row[at:]) and _ends_with_text(row[:at]))
    ]
    return tuple(map(slice, [0, *cuts], [*cuts, len(row)]))


@lru_cache(maxsize=4096)
def island(row: Row) -> slice:
    """The island of a sequence. If it has none, the slice is empty and at the end."""
    solid = [(at, shape) for at, shape in enumerate(row) if not shape.can_be_empty]
    first = min((at for at, shape in solid if not shape.begins_with_text), default=len(row))
    last = max((at for at, shape in solid if not shape.ends_with_text), default=0)
    return slice(first, last + 1) if first < last else slice(len(row), len(row))


def _around_island(row: Row) -> list[int]:
    hidden = island(row)
    return [*range(hidden.start), *range(hidden.stop, len(row))]


@lru_cache(maxsize=4096)
def _in_a_row(row: Row) -> Shape:
    exposed = _around_island(row)
    shape = _any_of(tuple(row[at] for at in exposed))
    pairs = (row[at : at + 2] for at in exposed if at + 1 < len(row))
    is_tangled = any(all(item.has_token and item.begins_with_text for item in pair) for pair in pairs)
    return shape._replace(
        has_token=any(item.has_token for item in row),
        can_be_empty=all(item.can_be_empty for item in row),
        begins_with_text=_begins_with_text(row),
        ends_with_text=_ends_with_text(row),
        is_tangled=is_tangled or shape.is_tangled,
    )


@lru_cache(maxsize=4096)
def _any_of(options: Row) -> Shape:
    return Shape(*map(any, zip(*options, strict=True)))


def _begins_with_text(row: Row) -> bool:
    return next((it.begins_with_text for it in row if it.begins_with_text or not it.can_be_empty), False)


def _ends_with_text(row: Row) -> bool:
    return next((it.ends_with_text for it in row[::-1] if it.ends_with_text or not it.can_be_empty), False)


def _is_prose(leaf: Expr) -> bool:
    """Whether a class takes both letters and spaces, and so most tokens of any vocabulary."""
    return type(leaf) is Chars and all(charset.contains(leaf.chars, code) for code in b"e ")
