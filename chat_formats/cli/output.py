"""What the command prints: results on standard output, and notes and a progress bar on standard error."""

import json
import sys
from functools import cache
from time import monotonic
from typing import Any

from chat_formats import Message
from chat_formats.adapters.openai import damage

PROGRAM = "peg-gbnf"

_BAR_WIDTH = 30
_SECONDS_BETWEEN_DRAWINGS = 0.1


def write(text: str) -> None:
    print(text, end="", flush=True)


def note(text: str) -> None:
    """Prints a text as one line on standard error."""
    print(f"{PROGRAM}:", *text.splitlines(), file=sys.stderr, flush=True)


def remarks(message: Message) -> dict[str, Any]:
    """The extra keys of a reply that is damaged or has notes. Any other reply has none."""
    fields = damage(message)
    if notes := message._notes_alone:
        fields["notes"] = [
            {"kind": it.kind, "call": it.call, "offset": it.offset, "text": str(it)} for it in notes
        ]
    return fields


def json_line(value: object, indent: int | None = None) -> str:
    return _encoder(indent).encode(value) + "\n"


@cache
def _encoder(indent: int | None) -> json.JSONEncoder:
    return json.JSONEncoder(ensure_ascii=False, check_circular=False, indent=indent)


class Progress:
    """A progress bar on standard error, if that is a terminal."""

    def __init__(self, total_bytes: int) -> None:
        """If `total_bytes` is 0, as for a pipe, only the count of replies is shown."""
        self._total_bytes = total_bytes
        self._visible = sys.stderr.isatty()
        self._drawn = ""
        self._due = 0.0

    def show(self, done_bytes: int, replies: int) -> None:
        if not self._visible or (self._drawn and monotonic() < self._due):
            return
        self._drawn = f"{replies:,} replies"
        if self._total_bytes:
            share = min(done_bytes / self._total_bytes, 1)
            self._drawn = f"[{'#' * round(share * _BAR_WIDTH):<{_BAR_WIDTH}}] {share:4.0%}  {self._drawn}"
        print(f"\r{self._drawn}", end="", file=sys.stderr, flush=True)
        self._due = monotonic() + _SECONDS_BETWEEN_DRAWINGS

    def clear(self) -> None:
        if self._drawn:
            print(f"\r{' ' * len(self._drawn)}\r", end="", file=sys.stderr, flush=True)
            self._drawn = ""
