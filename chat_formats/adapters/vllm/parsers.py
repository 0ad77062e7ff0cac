"""The reasoning parser and the tool parser that vLLM calls."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from contextvars import ContextVar
from typing import Any

from vllm.entrypoints.generate.base.protocol import (
    DeltaMessage,
    ExtractedToolCallInformation,
    FunctionCall,
    ToolCall,
)
from vllm.reasoning import ReasoningParser
from vllm.tool_parsers import ToolParser
from vllm.tool_parsers.tool_strict_level import ToolStrictLevel

from chat_formats import Start
from chat_formats.adapters.broken_calls import content_of, reasoning_of
from chat_formats.adapters.relays import ReasoningRelay, split_reasoning
from chat_formats.adapters.serving import end_of_prompt, reasoning_markers, text_of
from chat_formats.adapters.vllm.reader import Calls, ReplyReader

_LONGEST_CLOSER = 16
"""The most tokens that the closer of reasoning may take, in a tokenizer that has no single token for it."""

_unpaired: ContextVar[ReplyReader | None] = ContextVar("unpaired", default=None)
"""The reader of the latest reasoning parser. vLLM makes the tool parser that shares it right afterwards."""


class PegReasoningParser(ReasoningParser):  # type: ignore[misc]
    """Gives vLLM the reasoning of a reply, and also its content if there is no tool parser.

    Beside a tool parser that is not ours, it behaves like vLLM's own reasoning parsers: it hands on the text
    after reasoning, and lets the engine start that tool parser's grammar there.
    """

    engine_based_streaming = True

    def __init__(self, tokenizer: Any, *args: Any, **kwargs: Any) -> None:
        super().__init__(tokenizer, *args, **kwargs)
        self._reader = ReplyReader(tokenizer, None)
        self._streamed_ids: list[int] = []
        _unpaired.set(self._reader)

    @property
    def opens_reasoning_in_content(self) -> bool:
        """Makes vLLM pass us the whole stream, and records that there is no tool parser.

        vLLM reads this only if it has none, and that is our only way to find out: it tells a reasoning parser
        nothing about the tool parser, and in a stream not even the request.
        """
        self._reader.calls = Calls.NOBODYS
        return True

    @property
    def reasoning_start_str(self) -> str | None:
        return reasoning_markers(self._reader.format)[0][0] or None

    @property
    def reasoning_end_str(self) -> str | None:
        return reasoning_markers(self._reader.format)[0][1] or None

    def count_reasoning_tokens(self, token_ids: Sequence[int]) -> int:
        return self._reader.count_reasoning(token_ids)

    def set_prompt_token_ids(self, prompt_token_ids: Sequence[int]) -> None:
        self._reader.prompt = prompt_token_ids

    def adjust_request(self, request: Any) -> Any:
        if self._reader.calls is not Calls.ANOTHERS:
            # Otherwise the engine would consult its own reasoning parser for a request of the Responses API.
            request._grammar_from_parser = True
        return request if self._reader.calls is Calls.OURS else self._reader.adjust(request)

    def extract_reasoning(self, model_output: str, request: Any) -> tuple[str | None, str | None]:
        reader = self._reader
        message = reader.message(model_output, request)
        if reader.calls is Calls.ANOTHERS:
            thought, rest = split_reasoning(message, model_output, reader.format)
            return thought or None, rest
        rest = model_output if reader.calls is Calls.OURS else content_of(message, model_output)
        return reasoning_of(message, model_output) or None, rest

    def extract_reasoning_streaming(
        self,
        previous_text: str,
        current_text: str,
        delta_text: str,
        previous_token_ids: Sequence[int],
        current_token_ids: Sequence[int],
        delta_token_ids: Sequence[int],
    ) -> DeltaMessage | None:
        self._streamed_ids += delta_token_ids
        return self._reader.feed(delta_text, delta_token_ids, None)

    def finish_streaming(self) -> DeltaMessage | None:
        return self._reader.finish()

    # Where reasoning ends, for another tool parser and for the engine

    def is_reasoning_end(self, input_ids: Sequence[int]) -> bool:
        """Whether a grammar or a tool parser may take over right after this prompt.

        If the model has yet to choose whether it thinks, the answer depends on who asks. A grammar must not
        wait for a closer that may never come, but a stream can. Only a stream has given us the prompt before.
        """
        reader = self._reader
        if reader.calls is not Calls.ANOTHERS:
            return True
        start = reader.format.start_after(end_of_prompt(reader.format, self.model_tokenizer, input_ids))
        return reader.prompt is None if start is Start.REPLY else not start.in_reasoning

    def is_reasoning_end_streaming(self, input_ids: Sequence[int], delta_ids: Iterable[int]) -> bool:
        """Whether the new tokens, with which `input_ids` end, complete a closer."""
        new = len([*delta_ids])
        ids = [*input_ids[-new - _LONGEST_CLOSER :]]
        before, after = (text_of(self.model_tokenizer, some) for some in (ids[: len(ids) - new], ids))
        closers = (closer for _, closer in reasoning_markers(self._reader.format) if closer)
        return any(after.count(closer) > before.count(closer) for closer in closers)

    def has_engine_confirmed_reasoning_end(self) -> bool:
        return isinstance(relay := self._reader.relay, ReasoningRelay) and relay.rest_start is not None

    def extract_content_ids(self, input_ids: list[int]) -> list[int]:
        """The tokens of the text that is handed on, some of which was held back in earlier steps."""
        if not isinstance(relay := self._reader.relay, ReasoningRelay):
            return input_ids
        rest = text_of(self.model_tokenizer, self._streamed_ids)[relay.rest_start :]
        return [*self.model_tokenizer.encode(rest, add_special_tokens=False)]


class PegToolParser(ToolParser):  # type: ignore[misc]
    """Gives vLLM the content and the calls of a reply.

    Beside another reasoning parser, or none, it reads and constrains only what comes after reasoning.
    """

    engine_based_streaming = True
    supports_required_and_named = False  # Otherwise vLLM would read a forced call as bare JSON.
    structural_tag_model = "peg"  # With any name here, vLLM calls `get_structural_tag`.

    def __init__(self, tokenizer: Any, tools: Any = None) -> None:
        super().__init__(tokenizer, tools)
        self._reader = _unpaired.get() or ReplyReader(tokenizer, Start.ANSWER)
        self._reader.calls = Calls.OURS
        _unpaired.set(None)

    def get_structural_tag(
        self, request: Any, *, reasoning: bool = False, strict_level: ToolStrictLevel = ToolStrictLevel.AUTO
    ) -> None:
        """Records `--tool-strict-level`, which vLLM tells only here. `adjust_request` adds the grammar."""
        self._reader.is_strict = strict_level > ToolStrictLevel.AUTO

    def adjust_request(self, request: Any) -> Any:
        return self._reader.adjust(request)

    def extract_tool_calls(self, model_output: str, request: Any) -> ExtractedToolCallInformation:
        message = self._reader.message(model_output, request)
        calls = [
            ToolCall(id=call.id, function=FunctionCall(name=call.name, arguments=call.arguments))
            for call in message.tool_calls
        ]
        content = content_of(message, model_output) or None
        return ExtractedToolCallInformation(tools_called=bool(calls), tool_calls=calls, content=content)

    def extract_tool_calls_streaming(
        self,
        previous_text: str,
        current_text: str,
        delta_text: str,
        previous_token_ids: Sequence[int],
        current_token_ids: Sequence[int],
        delta_token_ids: Sequence[int],
        request: Any,
    ) -> DeltaMessage | None:
        return self._reader.feed(delta_text, delta_token_ids, request)

    def finish_streaming(self) -> DeltaMessage | None:
        return self._reader.finish()
