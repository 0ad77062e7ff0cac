"""The plug-in behind SGLang's `--tool-call-parser peg --reasoning-parser peg`.

SGLang runs a reasoning detector first, which hands the raw text after reasoning to a tool detector. Neither
is told the prompt. The server holds the model to a grammar once reasoning is over.
"""

from __future__ import annotations

import inspect
from contextlib import suppress
from functools import lru_cache
from itertools import takewhile
from typing import Any, TypeVar

from sglang.srt.function_call.base_format_detector import BaseFormatDetector
from sglang.srt.function_call.core_types import StreamingParseResult, ToolCallItem
from sglang.srt.parser import reasoning_parser
from xgrammar import StructuralTag

import peg
from chat_formats import ChatFormat, ChatParser, ChatStream, Delta, Message, Start, TemplateFormat
from chat_formats.adapters.broken_calls import content_of
from chat_formats.adapters.serving import mends, reasoning_markers, served_format
from chat_formats.adapters.xgrammar import to_structural_tag
from chat_formats.toolbox import BorrowedTools

_Detector = TypeVar("_Detector", bound=type)


def _with_signature(detector: _Detector) -> _Detector:
    """SGLang inspects a detector's signature each time it makes one, which takes longer than a parse."""
    detector.__signature__ = inspect.signature(detector)  # type: ignore[attr-defined]
    return detector


@lru_cache(maxsize=8)
def _announcements(chat_format: ChatFormat) -> list[str]:
    return [text for calls in chat_format.outline.calls for text in calls.announcements]


@lru_cache(maxsize=8)
def _thinking_switch(chat_format: ChatFormat) -> str | None:
    """The name of the template's variable that decides whether a prompt opens reasoning, if it has one."""
    if not isinstance(chat_format, TemplateFormat):
        return None
    # SGLang renders the template itself. Where both names work, the second is an alias.
    for name in filter(chat_format._has_variable, ("thinking", "enable_thinking")):
        flipped: dict[str, Any] = {name: not chat_format.usual_start.in_reasoning}
        with suppress(peg.Error):
            request = chat_format.prepare([{"role": "user", "content": "Hello."}], **flipped)[1].request
            if request and request.start.in_reasoning == flipped[name]:
                return name
    return None


@lru_cache(maxsize=8)
def _reasoning_default(chat_format: ChatFormat) -> str | None:
    """When the model reasons, as SGLang spells it: `always`, a switch's name, or `explicit_` and that name.

    The last means that the switch is off by default. SGLang asks where it finds no switch in the template.
    """
    switch = _thinking_switch(chat_format)
    if chat_format.usual_start.in_reasoning:
        return switch or "always"
    return switch and f"explicit_{switch}"


