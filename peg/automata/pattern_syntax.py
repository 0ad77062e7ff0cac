"""Reads an ECMA-262 pattern, with the slips that browsers forgive, as an expression."""

import re

from attrs import frozen

from peg import limits
from peg.automata import pattern_classes
from peg.automata.budget import Budget
from peg.automata.pattern_scanner import Scanner
from peg.base import charset
from peg.base.charset import CharSet
from peg.base.expressions import Alt, Expr, Ref, one_of, repeat, seq
from peg.base.recursion import Recursive, unwind
from peg.errors import LimitError

START, END = Ref("^"), Ref("$")
LAST_LINE_END = Ref("wide $")
"""Python's `$`, which also holds before a final newline."""


@frozen
class Boundary:
    negated: bool
    wide: bool


@frozen(eq=False)
class Lookaround:
    body: Expr
    behind: bool
    negated: bool


@frozen
class Pattern:
    """An expression whose references are anchors, or stand for the assertions in `assertions`."""

    expr: Expr
    assertions: dict[Ref, Boundary | Lookaround]


def read_pattern(text: str, budget: Budget, *, is_judged: bool, ignore_case: bool) -> Pattern:
    budget.spend(_CHARACTER_COST * len(text))
    budget.spend(_PROPERTY_COST * len(set(re.findall(r"\\[pP]\{[^{}]*\}", text))))
    return _Reader(text, budget, is_judged, ignore_case).pattern()


_CHARACTER_COST = 10
_PROPERTY_COST = 10_000  # Each takes a pass over all of Unicode.
_QUANTIFIERS = {"*": (0, None), "+": (1, None), "?": (0, 1)}
_ASSERTION_ESCAPES = {"\\A": START, "\\Z": END, "\\z": END}


class _Reader:
    """Classes are read narrowly, but widely where a negative lookaround turns a match into a refusal."""

    def __init__(self, text: str, budget: Budget, is_judged: bool, ignore_case: bool) -> None:
        self._ignore_case = ignore_case
        self._scanner = Scanner(text)
        self._budget = budget
        self._references: dict[Boundary | Lookaround, Ref] = {}
        self._depth = 0
        self._wide = False if is_judged else None

    def pattern(self) -> Pattern:
        expr = unwind(self._alternatives())
        if self._scanner.peek():
            raise self._scanner.error("a parenthesis closes nothing")
        return Pattern(expr, {reference: assertion for assertion, reference in self._references.items()})

    def _alternatives(self) -> Recursive[Expr]:
        options: list[list[Expr]] = [[]]
        while self._scanner.peek() not in ("", ")"):
            if self._scanner.take("|"):
                options.append([])
            else:
                atom = (yield self._group()) if self._scanner.take("(") else self._atom()
                options[-1].append(self._quantified(atom))
        # `alt` would compare the options, which recurses as deep as they nest.
        return Alt(tuple(seq(*items) for items in options)) if len(options) > 1 else seq(*options[0])

    def _group(self) -> Recursive[Expr]:
        self._depth += 1
        if self._depth > limits.NESTING:
            raise LimitError(f"a pattern nests more than {limits.NESTING} groups")
        if found := self._scanner.match(r"\?(<?)([=!])"):
            negated = found[2] == "!"
            outside, self._wide = self._wide, pattern_classes.flipped(self._wide, negated)
            expr: Expr = self._reference(Lookaround((yield self._alternatives()), bool(found[1]), negated))
            self._wide = outside
        elif self._scanner.match(r"\?:|\?P?<[\w$]+>|(?!\?)"):
            expr = yield self._alternatives()
        else:
            raise self._scanner.error("this kind of group or flag is not part of ECMA-262")
        self._scanner.next()
        self._depth -= 1
        return expr

    def _atom(self) -> Expr:
        scanner = self._scanner
        if scanner.take("^"):
            return START
        if scanner.take("$"):
            return LAST_LINE_END if self._wide else END
        if found := scanner.match(r"\\[AZz]"):
            return _ASSERTION_ESCAPES[found[0]]
        if found := scanner.match(r"\\[bB]"):
            return self._reference(Boundary(found[0] == "\\B", bool(self._wide)))
        if self._quantifier():
            raise scanner.error("a quantifier has nothing to repeat")
        is_negated = scanner.text.startswith("[^", scanner.position)
        chars = self._characters()
        if self._ignore_case and is_negated:
            chars = charset.complement(pattern_classes.in_any_case(charset.complement(chars)))
        elif self._ignore_case:
            chars = pattern_classes.in_any_case(chars)
        self._budget.spend(len(chars))
        return one_of(_without_named_surrogates(chars))

    def _characters(self) -> CharSet:
        if self._scanner.take("."):
            return pattern_classes.dot(wide=self._wide)
        if self._scanner.take("["):
            return pattern_classes.read_class(self._scanner, wide=self._wide)
        return pattern_classes.read_character(self._scanner, wide=self._wide)

    def _quantified(self, atom: Expr) -> Expr:
        if not (counts := self._quantifier()):
            return atom
        self._scanner.take("?")  # Laziness changes which match is found, not whether one is.
        return repeat(atom, *counts)

    def _quantifier(self) -> tuple[int, int | None] | None:
        if self._scanner.peek() in _QUANTIFIERS:
            return _QUANTIFIERS[self._scanner.next()]
        if not (found := self._scanner.match(r"\{(?=,?[0-9])([0-9]{0,99})(,([0-9]{0,99}))?\}")):
            return None
        if not found[1]:
            raise self._scanner.error(f"validators do not agree on what {found[0]} means")
        least, most = int(found[1]), found[3] if found[2] else found[1]
        if most and int(most) < least:
            raise self._scanner.error("a count is out of order")
        return least, int(most) if most else None

    def _reference(self, assertion: Boundary | Lookaround) -> Ref:
        return self._references.setdefault(assertion, Ref(str(len(self._references))))


def _without_named_surrogates(chars: CharSet) -> CharSet:
    """Lone surrogates stand in for tokens, so a class keeps them only as part of a wider range."""
    [(first, last)] = charset.SURROGATES
    if not chars or chars[-1][1] < first or any(low < first and last < high for low, high in chars):
        return chars
    return charset.difference(chars, charset.SURROGATES)
