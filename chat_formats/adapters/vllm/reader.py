"""Reads the replies to one request, for both the reasoning parser and the tool parser."""

from __future__ import annotations

from collections.abc import Sequence
from enum import Enum, auto
from typing import Any

from vllm.entrypoints.generate.base.protocol import DeltaMessage

import peg
from chat_formats import Delta, Message, Start
from chat_formats.adapters.relays import ReasoningRelay, Relay, ReplyRelay
from chat_formats.adapters.serving import end_of_prompt, served_format, text_of
from chat_formats.adapters.vllm.plan import (
    Plan,
    constrain,
    lists_allowed_tools,
    may_constrain_calls,
    new_plan,
)
from chat_formats.tools import Json

_PLAN = "_peg_plan"
"""The attribute under which a request keeps its `Plan`.

The plan cannot be made again later, since `adjust` changes the request's constraint and `tool_choice`.
"""


class Calls(Enum):
    """Which tool parser the server has: ours, another, or none."""

    OURS = auto()
    ANOTHERS = auto()
    NOBODYS = auto()


class ReplyReader:
    """Parses a request's replies. They begin at `start` or, if that is `None`, where the prompt ends."""

    def __init__(self, tokenizer: Any, start: Start | None) -> None:
        self._tokenizer = tokenizer
        self.format = served_format(tokenizer)
        self._start = start
        self.prompt: Sequence[int] | None = None
        self.calls = Calls.ANOTHERS
        self.is_strict = False
        self._request: Any = None
        self.relay: Relay | None = None
        self._latest: tuple[str | None, Message] | None = None  # The text is `None` if it was streamed.
        self._reasoning_tokens = 0
        self._is_count_exact = False
        self._held_tokens = 0  # The tokens since the latest delta.

    def adjust(self, request: Any) -> Any:
        """Changes a request so that markers reach us as written, and adds a grammar if it needs one."""
        request.skip_special_tokens = request.spaces_between_special_tokens = False
        try:
            is_shared = self.calls is Calls.ANOTHERS
            parser, needs_grammar = self._answer_plan(request) if is_shared else self.plan(request)
            if needs_grammar:
                constrain(request, parser.grammar())
        except peg.Error as error:  # vLLM answers a ValueError with status 400.
            raise ValueError(str(error)) from error
        if self.calls is Calls.OURS and lists_allowed_tools(request):
            # With `allowed_tools`, vLLM would not ask for the calls of a reply that is not streamed.
            request.tool_choice = request.tool_choice.mode
        return request

    def message(self, reply: str, request: Any) -> Message:
        """Parses a whole reply. The latest result is kept, since both parsers ask for it."""
        if not self._latest or self._latest[0] != reply:
            self._latest, self._is_count_exact = (reply, self.plan(request).parser.parse(reply)), False
        return self._latest[1]

    def feed(self, text: str, token_ids: Sequence[int], request: Any) -> DeltaMessage | None:
        if not self.relay:
            parser = self.plan(request).parser
            is_shared = self.calls is Calls.ANOTHERS
            self.relay = ReasoningRelay(parser, self.format) if is_shared else ReplyRelay(parser)
        if not (deltas := self.relay.feed(text)):
            self._held_tokens += len(token_ids)
            return None
        if (delta := _merged(deltas)).reasoning:  # Tokens held before any reasoning are only its opener.
            self._reasoning_tokens += len(token_ids) + (self._held_tokens if self._reasoning_tokens else 0)
        self._held_tokens = 0
        return delta

    def finish(self) -> DeltaMessage | None:
        if not self.relay:
            return None
        deltas = self.relay.finish()
        self._latest, self._is_count_exact = (None, self.relay.message), False
        return _merged(deltas) if deltas else None

    def count_reasoning(self, token_ids: Sequence[int]) -> int:
        """The number of tokens in the latest reply's reasoning.

        Once the reply is whole, its reasoning is encoded again for an exact count. During a stream, vLLM may
        ask after each step, and gets the tokens of the steps that gave reasoning.
        """
        if self._latest and not self._is_count_exact:
            self._reasoning_tokens, self._is_count_exact = self._count(self._latest[1].reasoning), True
        elif not (self._latest or self.relay):
            parser = self.plan(None).parser
            if parser.start is not Start.REPLY and not parser.start.in_reasoning:
                return 0
            reasoning = parser.parse(text_of(self._tokenizer, token_ids)).reasoning
            return min(self._count(reasoning), len(token_ids))
        return min(self._reasoning_tokens, len(token_ids))

    def plan(self, request: Any) -> Plan:
        """The request's plan. vLLM calls some methods without a request, and then the last one is used."""
        self._request = request = request or self._request
        if self.calls is Calls.ANOTHERS:  # The parser reads calls too, since one may end reasoning.
            return Plan(self.format.parser(**self._beginning()))
        if request is None:
            return Plan(self.format.parser(tool_choice="none", **self._beginning()))
        if _PLAN not in vars(request):
            tools = request.tools if self.calls is Calls.OURS and request.tools else []
            vars(request)[_PLAN] = new_plan(self.format, request, tools, self._beginning(), self.is_strict)
        plan: Plan = vars(request)[_PLAN]
        return plan

    def _answer_plan(self, request: Any) -> Plan:
        """The plan when the tool parser is not ours. Its grammar lets the model think before it answers.

        vLLM's own grammar allows that only if the prompt opens reasoning, so that the engine can wait for the
        closer.
        """
        plan = self.plan(request)
        if plan.parser.start is not Start.REPLY or may_constrain_calls(request):
            return plan
        return new_plan(self.format, request, [], self._beginning(), is_strict=False)

    def _beginning(self) -> Json:
        """The parser's options that say where the reply begins."""
        prompt = end_of_prompt(self.format, self._tokenizer, self.prompt) if self.prompt else None
        return {"start": self._start, "prompt": prompt}

    def _count(self, text: str) -> int:
        return len(self._tokenizer.encode(text, add_special_tokens=False)) if text else 0


def _merged(deltas: list[Delta]) -> DeltaMessage:
    """Merges our deltas into one of vLLM's, since it takes only one for each step."""
    fields: Json = {}
    for delta in deltas:
        if (index := delta.index) is not None:
            calls = fields.setdefault("tool_calls", [])
            if calls and calls[-1]["index"] == index:
                calls[-1]["function"]["arguments"] += delta.arguments
            elif name := delta.name:
                function = {"name": name, "arguments": delta.arguments}
                calls.append({"index": index, "id": delta.id, "type": "function", "function": function})
            else:
                calls.append({"index": index, "function": {"arguments": delta.arguments}})
        elif text := delta.reasoning:
            fields["reasoning"] = fields.get("reasoning", "") + text
        elif text := delta.content:
            fields["content"] = fields.get("content", "") + text
    return DeltaMessage(**fields)
