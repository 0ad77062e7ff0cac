"""What has been read of a reply so far, as a message and as deltas."""

from __future__ import annotations

from bisect import bisect
from operator import attrgetter

from attrs import evolve

from chat_formats.messages import CONTENT, REASONING, Delta, DeltaTarget, Message, Part, Status, ToolCall
from chat_formats.notes import SENTENCES, Note, NoteKind
from chat_formats.reading.ids import new_id
from chat_formats.reading.segments import CallSegment, Segment, Settings

_start = attrgetter("start")


class Transcript:
    """The segments of a reply in order, with its calls and notes. A `Mapper` tells it what each tag says."""

    __slots__ = (
        "_broken", "_count", "_has_content", "_has_reasoning", "_id_seed", "_ids", "_next_index", "_notes",
        "_prose", "_quoted", "_reasoning_separator", "_unsent", "at", "call", "calls", "content_separator",
        "has_ended_turn", "refusal", "segments", "settings",
    )  # fmt: skip

    def __init__(self, settings: Settings, id_seed: object) -> None:
        self.settings = settings
        self.at = 0  # The position in the reply at which things happen. The mapper moves it on.
        self.segments: list[Segment] = []
        self.has_ended_turn = False
        self._unsent = 0  # The segments before this one have been sent whole.
        self._notes: list[Note] = []  # The notes that are about no call.
        self._quoted: list[int] = []  # Where each quotation starts and ends.

        self._prose: list[Segment] = []  # The reasoning and content that are open.
        self._has_content = self._has_reasoning = False
        self.content_separator = self._reasoning_separator = ""  # What will stand before more of each.

        self.calls: list[ToolCall] = []  # The finished calls.
        self.call: CallSegment | None = None  # The call that is open.
        self.refusal: str | None = None  # Why a call that could be repaired was taken for broken.
        self._broken: CallSegment | None = None  # The latest call that broke after its name.
        self._count = 0  # Finished and broken calls, and so the index of the next.
        self._id_seed = id_seed
        self._ids: set[str] = set()
        self._next_index = 0  # The lowest index that no generated id has used.

    # What has been read

    def deltas(self) -> list[Delta]:
        """One delta for each segment that has something new since this was last called."""
        deltas: list[Delta] = []
        segments = self.segments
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
        for segment in self.segments:
            if segment.pieces and (segment.target is REASONING or segment.target is CONTENT):
                texts = reasoning if segment.target is REASONING else content
                texts += (segment.separator, *segment.pieces) if segment.separator else segment.pieces
        last = self.call if self.call and self.call.named else self._broken
        unfinished = last.so_far() if last else None
        message = Message("".join(reasoning), "".join(content), [*self.calls], unfinished)
        if self.refusal:
            message.status, message.error = Status.MALFORMED, self.refusal
        return message._with(self)

    def take_cut_marker(self) -> str:
        """If the reply was cut off inside a marker, take that piece off the unsent text and give it."""
        from chat_formats.reading.leftovers import start_of_cut_marker

        segment = next((each for each in reversed(self.segments) if any(each.pieces)), None)
        if not segment or isinstance(segment, CallSegment):
            return ""
        text, sent = segment.text, sum(map(len, segment.pieces[: segment.sent]))
        held = max(sent, self._quoted[-1] - segment.start if self._quoted else 0)
        end = held + start_of_cut_marker(text[held:], self.settings, follows_text=held > 0)
        if end < len(text):
            segment.pieces[segment.sent :], segment.end = filter(None, [text[sent:end]]), segment.start + end
        return text[end:].lstrip("\r\n")

    def parts(self) -> list[Part]:
        return [part for segment in self.segments if (part := segment.part())]

    def unfinished_starts(self) -> list[int]:
        calls = [it for it in self.segments if isinstance(it, CallSegment) and not it.finished]
        # A mending parser may have begun to try the end of the turn as a call.
        return [call.start for call in calls if call.named or call.pieces or not self.has_ended_turn]

    def notes(self) -> list[Note]:
        from chat_formats.reading.leftovers import leftovers  # Most programs never ask.

        calls = [call for call in self.segments if isinstance(call, CallSegment) and call.named]
        notes = [note for call in calls for note in call.notes()]
        for note in self._notes:
            if not note.kind.is_repair:
                notes.append(note)
            elif (before := bisect(calls, note.offset, key=_start)) and calls[before - 1].finished:
                notes.append(evolve(note, call=calls[before - 1].index))  # A repair of what closes that call.
        notes += leftovers(self.segments, self.settings, self._quoted)
        return sorted(notes, key=lambda note: note.offset)

    # What the tags say

    def open_prose(self, target: DeltaTarget) -> Segment:
        """Begin a segment of `REASONING` or `CONTENT`."""
        separator = self.content_separator if target is CONTENT else self._reasoning_separator
        self.segments.append(segment := Segment(target, self.at, separator))
        self._prose.append(segment)
        return segment

    def close_prose(self) -> None:
        segment = self._prose.pop()
        segment.open, segment.end = False, self.at
        if segment.pieces and segment.target is CONTENT:
            self.content_separator, self._has_content = "", True
        elif segment.pieces:
            self._has_reasoning = True

    def begin_message(self) -> None:
        """In a reply of several messages, a blank line stands between the texts of two."""
        self.content_separator = "\n\n" if self._has_content else ""
        self._reasoning_separator = "\n\n" if self._has_reasoning else ""

    def open_call(self) -> None:
        self.call = call = CallSegment(self._count, self.at, self.settings, self.calls[-2:])
        # The repairs since the latest text or call were made for this one.
        latest_end = self.segments[-1].end if self.segments else 0
        while self._notes and (note := self._notes[-1]).kind.is_repair and note.offset >= latest_end:
            call.note(note.kind, str(note), self._notes.pop().offset)
            call.is_repaired = True
        self.segments.append(call)
        self.content_separator = "\n\n" if self._has_content else ""

    def set_name(self, name: str) -> None:
        """A call keeps the first name that it is given, and the first id."""
        if (call := self.call) and call.name is None:
            call.name, settings = name, self.settings
            if settings.mend and settings.schemas:
                call.mend_toward(settings.schemas)
            if call.has_id or not settings.waits_for_id:
                self._name(call)

    def set_id(self, call_id: str) -> None:
        if (call := self.call) and not call.has_id and not call.named:
            call.id, call.has_id = call_id, True
            if call.name is not None:
                self._name(call)

    def close_call(self) -> None:
        """Finish the open call, unless it has no name, or needed a repair that the request does not allow."""
        call = self.call
        assert call
        self.call, call.open, call.end = None, False, self.at
        if call.name is None:
            return
        if call.keys or not call.pieces:
            call.pieces.append("}" if call.keys else "{}")
        if call.is_repaired and (refusal := self.settings.refusal(call.name, len(call.earlier))):
            self.refusal = f"{refusal} So a call that is not well-formed was not repaired."
            call.note(NoteKind.BROKEN_CALL, self.refusal)
            self._break(call)
            return
        if not call.named:
            self._name(call)
        if call.hold_back:
            call.release_held(is_whole=True)
        arguments = "".join(call.pieces)
        call.finished, call.has_news = (call.id, call.name, arguments), True
        self.calls.append(ToolCall(call.id, call.name, arguments))
        self._count += 1

    def extend_call(self) -> None:
        """The markers up to here belong to the latest call's part, although the call is already closed."""
        if self.segments and isinstance(call := self.segments[-1], CallSegment):
            call.end = self.at

    def end_quotation(self) -> None:
        """A quoted call ends here. It began where the latest note was made, which is the one about it."""
        if self._notes:
            self._quoted += self._notes[-1].offset, self.at

    def note_repair(self, kind: NoteKind) -> None:
        self.note(kind)
        if self.call:
            self.call.is_repaired = True

    def note(self, kind: NoteKind) -> None:
        """Make a note here. Inside a call it belongs to that call, which gets one of each kind at most."""
        if not self.call:
            self._notes.append(Note(kind, None, self.at, SENTENCES[kind]))
        elif all(note.kind is not kind for note in self.call.made):
            self.call.note(kind, SENTENCES[kind], self.at)

    def close_all(self, at: int, error: str | None) -> None:
        """The reply ends at this position, or has an `error` there. An open call is then broken."""
        self._prose = []
        for segment in self.segments[self._unsent :]:
            if segment.open:
                segment.open, segment.end = False, at
        call, self.call = self.call, None
        if call and call.name is not None:
            self._break(call)
        if error:
            index = call.index if call and call.named else None
            self._notes.append(Note(NoteKind.BROKEN_CALL, index, at, f"The call could not be read: {error}"))

    def _name(self, call: CallSegment) -> None:
        """Let a call be sent, with an id. A repeated id is replaced, since clients match results by it."""
        while not call.id or call.id in self._ids:
            index = self._next_index if self._next_index > call.index else call.index
            style, self._next_index = self.settings.id_style, index + 1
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
