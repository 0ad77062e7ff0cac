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
from chat_formats.templates.budget import budgeted
from chat_formats.templates.conversation import render_whole
from chat_formats.templates.derivation import Derivation, derive
from chat_formats.templates.description import describe
from chat_formats.templates.sources import Source, load
from chat_formats.templates.tools import render_with
from chat_formats.tools import Json, json_copy, plain_tool
from peg.errors import missing_extra

_CACHED_TEMPLATES = 256
"""Formats that a process keeps, so that it derives each template once."""

_MARK = "Zqcontinuehere"


@frozen(eq=False, kw_only=True)
class TemplateFormat(ChatFormat):
    """Made by `from_template`."""

    _source: Source = field(repr=False)
    _recognize: bool = field(repr=False)
    _derivation: Derivation = field(repr=False)

    @property
    def warnings(self) -> tuple[str, ...]:
        """What the template does not preserve of a message, and what it needs to be given."""
        return self._derivation.warnings

    @property
    def recognized(self) -> str | None:
        """The named format whose calls the template writes."""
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
            return _cut_at_mark(self.render(_with_mark(messages), tools, False, **variables))
        own = self.for_tools(tools)
        prober = own._derivation.prober
        given = {"documents": None, **own._derivation.tokens, **variables}
        given["add_generation_prompt"] = add_generation_prompt

        def render(tools: list[Json] | None, messages: list[Json]) -> str:
            return prober.template.render(given | {"messages": prober.shape.adapt(messages), "tools": tools})

        text = prober.template.text
        with budgeted():
            return render_with(
                tools or [], lambda tools: render_whole(messages, text, partial(render, tools))
            )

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
        source = self._source
        if tools or source.without_tools is None:
            return self
        return _derived(Source(source.without_tools, source.tokens), self._recognize)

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
def _derived(source: Source, recognize: bool) -> TemplateFormat:
    try:
        from chat_formats.templates.sandbox import Template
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
    return evolve(chat_format, usual_start=chat_format._start(derivation.usual_prompt))


def _with_mark(messages: list[dict[str, Any]]) -> list[dict[str, Any]]:
    *earlier, last = messages
    match last.get("content"):
        case str(text):
            return [*earlier, {**last, "content": text + _MARK}]
        case [*parts, {"text": str(text)} as part]:
            return [*earlier, {**last, "content": [*parts, {**part, "text": text + _MARK}]}]
    raise RequestError("continue_final_message needs a last message whose content is a str, or ends in text")


def _cut_at_mark(prompt: str) -> str:
    if _MARK not in prompt:
        raise RequestError(
            "the template leaves out the content of the last message, so it cannot be continued"
        )
    return prompt.rpartition(_MARK)[0]


def _objects(given: object, name: str) -> list[dict[str, Any]]:
    """A copy in plain JSON values, so that a template can reach no method of the caller's objects."""
    if isinstance(given, str | bytes | dict) or not isinstance(given, Iterable):
        raise RequestError(f"{name} must be a list, not {type(given).__name__}")
    copies: list[Any] = json_copy([*given], name, _plain)
    for place, copy in enumerate(copies):
        if not isinstance(copy, dict):
            raise RequestError(f"{name}[{place}] must be an object, not {copy!r}")
    return copies


def _plain(value: Any) -> Any:
    return value.to_openai() if hasattr(value, "to_openai") else plain_tool(value)
