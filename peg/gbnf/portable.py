"""Reshapes rules so that they stay inside the engines' limits on names, counts and groups."""

import re
from itertools import filterfalse

from peg import limits
from peg.base.expressions import (
    EMPTY,
    Alt,
    Expr,
    Ref,
    Repeat,
    Rules,
    Seq,
    Text,
    alt,
    children,
    repeat,
    seq,
)
from peg.errors import LimitError
from peg.gbnf.analysis import Analysis, Names, can_be_empty, outline
from peg.gbnf.ruleset import rule_name
from peg.gbnf.simplify import with_names

LARGEST_COUNT = 1999
"""llama.cpp refuses or ignores a larger count, and refuses to repeat a group that makes more rules."""

CONTROL = r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\xa0\xad]"
"""The characters that are written as `\\xHH`. A literal is closed after each, for xgrammar's sake."""


_BLOCK = 1000
_SAFE_NAME = re.compile(r"(?!start\Z|true\Z)[a-z][a-z0-9-]*")


def portable(rules: Rules) -> Rules:
    """Equivalent rules in which each count is small, and repeats only a terminal or a named rule."""
    return _Reshaper(_renamed(rules)).run()


def suits_llama_cpp(analysis: Analysis) -> bool:
    """Whether llama.cpp takes these rules as they stand, and keeps all of their bounds."""
    has_other_syntax = analysis.has_leading_bar or any("_" in name for name in analysis.bodies)
    return not has_other_syntax and not any(
        max(each.min, each.max or 1) * max(_hidden_rules(each.item), 1) > LARGEST_COUNT
        or each.item == EMPTY
        or (each.max is None and can_be_empty(each.item, analysis.nullable))
        for each in analysis.repeats
    )


def with_whole_count(body: Expr, rules: Rules) -> Expr:
    """Undoes the blocks in which `portable` writes a large count, for an engine that does better without."""
    if type(body) is not Alt:
        return body
    match body.options:
        case (Seq((Repeat(Ref(name) as block, 0, int(fewer)), Repeat(item, 0, int(most)))), longest):
            rest = longest.items[-1] if isinstance(longest, Seq) else None
            extra = rest.max if isinstance(rest, Repeat) and rest.max else 0
            size, blocks = most + 1, fewer + 1
            is_split = longest == seq(repeat(block, blocks, blocks), repeat(item, 0, extra))
            if is_split and rules[name] == repeat(item, size, size):
                return repeat(item, 0, blocks * size + extra)
    return body


def is_one_symbol(expr: Expr) -> bool:
    """Whether an expression is written as one symbol, so that a count after it needs no parentheses."""
    return not re.search(CONTROL, expr.text[:-1]) if isinstance(expr, Text) else not children(expr)


def _renamed(rules: Rules) -> Rules:
    """The rules, with each name that some engine refuses replaced."""
    if not (refused := [*filterfalse(_SAFE_NAME.fullmatch, rules)]):
        return rules
    names = Names(rules)
    new = {name: names.fresh(rule_name(name)) for name in refused}
    return {new.get(name, name): with_names(body, new) for name, body in rules.items()}


def _hidden_rules(expr: Expr) -> int:
    """An upper bound on the rules that llama.cpp makes for the groups and repetitions of an expression."""
    if not children(expr):
        return 0
    own = (expr.max or expr.min or 1) if isinstance(expr, Repeat) else 1
    return own + sum(map(_hidden_rules, children(expr)))


class _Reshaper:
    def __init__(self, rules: Rules) -> None:
        self._given = rules
        self._rules: Rules = {}
        self._names = Names(rules)
        self._named: dict[Expr, Ref] = {}
        self._owner = "root"

    def run(self) -> Rules:
        for name, body in self._given.items():
            self._owner = name
            self._rules[name] = body  # This keeps the rule ahead of those that reshaping it adds.
            if outline(body).repeats:
                self._rules[name] = self._reshape(body)
        return self._rules

    def _name(self, expr: Expr, role: str) -> Ref:
        if expr not in self._named:
            self._named[expr] = Ref(self._names.fresh(f"{self._owner}-{role}"))
            self._rules[self._named[expr].name] = expr
        return self._named[expr]

    def _reshape(self, expr: Expr) -> Expr:
        if type(expr) is Repeat:
            return self._repeat(expr)
        if type(expr) is not Seq and type(expr) is not Alt:
            return expr
        parts = [self._reshape(child) for child in children(expr)]
        if tuple(parts) == children(expr):
            return expr
        return seq(*parts) if type(expr) is Seq else alt(*parts)

    def _repeat(self, expr: Repeat) -> Expr:
        largest = max(expr.min, expr.max or 0)
        if largest > limits.REPEAT_COUNT:
            raise LimitError(f"rule '{self._owner}' has a count above {limits.REPEAT_COUNT:,}")
        item = self._reshape(expr.item)
        if not is_one_symbol(item) and (largest > 1 or _hidden_rules(item) >= LARGEST_COUNT):
            item = self._name(item, "item")
        if item is expr.item and largest <= LARGEST_COUNT:
            return expr
        return self._counted(item, expr.min, expr.max)

    def _counted(self, item: Expr, low: int, high: int | None) -> Expr:
        """Splits a large count into blocks of 1,000 and a remainder: `x{2500}` becomes `block{2} x{500}`.

        Each number of items can be matched in only one way, so the grammar stays unambiguous.
        """
        if max(low, high or 0) <= LARGEST_COUNT:
            return repeat(item, low, high)
        block = self._name(Repeat(item, _BLOCK, _BLOCK), "block")
        if low:
            blocks, rest = divmod(low, _BLOCK)
            more = self._counted(item, 0, None if high is None else high - low)
            return seq(self._counted(block, blocks, blocks), repeat(item, rest, rest), more)
        blocks, rest = divmod(high or 0, _BLOCK)
        fewer = seq(self._counted(block, 0, blocks - 1), repeat(item, 0, _BLOCK - 1))
        most = seq(self._counted(block, blocks, blocks), repeat(item, 0, rest))
        return self._name(alt(fewer, most), f"up-to-{high}")
