"""Segments: the stretches of reasoning and content, and the calls, of a reply that is being read."""

from __future__ import annotations

from functools import lru_cache, partial
from json.encoder import encode_basestring
from typing import NamedTuple

from chat_formats.messages import CONTENT, Delta, DeltaTarget, Part, Report, ToolCall
from chat_formats.notes import Note, NoteKind
from chat_formats.reading.hold_back import HoldBack
from peg.schema.typing.tool_schemas import ToolSchemas

_new_tuple = tuple.__new__
_UNANNOUNCED = DeltaTarget("arguments")


@lru_cache(maxsize=64)
def _arguments_of(index: int) -> DeltaTarget:
    return DeltaTarget("arguments", index)


class Settings(NamedTuple):
    """What the mapper needs to know of the format and the request."""

    schemas: ToolSchemas | None
    id_style: str
    waits_for_id: bool
    """Whether the model writes ids, so that a call's first delta has to wait for one."""
    markup: tuple[str, ...]
    """The format's markers, which get a note if they are left in text."""
    mend: bool
    parallel: bool
    openers: tuple[str, ...]
    """The texts with which the parts of a reply begin and end."""

    def refusal(self, name: str, earlier_calls: int) -> str | None:
        """Why the request does not allow this call, if it does not."""
        if self.schemas and self.schemas.tools and name not in self.schemas.allowed:
            return f"The request does not allow a call to {name[:80]!r}."
        return "The request allows only one call." if earlier_calls and not self.parallel else None

    def may_mend(self, name: str, arguments: str) -> bool:
        """Whether mending might change this call's name or arguments."""
        schemas = self.schemas
        return schemas is not None and not schemas.fits(name, arguments)


class Segment:
    """A stretch of reasoning or content, from `start` to `end` in the reply."""

    __slots__ = (
        "end", "has_news", "hold_back", "named", "open", "pieces", "sent", "separator", "start", "target",
    )  # fmt: skip

    def __init__(self, target: DeltaTarget, start: int, separator: str) -> None:
        self.target = target
        self.start = start
        self.separator = separator  # What stands before its text in the message, if it gets any.
        self.pieces: list[str] = []
        self.sent = 0  # So many pieces have gone into deltas.
        self.end = 0
        self.open = True
        self.named = True  # Whether it may be sent. A call may not until it has a name and an id.
        self.has_news = False  # Whether a delta is due even without new text.
        self.hold_back: HoldBack | None = None

    def delta(self) -> Delta | None:
        """The text that has not been sent, which from now on counts as sent."""
        text = "".join(self.pieces[self.sent :])
        text, self.sent = text if self.sent else self.separator + text, len(self.pieces)
        return Delta(self.target, text)

    def add_sent(self, text: str) -> None:
        """Add text that the stream has already sent by itself."""
        self.pieces.append(text)
        self.sent += 1

    @property
    def text(self) -> str:
        return "".join(self.pieces)

    def part(self) -> Part | None:
        text = self.text
        end = self.start + len(text) if self.open else self.end
        return (
            Part("content" if self.target is CONTENT else "reasoning", self.start, end, text)
            if text
            else None
        )


