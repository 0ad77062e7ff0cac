"""A grammar in llguidance's own notation, as one regular expression made of named parts.

llguidance reads GBNF too, but cuts it into greedy lexemes, so it refuses some text that the grammar allows.
Its parser also runs out of items in free text, which GBNF can only write as recursive rules. A single
lexeme has neither fault.
"""

import json
from collections import Counter
from collections.abc import Container, Iterator, Mapping, Sequence
from typing import TypeAlias

import peg
from peg import limits
from peg.base.expressions import (
    EMPTY,
    NEVER,
    Alt,
    Chars,
    Expr,
    Ref,
    Repeat,
    Rules,
    Seq,
    Text,
    Token,
    alt,
    children,
    repeat,
    seq,
    walk,
)
from peg.errors import GrammarError, LimitError
from peg.gbnf.analysis import callees_first, shallow, users_of
from peg.gbnf.simplify import simplify, substitute

__all__ = ["to_lark"]


_Tails: TypeAlias = dict[str | None, Expr]
"""A rule's body as what comes before each rule that it may end in. Under `None`, it ends in none."""


def to_lark(grammar: peg.Grammar) -> str:
    """Text for `llguidance.grammar_from`, and for the servers that use llguidance."""
    if grammar.triggers:
        raise GrammarError("llguidance has no triggers, so it needs a grammar that is not lazy")
    parts = _Parts("T")
    root = _unrolled(_without_tail_recursion(simplify(grammar.rules)), parts)
    rules = _with_fewer_names(parts.rules, root) | {"start": root}
    return "".join(
        ["%llguidance {}\n", *(f"{name}: {_written(body, True)}\n" for name, body in rules.items())]
    )


class _Parts:
    """Gives expressions names, so that using one many times does not copy it."""

    def __init__(self, prefix: str) -> None:
        self.rules: Rules = {}
        self._prefix = prefix
        self._names: dict[Expr, Ref] = {}

    def named(self, expr: Expr) -> Expr:
        if expr in (NEVER, EMPTY) or isinstance(expr, Ref):
            return expr
        if expr not in self._names:
            if len(self.rules) >= limits.LLGUIDANCE_PARTS:
                raise LimitError(
                    f"for llguidance, the grammar needs more than {limits.LLGUIDANCE_PARTS:,} parts"
                )
            self._names[expr] = Ref(f"{self._prefix}{len(self.rules)}")
            self.rules[self._names[expr].name] = expr
        return self._names[expr]


def _without_tail_recursion(rules: Rules) -> Rules:
    """Automata, whose rules end in each other, become loops."""
    parts = _Parts("_")  # No name in GBNF holds it.
    ends_in = {name: [end for end in _tails(body, rules) if end] for name, body in rules.items()}
    solved: Rules = {}
    for cycle in _cycles(ends_in):
        members = set(cycle)
        solved |= _solved({name: _tails(rules[name], members) for name in cycle}, parts)
    return solved | parts.rules


def _tails(expr: Expr, rules: Container[str]) -> _Tails:
    match expr:
        case Ref(name) if name in rules:
            return {name: EMPTY}
        case Seq((*first, last)):
            return {end: seq(*first, before) for end, before in _tails(last, rules).items()}
        case Repeat(item, 0, 1):
            return _tails(Alt((item, EMPTY)), rules)
        case Alt(options):
            merged: _Tails = {}
            for option in options:
                for end, before in _tails(option, rules).items():
                    merged[end] = alt(merged.get(end, NEVER), before)
            return merged
    return {None: expr}


def _cycles(references: Mapping[str, Sequence[str]]) -> Iterator[list[str]]:
    """Strongly connected components, by Kosaraju's method. Each begins with the rule that leads into it."""
    order = callees_first(references, references)[::-1]
    users, unplaced = users_of(references), {name: place for place, name in enumerate(order)}
    for first in order:
        cycle, pending = [], [first]
        while pending:
            if (name := pending.pop()) in unplaced:
                cycle.append((unplaced.pop(name), name))
                pending += users[name]
        if cycle:
            yield [name for _, name in sorted(cycle)]


def _solved(equations: dict[str, _Tails], parts: _Parts) -> Rules:
    """Eliminates the rules from the last to the first, by Arden's rule: `x ::= a x | b` is `a* b`."""
    solved: Rules = {}
    while equations:
        name, tails = equations.popitem()
        loop = repeat(tails.pop(name, NEVER))
        tails = {end: parts.named(seq(loop, before)) for end, before in tails.items()}
        solved[name] = alt(*(seq(before, Ref(end) if end else EMPTY) for end, before in tails.items()))
        for other in equations.values():
            if name in other:
                way_in = parts.named(other.pop(name))
                for end, before in tails.items():
                    other[end] = parts.named(alt(other.get(end, NEVER), seq(way_in, before)))
    return solved


def _unrolled(rules: Rules, parts: _Parts) -> Expr:
    """The root, without recursion. Each round allows one more level."""
    rules, references = shallow(rules)
    order = callees_first(["root"], references)
    known: Rules = {}

    def so_far(leaf: Expr) -> Expr:
        if isinstance(leaf, Chars):  # Each one that is written costs the engine a regex to read.
            return parts.named(leaf)
        return known.get(leaf.name, NEVER) if isinstance(leaf, Ref) else leaf

    for _ in range(limits.LLGUIDANCE_NESTING + 1):
        before = dict(known)
        for name in order:
            known[name] = parts.named(substitute(rules[name], so_far))
        if known == before:
            break
    return known["root"]


def _with_fewer_names(rules: Rules, root: Expr) -> Rules:
    """The engine loads a name slowly, so a flat part that is used once stands in its place.

    Each rule comes after those that it uses. The root keeps its name, and so stays one lexeme.
    """
    uses = Counter(leaf for body in rules.values() for leaf in walk(body) if isinstance(leaf, Ref))
    flat: dict[Expr, Expr] = {}
    kept: Rules = {}
    for name, body in rules.items():
        body = substitute(body, lambda leaf: flat.get(leaf, leaf))
        depth_three = (
            part for child in children(body) for inner in children(child) for part in children(inner)
        )
        if uses[Ref(name)] == 1 and Ref(name) != root and not any(depth_three):
            flat[Ref(name)] = body
        else:
            kept[name] = body
    return kept


def _written(expr: Expr, is_whole: bool = False) -> str:
    match expr:
        case Text(text):
            return json.dumps(text, ensure_ascii=False).replace("\x7f", r"\u007f")
        case Chars(ranges):
            return "/[" + "".join(rf"\x{{{low:X}}}-\x{{{high:X}}}" for low, high in ranges) + "]/"
        case Ref(name):
            return name
        case Seq(items):
            return " ".join(map(_written, items))
        case Alt(options):
            return ("{}" if is_whole else "({})").format(" | ".join(map(_written, options)))
        case Repeat(item, least, most):
            repeated = item.name if isinstance(item, Ref) else f"({_written(item, True)})"
            return f"{repeated}{{{least},{'' if most is None else most}}}"
        case Token():
            raise GrammarError("llguidance needs a grammar without token terminals: use tokens=False")
