"""Schemas that have not been read yet. Leaving them so until they are needed lets them be recursive."""

from __future__ import annotations

from typing import TypeAlias

from attrs import field, frozen

from peg.schema.document import Node


@frozen(cache_hash=True)
class Not:
    """All that a schema refuses. `cause` is the keyword to warn of, if that cannot be enforced."""

    schema: Schema
    cause: Node = field(eq=False)
    nesting: int = 0


Schema: TypeAlias = tuple[Node | Not, ...]
"""What satisfies each of its terms."""

TRUE: Schema = ()
FALSE: Schema = (Not(TRUE, Node(False)),)


def both(first: Schema, second: Schema) -> Schema:
    if not first or not second or first == second:
        return first or second
    terms = dict.fromkeys(first + second)
    if any(isinstance(term, Not) and all(part in terms for part in term.schema) for term in terms):
        return FALSE
    return tuple(terms)


def negation(schema: Schema, cause: Node) -> Schema:
    if len(schema) == 1 and isinstance(schema[0], Not):
        return schema[0].schema
    nesting = max((term.nesting + 1 for term in schema if isinstance(term, Not)), default=0)
    return (Not(schema, cause, nesting),)
