"""Judges JSON text by the schemas in a definition. Where it cannot be sure, it finds no fault."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterable
from functools import partial
from importlib import import_module
from typing import Any, TypeAlias

import peg
from chat_formats.reading.json_text import spellings_for_grammar
from chat_formats.request import Request
from peg.definition import nodes as n
from peg.schema.typing.tool_schemas import Language

_Validator: TypeAlias = Callable[[str], str | None]
"""Says what is wrong with a JSON text."""

ANSWER = "response_format"


class Schemas:
    def __init__(self, arena: peg.Arena, request: Request | None, warnings: Iterable[str]) -> None:
        """A schema that one of the grammar's `warnings` names is not enforced, so it is not judged.

        Warnings leave out the default name, `value`.
        """
        self._validators: dict[str, list[_Validator]] = {}
        self._language: peg.Grammar | None = None
        warned = [f"value: {text}" if text.startswith("#") else text for text in warnings]
        nodes = [
            node for node in arena.definition.nodes if isinstance(node, n.Schema) and not node.from_table
        ]
        schemas = [(node.name, json.loads(node.schema)) for node in nodes]
        if tool_schemas := request.schemas if request else arena.schemas:
            schemas += tool_schemas.tools.items()
            if isinstance(tool_schemas.answer, dict | bool):
                schemas.append((ANSWER, tool_schemas.answer))
            self._language = (
                peg.Grammar(tool_schemas.answer.text) if isinstance(tool_schemas.answer, Language) else None
            )
        # A definition may give the request's schemas any name, so a warning of its own counts for all.
        unsure = bool(warned) and not arena.definition.needs_schemas
        for place, (name, schema) in enumerate(schemas):
            if not any(text.startswith(f"{name}: ") for text in warned) and (
                place < len(nodes) or not unsure
            ):
                self._validators.setdefault(name, []).append(_validator(schema))

    def fault(self, name: str, text: str) -> str | None:
        """Why the text satisfies none of the schemas of this name, if there are any."""
        if name == ANSWER and self._language:
            return self._language.explain(text)
        if name not in self._validators:
            return None
        try:
            json.loads(text, parse_int=str)
        except ValueError as error:
            return f"it is not JSON: {error}"
        faults = [validator(text) for validator in self._validators[name]]
        return faults[0] if all(faults) else None


def _validator(schema: Any) -> _Validator:
    try:
        jsonschema, referencing = import_module("jsonschema"), import_module("referencing")
    except ImportError:
        return partial(_by_grammar, peg.Grammar.from_schema(schema, closed=False))
    kind = jsonschema.validators.validator_for(schema, default=jsonschema.Draft202012Validator)
    # With a registry of its own, it never fetches a reference.
    validator = kind(schema, registry=referencing.Registry())
    undecided = (ArithmeticError, AttributeError, TypeError, ValueError, RecursionError, re.error)
    undecided_here = (*undecided, jsonschema.exceptions.UnknownType, referencing.exceptions.Unresolvable)

    def by_jsonschema(text: str) -> str | None:
        try:
            error = jsonschema.exceptions.best_match(validator.iter_errors(json.loads(text)))
        except undecided_here:  # It cannot read this schema, or hold this number.
            return None
        return None if error is None else f"at {error.json_path}, {error.message}"

    return by_jsonschema


def _by_grammar(grammar: peg.Grammar, text: str) -> str | None:
    try:
        spellings = spellings_for_grammar(text, _with_short_exponent)
    except ValueError:
        return None
    if any(map(grammar.accepts, spellings)):
        return None
    return f"the schema's grammar refuses it at {grammar.explain(spellings[0])}"


def _with_short_exponent(number: str) -> str:
    """A grammar bounds the digits of an exponent, which JSON does not."""
    return re.sub(r"([eE][+-]?[0-9]{4})[0-9]+", r"\1", number)
