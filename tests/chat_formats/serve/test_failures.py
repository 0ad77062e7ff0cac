"""An upstream that refuses, is down, is slow or breaks off, and a client that hangs up."""

import json
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import chat_formats
from chat_formats.serve import exchange
from tests.chat_formats.serve.asking import (
    ASKED,
    ERRORS,
    chat,
    each_api,
    each_engine,
    http,
    messages,
    responses,
    script,
    whole_and_streamed,
)
from tests.support import turns
from tests.support.upstream import CUT, DONE, WAIT, Answer, chunk

TOO_LONG = [
    {"error": {"type": "exceed_context_size_error", "message": "No.", "n_prompt_tokens": 9, "n_ctx": 8}},
    {"error": {"code": "context_length_exceeded", "message": "Send less."}},
    {"object": "error", "message": "This model's maximum context length is 8 tokens.", "code": 400},
    {"error": "Input length (9000 tokens) exceeds the maximum allowed length (8192 tokens)."},
    {"error": "The input token count (9000) exceeds the maximum number of tokens allowed."},
]


def error_of(ask, *arguments):
    with pytest.raises(ERRORS) as caught:
        ask(*arguments)
    return caught.value


@each_engine
@whole_and_streamed
@pytest.mark.parametrize("body", TOO_LONG)
def test_a_context_that_is_too_long_keeps_its_code(upstream, urls, engine, streams, body):
    upstream.script = Answer(400, body)
    for ask in (chat, responses):
        assert error_of(ask, urls[engine], streams).code == "context_length_exceeded"
    error = error_of(messages, urls[engine], streams)
    assert (error.status_code, error.body["error"]["type"]) == (400, "invalid_request_error")
    assert error.body["error"]["message"].startswith("prompt is too long: ")


def test_codex_is_told_of_it_by_a_failed_response(upstream, urls):
    upstream.script = Answer(400, TOO_LONG[0])
    text = http.post(f"{urls['chat']}/v1/responses", json={"input": "Hi", "stream": True}).text
    events = [json.loads(line[5:]) for line in text.splitlines() if line.startswith("data:")]
    assert [event["sequence_number"] for event in events] == [0, 1, 2, 3]
    assert events[-1]["type"] == "response.failed"
    message = "prompt is too long: 9 tokens > 8 maximum: No."
    assert events[-1]["response"]["error"] == {"code": "context_length_exceeded", "message": message}


@each_api
@whole_and_streamed
@pytest.mark.parametrize(("given", "status"), [(400, 400), (401, 502), (404, 404), (429, 429), (503, 502)])
def test_a_refusal_keeps_its_words(upstream, urls, ask, streams, given, status):
    upstream.script = Answer(given, {"error": {"message": "not now"}}, (("Retry-After", "7"),))
    error = error_of(ask, urls["chat"], streams)
    assert error.status_code == status and f"answered {given}" in error.message and "not now" in error.message
    assert given != 429 or error.response.headers["retry-after"] == "7"


@each_api
@pytest.mark.parametrize("engine", [None, "chat", "llama-server"])
def test_an_upstream_that_is_down_is_a_502(serve, ask, engine):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = serve(f"http://me:secret@127.0.0.1:{closed.getsockname()[1]}", engine=engine)
        error = error_of(ask, url, True)
    assert error.status_code == 502 and "cannot reach" in error.message and "secret" not in error.message
    assert http.get(f"{url}/health").status_code == 200


@each_engine
def test_an_upstream_that_is_silent_is_a_504(upstream, serve, engine):
    upstream.script = [WAIT]
    assert error_of(chat, serve(engine=engine, timeout=0.3), True).status_code == 504
    assert upstream.was_left.wait(5)


