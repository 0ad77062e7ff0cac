"""One reply, parsed as it arrives."""

from __future__ import annotations

import codecs
from collections.abc import Callable
from functools import lru_cache
from json.encoder import encode_basestring
from typing import TYPE_CHECKING

import peg
from chat_formats.messages import CONTENT, Delta, Message, Status
from chat_formats.reading.mapper import Mapper, Passage, escaped
from peg import limits
from peg.parsing.machine import Machine, State
from peg.parsing.scanners import Scanner

if TYPE_CHECKING:
    from chat_formats.parser import ChatParser

_LONGEST_HELD = 1024
_ESCAPED_IN_JSON = frozenset({'"', "\\", *map(chr, range(0x20))})
_never: Callable[[str], bool] = ().__contains__


class ChatStream:
    """Takes text or tokens, never both. It belongs to one reply and one thread.

    Nearly all of a long reply arrives while the machine waits in one search, whose text goes to one field.
    Such chunks take a lane past the machine and the mapper, which catch up when the search ends.
    """

    __slots__ = (
        "_decoder", "_escapes", "_held", "_is_plain", "_machine", "_mapper", "_message", "_parser",
        "_passage", "_passed", "_plain_test", "_restore", "_settle", "_subject",
    )  # fmt: skip

    def __init__(self, parser: ChatParser, mapper: Mapper) -> None:
        self._parser = parser
        self._mapper = mapper
        self._machine: Machine | None = None
        self._message: Message | None = None
        self._decoder: codecs.IncrementalDecoder | None = None
        self._restore: Callable[[str], str] | None = None
        # The lane. It is open while `_settle` is set.
        self._settle: Callable[[str], int] | None = None
        self._is_plain = self._plain_test = _never
        self._passage: Passage | None = None
        self._subject = CONTENT
        self._escapes = False
        self._passed: list[str] = []
        self._held = ""

    @property
    def message(self) -> Message:
        """The whole message after `finish`. Before, it is what the deltas so far add up to."""
        if self._message:
            return self._message
        self._leave_lane()
        message = self._mapper.message()
        message.status = Status.TRUNCATED
        return message

    def feed(self, text: str) -> list[Delta]:
        if not isinstance(text, str):
            raise peg.Error(f"a reply must be a str, not {type(text).__name__}")
        if self._is_plain(text) and text:
            self._passed.append(text)
            return [Delta(self._subject, text)]
        if self._decoder:
            raise peg.Error("this stream has taken tokens, so it cannot take text")
        return self._pass(text)

    def feed_token(self, id: int, piece: bytes | str) -> list[Delta]:
        """`piece` is the token's own bytes, which may begin or end inside a character."""
        if isinstance(piece, str):
            piece = piece.encode(errors="surrogatepass")
        elif not isinstance(piece, (bytes, bytearray)):
            raise peg.Error(f"a token's piece must be bytes or a str, not {type(piece).__name__}")
        program = self._parser.token_program
        if self._decoder is None:
            if self._machine:
                raise peg.Error("this stream has taken text, so it cannot take tokens")
            self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
            self._machine = Machine(program, deepest=limits.REPLY_NESTING)
            self._restore = program.stand_ins.restore
        if stand_in := program.stand_ins.by_id.get(id):
            return self._run(self._decoder.decode(b"", final=True) + stand_in)
        text = self._decoder.decode(piece)
        if not self._held and self._plain_test(text) and text:
            self._passed.append(text)
            return [Delta(self._subject, text)]
        return self._pass(text)

    def finish(self, truncated: bool = False) -> list[Delta]:
        """The reply has ended. `truncated` says that it was cut off, as by a limit of tokens."""
        if self._message:
            return []
        machine = self._started()
        self._leave_lane()
        mapper = self._mapper
        if self._decoder:
            mapper.take(machine.feed(self._decoder.decode(b"", final=True)), self._restore)
        was_running = machine.state is State.RUNNING
        mapper.take(machine.feed("", final=True), self._restore)
        mapper.stop()
        self._message = message = mapper.message()
        rest = self._restore(machine.rest) if self._restore else machine.rest
        ends_turn = rest.strip() in self._parser.end_of_turn
        message.unparsed = "" if ends_turn else rest
        failed = machine.state is State.FAILED
        if failed and (was_running or ends_turn):
            truncated = True
        elif failed or message.unparsed:
            message.status, message.error = Status.MALFORMED, machine.failure()
        if truncated:
            message.status = Status.TRUNCATED
        return mapper.deltas()

    def _pass(self, text: str) -> list[Delta]:
        """A chunk that may hold the start of a delimiter, or something to escape."""
        if self._settle is None:
            return self._run(text)
        joined = self._held + text
        end = self._settle(joined)
        if end < 0 or len(joined) - end > _LONGEST_HELD:
            return self._run(text)
        self._held = joined[end:]
        self._is_plain = _never if self._held or self._decoder else self._plain_test
        if not end:
            return []
        self._passed.append(text := joined[:end])
        return [Delta(self._subject, encode_basestring(text)[1:-1] if self._escapes else text)]

    def _started(self) -> Machine:
        if self._machine is None:
            self._machine = Machine(self._parser.arena.program, deepest=limits.REPLY_NESTING)
        return self._machine

    def _run(self, text: str) -> list[Delta]:
        if self._message:
            raise peg.Error("the stream is finished, and takes no more input")
        machine = self._machine or self._started()
        if self._settle:
            self._leave_lane()
        _, start, marks = released = machine.feed(text)
        deltas = []
        if marks[0] != (start, None):
            self._mapper.take(released, self._restore)
            deltas = self._mapper.deltas()
        if waiting := machine.waiting_in(_LONGEST_HELD):
            self._enter_lane(*waiting)
        return deltas

    def _enter_lane(self, scanner: Scanner, stops: frozenset[str], held: str) -> None:
        outlet = self._mapper.outlet()
        if not outlet or (self._restore and self._restore(held) != held):
            return
        self._passage, self._escapes = outlet
        self._subject = self._passage.subject
        self._settle, self._held = scanner.settle, held
        self._plain_test = (_with_escapes(stops) if self._escapes else stops).isdisjoint
        self._is_plain = _never if held or self._decoder else self._plain_test

    def _leave_lane(self) -> None:
        if self._settle is None:
            return
        assert self._machine and self._passage
        passed = "".join(self._passed)
        self._machine.skip(passed, self._held)
        self._passage.pieces.append(escaped(passed) if self._escapes else passed)
        self._passage.sent += 1
        self._passed.clear()
        self._settle, self._held = None, ""
        self._is_plain = self._plain_test = _never


@lru_cache(maxsize=64)
def _with_escapes(stops: frozenset[str]) -> frozenset[str]:
    return stops | _ESCAPED_IN_JSON
