"""Compiles one JSON Schema to rules, and reports its warnings and errors with their pointers."""

from collections.abc import Container, Mapping
from typing import Any

from peg.automata import Dfa
from peg.base.expressions import NEVER, Alt, Expr, Ref, Repeat, Rules, children, walk
from peg.base.recursion import unwind
from peg.dialect import JSON, Dialect, RawValue
from peg.errors import LimitError, SchemaError
from peg.gbnf.analysis import rules_that
from peg.gbnf.ruleset import RuleSet
from peg.schema.budget import SchemaBudget
from peg.schema.document import Node
from peg.schema.normal.form import NormalForm
from peg.schema.normal.shapes import Object, Schema
from peg.schema.typing.value_types import ValueType
from peg.schema.write.arguments import ArgumentList, Elements
from peg.schema.write.values import Values


def emit_schema(
    rules: RuleSet,
    schema: Any,
    *,
    closed: bool = True,
    dialect: Dialect = JSON,
    name: str = "value",
    label: str = "",
    raw_values: Mapping[RawValue, Dfa | None] | None = None,
    any_order: bool = False,
    budget: SchemaBudget | None = None,
    expected: ValueType | None = None,
) -> Expr:
    """Adds the rules for a schema's values, as a dialect spells them, and returns their expression.

    With `closed`, an object has no undeclared keys unless its schema asks for them. New rules are named after
    `name`. Each warning and error begins with `label` and a JSON pointer.

    Three options are for the tools of a request. `raw_values` maps each way to write a raw value to the
    language of its `until` rule. `budget` counts the steps. `expected` must be the type that the parser
    has for this tool, so that the grammar knows how a raw value will be read.
    """
    prefix = f"{label}: " if label else ""
    warnings: list[str] = []
    budget = budget or SchemaBudget(rules)
    try:
        with budget.automata:
            normal = NormalForm(schema, budget, closed=closed)
            writer = Elements if dialect.arguments and dialect.arguments.item else Values
            values = writer(rules, normal, dialect, name, lambda *gaps: warnings.extend(gaps), any_order)
            written = _satisfiable(values, schema, raw_values or {}, expected)
    except (SchemaError, LimitError) as error:
        place = "" if str(error).startswith("#") else f"{budget.pointer}: "
        failure = SchemaError if isinstance(error, SchemaError) else LimitError
        raise failure(f"{prefix}{place}{error}") from None
    for warning in dict.fromkeys(warnings):
        rules.warn(prefix + warning)
    return written


def _satisfiable(
    values: Values, schema: Any, raw_values: Mapping[RawValue, Dfa | None], expected: ValueType | None
) -> Expr:
    """Writes the outermost value, and raises a `SchemaError` if no value satisfies the schema."""
    root = values.normal.root
    if style := values.dialect.arguments:
        arguments = ArgumentList(values, style, raw_values, expected or ValueType.of(schema))
        written = unwind(arguments.write(root))
    else:
        written = unwind(values.value(root, values.name))
    if written == NEVER:
        raise SchemaError(f"{_culprit(values)}: no value satisfies the schema")
    if values.is_recursive and not _is_finite(written, values.rules.rules):
        raise SchemaError("#: no value satisfies the schema, since each would have to hold another")
    return written


def _culprit(values: Values) -> str:
    """The pointer of the innermost schema that is both required and impossible."""
    pointer, seen = "#", set()
    schema: Schema | None = values.normal.root
    while schema and schema not in seen:
        seen.add(schema)
        pointer = next((term.pointer for term in schema if isinstance(term, Node)), pointer)
        shapes = values.normal.shapes(schema)
        required = (
            part
            for shape in shapes[:1]
            if isinstance(shape, Object)
            for key, part in shape.properties.items()
            if key in shape.required
        )
        schema = next((part for part in required if unwind(values.value(part, values.name)) == NEVER), None)
    return pointer


def _is_finite(expr: Expr, rules: Rules) -> bool:
    """Whether the expression has any match. It has none if every way through it recurses without end."""
    references: dict[str, list[str]] = {}
    pending = _names_in(expr)
    while pending:
        if (name := pending.pop()) not in references:
            references[name] = _names_in(rules[name])
            pending += references[name]
    return _can_end(expr, rules_that(_can_end, {name: rules[name] for name in references}, references))


def _names_in(expr: Expr) -> list[str]:
    return list(dict.fromkeys(part.name for part in walk(expr) if isinstance(part, Ref)))


def _can_end(expr: Expr, finite: Container[str]) -> bool:
    """Whether the expression has a match, given the names of the rules that are known to have one."""
    if isinstance(expr, Ref):
        return expr.name in finite
    if isinstance(expr, Repeat) and not expr.min:
        return True
    return (any if isinstance(expr, Alt) else all)(_can_end(child, finite) for child in children(expr))
