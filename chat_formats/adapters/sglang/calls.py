"""The detector behind `--tool-call-parser peg`."""

from __future__ import annotations

from contextlib import suppress
from contextvars import ContextVar
from functools import lru_cache
from typing import Any

from sglang.srt.function_call.base_format_detector import BaseFormatDetector
from sglang.srt.function_call.core_types import StreamingParseResult, ToolCallItem
from xgrammar.structural_tag import AnyTextFormat, StructuralTag

import peg
from chat_formats import ChatFormat, ChatParser, Delta, Message
from chat_formats.adapters.broken_calls import content_of
from chat_formats.adapters.relays import ReplyRelay
from chat_formats.adapters.serving import mends, served_format
from chat_formats.adapters.sglang.plan import Plan, PlannedTools
from chat_formats.adapters.sglang.reasoning import likely_start
from chat_formats.adapters.sglang.signatures import with_signature

defers_grammar = ContextVar("defers_grammar", default=False)
"""Set while the server renders a request. The grammar depends on the prompt, so a hook makes it later."""

_DEFERRED = StructuralTag(format=AnyTextFormat())
"""A dummy that takes that grammar's place until then, and tells the hook that the request needs one."""


@lru_cache(maxsize=8)
def _announcements(chat_format: ChatFormat) -> list[str]:
    return [text for calls in chat_format.outline.calls for text in calls.announcements]


@with_signature
class PegToolDetector(BaseFormatDetector):  # type: ignore[misc]
    """Parses the content and the calls that follow reasoning, and gives the server their grammar."""

    def __init__(self, tokenizer: Any = None) -> None:
        super().__init__()
        self._format = served_format(tokenizer)
        self._relay: ReplyRelay | None = None
        self.incomplete_tool_call_indices: set[int] = set()
        """The calls of which only a part was sent. With any, SGLang does not finish with `tool_calls`."""

    def has_tool_call(self, text: str) -> bool:
        """Whether SGLang should call `detect_and_parse`.

        In doubt the answer is yes, since the tools are not known here, and only that method removes markers.
        """
        if text.rstrip().endswith(("}", "]", "`", ">")):
            is_announced = any(map(text.__contains__, _announcements(self._format)))
            if is_announced or ("{" in text and mends()):
                return True
        return self._parser(None).parse(text) != Message(content=text)

    def detect_and_parse(self, text: str, tools: list[Any]) -> Any:
        message = self._parser(tools).parse(text)
        calls = [
            ToolCallItem(tool_index=index, name=call.name, parameters=call.arguments)
            for index, call in enumerate(message.tool_calls)
        ]
        return StreamingParseResult(normal_text=message.reasoning + content_of(message, text), calls=calls)

    def parse_streaming_segments(self, new_text: str, tools: list[Any]) -> list[Any]:
        if not new_text:  # SGLang calls this for each token of reasoning too, without text.
            return []
        self._relay = self._relay or ReplyRelay(self._parser(tools))
        return self._segments(deltas) if (deltas := self._relay.feed(new_text)) else []

    def finish_streaming_segments(self, tools: list[Any]) -> list[Any]:
        return self._segments(self._relay.finish() if self._relay else [])

    def parse_streaming_increment(self, new_text: str, tools: list[Any]) -> Any:
        return _joined(self.parse_streaming_segments(new_text, tools))

    def finish(self, tools: list[Any]) -> Any:
        return _joined(self.finish_streaming_segments(tools))

    def structure_info(self) -> Any:
        raise NotImplementedError(
            "the grammar comes as a whole structural tag, which needs the xgrammar backend"
        )

    def get_structural_tag(
        self,
        tools: list[Any] | None = None,
        tool_choice: Any = "auto",
        thinking_mode: bool = False,
        parallel_tool_calls: bool = True,
    ) -> Any:
        """The grammar for a request. With `thinking_mode`, it also covers reasoning that the prompt opens."""
        if defers_grammar.get():
            return _DEFERRED
        plan = Plan(likely_start(self._format, thinking_mode), tool_choice, parallel_tool_calls)
        return plan.structural_tag(self._format, tools or [], covers_reasoning=thinking_mode)

    def get_auto_tool_call_structural_tag(
        self, tools: list[Any] | None = None, thinking_mode: bool = False, parallel_tool_calls: bool = True
    ) -> Any:
        """A request with `tool_choice="auto"` gets a grammar only if it must be held to a single call."""
        if parallel_tool_calls or not tools:
            return None
        return self.get_structural_tag(tools, "auto", thinking_mode, parallel_tool_calls)

    def _parser(self, tools: list[Any] | None) -> ChatParser:
        """The answer's parser. SGLang has no field for reasoning that comes later, so that becomes text."""
        plan = tools.plan if isinstance(tools, PlannedTools) else Plan()
        with suppress(peg.Error):  # It is too late to refuse faulty tools, so calls are read without them.
            return plan.answer_parser(self._format, tools)
        return plan.answer_parser(self._format, None)

    def _segments(self, deltas: list[Delta]) -> list[Any]:
        """One result for each run of deltas that belong to no call, and one for each delta of a call."""
        segments: list[Any] = []
        for delta in deltas:
            if (index := delta.index) is not None:
                call = ToolCallItem(tool_index=index, name=delta.name, parameters=delta.arguments)
                segments.append(StreamingParseResult(calls=[call]))
                self.incomplete_tool_call_indices.add(index)
                if delta.finished_call:
                    self.incomplete_tool_call_indices.remove(index)
            elif segments and not segments[-1].calls:
                segments[-1].normal_text += delta.content or delta.reasoning
            else:  # Without `calls`, pydantic would make a deep copy of its default.
                segments.append(StreamingParseResult(normal_text=delta.content or delta.reasoning, calls=[]))
        return segments


def _joined(segments: list[Any]) -> Any:
    text = "".join(each.normal_text for each in segments)
    calls = [call for each in segments for call in each.calls]
    return StreamingParseResult(normal_text=text, calls=calls)
