"""Asks a server one question through each of the three chat APIs, and gives the answers in one shape."""

import json
from typing import NamedTuple

import pytest

QUESTION = {"role": "user", "content": "Rain?"}
WHOLE_AND_STREAMED = pytest.mark.parametrize("streams", [False, True], ids=["whole", "streamed"])


class Answer(NamedTuple):
    reasoning: str
    content: str
    calls: list[tuple[str, str]]
    awaits_results: bool
    """Whether the response tells the client to run its calls."""


def chat_completions(server, streams, tools=(), messages=(QUESTION,), **fields):
    fields |= {"tools": tools} if tools else {}
    result = server.openai.chat.completions.create(
        model="m", messages=messages, stream=streams, extra_body=fields
    )
    choices = [choice for chunk in (result if streams else [result]) for choice in chunk.choices]
    parts = [(choice.delta if streams else choice.message).model_dump() for choice in choices]
    calls = {}
    for part in parts:
        for place, call in enumerate(part["tool_calls"] or ()):
            calls.setdefault(call.get("index", place), []).append(call["function"])
    return Answer(
        _joined(parts, "reasoning") + _joined(parts, "reasoning_content"),
        _joined(parts, "content"),
        [(_joined(pieces, "name"), _joined(pieces, "arguments")) for pieces in calls.values()],
        choices[-1].finish_reason == "tool_calls",
    )


def responses(server, streams, tools=(), **fields):
    tools = [{"type": tool["type"], **tool.get("function", tool)} for tool in tools]
    result = server.openai.responses.create(
        model="m", input=[QUESTION], tools=tools, stream=streams, extra_body=fields
    )
    items = ([*result][-1].response if streams else result).output
    calls = [item for item in items if item.type.endswith("_call")]
    return Answer(
        *(
            "".join(part.text for item in items if item.type == kind for part in item.content)
            for kind in ("reasoning", "message")
        ),
        [(getattr(call, "name", call.type), call.arguments) for call in calls],
        any(call.status == "completed" for call in calls),
    )


def messages(server, streams, tools=(), **fields):
    functions = [tool["function"] for tool in tools]
    fields["tools"] = [{"name": each["name"], "input_schema": each["parameters"]} for each in functions]
    request = {"model": "m", "messages": [QUESTION], "max_tokens": 999, "extra_body": fields}
    if streams:
        with server.anthropic.messages.stream(**request) as stream:
            message = stream.get_final_message()
    else:
        message = server.anthropic.messages.create(**request)
    blocks = [block.model_dump() for block in message.content]
    return Answer(
        _joined(blocks, "thinking"),
        _joined(blocks, "text"),
        [(block["name"], json.dumps(block["input"])) for block in blocks if block["type"] == "tool_use"],
        message.stop_reason == "tool_use",
    )


def _joined(parts, key):
    return "".join(part.get(key) or "" for part in parts)
