"""Joins parts that were compiled apart into the rules of one grammar.

Each part is taken once, and a rule whose text is there already is not written again. A rule keeps its name
unless another has it. So most rules of a part are the very same objects in every grammar that has it.
"""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from functools import cached_property
from typing import NamedTuple

from attrs import frozen

from peg.base.expressions import Expr, Ref
from peg.gbnf.analysis import Names, in_reading_order
from peg.gbnf.write import WrittenRule

STEM = "part"
"""The hint with which a part is written if its users are to name it, as `part-01` becomes `reasoning-01`."""

_RULE_WEIGHT = 40
"""The memory that a rule takes beside its body, as characters of a body's text."""


class Import(NamedTuple):
    part: GrammarPart
    stem: str


@frozen(eq=False, slots=False)
class GrammarPart:
    """Rules that are ready for an engine. Their `entry` is a reference, `EMPTY` or `NEVER`."""

    key: Hashable
    """What it was compiled from. A part that a cache dropped is compiled again, so identity says nothing."""
    entry: Expr
    nullable: frozenset[str]
    """Its rules that can match the empty text."""
    rules: Mapping[str, WrittenRule]
    """Each comes after those that it uses, but for the ones that are `used_early`, in a cycle."""
    used_early: frozenset[str]
    imports: Mapping[str, Import]
    used: tuple[GrammarPart, ...]
    """All the parts that went into it, at any depth."""
    barred: frozenset[int]
    """The tokens that its free text excludes, or that of its imports."""

    @cached_property
    def weight(self) -> int:
        """A measure of the memory that its own rules take, in characters of GBNF."""
        return _RULE_WEIGHT + sum(_RULE_WEIGHT + len(rule.text) for rule in self.rules.values())


def named_after(stem: str, name: str) -> str:
    """The name of a part's rule, for a user that gives the part this stem."""
    return stem + name[len(STEM) :] if name.startswith(STEM) else name


def link(part: GrammarPart, stem: str = STEM) -> dict[str, WrittenRule]:
    """All the rules that a part needs, in reading order. Its entry must be a reference, and comes first."""
    linker = _Linker()
    entry = linker.add(part, stem)
    references = {name: rule.references for name, rule in linker.rules.items()}
    return {name: linker.rules[name] for name in in_reading_order(entry, references)}


class _Linker:
    def __init__(self) -> None:
        self.rules: dict[str, WrittenRule] = {}
        self._names, self._stems = Names(()), Names(())
        self._renamed: dict[Hashable, dict[str, str]] = {}  # For each part, the rules that got other names.
        self._owners: dict[str, str] = {}  # The name of the first rule with each text.

    def add(self, part: GrammarPart, stem: str) -> str:
        """Adds a part unless it is there, and returns the name of its entry."""
        if part.key not in self._renamed:
            self._renamed[part.key] = self._add(part, stem if stem == STEM else self._stems.fresh(stem))
        assert isinstance(part.entry, Ref)
        return self._renamed[part.key].get(part.entry.name, part.entry.name)

    def _add(self, part: GrammarPart, stem: str) -> dict[str, str]:
        def fresh(name: str) -> str:
            return self._names.fresh(name if stem == STEM else named_after(stem, name))

        early = {name: fresh(name) for name in part.rules if name in part.used_early or name == "root"}
        imported = {
            name: self.add(each.part, named_after(stem, each.stem)) for name, each in part.imports.items()
        }
        renamed = {old: new for old, new in (early | imported).items() if old != new}
        for old, rule in part.rules.items():
            if not renamed.keys().isdisjoint(rule.references):
                rule = rule.renamed(renamed)
            new = early.get(old) or self._owners.get(rule.text) or fresh(old)
            self._owners.setdefault(rule.text, new)
            self.rules.setdefault(new, rule)
            if new != old:
                renamed[old] = new
        return renamed
