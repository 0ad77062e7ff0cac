"""What `peg-gbnf serve` adds to a stream, beside LiteLLM's proxy, in front of a mock that costs nothing.

    python -m benchmarks.serve [--litellm PROGRAM] [--requests N]

LiteLLM pins other versions than ours, so install it in an environment of its own. This needs Linux.
"""

import argparse
import asyncio
import json
import os
import random
import re
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from pathlib import Path
from statistics import median

from benchmarks.agent_tools import schema
from benchmarks.parsing_workloads import PROSE, repeated
from tests.support import turns

MODEL = "qwen3"
APIS = ("chat/completions", "messages", "responses")
SIZES = {"small": (1, 100), "agent": (20, 60_000)}
"""The count of tools, and the characters of the conversation."""
STREAMS = 256
_ORDER = re.compile(rb"order (\d+)")
_WORD = re.compile(rb"word(\d+)x")
_numbers = count()


class Order:
    """What the mock is to write for one request, and when each of its chunks left and arrived."""

    def __init__(self, chunks, pause):
        self.chunks, self.pause, self.left, self.arrived = chunks, pause, [], {}


class Mock:
    """Has OpenAI's API and llama-server's. It runs in the client's process, so that they share a clock."""

    def __init__(self):
        self.orders = {}

    async def serve(self, reader, writer):
        head = b""
        with suppress(asyncio.IncompleteReadError, ConnectionError):
            while b"Connection: close" not in head:
                head = await reader.readuntil(b"\r\n\r\n")
                length = re.search(rb"(?i)content-length: (\d+)", head)
                body = await reader.readexactly(int(length[1]) if length else 0)
                await self._answer(head.split()[1].decode(), body, writer)
        writer.close()

    async def _answer(self, path, body, writer):
        if path == "/completion":
            return await self._stream(json.loads(body)["prompt"][0], writer, is_chat=False)
        number = int(found[1]) if (found := _ORDER.search(body)) else None
        if path.endswith("/chat/completions"):
            return await self._stream(number, writer, is_chat=True)
        props = {"chat_template": turns.TEMPLATE.read_text(encoding="utf-8")}
        data = json.dumps({"tokens": [number] * (len(body) // 4)} if path == "/tokenize" else props).encode()
        return writer.write(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(data), data))

    async def _stream(self, number, writer, is_chat):
        def send(text, reason=None, after=""):
            choice = {"index": 0, "delta": {"content": text}, "finish_reason": reason}
            chunk = {"id": "a", "object": "chat.completion.chunk", "created": 1, "choices": [choice]}
            event = chunk if is_chat else {"content": text, "stop": bool(reason)}
            data = f"data: {json.dumps(event)}\n\n{after}".encode()
            writer.write(b"%x\r\n%s\r\n" % (len(data), data))

        order = self.orders[number]
        writer.write(
            b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n"
        )
        for index in range(order.chunks):
            order.left.append(time.perf_counter())
            send(f"a word{index}x")  # A lone first word would wait, since it may be a tool's name.
            await asyncio.sleep(order.pause)
        send("", "stop", "data: [DONE]\n\n" if is_chat else "")
        writer.write(b"0\r\n\r\n")


def body_of(api, number, size, new_tools):
    (tool_count, characters), rng = SIZES[size], random.Random(0)
    functions = [
        {"name": f"tool_{index}_{number * new_tools}", "description": "Acts.", "parameters": schema(rng)}
        for index in range(tool_count)
    ]
    texts = [f"order {number}", *[repeated(PROSE, 1500)] * (characters // 3000 * 2)]
    messages = [{"role": ("user", "assistant")[at % 2], "content": text} for at, text in enumerate(texts)]
    if api == "responses":
        fields = {"input": messages, "tools": [{"type": "function", **it} for it in functions]}
    elif api == "messages":
        tools = [{"input_schema": it.pop("parameters"), **it} for it in functions]
        fields = {"messages": messages, "tools": tools, "max_tokens": 1000}
    else:
        fields = {"messages": messages, "tools": [{"type": "function", "function": it} for it in functions]}
    return json.dumps({"model": MODEL, "stream": True, **fields}).encode()


async def ask(mock, port, api, chunks, pause=0.0, size="small", new_tools=False):
    """The seconds to the first chunk, and those that each took from the mock. A lost chunk raises."""
    mock.orders[number := next(_numbers)] = order = Order(chunks, pause)
    body = body_of(api, number, size, new_tools)
    head = f"POST /v1/{api} HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\nAuthorization: Bearer sk-key"
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    start, received = time.perf_counter(), b""
    writer.write(
        f"{head}\r\nContent-Type: application/json\r\nContent-Length: {len(body)}\r\n\r\n".encode() + body
    )
    while data := await reader.read(2**16):
        now, received = time.perf_counter(), received[-16:] + data
        for found in _WORD.finditer(received):
            order.arrived.setdefault(int(found[1]), now)
    writer.close()
    del mock.orders[number]
    assert [*order.arrived] == [*range(chunks)], received
    return order.arrived[0] - start, [order.arrived[index] - left for index, left in enumerate(order.left)]


async def delays(mock, ports, api, size):
    """The median milliseconds to the first chunk, and of each later one. The servers take turns."""
    times = {name: ([], []) for name in ports}
    for turn in range(23):
        for name, port in ports.items():
            first, each = await ask(
                mock, port, "chat/completions" if name == "mock" else api, 20, 0.003, size
            )
            if turn >= 3:
                times[name][0].append(first)
                times[name][1].extend(each[5:])
    return {name: [median(it) * 1000 for it in both] for name, both in times.items()}


def usage(process):
    """The CPU seconds and the resident megabytes of a process."""
    fields = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()
    seconds = (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")
    return seconds, int(fields[21]) * os.sysconf("SC_PAGE_SIZE") / 2**20


@contextmanager
def started(command, **variables):
    with socket.create_server(("127.0.0.1", 0)) as unused:
        port = unused.getsockname()[1]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL, "env": os.environ | variables}
    with subprocess.Popen([*command, "--host", "127.0.0.1", "--port", str(port)], **quiet) as process:
        try:
            while True:
                assert process.poll() is None, f"{command} did not start"
                with suppress(ConnectionError), socket.create_connection(("127.0.0.1", port)):
                    break
                time.sleep(0.1)
            yield port, process
        finally:
            process.kill()


def start_servers(stack, url, litellm):
    ours = [sys.executable, "-m", "chat_formats", "serve", "--upstream", url, "--engine"]
    servers = {name: stack.enter_context(started([*ours, name])) for name in ("chat", "llama-server")}
    if litellm:
        model = {"model": f"custom_openai/{MODEL}", "api_base": f"{url}/v1", "api_key": "none"}
        config = Path(stack.enter_context(tempfile.TemporaryDirectory()), "config.yaml")
        settings = {"drop_params": True}
        models = [{"model_name": MODEL, "litellm_params": model}]
        config.write_text(json.dumps({"model_list": models, "litellm_settings": settings}))
        variables = {"LITELLM_LOCAL_MODEL_COST_MAP": "True", "LITELLM_MASTER_KEY": "sk-key"}
        servers["LiteLLM"] = stack.enter_context(started([litellm, "--config", config], **variables))
    return servers


async def measure(mock, port, servers, requests):
    ports = {"mock": port} | {name: port for name, (port, _) in servers.items()}
    print("Milliseconds added, to the first chunk and to each later one:")
    for api in APIS:
        for size in SIZES:
            times = await delays(mock, ports, api, size)
            first, each = times.pop("mock")
            cells = (f"{name} {it[0] - first:.1f}, {it[1] - each:.2f}" for name, it in times.items())
            print(f"  {api}, {size}:", " | ".join(cells), flush=True)

    print(f"{STREAMS} streams at once, each of 100 chunks in 5 s:")
    for name, (port, process) in servers.items():
        before, start = usage(process)[0], time.perf_counter()
        streams = (ask(mock, port, APIS[index % 3], 100, 0.05) for index in range(STREAMS))
        results = await asyncio.gather(*streams)
        seconds, cpu = time.perf_counter() - start, usage(process)[0] - before
        late = median(delay for _, each in results for delay in each) * 1000
        print(f"  {name}: none lost, {seconds:.1f} s, {cpu:.1f} s of CPU, {late:.1f} ms a chunk", flush=True)

    print(f"Megabytes after each fifth of {requests:,} requests, each with a new tool:")
    for name in ("chat", "llama-server"):
        (port, process), sizes = servers[name], []
        for _ in range(5):
            for _ in range(requests // 50):
                await asyncio.gather(*(ask(mock, port, APIS[at % 3], 5, new_tools=True) for at in range(10)))
            sizes.append(f"{usage(process)[1]:.0f}")
        print(f"  {name}:", ", ".join(sizes), flush=True)


async def main():
    flags = argparse.ArgumentParser(description=__doc__)
    flags.add_argument("--litellm", metavar="PROGRAM")
    flags.add_argument("--requests", metavar="N", type=int, default=10_000)
    arguments, mock = flags.parse_args(), Mock()
    listener = await asyncio.start_server(mock.serve, "127.0.0.1", 0, backlog=1024)
    port = listener.sockets[0].getsockname()[1]
    with ExitStack() as stack:
        servers = await asyncio.to_thread(start_servers, stack, f"http://127.0.0.1:{port}", arguments.litellm)
        await measure(mock, port, servers, arguments.requests)
    await asyncio.sleep(0.1)  # The mock's connections end with the servers.


if __name__ == "__main__":
    asyncio.run(main())
