"""From a definition to a grammar."""

from __future__ import annotations

import json
from bisect import bisect_left
from collections import deque
from collections.abc import Iterator

from peg import automata
from peg import expressions as x
from peg import nodes as n
from peg.automata import ANYTHING, Dfa
from peg.checks import too_large_to_copy
from peg.errors import GrammarError
from peg.gbnf.from_automaton import rules_from
from peg.gbnf.read import read_expression
from peg.gbnf.ruleset import RuleSet
from peg.grammar import Grammar
from peg.notation import Printer
from peg.regular import SPACE, Regular, terminal
from peg.schema.emit import emit_schema
from peg.schema.kinds import argument_types
from peg.stand_ins import StandIns
from peg.terminals import replace_leaves, with_terminals
from peg.triggers import trigger_rules, triggers_of

_Item = tuple[int, str]
"""A node's index, and a name for the rules that it needs."""


def emit(definition: n.Definition, stand_ins: StandIns, *, lazy: bool) -> Grammar:
    definition = stand_ins.apply(definition)
    entries = trigger_rules(definition) if lazy else []
    rules = _Emitter(definition).grammar(entries or [definition.root])
    return Grammar.from_rules(
        with_terminals(rules.rules, stand_ins),
        triggers=triggers_of(definition, entries, stand_ins),
        warnings=[stand_ins.restore(warning) for warning in rules.warnings],
        token_texts={token: stand_ins.restore(stand_in) for token, stand_in in stand_ins.by_id.items()},
    )


