"""A format that comes from a template, and so can also write prompts."""

from __future__ import annotations

from collections.abc import Iterable
from functools import lru_cache, partial
from typing import Any

from attrs import evolve, field, frozen

import peg
from chat_formats.errors import RequestError
from chat_formats.format import ChatFormat
from chat_formats.parser import ChatParser
from chat_formats.templates.derive.derivation import Derivation, derive
from chat_formats.templates.derive.summary import describe
from chat_formats.templates.render.conversation import render_conversation
from chat_formats.templates.render.tools import render_with_tools
from chat_formats.templates.sandbox.budget import budgeted
from chat_formats.templates.sources import TemplateSource, load
from chat_formats.tools import Json, json_copy, plain_tool
from peg.errors import missing_extra

_CACHED_TEMPLATES = 256
"""How many derived formats a process keeps."""

_CUT_HERE = "Zqcontinuehere"
"""To continue the last message, this word is added to its content, and the prompt is cut off there."""


@frozen(eq=False, kw_only=True)
class TemplateFormat(ChatFormat):
    """A format that `from_template` made. Besides parsers, it gives prompts."""

    _source: TemplateSource = field(repr=False)
    _recognize: bool = field(repr=False)
    _derivation: Derivation = field(repr=False)

    @property
    def warnings(self) -> tuple[str, ...]:
        """What the template does not preserve of a message, and what it needs to be given."""
        return self._derivation.warnings

    @property
    def recognized(self) -> str | None:
        """The name of the built-in format whose calls the template writes, if there is one."""
        return self._derivation.recognized

    def describe(self) -> str:
        """The markers, the syntax of calls and a sample, for a person to read."""
        return describe(self._derivation)

    def render(
        self,
        messages: Iterable[Any],
        tools: Iterable[Any] | None = None,
        add_generation_prompt: bool = True,
        *,
        continue_final_message: bool = False,
        **variables: Any,
    ) -> str:
        """The prompt for messages in OpenAI's shape, and tools in any. `variables` go to the template.

        With `continue_final_message`, it ends inside the content of the last message.
        """
        messages, tools = _objects(messages, "messages"), None if tools is None else _objects(tools, "tools")
        if not messages:
            raise RequestError("messages is empty")
        if continue_final_message:
            return _cut_at_marker(self.render(_with_cut_marker(messages), tools, False, **variables))
        derivation = self.for_tools(tools)._derivation
        template, shape = derivation.prober.template, derivation.prober.shape
        given = {"documents": None, **derivation.tokens, **variables}
        given["add_generation_prompt"] = add_generation_prompt

        def render_once(tools: list[Json] | None, messages: list[Json]) -> str:
            return template.render(given | {"messages": shape.adapt(messages), "tools": tools})

        def render_messages(tools: list[Json] | None) -> str:
            return render_conversation(messages, template.text, partial(render_once, tools))

        with budgeted():
            return render_with_tools(tools or [], render_messages)

    def prepare(
        self,
        messages: Iterable[Any],
        tools: Iterable[Any] | None = None,
        tool_choice: Any = "auto",
        parallel_tool_calls: bool | None = True,
        response_format: Any = None,
        vocabulary: peg.Vocabulary | None = None,
        reasoning_budget: int | None = None,
        budget_message: str | None = None,
        *,
        mend: bool = False,
        **variables: Any,
    ) -> tuple[str, ChatParser]:
        """The prompt, and the parser for the reply to it."""
        tools = None if tools is None else _objects(tools, "tools")
        prompt = self.render(messages, tools, **variables)
        options = (tools, tool_choice, parallel_tool_calls, response_format, prompt, vocabulary)
        return prompt, self.for_tools(tools).parser(*options, reasoning_budget, budget_message, mend=mend)

    def for_tools(self, tools: object) -> TemplateFormat:
        # A model may have a separate template, and so a separate format, for requests without tools.
        source = self._source
        if tools or source.without_tools is None:
            return self
        return _derived(TemplateSource(source.without_tools, source.tokens), self._recognize)

    def __reduce__(self) -> tuple[Any, ...]:
        return _derived, (self._source, self._recognize)


def from_template(
    source: object,
    *,
    name: str | None = None,
    bos_token: str | None = None,
    eos_token: str | None = None,
    recognize: bool = True,
) -> TemplateFormat:
    """The format of a chat template. Equal templates share one.

    `source` is the template's text, a tokenizer, or the `pathlib.Path` of a Jinja file, a
    `tokenizer_config.json`, a GGUF file or a model's folder. `name` picks one of several named templates.
    With `recognize`, a template that writes the calls of a named format gets that format's quirks.
    """
    return _derived(load(source, name, {"bos_token": bos_token, "eos_token": eos_token}), bool(recognize))


@lru_cache(maxsize=_CACHED_TEMPLATES)
def _derived(source: TemplateSource, recognize: bool) -> TemplateFormat:
    try:
        from chat_formats.templates.sandbox.environment import Template
    except ImportError as error:
        raise missing_extra("templates", "reading a chat template") from error
    template = Template(source.text)
    with budgeted():
        derivation = derive(template, dict(source.tokens), recognize)
    chat_format = TemplateFormat(
        derivation.recognized or "template",
        derivation.syntax,
        derivation.stop,
        derivation.headers,
        source=source,
        recognize=recognize,
        derivation=derivation,
    )
    return evolve(chat_format, usual_start=chat_format.start_after(derivation.usual_prompt))


def _with_cut_marker(messages: list[dict[str, Any]]) -> list[dict[str, Any]]:
    *earlier, last = messages
    match last.get("content"):
        case str(text):
            return [*earlier, {**last, "content": text + _CUT_HERE}]
        case [*parts, {"text": str(text)} as part]:
            return [*earlier, {**last, "content": [*parts, {**part, "text": text + _CUT_HERE}]}]
    raise RequestError("continue_final_message needs a last message whose content is a str, or ends in text")


def _cut_at_marker(prompt: str) -> str:
    if _CUT_HERE not in prompt:
        raise RequestError(
            "the template leaves out the content of the last message, so it cannot be continued"
        )
    return prompt.rpartition(_CUT_HERE)[0]


def _objects(given: object, name: str) -> list[dict[str, Any]]:
    """Copies messages or tools as plain JSON, so that a template can reach none of their methods."""
    if isinstance(given, str | bytes | dict) or not isinstance(given, Iterable):
        raise RequestError(f"{name} must be a list, not {type(given).__name__}")
    copies: list[Any] = json_copy([*given], name, _plain)
    for place, copy in enumerate(copies):
        if not isinstance(copy, dict):
            raise RequestError(f"{name}[{place}] must be an object, not {copy!r}")
    return copies


def _plain(value: Any) -> Any:
    return value.to_openai() if hasattr(value, "to_openai") else plain_tool(value)
