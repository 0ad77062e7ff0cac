"""What the command prints."""

import json
import sys
from typing import Any

from chat_formats import Message
from chat_formats.adapters.openai import damage

PROGRAM = "peg-gbnf"


def write(text: str) -> None:
    print(text, end="", flush=True)


def note(text: str) -> None:
    """One line on standard error."""
    print(f"{PROGRAM}:", *text.splitlines(), file=sys.stderr, flush=True)


def remarks(message: Message) -> dict[str, Any]:
    """The keys that a reply has only if something is off."""
    notes = [{"kind": it.kind, "call": it.call, "offset": it.offset, "text": str(it)} for it in message.notes]
    return damage(message) | ({"notes": notes} if notes else {})


def json_line(value: object, indent: int | None = None) -> str:
    return json.dumps(value, ensure_ascii=False, indent=indent) + "\n"
