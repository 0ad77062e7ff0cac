"""PEG parser combinators: one definition parses text, emits a GBNF grammar and travels as JSON."""

from importlib import import_module
from typing import TYPE_CHECKING

from peg.arena import Arena
from peg.builder import Builder, Parser
from peg.errors import Error
from peg.parsing.results import Close, Open, Text

if TYPE_CHECKING:
    from peg.checking.promises import check
    from peg.grammar import Grammar, Trigger
    from peg.vocabulary import Vocabulary

__all__ = [
    "Arena", "Builder", "Close", "Error", "Grammar", "Open", "Parser", "Text", "Trigger", "Vocabulary",
    "check",
]  # fmt: skip

# A program that only parses never needs these, so they load on first use.
_LATER = {
    "Grammar": "grammar",
    "Trigger": "grammar",
    "Vocabulary": "vocabulary",
    "check": "checking.promises",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _LATER:
            raise AttributeError(f"module 'peg' has no attribute {name!r}")
        return getattr(import_module(f"peg.{_LATER[name]}"), name)
