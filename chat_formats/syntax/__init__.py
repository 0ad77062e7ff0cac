"""Formats as data: descriptions of the common ways to write reasoning, content and calls.

`from_template` derives a description, and you can write one too. It is translated into the same combinators
that a function for `define` calls.
"""

from chat_formats.syntax.descriptions import (
    ARGUMENTS,
    ID,
    NAME,
    Calls,
    Content,
    JsonCall,
    NamedCall,
    Reasoning,
)  # fmt: skip
from chat_formats.syntax.reply import Syntax
from peg.dialect import JSON, PYTHON, Arguments, Dialect, Quote

__all__ = [
    "ARGUMENTS", "ID", "JSON", "NAME", "PYTHON", "Arguments", "Calls", "Content", "Dialect", "JsonCall",
    "NamedCall", "Quote", "Reasoning", "Syntax",
]  # fmt: skip
