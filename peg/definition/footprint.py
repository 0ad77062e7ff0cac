"""Refuses a document that is small, yet would take far more time or memory to use than its size suggests."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from peg import limits
from peg.base.recursion import Recursive, unwind
from peg.definition import nodes as n
from peg.definition import regexes
from peg.definition.sizes import matched_size, searched_size
from peg.errors import LimitError

_NODE_BYTES = 30
_NODE_CHARACTERS = 2
_SEARCH_FACTOR = 4
"""A delimiter is also compiled for input that may go on, which takes far longer."""
_MASK_BITS_IN_A_CHARACTER = 256
_NEVER_JOINED = (n.Until, n.Json, n.Regex, n.AnyOrder, n.Behind)


def check_regexes(nodes: Mapping[int, n.Node]) -> None:
    """Build the automata of a document's regexes within one budget, before anything does so without."""
    if not any(isinstance(node, n.Regex) for node in nodes.values()):
        return
    from peg.automata.budget import Meter

    with Meter(limits.DOCUMENT_REGEX_STEPS) as meter:
        for index, node in nodes.items():
            try:
                if isinstance(node, n.Regex):
                    regexes.metered_languages(node)
            except LimitError:
                if meter.room:
                    raise
                raise LimitError(
                    f"the regexes up to parsers[{index}] take more than"
                    f" {limits.DOCUMENT_REGEX_STEPS:,} steps to build"
                ) from None


def check_expansion(definition: n.Definition, places: Sequence[int]) -> None:
    """Refuse a definition whose compiled form is far larger than its document.

    `places` are the indexes that the nodes had in the document, by which the error names one.
    """
    own = sum(_NODE_BYTES + _own_bytes(node) for node in definition.nodes)
    limit = limits.DOCUMENT_EXPANSION + limits.DOCUMENT_EXPANSION_FACTOR * own
    costs = [*_costs(definition, places)]
    if (total := sum(cost for cost, _ in costs)) > limit:
        raise LimitError(
            f"the document expands to {total:,} characters, most of all since {max(costs)[1]};"
            f" the limit for its size is {limit:,}"
        )


def _own_bytes(node: n.Node) -> int:
    if isinstance(node, n.Chars):
        return _NODE_BYTES * len(node.ranges)
    texts = node.delimiters if isinstance(node, n.Until) else ()
    return matched_size(node) + sum(map(len, texts)) + 2 * len(n.children(node))


def _costs(definition: n.Definition, places: Sequence[int]) -> Iterator[tuple[int, str]]:
    """Each part of the compiled size, in characters, with the words by which an error would blame it."""
    joined, searched = _Sizes(definition, in_search=False), _Sizes(definition, in_search=True)
    uses: Counter[int] = Counter()
    for index, node in enumerate(definition.nodes):
        if isinstance(node, n.Until | n.Behind):
            size = sum(searched.of(child) for child in n.children(node))
            size += sum(map(len, node.delimiters)) if isinstance(node, n.Until) else 0
            yield _SEARCH_FACTOR * size, f"parsers[{places[index]}] has delimiters of {size:,} characters"
        else:
            uses.update(definition.inside(index))
        if isinstance(node, n.Chars):
            yield matched_size(node), f"parsers[{places[index]}] is a wide class"
    for index, count in uses.items():
        if count > 1:
            size = joined.of(index)
            yield (count - 1) * size, f"parsers[{places[index]}] has {size:,} and is used {count:,} times"
    edges = len({edge for node in definition.nodes for edge in _edges(node)})
    yield edges * len(places) // _MASK_BITS_IN_A_CHARACTER, f"its nodes tell {edges:,} ranges apart"


def _edges(node: n.Node) -> Iterator[int]:
    """Code points at which a parser may go another way. Each node has a mask with a bit for each."""
    if isinstance(node, n.Literal):
        yield from (ord(first) + past for first in node.literal[:1] for past in (0, 1))
    elif isinstance(node, n.Chars):
        yield from (edge for span in node.ranges for edge in span)


class _Size(NamedTuple):
    nodes: int
    characters: int
    longest: int
    """The characters of its largest leaf."""


class _Sizes:
    """The characters of a node, with all that is inside it written out as far as one regex would hold it."""

    def __init__(self, definition: n.Definition, *, in_search: bool) -> None:
        self._definition = definition
        self._in_search = in_search
        self._known: dict[int, _Size] = {}

    def of(self, index: int) -> int:
        size = unwind(self._size(index))
        return size.characters if self._in_search or size.nodes <= limits.REGEX_RUN_NODES else size.longest

    def _size(self, index: int) -> Recursive[_Size]:
        if index not in self._known:
            node = self._definition.nodes[index]
            own = searched_size(node) if self._in_search else matched_size(node)
            self._known[index] = size = _Size(1, _NODE_CHARACTERS + own, own)  # For a cycle.
            is_joined = self._in_search or not isinstance(node, _NEVER_JOINED)
            for child in self._definition.inside(index) if is_joined else ():
                inner = yield self._size(child)
                size = _Size(
                    min(size.nodes + inner.nodes, limits.NODES),
                    min(size.characters + inner.characters, limits.DOCUMENT_BYTES),
                    max(size.longest, inner.longest),
                )
            self._known[index] = size
        return self._known[index]
