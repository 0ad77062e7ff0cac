"""Gives the parser's tags their meaning. It is the same for every format.

For a call with tag arguments, the parser releases text and marks like these:

    tool( <do tool_name(forecast) ><arg tool_arg_name(city) > tool_arg_string(Oslo) </arg></do> )

The mapper keeps a stack with one `Frame` for each open tag. `tool` starts a call and drops the markup in it.
`tool_name` collects its text and names the call. `tool_arg_name` writes `{"city": ` to the call's arguments,
`tool_arg_string` writes `"Oslo"`, and the end of `tool` writes `}`. The tables at the end of this file say
which method runs for which tag.
"""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable
from json.encoder import encode_basestring
from operator import itemgetter
from typing import TypeAlias

from chat_formats.messages import CONTENT, REASONING
from chat_formats.notes import SENTENCES, NoteKind
from chat_formats.reading.segments import Segment, Settings
from chat_formats.reading.transcript import Transcript
from chat_formats.reading.translation import (
    DROP,
    ESCAPE,
    KEEP,
    TRANSLATIONS,
    escape_in_json,
    escaped,
    meaning_of,
)
from peg.parsing.instructions import CLOSE, Marks
from peg.parsing.machine import Released

Pieces: TypeAlias = list[str]
"""A text that is being collected."""

Opener: TypeAlias = Callable[["Mapper", Pieces], "Frame | None"]
"""Runs when a tag opens, with the pieces of the tag around it. It gives the new frame, if there is one."""

Closer: TypeAlias = Callable[["Mapper", Pieces, Pieces], None]
"""Runs when a tag closes, with that tag's pieces and those of the tag around it."""

Frame: TypeAlias = tuple[Pieces, int, dict[str, Opener], Closer | None]
"""An open tag: where its text goes, in which mode, what the tags inside it mean, and what its end does."""


