r"""Rewrites a node as a simpler one that matches all that the parser reads for it, and perhaps more.

A grammar must keep out of free text whatever the parser would take for a delimiter. That includes spellings
which only the parser has, and it must be a regular language. For example, this delimiter:

    "<call" + p.pad() + p.negate("/") + p.peek(">")

is read as `"<call" [ \t\n\r]* ">"`. The grammar's side of `pad` is dropped, its bound is lifted to save
states, the negative lookahead is ignored, and the last lookahead is read as text.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import cache

from attrs import evolve

from peg import limits
from peg.definition import nodes as n
from peg.errors import LimitError

_LARGEST_KEPT_BOUND = 2


def as_read(
    root: int, nodes: Sequence[n.Node], add: Callable[[n.Node], int], rules: Mapping[str, int] | None = None
) -> int:
    """Rewrites `nodes[root]`, and returns the index of the result. `add` must append to `nodes`.

    Without `rules`, the result holds wherever the node stands. With them, it holds only where more text
    follows, and is more exact: references are written out, and what needs the end of the input never matches.
    A recursive rule is then a `LimitError`.
    """
    empty, never = add(n.Epsilon()), add(n.Choice(()))

    @cache
    def rewritten(index: int, is_last: bool, depth: int) -> int:
        if depth > limits.NESTING:
            raise LimitError(f"a delimiter is nested more than {limits.NESTING} levels deep")
        match node := nodes[index]:
            case n.Only(side="grammar"):
                return never
            case n.End() | n.CutOff():
                return empty if rules is None else never
            case n.Epsilon() | n.Not() | n.Behind() | n.Has() | n.Start():
                return empty
            case n.And(child):  # An automaton has no lookahead, but at its end it can simply read on.
                return rewritten(child, True, depth + 1) if is_last else empty
            case n.Ref(name) if rules is not None:
                return rewritten(rules[name], is_last, depth + 1)
            case n.Ref() if is_last:  # The rule may look ahead. To stop before it only excludes more.
                return empty
            case _ if isinstance(node, n.Wrapper):
                return rewritten(node.child, is_last, depth + 1)
            case n.Choice(children):
                return add(n.Choice(tuple(rewritten(child, is_last, depth + 1) for child in children)))
            case n.Sequence(children):
                backwards = []
                for child in reversed(children):
                    backwards.append(rewritten(child, is_last, depth + 1))
                    is_last = is_last and backwards[-1] == empty
                return add(n.Sequence(tuple(reversed(backwards))))
            case n.Chars(max_count=int(most)) | n.Repetition(max_count=int(most)):
                node = evolve(node, max_count=None) if most > _LARGEST_KEPT_BOUND else node
        return add(n.renumbered(node, lambda child: rewritten(child, False, depth + 1)))

    return rewritten(root, True, 0)
