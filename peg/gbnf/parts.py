"""Compiles the parts of a grammar apart from each other, so that later grammars can use them as they are.

A part is what one function writes, such as a tool's arguments or the states of an automaton. Its rules are
simplified and written once. Where it uses another part, it has only a name for that, an *import*. `link`
then joins the parts of one grammar.
"""

from collections.abc import Callable, Hashable
from operator import attrgetter

from attrs import evolve

from peg import limits
from peg.automata.budget import remembered
from peg.base.expressions import NEVER, Expr, Ref, Rules, Token, optional
from peg.gbnf.analysis import (
    callees_first,
    can_be_empty,
    outline,
    references_of,
    rules_that,
    used_early,
)
from peg.gbnf.link import STEM, GrammarPart, Import, link, named_after
from peg.gbnf.portable import portable
from peg.gbnf.ruleset import RuleSet, rule_name
from peg.gbnf.simplify import NothingMatches, simplify
from peg.gbnf.terminals import Tokens, barred_tokens, with_terminals
from peg.gbnf.write import written_rules

_current_limits = attrgetter(*filter(str.isupper, vars(limits)))
"""A program may change a limit, and must then get no part that was compiled under the old one."""


class PartWriter(RuleSet):
    """The rules of one part while it is being written. Its stand-ins become terminals for the `tokens`.

    An import is a rule with a made-up terminal for its body, so that passes over the rules need not know of
    imports. Bodies should be made by `seq`, `alt` and `repeat`, since they are not flattened again.
    """

    def __init__(self, tokens: Tokens = ()) -> None:
        super().__init__()
        self.tokens = tokens
        self.setting = tokens, _current_limits(limits)
        """All that a part depends on, beside the arguments of the function that writes it."""
        self.used: dict[Hashable, GrammarPart] = {}
        """The parts that were imported, and those that they use in turn, by their keys."""
        self._imports: dict[str, Import] = {}
        self._imported_rules = 0

    @property
    def size(self) -> int:
        return len(self.rules) + self._imported_rules

    def apart(self, write: Callable[..., Expr], *args: object, hint: str) -> Expr:
        return self.shared(
            (write, args), lambda: self.use(_part_of(write, args, self.setting), rule_name(hint))
        )

    def beside(self, entry: Ref, suffix: str) -> Expr:
        part, stem = self._imports[entry.name]
        if STEM + suffix not in part.rules:
            return NEVER  # Only characters that no engine can write lead to it.
        return self.shared((entry, suffix), lambda: self.use(evolve(part, entry=Ref(STEM + suffix)), stem))

    def use(self, part: GrammarPart, stem: str = STEM) -> Expr:
        """Imports a part, and returns its expression. Its names that begin with `STEM` get `stem` instead."""
        if not isinstance(part.entry, Ref):
            return part.entry
        for each in (part, *part.used):
            if each.key not in self.used:
                self.used[each.key] = each
                self._imported_rules += len(each.rules)
        rule = self.reserve(named_after(stem, part.entry.name))
        self._imports[rule.name] = Import(part, stem)
        self._imported_rules -= 1  # The import is no rule of the grammar.
        texts = _opaque(rule.name)
        return self.define(rule, optional(texts) if part.entry.name in part.nullable else texts)

    def as_part(self, key: Hashable, body: Expr, hint: str) -> GrammarPart:
        """The finished part for an expression. Parts with equal keys must be equal."""
        self.rules["root"] = self.add(hint, body)
        try:
            rules = self._finished()
        except NothingMatches:
            rules = {"root": NEVER}
        return self._part(key, rules.pop("root"), rules)

    def as_whole(self, body: Expr) -> GrammarPart:
        """The finished part for a whole grammar, whose rule `root` has this body."""
        self.rules["root"] = body
        return self._part(None, Ref("root"), self._finished())

    def _finished(self) -> Rules:
        """The rules that `root` reaches, as an engine is given them."""
        rules = simplify(with_terminals(self.rules, self.tokens), are_flat=True)
        # To repeat an import that can be empty, `simplify` takes its body apart. It needs the real one.
        opened = {body for name, body in rules.items() if type(body) is Token and name not in self._imports}
        if needed := [name for name in self._imports if opened and _opaque(name) in opened]:
            for name in needed:
                inside = {each: rule.body for each, rule in link(*self._imports.pop(name)).items()}
                self.define(Ref(name), self.copy(inside | {"root": Ref(next(iter(inside)))}, name))
            return self._finished()
        return portable(rules)

    def _part(self, key: Hashable, entry: Expr, rules: Rules) -> GrammarPart:
        references = references_of(rules)
        order = callees_first(outline(entry).references, references)
        own = {name: rules[name] for name in order if name not in self._imports}
        # Only a part's users need this, and a whole grammar, which has no key, has none.
        nullable = rules_that(can_be_empty, {name: rules[name] for name in order}, references) if key else ()
        imports = {name: self._imports[name] for name in order if name in self._imports}
        return GrammarPart(
            key,
            entry,
            nullable=frozenset(nullable),
            rules=written_rules(own),
            imports=imports,
            used_early=used_early(order, references),
            used=tuple(self.used.values()),
            barred=barred_tokens(self.rules, self.tokens).union(
                *(each.barred for each in self.used.values())
            ),
        )


def _opaque(name: str) -> Token:
    """A terminal that stands for the texts of an import. No GBNF text can spell it."""
    return Token(name)


@remembered(limits.CACHED_GRAMMAR_CHARACTERS, lambda part: sum(each.weight for each in (part, *part.used)))
def _part_of(
    write: Callable[..., Expr], args: tuple[Hashable, ...], setting: tuple[Tokens, Hashable]
) -> GrammarPart:
    tokens, _ = setting
    rules = PartWriter(tokens)
    return rules.as_part((write, args), write(rules, *args, STEM), STEM)
