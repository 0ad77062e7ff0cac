"""Checks JSON text against a parser's schemas, for `check`. Where it cannot be sure, it finds no fault."""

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
"""Says what is wrong with a JSON text, or returns `None`."""

ANSWER = "response_format"
"""The name of the schema for an answer. A tool's schema has the name of the tool."""


class SchemaJudge:
    """Judges arguments and answers by the schemas that a parser's grammar claims to enforce."""

    def __init__(self, arena: peg.Arena, request: Request | None, warnings: Iterable[str]) -> None:
        tool_schemas = request.schemas if request else arena.schemas
        answer = tool_schemas.answer if tool_schemas else None
        self._language = peg.Grammar(answer.text) if isinstance(answer, Language) else None

        # A warning begins with the name of its schema, unless that is the default name, `value`.
        warned = [f"value: {text}" if text.startswith("#") else text for text in warnings]
        nodes = (node for node in arena.definition.nodes if isinstance(node, n.Schema))
        schemas = [(node.name, json.loads(node.schema)) for node in nodes if not node.from_table]
        # A definition that holds its own copies of the request's schemas may give them any names. Then a
        # warning could be about any of them.
        if tool_schemas and (arena.definition.needs_schemas or not warned):
            schemas += tool_schemas.tools.items()
            schemas += [(ANSWER, answer)] if isinstance(answer, dict | bool) else []

        self._validators: dict[str, list[_Validator]] = {}
        for name, schema in schemas:
            if not any(text.startswith(f"{name}: ") for text in warned):
                self._validators.setdefault(name, []).append(_validator(schema))

    def fault(self, name: str, text: str) -> str | None:
        """Why a text satisfies none of the schemas of this name. `None` if it does, or if there are none."""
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
    """Validates with `jsonschema` if that is installed, and otherwise with the schema's own grammar."""
    try:
        jsonschema, referencing = import_module("jsonschema"), import_module("referencing")
    except ImportError:
        return partial(_by_grammar, peg.Grammar.from_schema(schema, closed=False))
    draft = jsonschema.validators.validator_for(schema, default=jsonschema.Draft202012Validator)
    # With an empty registry, the validator never fetches a reference.
    validator = draft(schema, registry=referencing.Registry())
    builtin_errors = (ArithmeticError, AttributeError, TypeError, ValueError, RecursionError, re.error)
    cannot_tell = (*builtin_errors, jsonschema.exceptions.UnknownType, referencing.exceptions.Unresolvable)

    def by_jsonschema(text: str) -> str | None:
        try:
            error = jsonschema.exceptions.best_match(validator.iter_errors(json.loads(text)))
        except cannot_tell:  # It cannot read this schema, or hold this number.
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
    """The number with its exponent cut to the four digits that a grammar allows. JSON allows more."""
    return re.sub(r"([eE][+-]?[0-9]{4})[0-9]+", r"\1", number)
