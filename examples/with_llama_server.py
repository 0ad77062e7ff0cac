"""A constrained, streamed tool call through a llama-server that runs a ChatML model.

llama-server -m MODEL.gguf --port 8080 &
python examples/with_llama_server.py http://127.0.0.1:8080
"""

import json
import sys
from pathlib import Path
from urllib.request import Request, urlopen

import chat_formats
from chat_formats.adapters import llama_server

HERE = Path(__file__).parent

# For a model whose own template has tools, this is from_template(Path("MODEL.gguf")).
chat_format = chat_formats.from_template(HERE / "chat_template.jinja")
prompt, parser = chat_format.prepare(
    [{"role": "user", "content": "What is the weather in Paris?"}],
    tools=json.loads((HERE / "tools.json").read_bytes()),
    tool_choice="required",
    parallel_tool_calls=False,
)


def post(path, fields):
    return urlopen(
        Request(sys.argv[1] + path, json.dumps(fields).encode(), {"Content-Type": "application/json"})
    )


with post("/tokenize", llama_server.tokenize_fields(prompt)) as response:
    body = {"prompt": json.load(response)["tokens"], "stream": True, "n_predict": 200, "temperature": 0}

stream = parser.stream()
with post("/completion", body | llama_server.request_fields(parser)) as response:
    for delta in llama_server.deltas(stream, response):
        print(delta)
print(json.dumps(stream.message.to_openai()))
