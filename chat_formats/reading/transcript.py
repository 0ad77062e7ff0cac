"""What has been read of a reply so far, as a message and as deltas."""

from __future__ import annotations

from chat_formats.messages import CONTENT, REASONING, Delta, Message, Part, ToolCall
from chat_formats.notes import SENTENCES, Note, NoteKind
from chat_formats.reading.ids import new_id
from chat_formats.reading.passages import Call, Passage, Settings, leftovers


class Transcript:
    __slots__ = (
        "_at", "_broken", "_call", "_calls", "_count", "_id_seed", "_ids", "_next_index", "_notes",
        "_passages", "_quoted", "_settings", "_unsent", "has_ended_turn",
    )  # fmt: skip

    def __init__(self, settings: Settings, id_seed: object) -> None:
        self._settings = settings
        self._id_seed = id_seed
        self._at = 0  # Where in the reply the latest mark is.
        self._passages: list[Passage] = []
        self._unsent = 0  # Passages before this one are sent whole.
        self._calls: list[ToolCall] = []
        self._call: Call | None = None
        self._broken: Call | None = None
        self._count = self._next_index = 0
        self._ids: set[str] = set()
        self._notes: list[Note] = []  # Those about no call.
        self._quoted: list[int] = []  # Where each quotation in code starts and ends.
        self.has_ended_turn = False

    def deltas(self) -> list[Delta]:
        """What was not sent before."""
        deltas: list[Delta] = []
        passages = self._passages
        for passage in passages[self._unsent :]:
            has_more = passage.named and (passage.sent < len(passage.pieces) or passage.has_news)
            if has_more and (delta := passage.delta()):
                deltas.append(delta)
            if not passage.open and passage is passages[self._unsent]:
                self._unsent += 1
        return deltas

    def message(self) -> Message:
        reasoning: list[str] = []
        content: list[str] = []
        for passage in self._passages:
            if passage.subject is REASONING:
                reasoning += passage.pieces
            elif passage.subject is CONTENT and passage.pieces:
                content += (passage.joint, *passage.pieces) if passage.joint else passage.pieces
        last = self._call if self._call and self._call.named else self._broken
        unfinished = last.so_far() if last else None
        return Message("".join(reasoning), "".join(content), [*self._calls], unfinished)._with(self)

    def parts(self) -> list[Part]:
        return [part for passage in self._passages if (part := passage.part())]

    def notes(self) -> list[Note]:
        calls = (call for call in self._passages if isinstance(call, Call) and call.named)
        notes = [note for call in calls for note in call.notes()]
        notes += [*self._notes, *leftovers(self._passages, self._settings.markup, self._quoted)]
        return sorted(notes, key=lambda note: note.offset)

    def _note(self, kind: NoteKind) -> None:
        """A call has one note for each kind of repair in its syntax."""
        if not self._call:
            self._notes.append(Note(kind, None, self._at, SENTENCES[kind]))
        elif all(note.kind is not kind for note in self._call.made):
            self._call.note(kind, SENTENCES[kind], self._at)

    def _name(self, call: Call) -> None:
        """A repeated id is replaced, since clients match results to calls by it."""
        while not call.id or call.id in self._ids:
            index = self._next_index if self._next_index > call.index else call.index
            style, self._next_index = self._settings.id_style, index + 1
            call.id = new_id(style, call.name or "", index, self._id_seed) or str(index)
            if call.id in self._ids and "{index}" not in style:  # A style may have too few ids to give.
                call.id += f"-{index}"
        self._ids.add(call.id)
        call.named = True

    def _end_all(self, at: int, error: str | None) -> None:
        for passage in self._passages[self._unsent :]:
            if passage.open:
                passage.open, passage.end = False, at
        call, self._call = self._call, None
        if call and call.name is not None:
            if not call.named:
                self._name(call)
            if call.watcher:
                call.stop_watching(is_whole=False)
            self._broken, self._count, call.has_news = call, self._count + 1, True
        if error:
            index = call.index if call and call.named else None
            self._notes.append(Note(NoteKind.BROKEN_CALL, index, at, f"The call could not be read: {error}"))
