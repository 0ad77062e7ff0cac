"""Turns the nodes of a definition that have no recursion into regular expressions and automata.

The emitter needs those for the delimiter of free text, a negative lookahead, and the end of a raw value.
"""

from functools import cache

from attrs import evolve

from peg import automata, limits
from peg.automata import Dfa
from peg.automata.budget import current_meter
from peg.base import charset
from peg.base import expressions as x
from peg.definition import nodes as n
from peg.definition import regexes
from peg.definition.as_read import as_read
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
    """Whether the node is of a kind that the grammar can have only as rules or as an automaton."""
    return isinstance(node, n.AnyOrder) or (isinstance(node, n.Regex) and not regexes.expression(node))


class _Irregular(Exception):
    """The node cannot be written as a regular expression within the limits."""


class Regular:
    """The regular languages of a definition's nodes, as its grammar has them.

    `language` and `delimiter` are the methods `_language` and `_delimiter`, with their results cached.
    """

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
        """Exactly the texts that a node matches, or `None` if no automaton of a fair size can tell them."""
        if isinstance(node := self._definition.nodes[index], n.Regex):
            return regexes.languages(node).allowed
        try:
            return automata.from_expression(self.expression(index, exact=True))
        except (_Irregular, LimitError):
            return None

    def _delimiter(self, node: n.Until) -> Dfa:
        """The texts that end an `until`. It may hold too many, so that free text never excludes too few."""
        texts = automata.from_texts(node.delimiters)
        if node.child is None:
            return texts
        try:
            return texts | automata.from_expression(self.expression(node.child, exact=False))
        except _Irregular:
            raise GrammarError("a delimiter is too large for a grammar") from None

    def expression(self, index: int, exact: bool) -> x.Expr:
        """The node as an expression. Unless it must be `exact`, lookaheads and anchors are ignored."""
        self._visits = 0
        return self._expression(index, exact, 0)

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


def expression_as_read(definition: n.Definition, index: int) -> x.Expr | None:
    """All that the parser reads for a node where more text follows, or `None` if that is not regular."""
    nodes = [*definition.nodes]

    def add(node: n.Node) -> int:
        nodes.append(node)
        return len(nodes) - 1

    try:
        root = as_read(index, nodes, add, definition.rules)
        return Regular(evolve(definition, nodes=tuple(nodes))).expression(root, exact=True)
    except (_Irregular, LimitError):
        return None


def rule_as_read(definition: n.Definition, name: str) -> Dfa | None:
    """The automaton of `expression_as_read` for a rule, or `None` if there is none or it is too large."""
    if name not in definition.rules or not (read := expression_as_read(definition, definition.rules[name])):
        return None
    try:
        return automata.from_expression(read)
    except LimitError:
        return None


def _parse_only(node: n.Node) -> bool:
    return isinstance(node, n.Only) and node.side == "parser"
