"""One reply, parsed as it arrives.

A chunk becomes deltas in three steps, which are those of `ChatStream._parse`:

1. The *reader* parses it, and releases the text and the tags that no later chunk can change.
2. The *mapper* gives the tags their meaning: it adds the text to a segment of reasoning, content or a call.
3. Each segment that has grown gives a delta.

Most chunks open and close no tag, and only add to the segment that is open, the *outlet*. They skip the
mapper, and wait in the reader's list `passed` until the outlet is given them in one piece. Inside reasoning:

| chunk | way |
|---|---|
| `Hello` | It has none of the reader's stop characters, so `feed` makes it a delta as it stands. |
| `a <` | `_pass_through` asks the reader how much of it is safe to send, which is `a`. |
| `</think>` | The reader does not let it pass, so it goes to `_parse`. |
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import NamedTuple

import peg
from chat_formats.messages import CONTENT, Delta, Message, Status
from chat_formats.reading.mapper import Mapper
from chat_formats.reading.segments import Segment
from chat_formats.reading.token_text import TokenText
from chat_formats.reading.translation import ESCAPE, escaped
from peg import limits
from peg.parsing.failure import Failure
from peg.parsing.machine import ParseStatus, Released

_FAILED = ParseStatus.FAILED
_ESCAPED_IN_JSON = frozenset({'"', "\\", *map(chr, range(0x20))})
_new = object.__new__
_never: Callable[[str], bool] = ().__contains__
"""The test that no chunk passes. Like `stops.isdisjoint`, it is built in, and so quick to call."""


def ends_of_turn(stop: tuple[str, ...]) -> frozenset[str]:
    return frozenset(filter(None, map(str.strip, stop)))


class _Break(NamedTuple):
    """A place where a call broke, and after which reading went on."""

    error: Failure
    skipped: list[str]
    """The text up to the next call. The mapper fills this as the reply goes on."""
    reread: int
    """So many characters at its start were already read as part of the broken call."""


class ChatStream:
    """Takes text or tokens, never both. It belongs to one reply and one thread."""

    __slots__ = (
        "_arena", "_breaks", "_has_no_stop", "_is_open", "_mapper", "_message", "_outlet", "_reader", "_stop",
        "_target", "_token_ids", "_token_text",
    )  # fmt: skip

    def __init__(
        self, arena: peg.Arena, token_ids: Mapping[str, int], stop: tuple[str, ...], mapper: Mapper
    ) -> None:
        self._arena, self._token_ids, self._stop, self._mapper = arena, token_ids, stop, mapper
        self._is_open = False  # From the first chunk, which shows whether tokens come, until `finish`.
        self._token_text: TokenText | None = None
        self._outlet: Segment | None = None
        self._target = CONTENT  # The outlet's target, copied here for speed.
        self._has_no_stop = _never  # Tests whether a chunk can become the outlet's next delta unchanged.
        self._breaks: list[_Break] = []
        self._message: Message | None = None

    @property
    def message(self) -> Message:
        """The whole message after `finish`. Before, it is what the deltas so far add up to."""
        if self._message:
            return self._message
        self._keep_passed()
        message = self._mapper.transcript.message()
        message.status = Status.TRUNCATED
        return message

    def feed(self, text: str) -> list[Delta]:
        """The deltas that this chunk releases."""
        if not isinstance(text, str):
            raise peg.Error(f"a reply must be a str, not {type(text).__name__}")
        if self._token_text:
            raise peg.Error("this stream has taken tokens, so it cannot take text")
        if self._has_no_stop(text) and text:
            self._reader.passed.append(text)
            delta = _new(Delta)  # Calling `__init__` would add a sixth to the cost of a long reply.
            delta._target, delta._text = self._target, text
            return [delta]
        return self._pass_through(text) if self._outlet else self._parse(text)

    def feed_token(self, id: int, piece: bytes | str) -> list[Delta]:
        """`piece` is the token's own bytes, which may begin or end inside a character."""
        if isinstance(piece, str):
            piece = piece.encode(errors="surrogatepass")
        elif not isinstance(piece, (bytes, bytearray)):
            raise peg.Error(f"a token's piece must be bytes or a str, not {type(piece).__name__}")
        if not (tokens := self._token_text):
            if self._is_open or self._message:
                raise peg.Error("this stream has taken text, so it cannot take tokens")
            self._open(self._token_ids)
            tokens = self._token_text = TokenText(self._reader.stand_ins)
        if stand_in := tokens.stand_ins.by_id.get(id):
            return self._parse(tokens.flush() + stand_in)
        text = tokens.decoder.decode(piece)
        if self._has_no_stop(text) and text:
            self._reader.passed.append(text)
            return [Delta(self._target, text)]
        return self._pass_through(text) if self._outlet else self._parse(text)

    def finish(self, truncated: bool = False) -> list[Delta]:
        """The reply has ended. `truncated` says that it was cut off, as by a limit of tokens."""
        if self._message:
            return []
        if not self._is_open:
            self._open()
        if self._token_text and (broken_character := self._token_text.flush()):
            return self._parse(broken_character) + self.finish(truncated)
        self._keep_passed()
        self._map(self._reader.finish(is_cut_off=bool(truncated)))
        is_sound = self._reader.has_matched_all and not (truncated or self._breaks)
        self._message = self._mapper.transcript.message() if is_sound else self._unsound_message(truncated)
        self._is_open, self._outlet, self._has_no_stop = False, None, _never
        return self._mapper.transcript.deltas()

    def _open(self, token_ids: Mapping[str, int] | None = None) -> None:
        if self._message:
            raise peg.Error("the stream is finished, and takes no more input")
        self._reader, self._is_open = self._arena.reader(token_ids, limits.REPLY_NESTING), True

    def _parse(self, chunk: str) -> list[Delta]:
        """The way of a chunk that may open or close a tag."""
        if not self._is_open:
            self._open()
        reader, mapper = self._reader, self._mapper
        if reader.passed:
            self._keep_passed()
        if not (released := reader.feed(chunk)):
            self._has_no_stop = _never
            return []
        self._map(released)
        deltas = mapper.transcript.deltas()
        while reader.status is _FAILED and self._resume(final=False):
            deltas += mapper.transcript.deltas()
        self._outlet = outlet = mapper.outlet()
        if outlet:
            self._target = outlet.target
        self._has_no_stop = self._stop_test(outlet) if outlet else _never
        return deltas

    def _map(self, released: Released | None) -> None:
        if released:
            self._mapper.take(self._token_text.with_markers(released) if self._token_text else released)

    def _pass_through(self, chunk: str) -> list[Delta]:
        """The way of a chunk that has a stop character, but may still only add text to the outlet."""
        if (text := self._reader.pass_through(chunk)) is None:
            return self._parse(chunk)
        outlet = self._outlet
        assert outlet
        if self._mapper.mode == ESCAPE:
            text = text and escaped(text)
        elif outlet.hold_back:
            text = outlet.hold_back.feed(text)
        self._has_no_stop = self._stop_test(outlet)
        return [Delta(self._target, text)] if text else []

    def _stop_test(self, outlet: Segment) -> Callable[[str], bool]:
        stops = self._reader.stops
        if stops is None or (outlet.hold_back and not outlet.hold_back.passes_text):
            return _never
        return _stop_test_in_json(stops) if self._mapper.mode == ESCAPE else stops.isdisjoint

    def _keep_passed(self) -> None:
        """Give the outlet the text that was sent without it."""
        if self._outlet and (text := self._reader.take_passed()):
            self._outlet.add_sent(escaped(text) if self._mapper.mode == ESCAPE else text)

    def _resume(self, final: bool) -> bool:
        """After a failure, read on to the next call. That is not done where the reply has merely ended."""
        parse = self._reader.machine
        if parse.is_starved or len(self._breaks) >= limits.BROKEN_CALLS or not parse.can_resume(final):
            return False
        rest, stops = self._restored(parse.rest).strip(), ends_of_turn(self._stop)
        if rest in stops or (not final and any(stop.startswith(rest) for stop in stops)):
            return False
        error = parse.failure()
        skipped = self._mapper.break_off(self._end(), error)
        again = self._reader.resume()
        self._breaks.append(_Break(error, skipped, reread := len(self._restored(again))))
        if self._token_text:
            self._token_text.growth -= reread - len(again)
        self._map(self._reader.feed(""))
        if final:
            self._map(self._reader.finish(parse.is_cut_off))
        return True

    def _unsound_message(self, truncated: bool) -> Message:
        """The message of a reply that was cut off, had a broken call, or did not match to its end."""
        reader, mapper = self._reader, self._mapper
        while reader.status is _FAILED and self._resume(final=True):
            pass
        parse, has_failed = reader.machine, reader.status is _FAILED
        rest = self._restored(parse.rest)
        ends_turn = rest.strip() in ends_of_turn(self._stop)
        is_unfinished = has_failed and (parse.is_starved or ends_turn)
        is_broken = not is_unfinished and (has_failed or (rest and not ends_turn))
        error = parse.failure() if is_broken else None
        mapper.break_off(self._end(), error)
        mapper.transcript.has_ended_turn = ends_turn and not truncated
        cut_marker = mapper.transcript.take_cut_marker() if truncated or is_unfinished else ""

        message = mapper.transcript.message()
        skipped = ("".join(each.skipped)[each.reread :] for each in self._breaks)
        message.unparsed = "".join([*skipped, cut_marker, "" if ends_turn else rest])
        message.error = error or (self._breaks[-1].error if self._breaks else message.error)
        if message.error or truncated or is_unfinished:
            message.status = Status.MALFORMED if message.error and not truncated else Status.TRUNCATED
        return message

    def _end(self) -> int:
        """How much of the reply is released, counted in the model's own text."""
        return self._reader.end + (self._token_text.growth if self._token_text else 0)

    def _restored(self, text: str) -> str:
        return self._reader.stand_ins.restore(text)


@lru_cache(maxsize=64)
def _stop_test_in_json(stops: frozenset[str]) -> Callable[[str], bool]:
    """In a raw value, each character that a JSON string must escape is a stop character too."""
    return (stops | _ESCAPED_IN_JSON).isdisjoint
