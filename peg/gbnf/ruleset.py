"""Collects the rules and the warnings of a grammar while it is being written."""

import re
import zlib
from collections.abc import Callable, Hashable

from peg.base.expressions import NEVER, Alt, Expr, Ref, Rules
from peg.gbnf.analysis import Names
from peg.gbnf.simplify import with_names

_RESERVED = frozenset({"root", "start", "true"})  # llguidance refuses `start`, and xgrammar `true`.
_LONGEST_NAME = 60
_WORD = re.compile("[a-z0-9]+")


def rule_name(hint: str) -> str:
    """A name that every engine accepts, and that is as close to `hint` as it can be."""
    name = "-".join(_WORD.findall(hint.lower()))
    if not hint.isascii() or len(name) > _LONGEST_NAME:
        name = f"{name[:_LONGEST_NAME]}-{zlib.crc32(hint.encode(errors='replace')):08x}".strip("-")
    return name if name[:1].isalpha() and name not in _RESERVED else f"r-{name}".strip("-")


class RuleSet:
    """Gives out names that never collide, shares equal rules, and gathers warnings."""

    def __init__(self) -> None:
        self.rules: Rules = {}
        self.warnings: list[str] = []
        self._shared: dict[Hashable, Expr] = {}
        self._names = Names(())

    @property
    def size(self) -> int:
        """How many rules have been added."""
        return len(self.rules)

    def reserve(self, hint: str) -> Ref:
        """A new rule that matches nothing until it is defined, so that it can refer to itself."""
        name = self._names.fresh(rule_name(hint))
        self.rules[name] = NEVER
        return Ref(name)

    def define(self, rule: Ref, body: Expr) -> Ref:
        self.rules[rule.name] = body
        return rule

    def add(self, hint: str, body: Expr) -> Expr:
        """A reference to a rule with this body. A body that is a reference or `NEVER` needs no rule."""
        if type(body) is Ref or (type(body) is Alt and not body.options):
            return body
        if not (rule := self._shared.get(body)):
            rule = self._shared[body] = self.define(self.reserve(hint), body)
        return rule

    def shared(self, key: Hashable, make: Callable[[], Expr]) -> Expr:
        """Calls `make` the first time that `key` is asked for, and returns the same result from then on."""
        if not (made := self._shared.get(key)):
            made = self._shared[key] = make()
        return made

    def apart(self, write: Callable[..., Expr], *args: object, hint: str) -> Expr:
        """What `write(rules, *args, hint)` gives. It is called once for equal `args`, whatever their hint.

        The function must depend on nothing but its arguments, which are hashable, and give no warning. A
        `PartWriter` can then keep its rules for later grammars.
        """
        return self.shared((write, args), lambda: write(self, *args, hint))

    def beside(self, entry: Ref, suffix: str) -> Expr:
        """Another rule of the part that `apart` gave the `entry` of. It is named as that, with a suffix."""
        return Ref(entry.name + suffix)

    def copy(self, rules: Rules, hint: str) -> Expr:
        """Adds the rules of a whole grammar under fresh names, and returns a reference to its root."""
        names = {name: self.reserve(hint if name == "root" else name).name for name in rules}
        self.rules.update({names[name]: with_names(body, names) for name, body in rules.items()})
        return Ref(names["root"])

    def warn(self, message: str) -> None:
        self.warnings.append(message)
