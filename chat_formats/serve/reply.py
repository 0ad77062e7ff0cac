"""`Reply`, which adds up what an engine yields, and ends the answer at a client's stop string."""

from __future__ import annotations

from collections.abc import Iterable

from attrs import define

from chat_formats import Delta, Message, RequestError, Status, ToolCall
from chat_formats.adapters.broken_calls import broken_text, held_back
from chat_formats.messages import CONTENT, REASONING
from peg import limits


@define
class Usage:
    """Counts of tokens. `prompt` includes `cached`, and `written` includes `reasoning`."""

    prompt: int = 0
    cached: int = 0
    written: int = 0
    reasoning: int = 0


class Reply:
    """The reply as the client gets it, with what the log says about it.

    With a `limit` of 0 it stays empty, although an upstream writes one token even then.
    """

    def __init__(self, stop: tuple[str, ...], limit: int | None = None) -> None:
        if sum(map(len, stop)) > limits.STOP_CHARACTERS:
            raise RequestError(
                f"the stop strings are longer than {limits.STOP_CHARACTERS:,} characters in all"
            )
        self.usage = Usage()
        self.status = Status.COMPLETE
        self.is_filtered = False
        """Whether the upstream's content filter ended it."""
        self.stop_string: str | None = None
        self.format_name: str | None = None
        self.notes: list[str] = []
        """For the log: the kinds of the notes and repairs, and the extras that the upstream refused."""
        self._stop, self._limit = stop, limit
        self._held = ""  # The end of the answer so far, if it may yet be a stop string.
        self._reasoning: list[str] = []
        self._content: list[str] = []
        self._calls: list[ToolCall] = []
        self._broken: list[str] = []
        self._is_in_call = False
        self._unfinished_call: ToolCall | None = None

    @property
    def message(self) -> Message:
        texts = "".join(self._reasoning), "".join(self._content)
        return Message(*texts, self._calls, self._unfinished_call, self.status)

    def add(self, deltas: list[Delta]) -> list[Delta]:
        """Returns what is to be sent of these deltas. Nothing follows a stop string."""
        if self._limit == 0:
            return []
        deltas = self._before_stop(deltas) if self._stop else deltas
        self._record(deltas)
        return deltas

    def add_parsed(self, message: Message, text: str) -> list[Delta]:
        """Records the notes and any broken call of a `message` that was parsed from `text`.

        If the text was cut off in what might have been a marker, the parser has held that end back. It is
        returned as a delta.
        """
        self.notes += (note.kind for note in message.notes)
        self._unfinished_call = message.unfinished_call
        if message.status is not Status.COMPLETE and (broken := broken_text(message, text)):
            self.add_broken(broken)
        ends = ((target, held_back(message, text, target.field)) for target in (REASONING, CONTENT))
        return [Delta(target, end) for target, end in ends if end]

    def add_broken(self, text: str) -> None:
        """Takes the text of a call that broke or was cut off."""
        self._broken.append(text)
        self.status = Status.MALFORMED

    def end(self, is_streamed: bool) -> list[Delta]:
        """The last deltas: the text that was held back, and that of any broken call.

        An agent recovers better from a broken call that it can read than from an empty reply. But a stream
        that was cut off inside a call has already sent that part as a call, and does not repeat it.
        """
        if self._limit == 0:
            return []
        text = "" if self.stop_string else self._held[: self._record_stop(self._held)]
        if self.stop_string:
            self.status = Status.COMPLETE
        elif not (is_streamed and self._is_in_call and self.status is Status.TRUNCATED):
            for broken in self._broken:
                text += f"\n\n{broken}" if text or self._content else broken
        self._record(deltas := [Delta(CONTENT, text)] if text else [])
        return deltas

    def _record(self, deltas: Iterable[Delta]) -> None:
        for delta in deltas:
            if text := delta.content:
                self._content.append(text)
            elif text := delta.reasoning:
                self._reasoning.append(text)
            elif delta.index is not None:
                self._is_in_call = delta.finished_call is None
                self._calls += filter(None, [delta.finished_call])

    def _before_stop(self, deltas: list[Delta]) -> list[Delta]:
        """The deltas up to the first stop string in the content.

        We look for these ourselves, since an upstream would also cut reasoning and calls at them. Trailing
        whitespace is held back: if a call follows, it was markup, and must not match a stop string.
        """
        kept = []
        for delta in deltas:
            if delta.reasoning:
                kept.append(delta)
                continue
            text = (whole := self._held + delta.content).rstrip()
            if not delta.content:  # A call ends the text, so what was held is no stop string.
                self._held = ""
                kept += [Delta(CONTENT, text), delta] if text else [delta]
                continue
            if (end := self._record_stop(text)) is None:
                end = min(_start_of_prefix(text, stop) for stop in self._stop)
            self._held = whole[end:]
            kept += [Delta(CONTENT, text[:end])] if end else []
            if self.stop_string:
                break
        return kept

    def _record_stop(self, text: str) -> int | None:
        """If the text holds a stop string, records it in `stop_string` and returns where it begins.

        The one that ends first wins, so that the result does not depend on the chunking.
        """
        if found := [(at + len(stop), at, stop) for stop in self._stop if (at := text.find(stop)) >= 0]:
            _, start, self.stop_string = min(found)
            return start
        return None


def _start_of_prefix(text: str, stop: str) -> int:
    """Where the longest suffix of the text begins that is also a prefix of the stop string."""
    start = max(len(text) - len(stop) + 1, 0)
    while (start := text.find(stop[0], start)) >= 0:
        if stop.startswith(text[start:]):
            return start
        start += 1
    return len(text)
