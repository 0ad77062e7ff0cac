"""Small random grammars, and their languages by brute force."""

import random

from peg.base import charset
from peg.base.expressions import Alt, Chars, Ref, Repeat, Seq, Text
from peg.errors import GrammarError
from peg.gbnf.simplify import simplify, with_names
from peg.grammar import Grammar

LETTERS = "abé"
_NAMES = ("root", "x", "y", "z")
_COUNTS = ((0, 1), (0, None), (1, None), (2, None), (2, 2), (0, 3), (1, 2), (2, 4), (0, 0))


def _expression(rng, depth):
    kind = rng.randrange(7 if depth else 3)
    if kind == 0:
        return Text("".join(rng.choices(LETTERS, k=rng.choice((0, 1, 1, 2)))))
    if kind == 1:
        chars = charset.of(rng.sample(LETTERS, rng.randint(1, 2)))
        return Chars(charset.complement(chars) if rng.random() < 0.3 else chars)
    if kind == 2:
        return Ref(rng.choice(_NAMES))
    if kind == 3:
        return Repeat(_expression(rng, depth - 1), *rng.choice(_COUNTS))
    parts = tuple(_expression(rng, depth - 1) for _ in range(rng.randint(2, 3)))
    return Alt(parts) if kind == 4 else Seq(parts)


def random_rules(seed):
    """Rules that match something, without left recursion, and in no way simplified."""
    rng = random.Random(seed)
    while True:
        rules = {name: _expression(rng, rng.randint(name == "root", 3)) for name in _NAMES}
        try:
            simplify(rules)
        except GrammarError:
            continue
        return rules


def renamed(grammar):
    """The same grammar, in which no rule but `root` keeps its name."""
    rules = grammar.rules
    names = {name: f"r{index}" for index, name in enumerate(rules) if name != "root"}
    return Grammar.from_rules({names.get(name, name): with_names(rules[name], names) for name in rules})


def language(rules, longest):
    """The texts of `root` over `LETTERS`, up to a length."""

    def joined(heads, tails):
        return {head + tail for head in heads for tail in tails if len(head + tail) <= longest}

    def texts(expr):
        match expr:
            case Text(text):
                return {text}
            case Chars(chars):
                return {letter for letter in LETTERS if charset.contains(chars, ord(letter))}
            case Ref(name):
                return known[name]
            case Alt(options):
                return set().union(*map(texts, options))
            case Seq(items):
                found = {""}
                for item in items:
                    found = joined(found, texts(item))
                return found
        item, power, found = texts(expr.item), {""}, set()
        for times in range(1 + (expr.min + longest if expr.max is None else expr.max)):
            found |= power if times >= expr.min else set()
            power = joined(power, item)
        return found

    known = {name: set() for name in rules}
    while (grown := {name: texts(body) for name, body in rules.items()}) != known:
        known = grown
    return known["root"]
