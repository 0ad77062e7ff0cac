"""The plug-in behind vLLM's `--tool-call-parser peg --reasoning-parser peg`.

vLLM asks two objects, one for reasoning and one for calls, and tells only the first the prompt. Ours share a
`_ReplyReader`, which parses the whole reply. They tell vLLM that reasoning is over from the first token, so
that it passes them all the text and applies our grammar, which covers reasoning too.
"""

from __future__ import annotations

import json
from collections.abc import Sequence
from contextvars import ContextVar
from typing import Any, NamedTuple

from vllm.entrypoints.generate.base.protocol import (
    DeltaMessage,
    ExtractedToolCallInformation,
    FunctionCall,
    ToolCall,
)
from vllm.reasoning import ReasoningParser
from vllm.sampling_params import StructuredOutputsParams
from vllm.tool_parsers import ToolParser

import peg
from chat_formats import ChatParser, ChatStream, Delta, Message, Start
from chat_formats.adapters.broken_calls import content_of
from chat_formats.adapters.catalog import by_flat_name, own_choice
from chat_formats.adapters.serving import mends, reasoning_markers, served_format
from chat_formats.adapters.xgrammar import to_structural_tag
from chat_formats.starts import last_turn
from chat_formats.toolbox import BorrowedTools
from chat_formats.tools import Json, is_hosted, offered, plain

_PLAN = "_peg_plan"
"""The attribute under which a request keeps its `_Plan`.

The plan cannot be made again later, since `adjust` changes the request's constraint and `tool_choice`.
"""


_USUAL_TURN, _LONGEST_TURN = 16, 4096
"""How many tokens at the end of a prompt are read to see how it begins the reply: at first, and at most."""


_unpaired: ContextVar[_ReplyReader | None] = ContextVar("unpaired", default=None)
"""The reader of the latest reasoning parser. vLLM makes the tool parser that shares it right afterwards."""


class _Plan(NamedTuple):
    parser: ChatParser
    needs_grammar: bool = False


class _ReplyReader:
    """Parses the replies to one request, for both the reasoning parser and the tool parser."""

    def __init__(self, tokenizer: Any, start: Start | None) -> None:
        self._tokenizer = tokenizer
        self.format = served_format(tokenizer)
        self._start = start
        self.prompt: Sequence[int] = ()
        self._request: Any = None
        self._stream: ChatStream | None = None
        self._latest: tuple[str | None, Message] | None = None  # The text is `None` if it was streamed.
        self._reasoning_tokens = 0
        self._held_tokens = 0  # Those since the latest delta.
        self.has_tool_parser = False

    def adjust(self, request: Any) -> Any:
        """Changes a request so that special tokens stay in the text, and adds a grammar if it needs one."""
        request.skip_special_tokens = False
        try:
            parser, needs_grammar = self._plan(request)
            if needs_grammar:
                _constrain(request, parser.grammar())
        except peg.Error as error:  # vLLM answers a ValueError with status 400.
            raise ValueError(str(error)) from error
        if self.has_tool_parser and getattr(request.tool_choice, "type", None) == "allowed_tools":
            # With `allowed_tools`, vLLM would not ask for the calls of a reply that is not streamed.
            request.tool_choice = request.tool_choice.mode
        return request

    def message(self, reply: str, request: Any) -> Message:
        """Parses a whole reply. The latest result is kept, since both parsers ask for it."""
        if not self._latest or self._latest[0] != reply:
            self._latest = reply, self._plan(request).parser.parse(reply)
        return self._latest[1]

    def feed(self, text: str, token_ids: Sequence[int], request: Any) -> DeltaMessage | None:
        self._stream = self._stream or self._plan(request).parser.stream()
        if not (delta := _merged(self._stream.feed(text))):
            self._held_tokens += len(token_ids)
            return None
        if delta.reasoning:  # What was held before the first reasoning is its opener.
            self._reasoning_tokens += len(token_ids) + (self._held_tokens if self._reasoning_tokens else 0)
        self._held_tokens = 0
        return delta

    def finish(self) -> DeltaMessage | None:
        if not self._stream:
            return None
        deltas = self._stream.finish()
        self._latest = None, self._stream.message
        return _merged(deltas)

    def count_reasoning(self, token_ids: Sequence[int]) -> int:
        """The tokens of the latest reply's reasoning, which is encoded again once that reply is whole.

        vLLM may ask after each step of a stream. It then gets the tokens of the steps that gave reasoning.
        """
        if self._stream and not self._latest:
            return self._reasoning_tokens
        message = self._latest[1] if self._latest else self._plan(None).parser.parse(self._text(token_ids))
        if not message.reasoning:
            return 0
        return min(len(self._tokenizer.encode(message.reasoning, add_special_tokens=False)), len(token_ids))

    def _plan(self, request: Any) -> _Plan:
        """vLLM calls some methods without a request, and then means the last one."""
        self._request = request = request or self._request
        if request is None:
            return _Plan(self.format.parser(tool_choice="none", **self._beginning()))
        if _PLAN not in vars(request):
            vars(request)[_PLAN] = self._new_plan(request)
        plan: _Plan = vars(request)[_PLAN]
        return plan

    def _new_plan(self, request: Any) -> _Plan:
        given = request.tools if self.has_tool_parser and request.tools else []
        options, borrowed = self._beginning(), BorrowedTools.of(given)
        if borrowed and _is_plain(request, borrowed):
            return _Plan(self.format.parser(borrowed, request.tool_choice, mend=mends(), **options))
        tools = borrowed.listed() if borrowed else [tool for tool in map(plain, given) if not is_hosted(tool)]
        parser = self.format.parser(**options | _call_options(request, tools) | _answer_options(request))
        return _Plan(parser, _needs_grammar(request, parser, tools))

    def _beginning(self) -> Json:
        """The parser's options that say where the reply begins."""
        prompt = self._text(self.prompt[-_USUAL_TURN:]) if self.prompt else None
        if prompt is not None and last_turn(prompt, self.format.turn_headers, ()) is None:
            prompt = self._text(self.prompt[-_LONGEST_TURN:])
        return {"start": self._start, "prompt": prompt}

    def _text(self, token_ids: Sequence[int]) -> str:
        return str(self._tokenizer.decode([*token_ids], skip_special_tokens=False))


