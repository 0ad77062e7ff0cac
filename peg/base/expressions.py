"""The right-hand sides of GBNF rules. Without references and tokens, they are regular expressions.

Build them with `seq`, `alt` and `repeat`, which flatten, and which let `NEVER` remove the branch
that holds it.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Final, NamedTuple, TypeAlias

from attrs import define, field, fields

from peg.base.charset import CharSet


class Outline(NamedTuple):
    """What an expression holds, in written order. `peg.gbnf.analysis.outline` gives it."""

    references: tuple[str, ...]
    terminals: tuple[Expr, ...]
    """Its texts, classes and tokens, and any `NEVER`."""
    repeats: tuple[Repeat, ...]
    size: int
    is_deep: bool
    """Whether it is nested too deeply to recurse on."""


@define(eq=False)
class _Expression:
    """What an expression keeps once it is worked out. A hash would otherwise walk all that is inside.

    Nothing else in an expression ever changes. Only the type checker sees to that, since a frozen class takes
    twice as long to make.
    """

    outline: Outline | None = field(default=None, init=False, eq=False, repr=False)
    _hash: int = field(default=0, init=False, eq=False, repr=False)

    def __reduce__(self) -> tuple[object, ...]:
        """Leaves the hash out, which is another in each process."""
        return type(self), tuple(getattr(self, each.name) for each in fields(type(self)) if each.init)


@define
class Text(_Expression):
    text: Final[str]

    def __hash__(self) -> int:
        return hash(self.text)


@define
class Chars(_Expression):
    """One character of a set."""

    chars: Final[CharSet]

    def __hash__(self) -> int:
        self._hash = self._hash or hash(self.chars)
        return self._hash


@define(unsafe_hash=True)
class Token(_Expression):
    """One token, given by its id, its text with the angle brackets, or ranges of ids; or any other token."""

    token: Final[int | str | CharSet]
    negated: Final[bool] = False


@define
class Ref(_Expression):
    name: Final[str]

    def __hash__(self) -> int:
        return hash(self.name)


@define
class Seq(_Expression):
    items: Final[tuple[Expr, ...]]

    def __hash__(self) -> int:
        self._hash = self._hash or hash(self.items)
        return self._hash


@define
class Alt(_Expression):
    options: Final[tuple[Expr, ...]]

    def __hash__(self) -> int:
        self._hash = self._hash or ~hash(self.options)
        return self._hash


@define
class Repeat(_Expression):
    item: Final[Expr]
    min: Final[int]
    max: Final[int | None]

    def __hash__(self) -> int:
        self._hash = self._hash or hash((self.item, self.min, self.max))
        return self._hash


Expr: TypeAlias = Text | Chars | Token | Ref | Seq | Alt | Repeat
Rules: TypeAlias = dict[str, Expr]
"""A grammar. Its entry is the rule `root`."""

EMPTY = Text("")
NEVER = Alt(())
_MANY_PARTS = 64


def seq(*parts: Expr | str) -> Expr:
    if len(parts) > _MANY_PARTS:  # Joining many texts one by one would copy the first again and again.
        return seq(seq(*parts[: len(parts) // 2]), seq(*parts[len(parts) // 2 :]))
    items: list[Expr] = []
    for part in parts:
        if type(part) is Ref:
            items.append(part)
            continue
        for item in part.items if type(part) is Seq else (Text(part) if isinstance(part, str) else part,):
            if type(item) is Text:
                if items and type(last := items[-1]) is Text:
                    items[-1] = Text(last.text + item.text)
                elif item.text:
                    items.append(item)
            elif type(item) is Alt and not item.options:
                return NEVER
            else:
                items.append(item)
    return Seq(tuple(items)) if len(items) > 1 else items[0] if items else EMPTY


def alt(*parts: Expr | str) -> Expr:
    options: list[Expr] = []
    for part in parts:
        if type(part) is Alt:
            options += part.options
        else:
            options.append(Text(part) if isinstance(part, str) else part)
    if len(options) > 1:
        options = [*dict.fromkeys(options)]
    return options[0] if len(options) == 1 else Alt(tuple(options))


def repeat(item: Expr, min: int = 0, max: int | None = None) -> Expr:
    if max is not None and max < min:
        return NEVER
    if max == 0 or item == EMPTY:
        return EMPTY
    if item == NEVER:
        return NEVER if min else EMPTY
    return item if min == max == 1 else Repeat(item, min, max)


def optional(item: Expr) -> Expr:
    return repeat(item, 0, 1)


def one_of(chars: CharSet) -> Expr:
    return Chars(chars) if chars else NEVER


def children(expr: Expr) -> tuple[Expr, ...]:
    if type(expr) is Seq:
        return expr.items
    if type(expr) is Alt:
        return expr.options
    return (expr.item,) if type(expr) is Repeat else ()


def walk(expr: Expr) -> Iterator[Expr]:
    """The expression and all inside it, in written order. References are not followed."""
    pending = [expr]
    while pending:
        yield (expr := pending.pop())
        pending.extend(reversed(children(expr)))
