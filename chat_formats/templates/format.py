"""A format that comes from a template, and so can also write prompts."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any

from attrs import evolve, field, frozen

import peg
from chat_formats.errors import RequestError
from chat_formats.format import ChatFormat
from chat_formats.parser import ChatParser
from chat_formats.prompt import Prompt
from chat_formats.registry import get
from chat_formats.templates.derive.derivation import Derivation, derive
from chat_formats.templates.derive.summary import describe
from chat_formats.templates.errors import TemplateError
from chat_formats.templates.render.habits import Habits
from chat_formats.templates.render.messages import objects
from chat_formats.templates.render.renderer import KnownTemplate, Renderer, continued_field
from chat_formats.templates.rollouts.appending import appended
from chat_formats.templates.rollouts.rollout import Rollout
from chat_formats.templates.rollouts.setup import RowSetup, Setup
from chat_formats.templates.rollouts.stretches import ReplyStretch
from chat_formats.templates.sandbox.budget import budgeted
from chat_formats.templates.sources import TemplateSource, load
from peg.base.collector import collector_paused
from peg.errors import missing_extra

_CACHED_TEMPLATES = 256
"""How many derived formats a process keeps."""

_NOT_SERVED = {
    **dict.fromkeys(
        (
            "tokenize",
            "return_tensors",
            "return_dict",
            "padding",
            "truncation",
            "max_length",
            "tokenizer_kwargs",
        ),
        "the prompt's tokens(tokenizer) gives its ids",
    ),
    "return_assistant_tokens_mask": "rollout gives the ids with their mask",
    "chat_template": "give the template to from_template",
    "conversation": "give the messages first",
}
"""The keywords of transformers' `apply_chat_template` that would else pass for variables, with what to do."""


