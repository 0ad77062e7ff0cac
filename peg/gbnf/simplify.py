"""Removes the dead, empty and duplicate parts of rules. The texts that can be generated stay the same."""

from collections.abc import Callable, Container, Mapping
from functools import lru_cache

from peg.base import charset
from peg.base.charset import CharSet
from peg.base.expressions import (
    EMPTY,
    NEVER,
    Alt,
    Chars,
    Expr,
    Outline,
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
from peg.errors import GrammarError
from peg.gbnf.analysis import (
    Analysis,
    Names,
    References,
    callees_first,
    can_be_empty,
    entry_order,
    in_reading_order,
    outline,
    references_of,
    rules_that,
    shallow,
    used_early,
)

UNWRITABLE: CharSet = ((0, 0), *charset.SURROGATES)
"""No engine can generate NUL, and UTF-8 has no surrogates."""


class NothingMatches(GrammarError):
    """The rule `root` matches no text."""


def simplify(rules: Rules, *, are_flat: bool = False) -> Rules:
    """Equivalent rules in which every branch can match, and nothing that can be empty is repeated.

    `root` comes first, and each other rule after the first one that uses it. Bodies are shallow enough to
    recurse on. If they `are_flat`, as `seq`, `alt` and `repeat` make them, those without a fault are kept.
    """
    rules, references = shallow(rules)
    _check_defined(references)
    rules = {name: rules[name] for name in callees_first(["root"], references)}
    nullable = rules_that(can_be_empty, rules, references)
    productive: Container[str] = rules  # Without a cycle, rewriting finds each rule that matches nothing.
    if used_early(rules, references):
        entry_order(rules, nullable)
        productive = rules_that(_can_match, rules, references)
    rules = _Simplifier(rules, nullable, productive, are_flat).run()
    if rules.get("root", NEVER) == NEVER:
        raise NothingMatches("rule 'root' matches nothing")
    return {name: rules[name] for name in in_reading_order("root", references_of(rules))}


def runnable(analysis: Analysis) -> Analysis:
    """Rules that a `Program` can run: these, unless a branch cannot match or something empty is repeated.

    In those two cases they are simplified first.
    """
    rules = {name: analysis.bodies[name] for name in callees_first(analysis.bodies, analysis.references)}
    productive = rules_that(_can_match, rules, analysis.references)
    has_dead_branch = len(productive) < len(rules) or not all(
        _can_match(leaf, ()) for leaf in analysis.leaves
    )
    repeats_nothing = any(
        each.max == 0 or can_be_empty(each.item, analysis.nullable) for each in analysis.repeats
    )
    return Analysis(simplify(analysis.given)) if has_dead_branch or repeats_nothing else analysis


@lru_cache(maxsize=1024)
def writable(chars: CharSet) -> CharSet:
    """The characters of a set that an engine can generate."""
    is_plain = chars and chars[0][0] > 0 and chars[-1][1] < 0xD800
    return chars if is_plain else charset.difference(chars, UNWRITABLE)


def is_writable(text: str) -> bool:
    return "\0" not in text and (text.isascii() or not any("\ud800" <= char <= "\udfff" for char in text))


def substitute(expr: Expr, replace: Callable[[Expr], Expr]) -> Expr:
    """The expression with each of its leaves replaced."""
    if type(expr) is Seq:
        return seq(*[substitute(item, replace) for item in expr.items])
    if type(expr) is Alt:
        return alt(*[substitute(option, replace) for option in expr.options])
    if type(expr) is Repeat:
        return repeat(substitute(expr.item, replace), expr.min, expr.max)
    return replace(expr)


def with_names(expr: Expr, names: Mapping[str, str]) -> Expr:
    """The expression with other names for those of its references that are in `names`."""
    return substitute(
        expr, lambda leaf: Ref(names[leaf.name]) if type(leaf) is Ref and leaf.name in names else leaf
    )


def _check_defined(references: References) -> None:
    if "root" not in references:
        raise GrammarError("the grammar has no rule 'root'")
    for name, used in references.items():
        for callee in used:
            if callee not in references:
                raise GrammarError(f"rule '{callee}' is not defined, but rule '{name}' uses it")


def _can_match(expr: Expr, productive: Container[str]) -> bool:
    """Whether an expression matches any text, given the `productive` rules, which are known to."""
    if type(expr) is Text:
        return is_writable(expr.text)
    if type(expr) is Ref:
        return expr.name in productive
    if type(expr) is Seq:
        return all(_can_match(item, productive) for item in expr.items)
    if type(expr) is Alt:
        return any(_can_match(option, productive) for option in expr.options)
    if type(expr) is Repeat:
        return expr.min == 0 or _can_match(expr.item, productive)
    return type(expr) is not Chars or bool(writable(expr.chars))


class _Simplifier:
    """Rewrites each rule once, callees first, so that a reference can see what became of its rule.

    A rule that is dead, empty, an alias or a duplicate goes into `_replaced`. In a cycle a rule may be used
    before it is rewritten, and such references are resolved at the end.
    """

    def __init__(self, rules: Rules, nullable: set[str], productive: Container[str], are_flat: bool) -> None:
        self._are_flat = are_flat
        self._given = rules
        self._nullable = nullable
        self._rules: Rules = {}
        self._replaced: Rules = {name: NEVER for name in rules if name not in productive}
        self._used_early: set[str] = set()
        self._names = Names(rules)
        self._nonempty_rules: dict[str, Ref] = {}
        self._undefined_nonempty: list[str] = []

    def run(self) -> Rules:
        owners: dict[Expr, str] = {}
        for name, body in self._given.items():
            if name in self._replaced:
                continue
            if not (self._are_flat and self._is_sound(inside := outline(body))):
                body = self._rewrite(body)
            else:
                self._used_early.update([used for used in inside.references if used not in self._rules])
            if name != "root" and (type(body) is Ref or body in (EMPTY, NEVER)):
                self._replaced[name] = body
            elif name != "root" and name not in self._used_early and owners.setdefault(body, name) != name:
                self._replaced[name] = Ref(owners[body])
            else:
                self._rules[name] = body
        while self._undefined_nonempty:
            name = self._undefined_nonempty.pop()
            self._rules[self._nonempty_rules[name].name] = self._nonempty(self._rules[name])
        if self._used_early.isdisjoint(self._replaced):
            return self._rules
        return {name: substitute(body, self._resolve) for name, body in self._rules.items()}

    def _is_sound(self, inside: Outline) -> bool:
        """Whether rewriting a flat body would leave it as it is."""
        return (
            self._replaced.keys().isdisjoint(inside.references)
            and all(_can_match(leaf, ()) for leaf in inside.terminals)
            and not any(can_be_empty(each.item, self._nullable) for each in inside.repeats)
        )

    def _resolve(self, expr: Expr) -> Expr:
        while type(expr) is Ref and expr.name in self._replaced:
            expr = self._replaced[expr.name]
        return expr

    def _rewrite(self, expr: Expr) -> Expr:
        if type(expr) is Text:
            return expr if is_writable(expr.text) else NEVER
        if type(expr) is Ref:
            expr = self._resolve(expr)
            if type(expr) is Ref and expr.name not in self._rules:
                self._used_early.add(expr.name)
            return expr
        if type(expr) is Seq:
            return seq(*[self._rewrite(item) for item in expr.items])
        if type(expr) is Alt:
            return alt(*[self._rewrite(option) for option in expr.options])
        if type(expr) is Repeat:
            item = self._rewrite(expr.item)
            if expr.max == 0 or not can_be_empty(item, self._nullable):
                return repeat(item, expr.min, expr.max)
            return item if expr.max == 1 else repeat(self._nonempty(item), 0, expr.max)
        return NEVER if type(expr) is Chars and not writable(expr.chars) else expr

    def _nonempty(self, expr: Expr) -> Expr:
        """An expression for all that a rewritten one matches, except the empty text."""
        expr = self._resolve(expr)
        if not can_be_empty(expr, self._nullable):
            return expr
        if type(expr) is Ref:
            if expr.name not in self._nonempty_rules:
                self._nonempty_rules[expr.name] = Ref(self._names.fresh(f"{expr.name}-nonempty"))
                self._undefined_nonempty.append(expr.name)
            return self._nonempty_rules[expr.name]
        if type(expr) is Seq:
            half = len(expr.items) // 2
            head, tail = seq(*expr.items[:half]), self._shareable(seq(*expr.items[half:]))
            return alt(seq(self._nonempty(head), tail), self._nonempty(tail))
        if type(expr) is Alt:
            return alt(*map(self._nonempty, expr.options))
        return repeat(expr.item, 1, expr.max) if type(expr) is Repeat else NEVER

    def _shareable(self, nullable: Expr) -> Expr:
        """Gives a nested expression a name, since using it twice at every level would double the text."""
        if not any(map(children, children(nullable))):
            return nullable
        name = self._names.fresh("rest")
        self._rules[name] = nullable
        self._nullable.add(name)
        return Ref(name)
