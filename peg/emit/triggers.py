"""Finds the triggers of a lazy grammar: the texts with which its trigger rules begin.

A rule's *prefix* runs up to its first cut or, failing that, through its first literal. For `"@" [0-9]+ ":"
cut "ok"` it is `"@" [0-9]+ ":"`, which becomes a pattern. A prefix that is fixed text becomes a word or a
token.
"""

from __future__ import annotations

import re
from typing import NamedTuple

from peg import limits
from peg.automata.budget import current_meter
from peg.base import charset
from peg.base import expressions as x
from peg.definition import nodes as n
from peg.definition.stand_ins import StandIns
from peg.emit.regular import SPACE, Regular, has_no_expression, terminal
from peg.errors import GrammarError
from peg.gbnf.analysis import can_be_empty
from peg.grammar import Trigger

_LONGEST_PATH = 2_000
_START = x.Ref("^")
"""Stands for the anchor `start` in an expression."""

_CHILD_NOT_IN_GRAMMAR = (n.And, n.Not, n.Until, n.Schema, n.Gbnf, n.Ac)


def trigger_rules(definition: n.Definition) -> list[int]:
    """The indexes of the trigger rules that the grammar reaches."""
    regular = Regular(definition)
    reached, pending = {definition.root}, [definition.root]
    while pending:
        if not isinstance(definition.nodes[index := pending.pop()], _CHILD_NOT_IN_GRAMMAR):
            fresh = set(regular.branches(index)) - reached
            reached |= fresh
            pending += fresh
    return [i for i in sorted(reached) if isinstance(rule := definition.nodes[i], n.Rule) and rule.trigger]


def triggers_of(definition: n.Definition, rules: list[int], stand_ins: StandIns) -> list[Trigger]:
    """The triggers of these rules: one for each alternative of each rule's prefix."""
    tokens = {stand_in: token for token, stand_in in stand_ins.by_id.items()}
    triggers: dict[Trigger, None] = {}
    finders = _PrefixFinder(definition, n.Cut), _PrefixFinder(definition, n.Literal, n.Regex)
    for index in rules:
        prefix = _prefix(definition, index, finders)
        for option in prefix.options if isinstance(prefix, x.Alt) else (prefix,):
            if not isinstance(option, x.Text):
                triggers[Trigger("pattern", _pattern(option, stand_ins))] = None
            elif option.text in tokens:
                triggers[Trigger("token", stand_ins.restore(option.text), tokens[option.text])] = None
            else:
                triggers[Trigger("word", stand_ins.restore(option.text))] = None
    return list(triggers)


def _prefix(definition: n.Definition, index: int, finders: tuple[_PrefixFinder, ...]) -> x.Expr:
    """A rule's prefix, from the first of the finders that has one for each of its texts."""
    for finder in finders:
        if (found := finder.of(index, 0)) and found.is_decisive:
            return _without_late_anchors(found.ended, is_first=True)
    rule = definition.nodes[index]
    assert isinstance(rule, n.Rule)
    raise GrammarError(f"the trigger rule {rule.name!r} must begin with a literal or a token")


def _without_late_anchors(expr: x.Expr, *, is_first: bool) -> x.Expr:
    """Drops each `^` that text of the rule may precede. `is_first` says that none can precede `expr`.

    GBNF has no anchors, so the grammar of `optional("a") + start() + "b"` has the text "ab". The pattern
    `a?^b` would never fire on that text, and `a?b` does.
    """
    match expr:
        case x.Seq(items):
            kept = []
            for item in items:
                kept.append(_without_late_anchors(item, is_first=is_first))
                is_first = is_first and not any(isinstance(part, x.Text | x.Chars) for part in x.walk(item))
            return x.seq(*kept)
        case x.Alt(options):
            return x.alt(*(_without_late_anchors(option, is_first=is_first) for option in options))
        case x.Repeat(item, least, most):
            return x.repeat(_without_late_anchors(item, is_first=is_first and most == 1), least, most)
    return x.EMPTY if expr == _START and not is_first else expr


class _Paths(NamedTuple):
    """The ways through a node, divided by whether the prefix ends inside it."""

    ended: x.Expr
    """The texts from the node's start to the place where the prefix ends."""
    open: x.Expr
    """The texts that match the whole node without ending the prefix."""

    @property
    def is_decisive(self) -> bool:
        """Whether each text of the node, except the empty one, has a prefix that is not empty."""
        has_prefix = self.open == x.NEVER or (self.open == x.EMPTY and self.ended != x.NEVER)
        return has_prefix and not can_be_empty(self.ended, {_START.name})


