"""Compiles each schema of a definition as a part of its own, so that a grammar redoes only the new ones.

A schema is compiled without regard to those before it, and is then charged to the budget that they share. A
cached one is charged the same. So a grammar and its warnings do not depend on what the cache holds.
"""

import json
from collections.abc import Hashable
from typing import TypeAlias

from attrs import frozen

from peg import limits
from peg.automata import Dfa
from peg.base.cache import WeighedCache
from peg.base.expressions import Expr
from peg.definition import nodes as n
from peg.errors import Error, LimitError, SchemaError
from peg.gbnf.link import GrammarPart
from peg.gbnf.parts import PartWriter
from peg.schema.budget import Cost, SchemaBudget, SharedBudget
from peg.schema.typing.tool_schemas import typing_steps
from peg.schema.typing.value_types import ValueType
from peg.schema.write.emit import emit_schema

Ends: TypeAlias = tuple[Dfa | None, ...]
"""For each of a schema's `raw_values`, the language of its `until` rule."""

_MANY_TOOLS = 1_000
"""A schema is first typed as one of so many tools, so that its part can serve requests with fewer too."""

_LIGHTER_THAN_GBNF = 4
"""A character of plain text, or the automaton that a step makes, takes less memory than one of a rule."""


@frozen
class _Compiled:
    """The part for a schema, or the error that it gave."""

    result: GrammarPart | Error
    warnings: tuple[str, ...]
    cost: Cost
    is_fully_typed: bool
    """Whether typing it stayed within its steps, so that more of them would change nothing."""


_cache = WeighedCache[_Compiled](limits.CACHED_GRAMMAR_CHARACTERS)


def add_schema(rules: PartWriter, node: n.Schema, ends: Ends, budget: SharedBudget, tools: int) -> Expr:
    """Imports the part for a schema, in a request with so many tools, and gives its warnings."""
    budget.admit(len(node.schema))
    if budget.left >= 0:
        compiled = _cached(rules, node, ends, budget.is_low, max(tools, _MANY_TOOLS))
        if not compiled.is_fully_typed and tools < _MANY_TOOLS:
            compiled = _cached(rules, node, ends, budget.is_low, tools)
        budget.charge(compiled.cost)
    if budget.left < 0:
        place = f"{_label(node)}: #" if _label(node) else "#"
        raise LimitError(f"{place}: this schema and those before it take too many steps to compile")
    if isinstance(compiled.result, Error):
        raise type(compiled.result)(*compiled.result.args)
    rules.warnings += compiled.warnings
    return rules.use(compiled.result)


def _cached(user: PartWriter, node: n.Schema, ends: Ends, is_low: bool, tools: int) -> _Compiled:
    # The index of the node's child differs from one grammar to the next, and plays no part here.
    key = n.renumbered(node, lambda _: 0), ends, is_low, tools
    if not (compiled := _cache.get((key, user.setting))):
        compiled = _compiled(PartWriter(user.tokens), key, node, ends, is_low, tools)
        parts = (part, *part.used) if isinstance(part := compiled.result, GrammarPart) else ()
        held = [(part.rules, part.weight) for part in parts]
        rest = compiled.cost.steps + len(node.schema) + sum(map(len, compiled.warnings))
        _cache.add((key, user.setting), compiled, rest // _LIGHTER_THAN_GBNF, held)
    return compiled


def _compiled(
    rules: PartWriter, key: Hashable, node: n.Schema, ends: Ends, is_low: bool, tools: int
) -> _Compiled:
    schema, budget = json.loads(node.schema), SchemaBudget(rules, is_low=is_low)
    most_steps = typing_steps(schema, tools) if node.dialect.arguments else 0
    expected = ValueType.of(schema, most_steps) if node.dialect.arguments else None
    result: GrammarPart | Error
    try:
        written = emit_schema(
            rules, schema, closed=node.closed, dialect=node.dialect, name=node.name, label=_label(node),
            raw_values=dict(zip(node.raw_values, ends, strict=True)),
            any_order=node.any_order or not node.closed, budget=budget, expected=expected,
        )  # fmt: skip
        result = rules.as_part(key, written, node.name)
    except (SchemaError, LimitError) as error:
        result = type(error)(*error.args)
    is_fully_typed = not expected or expected.steps < most_steps
    return _Compiled(result, tuple(rules.warnings), budget.cost(rules.used), is_fully_typed)


def _label(node: n.Schema) -> str:
    """What each warning and error about a schema begins with."""
    return "" if node.name == "value" else node.name
