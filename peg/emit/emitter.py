"""Writes the GBNF rules for a definition.

Most nodes have a direct counterpart in GBNF. Free text (`Until`) and negative lookahead have none, so they
become automata, with one rule for each state. While rules are written, a marker that is one token is a single
stand-in character; `peg.gbnf.terminals` turns those into token terminals.
"""

from __future__ import annotations

import json
from bisect import bisect_left
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from itertools import islice
from typing import NamedTuple

from attrs import evolve

from peg import automata, limits
from peg.automata import ANYTHING, Dfa
from peg.automata.budget import CACHED, Meter, current_meter, remembered
from peg.base import expressions as x
from peg.base.collector import collector_paused
from peg.definition import nodes as n
from peg.definition.graph import too_large_to_copy
from peg.definition.notation import Printer
from peg.definition.regexes import languages
from peg.definition.stand_ins import StandIns
from peg.emit.expansion import expanded
from peg.emit.regular import SPACE, Regular, rule_as_read, terminal
from peg.emit.schemas import add_schema
from peg.emit.triggers import trigger_rules, triggers_of
from peg.errors import GrammarError, LimitError, SchemaError
from peg.gbnf.analysis import shallow
from peg.gbnf.from_automaton import compact_rules, rules_from
from peg.gbnf.link import link
from peg.gbnf.parts import PartWriter
from peg.gbnf.read import read, read_expression
from peg.gbnf.simplify import substitute
from peg.grammar import Grammar, grammar_of
from peg.schema.budget import SharedBudget
from peg.schema.typing.tool_schemas import ToolSchemas
from peg.schema.typing.value_types import ValueType
from peg.schema.write.members import Member, Members

_LITERAL_LOOKAHEAD = limits.AUTOMATON_STATES
"""How far into the literals after free text to look for its delimiter. No automaton could hold more."""


_STEPS_FOR_AN_ITEM = 3
_CHARACTERS_IN_A_STEP = 16


class _Item(NamedTuple):
    """A node that is about to be written."""

    node: int
    hint: str
    """The name to give to any rules that the node needs."""
    is_copy: bool = False
    """Whether the node is part of an inlined trigger rule. Nothing is inlined inside such a copy."""

    def of(self, child: int) -> _Item:
        return _Item(child, self.hint, self.is_copy)


class GrammarMaker:
    """Makes the grammars of one definition, with these markers as tokens. It keeps what all of them need."""

    def __init__(self, definition: n.Definition, tokens: Mapping[str, int]) -> None:
        self._stand_ins = StandIns(tokens)
        self._whole = self._stand_ins.apply(definition)
        self._rule_as_read = remembered(CACHED)(partial(rule_as_read, self._whole))

    @collector_paused()
    def grammar(self, schemas: ToolSchemas | None, *, lazy: bool) -> Grammar:
        """The grammar for these tools. A `lazy` one holds only the trigger rules, if there are any."""
        stand_ins, tools = self._stand_ins, len(schemas.tools) if schemas else 0
        rules = PartWriter(tuple(stand_ins.by_id.items()))
        with _work_limit(limits.GRAMMAR_STEPS + limits.GRAMMAR_STEPS_PER_TOOL * tools):
            definition = self._whole if schemas is None else expanded(self._whole, schemas)
            entries = trigger_rules(definition) if lazy else []
            triggers = triggers_of(definition, entries, stand_ins)
            emitter = _Emitter(rules, definition, self._rule_as_read, tools)
            root = emitter.root(entries if triggers else [definition.root])
        whole = rules.as_whole(root)
        return grammar_of(
            link(whole),
            named=[x.Token(token) for token in stand_ins.by_id if token in whole.barred],
            triggers=triggers,
            warnings=[stand_ins.restore(warning) for warning in rules.warnings],
            token_texts={token: stand_ins.restore(stand_in) for token, stand_in in stand_ins.by_id.items()},
        )


