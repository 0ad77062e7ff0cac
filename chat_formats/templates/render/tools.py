"""Brings tools of any API's shape into a form that a template can print."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from typing import Any

from chat_formats.errors import RequestError
from chat_formats.templates.errors import TemplateError
from chat_formats.tools import Json, is_hosted, offered

_DEFINITIONS = ("$defs", "definitions")
_MOST_COPIES = 256
"""After this many `$ref`s are inlined in one tool, none is inlined twice, since copies can multiply."""


def render_with_tools(tools: list[Json], render: Callable[[list[Json] | None], str]) -> str:
    """The prompt that `render` gives, with the tools changed no more than the template needs."""
    tools = [each for tool in tools for each in _as_functions(tool)]
    prompt = _render_or_fill_in(tools, render)
    if any(_lacks_definitions(prompt, tool) for tool in tools):
        prompt = _render_or_fill_in([*map(_inlined, tools)], render)
    return prompt


def by_name(tools: list[Json]) -> dict[str, Json]:
    return {str(_function(each).get("name", "")): each for tool in tools for each in _as_functions(tool)}


def warn_if_unlisted(tools: list[Json], prompt: str) -> None:
    # A name that is not ASCII may be there in JSON's escapes, so it counts as listed.
    if tools and not any(name in prompt or not name.isascii() for name in by_name(tools)):
        warnings.warn("the template does not list the tools: describe them in a message", stacklevel=4)


def _render_or_fill_in(tools: list[Json], render: Callable[[list[Json] | None], str]) -> str:
    """Renders with the tools as they are, and if that fails, with their optional fields filled in.

    No tools are first given as `None`, because many templates take even an empty list to mean that there are
    tools. The few that fail on `None` get the empty list in the second try.
    """
    try:
        return render(tools or None)
    except TemplateError:
        if (filled := [*map(_with_defaults, tools)]) == (tools or None):
            raise
    return render(filled)


def _as_functions(tool: Json) -> list[Json]:
    """The tool in the shape of chat completions. A namespace becomes several tools.

    A hosted tool, such as a web search, is left as it is, because the template may know its kind.
    """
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
    """Whether the tool has `$defs`, but the prompt shows that word only inside `$ref`s or not at all."""
    return any(
        key in _parameters(tool) and prompt.count(key) == prompt.count(f"#/{key}/") for key in _DEFINITIONS
    )


def _with_defaults(tool: Json) -> Json:
    """The tool with all the fields that OpenAI's API leaves optional, but that many templates require."""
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
    """The tool with each `$ref` replaced by its definition.

    Where a definition refers to itself, the inner reference becomes just its type and its name.
    """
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
