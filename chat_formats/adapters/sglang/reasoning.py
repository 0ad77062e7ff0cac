"""The detector behind `--reasoning-parser peg`."""

from __future__ import annotations

from contextlib import suppress
from functools import lru_cache
from typing import Any

from sglang.srt.parser.reasoning_parser import BaseReasoningFormatDetector, StreamingParseResult

import peg
from chat_formats import ChatFormat, ChatParser, Delta, Start, TemplateFormat
from chat_formats.adapters.broken_calls import content_of, reasoning_of
from chat_formats.adapters.relays import ReasoningRelay, Relay, ReplyRelay, split_reasoning
from chat_formats.adapters.serving import reasoning_markers, served_format
from chat_formats.adapters.sglang.signatures import with_signature


@lru_cache(maxsize=8)
def _thinking_switch(chat_format: ChatFormat) -> str | None:
    """The name of the template's variable that decides whether a prompt opens reasoning, if it has one."""
    if not isinstance(chat_format, TemplateFormat):
        return None
    # SGLang renders the template itself, so only the template's own names count, and not our aliases.
    for name in filter(chat_format._has_variable, ("thinking", "enable_thinking")):
        flipped: dict[str, Any] = {name: not chat_format.usual_start.in_reasoning}
        with suppress(peg.Error):
            request = chat_format.prepare([{"role": "user", "content": "Hello."}], **flipped)[1].request
            if request and request.start.in_reasoning == flipped[name]:
                return name
    return None


def likely_start(chat_format: ChatFormat, thinks: bool | None) -> Start:
    """A guess at where a reply begins, for when we cannot see its prompt.

    `thinks` is whether SGLang takes thinking to be on. That can be true even if the prompt does not open
    reasoning, and the model writes the opener itself.
    """
    usual, (_, closer) = chat_format.usual_start, reasoning_markers(chat_format)[0]
    if thinks and _thinking_switch(chat_format):
        return Start.REASONING
    if usual is not Start.REPLY and thinks is not None and closer:
        return Start.REASONING if thinks else Start.ANSWER
    return usual


@lru_cache(maxsize=8)
def _reasoning_default(chat_format: ChatFormat) -> str | None:
    """When the model reasons, in SGLang's terms: `always`, a switch's name, or `explicit_` and that name.

    The last means that the switch is off by default. SGLang uses this if it finds no switch in the template.
    """
    switch = _thinking_switch(chat_format)
    if chat_format.usual_start.in_reasoning:
        return switch or "always"
    return switch and f"explicit_{switch}"


@lru_cache(maxsize=8)
def _call_opener(chat_format: ChatFormat) -> str | None:
    """The marker with which calls begin. If it comes inside reasoning, SGLang starts the grammar there.

    That constrains a call which the model makes without closing its reasoning, but also a mere draft of one.
    It is `None` if reasoning has no closer of its own, since the marker may then begin another thought.
    """
    outline = chat_format.outline
    if not (outline.reasoning and outline.reasoning.close.text):
        return None
    rows = [calls for calls in outline.calls if calls.marked and not calls.parse_only]
    openers = (text for calls in rows for text in calls.announcements if calls.openers[0].startswith(text))
    return min(openers, key=len, default=None)


@with_signature
class PegReasoningDetector(BaseReasoningFormatDetector):  # type: ignore[misc]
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
        self.format = chat_format = served_format(tokenizer)
        super().__init__(
            *reasoning_markers(chat_format)[0],
            reasoning_default=_reasoning_default(chat_format),
            tool_start_token=_call_opener(chat_format),
            **options,
        )
        self.start = likely_start(chat_format, force_reasoning)
        """Where the reply begins. A hook corrects it, if there is a prompt to go by."""
        if prompt_closed_reasoning:
            self.start = Start.ANSWER
        elif self.previous_content:
            self.start = Start.MID_REASONING if self._in_reasoning else Start.MID_CONTENT
        self._has_tool_detector = tool_call_parser_active
        self._relay: Relay | None = None
        self._unsent = ""

    @property
    def request_selectable_think_end_tokens(self) -> list[str]:
        """The closers for which a request's grammar may wait."""
        return [closer for _, closer in reasoning_markers(self.format) if closer]

    def get_think_end_token_ids(self, tokenizer: Any) -> Any:
        return super().get_think_end_token_ids(tokenizer) if self.think_end_token else []

    def detect_and_parse(self, text: str) -> Any:
        message = self._parser().parse(text)
        if not self._has_tool_detector:
            return StreamingParseResult(content_of(message, text), reasoning_of(message, text))
        thought, rest = split_reasoning(message, text, self.format)
        return StreamingParseResult(rest, thought)

    def parse_streaming_increment(self, new_text: str) -> Any:
        if not self._relay:
            parser = self._parser()
            self._relay = (
                ReasoningRelay(parser, self.format) if self._has_tool_detector else ReplyRelay(parser)
            )
        deltas = self._relay.feed(new_text)
        if len(deltas) == 1 and self.stream_reasoning:  # A fast path for the usual chunk.
            thought = deltas[0].reasoning
            self._in_reasoning = bool(thought)
            return StreamingParseResult("" if thought else deltas[0].content, thought)
        return self._result(deltas, is_last=False)

    def finish(self) -> Any:
        return self._result(self._relay.finish() if self._relay else [], is_last=True)

    def _parser(self) -> ChatParser:
        return self.format.parser(tool_choice="auto" if self._has_tool_detector else "none", start=self.start)

    def _result(self, deltas: list[Delta], is_last: bool) -> Any:
        """Reasoning is held back until it is over, if the client asked not to have it streamed."""
        rest = "".join(delta.content for delta in deltas)
        self._in_reasoning = bool(deltas and deltas[-1].reasoning) or (self._in_reasoning and not rest)
        self._unsent += "".join(delta.reasoning for delta in deltas)
        if not (self.stream_reasoning or rest or is_last):
            return StreamingParseResult()
        thought, self._unsent = self._unsent, ""
        return StreamingParseResult(rest, thought)