@frozen(eq=False, kw_only=True)
class TemplateFormat(ChatFormat):
    """A format that `from_template` made. Besides parsers, it gives prompts."""

    _source: TemplateSource = field(repr=False)
    _recognize: bool = field(repr=False)
    _paired: ChatFormat | None = field(repr=False)
    _derivation: Derivation = field(repr=False)
    _known: KnownTemplate = field(repr=False)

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
        return describe(self._derivation, self.name if self._paired else None)

    def render(
        self,
        messages: Iterable[Any],
        tools: Iterable[Any] | None = None,
        add_generation_prompt: bool = True,
        *,
        continue_final_message: bool | str = False,
        sanitize_control_tokens: bool | None = True,
        placeholders: bool = False,
        show_response_format: bool = True,
        **variables: Any,
    ) -> Prompt:
        """The prompt for messages in OpenAI's shape, and tools in any. `variables` go to the template.

        With `continue_final_message`, it ends inside the last message's content, or the field of that name.
        With `placeholders`, a short text stands for what the template cannot carry, which is else an error.
        """
        renderer = self._renderer(
            tools, sanitize_control_tokens, placeholders, show_response_format, **variables
        )
        return renderer.prompt(messages, add_generation_prompt, continued_field(continue_final_message))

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
    ) -> tuple[Prompt, ChatParser]:
        """The prompt, and the parser for the reply to it. Further keywords are those of `render`."""
        tools = [*tools] if isinstance(tools, Iterator) else tools
        if not isinstance(response_format, peg.Parser | peg.Arena | peg.Grammar):
            variables["response_format"] = response_format
        prompt = self.render(messages, tools, **variables)
        options = (tools, tool_choice, parallel_tool_calls, response_format, prompt, vocabulary)
        return prompt, self._for_tools(tools).parser(*options, reasoning_budget, budget_message, mend=mend)

    def write(
        self, message: Any, messages: Iterable[Any], tools: Iterable[Any] | None = None, **options: Any
    ) -> Prompt:
        """The assistant's message as the model would write it after these messages, with its end of turn.

        It reads back as that message, or else this raises. The options are those of `prepare`. The text is
        exact, so tokenize it with its `tokens`, for what data spells to stay text.
        """
        if options.pop("continue_final_message", False) or not options.pop("add_generation_prompt", True):
            raise RequestError("write gives a whole turn, which follows the generation prompt")
        return Setup(self, tools, options).write(message, messages)

    def rollout(
        self,
        messages: Iterable[Any],
        tools: Iterable[Any] | None = None,
        *,
        tokenizer: Any,
        add_generation_prompt: bool = True,
        continue_final_message: bool | str = False,
        **options: Any,
    ) -> Rollout:
        """A row of ids for these messages, in a transformers tokenizer. The options are those of `prepare`.

        The assistant's messages are written by `write`, and masked as the model's.
        """
        setup = RowSetup(self, tools, options, tokenizer)
        stretches, conversation = appended(
            setup, None, None, messages, continued_field(continue_final_message)
        )
        if not (add_generation_prompt or continue_final_message or isinstance(stretches[-1], ReplyStretch)):
            raise RequestError("without a generation prompt, a rollout must end in the assistant's message")
        return Rollout(setup, stretches, conversation)

    def _renderer(
        self,
        tools: Iterable[Any] | None,
        /,
        sanitize_control_tokens: bool | None = True,
        placeholders: bool = False,
        show_response_format: bool = True,
        **variables: Any,
    ) -> Renderer:
        for name in sorted(variables.keys() & _NOT_SERVED):
            if variables[name]:
                raise RequestError(
                    f"{name} is a keyword of transformers that is not served: {_NOT_SERVED[name]}"
                )
        tools = [] if tools is None else objects(tools, "tools")
        own = self._for_tools(tools)
        variables = {"documents": None, **own._derivation.tokens, **variables}
        sanitize = sanitize_control_tokens is not False
        return Renderer(own._known, tools, variables, sanitize, placeholders, show_response_format)

    def _has_variable(self, variable: str) -> bool:
        """Whether the template itself has this variable, and not only one that it is translated to."""
        return variable in self._source.text

    def _for_tools(self, tools: object) -> TemplateFormat:
        """A model may have a separate template, and so a separate format, for requests without tools."""
        source = self._source
        if tools or source.without_tools is None:
            return self
        return _derived(
            evolve(source, text=source.without_tools, without_tools=None), self._recognize, self._paired
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return _derived, (self._source, self._recognize, self._paired)


def from_template(
    source: object,
    *,
    format: ChatFormat | str | None = None,
    name: str | None = None,
    bos_token: str | None = None,
    eos_token: str | None = None,
    recognize: bool = True,
) -> TemplateFormat:
    """The format of a chat template. Equal templates share one.

    `source` is the template's text, a tokenizer, or the `pathlib.Path` of a Jinja file, a
    `tokenizer_config.json`, a GGUF file or a model's folder. `name` picks one of several named templates.
    With `recognize`, a template that writes the calls of a named format gets that format's quirks.
    With `format`, replies are read in that format, or the one of that name, and the template writes prompts.
    """
    if not isinstance(paired := get(format) if isinstance(format, str) else format, ChatFormat | None):
        raise TemplateError(f"format must be a ChatFormat or the name of one, not {type(format).__name__}")
    loaded = load(source, name, {"bos_token": bos_token, "eos_token": eos_token})
    return _derived(loaded, bool(recognize) and not paired, paired)


@lru_cache(maxsize=_CACHED_TEMPLATES)
@collector_paused()
def _derived(source: TemplateSource, recognize: bool, paired: ChatFormat | None) -> TemplateFormat:
    try:
        from chat_formats.templates.sandbox.environment import Template
    except ImportError as error:
        raise missing_extra("templates", "reading a chat template") from error
    template = Template(source.text)
    with budgeted():
        derivation = derive(template, dict(source.tokens), recognize, paired)
    stop, headers = derivation.stop, derivation.headers
    name = paired.name if paired else derivation.recognized or "template"
    reader = ChatFormat(name, paired.definition if paired else derivation.syntax, stop, headers)
    habits = Habits(template, derivation.prober.shape, dict(derivation.variables), derivation.id_style)
    return TemplateFormat(
        name=name,
        syntax=reader.definition,
        stop=stop,
        turn_headers=headers,
        usual_start=reader.start_after(derivation.usual_prompt),
        source=source,
        recognize=recognize,
        paired=paired,
        derivation=derivation,
        known=KnownTemplate(habits, source.added_tokens, reader),
    )
