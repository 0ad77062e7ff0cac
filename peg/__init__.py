"""PEG parser combinators: one definition parses text, emits a GBNF grammar and travels as JSON."""

from importlib import import_module
from typing import TYPE_CHECKING

from peg.arena import Arena
from peg.builder import Builder, Parser
from peg.dialect import Dialect
from peg.errors import DefinitionError, DocumentError, Error, GrammarError, LimitError, SchemaError
from peg.parsing.failure import Failure
from peg.parsing.stream import Close, Open, Stream, Text
from peg.parsing.tree import Node, Result

if TYPE_CHECKING:
    from peg.checking import CounterExample, Promise, check
    from peg.gbnf.difference import Difference
    from peg.grammar import Grammar, Trigger
    from peg.vocabulary import Vocabulary

__version__ = "0.3.0"
__all__ = [
    "Arena", "Builder", "Close", "CounterExample", "DefinitionError", "Dialect", "Difference",
    "DocumentError", "Error", "Failure", "Grammar", "GrammarError", "LimitError", "Node", "Open", "Parser",
    "Promise", "Result", "SchemaError", "Stream", "Text", "Trigger", "Vocabulary", "check",
]  # fmt: skip

# A program that only parses never needs these, so they load on first use.
_LATER = {
    **dict.fromkeys(("CounterExample", "Promise", "check"), "checking"),
    **dict.fromkeys(("Grammar", "Trigger"), "grammar"),
    "Difference": "gbnf.difference",
    "Vocabulary": "vocabulary",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _LATER:
            raise AttributeError(f"module 'peg' has no attribute {name!r}")
        return getattr(import_module(f"peg.{_LATER[name]}"), name)
