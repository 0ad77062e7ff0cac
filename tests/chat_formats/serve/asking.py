"""One question by each real client, whole or streamed, and its answer in one shape."""

import json
from functools import cache
from typing import NamedTuple

import anthropic
import httpx
import openai
import pytest

from tests.support import turns
from tests.support.upstream import chunks, completion

FUNCTION = turns.TOOLS[0]["function"]
CALL = '<tool_call>\n{"name": "get_weather", "arguments": {"city": "Paris"}}\n</tool_call>'
PARIS = ("get_weather", {"city": "Paris"})
ERRORS = (openai.APIError, anthropic.APIError)
ASKED = {"model": "qwen3:8b", "messages": [turns.QUESTION]}

http = httpx.Client(trust_env=False, timeout=30)


class Got(NamedTuple):
    reasoning: str
    content: str
    calls: list
    ending: str
    usage: tuple
    """The tokens of the whole prompt, the cached ones, and those written."""


@cache
def gpt(url, key="none"):
    return openai.OpenAI(base_url=f"{url}/v1", api_key=key, max_retries=0, timeout=30)


@cache
def claude(url, key="none"):
    return anthropic.Anthropic(base_url=url, api_key=key, max_retries=0, timeout=30)


def chat(url, streams, model="qwen3:8b", stop=None, **extra):
    client = gpt(url).chat.completions
    fields = ASKED | {"model": model, "tools": turns.TOOLS, "stop": stop, "extra_body": extra}
    if streams:
        with client.stream(**fields, stream_options={"include_usage": True}) as stream:
            response = stream.until_done().current_completion_snapshot
    else:
        response = client.create(**fields)
    message, usage = response.choices[0].message, response.usage
    return Got(
        getattr(message, "reasoning_content", ""),
        message.content or "",
        [_call(it.function.name, it.function.arguments) for it in message.tool_calls or ()],
        response.choices[0].finish_reason,
        (usage.prompt_tokens, usage.prompt_tokens_details.cached_tokens, usage.completion_tokens),
    )


def messages(url, streams, model="qwen3:8b", stop=None, **extra):
    client = claude(url).messages
    tools = [{"name": FUNCTION["name"], "input_schema": FUNCTION["parameters"]}]
    fields = ASKED | {"model": model, "tools": tools, "max_tokens": 99, "stop_sequences": stop}
    if streams:
        with client.stream(**fields, extra_body=extra) as stream:
            message = stream.get_final_message()
    else:
        message = client.create(**fields, extra_body=extra)
    usage, endings = message.usage, {"end_turn": "stop", "tool_use": "tool_calls", "max_tokens": "length"}
    cached = usage.cache_read_input_tokens
    return Got(
        "".join(it.thinking for it in message.content if it.type == "thinking"),
        "\n\n".join(it.text for it in message.content if it.type == "text"),
        [(it.name, it.input) for it in message.content if it.type == "tool_use"],
        endings.get(message.stop_reason, message.stop_reason),
        (usage.input_tokens + cached, cached, usage.output_tokens),
    )


def responses(url, streams, model="qwen3:8b", stop=None, **extra):
    client = gpt(url).responses
    tools = [{"type": "function", **FUNCTION}]
    fields = {"model": model, "input": [turns.QUESTION], "tools": tools, "extra_body": extra | {"stop": stop}}
    if streams:
        with client.stream(**fields) as stream:
            response = [*stream][-1].response
    else:
        response = client.create(**fields)
    items, usage = response.output, response.usage
    calls = [_call(it.name, it.arguments) for it in items if it.type == "function_call"]
    cut = response.incomplete_details and response.incomplete_details.reason
    return Got(
        "".join(it.content[0].text for it in items if it.type == "reasoning"),
        "\n\n".join(it.content[0].text for it in items if it.type == "message"),
        calls,
        "length" if cut == "max_output_tokens" else cut or ("tool_calls" if calls else "stop"),
        (usage.input_tokens, usage.input_tokens_details.cached_tokens, usage.output_tokens),
    )


def _call(name, arguments):
    return name, json.loads(arguments) if arguments.endswith("}") else arguments


def script(engine, text, is_cut_off=False):
    """The events in which an engine's upstream gives this raw text."""
    if engine == "chat":
        return chunks(text, finish_reason="length" if is_cut_off else "stop")
    return completion(text, stop_type="limit" if is_cut_off else "eos")


each_api = pytest.mark.parametrize("ask", [chat, messages, responses])
each_engine = pytest.mark.parametrize("engine", ["chat", "llama-server"])
whole_and_streamed = pytest.mark.parametrize("streams", [False, True], ids=["whole", "streamed"])
