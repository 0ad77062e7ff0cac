"""What has been read of a reply so far, as a message and as deltas."""

from __future__ import annotations

from bisect import bisect
from operator import attrgetter

from attrs import evolve

from chat_formats.messages import CONTENT, REASONING, Delta, Message, Part, Status, ToolCall
from chat_formats.notes import SENTENCES, Note, NoteKind
from chat_formats.reading.ids import new_id
from chat_formats.reading.segments import CallSegment, Segment, Settings

_start = attrgetter("start")


class Transcript:
    """The segments of a reply in order, with its calls and notes. `Mapper` fills it."""

    __slots__ = (
        "_at", "_broken", "_call", "_calls", "_count", "_id_seed", "_ids", "_next_index", "_notes", "_quoted",
        "_refusal", "_segments", "_settings", "_unsent", "has_ended_turn",
    )  # fmt: skip

    def __init__(self, settings: Settings, id_seed: object) -> None:
        self._settings = settings
        self._id_seed = id_seed
        self._at = 0  # Where in the reply the latest mark is.
        self._segments: list[Segment] = []
        self._unsent = 0  # Passages before this one are sent whole.
        self._calls: list[ToolCall] = []  # Those that are finished.
        self._call: CallSegment | None = None  # The one that is open.
        self._broken: CallSegment | None = None  # The latest that broke after its name.
        self._count = 0  # Finished and broken calls, and so the index of the next.
        self._next_index = 0  # The lowest index that no generated id has used.
        self._ids: set[str] = set()
        self._notes: list[Note] = []  # Those about no call.
        self._quoted: list[int] = []  # Where each quotation starts and ends.
        self._refusal: str | None = None  # Why a call that could be repaired was taken for broken.
        self.has_ended_turn = False

    def deltas(self) -> list[Delta]:
        """One delta for each segment that has something new since this was last called."""
        deltas: list[Delta] = []
        segments = self._segments
        for segment in segments[self._unsent :]:
            has_more = segment.named and (segment.sent < len(segment.pieces) or segment.has_news)
            if has_more and (delta := segment.delta()):
                deltas.append(delta)
            if not segment.open and segment is segments[self._unsent]:
                self._unsent += 1
        return deltas

    def message(self) -> Message:
        reasoning: list[str] = []
        content: list[str] = []
        for segment in self._segments:
            if segment.pieces and (segment.target is REASONING or segment.target is CONTENT):
                texts = reasoning if segment.target is REASONING else content
                texts += (segment.separator, *segment.pieces) if segment.separator else segment.pieces
        last = self._call if self._call and self._call.named else self._broken
        unfinished = last.so_far() if last else None
        message = Message("".join(reasoning), "".join(content), [*self._calls], unfinished)
        if self._refusal:
            message.status, message.error = Status.MALFORMED, self._refusal
        return message._with(self)

    def take_cut_marker(self) -> str:
        """If the reply was cut off inside a marker, take that piece off the unsent text and give it."""
        from chat_formats.reading.leftovers import start_of_cut_marker

        segment = next((each for each in reversed(self._segments) if any(each.pieces)), None)
        if not segment or isinstance(segment, CallSegment):
            return ""
        text, sent = segment.text, sum(map(len, segment.pieces[: segment.sent]))
        held = max(sent, self._quoted[-1] - segment.start if self._quoted else 0)
        end = held + start_of_cut_marker(text[held:], self._settings, follows_text=held > 0)
        if end < len(text):
            segment.pieces[segment.sent :], segment.end = filter(None, [text[sent:end]]), segment.start + end
        return text[end:].lstrip("\r\n")

    def parts(self) -> list[Part]:
        return [part for segment in self._segments if (part := segment.part())]

    def notes(self) -> list[Note]:
        from chat_formats.reading.leftovers import leftovers  # Most programs never ask.

        calls = [call for call in self._segments if isinstance(call, CallSegment) and call.named]
        notes = [note for call in calls for note in call.notes()]
        for note in self._notes:
            if not note.kind.is_repair:
                notes.append(note)
            elif (before := bisect(calls, note.offset, key=_start)) and calls[before - 1].finished:
                notes.append(evolve(note, call=calls[before - 1].index))  # A repair of what closes that call.
        notes += leftovers(self._segments, self._settings, self._quoted)
        return sorted(notes, key=lambda note: note.offset)

    def _note(self, kind: NoteKind) -> None:
        """Make a note here. Inside a call it belongs to that call, which gets one of each kind at most."""
        if not self._call:
            self._notes.append(Note(kind, None, self._at, SENTENCES[kind]))
        elif all(note.kind is not kind for note in self._call.made):
            self._call.note(kind, SENTENCES[kind], self._at)

    def _name(self, call: CallSegment) -> None:
        """Let a call be sent, with an id. A repeated id is replaced, since clients match results by it."""
        while not call.id or call.id in self._ids:
            index = self._next_index if self._next_index > call.index else call.index
            style, self._next_index = self._settings.id_style, index + 1
            call.id = new_id(style, call.name or "", index, self._id_seed) or str(index)
            if call.id in self._ids and "{index}" not in style:  # A style may have too few ids to give.
                call.id += f"-{index}"
        self._ids.add(call.id)
        call.named = True

    def _break(self, call: CallSegment) -> None:
        """Give up a call. It keeps its index, since its first deltas may have been sent."""
        if not call.named:
            self._name(call)
        if call.hold_back:
            call.release_held(is_whole=False)
        self._broken, self._count, call.has_news = call, self._count + 1, True

    def _end_all(self, at: int, error: str | None) -> None:
        for segment in self._segments[self._unsent :]:
            if segment.open:
                segment.open, segment.end = False, at
        call, self._call = self._call, None
        if call and call.name is not None:
            self._break(call)
        if error:
            index = call.index if call and call.named else None
            self._notes.append(Note(NoteKind.BROKEN_CALL, index, at, f"The call could not be read: {error}"))
