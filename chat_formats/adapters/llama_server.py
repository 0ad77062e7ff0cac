"""llama-server's `POST /completion`. Any HTTP client can carry the request and the response."""

from __future__ import annotations

import json
import re
from collections.abc import AsyncIterable, AsyncIterator, Iterable, Iterator
from typing import Any

import peg
from chat_formats import ChatParser, ChatStream, Delta, Message

__all__ = ["async_deltas", "deltas", "message", "request_fields"]

# The server makes a token trigger of any word that is one token, and older ones take no other.
_TRIGGER_TYPES = {"word": 1, "token": 1, "pattern": 2}
_BETWEEN_BARS = re.compile("｜[^｜]+｜")  # A special token may be only part of a marker: <｜DSML｜invoke.


def request_fields(parser: ChatParser, *, lazy: bool = False, tokens: bool = False) -> dict[str, Any]:
    """What to send beside `prompt`. `lazy` and `tokens` are those of `ChatParser.grammar`."""
    grammar = parser.grammar(lazy=lazy, tokens=tokens)
    words = [trigger.value for trigger in grammar.triggers if trigger.kind != "pattern"]
    parts = [part for marker in parser.markers for part in _BETWEEN_BARS.findall(marker)]
    return {
        "grammar": grammar.text,
        "grammar_lazy": bool(grammar.triggers),
        "grammar_triggers": [{"type": _TRIGGER_TYPES[t.kind], "value": t.value} for t in grammar.triggers],
        "preserved_tokens": sorted({*parser.markers, *parser.stop, *words, *parts}),
        "stop": list(parser.stop),
    }


def message(parser: ChatParser, response: dict[str, Any], *, id_seed: object = None) -> Message:
    """From the decoded body of a response that was not streamed."""
    return parser.parse(_content(response), id_seed=id_seed, truncated=_is_cut_off(response))


def deltas(stream: ChatStream, lines: Iterable[bytes | str]) -> Iterator[Delta]:
    """From the lines of a streamed response. Afterwards, `stream.message` is the whole message.

    A response that ends before its last event is truncated.
    """
    for line in lines:
        yield from _read_line(stream, line)
    yield from stream.finish(truncated=True)


async def async_deltas(stream: ChatStream, lines: AsyncIterable[bytes | str]) -> AsyncIterator[Delta]:
    """As `deltas`, for an asynchronous client."""
    async for line in lines:
        for delta in _read_line(stream, line):
            yield delta
    for delta in stream.finish(truncated=True):
        yield delta


def _read_line(stream: ChatStream, line: bytes | str) -> list[Delta]:
    text = (line if isinstance(line, str) else line.decode(errors="replace")).strip()
    if not text or text.startswith(":") or text == "data: [DONE]":
        return []
    try:
        event = json.loads(text.removeprefix("data:"))
    except (ValueError, RecursionError):
        if text.startswith("data: {") and not text.endswith("}") and line[-1:] not in ("\n", b"\n"):
            return []  # The connection broke in the middle of this line.
        raise peg.Error(f"llama-server sent a line that is no event: {text[:200]!r}") from None
    fed = stream.feed(_content(event))
    return fed + stream.finish(_is_cut_off(event)) if event.get("stop") else fed


def _content(response: object) -> str:
    match response:
        case {"error": {"message": reason}} | {"error": reason}:
            raise peg.Error(f"llama-server answered with an error: {reason}")
        case {"content": str(content)}:
            return content
    raise peg.Error(f"this is no response of llama-server's /completion: {repr(response)[:200]}")


def _is_cut_off(response: dict[str, Any]) -> bool:
    return response.get("stop_type") == "limit"
