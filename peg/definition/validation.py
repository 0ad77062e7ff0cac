"""Refuses a definition that cannot work, before any input is read."""

from collections.abc import Mapping, Sequence

from peg import limits
from peg.definition import nodes as n
from peg.definition import regexes
from peg.definition.first_sets import CharacterClasses, FirstSets, LeftRecursion
from peg.definition.graph import reach, renumbered, rule_or_root
from peg.definition.sizes import searched_size
from peg.dialect import Dialect
from peg.errors import DefinitionError, LimitError


def checked(nodes: Sequence[n.Node], rules: Mapping[str, int], root: int) -> n.Definition:
    """The part of a definition that the root reaches, renumbered, if it passes every check."""
    owners = reach(nodes, rules, root)
    checker = _Checker(n.Definition(tuple(nodes), rules, root), owners)
    for index in owners:
        checker.check(index)
    return renumbered(nodes, owners, root)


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
        return DefinitionError(f"{rule_or_root(self._owners[index])} {fault}")

    def _cycle(self, index: int) -> DefinitionError:
        return self._error(index, f"has a cycle through node {index}; only a rule may hold itself")

    def _limit(self, index: int, fault: str, limit: int) -> LimitError:
        return LimitError(f"{rule_or_root(self._owners[index])} {fault}; the limit is {limit:,}")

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