@contextmanager
def _work_limit(steps: int) -> Iterator[None]:
    """Makes running out of steps an error, even if the code inside caught that and carried on."""
    with Meter(steps) as meter:
        try:
            yield
        finally:
            if meter.steps > steps:
                raise LimitError(
                    f"the grammar's texts, delimiters, regexes and triggers take more than {steps:,} steps"
                ) from None


class _Emitter:
    """Writes one grammar. A rule gets its name when it is first used, and its body later, from a queue."""

    def __init__(
        self,
        rules: PartWriter,
        definition: n.Definition,
        rule_as_read: Callable[[str], Dfa | None],
        tools: int,
    ) -> None:
        self._rule_as_read = rule_as_read
        self._tools = tools
        # The budgets are separate, so that costly tools cannot leave too little for the answer's schema.
        self._tools_budget, self._others_budget = SharedBudget(), SharedBudget()
        self._definition = definition
        self._nodes = definition.nodes
        # Large nodes get rules of their own, but a negative lookahead must stay beside the item it limits.
        self._large = frozenset(
            i for i in too_large_to_copy(definition) if not isinstance(self._nodes[i], n.Not)
        )
        self._regular = Regular(definition)
        self._rules = rules
        self._references: dict[int, x.Ref] = {}
        self._undefined: deque[int] = deque()

    def root(self, entries: list[int]) -> x.Expr:
        """A choice of the nodes in `entries`. All the rules that it needs are added."""
        root = x.alt(*[self._sequence(_Item(entry, "text")) for entry in entries])
        while self._undefined:
            index = self._undefined.popleft()
            rule = self._references[index]
            self._rules.define(rule, self._body(index, rule.name))
        return root

    def _reference(self, index: int, hint: str) -> x.Ref:
        if index not in self._references:
            node = self._nodes[index]
            self._references[index] = self._rules.reserve(node.name if isinstance(node, n.Rule) else hint)
            self._undefined.append(index)
        return self._references[index]

    def _body(self, index: int, name: str) -> x.Expr:
        node = self._nodes[index]
        if isinstance(node, n.Rule):
            return self._sequence(_Item(node.child, f"{name}-text"))
        return self._sequence(_Item(index, name), entered=index)

    def _items(self, item: _Item, entered: int | None = None) -> Iterator[_Item]:
        """Flattens a node to those that match in a row, without tags and all else that a grammar ignores."""
        node = self._nodes[item.node]
        inner = self._regular.branches(item.node)
        is_only_branch = isinstance(node, (n.Choice, n.Only)) and len(inner) == 1
        if item.node in self._large and item.node != entered:
            yield item
        elif isinstance(node, (n.Sequence, n.Tag, n.Label, n.Atomic)) or is_only_branch:
            named = item._replace(hint=node.tag) if isinstance(node, n.Tag) else item
            for child in inner:
                yield from self._items(named.of(child))
        elif not isinstance(node, (n.Epsilon, n.Cut, n.Start, n.End)):
            yield item

    def _sequence(self, whole: _Item, entered: int | None = None) -> x.Expr:
        """The expression for a node. Each item may consume those after it, as free text does its delimiter.

        A large node becomes a reference, unless it is the one that was `entered` to define its own rule.
        """
        items = deque(self._items(whole, entered))
        texts = (node.literal for item in items if isinstance(node := self._nodes[item.node], n.Literal))
        current_meter().spend(_STEPS_FOR_AN_ITEM * len(items) + sum(map(len, texts)) // _CHARACTERS_IN_A_STEP)
        parts: list[x.Expr] = []
        while items:
            item = items.popleft()
            if item.node in self._large and item.node != entered:
                parts.append(self._reference(item.node, item.hint))
            elif isinstance(node := self._nodes[item.node], n.Until):
                parts.append(self._free_text(node, item.hint, items, ANYTHING))
            elif isinstance(node, n.Not):
                parts.append(self._negated(item.node, node, items))
            else:
                parts.append(self._single(item))
        return x.seq(*parts)

    def _single(self, item: _Item) -> x.Expr:
        """The expression for a node that does not depend on what follows it."""
        match node := self._nodes[item.node]:
            case n.Choice() | n.Only():
                return x.alt(*[self._sequence(item.of(child)) for child in self._regular.branches(item.node)])
            case n.Repetition(child, least, most):
                return x.repeat(self._sequence(item.of(child)), least, most)
            case n.Rule():
                return self._reference(item.node, item.hint)
            case n.Ref(name):
                return self._reference(self._definition.rules[name], item.hint)
            case n.Space():
                return self._rules.add("space", SPACE)
            case n.Ac(_, delimiters):
                return rules_from(self._rules, automata.through_first(automata.from_texts(delimiters)), "ac")
            case n.Schema():
                return self._rules.shared(node, lambda: self._schema(node, item))
            case n.Regex():
                return compact_rules(self._rules, languages(node).allowed, item.hint)
            case n.AnyOrder():
                return self._any_order(node, item)
            case n.Gbnf(_, grammar) if node.is_whole:
                self._rules.warnings += node.warnings
                return self._rules.shared(
                    grammar, lambda: self._rules.copy(shallow(read(grammar))[0], item.hint)
                )
            case n.Gbnf(_, grammar):
                return self._given_expression(grammar)
            case n.And():
                return self._dropped(item.node)
        return terminal(node)

    def _schema(self, node: n.Schema, item: _Item) -> x.Expr:
        if node.raw and "string" in ValueType.of(schema := json.loads(node.schema)).kinds.types:
            if isinstance(schema, dict) and schema.keys() - {"type", "title", "description", "default"}:
                self._rules.warn(f"{node.name}: the limits of a raw string are not enforced")
            return self._sequence(item.of(node.child))
        ends = tuple(self._rule_as_read(raw.until) for raw in node.raw_values)
        budget = self._tools_budget if node.may_fail else self._others_budget
        try:
            return add_schema(self._rules, node, ends, budget, self._tools)
        except (SchemaError, LimitError) as error:
            if not node.may_fail:
                raise
            self._rules.warn(f"{error}, so any arguments are allowed")
        free = evolve(node, name="any-arguments", schema='{"type":"object"}', raw=False, may_fail=False)
        return self._rules.shared(free, lambda: self._schema(free, item))

    def _any_order(self, node: n.AnyOrder, item: _Item) -> x.Expr:
        separator, *items = (self._sequence(item.of(child)) for child in node.children)
        named = tuple(
            Member(written, place < node.required, key=f"{item.hint}-{place + 1}")
            for place, written in enumerate(items)
        )
        members = Members(self._rules, f"{item.hint}-left", separator, named)
        if len(named) <= limits.ANY_ORDER_KEYS:
            some = members.in_any_order((), limits.ANY_ORDER_KEYS)
        else:
            some = members.in_order()
            self._rules.warn(
                f"an any_order has {len(named)} items; past {limits.ANY_ORDER_KEYS},"
                " the grammar keeps the given order"
            )
        return some if node.required else x.optional(some)

    def _given_expression(self, grammar: str) -> x.Expr:
        """Reads a right-hand side that the definition gives as GBNF. It may name the definition's rules."""

        def resolve(leaf: x.Expr) -> x.Expr:
            if not isinstance(leaf, x.Ref):
                return leaf
            if leaf.name not in self._definition.rules:
                raise GrammarError(
                    f"gbnf({grammar!r}) refers to {leaf.name!r}, which the parser does not use"
                )
            return self._reference(self._definition.rules[leaf.name], leaf.name)

        return substitute(read_expression(grammar), resolve)

    def _dropped(self, lookahead: int) -> x.Expr:
        """Leaves a lookahead out of the grammar, with a warning."""
        shown = Printer(self._definition, self._large).spell(self._nodes[lookahead])[0]
        self._rules.warn(f"GBNF cannot express the lookahead {shown}, so the grammar may accept too much")
        return x.EMPTY

    def _negated(self, index: int, node: n.Not, items: deque[_Item]) -> x.Expr:
        """The expression for a negative lookahead, together with the item after it.

        It is exact before free text, and before one character if that decides it. Elsewhere it is dropped.
        """
        after = self._nodes[items[0].node] if items else None
        single = isinstance(after, n.Any) or (
            isinstance(after, n.Chars) and after.min_count == after.max_count == 1
        )
        refused = self._regular.language(node.child) if single or isinstance(after, n.Until) else None
        if refused is not None:
            allowed = ~automata.concat(refused, ANYTHING)
            if isinstance(after, n.Until):
                return self._free_text(after, items.popleft().hint, items, allowed)
            if (refused - automata.of_length(1, 1)).is_empty:
                kept = automata.from_expression(terminal(self._nodes[items.popleft().node])) & allowed
                return x.alt(*map(x.Chars, kept.labels()))
        return self._dropped(index)

    def _free_text(self, node: n.Until, hint: str, items: deque[_Item], allowed: Dfa) -> x.Expr:
        """The expression for free text, restricted to `allowed`, and for its delimiter if that comes next.

        The two must be one automaton. "Text without `aa`, and then `aa`" would accept `aaa`, in which the
        parser finds the delimiter one character earlier.
        """
        delimiter = self._regular.delimiter(node)
        if delimiter.accepts(""):
            delimiter &= automata.of_length(1, None)
            self._rules.warn(f"{hint}: GBNF cannot end free text where a delimiter matches without consuming")
        self._copy_trigger_rule(items)
        text, left = self._take_literals(delimiter, items)
        if text:
            earlier = automata.concat(ANYTHING, delimiter & automata.of_length(len(text) + 1, None))
            ending = automata.concat(ANYTHING, automata.from_texts([text]))
            language = (automata.through_first(delimiter) & ending) - earlier
        elif self._take_delimiter(node, delimiter, items):
            language = automata.through_first(delimiter)
        else:
            language = ~automata.containing(delimiter)
            hint = f"{hint}-free"
        return x.seq(rules_from(self._rules, language & allowed, hint), left)

    def _copy_trigger_rule(self, items: deque[_Item]) -> None:
        """Inlines a trigger rule that comes next, since it probably begins with the free text's delimiter."""
        rule = self._nodes[items[0].node] if items and not items[0].is_copy else None
        if isinstance(rule, n.Rule) and rule.trigger:
            items.popleft()
            items.extendleft(reversed([*self._items(_Item(rule.child, rule.name, is_copy=True))]))

    def _take_literals(self, delimiter: Dfa, items: deque[_Item]) -> tuple[str, str]:
        """Removes the next literals if they hold a delimiter, and returns their text, split after that.

        Otherwise it removes nothing, and returns two empty texts.
        """
        texts: list[str] = []
        while len(texts) < len(items) and isinstance(node := self._nodes[items[len(texts)].node], n.Literal):
            texts.append(node.literal)
        text, holds = "".join(texts)[:_LITERAL_LOOKAHEAD], automata.containing(delimiter).accepts
        if not text or not holds(text):
            return "", ""
        for _ in texts:
            items.popleft()
        end = bisect_left(range(len(text) + 1), True, 1, key=lambda size: holds(text[:size]))
        return text[:end], "".join(texts)[end:]

    def _take_delimiter(self, node: n.Until, delimiter: Dfa, items: deque[_Item]) -> bool:
        """Removes the next items if they match exactly what the delimiter does, and says whether it did."""
        if not items or delimiter.is_empty:
            return False
        if self._regular.language(items[0].node) == delimiter:
            items.popleft()
            return True
        if node.child is None or self._regular.language(node.child) != delimiter:
            return False
        own = [item.node for item in self._items(_Item(node.child, ""))]
        if own != [item.node for item in islice(items, len(own))]:
            return False
        for _ in own:
            items.popleft()
        return True
