"""Other spellings of a format's reply, which its models or their relatives write."""

import json

import pytest

import chat_formats
from tests.support.promises import calls_of, read
from tests.support.replies import ARGUMENTS, REPLIES, SAID, THOUGHT, TOOLS

CALL = ("forecast", json.loads(ARGUMENTS))


def changed(name, old, new):
    assert old in REPLIES[name]
    return name, REPLIES[name].replace(old, new)


READ = [
    changed("beam", "Oslo\n</rfl:parameter>", "Oslo"),
    ("beam", f"{REPLIES['beam']}<|end|><|start|>assistant<|channel|>final<|message|>{SAID}"),
    changed("command-a-plus", "<|START_ACTION|>", f"{SAID}<|START_ACTION|>"),
    changed("command-a-plus", "<|START_ACTION|>", f"<|START_TEXT|>{SAID}<|START_ACTION|>"),
    ("ernie-4.5", f"{THOUGHT}</think>{REPLIES['hermes']}"),
    changed("gpt-oss", "|>", "|> "),
    ("laguna", f"{SAID}<tool_call>{REPLIES['laguna-2.1'].partition('<tool_call>')[2]}\n</assistant>"),
    ("laguna-2.1", f"<think>{THOUGHT}\n</think>{REPLIES['laguna']}"),
    changed("ling3", "forecast\n", "forecast"),
    ("llama4-json", REPLIES["llama3"]),
    changed("minicpm5", '"', "'"),
    changed("minicpm5", "Oslo", "<![CDATA[Oslo]]>"),
    ("ministral3", REPLIES["mistral-nemo"]),
    ("ministral3", REPLIES["mistral-nemo"].replace(', "id": "a1B2c3D4e"', "")),
    ("pythonic", f"<|python_start|>{REPLIES['pythonic']}<|python_end|>"),
    ("xlam", f"```\n{REPLIES['xlam']}\n```"),
    ("xlam", f"{SAID}[TOOL_CALLS]{REPLIES['xlam']}"),
    ("xlam", f"<think>{THOUGHT}</think>\n{REPLIES['xlam']}"),
    ("xlam", f"{SAID}<tool_call>{REPLIES['xlam']}</tool_call>"),
]
WRITTEN = [
    changed("dots", "\n", ""),
    ("granite-3", "<|tool_call|>" + json.dumps([{"name": CALL[0], "arguments": CALL[1]}], indent=4)),
    changed("intern-s1", "\n<|action_end|>", "<|action_end|>"),
    changed("ling3", "</arg_value><", "</arg_value>\n<"),
    changed("longcat", "\n", ""),
]


@pytest.mark.parametrize(("name", "reply"), READ + WRITTEN)
def test_another_spelling_is_the_same_call(name, reply):
    message = read(chat_formats.get(name).parser(TOOLS), reply, in_grammar=(name, reply) in WRITTEN)
    assert (calls_of(message), message.status) == ([CALL], "complete")
    assert message.reasoning.strip() == (THOUGHT if THOUGHT in reply else "")
    assert message.content.strip() == (SAID if SAID in reply else "")


def test_a_lazy_grammar_lets_the_last_block_end():
    grammar = chat_formats.get("inkling").parser(TOOLS).grammar(lazy=True)
    assert grammar.accepts('clock<|content_invoke_tool_json|>{"name":"clock","args":{}}<|end_message|>')


CLOCK = '{"name": "clock", "arguments": {}}'
K3_CALLS = REPLIES["kimi-k3"].replace(SAID, "")


@pytest.mark.parametrize(
    ("name", "choice", "text"),
    [
        ("granite-20b-fc", "auto", f"<function_call> {CLOCK} <function_call> {CLOCK} "),
        ("llama3", "auto", f"{REPLIES['llama3']}; {REPLIES['llama3']}"),
        (
            "gpt-oss",
            "auto",
            "<|channel|>commentary<|message|>a<|end|><|start|>assistant<|channel|>final<|message|>b",
        ),
        ("pythonic", "auto", "[clock()"),
        ("muse", "auto", " to=commentary<|message|>a<|eom|><|start|>assistant to=user<|message|>b"),
        ("kimi-k3", "required", K3_CALLS),
        ("kimi-k3", {"name": "forecast"}, K3_CALLS),
        ("deepseek_v41", "required", REPLIES["deepseek-v4.1"].replace(SAID, "")),
    ],
)
def test_the_grammar_takes_what_the_model_writes(name, choice, text):
    assert not read(chat_formats.get(name).parser(TOOLS, choice), text, in_grammar=True).notes


@pytest.mark.parametrize("written", ["Tromsø 🌧", r"Troms\u00f8 \ud83c\udf27", r"Troms\u00F8 \uD83C\uDF27"])
def test_a_constant_may_be_escaped(written):
    parser = chat_formats.get("llama3").parser(
        [{"name": "f", "parameters": {"properties": {"a": {"enum": ["Tromsø 🌧"]}}}}]
    )
    message = read(parser, f'{{"name": "f", "parameters": {{"a": "{written}"}}}}', in_grammar=True)
    assert (calls_of(message), message.notes) == ([("f", {"a": "Tromsø 🌧"})], [])


NEXT_MESSAGE = "<|end|><|start|> assistant"


@pytest.mark.parametrize(
    "head",
    [
        " to=functions.clock<|channel|> commentary <|constrain|>  json",
        "<|channel|> commentary to=functions.clock",
    ],
)
def test_llm_jp_writes_a_message_for_each_call(head):
    reply = f"{REPLIES['llm-jp-4.1']}{NEXT_MESSAGE}{head}<|message|> {{}}"
    message = read(chat_formats.get("llm-jp-4.1").parser(TOOLS), reply, in_grammar=True)
    assert (message.reasoning, calls_of(message), message.notes) == (THOUGHT, [CALL, ("clock", {})], [])


@pytest.mark.parametrize(("written", "text"), [("a", "a"), (" a", "a"), ("  a", " a")])
def test_one_space_after_a_marker_of_llm_jp_is_no_text(written, text):
    reply = f"<|channel|> analysis<|message|>{written}{NEXT_MESSAGE}<|channel|> final<|message|>{written}"
    message = read(chat_formats.get("llm-jp-4.1").parser(TOOLS), reply, in_grammar=True)
    assert (message.reasoning, message.content) == (text, text)


def test_a_key_with_a_space_ends_the_value_before_it_where_keys_are_tags():
    keys = {"is on": {"type": "boolean"}, "first name": {"type": "string"}}
    parser = chat_formats.get("minimax-m3").parser([{"name": "f", "parameters": {"properties": keys}}])
    call = '§<invoke name="f">§<is on>true§</is on>§<first name>Al§</first name>§</invoke>'
    reply = f"§<tool_call>\n{call}\n§</tool_call>".replace("§", "]<]minimax[>[")
    assert calls_of(read(parser, reply, in_grammar=True)) == [("f", {"is on": True, "first name": "Al"})]
