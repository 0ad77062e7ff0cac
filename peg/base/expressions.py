"""The right-hand sides of GBNF rules. Without references and tokens, they are regular expressions.

Build them with `seq`, `alt` and `repeat`, which flatten, and which let `NEVER` remove the branch
that holds it.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple, TypeAlias

from attrs import frozen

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


class _Body:
    """Any expression can be the body of a rule, and then keeps its `Outline`."""

    __slots__ = ("outline",)


@frozen
class Text(_Body):
    text: str


@frozen(cache_hash=True)
class Chars(_Body):
    """One character of a set."""

    chars: CharSet


@frozen
class Token(_Body):
    """One token, given by its id, its text with the angle brackets, or ranges of ids; or any other token."""

    token: int | str | CharSet
    negated: bool = False


@frozen
class Ref(_Body):
    name: str


@frozen(cache_hash=True)
class Seq(_Body):
    items: tuple[Expr, ...]


@frozen(cache_hash=True)
class Alt(_Body):
    options: tuple[Expr, ...]


@frozen(cache_hash=True)
class Repeat(_Body):
    item: Expr
    min: int
    max: int | None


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
        for item in part.items if isinstance(part, Seq) else (Text(part) if isinstance(part, str) else part,):
            if isinstance(item, Text):
                if items and isinstance(items[-1], Text):
                    items[-1] = Text(items[-1].text + item.text)
                elif item.text:
                    items.append(item)
            elif isinstance(item, Alt) and not item.options:
                return NEVER
            else:
                items.append(item)
    return Seq(tuple(items)) if len(items) > 1 else items[0] if items else EMPTY


def alt(*parts: Expr | str) -> Expr:
    options: dict[Expr, None] = {}
    for part in parts:
        if isinstance(part, Alt):
            options.update(dict.fromkeys(part.options))
        else:
            options[Text(part) if isinstance(part, str) else part] = None
    return next(iter(options)) if len(options) == 1 else Alt(tuple(options))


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
    if isinstance(expr, Seq):
        return expr.items
    if isinstance(expr, Alt):
        return expr.options
    return (expr.item,) if isinstance(expr, Repeat) else ()


def walk(expr: Expr) -> Iterator[Expr]:
    """The expression and all inside it, in written order. References are not followed."""
    pending = [expr]
    while pending:
        yield (expr := pending.pop())
        pending.extend(reversed(children(expr)))
