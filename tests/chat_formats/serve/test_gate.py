"""Who may call, what reaches the upstream, and what the log says."""

import os
import signal
import socket

import pytest
from starlette.applications import Starlette
from starlette.routing import Mount

from chat_formats.serve import create_app
from peg import limits
from tests.chat_formats.serve.asking import ASKED, CALL, chat, claude, gpt, http, script
from tests.support import command, turns
from tests.support.upstream import Answer, running

PATH = "/v1/chat/completions"


def test_a_key_is_taken_as_either_api_sends_it_and_stays_here(upstream, serve):
    url = serve(engine="chat", key="ours", upstream_key="theirs")
    upstream.script = script("chat", "Hi")
    gpt(url, "ours").chat.completions.create(**ASKED, extra_headers={"Cookie": "ours"})
    claude(url, "ours").messages.create(**ASKED, max_tokens=9)
    assert [it.headers["authorization"] for it in upstream.asked] == ["Bearer theirs"] * 2
    assert "ours" not in repr(upstream.asked)


def test_without_a_key_of_its_own_the_upstream_gets_none(upstream, urls):
    gpt(urls["chat"], "mine").models.list()
    assert "mine" not in repr(upstream.asked)


@pytest.mark.parametrize("headers", [{}, {"x-api-key": "our"}, {"authorization": "Bearer é".encode()}])
def test_a_wrong_key_is_a_401_in_each_apis_shape(upstream, serve, headers):
    url = serve(key="ours")
    assert http.post(url + PATH, json=ASKED, headers=headers).json()["error"]["code"] == "invalid_api_key"
    refusal = http.post(f"{url}/v1/messages", json=ASKED, headers=headers)
    assert (refusal.status_code, refusal.json()["type"]) == (401, "error")
    assert [http.get(url + it, headers=headers).status_code for it in ("/v1/models", "/health")] == [401, 200]
    assert not upstream.asked


def test_an_error_that_quotes_the_upstreams_key_loses_it(upstream, serve):
    upstream.script = Answer(401, {"error": "their-key is wrong"})
    text = http.post(serve(engine="chat", upstream_key="their-key\n") + PATH, json=ASKED).text
    assert "[key] is wrong" in text and "PEG_UPSTREAM_KEY" in text


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"origin": "https://page.example"}, 403),
        ({"origin": "null"}, 403),
        ({"origin": "http://localhost:3000"}, 403),
        ({"sec-fetch-site": "cross-site"}, 403),
        ({"host": "page.example:8400"}, 403),
        ({"host": "localhost.page.example"}, 403),
        ({"content-type": "text/plain; json"}, 415),
    ],
)
def test_a_web_page_cannot_call(upstream, urls, headers, status):
    response = http.post(urls["chat"] + PATH, json=ASKED, headers=headers)
    assert response.status_code == status and "access-control-allow-origin" not in response.headers
    assert not upstream.asked


def test_a_body_over_the_limit_is_refused_unread(urls, monkeypatch):
    with socket.create_connection(("127.0.0.1", int(urls["chat"].rpartition(":")[2])), 5) as client:
        client.sendall(f"POST {PATH} HTTP/1.1\r\nHost: [::1]\r\nContent-Length: {2**25 + 1}\r\n\r\n".encode())
        assert client.recv(12) == b"HTTP/1.1 413"
    monkeypatch.setattr(limits, "BODY_BYTES", 100)
    assert http.post(urls["chat"] + PATH, content=iter([b" " * 60] * 2)).status_code == 413


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (b"{", "not JSON"),
        (b"\xff\xff\xff", "not JSON"),
        (b"[" * 100_000, "not JSON"),
        (b"[]", "must be an object"),
        (b'{"messages": []}', "messages is empty"),
        (b'{"messages": [{"role": "user"}], "temperature": 1e999}', "temperature is inf"),
        (b'{"messages": [{"role": "user"}], "tool_choice": "required"}', "no tools"),
        (b'{"messages": [{"role": "user"}], "stop": "%s"}' % (b"a" * 5000), "stop strings"),
    ],
    ids=range(8),
)
def test_a_bad_body_is_a_400_that_says_why(upstream, urls, body, cause):
    for url in urls.values():
        response = http.post(url + PATH, content=body)
        assert response.status_code == 400 and cause in response.json()["error"]["message"]


def test_a_wrong_path_lists_the_right_ones(urls):
    response = http.post(f"{urls['chat']}/chat/completions", json=ASKED)
    assert response.status_code == 404 and PATH in response.json()["error"]["message"]


def test_no_redirect_and_no_url_of_a_request_is_followed(upstream, urls):
    image = {"type": "image_url", "image_url": {"url": f"{upstream.url}/image"}}
    upstream.script = Answer(307, {}, (("Location", f"{upstream.url}/elsewhere"),))
    for url in urls.values():
        body = ASKED | {"messages": [{"role": "user", "content": [image]}]}
        assert http.post(url + PATH, json=body).status_code == 502
    assert not {"/image", "/elsewhere"} & {it.path for it in upstream.asked}


def test_the_log_has_a_line_with_the_kinds_of_notes_and_no_text(upstream, urls, logged, caplog):
    upstream.script = script("chat", "Secret.\n" + CALL.replace('"Paris"', '"Paris",'))
    chat(urls["chat"], True, model="qwen3\nforged")
    line = logged(model="qwen3\nforged")
    del line["seconds"], line["model"]
    counts = {"in": 50, "out": 7, "notes": ["mended-json"]}
    assert (
        line == {"method": "POST", "path": PATH, "status": 200, "end": "complete", "format": "qwen3"} | counts
    )
    assert not any(text in caplog.text for text in ("Secret", "Paris", "\nforged"))


def test_it_can_be_mounted_under_a_name_of_its_own(upstream):
    upstream.script = script("chat", "Hi")
    app = create_app(upstream.url, engine="chat", hosts=["llm.example"])
    with running(Starlette(routes=[Mount("/llm", app)])) as url:
        assert chat(f"{url}/llm", True).content == "Hi"
        assert http.post(f"{url}/llm{PATH}", json=ASKED, headers={"host": "llm.example"}).status_code == 200


def test_the_command_prints_its_address_and_logs_until_it_is_interrupted(upstream):
    upstream.script = script("llama-server", CALL)
    keys = {"PEG_API_KEY": "none", "PEG_UPSTREAM_KEY": "theirs", "ALL_PROXY": f"{upstream.url}/proxy"}
    flags = ("--upstream", upstream.url, "--port", "0", "--template", turns.TEMPLATE)
    with command.start("serve", *flags, env=os.environ | keys, text=True) as process:
        try:
            url = process.stdout.readline().strip()
            assert url.startswith("http://127.0.0.1:") and chat(url, True).calls
        finally:
            process.send_signal(signal.SIGINT)
        output, log = process.communicate(timeout=20)
    assert (process.returncode, output, len(log.splitlines())) == (130, "", 2)
    assert {(it.path[0], it.headers["authorization"]) for it in upstream.asked} == {("/", "Bearer theirs")}


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (("--host", "0.0.0.0"), "PEG_API_KEY"),
        (("--host", ""), "PEG_API_KEY"),
        (("--upstream", "localhost:8080"), "http://"),
        (("--format", "qwen-3"), "qwen3"),
        (("--port", "70000"), "not a port"),
    ],
)
def test_the_command_refuses_to_start(upstream, monkeypatch, flags, cause):
    monkeypatch.setenv("PEG_API_KEY", " ")
    outcome = command.run("serve", "--upstream", upstream.url, *flags)
    assert (outcome.status, outcome.output) == (2, "") and cause in outcome.notes[0]
