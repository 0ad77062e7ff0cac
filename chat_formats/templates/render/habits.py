"""What a template does with a conversation, found once by rendering small samples."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING

from attrs import field, frozen

from chat_formats.content import text_part
from chat_formats.templates.errors import TemplateError
from chat_formats.templates.render import answer_format
from chat_formats.templates.render.losses import losses
from chat_formats.templates.render.media import FIRST_USER, media_part
from chat_formats.templates.render.message_shape import MessageShape
from chat_formats.templates.render.messages import plain_messages
from chat_formats.templates.render.results import CallIds, with_results_paired
from chat_formats.templates.render.samples import SAMPLE_ID, SAMPLE_TOOL, carries, sample
from chat_formats.templates.render.switches import Switches, find_switches
from chat_formats.templates.render.tools import render_with_tools
from chat_formats.templates.render.turns import STEPS, Step, arranged, developers_as_system, in_order
from chat_formats.templates.sandbox.budget import budgeted
from chat_formats.tools import Json

if TYPE_CHECKING:
    from chat_formats.templates.sandbox.environment import Template

_TURNS_WITH = {
    "system": ("system user", 0),
    FIRST_USER: ("user", 0),
    "user": ("user assistant user", 2),
    "assistant": ("user assistant user", 1),
    "tool": ("user call result", 2),
}
"""For each role, a short conversation and the index of a message with that role."""


@frozen(slots=False, eq=False)
class Habits:
    """A template, with what is known of it. Each habit is found when it is first asked for."""

    template: Template
    shape: MessageShape
    variables: Json
    """What it cannot do without, such as `eos_token`."""
    id_style: str
    has_tools: bool = False
    """The samples offer a tool. Many templates go another way then."""
    _taken: dict[tuple[str, str], bool] = field(factory=dict, init=False)

    def render(self, variables: Json, tools: list[Json] | None, messages: list[Json]) -> str:
        return self.template.render(variables | {"messages": self.shape.adapt(messages), "tools": tools})

    def plain(self, messages: object, first: int = 0) -> list[Json]:
        """The messages in one plain shape, with only those roles that the template knows."""
        plain = plain_messages(messages, self._reads_json, first)
        return plain if self._knows_developer else developers_as_system(plain)

    @cached_property
    def _reads_json(self) -> bool:
        return str not in self.shape.arguments or "from_json" in self.template.text

    @cached_property
    def _knows_developer(self) -> bool:
        return any(f"{quote}developer{quote}" in self.template.text for quote in "'\"")

    @cached_property
    def steps(self) -> list[Step]:
        """The rearrangements that it needs. The last is decided first, as a sample may need later ones."""
        needed: list[Step] = []
        for step in reversed(STEPS):
            failing = (turns for turns in step.samples if not self._carries(turns, needed))
            if any(self._carries(turns, [step, *needed]) for turns in failing):
                needed.insert(0, step)
        return needed

    @cached_property
    def spare_steps(self) -> list[Step]:
        """The steps that it tolerates without needing them, to try if a real conversation fails."""
        others = (step for step in STEPS if step not in self.steps)
        return [it for it in others if self._carries(it.samples[0], in_order([it, *self.steps]))]

    @cached_property
    def has_calls(self) -> bool:
        return self._carries("user call result", self.steps)

    @cached_property
    def ids(self) -> CallIds:
        question, turn, result = sample("user call result")
        turn["tool_calls"][0]["id"] = result["tool_call_id"] = SAMPLE_ID
        in_result, in_call = (
            SAMPLE_ID in self._prompt(arranged(self.plain(messages), self.steps))
            for messages in ([question, turn, result], [question, turn])
        )
        return CallIds(self.id_style, in_result, "{index}" in self.id_style and in_result and not in_call)

    @cached_property
    def switches(self) -> Switches:
        return find_switches(self.template.text, self._ask)

    @cached_property
    def shown_of_format(self) -> frozenset[str]:
        return answer_format.shown_by_template(self._ask)

    def takes(self, role: str, kind: str) -> bool:
        """Whether it carries a part of this type, beside a text, in a message of this role."""
        key = (role if role in _TURNS_WITH else "system", kind)
        if key not in self._taken:
            self._taken[key] = self._takes(*key)
        return self._taken[key]

    def _takes(self, role: str, kind: str) -> bool:
        turns, index = _TURNS_WITH[role]
        messages = sample(turns)
        own = messages[index]
        own["content"] = [text_part(own["content"]), media_part(kind, "zqsource")]
        messages = self._prepared(messages, self.steps)
        with budgeted(), suppress(TemplateError):
            return not any(losses(messages, self._render(messages), self._render, self._render))
        return False

    def prompt(self, turns: str, **variables: object) -> str:
        """The prompt for a sample of these turns, or an empty text if the template refuses it."""
        return self._prompt(self._prepared(sample(turns), self.steps), **variables)

    def _ask(self, variables: Json) -> str:
        return self.prompt("user", **variables)

    def _carries(self, turns: str, steps: Iterable[Step]) -> bool:
        return carries(self._prompt(self._prepared(sample(turns), steps)), turns)

    def _prepared(self, messages: list[Json], steps: Iterable[Step]) -> list[Json]:
        return arranged(with_results_paired(self.plain(messages), CallIds(self.id_style)), steps)

    def _prompt(self, messages: list[Json], /, **variables: object) -> str:
        with budgeted(), suppress(TemplateError):
            return self._render(messages, **variables)
        return ""

    def _render(self, messages: list[Json], /, **variables: object) -> str:
        given = {"documents": None, "add_generation_prompt": True, **self.variables, **variables}
        return render_with_tools(
            [SAMPLE_TOOL] * self.has_tools, lambda tools: self.render(given, tools, messages)
        )
