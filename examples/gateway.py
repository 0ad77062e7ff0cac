"""Serves OpenAI's Chat Completions and Responses and Anthropic's Messages in front of llama-server.

llama-server -m MODEL.gguf --port 8080 &
python examples/gateway.py http://127.0.0.1:8080 MODEL.gguf 8000

The second argument is anything that holds the chat template. The gateway has no authentication.
"""

import json
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import Request, urlopen

import chat_formats
import peg
from chat_formats.adapters import anthropic, llama_server, openai, responses

APIS = {"/v1/chat/completions": openai, "/v1/messages": anthropic, "/v1/responses": responses}
SAMPLING = ("temperature", "top_p", "top_k", "seed")


def post(path, fields):
    return urlopen(
        Request(UPSTREAM + path, json.dumps(fields).encode(), {"Content-Type": "application/json"})
    )


def answer(api, body):
    """The response, or with `stream` its events."""
    request = api.read_request(body, skip_hosted=True)
    prompt, parser = request.prepare(FORMAT, mend=True)
    with post("/tokenize", llama_server.tokenize_fields(prompt)) as response:
        fields = {"prompt": json.load(response)["tokens"], "n_predict": request.max_tokens or -1}
    fields |= llama_server.request_fields(parser) | {key: body[key] for key in SAMPLING if key in body}
    model = str(body.get("model"))
    if api is openai:
        writer = openai.Completion(model, tools=request.tools)
    else:
        writer = responses.Response(model, request) if api is responses else anthropic.Response(model)
    if body.get("stream"):
        return events(writer, parser.stream(), post("/completion", fields | {"stream": True}))
    with post("/completion", fields) as response:
        result = json.load(response)
    read, wrote = result["tokens_evaluated"], result["tokens_predicted"]
    usage = {"input_tokens": read, "output_tokens": wrote}
    if api is openai:
        usage = {"prompt_tokens": read, "completion_tokens": wrote, "total_tokens": read + wrote}
    return writer.whole(llama_server.message(parser, result), usage)


def events(writer, stream, response):
    with response:
        deltas = llama_server.deltas(stream, response)
        if isinstance(writer, openai.Completion):
            yield writer.first_chunk()
            yield from map(writer.chunk, deltas)
            yield writer.last_chunk(stream.message)
        else:
            yield from writer.first_events()
            yield from (event for delta in deltas for event in writer.events_of(delta))
            yield from writer.last_events(stream.message)


class Gateway(BaseHTTPRequestHandler):
    def do_POST(self):
        if not (api := APIS.get(urlsplit(self.path).path)):
            return self.refuse(404, f"the paths are {', '.join(APIS)}")
        try:
            result = answer(api, json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0)))))
        except (peg.Error, ValueError) as error:
            return self.refuse(400, error)
        except OSError as error:
            return self.refuse(502, f"llama-server: {error}")
        if isinstance(result, dict):
            return self.send(200, "application/json", [json.dumps(result)])
        lines = (f"event: {it.get('type', 'message')}\n" + f"data: {json.dumps(it)}\n\n" for it in result)
        return self.send(200, "text/event-stream", lines, "data: [DONE]\n\n" if api is openai else "")

    def refuse(self, status, cause):
        error = {"type": "api_error" if status >= 500 else "invalid_request_error", "message": str(cause)}
        self.send(status, "application/json", [json.dumps({"type": "error", "error": error})])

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