@_with_signature
class PegReasoningDetector(reasoning_parser.BaseReasoningFormatDetector):  # type: ignore[misc]
    """Separates reasoning from the rest of a reply. Without a tool detector, it parses the rest too."""

    _in_reasoning: bool

    def __init__(
        self,
        tokenizer: Any = None,
        force_reasoning: bool | None = None,
        tool_call_parser_active: bool = False,
        prompt_closed_reasoning: bool = False,
        **options: Any,
    ) -> None:
        chat_format = served_format(tokenizer)
        self._markers, start = reasoning_markers(chat_format), chat_format.usual_start
        super().__init__(*self._markers[0], reasoning_default=_reasoning_default(chat_format), **options)
        # `force_reasoning` says that thinking is on, also for a model that writes the opener itself.
        if force_reasoning and _thinking_switch(chat_format):
            start = Start.REASONING
        elif start is not Start.REPLY and force_reasoning is not None and self.think_end_token:
            start = Start.REASONING if force_reasoning else Start.ANSWER
        if self.previous_content:
            start = Start.MID_REASONING if self._in_reasoning else Start.MID_CONTENT
        self._has_tool_detector = tool_call_parser_active
        self._parser = chat_format.parser(
            tool_choice="auto" if self._has_tool_detector else "none",
            start=Start.ANSWER if prompt_closed_reasoning else start,
        )
        self._stream: ChatStream | None = self._parser.stream()
        self._read: list[str] = []
        self._unsent = ""

    def get_think_end_token_ids(self, tokenizer: Any) -> Any:
        return super().get_think_end_token_ids(tokenizer) if self.think_end_token else []

    def detect_and_parse(self, text: str) -> Any:
        message = self._parser.parse(text)
        if not self._has_tool_detector:
            return reasoning_parser.StreamingParseResult(content_of(message, text), message.reasoning)
        thought, rest = self._split(message, text)
        return reasoning_parser.StreamingParseResult(rest, thought)

    def parse_streaming_increment(self, new_text: str) -> Any:
        if not self._stream:
            return reasoning_parser.StreamingParseResult(new_text)
        self._read.append(new_text)
        deltas = self._stream.feed(new_text)
        if len(deltas) == 1 and self.stream_reasoning and (thought := deltas[0].reasoning):  # The usual step.
            self._in_reasoning = True
            return reasoning_parser.StreamingParseResult("", thought)
        return self._step(self._stream, deltas, is_last=False)

    def finish(self) -> Any:
        if not self._stream:
            return reasoning_parser.StreamingParseResult()
        return self._step(self._stream, self._stream.finish(), is_last=True)

    def _step(self, stream: ChatStream, deltas: list[Delta], is_last: bool) -> Any:
        """The result for the next deltas. Once reasoning is over, a tool detector gets all further text."""
        leading = [*takewhile(lambda delta: delta.reasoning, deltas)]
        if self._has_tool_detector and (is_last or len(leading) < len(deltas)):
            self._stream = None  # The rest is the tool detector's, as it was written.
            _, rest = self._split(stream.message, "".join(self._read))
            return self._result(leading, rest, is_last)
        return self._result(deltas, "".join(delta.content for delta in deltas), is_last)

    def _result(self, deltas: list[Delta], rest: str, is_last: bool) -> Any:
        """Reasoning is held back until it is over, if the client asked not to have it streamed."""
        self._in_reasoning = bool(deltas and deltas[-1].reasoning) or (self._in_reasoning and not rest)
        self._unsent += "".join(delta.reasoning for delta in deltas)
        if not (self.stream_reasoning or rest or is_last):
            return reasoning_parser.StreamingParseResult()
        thought, self._unsent = self._unsent, ""
        return reasoning_parser.StreamingParseResult(rest, thought)

    def _split(self, message: Message, text: str) -> tuple[str, str]:
        """The reasoning with which the reply begins, and the raw text after it and its markers."""
        first = message.parts[0] if message.reasoning and message.parts[0].kind == "reasoning" else None
        rest = text[first.end :] if first else text
        for opener, closer in self._markers:
            inside = rest.lstrip() if first else rest.lstrip().removeprefix(opener).lstrip()
            if closer and inside.startswith(closer):
                rest = inside.removeprefix(closer)
                break
        return (first.text or "") if first else "", rest.lstrip("\r\n")


@_with_signature
class PegToolDetector(BaseFormatDetector):  # type: ignore[misc]
    """Parses the content and the calls that follow reasoning, and gives the server their grammar."""

    def __init__(self, tokenizer: Any = None) -> None:
        super().__init__()
        self._format = served_format(tokenizer)
        self._stream: ChatStream | None = None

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
        self._stream = self._stream or self._parser(tools).stream()
        return _segments(self._stream.feed(new_text))

    def finish_streaming_segments(self, tools: list[Any]) -> list[Any]:
        return _segments(self._stream.finish() if self._stream else [])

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
        elif thinking_mode and _thinking_switch(self._format):
            start = Start.REASONING
        choice = tool_choice if isinstance(tool_choice, str) else {"name": tool_choice.function.name}
        borrowed = BorrowedTools.of(tools or ())
        listed = borrowed.listed() if borrowed else tools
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
        borrowed = BorrowedTools.of(tools) if tools else None
        return self._format.parser(borrowed or tools, mend=mends(), start=Start.ANSWER)


def _segments(deltas: list[Delta]) -> list[Any]:
    """One result for each run of deltas that belong to no call, and one for each delta of a call."""
    segments: list[Any] = []
    for delta in deltas:
        if (index := delta.index) is not None:
            call = ToolCallItem(tool_index=index, name=delta.name, parameters=delta.arguments)
            segments.append(StreamingParseResult(calls=[call]))
        elif segments and not segments[-1].calls:
            segments[-1].normal_text += delta.content or delta.reasoning
        else:  # Without `calls`, pydantic would make a deep copy of its default.
            segments.append(StreamingParseResult(normal_text=delta.content or delta.reasoning, calls=[]))
    return segments


def _joined(segments: list[Any]) -> Any:
    text = "".join(each.normal_text for each in segments)
    calls = [call for each in segments for call in each.calls]
    return StreamingParseResult(normal_text=text, calls=calls)
