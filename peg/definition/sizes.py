"""Estimates how large a node becomes when it is compiled or copied, so that limits can be checked first.

The unit is one character of a literal. A node's children are not included.
"""

from peg.definition import nodes as n
from peg.definition import regexes

_GBNF_CHARACTER = 8


def matched_size(node: n.Node) -> int:
    """What a node adds to a regular expression."""
    if isinstance(node, n.Literal):
        return len(node.literal)
    if isinstance(node, n.Token):
        return len(node.text)
    return regexes.class_size(node.members) if isinstance(node, n.Chars) else 0


def searched_size(node: n.Node) -> int:
    """What a node adds to the search for a delimiter, in which a `Regex` node is written out too."""
    return regexes.sized_expression(node)[1] if isinstance(node, n.Regex) else matched_size(node)


def written_size(node: n.Node) -> int:
    """What a node adds to a grammar."""
    if isinstance(node, n.Schema):
        return len(node.schema)
    if isinstance(node, n.Gbnf):
        return _GBNF_CHARACTER * len(node.grammar) + sum(map(len, node.warnings)) + len(node.warnings)
    if isinstance(node, n.Regex):
        return len(node.pattern) + sum(map(len, node.exclude)) + len(node.exclude)
    return len(node.ranges) * 4 if isinstance(node, n.Chars) else matched_size(node)
