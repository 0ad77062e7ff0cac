"""`Renderer`, which takes a request through the steps of this package and renders it."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from typing import Any

from attrs import evolve, frozen

from chat_formats.content import text_part
from chat_formats.errors import RequestError
from chat_formats.format import ChatFormat
from chat_formats.prompt import MARK, Prompt, SpecialTokens
from chat_formats.templates.errors import TemplateError
from chat_formats.templates.render import answer_format
from chat_formats.templates.render.habits import Habits
from chat_formats.templates.render.losses import RenderMessages, losses
from chat_formats.templates.render.marking import Marking, find_marking
from chat_formats.templates.render.media import with_media_placed
from chat_formats.templates.render.messages import REASONING_KEYS, with_instruction, with_parts
from chat_formats.templates.render.results import with_results_paired
from chat_formats.templates.render.switches import SWITCHES
from chat_formats.templates.render.tools import by_name, render_with_tools, warn_if_unlisted
from chat_formats.templates.render.turns import arranged, calls_as_text, in_order
from chat_formats.templates.sandbox.budget import budgeted
from chat_formats.tools import Json, json_copy

_CUT_HERE = "Zqcontinuehere"
"""To continue the last message, this word is added to it, and the prompt is cut off there."""

_DATA_VARIABLES = ("documents", "response_format")
_NO_SPECIALS = SpecialTokens(())


@frozen(slots=False, eq=False)
class KnownTemplate:
    """A template, with all that its requests share."""

    habits: Habits
    added_tokens: frozenset[str]
    """The special tokens of the model's tokenizer. It is empty if they are not known."""
    reader: ChatFormat
    """The format of the replies."""

    @cached_property
    def habits_with_tools(self) -> Habits:
        return evolve(self.habits, has_tools=True)

    @cached_property
    def marking(self) -> Marking:
        return find_marking(self.habits, self.added_tokens, self.reader)


class Renderer:
    """Renders any number of conversations under the tools and the options of one request."""

    def __init__(
        self,
        known: KnownTemplate,
        tools: list[Json],
        variables: Json,
        sanitize: bool,
        placeholders: bool,
        show_response_format: bool,
    ) -> None:
        self.habits = habits = known.habits_with_tools if tools else known.habits
        self.known, self.reader = known, known.reader
        self.specials = known.marking.specials if sanitize else _NO_SPECIALS
        self._marking, self._placeholders = known.marking if sanitize else None, placeholders
        if variables.get("documents") and "documents" not in habits.template.text:
            raise RequestError("the template reads no documents: put their text in a message")
        data = {name: json_copy(variables[name], name) for name in _DATA_VARIABLES if variables.get(name)}
        self.tools, data = self._marked(Marking.data, [tools, data])
        variables = variables | data
        self._instructions = []
        if (wanted := variables.pop("response_format", None)) and show_response_format:
            variables["response_format"] = wanted = answer_format.in_openais_shape(wanted)
            self._instructions.append(answer_format.sentences(wanted, habits.shown_of_format))
        if not variables.keys().isdisjoint(SWITCHES):
            self._instructions.append(habits.switches.command(variables))
            variables = habits.switches.translated(variables)
        self._variables = variables

    @cached_property
    def settings(self) -> frozenset[tuple[str, object]]:
        """The variables that may switch the template's way of writing: flags, numbers and single words."""
        return frozenset(
            (name, value)
            for name, value in self._variables.items()
            if isinstance(value, int) or (isinstance(value, str) and value.isidentifier())
        )

    def paired(self, plain: list[Json], earlier_ids: Sequence[str] = ()) -> list[Json]:
        """The messages with marks, and each call with an id and its result. That may change those given."""
        return with_results_paired(self._marked(Marking.message, plain), self.habits.ids, earlier_ids)

    def rendering(
        self,
        messages: list[Json],
        tools: list[Json],
        generation: bool,
        continued: str | None = None,
        checked: bool = True,
    ) -> str:
        """What the template writes for `paired` messages and some of `self.tools`, with the marks of data.

        `continued` is the field of the last message in which the text ends. Only a text that is `checked` is
        sure to lack nothing.
        """
        if continued:
            messages = [*messages[:-1], _with_cut_marker(messages[-1], continued)]
        for instruction in self._instructions:
            messages = with_instruction(messages, instruction)
        variables = self._variables | {"add_generation_prompt": generation and not continued}
        arrangements = partial(_arrangements, messages, self.habits, self._placeholders)
        text = _rendered(self.habits, arrangements, tools, variables, checked)
        return _cut_at_marker(text, continued) if continued else text

    def prompt(self, given: object, generation: bool = True, continued: str | None = None) -> Prompt:
        text = self.rendering(self.paired(self.habits.plain(given)), self.tools, generation, continued)
        warn_if_unlisted(self.tools, text)
        return Prompt._of(text, self.specials)

    def tools_called_in(self, messages: list[Json]) -> list[Json]:
        """Those of `self.tools` that the messages call, or else the first."""
        names = dict.fromkeys(
            call["function"]["name"] for it in messages for call in it.get("tool_calls", ())
        )
        return [self._tools_by_name[name] for name in names if name in self._tools_by_name] or self.tools[:1]

    @cached_property
    def _tools_by_name(self) -> dict[str, Json]:
        return by_name(self.tools)

    def _marked(self, mark: Callable[[Marking, Any], Any], values: list[Any]) -> list[Any]:
        try:
            return [mark(self._marking, value) for value in values] if self._marking else values
        except RecursionError:
            raise RequestError("the messages or the tools are nested too deeply") from None


