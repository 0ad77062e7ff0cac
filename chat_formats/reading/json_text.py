"""The pieces of JSON text that is known to be valid."""

import re

STRING_BODY = re.compile(r'(?:[^"\\]++|\\.)*+', re.DOTALL)
KEY = re.compile(rf'\s*,?\s*("{STRING_BODY.pattern}")\s*:\s*', re.DOTALL)
BETWEEN = re.compile(r"[\s,]*")


def end_of(pattern: re.Pattern[str], text: str, pos: int) -> int:
    """The pattern matches anywhere, if only the empty text."""
    return pattern.match(text, pos).end()  # type: ignore[union-attr]
