"""Parsers and grammars for the replies of language models: content, reasoning and tool calls."""

from importlib import import_module
from typing import TYPE_CHECKING

from chat_formats.combinators.builder import ChatBuilder
from chat_formats.errors import RequestError
from chat_formats.format import ChatFormat, define
from chat_formats.messages import Delta, Message, Part, Status, ToolCall
from chat_formats.notes import Note, NoteKind
from chat_formats.parser import ChatParser
from chat_formats.prompt import Piece, Prompt
from chat_formats.reading.stream import ChatStream
from chat_formats.registry import get, names, register
from chat_formats.request import Request, Start, Tool
from peg import __version__ as __version__

if TYPE_CHECKING:
    from chat_formats.checking import CounterExample, check
    from chat_formats.templates import Rollout, Row, TemplateError, TemplateFormat, from_template

__all__ = [
    "ChatBuilder", "ChatFormat", "ChatParser", "ChatStream", "CounterExample", "Delta", "Message", "Note",
    "NoteKind", "Part", "Piece", "Prompt", "Request", "RequestError", "Rollout", "Row", "Start", "Status",
    "TemplateError", "TemplateFormat", "Tool", "ToolCall", "check", "define", "from_template", "get", "names",
    "register",
]  # fmt: skip

# A program that only parses a named format never needs these, so they load on first use.
_LATER = {
    **dict.fromkeys(("CounterExample", "check"), "checking"),
    **dict.fromkeys(("Rollout", "Row", "TemplateError", "TemplateFormat", "from_template"), "templates"),
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _LATER:
            raise AttributeError(f"module 'chat_formats' has no attribute {name!r}")
        return getattr(import_module(f"chat_formats.{_LATER[name]}"), name)
