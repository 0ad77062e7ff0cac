"""Reads a raw text as a value of another type than a string, in JSON or as Python writes it."""

from __future__ import annotations

import re
from contextlib import suppress
from functools import cache

from chat_formats.combinators import ChatBuilder
from chat_formats.combinators.values import values_in
from chat_formats.messages import Status
from chat_formats.parser import ChatParser
from chat_formats.reading.json_text import decoder
from peg.dialect import PYTHON


def spelled_value(text: str) -> str | None:
    """The JSON text of the value that a text spells, or `None` if that is a string or no value at all.

    For example, `(1, True)` gives `[1, true]`, and `007` gives `7`.
    """
    value = re.sub(r"^(-?)0+(?=[0-9])", r"\1", text.strip())
    if not _is_value(value) and (message := _python().parse(value)).status is Status.COMPLETE:
        value = message.tool_calls[0].arguments if message.tool_calls else ""
    return value if _is_value(value) else None


def _is_value(text: str) -> bool:
    """Whether the text is JSON for something other than a string."""
    with suppress(ValueError, RecursionError):
        return type(decoder.decode(text)) is not str
    return False


@cache
def _python() -> ChatParser:
    """A parser that reads a Python literal as the arguments of a call, since those come out as JSON."""
    p = ChatBuilder()
    return ChatParser(p.build(p.tool(p.tool_name("") + p.tool_args(values_in(p, PYTHON).value)) + p.end()))
