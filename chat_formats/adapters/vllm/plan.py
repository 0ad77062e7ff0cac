"""Turns a request of vLLM's into a parser, and says whether the request also needs a grammar."""

from __future__ import annotations

import json
from typing import Any, NamedTuple

from vllm import envs
from vllm.sampling_params import StructuredOutputsParams

import peg
from chat_formats import ChatFormat, ChatParser, Start
from chat_formats.adapters.catalog import by_flat_name, own_choice
from chat_formats.adapters.serving import mends
from chat_formats.adapters.xgrammar import to_structural_tag
from chat_formats.toolbox import BorrowedTools
from chat_formats.tools import Json, is_hosted, offered, plain


class Plan(NamedTuple):
    parser: ChatParser
    needs_grammar: bool = False


def new_plan(
    chat_format: ChatFormat, request: Any, given: list[Any], beginning: Json, is_strict: bool
) -> Plan:
    """The plan for a request.

    `given` holds the tools whose calls we parse, and `beginning` the parser's options that say where the
    reply begins. With `is_strict`, the operator wants all calls held to a grammar.
    """
    borrowed = BorrowedTools.of(given)
    if borrowed and not is_strict and _is_plain(request, borrowed):
        return Plan(chat_format.parser(borrowed, request.tool_choice, mend=mends(), **beginning))
    tools = borrowed.listed() if borrowed else [tool for tool in map(plain, given) if not is_hosted(tool)]
    parser = chat_format.parser(**beginning | _call_options(request, tools) | _answer_options(request))
    return Plan(parser, _needs_grammar(request, parser, tools, is_strict))


def constrain(request: Any, grammar: peg.Grammar) -> None:
    constraint = StructuredOutputsParams(structural_tag=json.dumps(to_structural_tag(grammar)))
    if hasattr(request, "messages"):
        request.structured_outputs, request.response_format = constraint, None
    else:  # The Responses API echoes the request's own fields, so they must not change.
        request._parser_structured_outputs = constraint


def lists_allowed_tools(request: Any) -> bool:
    return getattr(request.tool_choice, "type", None) == "allowed_tools"


def may_constrain_calls(request: Any) -> bool:
    """Whether the request asks another tool parser for a grammar, which ours must not displace."""
    if not request.tools or request.tool_choice == "none":
        return False
    is_strict = any(getattr(getattr(tool, "function", tool), "strict", False) for tool in request.tools)
    return is_strict or request.tool_choice not in (None, "auto")


def _is_plain(request: Any, tools: BorrowedTools) -> bool:
    """Whether the request has none of the options that might need a grammar."""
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


def _needs_grammar(request: Any, parser: ChatParser, tools: list[Json], is_strict: bool) -> bool:
    """Whether the request constrains the answer, forces a call, has a strict tool or limits the calls.

    As with vLLM's own parsers, any other request gets no grammar, which saves compiling one. For the last two
    cases, the operator can switch the grammar off too.
    """
    asked = parser.request
    assert asked
    if asked.shape.answer or asked.must_call:
        return True
    if not (asked.allowed_tools and envs.VLLM_ENFORCE_STRICT_TOOL_CALLING):
        return False
    is_strict = is_strict or any(tool.function.get("strict") for tool in offered(tools))
    is_limited = not asked.parallel or lists_allowed_tools(request)
    return (is_strict or is_limited) and not request.extract_structured_outputs()
