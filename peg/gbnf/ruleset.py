"""Collects the rules and the warnings of a grammar while it is being written."""

import re
import zlib
from collections.abc import Callable, Hashable

from peg.base.expressions import NEVER, Expr, Ref, Rules
from peg.gbnf.analysis import Names

_RESERVED = frozenset({"root", "start", "true"})  # llguidance refuses `start`, and xgrammar `true`.
_LONGEST_NAME = 60


def rule_name(hint: str) -> str:
    """A name that every engine accepts, and that is as close to `hint` as it can be."""
    name = re.sub(r"[^a-z0-9]+", "-", hint.lower()).strip("-")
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
        if isinstance(body, Ref) or body == NEVER:
            return body
        return self.shared(body, lambda: self.define(self.reserve(hint), body))

    def shared(self, key: Hashable, make: Callable[[], Expr]) -> Expr:
        """Calls `make` the first time that `key` is asked for, and returns the same result from then on."""
        if key not in self._shared:
            self._shared[key] = make()
        return self._shared[key]

    def warn(self, message: str) -> None:
        self.warnings.append(message)