def _arrangements(messages: list[Json], habits: Habits, placeholders: bool) -> Iterator[list[Json]]:
    """Yields the ways to arrange the conversation, in the order in which to try them.

    The first has the steps that the samples showed the template to need. Samples can miss a habit, so then
    come each spare step, all of them, and with `placeholders` the conversation without any media.
    """
    if placeholders and not habits.has_calls:
        messages = calls_as_text(messages)
    placed = with_media_placed(messages, habits.takes, placeholders)
    yield (usual := arranged(placed, habits.steps))
    for more in (*([step] for step in habits.spare_steps), habits.spare_steps):
        if (other := arranged(placed, in_order(habits.steps + more))) != usual:
            yield other
    if placeholders:
        yield arranged(with_media_placed(messages, lambda role, kind: False, True), habits.steps)


def _rendered(
    habits: Habits,
    arrangements: Callable[[], Iterator[list[Json]]],
    tools: list[Json],
    variables: Json,
    checked: bool,
) -> str:
    """What the template writes, with the tools in a form that it can print."""

    def render(tools: list[Json] | None) -> str:
        whole, brief = (partial(habits.render, variables, some) for some in (tools, tools and tools[:1]))
        return _first_whole(arrangements(), whole, brief if checked else None)

    try:
        with budgeted():
            return render_with_tools(tools, render)
    except (TemplateError, RequestError) as error:  # It may quote data.
        raise type(error)(str(error).replace(MARK, "")) from None


def _first_whole(
    arrangements: Iterator[list[Json]], render: RenderMessages, sketch: RenderMessages | None
) -> str:
    """Renders each arrangement until one loses nothing. If none does, raises the error of the first."""
    faults: list[Exception] = []
    for messages in arrangements:
        try:
            prompt = render(messages)
            if not sketch or not (loss := next(losses(messages, prompt, render, sketch), None)):
                return prompt
            faults.append(RequestError(f"the template {loss}"))
        except TemplateError as fault:
            faults.append(fault)
    raise faults[0]


def continued_field(continue_final_message: bool | str) -> str | None:
    """The field of the last message in which this option lets the prompt end."""
    if not continue_final_message:
        return None
    return continue_final_message if isinstance(continue_final_message, str) else "content"


def _with_cut_marker(last: Json, field: str) -> Json:
    match last.get(field):
        case str(text):
            fields = last.keys() & REASONING_KEYS if field in REASONING_KEYS else [field]
            return last | dict.fromkeys(fields, text + _CUT_HERE)
        case [*parts, {"type": "text", "text": text}]:
            return with_parts(last, [*parts, text_part(text + _CUT_HERE)])
    raise RequestError(f"continue_final_message needs a last message whose {field} is a str, or ends in text")


def _cut_at_marker(prompt: str, field: str) -> str:
    if _CUT_HERE not in prompt:
        raise RequestError(
            f"the template leaves out the {field} of the last message, so it cannot be continued"
        )
    return prompt.rpartition(_CUT_HERE)[0]
