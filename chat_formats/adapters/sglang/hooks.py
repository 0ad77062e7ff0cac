"""Wraps the methods in which SGLang treats its own parsers specially, to do the same for ours.

Each hook gets the method that it wraps as its first argument. It changes nothing in a server that uses other
parsers.
"""

from __future__ import annotations

import logging
from collections.abc import Callable
from contextlib import suppress
from functools import cache, wraps
from typing import Any

from sglang.srt.entrypoints.openai.protocol import ChatCompletionRequest, ResponsesRequest
from sglang.srt.parser.reasoning_parser import ReasoningParser

import peg
from chat_formats import ChatFormat, Start, TemplateFormat
from chat_formats.adapters.serving import end_of_prompt, reasoning_markers, served_format
from chat_formats.adapters.sglang.calls import defers_grammar
from chat_formats.adapters.sglang.plan import Plan, PlannedTools
from chat_formats.adapters.sglang.reasoning import PegReasoningDetector
from chat_formats.reading.ids import DEFAULT_STYLE, new_id
from chat_formats.templates.render.results import CallIds

Method = Callable[..., Any]

_NAME = "peg"
_NO_SPACES = {"spaces_between_special_tokens": False}
"""Without this, a slow tokenizer may put spaces around special tokens, which end up in a call's values."""

_log = logging.getLogger("peg")


def install() -> None:
    _wrap(ReasoningParser, "__init__", _make_reasoning_parser)
    _wrap(ResponsesRequest, "to_sampling_params", _sampling_params)
    try:
        from sglang.srt.entrypoints.openai.serving_chat import OpenAIServingChat
        from sglang.srt.entrypoints.openai.serving_responses import OpenAIServingResponses
    except ImportError as error:  # The parsers can be used without all that the server needs.
        _log.warning("SGLang's chat server cannot be loaded, so only its parsers get the plug-in: %s", error)
        return
    _wrap(OpenAIServingChat, "_process_messages", _process_messages)
    _wrap(OpenAIServingChat, "_process_tool_call_id", _call_id)
    _wrap(OpenAIServingChat, "_effective_tools", _planned_tools)
    _wrap(OpenAIServingResponses, "_response_tools_to_chat_tools", _planned_tools)


@cache
def _wrap(owner: type, name: str, hook: Method) -> None:
    """Wraps a method in a hook. The cache makes sure that a plug-in that is registered twice wraps once."""
    if not (method := getattr(owner, name, None)):  # Raising would stop servers with other parsers too.
        _log.warning(
            "This SGLang has no %s.%s, so the peg parsers may misread replies.", owner.__name__, name
        )
        return
    setattr(owner, name, wraps(method)(lambda *args, **options: hook(method, *args, **options)))


def _process_messages(process: Method, server: Any, request: Any, *args: Any, **options: Any) -> Any:
    """Adds our plan and grammar once SGLang has rendered the prompt.

    All of its APIs pass through here, and it is the last step that can refuse a request.
    """
    if _NAME not in (server.tool_call_parser, server.reasoning_parser):
        return process(server, request, *args, **options)
    tokenizer = server.tokenizer_manager.tokenizer
    chat_format = served_format(tokenizer)
    if server.tool_call_parser == _NAME:
        _fit_ids(request.messages, chat_format)
    deferring = defers_grammar.set(True)
    try:
        result = process(server, request, *args, **options)
        end = _end_of(result, chat_format, tokenizer)
        plan = _new_plan(request, chat_format.start_after(end), options.get("output_constrained", False))
        if server.tool_call_parser == _NAME:
            _prepare_calls(server, request, result, plan, chat_format)
    except peg.Error as error:  # SGLang answers a ValueError with status 400.
        raise ValueError(str(error)) from error
    finally:
        defers_grammar.reset(deferring)
    if server.reasoning_parser == _NAME:
        _await_closer(result, plan.start, end, chat_format, tokenizer)
        if request.separate_reasoning:
            request.skip_special_tokens = result.skip_special_tokens = False
    plan.keep_in(request)
    request.chat_template_kwargs |= _NO_SPACES
    return result


def _sampling_params(convert: Method, request: Any, *args: Any, **options: Any) -> Any:
    """Applies `_NO_SPACES` in the Responses API, which does not look for it in `chat_template_kwargs`."""
    variables = request.chat_template_kwargs or {}
    return convert(request, *args, **options) | {
        key: variables[key] for key in _NO_SPACES if key in variables
    }


# The plan of a request


