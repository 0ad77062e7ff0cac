"""`Setup`, which holds what is the same in every turn of a rollout."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import peg
from chat_formats.errors import RequestError
from chat_formats.parser import ChatParser
from chat_formats.prompt import Prompt
from chat_formats.request import Start
from chat_formats.templates.render.messages import objects
from chat_formats.templates.rollouts.conversation import Conversation, in_turns
from chat_formats.templates.rollouts.window import Window
from chat_formats.templates.rollouts.writing import written
from chat_formats.tools import Json

if TYPE_CHECKING:
    from chat_formats.templates.format import TemplateFormat

_PARSER_OPTIONS = (
    "tool_choice",
    "parallel_tool_calls",
    "vocabulary",
    "reasoning_budget",
    "budget_message",
    "mend",
)


class Setup:
    """A format with its tools, and with the options of `prepare`."""

    def __init__(self, chat_format: TemplateFormat, tools: Iterable[Any] | None, options: Json) -> None:
        self._tools = None if tools is None else objects(tools, "tools")
        self._format, self._options = chat_format._for_tools(self._tools), options
        self._for_parser = {
            name: options[name] for name in (*_PARSER_OPTIONS, "response_format") if name in options
        }
        variables = {name: value for name, value in options.items() if name not in _PARSER_OPTIONS}
        if isinstance(variables.get("response_format"), peg.Parser | peg.Arena | peg.Grammar):
            del variables["response_format"]
        self.renderer = self._format._renderer(self._tools, **variables)
        self.vocabulary: peg.Vocabulary | None = options.get("vocabulary")
        self.stop = (
            self._format.parser(self._tools, start=Start.REPLY, **self._for_parser).stop + self._format.stop
        )
        self._judges: dict[Start, ChatParser] = {}

    def parser(self, window: Window) -> ChatParser:
        """The one for the reply to the window's prompt."""
        return self._format.parser(self._tools, prompt=window.prompt, **self._for_parser)

    def judge(self, window: Window) -> ChatParser:
        """The parser that reads a written reply. The options that bind a sampled one do not bind that."""
        if (start := self._format.start_after(window.prompt)) not in self._judges:
            self._judges[start] = self._format.parser(self._tools or None, start=start)
        return self._judges[start]

    def written(self, message: Json, conversation: Conversation) -> str:
        """The text, with marks, of a plain message as the next reply."""
        return written(
            conversation.with_call_ids(message), conversation.window, self.judge(conversation.window)
        )

    def write(self, message: object, messages: object) -> Prompt:
        """Gives what `TemplateFormat.write` does."""
        plain = self.renderer.habits.plain(messages)
        (reply,) = self.renderer.habits.plain([message], len(plain))
        if reply["role"] != "assistant":
            raise RequestError(
                f"only the assistant's message can be written, not one of role {reply['role']!r}"
            )
        opening, turns = in_turns(plain)
        conversation = Conversation.of(self.renderer, opening)
        for turn in turns:
            conversation = conversation.then(*turn)
        return Prompt._of(self.written(reply, conversation), self.renderer.specials, joiner="")

    def __reduce__(self) -> tuple[Any, ...]:
        return Setup, (self._format, self._tools, self._options)
