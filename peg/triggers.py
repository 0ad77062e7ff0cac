"""Finds what starts a lazy grammar: a trigger rule's text up to its first cut, or else its first literal."""

import re
from typing import NamedTuple

from peg import charset, limits
from peg import expressions as x
from peg import nodes as n
from peg.errors import GrammarError
from peg.grammar import Trigger
from peg.regular import SPACE, Regular, terminal
from peg.stand_ins import StandIns

_START = x.Ref("^")


def trigger_rules(definition: n.Definition) -> list[int]:
    """The trigger rules that the grammar reaches."""
    regular = Regular(definition)
    reached, pending = {definition.root}, [definition.root]
    while pending:
        fresh = set(regular.branches(pending.pop())) - reached
        reached |= fresh
        pending += fresh
    return [i for i in sorted(reached) if isinstance(rule := definition.nodes[i], n.Rule) and rule.trigger]


def triggers_of(definition: n.Definition, rules: list[int], stand_ins: StandIns) -> list[Trigger]:
    tokens = {stand_in: token for token, stand_in in stand_ins.by_id.items()}
    triggers: dict[Trigger, None] = {}
    for index in rules:
        lead = _lead(definition, index)
        for option in lead.options if isinstance(lead, x.Alt) else (lead,):
            if not isinstance(option, x.Text):
                triggers[Trigger("pattern", _pattern(option, stand_ins))] = None
            elif option.text in tokens:
                triggers[Trigger("token", stand_ins.restore(option.text), tokens[option.text])] = None
            else:
                triggers[Trigger("word", stand_ins.restore(option.text))] = None
    return list(triggers)


def _lead(definition: n.Definition, index: int) -> x.Expr:
    for last in (n.Cut, n.Literal):
        found = _Leads(definition, last).of(index, 0)
        if found and found.open == x.NEVER and x.EMPTY not in (found.ended, *x.children(found.ended)):
            return found.ended
    rule = definition.nodes[index]
    assert isinstance(rule, n.Rule)
    raise GrammarError(f"the trigger rule {rule.name!r} must begin with a literal or a token")


class _Paths(NamedTuple):
    ended: x.Expr
    """Texts from a node's start to where the lead ends."""
    open: x.Expr
    """Texts that match the whole node without ending the lead."""


class _Leads:
    def __init__(self, definition: n.Definition, last: type[n.Node]) -> None:
        """A lead ends with the first node of the kind `last`."""
        self._nodes = definition.nodes
        self._branches = Regular(definition).branches
        self._last = last
        self._known: dict[int, _Paths | None] = {}

    def of(self, index: int, level: int) -> _Paths | None:
        """`None` if something that no short pattern describes may come before the end of the lead."""
        if index not in self._known and level <= limits.DELIMITER_NESTING:
            self._known[index] = None
            self._known[index] = self._paths(index, level + 1)
        return self._known.get(index)

    def _paths(self, index: int, level: int) -> _Paths | None:
        node = self._nodes[index]
        if isinstance(node, (n.Until, n.Schema, n.Gbnf, n.Ac, n.String)):
            return None
        if isinstance(node, (n.Choice, n.Only)):
            options = [self.of(child, level) for child in self._branches(index)]
            known = [option for option in options if option]
            return _Paths(*(x.alt(*(o[side] for o in known)) for side in (0, 1))) if all(options) else None
        if isinstance(node, (n.And, n.Not)) or not self._branches(index):
            text = (
                _START
                if isinstance(node, n.Start)
                else SPACE
                if isinstance(node, n.Space)
                else terminal(node)
            )
            return _Paths(text, x.NEVER) if isinstance(node, self._last) else _Paths(x.NEVER, text)
        ended: x.Expr = x.NEVER
        passed: x.Expr = x.EMPTY
        for child in self._branches(index):
            if passed == x.NEVER:
                break
            if not (inner := self.of(child, level)) or _too_large(inner.open):
                return None
            ended, passed = x.alt(ended, x.seq(passed, inner.ended)), x.seq(passed, inner.open)
        if isinstance(node, n.Repetition):
            passed = x.repeat(passed, node.min_count, node.max_count)
        return _Paths(ended, passed)


def _too_large(expr: x.Expr) -> bool:
    size = 0
    for part in x.walk(expr):
        size += len(part.text) if isinstance(part, x.Text) else 1
        if size > limits.DELIMITER_NODES:
            return True
    return False


def _pattern(expr: x.Expr, stand_ins: StandIns) -> str:
    """A regex that means the same in ECMAScript, which llama.cpp reads, and in Python."""
    match expr:
        case x.Text(text):
            return "".join(map(_escaped, stand_ins.restore(text)))
        case x.Chars(chars):
            negated = chars[-1][1] == charset.LAST
            spans = charset.difference(charset.complement(chars) if negated else chars, charset.SURROGATES)
            members = "".join("-".join(dict.fromkeys(_escaped(chr(code)) for code in span)) for span in spans)
            return f"[{'^' * negated}{members}]" if members else r"[\s\S]"
        case x.Seq(items):
            return "".join(_pattern(item, stand_ins) for item in items)
        case x.Alt(options):
            return f"(?:{'|'.join(_pattern(option, stand_ins) for option in options)})"
        case x.Repeat(item, least, most):
            return f"(?:{_pattern(item, stand_ins)}){{{least},{'' if most is None else most}}}"
    return "^"


def _escaped(char: str) -> str:
    return f"\\x{ord(char):02x}" if char < " " else re.sub(r"[\\^$.|?*+()\[\]{}-]", r"\\\g<0>", char)
