"""Brings tools of any shape into those that a template reads."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from typing import Any

from chat_formats.errors import RequestError
from chat_formats.templates.errors import TemplateError
from chat_formats.tools import Json, is_hosted, offered

_DEFINITIONS = ("$defs", "definitions")
_MOST_COPIES = 256
"""After so many in one tool, each definition is written out once only, since copies can multiply."""


def render_with(tools: list[Json], render: Callable[[list[Json] | None], str]) -> str:
    """The prompt, with the tools changed no more than the template needs."""
    tools = [each for tool in tools for each in _nested(tool)]
    prompt = _leniently(tools, render)
    if any(_lacks_definitions(prompt, tool) for tool in tools):
        prompt = _leniently([*map(_inlined, tools)], render)
    names = [str(_function(tool).get("name", "")) for tool in tools]
    if names and not any(name in prompt or not name.isascii() for name in names):  # JSON may escape it.
        warnings.warn("the template does not list the tools: describe them in a message", stacklevel=3)
    return prompt


def _leniently(tools: list[Json], render: Callable[[list[Json] | None], str]) -> str:
    """To many templates an empty list means that there are tools, and a few fail without one."""
    try:
        return render(tools or None)
    except TemplateError:
        if (filled := [*map(_with_defaults, tools)]) == (tools or None):
            raise
    return render(filled)


def _nested(tool: Json) -> list[Json]:
    """A template may know tools of its own kinds, so a hosted one is left as it is."""
    if is_hosted(tool) or (tool.get("type") == "function" and "function" in tool):
        return [tool]
    functions = [each.function for each in offered([tool])]
    if tool.get("type") == "namespace" and (shared := tool.get("description")):
        functions = [
            {**each, "description": f"{shared}\n{each.get('description') or ''}".strip()}
            for each in functions
        ]
    return [{"type": "function", "function": function} for function in functions]


def _function(tool: Json) -> Json:
    return fields if isinstance(fields := tool.get("function"), dict) else {}


def _parameters(tool: Json) -> Json:
    return schema if isinstance(schema := _function(tool).get("parameters"), dict) else {}


def _lacks_definitions(prompt: str, tool: Json) -> bool:
    """The key also stands in each `$ref`, which a template may print without its target."""
    return any(
        key in _parameters(tool) and prompt.count(key) == prompt.count(f"#/{key}/") for key in _DEFINITIONS
    )


def _with_defaults(tool: Json) -> Json:
    """With the fields that OpenAI's API leaves optional, and many templates do not."""
    if not isinstance(tool.get("function"), dict):
        return tool
    function = {key: value for key, value in tool["function"].items() if value is not None}
    parameters = function.get("parameters") or {}
    if isinstance(parameters, dict) and isinstance(keys := parameters.get("properties", {}), dict):
        described = {
            key: {"description": ""} | it if isinstance(it, dict) else it for key, it in keys.items()
        }
        parameters = (
            {"type": "object", "properties": {}, "required": []} | parameters | {"properties": described}
        )
    return {**tool, "function": {"name": "", "description": ""} | function | {"parameters": parameters}}


def _inlined(tool: Json) -> Json:
    """With each definition in the place of the `$ref` to it. Inside itself, only its type and name are."""
    schema = _parameters(tool)
    targets = {
        f"#/{key}/{name}": target
        for key in _DEFINITIONS
        if isinstance(schema.get(key), dict)
        for name, target in schema[key].items()
        if isinstance(target, dict)
    }
    copied: list[str] = []

    def inline(value: Any, within: tuple[str, ...]) -> Any:
        if isinstance(value, list):
            return [inline(item, within) for item in value]
        if not isinstance(value, dict):
            return value
        if not isinstance(ref := value.get("$ref"), str) or ref not in targets:
            return {key: inline(item, within) for key, item in value.items()}
        beside = {key: item for key, item in value.items() if key != "$ref"}
        if ref in within or (len(copied) >= _MOST_COPIES and ref in copied):
            name = ref.rpartition("/")[2]
            return {"type": targets[ref].get("type", "object"), "description": name} | beside
        copied.append(ref)
        return inline(targets[ref] | beside, (*within, ref))

    if not targets:
        return tool
    try:
        parameters = inline({key: item for key, item in schema.items() if key not in _DEFINITIONS}, ())
    except RecursionError:
        raise RequestError(f"the definitions of tool {_function(tool).get('name')!r} nest too deep") from None
    return {**tool, "function": _function(tool) | {"parameters": parameters}}
