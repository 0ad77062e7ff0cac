"""Nodes without recursion, read as a grammar reads them: as regular expressions and automata."""

from functools import cache

from peg import automata, limits
from peg.automata import Dfa
from peg.automata.budget import current_meter
from peg.base import charset
from peg.base import expressions as x
from peg.definition import nodes as n
from peg.definition import regexes
from peg.errors import GrammarError, LimitError

SPACE = x.optional(
    x.alt(" ", x.seq(x.repeat(x.Text("\n"), 1, 2), x.repeat(x.Chars(charset.of(" \t")), 0, 20)))
)
"""What `space` lets a model write. Without a bound, a model could write whitespace for ever."""

_STEPS_FOR_A_NODE = 8
_HEX = x.Chars(((0x30, 0x39), (0x41, 0x46), (0x61, 0x66)))


def terminal(node: n.Node) -> x.Expr:
    """The expression of a node that has no children."""
    match node:
        case n.Literal(text):
            return x.Text(text)
        case n.Chars(min_count=least, max_count=most):
            return x.repeat(x.one_of(node.members), least, most)
        case n.Regex():
            return regexes.expression(node) or x.NEVER
        case n.Any():
            return x.Chars(charset.EVERYTHING)
        case n.Space():
            return x.repeat(x.Chars(charset.of(n.WHITESPACE)))
        case n.String(quote):
            plain = x.repeat(x.Chars(charset.difference(((0x20, charset.LAST),), charset.of(quote + "\\"))))
            escape = x.alt(x.Chars(charset.of(quote + '"\\/bfnrt')), x.seq("u", x.repeat(_HEX, 4, 4)))
            return x.seq(plain, x.repeat(x.seq("\\", escape, plain)))
    return x.EMPTY


def has_no_expression(node: n.Node) -> bool:
    return isinstance(node, n.AnyOrder) or (isinstance(node, n.Regex) and not regexes.expression(node))


class _Irregular(Exception):
    pass


class Regular:
    def __init__(self, definition: n.Definition) -> None:
        self._definition = definition
        self._visits = 0
        self.language, self.delimiter = cache(self._language), cache(self._delimiter)

    def branches(self, index: int) -> list[int]:
        """What is inside a node, less the branches that only the parser has."""
        node = self._definition.nodes[index]
        if isinstance(node, n.Choice):
            return [child for child in node.children if not _parse_only(self._definition.nodes[child])]
        return [] if _parse_only(node) else list(self._definition.inside(index))

    def _language(self, index: int) -> Dfa | None:
        """The texts that a node matches, if an automaton can tell them."""
        if isinstance(node := self._definition.nodes[index], n.Regex):
            return regexes.languages(node).allowed
        try:
            return self._automaton(index, exact=True)
        except (_Irregular, LimitError):
            return None

    def _delimiter(self, node: n.Until) -> Dfa:
        """The texts that end a search. Errs toward more, so that free text excludes enough."""
        texts = automata.from_texts(node.delimiters)
        try:
            return texts if node.child is None else texts | self._automaton(node.child, exact=False)
        except _Irregular:
            raise GrammarError("a delimiter is too large for a grammar") from None

    def _automaton(self, index: int, exact: bool) -> Dfa:
        self._visits = 0
        return automata.from_expression(self._expression(index, exact, 0))

    def _expression(self, index: int, exact: bool, level: int) -> x.Expr:
        node = self._definition.nodes[index]
        self._visits += 1
        current_meter().spend(_STEPS_FOR_A_NODE)
        if level > limits.DELIMITER_NESTING or self._visits > limits.DELIMITER_NODES:
            raise _Irregular
        if exact and isinstance(node, (n.And, n.Not, n.Start, n.End, n.Until, n.Schema, n.Gbnf, n.Ac)):
            raise _Irregular
        if isinstance(node, (n.And, n.Not)):
            return x.EMPTY
        if has_no_expression(node):
            raise _Irregular
        inner = [self._expression(child, exact, level + 1) for child in self.branches(index)]
        if isinstance(node, (n.Choice, n.Only)):
            return x.alt(*inner)
        if isinstance(node, n.Repetition):
            return x.repeat(inner[0], node.min_count, node.max_count)
        return x.seq(*inner) if inner else terminal(node)


class Reading:
    """Rules as the parser reads them, where more text follows. It errs toward more, which saves states."""

    def __init__(self, definition: n.Definition) -> None:
        self._definition = definition
        self._visits = 0
        self.of_rule = cache(self._of_rule)

    def _of_rule(self, name: str) -> Dfa | None:
        rules = self._definition.rules
        try:
            return (
                automata.from_expression(read) if name in rules and (read := self.of(rules[name])) else None
            )
        except LimitError:
            return None

    def of(self, index: int) -> x.Expr | None:
        self._visits = 0
        try:
            return self._expression(index, True, 0)
        except _Irregular:
            return None

    def _expression(self, index: int, is_last: bool, level: int) -> x.Expr:
        self._visits += 1
        current_meter().spend(_STEPS_FOR_A_NODE)
        if level > limits.NESTING or self._visits > limits.DELIMITER_NODES:
            raise _Irregular
        inside = self._definition.inside(index)
        match node := self._definition.nodes[index]:
            case n.Only(side="grammar") | n.End() | n.CutOff():
                return x.NEVER
            case n.Not() | n.Behind():
                return x.EMPTY
            case n.And() if not is_last:  # An automaton has no lookahead. At its end it can simply read on.
                return x.EMPTY
            case _ if isinstance(node, n.Until) or has_no_expression(node):
                raise _Irregular
            case n.Chars(min_count=least, max_count=most):
                return _loosely(x.one_of(node.members), least, most)
            case n.Repetition(child, least, most):
                return _loosely(self._expression(child, False, level + 1), least, most)
            case n.Choice():
                return x.alt(*[self._expression(child, is_last, level + 1) for child in inside])
        rest = x.EMPTY if inside else terminal(node)
        for child in reversed(inside):
            rest = x.seq(self._expression(child, is_last and rest == x.EMPTY, level + 1), rest)
        return rest


def _loosely(item: x.Expr, least: int, most: int | None) -> x.Expr:
    return x.repeat(item, least, most if most in (0, 1) else None)


def _parse_only(node: n.Node) -> bool:
    return isinstance(node, n.Only) and node.side == "parser"
