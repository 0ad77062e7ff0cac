"""States that few tokens can follow, as in a key or between values.

Most of what such a token could lead to is never visited, so it does not pay to make states for it. The trie
is walked beside the grammar's own places, one stack at a time.
"""

from __future__ import annotations

from bisect import bisect_left

from peg.gbnf.program import RETURN, Call, Count, Fork, Terminal
from peg.gbnf.stacks import Stacks
from peg.sampling.trie import Trie

_MOST_STEPS = 400
_MOST_CHILDREN = 20
"""Past either, the tables of a `ByteAutomaton` are quicker."""


def nodes_after(stacks: Stacks, trie: Trie) -> list[int] | None:
    """The trie's nodes that can follow. None if they are too many, or one may be beyond ASCII."""
    labels, first_child = trie.label_bytes, trie.first_child
    reached: list[int] = []
    walks = [(0, top, below) for top, below in stacks.tops.items()]
    for node, place, below in walks:
        if len(walks) > _MOST_STEPS:
            return None
        if type(place) is Terminal:
            start, end, edges = first_child[node], first_child[node + 1], place.edges
            if edges and edges[-1] > 0x80 and labels[end - 1] >= 0x80:
                return None
            bounds, most = iter(edges), len(reached) + _MOST_CHILDREN
            for low in bounds:
                child, above = bisect_left(labels, low, start, end), next(bounds)
                while child < end and labels[child] < above:
                    reached.append(child)
                    if first_child[child] < first_child[child + 1]:
                        walks.append((child, place.next, below))
                    child += 1
            if len(reached) > most:
                return None
        elif place is RETURN:
            for top, rest in below.tops.items():
                walks.append((node, top, rest))
        elif type(place) is Fork:
            for option in place.options:
                walks.append((node, option, below))
        elif type(place) is Call:
            walks.append((node, place.rule.entry, Stacks({place.next: below}, False)))
        elif type(place) is Count:
            walks.append((node, place.call.rule.entry, Stacks({place.after_one(): below}, False)))
            if place.min == 0:
                walks.append((node, place.call.next, below))
    return reached
