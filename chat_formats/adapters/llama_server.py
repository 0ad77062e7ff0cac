"""llama-server's `POST /completion`. Any HTTP client can carry the request and the response."""

from __future__ import annotations

import json
import re
from collections.abc import AsyncIterable, AsyncIterator, Iterable, Iterator
from typing import Any

import peg
from chat_formats import ChatParser, ChatStream, Delta, Message

__all__ = ["async_deltas", "deltas", "message", "request_fields", "tokenize_fields"]

# The server makes a token trigger of any word that is one token, and older ones take no other.
_TRIGGER_TYPES = {"word": 1, "token": 1, "pattern": 2}
_BETWEEN_BARS = re.compile("｜[^｜]+｜")  # A special token may be only part of a marker: <｜DSML｜invoke.


def request_fields(parser: ChatParser, *, lazy: bool = False, tokens: bool = False) -> dict[str, Any]:
    """What to send beside `prompt`. `lazy` and `tokens` are those of `ChatParser.grammar`."""
    grammar = parser.grammar(lazy=lazy, tokens=tokens)
    words = [trigger.value for trigger in grammar.triggers if trigger.kind != "pattern"]
    parts = [part for marker in parser.markers for part in _BETWEEN_BARS.findall(marker)]
    # Or it may have the line breaks after it, as GigaChat's do. The server ignores what is no token.
    spelled = (marker + "\n" * count for marker in parser.markers for count in (1, 2))
    parts += [text for text in spelled if text in parser.stop or text.replace("\n", "\\n") in grammar.text]
    return {
        "grammar": grammar.text,
        "grammar_lazy": bool(grammar.triggers),
        "grammar_triggers": [{"type": _TRIGGER_TYPES[t.kind], "value": t.value} for t in grammar.triggers],
        "preserved_tokens": sorted({*parser.markers, *parser.stop, *words, *parts}),
        "stop": list(parser.stop),
    }


def tokenize_fields(prompt: str) -> dict[str, Any]:
    """For `POST /tokenize`. Send its `tokens` as the `prompt`: to a text the server adds a second BOS."""
    return {"content": prompt, "add_special": False, "parse_special": True}


def message(parser: ChatParser, response: dict[str, Any], *, id_seed: object = None) -> Message:
    """From the decoded body of a response that was not streamed."""
    return parser.parse(_content(response), id_seed=id_seed, truncated=_is_cut_off(response))


def deltas(stream: ChatStream, lines: Iterable[bytes | str]) -> Iterator[Delta]:
    """From a streamed response: its bytes in any chunks, or its lines. `stream.message` is then whole.

    A response that ends before its last event is truncated.
    """
    events = _Events(stream)
    for line in lines:
        yield from events.read(line)
    yield from stream.finish(truncated=True)


async def async_deltas(stream: ChatStream, lines: AsyncIterable[bytes | str]) -> AsyncIterator[Delta]:
    """As `deltas`, for an asynchronous client."""
    events = _Events(stream)
    async for line in lines:
        for delta in events.read(line):
            yield delta
    for delta in stream.finish(truncated=True):
        yield delta


class _Events:
    def __init__(self, stream: ChatStream) -> None:
        self._stream = stream
        self._begun = b""  # An event of which the rest is still to come.

    def read(self, chunk: bytes | str) -> list[Delta]:
        if isinstance(chunk, str):
            if self._begun and "\n" not in chunk:
                raise peg.Error(
                    f"an event of llama-server breaks off in {self._begun[-60:]!r}. A client's iter_lines may"
                    " split at U+2028, U+2029 or U+0085 too, and drop it: pass the response's bytes"
                )
            chunk = chunk.encode(errors="surrogatepass")
        *lines, last = (self._begun + chunk).split(b"\n")
        is_begun = b"data: {".startswith(last[:7]) and not (last.rstrip().endswith(b"}") and _event(last))
        self._begun = last if is_begun else b""
        return [
            delta for line in (lines if is_begun else [*lines, last]) for delta in self._line(line.strip())
        ]

    def _line(self, line: bytes) -> list[Delta]:
        if not line or line.startswith(b":") or line == b"data: [DONE]":
            return []
        if not (event := _event(line)):
            raise peg.Error(
                f"llama-server sent a line that is no event: {line.decode(errors='replace')[:200]!r}"
            )
        fed = self._stream.feed(_content(event))
        return fed + self._stream.finish(_is_cut_off(event)) if event.get("stop") else fed


def _event(line: bytes) -> Any:
    try:
        return json.loads(line.removeprefix(b"data:").decode(errors="replace"))
    except (ValueError, RecursionError):
        return None


def _content(response: object) -> str:
    match response:
        case {"error": {"message": reason}} | {"error": reason}:
            raise peg.Error(f"llama-server answered with an error: {reason}")
        case {"content": str(content)}:
            return content
    raise peg.Error(f"this is no response of llama-server's /completion: {repr(response)[:200]}")


def _is_cut_off(response: dict[str, Any]) -> bool:
    return response.get("stop_type") == "limit"