class _Emitter:
    def __init__(self, definition: n.Definition) -> None:
        self._definition = definition
        self._nodes = definition.nodes
        self._large = too_large_to_copy(definition)
        self._regular = Regular(definition)
        self._rules = RuleSet()
        self._references: dict[int, x.Ref] = {}
        self._undefined: deque[int] = deque()

    def grammar(self, entries: list[int]) -> RuleSet:
        self._rules.rules["root"] = x.alt(*[self._sequence(entry, "text") for entry in entries])
        while self._undefined:
            index = self._undefined.popleft()
            rule = self._references[index]
            self._rules.define(rule, self._body(index, rule.name))
        return self._rules

    def _reference(self, index: int, hint: str) -> x.Ref:
        if index not in self._references:
            node = self._nodes[index]
            self._references[index] = self._rules.reserve(node.name if isinstance(node, n.Rule) else hint)
            self._undefined.append(index)
        return self._references[index]

    def _body(self, index: int, name: str) -> x.Expr:
        node = self._nodes[index]
        if isinstance(node, n.Rule):
            return self._sequence(node.child, f"{name}-text")
        return self._join(deque(self._items(index, name, entered=index)), entered=index)

    def _sequence(self, index: int, hint: str) -> x.Expr:
        return self._join(deque(self._items(index, hint)))

    def _items(self, index: int, hint: str, entered: int | None = None) -> Iterator[_Item]:
        """The nodes that match in a row, seen through all that means nothing to a grammar."""
        node = self._nodes[index]
        inner = self._regular.branches(index)
        if index in self._large and index != entered:
            yield index, hint
        elif isinstance(node, (n.Sequence, n.Tag, n.Atomic)) or (
            isinstance(node, (n.Choice, n.Only)) and len(inner) == 1
        ):
            for child in inner:
                yield from self._items(child, node.tag if isinstance(node, n.Tag) else hint)
        elif not isinstance(node, (n.Epsilon, n.Cut, n.Start, n.End)):
            yield index, hint

    def _join(self, items: deque[_Item], entered: int | None = None) -> x.Expr:
        parts = []
        while items:
            index, hint = items.popleft()
            if index in self._large and index != entered:
                parts.append(self._reference(index, hint))
            elif isinstance(node := self._nodes[index], n.Until):
                parts.append(self._search(node, hint, items, ANYTHING))
            elif isinstance(node, n.Not):
                parts.append(self._negated(index, node, items))
            else:
                parts.append(self._single(index, hint))
        return x.seq(*parts)

    def _peek(self, items: deque[_Item]) -> n.Node | None:
        return self._nodes[items[0][0]] if items and items[0][0] not in self._large else None

    def _single(self, index: int, hint: str) -> x.Expr:
        match node := self._nodes[index]:
            case n.Choice() | n.Only():
                return x.alt(*[self._sequence(child, hint) for child in self._regular.branches(index)])
            case n.Repetition(child, least, most):
                return x.repeat(self._sequence(child, hint), least, most)
            case n.Rule():
                return self._reference(index, hint)
            case n.Ref(name):
                return self._reference(self._definition.rules[name], hint)
            case n.Space():
                return self._rules.add("space", SPACE)
            case n.Ac(_, delimiters):
                return rules_from(self._rules, automata.through_first(automata.from_texts(delimiters)), "ac")
            case n.Schema():
                return self._schema(node, hint)
            case n.Gbnf(_, grammar):
                return self._written(grammar)
            case n.And():
                return self._dropped(index)
        return terminal(node)

    def _schema(self, node: n.Schema, hint: str) -> x.Expr:
        schema = json.loads(node.schema)
        if node.raw and "string" in argument_types({"properties": {"": schema}}).declared[""].kinds:
            if isinstance(schema, dict) and schema.keys() - {"type", "title", "description", "default"}:
                self._rules.warn(f"{node.name}: the limits of a raw string are not enforced")
            return self._sequence(node.child, hint)
        label = "" if node.name == "value" else node.name
        return emit_schema(
            self._rules, schema, closed=node.closed, dialect=node.dialect, name=node.name, label=label
        )

    def _written(self, grammar: str) -> x.Expr:
        def resolve(leaf: x.Expr) -> x.Expr:
            if not isinstance(leaf, x.Ref):
                return leaf
            if leaf.name not in self._definition.rules:
                raise GrammarError(
                    f"gbnf({grammar!r}) refers to {leaf.name!r}, which the parser does not use"
                )
            return self._reference(self._definition.rules[leaf.name], leaf.name)

        return replace_leaves(read_expression(grammar), resolve)

    def _dropped(self, lookahead: int) -> x.Expr:
        shown = Printer(self._definition, self._large).spell(self._nodes[lookahead])[0]
        self._rules.warn(f"GBNF cannot express the lookahead {shown}, so the grammar may accept too much")
        return x.EMPTY

    def _negated(self, index: int, node: n.Not, items: deque[_Item]) -> x.Expr:
        """Negative lookahead, which is exact before free text, and before one character that decides it."""
        after = self._peek(items)
        single = isinstance(after, n.Any) or (
            isinstance(after, n.Chars) and after.min_count == after.max_count == 1
        )
        refused = self._regular.language(node.child) if single or isinstance(after, n.Until) else None
        if refused is not None:
            allowed = ~automata.concat(refused, ANYTHING)
            if isinstance(after, n.Until):
                return self._search(after, items.popleft()[1], items, allowed)
            if (refused - automata.of_length(1, 1)).is_empty:
                kept = automata.from_expression(terminal(self._nodes[items.popleft()[0]])) & allowed
                return x.alt(*map(x.Chars, kept.labels()))
        return self._dropped(index)

    def _search(self, node: n.Until, hint: str, items: deque[_Item], allowed: Dfa) -> x.Expr:
        """Free text. A delimiter that follows it joins its automaton, so that none can begin earlier."""
        delimiter = self._regular.delimiter(node)
        through = automata.through_first(delimiter)
        if isinstance(after := self._peek(items), n.Rule) and after.trigger:
            # It is a rule for the lazy grammar's sake, and most likely begins with the delimiter.
            items.popleft()
            items.extendleft(reversed(list(self._items(after.child, after.name))))
        text, left = self._take_delimiter(delimiter, items)
        if text:
            earlier = automata.concat(ANYTHING, delimiter & automata.of_length(len(text) + 1, None))
            language = (through & automata.concat(ANYTHING, automata.from_texts([text]))) - earlier
        elif (
            self._peek(items) and not delimiter.is_empty and self._regular.language(items[0][0]) == delimiter
        ):
            items.popleft()
            language = through
        else:
            language = ~automata.containing(delimiter)
            hint = f"{hint}-free"
        return x.seq(rules_from(self._rules, language & allowed, hint), left)

    def _take_delimiter(self, delimiter: Dfa, items: deque[_Item]) -> tuple[str, str]:
        """If the next literals hold a delimiter, remove them: their text through it, and what is left."""
        text = ""
        holding = automata.containing(delimiter)
        for count, (index, _) in enumerate(items, start=1):
            if not isinstance(node := self._nodes[index], n.Literal):
                break
            text += node.literal
            if text and holding.accepts(text):
                for _ in range(count):
                    items.popleft()
                end = bisect_left(
                    range(len(text) + 1), True, 1, key=lambda size: holding.accepts(text[:size])
                )
                return text[:end], text[end:]
        return "", ""