class Mapper:
    """Fills a transcript from what the parser releases. `mode` is that of the innermost open tag."""

    __slots__ = ("_frames", "_released", "_unparsed", "_value", "mode", "transcript")

    def __init__(self, settings: Settings, id_seed: object) -> None:
        self.transcript = Transcript(settings, id_seed)
        self.mode = DROP
        self._frames: list[Frame] = []
        self._value: Pieces = []  # Where the value of the latest `tool_arg_name` goes.
        self._unparsed: Pieces = []
        self._released: Released | None = None  # Only while it is being taken.

    def take(self, released: Released) -> None:
        """Add text and tags to the transcript."""
        text, start, marks, offset = self._released = released
        transcript = self.transcript
        frames = self._frames = self._frames or [_OUTERMOST]
        pieces, mode, openers, close = frame = frames[-1]
        for end, mark in marks:
            if mode and end > start:
                pieces.append(text[start:end] if mode == KEEP else escaped(text[start:end]))
            start = end
            if mark:  # A tag opens. If it has no meaning here, it shares the frame around it.
                transcript.at = offset + end
                if mark in openers and (inner := openers[mark](self, pieces)):
                    pieces, mode, openers, close = frame = inner
                frames.append(frame)
            elif mark is not None:  # A tag closes.
                frames.pop()
                if (outer := frames[-1]) is not frame:
                    if close:
                        transcript.at = offset + end
                        close(self, pieces, outer[0])
                    pieces, mode, openers, close = frame = outer
        self.mode, self._released = mode, None

    def outlet(self) -> Segment | None:
        """The segment to which further text would go and be sent at once, if no tag came before it."""
        if not self.mode or not (segments := self.transcript.segments):
            return None
        segment = segments[-1]
        is_direct = segment.pieces is self._frames[-1][0] and (segment.sent or not segment.separator)
        # Escaped text skips the hold-back, which is right only while that lets a string's text pass.
        is_held = self.mode == ESCAPE and segment.hold_back and not segment.hold_back.passes_text
        return segment if is_direct and segment.named and not is_held else None

    def break_off(self, at: int, error: str | None) -> Pieces:
        """Close all tags, since the reply ends here or has an `error`.

        It gives the list that will collect the text which the parser skips from here on.
        """
        self.transcript.close_all(at, error)
        self._frames, self.mode, self._unparsed = [], DROP, []
        return self._unparsed

    def _open_reasoning(self, around: Pieces) -> Frame:
        return self.transcript.open_prose(REASONING).pieces, KEEP, _IN_REASONING, Mapper._close_prose

    def _open_content(self, around: Pieces) -> Frame:
        return self.transcript.open_prose(CONTENT).pieces, KEEP, _IN_CONTENT, Mapper._close_prose

    def _close_prose(self, pieces: Pieces, around: Pieces) -> None:
        self.transcript.close_prose()

    def _open_unmarked(self, around: Pieces) -> Frame | None:
        """Calls without the format's markers count only if each is allowed and fits its tool.

        A second mapper tries them first, which works since they come in one release. Else they are content.
        """
        from chat_formats.reading.inspection import satisfies  # Most replies have none.

        assert self._released
        text, _, marks, offset = self._released
        settings, start = self.transcript.settings, self.transcript.at - offset
        trial, earlier = Mapper(settings, 0), self.transcript.calls[-1:]
        trial.transcript.calls += earlier  # The request may allow only one call.
        trial.take((text, start, _inside(marks, start, "unmarked"), offset))
        calls, schemas = trial.transcript.calls[len(earlier) :], settings.schemas
        is_allowed = not trial.transcript.refusal
        if schemas and is_allowed and all(satisfies(schemas, call.name, call.arguments) for call in calls):
            return None
        pieces, mode, _, close = self._open_content(around)
        return pieces, mode, {}, close

    def _open_tool(self, around: Pieces) -> Frame | None:
        if self.transcript.call:
            return None
        self.transcript.open_call()
        return [], DROP, _IN_MARKUP, Mapper._close_tool

    def _open_in_prose(self, around: Pieces) -> Frame | None:
        """A `tool` that turns out to have no name is the user's own tag, so its text is set aside."""
        separator = self.transcript.content_separator

        def close(mapper: Mapper, pieces: Pieces, around: Pieces) -> None:
            if (call := mapper.transcript.call) and call.name is None:
                mapper.transcript.content_separator = separator
                around += pieces
            mapper.transcript.close_call()

        return self._open_tool(around) and ([], KEEP, _IN_MARKUP, close)

    def _close_tool(self, pieces: Pieces, around: Pieces) -> None:
        self.transcript.close_call()

    def _close_name(self, pieces: Pieces, around: Pieces) -> None:
        self.transcript.set_name("".join(pieces))

    def _close_name_in_id(self, pieces: Pieces, around: Pieces) -> None:
        """The name is also part of the id around it, as in `functions.forecast:0`."""
        around += pieces
        self._close_name(pieces, around)

    def _close_id(self, pieces: Pieces, around: Pieces) -> None:
        self.transcript.set_id("".join(pieces))

    def _open_arguments(self, around: Pieces) -> Frame:
        """A second object of arguments is dropped, unless mending will merge it with the first."""
        call, at = self.transcript.call, self.transcript.at
        if call and call.pieces and (call.keys or not call.mends):
            call.note(NoteKind.REPEATED_ARGUMENT, "The arguments are given twice; the first count.", at)
            call = None
        elif call and call.pieces:
            self.transcript.note(NoteKind.MENDED_SHAPE)
        return call.pieces if call else [], KEEP, _IN_JSON, None

    def _close_key(self, pieces: Pieces, around: Pieces) -> None:
        """Write a key to the arguments. The value of a repeated key goes to a list that nothing reads."""
        key, call = "".join(pieces), self.transcript.call
        if call and key not in call.keys and (call.keys or not call.pieces):
            call.pieces.append(f"{', ' if call.keys else '{'}{encode_basestring(key)}: ")
            call.keys.add(key)
            self._value = call.pieces
            return
        self._value = []
        if call:
            sentence = f"The argument {key[:80]!r} is given more than once; the first counts."
            call.note(NoteKind.REPEATED_ARGUMENT, sentence, self.transcript.at - len(key))

    def _name_only_key(self, around: Pieces) -> None:
        if (call := self.transcript.call) and call.name and (schemas := self.transcript.settings.schemas):
            self._close_key([schemas.only_key(call.name)], around)

    def _close_undecided(self, pieces: Pieces, around: Pieces) -> None:
        if (call := self.transcript.call) and self._value is call.pieces:
            call.add_undecided("".join(pieces))

    def _open_raw_string(self, around: Pieces) -> Frame:
        self._value.append('"')
        return self._value, ESCAPE, _IN_JSON, _close_string

    def _close_ignored(self, pieces: Pieces, around: Pieces) -> None:
        if call := self.transcript.call:
            key = "".join(pieces).strip('"')
            call.skipped.append((key, self.transcript.at - len(key)))


def transcript_of(text: str, marks: Marks, settings: Settings, id_seed: object) -> Transcript:
    """Maps a whole reply, given all its marks."""
    mapper = Mapper(settings, id_seed)
    mapper.take((text, 0, marks, 0))
    return mapper.transcript


