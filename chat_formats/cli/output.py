"""What the command prints."""

import json
import sys

PROGRAM = "peg-gbnf"


def write(text: str) -> None:
    print(text, end="", flush=True)


def note(text: str) -> None:
    """One line on standard error."""
    print(f"{PROGRAM}:", *text.splitlines(), file=sys.stderr, flush=True)


def json_line(value: object, indent: int | None = None) -> str:
    return json.dumps(value, ensure_ascii=False, indent=indent) + "\n"
