"""Writes requests for llama-server's `POST /completion`, and reads its responses. Use any HTTP client."""

from __future__ import annotations

import json
import re
from collections.abc import AsyncIterable, AsyncIterator, Iterable, Iterator
from typing import Any

import peg
from chat_formats import ChatParser, ChatStream, Delta, Message
from chat_formats.prompt import split_in_spellings

__all__ = ["async_deltas", "deltas", "message", "request_fields", "tokenize_fields"]

# A token trigger is sent as a word: the server converts a word that is one token, and older builds need that.
_TRIGGER_TYPES = {"word": 1, "token": 1, "pattern": 2}
_BETWEEN_BARS = re.compile("｜[^｜]+｜")
_START_OF_TAG = re.compile(r"<[\w:]+(?= \w+=)")


def request_fields(parser: ChatParser, *, lazy: bool = False, tokens: bool = False) -> dict[str, Any]:
    """The fields to send beside `prompt`. `lazy` and `tokens` are those of `ChatParser.grammar`."""
    grammar = parser.grammar(lazy=lazy, tokens=tokens)
    words = [trigger.value for trigger in grammar.triggers if trigger.kind != "pattern"]
    return {
        "grammar": grammar.text,
        "grammar_lazy": bool(grammar.triggers),
        "grammar_triggers": [{"type": _TRIGGER_TYPES[t.kind], "value": t.value} for t in grammar.triggers],
        "preserved_tokens": sorted(
            {*parser.markers, *parser.stop, *words, *_possible_tokens(parser, grammar)}
        ),
        "stop": list(parser.stop),
    }


def _possible_tokens(parser: ChatParser, grammar: peg.Grammar) -> Iterator[str]:
    """Texts that may be special tokens, though they are not whole markers. The server ignores wrong guesses.

    A token may be a part of a marker, as `｜DSML｜` is of `<｜DSML｜invoke`. It may also be a marker with the
    line breaks after it, as GigaChat's are, or the start of a tag, as MiniCPM5's `<function` is.
    """
    yield from _START_OF_TAG.findall(grammar.text)
    for marker in parser.markers:
        yield from _BETWEEN_BARS.findall(marker)
        for text in (f"{marker}\n", f"{marker}\n\n"):
            if text in parser.stop or text.replace("\n", "\\n") in grammar.text:
                yield text


def tokenize_fields(prompt: str, vocabulary: peg.Vocabulary | None = None) -> dict[str, Any]:
    """The body of a `POST /tokenize` for a prompt.

    Send the `tokens` of its response as the `prompt`, since the server adds a second BOS to a text. The
    model's `vocabulary` names the special tokens that a bare template does not.
    """
    # The server tokenizes the texts of a list one by one, so a special token that data spells stays text.
    first, *rest = texts = split_in_spellings(prompt, vocabulary)
    return {"content": texts if rest else first, "add_special": False, "parse_special": True}


def message(parser: ChatParser, response: dict[str, Any], *, id_seed: object = None) -> Message:
    """Parses the decoded body of a response that was not streamed."""
    return parser.parse(_content(response), id_seed=id_seed, truncated=_is_cut_off(response))


def deltas(stream: ChatStream, lines: Iterable[bytes | str]) -> Iterator[Delta]:
    """Parses a streamed response, given as its bytes in any chunks or as its lines.

    Afterwards `stream.message` is the whole message. A response that ends before its last event is truncated.
    """
    events = _Events(stream)
    for line in lines:
        yield from events.read(line)
    yield from stream.finish(truncated=True)


async def async_deltas(stream: ChatStream, lines: AsyncIterable[bytes | str]) -> AsyncIterator[Delta]:
    """The same as `deltas`, for an asynchronous client."""
    events = _Events(stream)
    async for line in lines:
        for delta in events.read(line):
            yield delta
    for delta in stream.finish(truncated=True):
        yield delta


class _Events:
    """Splits a response into server-sent events, and feeds their text to a parser's stream."""

    def __init__(self, stream: ChatStream) -> None:
        self._stream = stream
        self._begun = b""  # The start of an event whose rest is still to come.

    def read(self, chunk: bytes | str) -> list[Delta]:
        if isinstance(chunk, str):
            if self._begun and "\n" not in chunk:
                raise peg.Error(
                    f"an event of llama-server breaks off in {self._begun[-60:]!r}. A client's iter_lines may"
                    " split at U+2028, U+2029 or U+0085 too, and drop it: pass the response's bytes"
                )
            chunk = chunk.encode(errors="surrogatepass")
        *lines, last = (self._begun + chunk).split(b"\n")
        # A client that yields lines drops their line breaks, so the last line may be a whole event already.
        is_begun = b"data: {".startswith(last[:7]) and not (last.rstrip().endswith(b"}") and _event(last))
        self._begun = last if is_begun else b""
        if not is_begun:
            lines.append(last)
        return [delta for line in lines for delta in self._line(line.strip())]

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
    """The JSON of a `data:` line, or `None` if it is not valid."""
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