def _inside(marks: Marks, at: int, tag: str) -> Marks:
    """The marks between the tag that opens at this position and its end."""
    first = marks.index((at, tag), bisect_left(marks, at, key=itemgetter(0))) + 1
    depth = 0
    for last in range(first, len(marks)):
        if (depth := depth + {CLOSE: -1, None: 0}.get(marks[last][1], 1)) < 0:
            return marks[first:last]
    return []


def _close_escape(mapper: Mapper, pieces: Pieces, around: Pieces) -> None:
    around.append(meaning_of("".join(pieces)))


def _close_escape_in_json(mapper: Mapper, pieces: Pieces, around: Pieces) -> None:
    around.append(escape_in_json("".join(pieces)))


def _close_string(mapper: Mapper, pieces: Pieces, around: Pieces) -> None:
    pieces.append('"')


def _word(close: Closer) -> Opener:
    """The opener of a tag whose text is not streamed, but collected and given to `close`."""
    return lambda mapper, around: ([], KEEP, _IN_WORD, close)


def _translating(before: str, mode: int, after: str) -> Opener:
    """The opener of a tag that writes some JSON in place of the model's spelling, as `true` for `True`."""

    def open(mapper: Mapper, around: Pieces) -> Frame:
        if before:
            around.append(before)
        return around, mode, _IN_JSON, close if after else None

    def close(mapper: Mapper, pieces: Pieces, around: Pieces) -> None:
        pieces.append(after)

    return open


def _event(method: Callable[..., None], *arguments: object) -> Opener:
    """The opener of a tag that only tells the transcript something, and leaves its text where it was."""
    return lambda mapper, around: method(mapper.transcript, *arguments)


# What each tag means, by the kind of tag around it. `ChatBuilder` explains those that it has a method for.
_EVERYWHERE: dict[str, Opener] = {
    "content": Mapper._open_content,
    "reasoning": Mapper._open_reasoning,
    "quotation_end": _event(Transcript.end_quotation),
    **{f"note:{kind}": _event(Transcript.note, kind) for kind in SENTENCES},
    **{f"repair:{kind}": _event(Transcript.note_repair, kind) for kind in SENTENCES},
}
# Directly inside reasoning or content, any other tag is the user's own, whatever its name.
_IN_PROSE = _EVERYWHERE | {"tool": Mapper._open_in_prose}
_IN_REASONING = {tag: opener for tag, opener in _IN_PROSE.items() if tag != "reasoning"}
_IN_CONTENT = {tag: opener for tag, opener in _IN_PROSE.items() if tag != "content"}
_IN_MARKUP: dict[str, Opener] = _EVERYWHERE | {
    "tool": Mapper._open_tool,
    "tool_name": _word(Mapper._close_name),
    "tool_id": _word(Mapper._close_id),
    "tool_args": Mapper._open_arguments,
    "tool_arg_name": _word(Mapper._close_key),
    "tool_arg_value": lambda mapper, around: (mapper._value, KEEP, _IN_JSON, None),
    "tool_arg_string": Mapper._open_raw_string,
    "tool_arg_either": _word(Mapper._close_undecided),  # A raw value whose type other arguments decide.
    "only_key": Mapper._name_only_key,  # The next value has no key, and is for the tool's only parameter.
    "ignored": _word(Mapper._close_ignored),  # The key of an unknown member beside a call's name.
    "tool_end": _event(Transcript.extend_call),
    "new_message": _event(Transcript.begin_message),
    "unmarked": Mapper._open_unmarked,
    "unparsed": lambda mapper, around: (mapper._unparsed, KEEP, _IN_MARKUP, None),  # After a broken call.
}
# In a name, a key or the arguments, further tags translate what is not spelled as in JSON.
_IN_WORD: dict[str, Opener] = _IN_MARKUP | {
    "tool_name": _word(Mapper._close_name_in_id),
    "string": lambda mapper, around: (around, DROP, _IN_WORD, None),
    "nothing": lambda mapper, around: (around, DROP, _IN_WORD, None),
    "characters": lambda mapper, around: (around, KEEP, _IN_WORD, None),
    "escape": _word(_close_escape),
}
_IN_JSON: dict[str, Opener] = _IN_MARKUP | {
    **{tag: _translating(*translation) for tag, translation in TRANSLATIONS.items()},
    "escape": _word(_close_escape_in_json),
}
_OUTERMOST: Frame = ([], DROP, _IN_MARKUP, None)
