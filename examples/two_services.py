"""One process exports a parser. Another, which knows nothing of the model, parses a stream with it.

python examples/two_services.py
"""

import json
from multiprocessing import get_context
from pathlib import Path

import chat_formats

HERE = Path(__file__).parent


def model_service(connection):
    """Knows the format and the tools. It sends the parser, and then raw text."""
    tools = json.loads((HERE / "tools.json").read_bytes())
    connection.send_bytes(chat_formats.get("qwen3").parser(tools).to_json())
    reply = (HERE / "reply.txt").read_text()
    for start in range(0, len(reply), 16):
        connection.send_bytes(reply[start : start + 16].encode())
    connection.send_bytes(b"")


def gateway(connection):
    stream = chat_formats.ChatParser.from_json(connection.recv_bytes()).stream()
    while chunk := connection.recv_bytes():
        for delta in stream.feed(chunk.decode()):
            print(delta)
    for delta in stream.finish():
        print(delta)
    print(json.dumps(stream.message.to_openai()))


if __name__ == "__main__":
    context = get_context("spawn")
    receiving, sending = context.Pipe(duplex=False)
    context.Process(target=model_service, args=(sending,)).start()
    sending.close()
    gateway(receiving)
