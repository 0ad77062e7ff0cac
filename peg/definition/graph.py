"""Walks over a definition's nodes as a graph: which the root reaches, and which are worth sharing."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from peg import limits
from peg.definition import nodes as n
from peg.definition.sizes import written_size
from peg.errors import DefinitionError, LimitError

_INLINE_SIZE = 16
_INLINE_DEPTH = 50
_CHARACTERS_IN_A_NODE = 64


def reachable(nodes: Sequence[n.Node], rules: Mapping[str, int], root: int) -> n.Definition:
    """The part of a definition that the root reaches, renumbered."""
    return renumbered(nodes, reach(nodes, rules, root), root)


def renumbered(nodes: Sequence[n.Node], owners: Iterable[int], root: int) -> n.Definition:
    new_index = {old: new for new, old in enumerate(sorted(owners))}
    kept = tuple(n.renumbered(nodes[old], new_index.__getitem__) for old in new_index)
    return n.Definition(kept, _rules_among(kept), new_index[root])


def defined_twice(name: str) -> DefinitionError:
    return DefinitionError(f"rule {name!r} is defined twice")


def too_large_to_copy(definition: n.Definition) -> frozenset[int]:
    """Nodes that a pass should treat like rules: large ones that are used several times, and deep ones.

    Copying all other nodes into their parents keeps the result shallow, and in proportion to the definition.
    """
    uses = Counter(child for node in definition.nodes for child in n.children(node))
    measures: dict[int, tuple[int, int]] = {}
    large: set[int] = set()

    def measure(index: int) -> tuple[int, int]:
        if index not in measures:
            node = definition.nodes[index]
            size, depth = 1 + written_size(node) // _CHARACTERS_IN_A_NODE, 1
            for child in () if isinstance(node, n.Rule) else n.children(node):
                inner_size, inner_depth = measure(child)
                size, depth = size + inner_size, max(depth, inner_depth + 1)
            if (uses[index] > 1 and size > _INLINE_SIZE) or depth > _INLINE_DEPTH:
                large.add(index)
                size = depth = 1
            measures[index] = size, depth
        return measures[index]

    for index in range(len(definition.nodes)):
        measure(index)
    return frozenset(large)


def rule_or_root(owner: str | None) -> str:
    """How an error names the place of a node."""
    return "the root" if owner is None else f"rule {owner!r}"


def reach(nodes: Sequence[n.Node], rules: Mapping[str, int], root: int) -> dict[int, str | None]:
    """Each node that the root reaches, with the name of a rule that holds it."""
    if len(nodes) > limits.NODES:
        raise LimitError(f"the definition has {len(nodes):,} nodes; the limit is {limits.NODES:,}")
    owners: dict[int, str | None] = {}
    pending: list[tuple[int, str | None]] = [(root, None)]
    while pending:
        index, owner = pending.pop()
        if index in owners:
            continue
        node = nodes[index]
        owners[index] = owner = node.name if isinstance(node, n.Rule) else owner
        if isinstance(node, n.Ref):
            if node.name not in rules:
                raise DefinitionError(f"{rule_or_root(owner)} refers to the undefined rule {node.name!r}")
            pending.append((rules[node.name], owner))
        for child in n.children(node):
            pending.append((child, owner))
    return owners


def _rules_among(nodes: Sequence[n.Node]) -> dict[str, int]:
    rules: dict[str, int] = {}
    for index, node in enumerate(nodes):
        if isinstance(node, n.Rule) and rules.setdefault(node.name, index) != index:
            raise defined_twice(node.name)
    return rules
