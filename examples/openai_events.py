"""The body of a streamed /v1/chat/completions response, from an engine that only gives text.

python examples/openai_events.py
"""

import asyncio
import json
from pathlib import Path

import chat_formats
from chat_formats.adapters.openai import Completion

HERE = Path(__file__).parent


async def engine():
    for line in (HERE / "reply.txt").read_text().splitlines(keepends=True):
        yield line


async def main():
    parser = chat_formats.get("qwen3").parser(json.loads((HERE / "tools.json").read_bytes()))
    async for chunk in Completion("qwen3-8b").async_chunks(parser.stream(), engine()):
        print(f"data: {json.dumps(chunk)}\n")
    print("data: [DONE]\n")


asyncio.run(main())
