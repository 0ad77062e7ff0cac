"""What the real model must get through on every stack, and the examples' files."""

import json
import os
import subprocess
import sys

import jsonschema

import chat_formats
from chat_formats.syntax import Reasoning, Syntax
from tests.support import ROOT

EXAMPLES = ROOT / "examples"
TEMPLATE = EXAMPLES / "chat_template.jinja"
TOOLS = json.loads((EXAMPLES / "tools.json").read_bytes())
QUESTION = {"role": "user", "content": "What is the weather in Paris?"}
FORCED = {"type": "function", "function": {"name": "get_weather"}}

# The model knows no marker that ends reasoning, but it does end a sentence.
ONE_SENTENCE = chat_formats.ChatFormat(
    "one-sentence",
    Syntax(reasoning=Reasoning("Thought:", ".")),
    stop="<|im_end|>",
    usual_start=chat_formats.Start.REASONING,
)
CAPITAL_PROMPT = "<|im_start|>user\nWhat is the capital of France?<|im_end|>\n<|im_start|>assistant\nThought:"
CAPITAL_SCHEMA = {
    "type": "object",
    "properties": {"capital": {"enum": ["Paris", "Rome"]}, "sure": {"type": "boolean"}},
    "required": ["capital", "sure"],
}
CAPITAL_FORMAT = {"type": "json_schema", "json_schema": {"name": "capital", "schema": CAPITAL_SCHEMA}}


def assert_calls_for_weather(message):
    (call,) = message["tool_calls"]
    assert call["function"]["name"] == "get_weather"
    jsonschema.validate(json.loads(call["function"]["arguments"]), TOOLS[0]["function"]["parameters"])


def assert_completes_a_turn(chat):
    """`chat(messages, tool_choice)` offers `TOOLS`, and gives an OpenAI message."""
    called = chat([QUESTION], FORCED)
    assert_calls_for_weather(called)
    result = {"role": "tool", "tool_call_id": called["tool_calls"][0]["id"], "content": "It is 23 degrees."}
    answer = chat([QUESTION, called, result], "none")
    assert "23" in answer["content"]
    assert "tool_calls" not in answer


def assert_thinks_and_then_answers(message):
    assert "Paris" in message["reasoning_content"]
    jsonschema.validate(json.loads(message["content"]), CAPITAL_SCHEMA)


def run_example(name, *arguments):
    """The lines that it prints."""
    command = [sys.executable, EXAMPLES / name, *arguments]
    one_thread = os.environ | {"OMP_NUM_THREADS": "1"}  # Other tests use the other cores.
    done = subprocess.run(command, env=one_thread, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()