def _is_plain(request: Any, tools: BorrowedTools) -> bool:
    """Whether the request asks for nothing that might take a grammar."""
    return (
        request.tool_choice in (None, "auto", "none")
        and request.parallel_tool_calls is not False
        and not any(function.strict for function in tools.functions)
        and not request.extract_structured_outputs()
    )


def _call_options(request: Any, tools: list[Json]) -> Json:
    """The parser's options that say which calls are allowed."""
    if not tools:
        return {"tool_choice": "none"}
    choice = request.tool_choice
    choice = plain(choice) if hasattr(choice, "model_dump") else choice
    return {
        "tools": tools,
        "tool_choice": own_choice(choice, by_flat_name(tools), skip_hosted=True),
        "parallel_tool_calls": request.parallel_tool_calls,
        "mend": mends(),
    }


def _constrain(request: Any, grammar: peg.Grammar) -> None:
    constraint = StructuredOutputsParams(structural_tag=json.dumps(to_structural_tag(grammar)))
    if hasattr(request, "messages"):
        request.structured_outputs, request.response_format = constraint, None
    else:  # The Responses API echoes the request's own fields, so they must not change.
        request._parser_structured_outputs = constraint


def _answer_options(request: Any) -> Json:
    """The parser's options that follow from the request's own constraint on the answer, if it has one."""
    if not (constraint := request.extract_structured_outputs()):
        return {}
    if answer := _answer(constraint):
        return {"response_format": answer}
    return {"prompt": None, "start": Start.ANSWER}  # vLLM's own grammar binds from the first token.


def _answer(constraint: Any) -> Any:
    """Converts vLLM's constraint to a `response_format`, which lets the model think before it answers.

    The result is `None` if only vLLM can enforce the constraint.
    """
    if constraint.disable_any_whitespace or constraint.whitespace_pattern:
        return None
    if (schema := constraint.json) is not None:
        return {"type": "json_schema", "schema": json.loads(schema) if isinstance(schema, str) else schema}
    if constraint.json_object:
        return {"type": "json_object"}
    p = peg.Builder()
    try:
        if constraint.choice or constraint.regex:
            return p.build(p.one_of(constraint.choice) if constraint.choice else p.regex(constraint.regex))
        return constraint.grammar and peg.Grammar.from_gbnf(constraint.grammar)
    except peg.Error:
        return None


def _needs_grammar(request: Any, parser: ChatParser, tools: list[Json]) -> bool:
    """Whether the request constrains the answer, forces a call, has a strict tool or limits the calls.

    As with vLLM's own parsers, any other request gets no grammar, which saves compiling one.
    """
    asked = parser.request
    assert asked
    if asked.shape.answer or asked.must_call:
        return True
    is_strict = any(tool.function.get("strict") for tool in offered(tools))
    is_narrowed = not asked.parallel or len(asked.allowed_tools) < len(asked.tools)
    return (
        bool(asked.allowed_tools) and (is_strict or is_narrowed) and not request.extract_structured_outputs()
    )


def _merged(deltas: list[Delta]) -> DeltaMessage | None:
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
    return DeltaMessage(**fields) if deltas else None


class PegReasoningParser(ReasoningParser):  # type: ignore[misc]
    """Gives vLLM the reasoning of a reply, and also its content if there is no tool parser."""

    engine_based_streaming = True
    opens_reasoning_in_content = True  # Without a tool parser, it is then given all of the reply.

    def __init__(self, tokenizer: Any, *args: Any, **kwargs: Any) -> None:
        super().__init__(tokenizer, *args, **kwargs)
        self._reader = _ReplyReader(tokenizer, None)
        _unpaired.set(self._reader)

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

    def is_reasoning_end(self, input_ids: Sequence[int]) -> bool:
        return True

    def extract_content_ids(self, input_ids: list[int]) -> list[int]:
        return input_ids

    def adjust_request(self, request: Any) -> Any:
        return request if self._reader.has_tool_parser else self._reader.adjust(request)

    def extract_reasoning(self, model_output: str, request: Any) -> tuple[str | None, str | None]:
        message = self._reader.message(model_output, request)
        rest = model_output if self._reader.has_tool_parser else content_of(message, model_output)
        return message.reasoning or None, rest

    def extract_reasoning_streaming(
        self,
        previous_text: str,
        current_text: str,
        delta_text: str,
        previous_token_ids: Sequence[int],
        current_token_ids: Sequence[int],
        delta_token_ids: Sequence[int],
    ) -> DeltaMessage | None:
        return self._reader.feed(delta_text, delta_token_ids, None)

    def finish_streaming(self) -> DeltaMessage | None:
        return self._reader.finish()


class PegToolParser(ToolParser):  # type: ignore[misc]
    """Gives vLLM the content and the calls of a reply.

    Beside another reasoning parser, or none, it reads and constrains only what comes after reasoning.
    """

    engine_based_streaming = True
    supports_required_and_named = False  # Otherwise vLLM would read a forced call as bare JSON.

    def __init__(self, tokenizer: Any, tools: Any = None) -> None:
        super().__init__(tokenizer, tools)
        self._reader = _unpaired.get() or _ReplyReader(tokenizer, Start.ANSWER)
        self._reader.has_tool_parser = True
        _unpaired.set(None)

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