@each_engine
@each_api
@whole_and_streamed
@pytest.mark.parametrize(
    ("rest", "cause"),
    [
        ([{"error": {"message": "no slot"}}], "no slot"),
        ([{"object": "error", "message": "no slot"}, DONE], "no slot"),
        ([{"choices": [{"error": {"message": "no slot"}}]}, DONE], "no slot"),
        ([b'error: {"message": "no slot"}\n\n', DONE], "no slot"),
        ([b'event: error\ndata: {"message": "no slot"}\n\n', DONE], "no slot"),
        ([], "broke off"),
        ([CUT], "broke off"),
        ([b"data: {oops\n\n"], "cannot be read"),
        ([{"choices": [5], "content": 5}], "cannot be read"),
    ],
)
def test_a_failure_after_the_first_text_is_an_error(upstream, urls, engine, ask, streams, rest, cause):
    upstream.script = [*script(engine, "One and two and three")[:3], *rest]
    error = error_of(ask, urls[engine], streams)
    assert cause in error.message
    assert streams or error.status_code == 502


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        (Answer(200, {"detail": "no such model"}), "no such model"),
        (Answer(500, {"error": "out of memory; try a smaller context size"}), "answered 500"),
        (Answer(500, {"error": "image input: out of memory"}), "answered 500"),
        ([chunk("tool_calls"), DONE], "tool_calls"),
        ([chunk("network_error", content="Hi"), DONE], "network_error"),
    ],
)
def test_a_failure_is_taken_for_nothing_else(upstream, urls, script, cause):
    upstream.script = script
    image = {"role": "user", "content": [{"type": "image_url", "image_url": {"url": "data:,"}}]}
    response = http.post(f"{urls['chat']}/v1/chat/completions", json=ASKED | {"messages": [image]})
    assert (response.status_code, len(upstream.asked)) == (502, 1) and cause in response.text


def test_only_a_connection_whose_response_has_ended_is_used_again(upstream, serve):
    url = serve(engine="chat")
    for upstream.script in ([chunk("stop", content="Hi"), DONE, WAIT], [chunk("stop", content="Hi"), DONE]):
        assert chat(url, False).content == "Hi"
    assert upstream.was_left.wait(5) and len({it.port for it in upstream.asked}) == 2


def test_the_end_needs_a_finish_reason_or_the_last_line_but_not_both(upstream, urls):
    for upstream.script in ([chunk("stop", content="Hi"), CUT], [chunk(content="Hi"), DONE, WAIT]):
        assert chat(urls["chat"], True)[1:4] == ("Hi", [], "stop")


@each_engine
@whole_and_streamed
@pytest.mark.parametrize("texts", [0, 3])
def test_hanging_up_cancels_the_upstreams_request(upstream, urls, logged, engine, streams, texts):
    upstream.script = [*script(engine, "One and two and three")[:texts], WAIT]
    body = json.dumps(ASKED | {"stream": streams})
    with socket.create_connection(("127.0.0.1", int(urls[engine].rpartition(":")[2]))) as client:
        head = f"POST /v1/chat/completions HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}"
        client.sendall(f"{head}\r\n\r\n{body}".encode())
        assert upstream.is_waiting.wait(20)
    assert upstream.was_left.wait(5)
    assert logged(end="hung up")


@pytest.mark.parametrize(
    ("path", "sign"),
    [("chat/completions", ": waiting"), ("messages", "event: ping"), ("responses", '"sequence_number":2')],
)
def test_a_stream_that_waits_for_the_model_shows_life(upstream, urls, monkeypatch, path, sign):
    monkeypatch.setattr(exchange, "KEEP_ALIVE_SECONDS", 0.02)
    upstream.script = [WAIT]
    body = ASKED | {"input": "Hi", "stream": True}
    with http.stream("POST", f"{urls['chat']}/v1/{path}", json=body) as response:
        assert any(sign in line for line in response.iter_lines())


def test_a_slow_prompt_does_not_stall_another_request(upstream, urls, monkeypatch):
    is_rendering, may_end = threading.Event(), threading.Event()
    render = chat_formats.TemplateFormat.render

    def slow_at_first(*arguments, **options):
        if not is_rendering.is_set():
            is_rendering.set()
            assert may_end.wait(20)
        return render(*arguments, **options)

    monkeypatch.setattr(chat_formats.TemplateFormat, "render", slow_at_first)
    upstream.script = script("llama-server", "Hi")
    with ThreadPoolExecutor() as pool:
        slow = pool.submit(chat, urls["llama-server"], True)
        assert is_rendering.wait(20)
        assert chat(urls["llama-server"], True).content == "Hi" and not slow.done()
        may_end.set()
        assert slow.result().content == "Hi"


def test_a_fault_of_ours_is_a_500_whose_log_quotes_nothing(upstream, urls, monkeypatch, logged, caplog):
    monkeypatch.setattr(chat_formats.TemplateFormat, "render", lambda _, given, *more, **__: {}[str(given)])
    assert error_of(messages, urls["llama-server"], False).status_code == 500
    assert logged(status=500) and "KeyError" in caplog.text and turns.QUESTION["content"] not in caplog.text