class _PrefixFinder:
    """Works out the `_Paths` of nodes, where a prefix ends with the first node of a kind in `last`."""

    def __init__(self, definition: n.Definition, *last: type[n.Node]) -> None:
        self._nodes = definition.nodes
        self._branches = Regular(definition).branches
        self._last = last
        self._known: dict[int, _Paths | None] = {}

    def of(self, index: int, level: int) -> _Paths | None:
        """A node's paths, or `None` if no short pattern describes them, as with free text or recursion."""
        if index not in self._known and level <= limits.DELIMITER_NESTING:
            self._known[index] = None
            paths = self._paths(index, level + 1)
            self._known[index] = (
                None if paths is None or _exceeds(x.Seq(paths), limits.TRIGGER_SIZE) else paths
            )
        return self._known.get(index)

    def _paths(self, index: int, level: int) -> _Paths | None:
        node = self._nodes[index]
        match node:
            case n.Until() | n.Schema() | n.Gbnf() | n.Ac() | n.String():
                return None
            case _ if has_no_expression(node):
                return None
            case n.Choice() | n.Only():
                return self._choice(self._branches(index), level)
            case n.Repetition():
                return self._repeated(node, level)
            case n.Start():
                return _Paths(x.NEVER, _START)
            case n.Space():
                return _Paths(x.NEVER, SPACE)
            case n.And() | n.Not() | n.Literal("") | n.Sequence(()):
                return _Paths(x.NEVER, x.EMPTY)
        if inner := self._branches(index):
            return self._sequence(inner, level)
        return (
            _Paths(terminal(node), x.NEVER)
            if isinstance(node, self._last)
            else _Paths(x.NEVER, terminal(node))
        )

    def _choice(self, children: list[int], level: int) -> _Paths | None:
        options = [paths for child in children if (paths := self.of(child, level))]
        if len(options) < len(children):
            return None
        return _Paths(x.alt(*(paths.ended for paths in options)), x.alt(*(paths.open for paths in options)))

    def _sequence(self, children: list[int], level: int) -> _Paths | None:
        paths = _Paths(x.NEVER, x.EMPTY)
        for child in children:
            if paths.open == x.NEVER:
                break
            if not (inner := self.of(child, level)) or _exceeds(paths.open, _LONGEST_PATH):
                return None
            paths = _Paths(x.alt(paths.ended, x.seq(paths.open, inner.ended)), x.seq(paths.open, inner.open))
        return paths

    def _repeated(self, node: n.Repetition, level: int) -> _Paths | None:
        if not (inner := self.of(node.child, level)):
            return None
        before = x.repeat(inner.open, 0, None if node.max_count is None else node.max_count - 1)
        return _Paths(x.seq(before, inner.ended), x.repeat(inner.open, node.min_count, node.max_count))


def _exceeds(expr: x.Expr, limit: int) -> bool:
    """Whether an expression has more than `limit` parts and characters. It stops counting there."""
    meter = current_meter()
    for part in x.walk(expr):
        meter.spend(1)
        if (limit := limit - (len(part.text) + 1 if isinstance(part, x.Text) else 1)) < 0:
            return True
    return False


def _pattern(expr: x.Expr, stand_ins: StandIns) -> str:
    """Writes a regex that means the same in ECMAScript, which llama.cpp reads, and in Python."""
    match expr:
        case x.Text(text):
            return "".join(map(_escaped, stand_ins.restore(text)))
        case x.Chars(chars):
            negated = chars[-1][1] == charset.LAST
            spans = charset.difference(charset.complement(chars) if negated else chars, charset.SURROGATES)
            if not spans:
                return r"[\s\S]" if negated else r"[^\s\S]"
            members = (
                _escaped(chr(low)) + (f"-{_escaped(chr(high))}" if high > low else "") for low, high in spans
            )
            return f"[{'^' * negated}{''.join(members)}]"
        case x.Seq(items):
            return "".join(_pattern(item, stand_ins) for item in items)
        case x.Alt(options):
            return f"(?:{'|'.join(_pattern(option, stand_ins) for option in options)})"
        case x.Repeat(item, least, most):
            return f"(?:{_pattern(item, stand_ins)}){{{least},{'' if most is None else most}}}"
    return "^"


def _escaped(char: str) -> str:
    return f"\\x{ord(char):02x}" if char < " " else re.sub(r"[\\^$.|?*+()\[\]{}-]", r"\\\g<0>", char)
