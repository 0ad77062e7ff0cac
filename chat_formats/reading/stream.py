"""One reply, parsed as it arrives."""

from __future__ import annotations

import codecs
from collections.abc import Callable, Mapping
from itertools import accumulate, pairwise
from json.encoder import encode_basestring
from typing import NamedTuple

import peg
from chat_formats.messages import CONTENT, Delta, Message, Status
from chat_formats.reading.hold_back import HoldBack
from chat_formats.reading.mapper import DROP, ESCAPE, KEEP, Mapper, escaped
from chat_formats.reading.passages import Passage
from peg import limits
from peg.parsing.failure import Failure
from peg.parsing.lane import Lane
from peg.parsing.machine import Machine, Released, State
from peg.parsing.moves import LONGEST_HELD, never
from peg.parsing.program import Program

_new = object.__new__
_ESCAPED_IN_JSON = frozenset({'"', "\\", *map(chr, range(0x20))})


def ends_of_turn(stop: tuple[str, ...]) -> frozenset[str]:
    return frozenset(filter(None, map(str.strip, stop)))


class _Break(NamedTuple):
    error: Failure
    skipped: list[str]
    """The text up to the next call, of which so many characters were `read` before."""
    read: int


class ChatStream(Lane):
    """Takes text or tokens, never both. It belongs to one reply and one thread."""

    __slots__ = (
        "_arena",
        "_breaks",
        "_by_id",
        "_decoder",
        "_extra",
        "_has_begun",
        "_hold_back",
        "_mapper",
        "_message",
        "_passage",
        "_restore",
        "_stop",
        "_subject",
        "_tokens",
    )  # fmt: skip

    def __init__(
        self, arena: peg.Arena, tokens: Mapping[str, int], stop: tuple[str, ...], mapper: Mapper
    ) -> None:
        Lane.__init__(self, limits.REPLY_NESTING)
        self._arena, self._tokens, self._stop = arena, tokens, stop
        self._mapper = mapper
        self._has_begun = False
        self._message: Message | None = None
        self._decoder: codecs.IncrementalDecoder | None = None
        self._restore: Callable[[str], str] | None = None
        # Where text goes that comes without a tag, and so passes the mapper.
        self._passage: Passage | None = None
        self._subject = CONTENT
        self._hold_back: HoldBack | None = None
        self._extra = 0  # How much longer the released text is than the machine's, with its stand-ins.
        self._breaks: list[_Break] = []

    @property
    def message(self) -> Message:
        """The whole message after `finish`. Before, it is what the deltas so far add up to."""
        if self._message:
            return self._message
        self._send_passed()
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
        if self._settle:
            return self._take(text)
        if (situation := self._situation) and text in situation.holding and len(self._rest) < LONGEST_HELD:
            self._situation = situation.holding[text]
            self._rest += text
            self._unseen.append(text)
            return []
        return self._run(text)

    def feed_token(self, id: int, piece: bytes | str) -> list[Delta]:
        """`piece` is the token's own bytes, which may begin or end inside a character."""
        if isinstance(piece, str):
            piece = piece.encode(errors="surrogatepass")
        elif not isinstance(piece, (bytes, bytearray)):
            raise peg.Error(f"a token's piece must be bytes or a str, not {type(piece).__name__}")
        if self._decoder is None:
            if self._has_begun:
                raise peg.Error("this stream has taken text, so it cannot take tokens")
            program = self._arena.program(self._tokens)
            self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
            self._start(program)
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
        if not self._has_begun:
            self._start(self._arena.program())
        if self._decoder and (broken_character := self._decoder.decode(b"", final=True)):
            return self._take(broken_character) + self.finish(truncated)
        self._send_passed()
        held, mapper = self._leave_lane(), self._mapper
        if not (truncated or self._breaks) and (ending := self._known_ending(held)):
            self._map(ending)
            self._message = mapper.message()
            return mapper.deltas()
        self._map(self._run_to_end(held, bool(truncated)))
        machine = self._caught_up()
        while self._resumed(machine, final=True):
            self._map(self._run_machine("", final=True))
        rest, failed = self._restored(machine.rest), machine.state is State.FAILED
        ends_turn = self._ends_turn(rest)
        is_unfinished = failed and (machine.is_starved or ends_turn)
        error = machine.failure() if not is_unfinished and (failed or (rest and not ends_turn)) else None
        mapper.break_off(machine.end + self._extra, error)
        mapper.has_ended_turn = ends_turn and not truncated
        cut_marker = mapper.take_cut_marker() if truncated or is_unfinished else ""
        self._message = message = mapper.message()
        message.unparsed = "".join("".join(each.skipped)[each.read :] for each in self._breaks)
        message.unparsed += cut_marker + ("" if ends_turn else rest)
        message.error = error or (self._breaks[-1].error if self._breaks else message.error)
        if message.error or truncated or is_unfinished:
            message.status = Status.MALFORMED if message.error and not truncated else Status.TRUNCATED
        return mapper.deltas()

    def _resumed(self, machine: Machine, final: bool) -> bool:
        """Read on after a call that broke, unless that is only where the reply ends."""
        has_broken = machine.state is State.FAILED and not machine.is_starved
        if not has_broken or len(self._breaks) >= limits.BROKEN_CALLS or not machine.can_resume(final):
            return False
        if self._ends_turn(self._restored(machine.rest), may_go_on=not final):
            return False
        error = machine.failure()
        skipped = self._mapper.break_off(machine.end + self._extra, error)
        again = machine.resume()
        self._breaks.append(_Break(error, skipped, len(self._restored(again))))
        self._extra -= self._breaks[-1].read - len(again)
        self._end = machine.end
        self._map(self._run_machine(""))
        return True

    def _ends_turn(self, rest: str, may_go_on: bool = False) -> bool:
        text, stops = rest.strip(), ends_of_turn(self._stop)
        return any(stop.startswith(text) for stop in stops) if may_go_on else text in stops

    def _restored(self, text: str) -> str:
        return self._restore(text) if self._restore else text

    def _map(self, released: Released) -> None:
        self._mapper.take(self._with_markers(released) if self._restore else released)

    def _with_markers(self, released: Released) -> Released:
        """In place of their stand-ins."""
        text, start, marks, offset = released
        pieces = [self._restored(text[a:b]) for a, b in pairwise([start, *(end for end, _ in marks)])]
        ends, offset = [*accumulate(map(len, pieces))], offset + start + self._extra
        self._extra += ends[-1] - (marks[-1][0] - start)
        return "".join(pieces), 0, [(end, mark) for end, (_, mark) in zip(ends, marks, strict=True)], offset

    def _take(self, chunk: str) -> list[Delta]:
        """A chunk that may hold the start of a delimiter, or something to escape."""
        if (text := self._pass(chunk)) is None:
            return self._run(chunk)
        if self._mapper.mode == ESCAPE:
            text = text and encode_basestring(text)[1:-1]
        elif hold_back := self._hold_back:
            text = hold_back.feed(text)
            self._is_plain = self._is_plain if hold_back.passes_text else never
        return [Delta(self._subject, text)] if text else []

    def _start(self, program: Program) -> None:
        self._has_begun = True
        self._begin(program, self._arena.cursor)

    def _run(self, chunk: str) -> list[Delta]:
        if self._settle:
            self._send_passed()
            chunk = self._leave_lane() + chunk
        elif not self._situation:
            if self._message:
                raise peg.Error("the stream is finished, and takes no more input")
            if not self._has_begun:
                self._start(self._arena.program())
        if not (released := self._feed(chunk)):
            return []
        text, start, marks, _ = released
        mapper, passage = self._mapper, self._passage
        end, first_tag = marks[0]
        is_only_text = first_tag is None and not self._restore
        if is_only_text and (end == start or mapper.mode == DROP):
            deltas = []
        elif is_only_text and mapper.mode == KEEP and passage and not passage.hold_back:
            passage.add_sent(text := text[start:end])
            deltas = [Delta(passage.subject, text)]
        else:
            mapper.take(self._with_markers(released) if self._restore else released)
            deltas, self._passage = mapper.deltas(), mapper.outlet()
        while not self._situation and self._machine and self._resumed(self._machine, final=False):
            deltas += mapper.deltas()
            self._passage = mapper.outlet()
        if passage := self._passage:
            self._subject, self._hold_back = passage.subject, passage.hold_back
            passes_text = not passage.hold_back or passage.hold_back.passes_text
            if mapper.mode == ESCAPE:
                if self._waiting and passes_text:
                    self._enter_lane(_ESCAPED_IN_JSON)
            elif self._waiting or (self._situation and self._situation.passing):
                self._enter_lane()
                self._is_plain = self._is_plain if passes_text else never
        return deltas

    def _send_passed(self) -> None:
        if self._passed and self._passage and (passed := self._take_passed()):
            self._passage.add_sent(escaped(passed) if self._mapper.mode == ESCAPE else passed)
