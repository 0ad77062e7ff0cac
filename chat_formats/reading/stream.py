"""One reply, parsed as it arrives."""

from __future__ import annotations

import codecs
from collections.abc import Callable, Mapping
from json.encoder import encode_basestring

import peg
from chat_formats.messages import CONTENT, Delta, Message, Status
from chat_formats.reading.mapper import Mapper, Passage, escaped
from peg import limits
from peg.parsing.lane import Lane
from peg.parsing.machine import Machine, State

_new = object.__new__
_ESCAPED_IN_JSON = frozenset({'"', "\\", *map(chr, range(0x20))})


class ChatStream(Lane):
    """Takes text or tokens, never both. It belongs to one reply and one thread."""

    __slots__ = (
        "_arena", "_by_id", "_decoder", "_escapes", "_machine", "_mapper", "_message", "_passage", "_restore",
        "_stop", "_subject", "_tokens",
    )  # fmt: skip

    def __init__(
        self, arena: peg.Arena, tokens: Mapping[str, int], stop: tuple[str, ...], mapper: Mapper
    ) -> None:
        super().__init__()
        self._arena, self._tokens, self._stop = arena, tokens, stop
        self._mapper = mapper
        self._machine: Machine | None = None
        self._message: Message | None = None
        self._decoder: codecs.IncrementalDecoder | None = None
        self._restore: Callable[[str], str] | None = None
        # Where the text goes that passes the machine, and with it the mapper.
        self._passage: Passage | None = None
        self._subject = CONTENT
        self._escapes = False

    @property
    def message(self) -> Message:
        """The whole message after `finish`. Before, it is what the deltas so far add up to."""
        if self._message:
            return self._message
        self._catch_up()
        message = self._mapper.message()
        message.status = Status.TRUNCATED
        return message

    def feed(self, text: str) -> list[Delta]:
        """The deltas that this chunk releases."""
        if not isinstance(text, str):
            raise peg.Error(f"a reply must be a str, not {type(text).__name__}")
        if self._decoder:
            raise peg.Error("this stream has taken tokens, so it cannot take text")
        if self._is_plain(text) and text:
            self._passed.append(text)
            delta = _new(Delta)  # Calling `__init__` would add a third to the cost of a chunk.
            delta._subject, delta._text = self._subject, text
            return [delta]
        return self._take(text) if self._settle else self._run(text)

    def feed_token(self, id: int, piece: bytes | str) -> list[Delta]:
        """`piece` is the token's own bytes, which may begin or end inside a character."""
        if isinstance(piece, str):
            piece = piece.encode(errors="surrogatepass")
        elif not isinstance(piece, (bytes, bytearray)):
            raise peg.Error(f"a token's piece must be bytes or a str, not {type(piece).__name__}")
        if self._decoder is None:
            if self._machine:
                raise peg.Error("this stream has taken text, so it cannot take tokens")
            program = self._arena.program(self._tokens)
            self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
            self._machine = Machine(program, self._arena.entry, deepest=limits.REPLY_NESTING)
            self._by_id, self._restore = program.stand_ins.by_id, program.stand_ins.restore
        if stand_in := self._by_id.get(id):
            return self._run(self._decoder.decode(b"", final=True) + stand_in)
        text = self._decoder.decode(piece)
        if self._is_plain(text) and text:
            self._passed.append(text)
            return [Delta(self._subject, text)]
        return self._take(text)

    def finish(self, truncated: bool = False) -> list[Delta]:
        """The reply has ended. `truncated` says that it was cut off, as by a limit of tokens."""
        if self._message:
            return []
        machine = self._started()
        self._catch_up()
        mapper = self._mapper
        if self._decoder:
            mapper.take(machine.feed(self._decoder.decode(b"", final=True)), self._restore)
        was_running = machine.state is State.RUNNING
        mapper.take(machine.feed("", final=True), self._restore)
        mapper.stop()
        self._message = message = mapper.message()
        rest = self._restore(machine.rest) if self._restore else machine.rest
        ends_turn = bool(rest.strip()) and rest.strip() in map(str.strip, self._stop)
        message.unparsed = "" if ends_turn else rest
        failed = machine.state is State.FAILED
        if failed and (was_running or ends_turn):
            truncated = True
        elif failed or message.unparsed:
            message.status, message.error = Status.MALFORMED, machine.failure()
        if truncated:
            message.status = Status.TRUNCATED
        return mapper.deltas()

    def _take(self, chunk: str) -> list[Delta]:
        """A chunk that may hold the start of a delimiter, or something to escape."""
        if (text := self._pass(chunk)) is None:
            return self._run(chunk)
        return (
            [Delta(self._subject, encode_basestring(text)[1:-1] if self._escapes else text)] if text else []
        )

    def _started(self) -> Machine:
        if self._machine is None:
            self._machine = Machine(self._arena.program(), self._arena.entry, deepest=limits.REPLY_NESTING)
        return self._machine

    def _run(self, text: str) -> list[Delta]:
        if self._message:
            raise peg.Error("the stream is finished, and takes no more input")
        machine = self._machine or self._started()
        if self._settle:
            self._catch_up()
        _, start, marks = released = machine.feed(text)
        deltas = []
        if len(marks) > 1 or (marks[0][0] > start and self._mapper.frames[-1].mode):
            self._mapper.take(released, self._restore)
            deltas = self._mapper.deltas()
        if (waiting := machine.waiting_in()) and (outlet := self._mapper.outlet()):
            if self._restore and self._restore(held := waiting[2]) != held:
                return deltas
            self._passage, self._escapes = outlet
            self._subject = self._passage.subject
            self._enter_lane(waiting, _ESCAPED_IN_JSON if self._escapes else None)
        return deltas

    def _catch_up(self) -> None:
        if self._machine and self._passage and (passed := self._leave_lane(self._machine)):
            self._passage.pieces.append(escaped(passed) if self._escapes else passed)
            self._passage.sent += 1
