"""Serves OpenAI's Chat Completions and Responses and Anthropic's Messages in front of llama-server.

llama-server -m MODEL.gguf --port 8080 &
python examples/gateway.py http://127.0.0.1:8080 MODEL.gguf 8000

The second argument is anything that holds the chat template. The gateway has no authentication.
"""

import json
import sys
from http.client import HTTPException
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.error import HTTPError
from urllib.parse import urlsplit
from urllib.request import Request, urlopen

import chat_formats
import peg
from chat_formats.adapters import anthropic, llama_server, openai, responses

APIS = {"/v1/chat/completions": openai, "/v1/messages": anthropic, "/v1/responses": responses}
SAMPLING = ("temperature", "top_p", "top_k", "seed")


def post(path, fields):
    data = json.dumps(fields).encode()
    return urlopen(Request(UPSTREAM + path, data, {"Content-Type": "application/json"}))


def answer(api, body):
    """The response, or with `stream` its events."""
    request = api.read_request(body, skip_hosted=True, placeholders=True)
    prompt, parser = request.prepare(FORMAT, mend=True)
    limit = -1 if request.max_tokens is None else request.max_tokens  # A client warms the cache with 0.
    with post("/tokenize", llama_server.tokenize_fields(prompt)) as response:
        fields = {"prompt": json.load(response)["tokens"], "n_predict": limit}
    fields |= llama_server.request_fields(parser) | {key: body[key] for key in SAMPLING if key in body}
    fields["stop"] += request.stop
    model = str(body.get("model"))
    writer = openai.Completion(model, tools=request.tools) if api is openai else api.Response(model, request)
    if body.get("stream"):
        return events(request, writer, parser.stream(), post("/completion", fields | {"stream": True}))
    with post("/completion", fields) as response:
        result = json.load(response)
    return writer.whole(llama_server.message(parser, result), conclude(request, writer, result))


def conclude(request, writer, result):
    """Tells the writer of the client's stop string, if that ended the reply, and gives the usage."""
    if not result.get("stop"):
        raise OSError("the response broke off")
    if isinstance(writer, anthropic.Response) and result.get("stopping_word") in request.stop:
        writer.stop_sequence = result["stopping_word"]
    read, wrote = result["tokens_evaluated"], result["tokens_predicted"]
    if isinstance(writer, openai.Completion):
        return {"prompt_tokens": read, "completion_tokens": wrote, "total_tokens": read + wrote}
    return {"input_tokens": read, "output_tokens": wrote}


def events(request, writer, stream, response):
    is_chat, last = isinstance(writer, openai.Completion), b"{}"
    lines = (last := line for line in response if line.strip())
    try:
        with response:
            yield from [writer.first_chunk()] if is_chat else writer.first_events()
            for delta in llama_server.deltas(stream, lines):
                yield from [writer.chunk(delta)] if is_chat else writer.events_of(delta)
        usage = conclude(request, writer, json.loads(last.removeprefix(b"data:")))
        if not is_chat:
            yield from writer.last_events(stream.message, usage)
        elif request.include_usage:
            yield from [writer.last_chunk(stream.message), writer.usage_chunk(usage)]
        else:  # Such a client may take the first choice of every chunk.
            yield writer.last_chunk(stream.message, usage)
    except (peg.Error, ValueError, OSError, HTTPException) as cause:
        yield error(502, f"llama-server: {cause}")


def error(status, cause):
    kind = "api_error" if status >= 500 else "invalid_request_error"
    return {"type": "error", "message": str(cause), "error": {"type": kind, "message": str(cause)}}


class Gateway(BaseHTTPRequestHandler):
    def do_POST(self):
        if not (api := APIS.get(urlsplit(self.path).path)):
            return self.refuse(404, f"the paths are {', '.join(APIS)}")
        try:
            result = answer(api, json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0)))))
        except (peg.Error, ValueError) as cause:
            return self.refuse(400, cause)
        except HTTPError as cause:
            return self.refuse(cause.code, f"llama-server: {cause.read().decode(errors='replace')}")
        except (OSError, HTTPException) as cause:
            return self.refuse(502, f"llama-server: {cause}")
        if isinstance(result, dict):
            return self.send(200, "application/json", [json.dumps(result)])
        lines = (f"event: {it.get('type', 'message')}\n" + f"data: {json.dumps(it)}\n\n" for it in result)
        return self.send(200, "text/event-stream", lines, "data: [DONE]\n\n" if api is openai else "")

    def refuse(self, status, cause):
        self.send(status, "application/json", [json.dumps(error(status, cause))])

    def send(self, status, kind, pieces, last=""):
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.end_headers()
        for piece in pieces:
            self.wfile.write(piece.encode())
        self.wfile.write(last.encode())


if __name__ == "__main__":
    UPSTREAM, FORMAT = sys.argv[1], chat_formats.from_template(Path(sys.argv[2]))
    with ThreadingHTTPServer(("127.0.0.1", int(sys.argv[3])), Gateway) as server:
        print(f"http://127.0.0.1:{server.server_port}", flush=True)
        server.serve_forever()
