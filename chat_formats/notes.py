"""Notes, which report what is wrong or odd in a reply, and what was repaired."""

from enum import StrEnum

from attrs import frozen

HARMLESS_MEMBERS = ("type", "id", "index", "call_id", "tool_call_id")
"""Members that APIs put beside a call's name. Nothing is lost if a parser skips them."""


class NoteKind(StrEnum):
    """What a note reports. The values are stable, so a program may compare and store them."""

    UNKNOWN_TOOL = "unknown-tool"
    MISSING_ARGUMENT = "missing-argument"
    UNKNOWN_ARGUMENT = "unknown-argument"
    REPEATED_ARGUMENT = "repeated-argument"
    WRONG_TYPE = "wrong-type"
    NOT_IN_ENUM = "not-in-enum"
    IGNORED_MEMBER = "ignored-member"
    UNESCAPED_QUOTE = "unescaped-quote"
    UNKNOWN_ESCAPE = "unknown-escape"
    DISALLOWED_CALL = "disallowed-call"
    REPEATED_CALL = "repeated-call"
    LEFTOVER_MARKUP = "leftover-markup"
    QUOTATION = "quotation"
    UNMARKED_CALL = "unmarked-call"
    BROKEN_CALL = "broken-call"

    MENDED_BRACKET = "mended-bracket"
    MENDED_JSON = "mended-json"
    MENDED_SHAPE = "mended-shape"
    MENDED_NAME = "mended-name"
    MENDED_MARKUP = "mended-markup"
    MENDED_TYPE = "mended-type"
    MENDED_UNMARKED = "mended-unmarked"

    @property
    def is_repair(self) -> bool:
        """Whether the message differs here from what the model wrote."""
        return self.startswith("mended-")


@frozen
class Note:
    """One fault or repair in a reply. As a `str` it is a sentence, to log or send as the tool's error."""

    kind: NoteKind
    call: int | None
    """The index of the call that it is about, as in the deltas. Broken calls count."""
    offset: int
    """Its place in the reply: that of the repair or the leftover markup, or else the start of the call."""
    _sentence: str

    def __str__(self) -> str:
        return self._sentence


SENTENCES = {
    NoteKind.QUOTATION: "A tool call inside reasoning, code or a quote was taken for text, and was not run.",
    NoteKind.UNESCAPED_QUOTE: "A string holds a quote that is not escaped, which was kept as a part of it.",
    NoteKind.UNKNOWN_ESCAPE: "A backslash in a string begins no escape, and was kept. Others were decoded.",
    NoteKind.MENDED_BRACKET: "The call's brackets did not match, and were repaired.",
    NoteKind.MENDED_JSON: "The call was not valid JSON, and was repaired.",
    NoteKind.MENDED_SHAPE: "The call's name or arguments were not where they belong, and were moved there.",
    NoteKind.MENDED_NAME: "The tool's name stood in quotes, which were dropped.",
    NoteKind.MENDED_MARKUP: "A marker of the call was missing or misspelt, and was repaired.",
    NoteKind.MENDED_TYPE: "A value had the wrong type, and was converted.",
    NoteKind.MENDED_UNMARKED: "The call was not written in the format of this model, and was taken for one.",
}
"""The sentence for each note that a definition makes by a tag, `note:<kind>` or `repair:<kind>`."""
