r"""Renders probes, which are made-up messages of the assistant with placeholder words in them.

Each probe is rendered as the answer to a user's question, and only the text after the question is returned.
For a ChatML template:

    prober.prompt()      '<|im_end|>\n<|im_start|>assistant\n'
    prober.turn(SAYS)    '<|im_end|>\n<|im_start|>assistant\nZqtext<|im_end|>\n'
"""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from attrs import field, frozen

from chat_formats.reading.ids import new_id
from chat_formats.templates.derive.diff import after, common_suffix
from chat_formats.templates.errors import TemplateError
from chat_formats.templates.render.message_shape import MessageShape
from chat_formats.templates.sandbox.budget import OverBudget
from chat_formats.tools import Json
from peg import limits

if TYPE_CHECKING:
    from chat_formats.templates.sandbox.environment import Template

# The placeholders are words that no template writes by itself. The two of a pair are equally long, and
# none has a digit, which would look like a count of calls.
QUESTION, FOLLOW_UP, THOUGHT, TEXT = "Zqquestion", "Zqfollowup", "Zqthought", "Zqtext"
NAMES, KEYS, VALUES = ("zq_first", "zq_other"), ("zqkeya", "zqkeyb"), ("Zqvaluea", "Zqvalueb")
IDS = ("zqidfirst", "zqidother")  # Some templates insist on nine characters.

_TYPES = {str: "string", bool: "boolean", int: "integer", float: "number", list: "array", dict: "object"}


@frozen
class ProbeCall:
    """A tool call in a probe."""

    name: str
    arguments: Json

    def tool(self) -> Json:
        """The definition of a tool that takes these arguments."""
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
    """A made-up message of the assistant."""

    reasoning: str = ""
    content: str = ""
    calls: tuple[ProbeCall, ...] = ()


# The probes that derivation compares. Each call has two string arguments.
CALL, OTHER_CALL = (ProbeCall(name, dict(zip(KEYS, VALUES, strict=True))) for name in NAMES)
SAYS, CALLS = Probe(content=TEXT), Probe(calls=(CALL,))
THINKS_AND_SAYS, THINKS_AND_CALLS = Probe(THOUGHT, TEXT), Probe(THOUGHT, calls=(CALL,))


@frozen
class Prober:
    """A template, with the settings under which it renders probes. `inputs.fitting_prober` finds those."""

    template: Template
    variables: Mapping[str, Any]
    shape: MessageShape = field(factory=MessageShape)
    no_tools: bool = False
    """The template fails if it is given tools."""
    needs_system: bool = False
    """The template fails without a system message."""
    id_style: str | None = None
    """The style in which call ids are generated. Without one, they are the placeholders `IDS`."""
    followed: bool = False
    """Another message is put after the probe, because the template treats the last one as unfinished."""
    lists_tools_late: bool = False
    """The template lists the tools after the question. They are cut out, so that all probes begin alike."""
    after_result: bool = False
    """The probe answers a tool's result, which takes the place of the question."""

    def prompt(self, generation: bool = True, **variables: Any) -> str:
        """What follows the question when nothing answers it, with or without the generation prompt."""
        return self._render([], (), generation, **variables)

    def turn(self, probe: Probe) -> str:
        """What follows the question when the probe answers it."""
        if self.followed:
            return self.continued(probe).partition(FOLLOW_UP)[0]
        return self._render([self.message(probe)], probe.calls, False)

    def continued(self, probe: Probe) -> str:
        """Like `turn`, but followed by the user's or the tools' answer and the next generation prompt."""
        results = [{"role": "tool", "tool_call_id": id, "content": FOLLOW_UP} for id in self.ids(probe)]
        answers = results or [{"role": "user", "content": FOLLOW_UP}]
        return self._render([self.message(probe), *answers], probe.calls, True)

    def attempt(self, probe: Probe, continued: bool = False) -> str:
        """Like `turn` or `continued`, but empty if the template raises an error."""
        try:
            return self.continued(probe) if continued else self.turn(probe)
        except TemplateError:
            return ""

    def ids(self, probe: Probe) -> list[str]:
        return [
            new_id(self.id_style, call.name, index, seed=0) if self.id_style else IDS[index]
            for index, call in enumerate(probe.calls)
        ]

    def message(self, probe: Probe) -> Json:
        calls = [
            {"id": id, "type": "function", "function": {"name": c.name, "arguments": json.dumps(c.arguments)}}
            for id, c in zip(self.ids(probe), probe.calls, strict=True)
        ]
        fields = {"reasoning_content": probe.reasoning, "tool_calls": calls}
        return {"role": "assistant", "content": probe.content} | {key: it for key, it in fields.items() if it}

    def _render(
        self, later: list[Json], calls: tuple[ProbeCall, ...], generation: bool, **variables: Any
    ) -> str:
        tools = None if self.no_tools else [call.tool() for call in calls or (CALL,)]
        rest = self._after_question(later, tools, generation, variables)
        if not self.lists_tools_late:
            return rest
        # Put the text of a prompt without tools in the place of the list of tools.
        listed, bare = (self._after_question([], some, True, variables) for some in (tools, None))
        shared = common_suffix(listed, bare)
        onward = after(rest, listed.removesuffix(shared))
        return rest if onward is None else bare.removesuffix(shared) + onward

    def _after_question(
        self, later: list[Json], tools: list[Json] | None, generation: bool, variables: Mapping[str, Any]
    ) -> str:
        messages = self.shape.adapt([*self._earlier(), *later])
        given = {"messages": messages, "tools": tools, "documents": None, "add_generation_prompt": generation}
        rendering = self.template.render({**self.variables, **given, **variables})
        _, question, rest = rendering.rpartition(QUESTION)
        if not question:
            raise TemplateError("the template does not write the user's message, so it is no chat template")
        if len(rest) > limits.TEMPLATE_TURN:
            raise OverBudget(
                f"the template writes {len(rest):,} characters for a short turn;"
                f" the limit is {limits.TEMPLATE_TURN:,}"
            )
        return rest

    def _earlier(self) -> list[Json]:
        """The messages before the probe. The last of them holds `QUESTION`."""
        system = [{"role": "system", "content": "Be brief."}] * self.needs_system
        if not self.after_result:
            return [*system, {"role": "user", "content": QUESTION}]
        result = {"role": "tool", "tool_call_id": self.ids(CALLS)[0], "content": QUESTION}
        return [*system, {"role": "user", "content": "Hello."}, self.message(CALLS), result]
