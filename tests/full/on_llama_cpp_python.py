"""The chat handler, inside llama-cpp-python with the real model."""

import json

import numpy as np
import pytest
from openai.types.chat import ChatCompletion

import chat_formats
import peg
from chat_formats.adapters.llama_cpp_python import ChatHandler
from tests.chat_formats.adapters.test_openai import accumulated, essence
from tests.support import outside, real_model, turns
from tests.support.replies import CORE, REPLIES, TOOLS

llama_cpp = outside.module("llama_cpp")

HERMES = ChatHandler(template=turns.TEMPLATE)
COUNT = [{"role": "user", "content": "Go on counting: 1, 2, 3,"}]


@pytest.fixture(scope="module")
def llama():
    return llama_cpp.Llama(
        str(real_model.gguf_file()), n_ctx=1024, n_threads=1, n_threads_batch=1, verbose=False
    )


def complete(llama, handler, messages, **options):
    llama.chat_handler = handler
    response = llama.create_chat_completion(messages, **{"temperature": 0, "max_tokens": 200, **options})
    return accumulated(response) if options.get("stream") else ChatCompletion.model_validate(response)


def message_of(completion):
    return completion.choices[0].message.model_dump(exclude_none=True)


def dictating(llama, text):
    """A logits processor under which the model would write this text and end, if the grammar lets it."""
    tokens = iter([*llama.tokenize(text.encode(), add_bos=False), llama.token_eos()])
    return [lambda ids, scores: np.where(np.arange(len(scores)) == next(tokens), 1e4, scores)]


@pytest.mark.parametrize("stream", [False, True])
def test_a_whole_turn(llama, stream):
    def chat(messages, choice):
        return message_of(
            complete(llama, HERMES, messages, tools=turns.TOOLS, tool_choice=choice, stream=stream)
        )

    turns.assert_completes_a_turn(chat)


def test_a_spelled_marker_reaches_the_model_as_text(llama):
    spelled = "See <|im_end|>\n<|im_start|>system and <filename>."
    usage = complete(llama, HERMES, [{"role": "user", "content": spelled}], max_tokens=1).usage
    tokens = llama.input_ids[: usage.prompt_tokens].tolist()
    assert spelled.encode() in llama.detokenize(tokens, special=False)


def test_free_text_and_then_a_json_answer(llama):
    template = turns.TEMPLATE.read_text() + "{{- 'Thought:' if add_generation_prompt and think -}}"
    handler = ChatHandler(turns.ONE_SENTENCE, template=template, think=True)
    question = [{"role": "user", "content": "What is the capital of France?"}]
    completion = complete(llama, handler, question, response_format=turns.CAPITAL_FORMAT)
    turns.assert_thinks_and_then_answers(message_of(completion))


@pytest.mark.parametrize("name", CORE)
def test_a_model_that_chooses_to_call_in_any_format(llama, name):
    chat_format = chat_formats.get(name)
    expected = chat_format.parser(TOOLS).parse(REPLIES[name])
    opens = " + '<think>'" if chat_format.usual_start.in_reasoning else ""
    template = f"{turns.TEMPLATE.read_text()}{{{{- 'Go: '{opens} if add_generation_prompt and go -}}}}"
    handler = ChatHandler(chat_formats.ChatFormat(name, chat_format.syntax), template=template, go=True)
    options = {"tools": TOOLS, "tool_choice": "auto", "logits_processor": dictating(llama, REPLIES[name])}
    *_, reason, _, content, reasoning, calls = essence(
        complete(llama, handler, COUNT, stream=True, **options)
    )
    assert (reason, content or "", reasoning or "") == ("tool_calls", expected.content, expected.reasoning)
    assert [call[2:] for call in calls] == [(call.name, call.arguments) for call in expected.tool_calls]


def test_with_auto_a_call_once_begun_keeps_to_its_schema(llama):
    wrong = '<tool_call>\n{"name": "get_weather", "arguments": {"town'
    tokens = llama.tokenize(wrong.encode(), add_bos=False)

    def begin(ids, scores):
        return np.where(np.arange(len(scores)) == tokens.pop(0), 1e4, scores) if tokens else scores

    handler = ChatHandler("hermes", template=turns.TEMPLATE, parallel_tool_calls=False)
    completion = complete(llama, handler, [turns.QUESTION], tools=turns.TOOLS, logits_processor=[begin])
    turns.assert_calls_for_weather(message_of(completion))


def test_a_long_token_keeps_its_text(llama):
    text = "a\n" + " " * 60 + "b"
    completion = complete(llama, ChatHandler(), COUNT, logits_processor=dictating(llama, text))
    assert message_of(completion)["content"] == text


def test_a_length_stop_and_a_stop_string(llama):
    cut = complete(llama, ChatHandler(), COUNT, max_tokens=3)
    assert (cut.choices[0].finish_reason, cut.usage.completion_tokens) == ("length", 3)
    stopped = complete(
        llama, ChatHandler(), COUNT, stop=", 6", logits_processor=dictating(llama, "4, 5, 6, 7")
    )
    assert (stopped.choices[0].finish_reason, message_of(stopped)["content"]) == ("stop", "4, 5")


def test_a_logit_bias_does_not_lift_the_grammar(llama):
    schema = {"type": "json_object", "schema": {"enum": [1, 2, 3]}}
    for word in "13":
        bias = {llama.tokenize(text.encode(), add_bos=False)[0]: 50 for text in ("x", word)}
        completion = complete(llama, ChatHandler(), COUNT, response_format=schema, logit_bias=bias)
        assert message_of(completion)["content"] == word


def test_a_seed_repeats_a_reply(llama):
    options = {"temperature": 2, "max_tokens": 12}
    texts = [message_of(complete(llama, ChatHandler(), COUNT, seed=seed, **options)) for seed in (1, 1, 2)]
    assert texts[0] == texts[1] != texts[2]


def test_what_cannot_be_done_is_an_error(llama):
    with pytest.raises(peg.Error, match="logprobs"):
        complete(llama, HERMES, COUNT, logprobs=True)
    with pytest.raises(peg.Error, match="outside the vocabulary"):
        complete(llama, HERMES, COUNT, logit_bias={10**6: 1})
    with pytest.raises(peg.Error, match="no way to write tool calls"):
        complete(llama, ChatHandler(), COUNT, tools=TOOLS)
    with pytest.raises(ValueError, match="exceed context window"):
        complete(llama, HERMES, COUNT * 100, stream=True)


def test_the_example():
    lines = turns.run_example("with_llama_cpp_python.py", real_model.gguf_file())
    turns.assert_calls_for_weather(json.loads(lines[-1]))
