"""Conversations that differ in one thing, and what a template writes for them."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from attrs import field, frozen

from chat_formats.reading.ids import new_id
from chat_formats.templates.errors import TemplateError
from chat_formats.templates.shapes import Json, Shape

if TYPE_CHECKING:
    from chat_formats.templates.sandbox import Template

# Words that no template writes by itself. Those of a pair are equally long, and none has a digit,
# which would look like a count of calls.
QUESTION, FOLLOW_UP, THOUGHT, TEXT = "Zqquestion", "Zqfollowup", "Zqthought", "Zqtext"
NAMES, KEYS, VALUES = ("zq_first", "zq_other"), ("zqkeya", "zqkeyb"), ("Zqvaluea", "Zqvalueb")
IDS = ("zqidfirst", "zqidother")  # Some templates insist on nine characters.

_TYPES = {str: "string", bool: "boolean", int: "integer", float: "number", list: "array", dict: "object"}


@frozen
class Call:
    name: str
    arguments: Json

    def tool(self) -> Json:
        """A tool that takes these arguments."""
        parameters = _schema(self.arguments)
        del parameters["description"]
        function = {"name": self.name, "description": "A tool.", "parameters": parameters}
        return {"type": "function", "function": function}


def _schema(value: object) -> Json:
    schema: Json = {"type": _TYPES.get(type(value), ["integer", "null"]), "description": "A value."}
    if isinstance(value, dict):
        schema |= {"properties": {key: _schema(item) for key, item in value.items()}, "required": [*value]}
    if isinstance(value, list):
        schema["items"] = _schema(value[0])
    return schema


@frozen
class Probe:
    """A message of the assistant."""

    reasoning: str = ""
    content: str = ""
    calls: tuple[Call, ...] = ()


CALL, OTHER_CALL = (Call(name, dict(zip(KEYS, VALUES, strict=True))) for name in NAMES)
SAYS, CALLS = Probe(content=TEXT), Probe(calls=(CALL,))
THINKS_AND_SAYS, THINKS_AND_CALLS = Probe(THOUGHT, TEXT), Probe(THOUGHT, calls=(CALL,))


@frozen
class Prober:
    """Gives the part of a rendering that follows the user's question."""

    template: Template
    variables: Mapping[str, Any]
    shape: Shape = field(factory=Shape)
    no_tools: bool = False
    needs_system: bool = False
    id_style: str | None = None
    """The shape of the ids, if they are not to be `IDS`."""
    followed: bool = False
    """Another message comes after the probe, since the template treats the last one as unfinished."""

    def prompt(self, generation: bool = True, **variables: Any) -> str:
        return self._render([], (), add_generation_prompt=generation, **variables)

    def turn(self, probe: Probe) -> str:
        if self.followed:
            return self.continued(probe).partition(FOLLOW_UP)[0]
        return self._render([self._message(probe)], probe.calls, add_generation_prompt=False)

    def continued(self, probe: Probe) -> str:
        """The probe, the user's or the tools' answer to it, and the next generation prompt."""
        results = [{"role": "tool", "tool_call_id": id, "content": FOLLOW_UP} for id in self.ids(probe)]
        answers = results or [{"role": "user", "content": FOLLOW_UP}]
        return self._render([self._message(probe), *answers], probe.calls, add_generation_prompt=True)

    def attempt(self, probe: Probe, continued: bool = False) -> str:
        """It is empty if the template raises."""
        try:
            return self.continued(probe) if continued else self.turn(probe)
        except TemplateError:
            return ""

    def ids(self, probe: Probe) -> list[str]:
        return [
            new_id(self.id_style, call.name, index, seed=0) if self.id_style else IDS[index]
            for index, call in enumerate(probe.calls)
        ]

    def _message(self, probe: Probe) -> Json:
        calls = [
            {"id": id, "type": "function", "function": {"name": c.name, "arguments": json.dumps(c.arguments)}}
            for id, c in zip(self.ids(probe), probe.calls, strict=True)
        ]
        fields = {"reasoning_content": probe.reasoning or None, "tool_calls": calls or None}
        return {"role": "assistant", "content": probe.content, **fields}

    def _render(self, later: list[Json], calls: tuple[Call, ...], **variables: Any) -> str:
        system = [{"role": "system", "content": "Be brief."}] * self.needs_system
        messages = self.shape.adapt([*system, {"role": "user", "content": QUESTION}, *later])
        tools = None if self.no_tools else [call.tool() for call in calls or (CALL,)]
        given = {"messages": messages, "tools": tools, "documents": None}
        _, question, rest = self.template.render({**self.variables, **given, **variables}).rpartition(
            QUESTION
        )
        if not question:
            raise TemplateError("the template does not write the user's message, so it is no chat template")
        return rest
