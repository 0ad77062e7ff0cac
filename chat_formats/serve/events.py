"""Reads the JSON of an upstream's response, whole or as server-sent events."""

from __future__ import annotations

import json
from collections.abc import AsyncIterable, AsyncIterator
from contextlib import suppress

from chat_formats.serve.errors import unreadable
from chat_formats.tools import Json

DONE: Json = {}
"""The event for a stream's last line, `data: [DONE]`. It is compared by identity."""


def json_object(text: str) -> Json | None:
    """The decoded object, or `None` if the text is not the JSON of an object."""
    with suppress(ValueError, RecursionError):
        return value if isinstance(value := json.loads(text), dict) else None
    return None


def whole_answer(data: bytes) -> Json:
    if (answer := json_object(text := data.decode(errors="replace"))) is None:
        raise unreadable(text)
    return answer


async def batches_of(chunks: AsyncIterable[bytes]) -> AsyncIterator[list[Json]]:
    """Yields, for each chunk, the events that it completes. An `error` event gets a key `error`."""
    kind = data = ""
    async for lines in _lines(chunks):
        batch = []
        for line in lines:
            name, _, value = line.partition(":")
            if name == "event":
                kind = value.strip()
            elif name in ("data", "error"):
                data += value.strip()  # One event may take several lines.
                if (event := DONE if data == "[DONE]" else json_object(data)) is not None:
                    batch.append({"error": event} | event if "error" in (name, kind) else event)
                    kind = data = ""
            elif not line.strip():
                if data.startswith("{"):  # Other text, such as `ping`, only keeps the connection open.
                    raise unreadable(data)
                kind = data = ""
        yield batch


async def _lines(chunks: AsyncIterable[bytes]) -> AsyncIterator[list[str]]:
    """Yields the lines that each chunk completes.

    httpx's `aiter_lines` would also split at characters such as U+2028, which a model may write.
    """
    begun = bytearray()
    async for chunk in chunks:
        lines, line_break, rest = chunk.rpartition(b"\n")
        if line_break:
            yield (begun + lines).decode(errors="replace").split("\n")
            begun.clear()
        begun += rest
    yield [begun.decode(errors="replace")]
