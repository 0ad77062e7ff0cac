"""Specializes a definition to a request's tools, so that the emitter need not know about tool schemas.

The parser has one call for all tools, and looks the name up as it reads. A grammar cannot do that, so
`Each("<call>" Key Schema "</call>")` becomes `"<call>" (tool-call-a | tool-call-b) "</call>"`, where each of
those rules has one tool's name and schema. What only the parser has is dropped on the way.
"""

from __future__ import annotations

import json
from collections.abc import Iterable
from functools import cache

from attrs import evolve

from peg.automata.budget import current_meter
from peg.definition import nodes as n
from peg.definition.graph import reachable
from peg.definition.serialization import schema_text
from peg.definition.sizes import written_size
from peg.errors import DefinitionError
from peg.schema.typing.tool_schemas import Language, ToolSchemas

_MOST_FLATTENED = 100
"""A longer sequence or choice is not flattened into its parent, since shared nodes could then multiply."""


_STEPS_FOR_A_NODE = 8
_CHARACTERS_IN_A_STEP = 16


def expanded(definition: n.Definition, schemas: ToolSchemas) -> n.Definition:
    """The definition with a copy of each call for each allowed tool. Its tokens must be literals already."""
    return _Expansion(definition, schemas).result()


class _Expansion:
    """Copies a definition node by node into a new list, in which the nodes have new indexes."""

    def __init__(self, definition: n.Definition, schemas: ToolSchemas) -> None:
        self._definition = definition
        self._schemas = schemas
        self._spend = current_meter().spend
        self._indexes: dict[n.Node, int] = {}
        self._nodes: list[n.Node] = []
        self._wanted: list[str] = []
        self._named: dict[str, int] = {}
        self._copy, self._varies = cache(self._new_copy), cache(self._depends_on_tool)
        self._empty, self._never = self._add(n.Sequence(())), self._add(n.Choice(()))

    def result(self) -> n.Definition:
        root, rules = self._copy(self._definition.root, None, True), {}
        for name in self._wanted:
            if name not in rules:
                rules[name] = self._whole_rule(self._definition.nodes[self._definition.rules[name]])
        return reachable(self._nodes, rules, root)

    def _add(self, node: n.Node) -> int:
        """The index of a new node. Equal nodes share one."""
        self._spend(_STEPS_FOR_A_NODE + len(n.children(node)) + written_size(node) // _CHARACTERS_IN_A_STEP)
        if (index := self._indexes.setdefault(node, len(self._nodes))) == len(self._nodes):
            self._nodes.append(node)
        return index

    def _joined(self, kind: type[n.Sequence | n.Choice], parts: Iterable[int]) -> int:
        """A flat sequence or choice of new nodes."""
        flat = [item for part in parts for item in self._inside(kind, part)]
        if kind is n.Sequence and self._never in flat:
            return self._never
        return flat[0] if len(flat) == 1 else self._add(kind(tuple(flat)))

    def _inside(self, kind: type[n.Sequence | n.Choice], index: int) -> tuple[int, ...]:
        """The items that a new node adds to a sequence or a choice: its children, if it is of that kind."""
        node = self._nodes[index]
        return node.children if isinstance(node, kind) and len(node.children) < _MOST_FLATTENED else (index,)

    def _depends_on_tool(self, index: int) -> bool:
        node = self._definition.nodes[index]
        if isinstance(node, n.Schema):
            return node.from_table
        return isinstance(node, n.Key | n.Has) or any(map(self._varies, n.children(node)))

    def _new_copy(self, index: int, tool: str | None, keeps_cuts: bool) -> int:
        """Copies a node as it is in a call of `tool`, or outside any call if that is `None`."""

        def copy(child: int) -> int:
            self._spend(2)
            return self._copy(child, tool if self._varies(child) else None, keeps_cuts)

        match node := self._definition.nodes[index]:
            case n.Sequence(children) | n.Choice(children):
                return self._joined(type(node), map(copy, children))
            case n.Only(side="parser") | n.Behind() | n.CutOff():
                return self._never
            case n.Epsilon() | n.Literal("") | n.Cut() if not (keeps_cuts and isinstance(node, n.Cut)):
                return self._empty
            case n.Verbatim(child):
                return self._copy(child, tool, False)
            case n.Each(child):
                return self._each(child, keeps_cuts)
            case n.Has(label):
                return self._empty if label in self._schemas.labels_in_grammar(tool or "") else self._never
            case n.Key(quoted=quoted):
                if tool is None:
                    raise DefinitionError("a tool's name can only stand in a call")
                return self._add(n.Literal(json.dumps(tool, ensure_ascii=False)[1:-1] if quoted else tool))
            case n.Schema(from_table=True):
                return self._schema(node, tool)
            case n.Schema() | n.Ac():
                return self._add(evolve(node, child=self._empty))
            case n.Gbnf(grammar=text):
                text = "" if node.is_whole else text
                self._spend(len(self._definition.rules) * (1 + len(text) // 1024) if text else 0)
                rules = [copy(rule) for name, rule in self._definition.rules.items() if name in text]
                return self._add(evolve(node, child=self._add(n.Choice(tuple(rules)))))
            case n.Ref(name):
                self._wanted.append(name)
            case n.Atomic(child):  # Its literals are joined, since a trigger ends with the first literal.
                parts = [self._nodes[part] for part in self._inside(n.Sequence, copy(child))]
                texts = [part.literal for part in parts if isinstance(part, n.Literal)]
                self._spend(sum(map(len, texts)) // _CHARACTERS_IN_A_STEP)
                return self._add(n.Literal("".join(texts))) if len(texts) == len(parts) else copy(child)
            case n.Only(child) | n.Scope(child) | n.Json(child) | n.Recall(child):
                return copy(child)
            case n.Rule(_, child) | n.Tag(_, child) if tool is not None or copy(child) == self._never:
                return copy(child)
            case n.Rule():
                return self._whole_rule(node)
        return self._add(n.renumbered(node, copy))

    def _whole_rule(self, rule: n.Node) -> int:
        """Copies a rule for no tool in particular, so that it is the same wherever it is used."""
        return self._add(n.renumbered(rule, lambda child: self._copy(child, None, True)))

    def _each(self, child: int, keeps_cuts: bool) -> int:
        """A choice of one rule for each allowed tool.

        What all calls begin and end with stays outside those rules, where free text can see its delimiter.
        """
        self._spend(_STEPS_FOR_A_NODE * len(self._schemas.allowed))
        shared = self._inside(n.Sequence, self._copy(child, "", keeps_cuts))
        tools = {
            tool: self._inside(n.Sequence, self._copy(child, tool, keeps_cuts))
            for tool in self._schemas.allowed
        }
        tools = {tool: items for tool, items in tools.items() if items != (self._never,)}
        first = _shared_items([shared, *tools.values()])
        last = _shared_items([items[first:][::-1] for items in (shared, *tools.values())])
        options = [
            self._rule(f"tool-call-{tool}", self._joined(n.Sequence, items[first : len(items) - last]))
            for tool, items in tools.items()
        ]
        choice = self._rule("tool-call", self._joined(n.Choice, options)) if options else self._never
        return self._joined(n.Sequence, [*shared[:first], choice, *shared[len(shared) - last :]])

    def _rule(self, name: str, child: int) -> int:
        """A new rule, with a suffix on its name if another has that name."""
        while self._named.setdefault(name, child) != child or name in self._definition.rules:
            name += "-2"
        return self._add(n.Rule(name, child))

    def _schema(self, node: n.Schema, tool: str | None) -> int:
        """A copy of the node that holds the tool's own schema, or outside a call the answer's."""
        schema = self._schemas.answer if tool is None else self._schemas.tools.get(tool, {})
        if isinstance(schema, Language):
            return self._add(n.Rule(node.name, self._add(n.Gbnf(self._empty, schema.text, schema.warnings))))
        name, text = tool or node.name, schema_text({} if schema is None else schema)
        return self._add(evolve(node, child=self._empty, name=name, schema=text, from_table=False))


def _shared_items(tools: list[tuple[int, ...]]) -> int:
    """How many items at the start are the same in all of the sequences."""
    columns = [*zip(*tools, strict=False)]
    return next((place for place, column in enumerate(columns) if len(set(column)) > 1), len(columns))
