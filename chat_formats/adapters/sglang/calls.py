"""The detector behind `--tool-call-parser peg`."""

from __future__ import annotations

from contextlib import suppress
from functools import lru_cache
from typing import Any

from sglang.srt.function_call.base_format_detector import BaseFormatDetector
from sglang.srt.function_call.core_types import StreamingParseResult, ToolCallItem
from xgrammar import StructuralTag

import peg
from chat_formats import ChatFormat, ChatParser, Delta, Message, Start
from chat_formats.adapters.broken_calls import content_of
from chat_formats.adapters.relays import ReplyRelay
from chat_formats.adapters.serving import mends, served_format
from chat_formats.adapters.sglang.reasoning import thinking_switch
from chat_formats.adapters.sglang.signatures import with_signature
from chat_formats.adapters.xgrammar import to_structural_tag
from chat_formats.toolbox import BorrowedTools


def usable_tools(tools: list[Any]) -> BorrowedTools | list[Any]:
    """A request's tools for `ChatFormat.parser`. SGLang lets a tool come twice, and it then counts once."""
    return BorrowedTools.of(tools) or [*{tool.model_dump_json(): tool for tool in tools}.values()]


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

        In doubt it should, since the tools are not known yet, and since only that method drops markers.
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
        if not new_text:  # As at each step of reasoning.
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
        """The grammar for a request. It covers reasoning that the prompt opens only with `thinking_mode`.

        Reasoning that the model opens itself is always allowed.
        """
        start = self._format.usual_start
        if start.in_reasoning and not thinking_mode:
            start = Start.ANSWER
        elif thinking_mode and thinking_switch(self._format):
            start = Start.REASONING
        choice = tool_choice if isinstance(tool_choice, str) else {"name": tool_choice.function.name}
        usable = usable_tools(tools or [])
        listed = usable.listed() if isinstance(usable, BorrowedTools) else usable
        parser = self._format.parser(listed, choice, parallel_tool_calls, mend=mends(), start=start)
        return StructuralTag.model_validate(to_structural_tag(parser.grammar()))

    def get_auto_tool_call_structural_tag(
        self, tools: list[Any] | None = None, thinking_mode: bool = False, parallel_tool_calls: bool = True
    ) -> Any:
        """A request with `tool_choice="auto"` gets a grammar only if it must be held to a single call."""
        if parallel_tool_calls or not tools:
            return None
        return self.get_structural_tag(tools, "auto", thinking_mode, parallel_tool_calls)

    def _parser(self, tools: list[Any] | None) -> ChatParser:
        """The answer's parser. SGLang has no field for reasoning that comes later, so that becomes text."""
        if tools:
            with suppress(peg.Error):  # It is too late to refuse the tools, so calls are read without them.
                return self._format.parser(usable_tools(tools), mend=mends(), start=Start.ANSWER)
        return self._format.parser(mend=mends(), start=Start.ANSWER)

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
