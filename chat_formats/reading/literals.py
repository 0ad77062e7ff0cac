"""The value that a raw text spells, in JSON or as Python writes it."""

from __future__ import annotations

import re
from contextlib import suppress
from functools import cache

from chat_formats.combinators import ChatBuilder
from chat_formats.combinators.values import values_in
from chat_formats.messages import Status
from chat_formats.parser import ChatParser
from chat_formats.reading.inspection import decoder
from peg.dialect import PYTHON


def spelled_value(text: str) -> str | None:
    """As JSON text, unless it is a string or no value at all. A number may have leading zeros."""
    value = re.sub(r"^(-?)0+(?=[0-9])", r"\1", text.strip())
    if not _is_value(value) and (message := _python().parse(value)).status is Status.COMPLETE:
        value = message.tool_calls[0].arguments if message.tool_calls else ""
    return value if _is_value(value) else None


def _is_value(text: str) -> bool:
    with suppress(ValueError, RecursionError):
        return type(decoder.decode(text)) is not str
    return False


@cache
def _python() -> ChatParser:
    """It reads a value as the arguments of a call, since those come out as JSON."""
    p = ChatBuilder()
    return ChatParser(p.build(p.tool(p.tool_name("") + p.tool_args(values_in(p, PYTHON).value)) + p.end()))
