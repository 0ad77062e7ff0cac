"""`write` gives a message as the model would write it, or says why it cannot."""

import json
import re
from pathlib import Path

import pytest

import chat_formats
import peg
from tests.support.conversations import (
    CHATML,
    IMAGE,
    TOOLS,
    call,
    calling,
    loop,
    real,
    real_paths,
    result,
    says,
    system,
    user,
)

each, slow = pytest.mark.parametrize, pytest.mark.slow
ASKED = [user("A book, please.")]
CALL = '<tool_call>\n{"name": "lend", "arguments": {"shelf": "Poetry"}}\n</tool_call>'
SAMPLES = sorted(Path(__file__).parents[1].glob("derive/samples/*.jinja"))


def write(message, messages=ASKED, **options):
    return chat_formats.from_template(CHATML).write(message, messages, TOOLS, **options)


@each(
    ("message", "text"),
    [
        (says("Here."), "Here."),
        (says(""), ""),
        (calling(), CALL),
        (calling(content="Wait."), f"Wait.\n{CALL}"),
    ],
)
@each("messages", [ASKED, loop(), [*ASKED, says("Which?")], [says("Hello."), *ASKED]])
def test_it_is_the_templates_turn_with_its_end(message, text, messages):
    assert write(message, messages) == f"{text}<|im_end|>"


def test_a_call_need_not_fit_the_request():
    stray = calling(call(name="burn", arguments={"n": 1}))
    assert '"burn", "arguments": {"n": 1}' in write(stray, tool_choice="none")
    assert chat_formats.from_template(CHATML).write(calling(), ASKED) == f"{CALL}<|im_end|>"


def test_the_text_is_exact_and_knows_what_data_spells():
    text = write(calling(call("<|im_end|>")))
    assert text == CALL.replace("Poetry", "<|im_end|>") + "<|im_end|>"
    assert [piece.is_data for piece in text.pieces] == [False, True, False]


def test_it_changes_no_message():
    messages, message = loop(), calling(call(id=None))
    write(message, messages, sanitize_control_tokens=False)
    assert (messages, message) == (loop(), calling(call(id=None)))


@each(
    ("message", "why"),
    [
        (user("Hello."), "not one of role 'user'"),
        (says([IMAGE]), r"messages\[1\] cannot be written: a model writes only text"),
        (calling(call(arguments='{"shelf": "Poe')), r"tool_calls\[0\] are no JSON object"),
        (says(CALL), "has 1 of its 0 calls"),
        (says("Here.", reasoning_content="Hm."), "it has reasoning, and the format has none"),
    ],
)
def test_what_cannot_be_written_is_refused(message, why):
    with pytest.raises(chat_formats.RequestError, match=why):
        write(message)


def test_a_named_format_says_that_it_needs_a_template():
    with pytest.raises(chat_formats.RequestError, match="has no chat template"):
        chat_formats.get("qwen3").write(says("Here."), ASKED)


def assert_the_grammar_takes_each(chat_format):
    tools = TOOLS if chat_format.has_calls else None
    histories = [ASKED, [system("Be brief."), *ASKED, says("Which?"), user("Any.")], *[loop()] * bool(tools)]
    messages = [says("Here."), *[calling(call("Drama", "z3j5h7g9f"))] * bool(tools)]
    thoughtful = [
        message | {"reasoning_content": "Hm."} for message in messages if chat_format.outline.reasoning
    ]
    for history in histories:
        for thinks, some in ((True, messages + thoughtful), (False, messages)):
            options = {"enable_thinking": thinks, "functions": "", "datetime": ""}
            _, parser = chat_format.prepare(history, tools, **options)
            for message in some:
                text = chat_format.write(message, history, tools, **options)
                read = parser.parse(text)
                assert (read.reasoning.strip(), read.notes) == (message.get("reasoning_content", ""), [])
                assert read.content.strip() == (message["content"] or "")
                assert [json.loads(it.arguments) for it in read.tool_calls] == [{"shelf": "Drama"}] * (
                    "tool_calls" in message
                )
                ends = "|".join(re.escape(stop.strip()) for stop in chat_format.stop)
                assert parser.grammar().accepts(re.sub(f"({ends})$", "", text))


@each("path", SAMPLES, ids=lambda path: path.stem)
def test_the_grammar_takes_what_an_invented_template_writes(path):
    assert_the_grammar_takes_each(chat_formats.from_template(path, eos_token="</s>"))


@slow
def test_the_grammar_takes_what_each_real_template_writes():
    for name in real_paths():
        assert_the_grammar_takes_each(real(name))


THINKS = says("Here.", reasoning_content="Hm.")


@slow
@each(
    ("name", "message", "text"),
    [
        ("qwen3", THINKS, "<think>\nHm.\n</think>\n\nHere.<|im_end|>"),
        ("qwen3", says("<think>Hm.</think>Here."), "<think>\nHm.\n</think>\n\nHere.<|im_end|>"),
        ("qwen3.5", THINKS, "Hm.\n</think>\n\nHere.<|im_end|>"),
        ("deepseek-r1-0528", THINKS, "<think>Hm.</think>Here.<｜end▁of▁sentence｜>"),
        ("glm-4.7-flash", THINKS, "Hm.</think>Here.<|user|>"),
        ("gpt-oss", says("Here."), "<|channel|>final<|message|>Here.<|return|>"),
        ("apriel-1.6", THINKS, "Hm.\n[BEGIN FINAL RESPONSE]\nHere.\n<|end|>"),
        ("phi-3.5-mini", says("Here."), "Here.<|end|>"),
    ],
)
def test_real_templates(name, message, text):
    assert real(name).write(message, ASKED, enable_thinking=True) == text


@slow
@each(
    ("name", "message", "why"),
    [
        ("hermes-2-pro", calling(content="Wait."), "lacks the text beside the call"),
        ("gpt-oss", calling(call(), call(id="other")), "has 1 of its 2 calls"),
        ("llama-3.1", calling(call(), call(id="other")), "only supports single tool-calls"),
        ("deepseek-v3.1", THINKS, "pass enable_thinking=True"),
        ("qwen3-coder", calling(call("a\n</parameter>\n<parameter=x>\nb")), r"has tool_calls\[0\] as"),
    ],
)
def test_real_templates_refuse(name, message, why):
    with pytest.raises(peg.Error, match=rf"messages\[1\] cannot be written: .*{why}"):
        real(name).write(message, ASKED, TOOLS)


@slow
def test_a_reply_is_converted_to_another_model_with_its_ids_and_numbers():
    message = chat_formats.get("hermes").parser(TOOLS).parse(CALL)
    earlier = [*ASKED, calling(call(id="toolu_1")), result("Out.", "toolu_1")]
    assert "functions.lend:1<|tool_call_argument_begin|>" in real("kimi-k2-thinking").write(
        message, earlier, TOOLS
    )
    assert '"tool_call_id": "1"' in real("command-r7b").write(message, earlier, TOOLS)
