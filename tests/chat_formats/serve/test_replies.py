"""What holds for every API and both engines."""

import json
import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from chat_formats import Delta
from chat_formats.messages import CONTENT
from chat_formats.serve.reply import Reply
from tests.chat_formats.serve.asking import (
    ASKED,
    CALL,
    PARIS,
    Got,
    chat,
    claude,
    each_api,
    each_engine,
    gpt,
    http,
    messages,
    script,
    whole_and_streamed,
)
from tests.support.upstream import WAIT


@each_engine
@each_api
@whole_and_streamed
def test_text_a_call_and_the_usage_arrive(upstream, urls, engine, ask, streams):
    upstream.script = script(engine, f"One\u2028moment ☺.\n{CALL}")
    assert ask(urls[engine], streams) == Got("", "One\u2028moment ☺.", [PARIS], "tool_calls", (50, 30, 7))


@each_engine
@each_api
def test_sampling_options_pass_through_and_hints_do_not(upstream, urls, engine, ask):
    options = {"temperature": 0, "top_k": 4, "min_p": 0.1, "seed": 1, "logit_bias": {"5": -1}, "mirostat": 2}
    upstream.script = script(engine, "Hi")
    ask(urls[engine], False, **options, store=False, prompt_cache_key="k", metadata={"user_id": "u"})
    assert options.items() <= upstream.body_of().items()
    assert not {"store", "prompt_cache_key", "metadata", "input"} & upstream.body_of().keys()


@each_engine
@pytest.mark.parametrize("field", [{"n": 2}, {"logprobs": True}, {"grammar": "root ::= x"}, {"stream": "no"}])
def test_a_field_that_cannot_be_honoured_is_refused_by_name(upstream, urls, engine, field):
    response = http.post(f"{urls[engine]}/v1/chat/completions", json=ASKED | field)
    assert (response.status_code, response.json()["error"]["message"].split()[0]) == (400, *field)
    assert not upstream.asked


@each_engine
@pytest.mark.parametrize("given", [None, -1, 5])
def test_a_reply_always_has_a_limit(upstream, urls, engine, given):
    upstream.script = script(engine, "Hi")
    chat(urls[engine], False, max_tokens=given)
    key, default = ("max_tokens", 32_000) if engine == "chat" else ("n_predict", 4096 - 3)
    assert upstream.body_of()[key] == (5 if given == 5 else default)


@each_engine
def test_a_limit_of_no_tokens_is_a_limit(upstream, urls, engine):
    upstream.script = script(engine, "Hi", is_cut_off=True)
    message = claude(urls[engine]).messages.create(**ASKED, max_tokens=0)
    assert (message.content, message.stop_reason) == ([], "max_tokens")


@each_engine
@each_api
@whole_and_streamed
def test_a_call_that_is_cut_off_never_looks_finished(upstream, urls, engine, ask, streams):
    upstream.script = script(engine, begun := CALL[: CALL.index("ris")], is_cut_off=True)
    got = ask(urls[engine], streams)
    assert got.ending == "length"
    assert (streams and engine == "llama-server") or (got.content, got.calls) == (begun, [])


@each_engine
@whole_and_streamed
def test_text_that_is_cut_off_keeps_its_last_character(upstream, urls, engine, streams):
    upstream.script = script(engine, "If a <", is_cut_off=True)
    assert chat(urls[engine], streams)[:4] == ("", "If a <", [], "length")


@pytest.mark.parametrize(("end", "kept"), [(" <", " <"), ("<|im_end|>", "")])
def test_the_end_of_open_reasoning_is_no_content(upstream, urls, end, kept):
    upstream.script = script("chat", f"<think>If a{end}", is_cut_off=bool(kept))
    assert chat(urls["chat"], True)[:2] == (f"If a{kept}", "")


@each_api
def test_a_stream_that_the_model_ends_inside_a_call_is_cut_off_too(upstream, urls, ask):
    upstream.script = script("llama-server", CALL[: CALL.index("ris")])
    got = ask(urls["llama-server"], True)
    assert (got.content, got.ending) == ("", "length")


@each_engine
@each_api
def test_a_broken_call_is_text_in_a_whole_response(upstream, urls, engine, ask):
    broken = '<tool_call>\n{"name": "get_weather", "arguments": {"city": ? ? ?\n</tool_call>'
    upstream.script = script(engine, f"Look.\n{broken}")
    assert ask(urls[engine], False)[1:4] == (f"Look.\n\n{broken}", [], "stop")


@each_engine
@each_api
@whole_and_streamed
def test_a_stop_string_ends_the_answer_and_the_upstream_but_no_call(upstream, urls, engine, ask, streams):
    upstream.script = [*script(engine, f"{CALL}\nIt is Pa or Paris, I think.")[:-3], WAIT]
    got = ask(urls[engine], streams, stop=["Paris"])
    assert got[1:4] == ("It is Pa or ", [PARIS], "tool_calls")
    assert upstream.was_left.wait(5)
    assert "Paris" not in upstream.body_of().get("stop", ())


@whole_and_streamed
def test_a_stop_string_is_named_and_does_not_bind_reasoning(upstream, urls, streams):
    upstream.script = script("chat", "<think>One. Two.</think>One. Two.")
    assert messages(urls["chat"], streams, stop=["."])[:4] == ("One. Two.", "One", [], "stop_sequence")


def test_stop_strings_do_not_depend_on_the_chunks():
    rng = random.Random(0)
    for _ in range(2000):
        text, *stop = ("".join(rng.choices("ab ", k=rng.randint(1, size))) for size in (12, 5, 5))
        whole, in_pieces = Reply(tuple(stop)), Reply(tuple(stop))
        whole.add([Delta(CONTENT, text)])
        sent = in_pieces.add([Delta(CONTENT, char) for char in text]) + in_pieces.end(True)
        whole.end(False)
        assert "".join(delta.content for delta in sent) == whole.message.content
        assert text.startswith(whole.message.content + (whole.stop_string or ""))
        assert (whole.stop_string is None) == (whole.message.content == text)


@each_engine
def test_text_is_passed_on_as_it_comes(upstream, urls, engine):
    upstream.script = [*script(engine, "Hello there, and more")[:-3], WAIT]
    with gpt(urls[engine]).chat.completions.create(**ASKED, stream=True) as stream:
        assert next(it for it in stream if it.choices[0].delta.content).choices[0].delta.content == "Hel"


@each_engine
def test_usage_that_is_not_asked_for_needs_no_chunk_without_choices(upstream, urls, engine):
    upstream.script = script(engine, "Hi")
    *_, last = gpt(urls[engine]).chat.completions.create(**ASKED, stream=True)
    assert (last.choices[0].finish_reason, last.usage.total_tokens) == ("stop", 57)


def test_streams_in_a_burst_keep_their_own_text(upstream, urls):
    upstream.script = lambda body: script("chat", body["messages"][0]["content"] * 5)

    def ask(number):
        body = {"model": "qwen3", "messages": [{"role": "user", "content": f"{number}."}], "stream": True}
        *lines, _ = http.post(f"{urls['chat']}/v1/chat/completions", json=body).text.split("data: ")[1:]
        return "".join(json.loads(line)["choices"][0]["delta"].get("content", "") for line in lines)

    with ThreadPoolExecutor(64) as pool:
        assert [*pool.map(ask, range(64))] == [f"{number}." * 5 for number in range(64)]


@each_engine
def test_both_clients_list_the_models(upstream, urls, engine):
    assert [it.id for it in gpt(urls[engine]).models.list()] == ["served"]
    assert [it.display_name for it in claude(urls[engine]).models.list()] == ["served"]
