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
            if len(edges) == 2 and edges[0] + 1 == edges[1] <= 0x80:
                children = [child] if (child := labels.find(edges[0], start, end)) >= 0 else []
            elif edges and edges[-1] > 0x80 and labels[end - 1] >= 0x80:
                return None
            else:
                bounds = [bisect_left(labels, edge, start, end) for edge in edges]
                children = [child for span in map(range, bounds[::2], bounds[1::2]) for child in span]
                if len(children) > _MOST_CHILDREN:
                    return None
            for child in children:
                reached.append(child)
                if first_child[child] < first_child[child + 1]:
                    walks.append((child, place.next, below))
        elif place is RETURN:
            walks += [(node, top, rest) for top, rest in below.tops.items()]
        elif type(place) is Fork:
            walks += [(node, option, below) for option in place.options]
        elif type(place) is Call:
            walks.append((node, place.rule.entry, Stacks({place.next: below}, False)))
        elif type(place) is Count:
            walks.append((node, place.call.rule.entry, Stacks({place.after_one(): below}, False)))
            if place.min == 0:
                walks.append((node, place.call.next, below))
    return reached
