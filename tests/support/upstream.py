"""A scripted upstream, which has llama-server's API and OpenAI's, and an app of ours that runs on a port."""

import json
import socket
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

import uvicorn

from tests.support import turns

SPECIAL_TOKENS = "<|im_start|><|im_end|><filename>[IMG]"
DONE = b"data: [DONE]\n\n"
CUT = object()
"""In a script, the connection is cut here."""
WAIT = object()
"""In a script, nothing more comes until we hang up."""


class Asked(NamedTuple):
    path: str
    headers: dict
    body: dict | None
    port: int


class Answer(NamedTuple):
    """A response that is not streamed."""

    status: int
    body: object
    headers: tuple = ()


def pieces(text, size=3):
    return [text[start : start + size] for start in range(0, len(text), size)]


def completion(text, **last):
    """llama-server's events for a reply."""
    counts = {"tokens_evaluated": 50, "tokens_predicted": 7, "timings": {"cache_n": 30}}
    ending = {"content": "", "stop": True, "stop_type": "eos", **counts, **last}
    return [*({"content": piece, "stop": False} for piece in pieces(text)), ending]


def chunk(finish_reason=None, **delta):
    return {"model": "served", "choices": [{"index": 0, "delta": delta, "finish_reason": finish_reason}]}


def chunks(text="", reasoning="", calls=(), finish_reason="stop", size=3):
    """The chunks of a chat completion. `calls` holds the `tool_calls` of one chunk each."""
    usage = {"prompt_tokens": 50, "completion_tokens": 7, "prompt_tokens_details": {"cached_tokens": 30}}
    return [
        chunk(role="assistant", content=""),
        *(chunk(reasoning_content=piece) for piece in pieces(reasoning, size)),
        *(chunk(content=piece) for piece in pieces(text, size)),
        *(chunk(tool_calls=[call]) for call in calls),
        chunk(finish_reason),
        {"choices": [], "usage": usage},
        DONE,
    ]


class Upstream(ThreadingHTTPServer):
    """`script` is an `Answer`, a list of events, or a function of the body that gives either."""

    request_queue_size = 512

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.reset()

    def reset(self):
        self.script, self.asked = [], []
        self.is_waiting, self.was_left = threading.Event(), threading.Event()
        template = turns.TEMPLATE.read_text(encoding="utf-8")
        self.answers = {
            "/props": {"chat_template": template, "default_generation_settings": {"n_ctx": 4096}},
            "/v1/models": {"data": [{"id": "served", "meta": {"n_vocab": 4}}]},
            "/tokenize": {"tokens": [1, 2, 3]},
            "/detokenize": {"content": SPECIAL_TOKENS},
        }

    def body_of(self, path=""):
        """That of the latest request to a path."""
        return next(it.body for it in reversed(self.asked) if it.path.endswith(path))


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self, body=None):
        server = self.server
        server.asked.append(Asked(self.path, dict(self.headers), body, self.client_address[1]))
        if self.path.endswith(("/completion", "/completions")):
            answer = server.script(body) if callable(server.script) else server.script
        else:
            answer = server.answers.get(self.path, Answer(404, {"error": "not found"}))
        if isinstance(answer, list):
            self._stream(answer)
        else:
            self._answer(answer if isinstance(answer, Answer) else Answer(200, answer))

    def do_POST(self):
        self.do_GET(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))

    def handle(self):
        with suppress(ConnectionError):
            super().handle()

    def log_message(self, *arguments):
        pass

    def _answer(self, answer):
        data = json.dumps(answer.body).encode()
        self._begin(answer.status, "application/json", ("Content-Length", len(data)), *answer.headers)
        self.wfile.write(data)

    def _stream(self, events):
        self._begin(200, "text/event-stream", ("Transfer-Encoding", "chunked"))
        was_left = self.server.was_left
        try:
            self._send(events)
        except ConnectionError:
            self.close_connection = True
            was_left.set()

    def _send(self, events):
        for event in events:
            if event is WAIT:
                self.server.is_waiting.set()
                self.connection.recv(1)
                raise ConnectionError
            if event is CUT:
                self.close_connection = True
                return
            if not isinstance(event, bytes):
                event = f"data: {json.dumps(event, ensure_ascii=False)}\n\n".encode()
            self.wfile.write(b"%x\r\n%s\r\n" % (len(event), event))
        self.wfile.write(b"0\r\n\r\n")

    def _begin(self, status, kind, *headers):
        self.send_response(status)
        for name, value in (("Content-Type", kind), *headers):
            self.send_header(name, value)
        self.end_headers()


@contextmanager
def running(app):
    """Serves an ASGI app in a thread, and gives its address."""
    server = uvicorn.Server(uvicorn.Config(app, log_config=None, timeout_graceful_shutdown=1))
    with socket.create_server(("127.0.0.1", 0), backlog=512) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        threading.Thread(target=server.run, args=([listener],), daemon=True).start()
        while not server.started:
            time.sleep(0.002)
        yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        server.should_exit = True
        while server.servers[0].is_serving():
            time.sleep(0.005)