class CallSegment(Segment):
    """A call, whose pieces are its arguments as JSON. Its first delta has its name and id."""

    __slots__ = (
        "earlier", "finished", "has_id", "id", "index", "is_repaired", "keys", "made", "mends", "name",
        "settings", "skipped", "undecided",
    )  # fmt: skip

    def __init__(self, index: int, start: int, settings: Settings, earlier: list[ToolCall]) -> None:
        Segment.__init__(self, _UNANNOUNCED, start, "")
        self.index = index
        self.settings = settings
        self.id = ""
        self.name: str | None = None
        self.earlier = earlier  # The last two calls that were returned before it.
        self.named = self.has_id = False
        self.is_repaired = False  # Whether the parser had to mend its syntax.
        self.mends = False  # Whether its arguments are to be mended toward the tool's schema.
        self.skipped: list[tuple[str, int]] = []  # Members beside its name and arguments, with offsets.
        self.undecided: dict[int, str] | None = None  # Raw values whose type is open, by their piece.
        self.has_news = True  # A delta is due when the name has come, and again when the call ends.
        self.keys: set[str] = set()  # Those of the arguments that were read one by one.
        self.made: list[Note] = []  # The notes from reading it. `notes` adds those from checking it.
        self.finished: tuple[str, str, str] | None = None  # Its id, name and arguments.

    def delta(self) -> Delta | None:
        text, self.sent = "".join(self.pieces[self.sent :]), len(self.pieces)
        if self.hold_back:
            text = self.hold_back.feed(text)
        is_first = self.target is _UNANNOUNCED
        has_news, self.has_news = self.has_news and (is_first or self.finished), False
        if not has_news:
            return Delta(self.target, text) if text else None
        call_id, name = (self.id, self.name) if is_first else (None, None)
        call, report = (ToolCall(*self.finished), Report(self.notes)) if self.finished else (None, None)
        self.target = _arguments_of(self.index)
        return Delta(_new_tuple(DeltaTarget, ("arguments", self.index, call_id, name, call, report)), text)

    def mend_toward(self, schemas: ToolSchemas) -> None:
        """Correct the name if it can mean only one tool, and begin to check the arguments."""
        name = schemas.name_of(self.name or "")
        if name not in schemas.tools or self.settings.refusal(name, len(self.earlier)):
            return
        if name != self.name:
            self.note(NoteKind.MENDED_NAME, f"The tool {self.name!r} was taken for {name!r}.")
        self.name, self.mends, self.hold_back = name, True, HoldBack(partial(schemas.type_of, name))

    def add_undecided(self, raw: str) -> None:
        """Add a raw value whose type depends on other arguments. All is held back until the call is whole."""
        if (schemas := self.settings.schemas) and self.name:
            self.hold_back = self.hold_back or HoldBack(partial(schemas.type_of, self.name))
            self.hold_back.hold_all()
            self.undecided = self.undecided or {}
            self.undecided[len(self.pieces)] = raw
        self.pieces.append(encode_basestring(raw))

    def release_held(self, is_whole: bool) -> None:
        """What was held back is now free to go, and is repaired if the arguments are whole."""
        schemas, name = self.settings.schemas, self.name
        assert schemas and name
        shown, text = self._shown(), self.text
        if is_whole and self.undecided:
            from chat_formats.reading.unions import decided  # Few tools have such a union.

            text = decided(self.pieces, self.undecided, schemas.type_of(name))
        if is_whole and self.mends and not schemas.fits(name, text):
            from chat_formats.reading.argument_repair import ArgumentRepair  # Most replies need no repair.

            text = ArgumentRepair(name, schemas.type_of(name), self.note).repaired(text)
        self.pieces[:], self.sent, self.hold_back = (shown, text[len(shown) :]), 1, None

    def _shown(self) -> str:
        """The arguments as far as deltas have had them."""
        fed = "".join(self.pieces[: self.sent])
        return fed[: len(fed) - self.hold_back.behind] if self.hold_back else fed

    def so_far(self) -> ToolCall:
        return ToolCall(self.id, self.name or "", self._shown() if self.hold_back else self.text)

    def part(self) -> Part | None:
        return Part("call", self.start, self.end, call=ToolCall(*self.finished)) if self.finished else None

    def note(self, kind: NoteKind, sentence: str, offset: int | None = None) -> None:
        self.made.append(Note(kind, self.index, self.start if offset is None else offset, sentence))

    def notes(self) -> list[Note]:
        """All notes about this call. One that is not returned has none about repairs."""
        from chat_formats.reading.call_notes import check_call  # Most programs never ask.

        return [*(note for note in self.made if self.finished or not note.kind.is_repair), *check_call(self)]
