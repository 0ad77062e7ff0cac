"""Completions and chunks, judged by the `openai` package's types and its accumulator."""

import asyncio
import json

import openai
import pydantic
import pytest
from openai.lib.streaming.chat import ChatCompletionStreamState
from openai.types.chat import ChatCompletion, ChatCompletionChunk, ChatCompletionFunctionTool

import chat_formats
from chat_formats.adapters.openai import Completion, read_request
from tests.support import turns
from tests.support.replies import CORE, REPLIES, TOOLS

COMPLETION = Completion("a-model")
PARSER = chat_formats.get("qwen3").parser(TOOLS)
CALL = '<tool_call>\n{"name": "clock", "arguments": {}}\n</tool_call>'
HALF_A_CALL = '<tool_call>\n{"name": "forecast", "arguments": {"city": '


def accumulated(chunks):
    state = ChatCompletionStreamState()
    for chunk in chunks:
        state.handle_chunk(ChatCompletionChunk.model_validate_json(json.dumps(chunk), strict=True))
    return state.current_completion_snapshot


def essence(completion):
    (choice,) = completion.choices
    message = choice.message
    calls = [(c.id, c.type, c.function.name, c.function.arguments) for c in message.tool_calls or ()]
    reasoning = getattr(message, "reasoning_content", None)
    return (
        completion.id,
        completion.model,
        choice.finish_reason,
        message.role,
        message.content,
        reasoning,
        calls,
    )


@pytest.mark.parametrize(
    ("name", "reply", "reason"),
    [
        *((name, REPLIES[name], "tool_calls") for name in CORE),
        ("qwen3", f"{CALL}\nand\n{REPLIES['hermes']}", "tool_calls"),
        ("qwen3", "Hello", "stop"),
        ("qwen3", "", "stop"),
        ("qwen3", "<think>\nHm", "length"),
        ("qwen3", "<think>\nHm<|im_end|>", "stop"),
    ],
)
def test_chunks_add_up_to_the_whole_completion(name, reply, reason):
    parser = chat_formats.get(name).parser(TOOLS)
    whole = ChatCompletion.model_validate(COMPLETION.whole(parser.parse(reply, id_seed=1)), strict=True)
    chunks = list(COMPLETION.chunks(parser.stream(id_seed=1), reply))
    assert essence(accumulated(chunks)) == essence(whole)
    assert [chunk["choices"][0]["finish_reason"] for chunk in chunks] == [None] * (len(chunks) - 1) + [reason]


def test_async_text_gives_the_same_chunks():
    reply = REPLIES["qwen3"] + "<tool"

    async def arriving():
        for char in reply:
            yield char

    async def collect():
        return [chunk async for chunk in COMPLETION.async_chunks(PARSER.stream(id_seed=1), arriving())]

    assert asyncio.run(collect()) == list(COMPLETION.chunks(PARSER.stream(id_seed=1), reply))


def test_the_engine_is_asked_last_whether_it_ran_out_of_tokens():
    texts = ["Hel", "lo"]
    arriving = (texts.pop(0) for _ in range(2))
    chunks = COMPLETION.chunks(PARSER.stream(), arriving, truncated=lambda: not texts)
    assert accumulated(chunks).choices[0].finish_reason == "length"


@pytest.mark.parametrize(
    ("end", "reason", "status"), [("", "length", "truncated"), ("?}", "stop", "malformed")]
)
def test_a_damaged_reply_never_finishes_as_tool_calls(end, reason, status):
    reply = f"{CALL}\n{HALF_A_CALL}{end}"
    (choice,) = COMPLETION.whole(PARSER.parse(reply))["choices"]
    assert [call["function"]["name"] for call in choice["message"]["tool_calls"]] == ["clock"]
    *_, last = COMPLETION.chunks(PARSER.stream(), reply)
    for ending in (choice, last["choices"][0]):
        assert (ending["finish_reason"], ending["status"], ending.get("unparsed", "")) == (
            reason,
            status,
            end,
        )
        assert ending["unfinished_call"]["function"]["name"] == "forecast"


def test_each_completion_has_its_own_id_and_takes_usage():
    usage = {"prompt_tokens": 1, "completion_tokens": 2, "total_tokens": 3}
    whole = ChatCompletion.model_validate(Completion("a-model").whole(PARSER.parse("Hi"), usage))
    assert whole.usage.total_tokens == 3
    assert whole.id != COMPLETION.id


def test_usage_has_a_chunk_without_choices():
    usage = {"prompt_tokens": 1, "completion_tokens": 2, "total_tokens": 3}
    chunk = ChatCompletionChunk.model_validate(COMPLETION.usage_chunk(usage), strict=True)
    assert (chunk.id, chunk.choices, chunk.usage.total_tokens) == (COMPLETION.id, [], 3)


def test_a_call_has_its_id_in_one_chunk():
    deltas = [chunk["choices"][0]["delta"] for chunk in COMPLETION.chunks(PARSER.stream(), CALL)]
    assert sum("id" in call for delta in deltas for call in delta.get("tool_calls", ())) == 1


@pytest.mark.parametrize("rest", ["", f"\n{REPLIES['hermes']}"], ids=["one", "two"])
def test_the_old_functions_get_one_function_call(rest):
    functions = [tool["function"] for tool in TOOLS]
    body = {"messages": [turns.QUESTION], "functions": functions, "function_call": {"name": "clock"}}
    request = read_request(body)
    assert not read_request(body | {"function_call": "auto"}).parallel_tool_calls
    assert request.prepare(chat_formats.from_template(turns.TEMPLATE))[1].request.must_call
    completion = Completion("a-model", tools=request.tools)
    whole = ChatCompletion.model_validate(completion.whole(PARSER.parse(CALL + rest)), strict=True)
    for response in (whole, accumulated(completion.chunks(PARSER.stream(), CALL + rest))):
        (choice,) = response.choices
        assert (choice.finish_reason, choice.message.tool_calls) == ("function_call", None)
        assert choice.message.function_call.model_dump() == {"name": "clock", "arguments": "{}"}


def test_the_packages_tool_objects_are_taken_like_dicts():
    class Forecast(pydantic.BaseModel):
        city: str

    qwen3 = chat_formats.get("qwen3")
    assert (
        qwen3.parser(list(map(ChatCompletionFunctionTool.model_validate, TOOLS))).to_json()
        == PARSER.to_json()
    )
    grammar = qwen3.parser([openai.pydantic_function_tool(Forecast)], "required").grammar()
    assert grammar.accepts('<tool_call>\n{"name": "Forecast", "arguments": {"city": "Oslo"}}\n</tool_call>')


def test_the_example():
    *events, last = [line.removeprefix("data: ") for line in turns.run_example("openai_events.py") if line]
    assert last == "[DONE]"
    turns.assert_calls_for_weather(accumulated(map(json.loads, events)).choices[0].message.model_dump())
