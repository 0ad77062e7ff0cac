"""Every repair of syntax that a parser with `mend=True` makes, each as a function with an example.

| module | repairs |
|---|---|
| `json_syntax` | commas, quotes, brackets and comments inside a value |
| `json_calls` | the shape of a JSON call, and of arguments that are a JSON object |
| `heads` | a tool's name, and the markers around it |
| `argument_lists` | keyword arguments and tag arguments |
| `unmarked` | calls that lack the format's markers, in the syntaxes that `foreign_syntaxes` lists |

There are two other places. A repair that only one family of models needs is a function in its module in
`chat_formats/models/`: see `deepseek`, `gemma`, `gpt_oss` and `minimax`. Repairs that convert values by the
schema, such as `"3"` for an integer, are made after parsing, in `chat_formats/reading/argument_repair.py`.

To add a repair, write a function that matches the broken text, decorate it with `@repair`, and offer it as an
alternative to the sound syntax in its construct: `key | repairs.key_without_quotes(p)`. It must have one
sensible reading, need evidence that the model had finished, and apply only to a tool that the request allows.
For that last condition, include `p.offered()` or test `Label.MENDABLE`. Then give it an example in
`tests/chat_formats/combinators/test_repairs.py`.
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


def optionally(p: ChatBuilder, mended: Parser) -> Parser:
    """Puts a repair where the sound syntax has nothing, as for a bracket too many."""
    return p.tolerate(mended) if p.mends else p.eps()
