"""Writes a grammar in Lark notation, which is llguidance's own.

llguidance reads GBNF too, but cuts it into greedy lexemes, so it refuses some text that the grammar allows.
Its parser also runs out of items in free text, which GBNF can only write as recursive rules. A lexeme that
only a token or the end can follow has neither fault. So the whole grammar becomes one regular expression or,
if it has token terminals, one for each stretch of text between them.
"""

import json
from collections import Counter

import peg
from peg.base.expressions import (
    Alt,
    Chars,
    Expr,
    Ref,
    Repeat,
    Rules,
    Seq,
    Text,
    Token,
    children,
    walk,
)
from peg.errors import GrammarError
from peg.gbnf.regular import Parts, unrolled
from peg.gbnf.simplify import simplify, substitute, writable
from peg.gbnf.stretches import stretches

__all__ = ["to_lark"]


def to_lark(grammar: peg.Grammar) -> str:
    """The grammar as text for `llguidance.grammar_from`, and for the servers that use llguidance."""
    if grammar.triggers:
        raise GrammarError("llguidance has no triggers, so it needs a grammar that is not lazy")
    steps, texts = stretches(simplify(grammar.rules))
    used = (leaf.name for body in steps.values() for leaf in walk(body) if isinstance(leaf, Ref))
    roots = [name for name in dict.fromkeys(used) if name in texts]
    parts = Parts("T")
    lexemes: dict[Expr, Expr] = dict(zip(map(Ref, roots), unrolled(texts, roots, parts), strict=True))
    rules = _with_fewer_names(parts.rules, set(lexemes.values()))
    rules |= {name: substitute(body, lambda leaf: lexemes.get(leaf, leaf)) for name, body in steps.items()}
    return "".join(
        ["%llguidance {}\n", *(f"{name}: {_written(body, True)}\n" for name, body in rules.items())]
    )


def _with_fewer_names(rules: Rules, lexemes: set[Expr]) -> Rules:
    """Inlines each shallow part that is used only once, since llguidance loads each name slowly.

    Each rule must come after those that it uses. The `lexemes` keep their names, and so stay whole.
    """
    uses = Counter(leaf for body in rules.values() for leaf in walk(body) if isinstance(leaf, Ref))
    flat: dict[Expr, Expr] = {}
    kept: Rules = {}
    for name, body in rules.items():
        body = substitute(body, lambda leaf: flat.get(leaf, leaf))
        depth_three = (
            part for child in children(body) for inner in children(child) for part in children(inner)
        )
        if uses[Ref(name)] == 1 and Ref(name) not in lexemes and not any(depth_three):
            flat[Ref(name)] = body
        else:
            kept[name] = body
    return kept


def _written(expr: Expr, is_whole: bool = False) -> str:
    """An expression in Lark notation. One that `is_whole` needs no parentheses around its alternatives."""
    match expr:
        case Text(text):
            return json.dumps(text, ensure_ascii=False).replace("\x7f", r"\u007f")
        case Chars(ranges):
            return "/[" + "".join(rf"\x{{{low:X}}}-\x{{{high:X}}}" for low, high in writable(ranges)) + "]/"
        case Ref(name):
            return name
        case Seq(items):
            return " ".join(map(_written, items))
        case Alt(options):
            return ("{}" if is_whole else "({})").format(" | ".join(map(_written, options)))
        case Repeat(item, least, most):
            repeated = item.name if isinstance(item, Ref) else f"({_written(item, True)})"
            return f"{repeated}{{{least},{'' if most is None else most}}}"
        case Token(int(token), negated):
            return f"<[{'^' * negated}{token}]>"
        case Token():
            raise GrammarError("llguidance needs each token terminal to be one id")
