"""Refuses a definition that cannot work, before any input is read."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from peg import limits
from peg.definition import nodes as n
from peg.definition import regexes
from peg.definition.first_sets import CharacterClasses, FirstSets, LeftRecursion
from peg.definition.sizes import searched_size, written_size
from peg.dialect import Dialect
from peg.errors import DefinitionError, LimitError

_INLINE_SIZE = 16
_INLINE_DEPTH = 50
_CHARACTERS_IN_A_NODE = 64


def checked(nodes: Sequence[n.Node], rules: Mapping[str, int], root: int) -> n.Definition:
    """The part of a definition that the root reaches, renumbered, if it passes every check."""
    owners = reach(nodes, rules, root)
    checker = _Checker(n.Definition(tuple(nodes), rules, root), owners)
    for index in owners:
        checker.check(index)
    return _renumbered(nodes, owners, root)


def reachable(nodes: Sequence[n.Node], rules: Mapping[str, int], root: int) -> n.Definition:
    """Like `checked`, but without the checks."""
    return _renumbered(nodes, reach(nodes, rules, root), root)


def _renumbered(nodes: Sequence[n.Node], owners: Iterable[int], root: int) -> n.Definition:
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


def _place(owner: str | None) -> str:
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


def _dialect_fault(dialect: Dialect) -> str | None:
    if not dialect.quotes or not all(quote.open and quote.close for quote in dialect.quotes):
        return "no quotes, or an empty one"
    if any(quote.escapes != "none" and len(quote.close) > 1 for quote in dialect.quotes):
        return "escapes in a string whose closing quote is not one character"
    if not all(words and all(words) for words in (dialect.true, dialect.false, dialect.null)):
        return "no word for true, false or null, or an empty one"
    if dialect.arguments and dialect.arguments.raw and not dialect.arguments.after_value:
        return "raw arguments, and nothing after a value to end it"
    return None


class _Checker:
    """Checks one node at a time. `owners` has the rule that each node is in, which an error names."""

    def __init__(self, definition: n.Definition, owners: Mapping[int, str | None]) -> None:
        self._definition = definition
        self._owners = owners
        self._depths: dict[int, int] = {}
        self._first_sets = FirstSets(definition, CharacterClasses())  # No check tells characters apart.
        self._delimiter_sizes: dict[tuple[int, int], tuple[int, int]] = {}

    def check(self, index: int) -> None:
        self._depth(index, 0)
        node = self._definition.nodes[index]
        if isinstance(node, n.Rule):
            self._is_nullable(index)
        elif isinstance(node, (n.Repetition, n.Chars)):
            self._check_repetition(index, node)
        elif isinstance(node, (n.Until, n.Ac)):
            self._check_delimiters(index, node)
        elif isinstance(node, n.Regex):
            regexes.languages(node)
        elif isinstance(node, n.AnyOrder) and not 0 <= node.required < len(node.children):
            raise self._error(index, "has an any_order without a separator, or with too few items")
        elif isinstance(node, n.Behind):
            self._check_characters(index, self._delimiter_size(node.child, 0)[1])
        elif isinstance(node, n.Tag) and not node.tag:
            raise self._error(index, "has a tag without a name")
        elif isinstance(node, n.Token) and not node.text:
            raise self._error(index, "has a token without text")
        elif isinstance(node, n.String) and (len(node.delimiter) != 1 or node.delimiter == "\\"):
            raise self._error(index, f"has a string whose quote is {node.delimiter!r}, not one character")
        elif isinstance(node, n.Schema) and (fault := _dialect_fault(node.dialect)):
            raise self._error(index, f"has a dialect with {fault}")

    def _error(self, index: int, fault: str) -> DefinitionError:
        return DefinitionError(f"{_place(self._owners[index])} {fault}")

    def _cycle(self, index: int) -> DefinitionError:
        return self._error(index, f"has a cycle through node {index}; only a rule may hold itself")

    def _limit(self, index: int, fault: str, limit: int) -> LimitError:
        return LimitError(f"{_place(self._owners[index])} {fault}; the limit is {limit:,}")

    def _depth(self, index: int, above: int) -> int:
        """The levels below a node, within its rule. They are limited, since later passes recurse on them."""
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
            raise self._cycle(index)
        return depth

    def _is_nullable(self, index: int) -> bool:
        """Whether a node may match the empty text. Finding that out also reveals left recursion."""
        try:
            return self._first_sets.of(index).nullable
        except LeftRecursion as found:
            nodes = (self._definition.nodes[member] for member in found.cycle)
            if not (names := [node.name for node in nodes if isinstance(node, n.Rule)]):
                raise self._cycle(found.cycle[0]) from None
            path = " -> ".join([*names, names[0]])
            raise DefinitionError(f"rule {names[0]!r} is left-recursive: {path}") from None

    def _check_repetition(self, index: int, node: n.Repetition | n.Chars) -> None:
        least, most = node.min_count, node.max_count
        if max(abs(least), abs(most or 0)) > limits.REPEAT_COUNT:
            raise self._limit(index, "has a count that is too large", limits.REPEAT_COUNT)
        if least < 0 or (most is not None and most < least):
            raise self._error(
                index, f"repeats something from {least} to {'many' if most is None else most} times"
            )
        if isinstance(node, n.Repetition) and most is None and self._is_nullable(node.child):
            raise self._error(index, "has a loop over something that can be empty")

    def _check_delimiters(self, index: int, node: n.Until | n.Ac) -> None:
        if isinstance(node, n.Ac) and not node.delimiters:
            raise self._error(index, "has an ac without a delimiter")
        if "" in node.delimiters:
            raise self._error(index, f"has an {type(node).__name__.lower()} with an empty delimiter")
        if isinstance(node, n.Until):
            inner = 0 if node.child is None else self._delimiter_size(node.child, 0)[1]
            self._check_characters(index, inner + sum(map(len, node.delimiters)))

    def _check_characters(self, index: int, characters: int) -> None:
        if characters > limits.DELIMITER_CHARACTERS:
            fault = f"has delimiters of {characters:,} characters in all"
            raise self._limit(index, fault, limits.DELIMITER_CHARACTERS)

    def _delimiter_size(self, index: int, above: int) -> tuple[int, int]:
        """The nodes and characters of a delimiter as one regex. It refuses what a regex cannot hold."""
        if (index, above) in self._delimiter_sizes:
            return self._delimiter_sizes[index, above]
        node = self._definition.nodes[index]
        if isinstance(node, (n.Until, n.Start, n.Behind, n.CutOff)):
            raise self._error(index, "uses until, rest or start inside a delimiter")
        if isinstance(node, n.AnyOrder):
            raise self._error(index, "uses any_order inside a delimiter, as the head of a call is one")
        if isinstance(node, n.Regex) and not regexes.expression(node):
            raise self._error(
                index,
                f"uses the regex {node.pattern!r} inside a delimiter. There it must be short and exclude no"
                " word, and each unbounded loop must be of one class that cannot match what follows it",
            )
        times = 1
        if isinstance(node, n.Repetition) and node.max_count != 1:
            if self._is_nullable(node.child):
                raise self._error(index, "has a loop over something that can be empty inside a delimiter")
            times = node.min_count + 1  # Where input runs out, a loop tries once more than it must.
        if above > limits.DELIMITER_NESTING:
            fault = "is part of a delimiter that is recursive or nested too deeply"
            raise self._limit(index, fault, limits.DELIMITER_NESTING)
        size, characters = 1, 0 if isinstance(node, n.Chars) else searched_size(node)
        for child in self._definition.inside(index):
            inner_size, inner_characters = self._delimiter_size(child, above + 1)
            size, characters = size + times * inner_size, characters + inner_characters
            if size > limits.DELIMITER_NODES:
                raise self._limit(index, "is part of a delimiter with too many nodes", limits.DELIMITER_NODES)
        self._delimiter_sizes[index, above] = size, characters
        return size, characters
