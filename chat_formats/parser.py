"""A parser for the replies to one kind of request."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from types import MappingProxyType
from typing import Any

import peg
from chat_formats.errors import RequestError
from chat_formats.messages import Message
from chat_formats.reading.flat import flat_message
from chat_formats.reading.ids import DEFAULT_STYLE
from chat_formats.reading.mapper import Mapper, transcript_of
from chat_formats.reading.segments import Settings
from chat_formats.reading.stream import ChatStream, ends_of_turn
from chat_formats.request import Request, Start
from peg import limits
from peg.definition import serialization
from peg.definition.serialization import expect
from peg.errors import DocumentError

KIND = "chat-parser"
VERSION = 3
"""Version 3 added `parallel`, `openers` and some tags. Its arena has a version of its own."""


class ChatParser:
    """Made by `ChatFormat.parser` or `from_json`. It is immutable, and serves any number of streams."""

    def __init__(
        self,
        arena: peg.Arena,
        *,
        start: Start = Start.REPLY,
        stop: Iterable[str] = (),
        id_style: str = DEFAULT_STYLE,
        tokens: Mapping[str, int] | None = None,
        counts_tokens: bool = False,
        request: Request | Callable[[], Request] | None = None,
        markup: Iterable[str] | None = None,
        mend: bool = False,
        parallel: bool = True,
        openers: Iterable[str] = (),
    ) -> None:
        self._arena = arena
        self._start = start
        self._stop = tuple(stop)
        self._tokens = dict(tokens or {})
        self._counts_tokens = counts_tokens
        markup = arena.definition.markers if markup is None else tuple(markup)
        waits_for_id = "tool_id" in arena.definition.tags
        self._settings = Settings(
            arena.schemas, id_style, waits_for_id, markup, mend, parallel, tuple(openers)
        )
        self._request = request
        self._grammars: dict[tuple[bool, bool], peg.Grammar] = {}

    @cached_property
    def request(self) -> Request | None:
        """The request that it was made for, or `None` if it was loaded from JSON."""
        return self._request() if callable(self._request) else self._request

    @property
    def arena(self) -> peg.Arena:
        """Its definition, with the tools' schemas."""
        return self._arena

    @property
    def start(self) -> Start:
        """Where the prompt leaves the model."""
        return self._start

    @property
    def stop(self) -> tuple[str, ...]:
        """Strings at which an engine should end the reply."""
        return self._stop

    @property
    def end_of_turn(self) -> frozenset[str]:
        """The stop strings, without the whitespace around them."""
        return ends_of_turn(self._stop)

    @property
    def markers(self) -> tuple[str, ...]:
        """Texts that may be special tokens. An engine must keep them in what it gives the parser."""
        return self._arena.definition.markers

    @property
    def tokens(self) -> Mapping[str, int]:
        """The id of each marker that is one token, if the parser was given a vocabulary."""
        return MappingProxyType(self._tokens)

    def parse(self, text: str, *, id_seed: object = None, truncated: bool = False) -> Message:
        """`id_seed` makes generated ids repeatable. `truncated` says that the reply was cut off."""
        is_whole = isinstance(text, str) and not truncated
        marks = self._arena.match_whole(text, limits.REPLY_NESTING) if is_whole else None
        if marks and marks[-1][0] == len(text):
            flat = flat_message(text, marks, self._settings, id_seed)
            return flat or transcript_of(text, marks, self._settings, id_seed).message()
        # Only a stream can tell a reply that broke from one that ended early or inside a marker.
        stream = self.stream(id_seed=id_seed)
        stream.feed(text)
        stream.finish(truncated)
        return stream.message

    def stream(self, *, id_seed: object = None) -> ChatStream:
        """A parse that takes the reply in chunks or tokens, and gives deltas."""
        return ChatStream(self._arena, self._tokens, self._stop, Mapper(self._settings, id_seed))

    def grammar(self, lazy: bool = False, tokens: bool = True) -> peg.Grammar:
        """The grammar of the whole reply, or with `lazy` of its calls, if the model may choose to make none.

        `tokens=False` keeps it portable text, although the parser was given a vocabulary.
        """
        if self._counts_tokens and not tokens:
            raise RequestError("a reasoning budget counts tokens, so its grammar needs token terminals")
        key = (bool(lazy), bool(tokens and self._tokens))
        if key not in self._grammars:
            self._grammars.setdefault(key, self._arena.emit(self._tokens if tokens else {}, lazy))
        return self._grammars[key]

    def to_json(self) -> bytes:
        """The parser as a document that holds all it needs, and is the same in every process."""
        settings = serialization.encode(
            {
                "kind": KIND,
                "version": VERSION,
                "start": self._start,
                "stop": self._stop,
                "id_style": self._settings.id_style,
                "markup": self._settings.markup,
                "mend": self._settings.mend,
                "parallel": self._settings.parallel,
                "openers": self._settings.openers,
                "tokens": self._tokens,
                "counts_tokens": self._counts_tokens,
            }
        )
        return serialization.with_member(settings, "arena", self._arena.to_json())

    @classmethod
    def from_json(cls, data: bytes | str) -> ChatParser:
        """Load a document of any release."""
        document = serialization.decode(data)
        if document.get("kind") != KIND:
            found = "an arena" if "parsers" in document else f"of kind {document.get('kind')!r}"
            raise DocumentError(f"the document is {found}, not a {KIND}")
        serialization.check_version(document, VERSION)
        if expect(document.get("start"), str, "start") not in tuple(Start):
            raise DocumentError(f"start must be one of {', '.join(Start)}")
        arena = expect(document.get("arena"), dict, "arena")
        tokens = _token_ids(expect(document.get("tokens"), dict, "tokens"))
        return cls(
            peg.Arena.from_decoded(arena, tokens),
            start=Start(document["start"]),
            stop=_texts(document, "stop"),
            markup=_texts(document, "markup") if "markup" in document else None,
            mend=expect(document.get("mend", False), bool, "mend"),
            parallel=expect(document.get("parallel", True), bool, "parallel"),
            openers=_texts(document, "openers") if "openers" in document else (),
            id_style=expect(document.get("id_style"), str, "id_style"),
            tokens=tokens,
            counts_tokens=expect(document.get("counts_tokens"), bool, "counts_tokens"),
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return ChatParser.from_json, (self.to_json(),)


def _texts(document: dict[str, Any], key: str) -> list[str]:
    return [expect(text, str, f"each of {key}") for text in expect(document.get(key), list, key)]


def _token_ids(tokens: dict[str, Any]) -> dict[str, int]:
    for text, token in tokens.items():
        if not text or expect(token, int, f"tokens[{text!r}]") < 0:
            raise DocumentError(f"tokens[{text!r}] is {token}, which is no marker with a token id")
    if len(set(tokens.values())) < len(tokens):
        raise DocumentError("tokens gives two markers the same id")
    return tokens
