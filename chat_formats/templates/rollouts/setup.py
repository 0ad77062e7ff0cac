"""What all turns share. `Setup` is enough to write text, and `RowSetup` adds a tokenizer for a row of ids."""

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
        self._verifiers: dict[Start, ChatParser] = {}

    def parser(self, window: Window | None = None) -> ChatParser:
        """The parser for a reply that is sampled after the window's prompt."""
        names = self._options.keys() & {*_PARSER_OPTIONS, "response_format"}
        own = {name: self._options[name] for name in names}
        return self._format.parser(self._tools, prompt=window.prompt if window else None, **own)

    def verifier(self, window: Window) -> ChatParser:
        """The parser that reads a written reply back. Options such as `tool_choice` bind only sampling."""
        if (start := self._format.start_after(window.prompt)) not in self._verifiers:
            self._verifiers[start] = self._format.parser(self._tools or None, start=start)
        return self._verifiers[start]

    def write(self, message: object, messages: object) -> Prompt:
        """Implements `TemplateFormat.write`."""
        plain = self.renderer.habits.plain(messages)
        (reply,) = self.renderer.habits.plain([message], len(plain))
        if (role := reply["role"]) != "assistant":
            raise RequestError(f"only the assistant's message can be written, not one of role {role!r}")
        opening, turns = in_turns(plain)
        conversation = Conversation.of(self.renderer, opening)
        for turn in turns:
            conversation = conversation.then(*turn)
        text = written(reply, conversation, self.verifier(conversation.window))
        return Prompt._of(text, self.renderer.specials, joiner="")


class RowSetup(Setup):
    def __init__(
        self, chat_format: TemplateFormat, tools: Iterable[Any] | None, options: Json, tokenizer: Any
    ) -> None:
        super().__init__(chat_format, tools, options)
        self.codec = codec_of(tokenizer)
        stop = (*self.parser().stop, *self._format.stop, self.codec.tokenizer.eos_token or "")
        self.ends = tuple(ends_of_turn(stop))

    @property
    def vocabulary(self) -> peg.Vocabulary:
        return self._options.get("vocabulary") or self.codec.vocabulary

    def read(self, ids: list[int], parser: ChatParser, truncated: bool, id_seed: object = 0) -> SampledReply:
        return SampledReply(ids, parser, self.vocabulary, self.ends, truncated, id_seed)

    def without_padding(self, ids: list[int]) -> list[int]:
        """The ids without the padding that a batch puts after the end of turn.

        The pad token may be the end of turn itself, and then one is kept. Without an end of turn, none is
        dropped.
        """
        length, pad = len(ids), self.codec.tokenizer.pad_token_id
        while length and ids[length - 1] == pad:
            length -= 1
        shorter = (ids[:end] for end in (length, length + 1) if end < len(ids))
        return next((it for it in shorter if self.codec.tail(it).rstrip().endswith(self.ends)), ids)

    def bridge_after(self, reply: str, window: Window, bridge: str) -> str:
        """The bridge, fitted to a reply that ends in the text `reply`.

        If the reply lacks an end of turn, the template's closer is put first. The model's own end of turn
        will do in place of that closer, unless the closer also opens the next message.
        """
        ending, text = window.ending, reply.rstrip()
        is_closed = text.endswith(ending.closer) or (text.endswith(self.ends) and not ending.opens_next)
        rest = bridge if is_closed else ending.spaced_closer + bridge
        return rest.removeprefix(reply[len(text) :])  # Whitespace that the reply has is not written twice.

    def __reduce__(self) -> tuple[Any, ...]:
        return RowSetup, (self._format, self._tools, self._options, self.codec.tokenizer)
