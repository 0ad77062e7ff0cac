"""Refuses a definition that cannot work, before any input is read."""

from collections import Counter
from collections.abc import Mapping, Sequence

from peg import limits
from peg import nodes as n
from peg.errors import DefinitionError, LimitError
from peg.recursion import Recursive, unwind

_INLINE_SIZE = 16


def checked(nodes: Sequence[n.Node], rules: Mapping[str, int], root: int) -> n.Definition:
    """The part of a definition that the root reaches, renumbered, if it passes every check."""
    owners = _reach(nodes, rules, root)
    checker = _Checker(n.Definition(tuple(nodes), rules, root), owners)
    for index in owners:
        checker.check(index)
    new_index = {old: new for new, old in enumerate(sorted(owners))}
    kept = tuple(n.renumbered(nodes[old], new_index.__getitem__) for old in new_index)
    return n.Definition(kept, _rules_among(kept), new_index[root])


def defined_twice(name: str) -> DefinitionError:
    return DefinitionError(f"rule {name!r} is defined twice")


def too_large_to_copy(definition: n.Definition) -> frozenset[int]:
    """Nodes that a pass should treat like rules, because they are both large and used several times.

    Copying all other nodes into their parents keeps the result in proportion to the definition.
    """
    uses = Counter(child for node in definition.nodes for child in n.children(node))
    sizes: dict[int, int] = {}
    large: set[int] = set()

    def size(index: int) -> int:
        node = definition.nodes[index]
        if index not in sizes:
            sizes[index] = 1 if isinstance(node, n.Rule) else 1 + sum(map(size, n.children(node)))
            if uses[index] > 1 and sizes[index] > _INLINE_SIZE:
                large.add(index)
                sizes[index] = 1
        return sizes[index]

    for index in range(len(definition.nodes)):
        size(index)
    return frozenset(large)


def _place(owner: str | None) -> str:
    return "the root" if owner is None else f"rule {owner!r}"


def _reach(nodes: Sequence[n.Node], rules: Mapping[str, int], root: int) -> dict[int, str | None]:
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
                raise DefinitionError(f"{_place(owner)} refers to the undefined rule {node.name!r}")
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


class _Checker:
    def __init__(self, definition: n.Definition, owners: Mapping[int, str | None]) -> None:
        self._definition = definition
        self._owners = owners
        self._depths: dict[int, int] = {}
        self._can_be_empty: dict[int, bool] = {}
        self._entered: dict[int, None] = {}

    def check(self, index: int) -> None:
        self._depth(index, 0)
        node = self._definition.nodes[index]
        if isinstance(node, n.Rule):
            unwind(self._empty(index))
        elif isinstance(node, (n.Repetition, n.Chars)):
            self._check_repetition(index, node)
        elif isinstance(node, (n.Until, n.Ac)):
            self._check_delimiters(index, node)
        elif isinstance(node, n.Tag) and not node.tag:
            raise self._error(index, "has a tag without a name")
        elif isinstance(node, n.Token) and not node.text:
            raise self._error(index, "has a token without text")
        elif isinstance(node, n.String) and (len(node.delimiter) != 1 or node.delimiter == "\\"):
            raise self._error(index, f"has a string whose quote is {node.delimiter!r}, not one character")

    def _error(self, index: int, fault: str) -> DefinitionError:
        return DefinitionError(f"{_place(self._owners[index])} {fault}")

    def _limit(self, index: int, fault: str, limit: int) -> LimitError:
        return LimitError(f"{_place(self._owners[index])} {fault}; the limit is {limit:,}")

    def _depth(self, index: int, above: int) -> int:
        """Levels below a node, within its rule. Later passes recurse that deep."""
        depth = self._depths.get(index)
        if depth is None and above <= limits.NESTING:
            self._depths[index] = -1
            depth = 0
            for child in n.children(self._definition.nodes[index]):
                if not isinstance(self._definition.nodes[child], n.Rule):
                    depth = max(depth, 1 + self._depth(child, above + 1))
            self._depths[index] = depth
        if depth is None or above + depth > limits.NESTING:
            raise self._limit(index, "is nested too deeply", limits.NESTING)
        if depth < 0:
            raise self._error(index, f"has a cycle through node {index}; only a rule may hold itself")
        return depth

    def _empty(self, index: int) -> Recursive[bool]:
        """Whether a node may match without consuming; errs toward yes.

        Enters only children that can start where the node starts, so a cycle is left recursion.
        """
        if index in self._can_be_empty:
            return self._can_be_empty[index]
        if index in self._entered:
            raise self._left_recursion(index)
        self._entered[index] = None
        node = self._definition.nodes[index]
        empty = isinstance(node, n.Sequence)
        for child in self._definition.inside(index):
            if isinstance(node, n.Sequence):
                empty = empty and (yield self._empty(child))
            else:
                empty = (yield self._empty(child)) or empty
        if isinstance(node, (n.Repetition, n.Chars)):
            empty = empty or node.min_count == 0
        elif isinstance(node, n.Literal):
            empty = not node.literal
        elif isinstance(node, (n.Epsilon, n.Start, n.End, n.Space, n.Cut, n.String, n.Until, n.And, n.Not)):
            empty = True
        del self._entered[index]
        self._can_be_empty[index] = empty
        return empty

    def _left_recursion(self, index: int) -> DefinitionError:
        path = list(self._entered)
        cycle = (self._definition.nodes[member] for member in path[path.index(index) :])
        names = [node.name for node in cycle if isinstance(node, n.Rule)]
        if not names:
            return self._error(index, f"has a cycle through node {index}; only a rule may hold itself")
        return DefinitionError(f"rule {names[0]!r} is left-recursive: {' -> '.join([*names, names[0]])}")

    def _check_repetition(self, index: int, node: n.Repetition | n.Chars) -> None:
        least, most = node.min_count, node.max_count
        if least < 0 or (most is not None and most < least):
            raise self._error(index, f"repeats something from {least} to {most} times")
        if max(least, most or 0) > limits.REPEAT_COUNT:
            raise self._limit(index, f"has a count of {max(least, most or 0):,}", limits.REPEAT_COUNT)
        if isinstance(node, n.Repetition) and most is None and unwind(self._empty(node.child)):
            raise self._error(index, "has a loop over something that can be empty")

    def _check_delimiters(self, index: int, node: n.Until | n.Ac) -> None:
        if isinstance(node, n.Ac) and not node.delimiters:
            raise self._error(index, "has an ac without a delimiter")
        if "" in node.delimiters:
            raise self._error(index, f"has an {type(node).__name__.lower()} with an empty delimiter")
        if isinstance(node, n.Until) and node.child is not None:
            self._delimiter_size(node.child, 0)

    def _delimiter_size(self, index: int, above: int) -> int:
        """Nodes of a delimiter with its rules written out, as one regular expression holds them."""
        if isinstance(self._definition.nodes[index], (n.Until, n.Start)):
            raise self._error(index, "uses until, rest or start inside a delimiter")
        if above > limits.DELIMITER_NESTING:
            fault = "is part of a delimiter that is recursive or nested too deeply"
            raise self._limit(index, fault, limits.DELIMITER_NESTING)
        size = 1
        for child in self._definition.inside(index):
            size += self._delimiter_size(child, above + 1)
            if size > limits.DELIMITER_NODES:
                raise self._limit(index, "is part of a delimiter with too many nodes", limits.DELIMITER_NODES)
        return size
