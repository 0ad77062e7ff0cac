"""Shows the model its `response_format`.

Under a grammar alone it does not know what is asked of it, and may call a tool for ever instead.
"""

from __future__ import annotations

import json
from collections.abc import Callable

from chat_formats.tools import Json

_SCHEMA, _DESCRIPTION = "zqschemakey", "Zqdescription"
_SAMPLE = {
    "type": "json_schema",
    "json_schema": {
        "name": "answer",
        "description": _DESCRIPTION,
        "schema": {"type": "object", "properties": {_SCHEMA: {"type": "string"}}},
    },
}
_ANY_OBJECT = {"type": "json_object"}


def in_openais_shape(given: object) -> object:
    """Chat completions nest a schema and its description, where other APIs leave them flat."""
    if not isinstance(given, dict) or "json_schema" in given or given.get("schema") is None:
        return given
    return {"type": "json_schema", "json_schema": {key: it for key, it in given.items() if key != "type"}}


def shown_by_template(ask: Callable[[Json], str]) -> frozenset[str]:
    """Which of `schema`, `description` and `object` a template shows of its variable `response_format`."""
    prompt = ask({"response_format": _SAMPLE})
    shows = {
        "schema": _SCHEMA in prompt,
        "description": _DESCRIPTION in prompt,
        "object": ask({"response_format": _ANY_OBJECT}) not in ("", ask({})),
    }
    return frozenset(what for what, is_shown in shows.items() if is_shown)


def sentences(wanted: object, shown: frozenset[str]) -> str:
    """What remains to be said of a `response_format` in OpenAI's shape."""
    said = {}
    match wanted:
        case {"type": "json_object"}:
            said["object"] = "Give your final answer as a JSON object."
        case {"type": "json_schema", "json_schema": {"schema": schema, **rest}}:
            text = json.dumps(schema, ensure_ascii=False)
            said["schema"] = f"Give your final answer as JSON that follows this schema: {text}"
            if description := rest.get("description"):
                said["description"] = f"The final answer is: {description}"
    return "\n".join(text for what, text in said.items() if what not in shown)
