"""A tool loop of two turns by each real client. It gives the call's name and arguments, and the answer."""

import json

import anthropic
import openai

from tests.support import turns

FUNCTION = turns.TOOLS[0]["function"]
_CALL = '<tool_call>\n{"name": "get_weather", "arguments": {"city": "Rome"}}\n</tool_call>'
RESULT = "It is 23 degrees."
ASKED = [
    {"role": "user", "content": "What is the weather in Rome?"},
    {"role": "assistant", "content": _CALL},
    {"role": "user", "content": "The tool says: It is 9 degrees."},
    {"role": "assistant", "content": "It is 9 degrees in Rome."},
    turns.QUESTION,
]
"""The small model follows this example where no grammar makes it call."""
OPTIONS = {"model": "small", "extra_body": {"temperature": 0}}


def chat_loop(url, streams):
    client = openai.OpenAI(base_url=f"{url}/v1", api_key="none").chat.completions

    def ask(messages, choice):
        fields = {
            "messages": messages,
            "tools": turns.TOOLS,
            "tool_choice": choice,
            "max_tokens": 80,
            **OPTIONS,
        }
        if not streams:
            return client.create(**fields).choices[0].message
        with client.stream(**fields) as stream:
            return stream.until_done().current_completion_snapshot.choices[0].message

    [call] = (called := ask(ASKED, turns.FORCED)).tool_calls
    answer = ask([*ASKED, called, {"role": "tool", "tool_call_id": call.id, "content": RESULT}], "none")
    return call.function.name, json.loads(call.function.arguments), answer.content


def messages_loop(url, streams):
    client = anthropic.Anthropic(base_url=url, api_key="none").messages
    tool = {
        "name": FUNCTION["name"],
        "description": FUNCTION["description"],
        "input_schema": FUNCTION["parameters"],
    }

    def ask(messages, choice):
        fields = {"messages": messages, "tools": [tool], "tool_choice": choice, "max_tokens": 80, **OPTIONS}
        if not streams:
            return client.create(**fields)
        with client.stream(**fields) as stream:
            return stream.get_final_message()

    [call] = (called := ask(ASKED, {"type": "tool", "name": tool["name"]})).content
    assert called.stop_reason == "tool_use"
    result = {"role": "user", "content": [{"type": "tool_result", "tool_use_id": call.id, "content": RESULT}]}
    answer = ask([*ASKED, {"role": "assistant", "content": called.content}, result], {"type": "none"})
    return call.name, call.input, answer.content[0].text


def responses_loop(url, streams):
    client = openai.OpenAI(base_url=f"{url}/v1", api_key="none").responses
    tools = [{"type": "function", **FUNCTION}]

    def ask(items, choice):
        fields = {"input": items, "tools": tools, "tool_choice": choice, "max_output_tokens": 80, **OPTIONS}
        if not streams:
            return client.create(**fields)
        with client.stream(**fields) as stream:
            return [*stream][-1].response

    [call] = ask(ASKED, {"type": "function", "name": FUNCTION["name"]}).output
    answer = ask(
        [*ASKED, call, {"type": "function_call_output", "call_id": call.call_id, "output": RESULT}],
        "none",
    )
    return call.name, json.loads(call.arguments), answer.output_text
