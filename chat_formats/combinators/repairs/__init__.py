"""The repairs of syntax that only a parser with `mend=True` makes, each as a function with an example.

| module | repairs |
|---|---|
| `json_syntax` | commas, quotes, brackets and comments inside a value |
| `json_calls` | the shape of a JSON call, and of arguments that are a JSON object |
| `heads` | quotes around a tool's name, and the markers around it |
| `argument_lists` | keyword arguments and tag arguments |
| `unmarked`, `foreign_calls` | calls that lack the format's markers, in the syntaxes of `foreign_syntaxes` |

A repair that only one family of models needs is a function in its module in `chat_formats/models/`. A tool's
name and the types of values are repaired after parsing, in `chat_formats/reading/`.

"Where the repairs are" in `docs/architecture.md` lists all these places, and the steps to add a repair.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import wraps
from typing import TYPE_CHECKING, Concatenate, ParamSpec, TypeAlias

from chat_formats.notes import NoteKind
from peg import Parser

if TYPE_CHECKING:
    from chat_formats.combinators.builder import ChatBuilder

_Others = ParamSpec("_Others")
_Function: TypeAlias = "Callable[Concatenate[ChatBuilder, _Others], Parser]"


def repair(kind: NoteKind) -> Callable[[_Function[_Others]], _Function[_Others]]:
    """Makes a repair of a function that takes the builder and matches broken text.

    The result is wrapped in `p.mend`, so a call that needs it gets a note of this kind. For a parser that
    does not mend, the function is not called, and the result is a parser that never matches.
    """

    def decorate(function: _Function[_Others]) -> _Function[_Others]:
        @wraps(function)
        def mended(p: ChatBuilder, /, *args: _Others.args, **kwargs: _Others.kwargs) -> Parser:
            return p.mend(function(p, *args, **kwargs), kind) if p.mends else p.choice()

        return mended

    return decorate


lookahead = repair(NoteKind.MENDED_MARKUP)
"""Decorates the start of a repair, for other syntax to look ahead for. A tag in lookahead makes no note."""


def optionally(p: ChatBuilder, mended: Parser) -> Parser:
    """Puts a repair where the sound syntax has nothing, as for a bracket too many."""
    return p.tolerate(mended) if p.mends else p.eps()
