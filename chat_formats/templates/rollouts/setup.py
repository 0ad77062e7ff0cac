"""What is the same in every turn: a `Setup` for texts, and a `RowSetup`, with a tokenizer, for ids."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import peg
from chat_formats.errors import RequestError
from chat_formats.parser import ChatParser
from chat_formats.prompt import Prompt
from chat_formats.reading.stream import ends_of_turn
from chat_formats.request import Start
from chat_formats.templates.render.messages import objects
from chat_formats.templates.rollouts.conversation import Conversation, in_turns
from chat_formats.templates.rollouts.sampled import SampledReply
from chat_formats.templates.rollouts.tokens import codec_of
from chat_formats.templates.rollouts.window import Window
from chat_formats.templates.rollouts.writing import written
from chat_formats.tools import Json

if TYPE_CHECKING:
    from chat_formats.templates.format import TemplateFormat

_PARSER_OPTIONS = (
    "tool_choice", "parallel_tool_calls", "vocabulary", "reasoning_budget", "budget_message", "mend",
)  # fmt: skip


class Setup:
    """A format with its tools, and with the options of `prepare`."""

    def __init__(self, chat_format: TemplateFormat, tools: Iterable[Any] | None, options: Json) -> None:
        self._tools = None if tools is None else objects(tools, "tools")
        self._format, self._options = chat_format._for_tools(self._tools), options
        variables = {name: value for name, value in options.items() if name not in _PARSER_OPTIONS}
        if isinstance(variables.get("response_format"), peg.Parser | peg.Arena | peg.Grammar):
            del variables["response_format"]
        self.renderer = self._format._renderer(self._tools, **variables)
        self._judges: dict[Start, ChatParser] = {}

    def parser(self, window: Window | None = None) -> ChatParser:
        """The one for a sampled reply to the window's prompt."""
        own = {
            name: self._options[name] for name in self._options.keys() & {*_PARSER_OPTIONS, "response_format"}
        }
        return self._format.parser(self._tools, prompt=window.prompt if window else None, **own)

    def judge(self, window: Window) -> ChatParser:
        """The one for a written reply, which the options of sampling do not bind."""
        if (start := self._format.start_after(window.prompt)) not in self._judges:
            self._judges[start] = self._format.parser(self._tools or None, start=start)
        return self._judges[start]

    def write(self, message: object, messages: object) -> Prompt:
        """Gives what `TemplateFormat.write` does."""
        plain = self.renderer.habits.plain(messages)
        (reply,) = self.renderer.habits.plain([message], len(plain))
        if (role := reply["role"]) != "assistant":
            raise RequestError(f"only the assistant's message can be written, not one of role {role!r}")
        opening, turns = in_turns(plain)
        conversation = Conversation.of(self.renderer, opening)
        for turn in turns:
            conversation = conversation.then(*turn)
        text = written(reply, conversation, self.judge(conversation.window))
        return Prompt._of(text, self.renderer.specials, joiner="")


class RowSetup(Setup):
    def __init__(
        self, chat_format: TemplateFormat, tools: Iterable[Any] | None, options: Json, tokenizer: Any
    ) -> None:
        super().__init__(chat_format, tools, options)
        self.codec = codec_of(tokenizer)
        self._ends = (
            *ends_of_turn((*self.parser().stop, *self._format.stop, self.codec.tokenizer.eos_token or "")),
        )

    @property
    def vocabulary(self) -> peg.Vocabulary:
        return self._options.get("vocabulary") or self.codec.vocabulary

    def read(self, ids: list[int], parser: ChatParser, truncated: bool, id_seed: object = 0) -> SampledReply:
        return SampledReply(ids, parser, self.vocabulary, self._ends, truncated, id_seed)

    def without_padding(self, ids: list[int]) -> list[int]:
        """A batch pads each reply after its end of turn, and may do so with that very token."""
        length, pad = len(ids), self.codec.tokenizer.pad_token_id
        while length and ids[length - 1] == pad:
            length -= 1
        shorter = (ids[:end] for end in (length, length + 1) if end < len(ids))
        return next((it for it in shorter if self.codec.tail(it).rstrip().endswith(self._ends)), ids)

    def joined(self, reply: str, window: Window, bridge: str) -> str:
        """The bridge as it follows a reply that ends in this text.

        The model's own end of turn serves for the template's closer. A reply without one gets that.
        """
        ending, text = window.ending, reply.rstrip()
        is_closed = text.endswith(ending.closer) or (text.endswith(self._ends) and not ending.opens_next)
        rest = bridge if is_closed else ending.spaced_closer + bridge
        return rest.removeprefix(reply[len(text) :])

    def __reduce__(self) -> tuple[Any, ...]:
        return RowSetup, (self._format, self._tools, self._options, self.codec.tokenizer)