def _new_plan(request: Any, start: Start, has_text_format: bool) -> Plan:
    """The Responses API does not pass its `text.format` on, so `has_text_format` says that it has one."""
    is_json = has_text_format or getattr(request.response_format, "type", "").startswith("json")
    has_pattern = bool(request.regex or request.ebnf)
    return Plan(start, request.tool_choice, request.parallel_tool_calls, is_json, has_pattern)


def _prepare_calls(server: Any, request: Any, rendered: Any, plan: Plan, chat_format: ChatFormat) -> None:
    """Makes the grammar that the detector has deferred, if any. Either way, it raises for a faulty tool."""
    if request.tool_choice == "none" or not (tools := server._effective_tools(request)):
        return
    if rendered.tool_call_constraint:
        tag = plan.structural_tag(chat_format, tools, covers_reasoning=not server.reasoning_parser)
        rendered.tool_call_constraint = ("structural_tag", tag)
    else:
        plan.answer_parser(chat_format, tools)


def _planned_tools(list_tools: Method, server: Any, request: Any) -> Any:
    """Attaches the request's plan to the tools, which is the only way to get it to the detector."""
    tools = list_tools(server, request)
    return PlannedTools(tools, plan) if (plan := Plan.of(request)) else tools


# Where the reply begins


def _end_of(rendered: Any, chat_format: ChatFormat, tokenizer: Any) -> str:
    prompt = rendered.prompt_ids or rendered.prompt
    return prompt if isinstance(prompt, str) else end_of_prompt(chat_format, tokenizer, prompt)


def _await_closer(rendered: Any, start: Start, end: str, chat_format: ChatFormat, tokenizer: Any) -> None:
    """Tells SGLang whether the prompt opens reasoning, and so which closer the grammar must wait for."""
    if start is not Start.REPLY:  # Else the model decides, and the server's guess is as good as ours.
        rendered.require_reasoning = start.in_reasoning
    if start.in_reasoning and len(markers := reasoning_markers(chat_format)) > 1:
        _, closer = max(markers, key=lambda pair: end.rfind(pair[0]))
        rendered.reasoning_end_token_ids = [*tokenizer.encode(closer, add_special_tokens=False)]


def _make_reasoning_parser(
    make: Method,
    parser: Any,
    model_type: str | None = None,
    stream_reasoning: bool = True,
    force_reasoning: bool | None = None,
    request: Any = None,
    *args: Any,
    **options: Any,
) -> None:
    """Tells our detector where the reply begins, since it is not given the request."""
    make(parser, model_type, stream_reasoning, force_reasoning, request, *args, **options)
    if isinstance(detector := parser.detector, PegReasoningDetector):
        detector.start = _start_of(request, detector.format) or detector.start


def _start_of(request: Any, chat_format: ChatFormat) -> Start | None:
    """Where the reply begins. If no server has rendered the prompt, as with the offline engine, we do."""
    if plan := Plan.of(request):
        return plan.start
    if isinstance(request, ChatCompletionRequest) and isinstance(chat_format, TemplateFormat):
        variables = request.chat_template_kwargs or {}
        own = {"reasoning_effort": request.reasoning_effort, "placeholders": True}
        continues = request.continue_final_message and request.messages[-1].role == "assistant"
        endings = {"continue_final_message": continues, "add_generation_prompt": not continues}
        with suppress(peg.Error):
            return chat_format.start_after(chat_format.render(request.messages, **own | variables | endings))
    return None


# The ids of calls


def _id_style(chat_format: ChatFormat) -> str:
    return getattr(chat_format.definition, "id_style", DEFAULT_STYLE)


def _call_id(make_id: Method, server: Any, call: Any, earlier_calls: int) -> Any:
    """A new call's id, in the model's own style. Some templates write a past call as its id alone."""
    if server.tool_call_parser != _NAME:
        return make_id(server, call, earlier_calls)
    style = _id_style(served_format(server.tokenizer_manager.tokenizer))
    return new_id(style, call.name, earlier_calls + call.tool_index, seed=None)


def _fit_ids(messages: list[Any], chat_format: ChatFormat) -> None:
    """Gives past calls ids in the model's own style. Those that the Responses API has made never have it."""
    if (style := _id_style(chat_format)) == DEFAULT_STYLE:
        return
    ids, count = CallIds(style, are_shown=True), 0
    fitted: dict[str | None, str] = {}
    taken: set[str] = set()
    for message in messages:
        for index, call in enumerate(getattr(message, "tool_calls", None) or ()):
            id = ids.fitted({"id": call.id, "function": {"name": call.function.name}}, index, taken, count)
            fitted[call.id], call.id, count = id, id, count + 1
            taken.add(id)
        if message.role == "tool":
            message.tool_call_id = fitted.get(message.tool_call_id, message.tool_call_id)
