"""What the command prints."""

import json
import sys
from typing import Any

from chat_formats.messages import Message, Status

PROGRAM = "peg-gbnf"


def write(text: str) -> None:
    print(text, end="", flush=True)


def note(text: str) -> None:
    """One line on standard error."""
    print(f"{PROGRAM}:", *text.splitlines(), file=sys.stderr, flush=True)


def json_line(value: object, indent: int | None = None) -> str:
    return json.dumps(value, ensure_ascii=False, indent=indent) + "\n"


def damage(message: Message) -> dict[str, Any]:
    """What OpenAI's message has no place for. It is empty if the reply was complete."""
    if message.status is Status.COMPLETE:
        return {}
    fields = {
        "status": message.status,
        "error": message.error,
        "unfinished_call": message.unfinished_call and message.unfinished_call.to_openai(),
        "unparsed": message.unparsed,
    }
    return {name: value for name, value in fields.items() if value}
