"""The grammar of a call's arguments, where one dialect cannot describe them all."""

import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from attrs import evolve

from chat_formats.request import Tool
from chat_formats.syntax.descriptions import KEY, Calls, NamedCall, Wrapping
from chat_formats.syntax.markers import Markers
from peg import Parser
from peg.dialect import Arguments
from peg.schema.kinds import Kinds, argument_types

_NOTES = frozenset(("title", "description", "default"))
_PLAIN = _NOTES | {"type", "properties", "required", "additionalProperties", "$defs", "$schema"}


def argument_list(m: Markers, calls: Calls, tool: Tool) -> Parser:
    """Wrappings and bare strings are offered only for a plain schema, whose arguments can go one by one."""
    call = calls.call
    assert isinstance(call, NamedCall)
    whole = m.p.schema(m.p.eps(), tool.parameters, name=tool.name, dialect=call.arguments)
    style = call.arguments.arguments
    if style is None or not (call.wrappings or call.bare_strings) or not is_plain(tool.parameters):
        return whole
    one_by_one = _OneByOne(m, call, style, tool)
    if call.wrappings:
        return one_by_one.in_order(one_by_one.wrapped)
    followers = [(calls.close + text).strip() for text in (calls.separator + calls.open, calls.section_close)]
    ends = [
        m.loose(style.before_key.strip() or style.before_value),
        *(m.loose(f"{call.tail} {text[:1]}") for text in followers),
    ]
    return whole | one_by_one.in_order(partial(one_by_one.bare, ends))


def needs_no_arguments(tool: Tool) -> bool:
    return is_plain(tool.parameters) and not tool.parameters.get("required")


def is_plain(schema: dict[str, Any]) -> bool:
    """Whether each argument is declared, and has nothing to do with the others."""
    properties, required = schema.get("properties", {}), schema.get("required", [])
    return (
        schema.keys() <= _PLAIN
        and not schema.get("additionalProperties")
        and isinstance(properties, dict)
        and isinstance(required, list)
        and all(isinstance(key, str) and key in properties for key in required)
        and all(isinstance(value, dict) and "'#'" not in repr(value) for value in properties.values())
    )


class _OneByOne:
    def __init__(self, markers: Markers, call: NamedCall, style: Arguments, tool: Tool) -> None:
        self._m = markers
        self._p = markers.p
        self._call = call
        self._style = style
        self._tool = tool
        self._types = argument_types(tool.parameters).declared

    def in_order(self, spellings: Callable[[str, dict[str, Any]], Iterator[Parser]]) -> Parser:
        p, schema = self._p, self._tool.parameters
        separator = self._m.exact(self._style.separator)
        first, further = p.eps(), p.eps()  # The arguments from here on, without and with one before them.
        for key, value in reversed(schema.get("properties", {}).items()):
            argument = p.choice(*spellings(key, value))
            if key in schema.get("required", ()):
                first, further = argument + further, separator + argument + further
            else:
                first, further = argument + further | first, p.optional(separator + argument) + further
        return first

    def wrapped(self, key: str, value: dict[str, Any]) -> Iterator[Parser]:
        for wrapping in self._call.wrappings:
            if self._types[key] & Kinds(frozenset(wrapping.kinds)) != Kinds():
                after = wrapping.after.replace(KEY, key)
                style = evolve(
                    self._style, before_value=wrapping.before, before_string=None, after_value=after
                )
                limits = {"type": wrapping.kinds, **self._unlike_others(wrapping, self._types[key])}
                yield self._alone(key, {"allOf": [value, limits]}, style)

    def _unlike_others(self, wrapping: Wrapping, kinds: Kinds) -> dict[str, str]:
        """A string must not begin as a longer wrapping goes on, or the parser would take it for that one."""
        longer = [other.before for other in self._call.wrappings if other.before.startswith(wrapping.before)]
        firsts = "".join(text.removeprefix(wrapping.before)[:1] for text in longer)
        return {"pattern": f"^([^{re.escape(firsts)}]|$)"} if firsts and "string" in kinds.kinds else {}

    def bare(self, ends: list[Parser], key: str, value: dict[str, Any]) -> Iterator[Parser]:
        """A bare string holds none of `ends`, at which the parser might take the call to go on."""
        p, style = self._p, self._style
        yield self._alone(key, value, style)
        if value.get("type") == "string" and value.keys() <= _NOTES | {"type", "enum"}:
            words = [text for text in value.get("enum", ()) if isinstance(text, str) and text.isalnum()]
            free = p.negate(self._m.space + p.chars("['\"]", 1, 1)) + p.until_one_of(ends)
            if words or "enum" not in value:
                yield style.before_key + key + style.before_value + (p.choice(*words) if words else free)

    def _alone(self, key: str, value: dict[str, Any], style: Arguments) -> Parser:
        schema = {**self._tool.parameters, "properties": {key: value}, "required": [key]}
        dialect = evolve(self._call.arguments, arguments=style)
        return self._p.schema(self._p.eps(), schema, name=f"{self._tool.name}-{key}", dialect=dialect)
