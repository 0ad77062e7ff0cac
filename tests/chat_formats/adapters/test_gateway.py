"""The gateway of the examples, between the real clients and a scripted llama-server."""

import json
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import anthropic
import openai
import pytest

from tests.support import turns

ASKED = {"model": "m", "messages": [turns.QUESTION], "max_tokens": 9}
BEGUN = {"content": "One", "stop": False}
ENDED = {"content": "", "stop": True, "stopping_word": "Two", "tokens_evaluated": 5, "tokens_predicted": 2}


class Scripted(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        status, events = (200, [{"tokens": [1]}]) if self.path == "/tokenize" else self.server.script
        self.send_response(status)
        self.end_headers()
        shape = "data: {}\n\n" if self.server.asked.get("stream") else "{}"
        self.wfile.write("".join(shape.format(json.dumps(event)) for event in events).encode())


@pytest.fixture(scope="module")
def upstream():
    with HTTPServer(("127.0.0.1", 0), Scripted) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture(scope="module")
def url(upstream):
    address = f"http://127.0.0.1:{upstream.server_port}"
    command = [sys.executable, turns.EXAMPLES / "gateway.py", address, turns.TEMPLATE, "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        yield process.stdout.readline().strip()
        process.kill()


@pytest.fixture(scope="module")
def gpt(url):
    return openai.OpenAI(base_url=f"{url}/v1", api_key="none")


@pytest.fixture(scope="module")
def claude(url):
    return anthropic.Anthropic(base_url=url, api_key="none")


def test_stop_strings_are_passed_on_and_streams_have_usage(upstream, gpt, claude):
    upstream.script = 200, [BEGUN, ENDED]
    assert [*gpt.chat.completions.create(**ASKED, stop="Two", stream=True)][-1].usage.total_tokens == 7
    assert {"<|im_end|>", "Two"} <= {*upstream.asked["stop"]}
    assert [*gpt.responses.create(model="m", input="Hi", stream=True)][-1].response.usage.total_tokens == 7
    with claude.messages.stream(**ASKED, stop_sequences=["Two"]) as stream:
        message = stream.get_final_message()
    assert (message.stop_reason, message.stop_sequence, message.usage.input_tokens) == (
        "stop_sequence",
        "Two",
        5,
    )


def test_usage_that_is_asked_for_has_a_chunk_of_its_own(upstream, gpt):
    upstream.script = 200, [BEGUN, ENDED]
    *_, ending, last = gpt.chat.completions.create(
        **ASKED, stream=True, stream_options={"include_usage": True}
    )
    assert (ending.choices[0].finish_reason, ending.usage) == ("stop", None)
    assert (last.id, last.choices, last.usage.total_tokens) == (ending.id, [], 7)


def test_a_limit_of_no_tokens_is_a_limit(upstream, claude):
    upstream.script = 200, [ENDED]
    claude.messages.create(**ASKED | {"max_tokens": 0})
    assert upstream.asked["n_predict"] == 0


@pytest.mark.parametrize(
    ("rest", "cause"), [([{"error": {"message": "no slot"}}], "no slot"), ([], "broke off")]
)
def test_a_failure_inside_a_stream_is_an_error_event(upstream, gpt, claude, rest, cause):
    upstream.script = 200, [BEGUN, *rest]
    with pytest.raises(openai.APIError, match=cause):
        [*gpt.chat.completions.create(**ASKED, stream=True)]
    with pytest.raises(openai.APIError, match=cause):
        [*gpt.responses.create(model="m", input="Hi", stream=True)]
    with pytest.raises(anthropic.APIError, match=cause):
        [*claude.messages.create(**ASKED, stream=True)]


def test_a_refusal_keeps_its_status_and_its_words(upstream, gpt):
    upstream.script = 400, [{"error": {"message": "exceeds the context"}}]
    with pytest.raises(openai.BadRequestError, match="exceeds the context"):
        gpt.chat.completions.create(**ASKED)
