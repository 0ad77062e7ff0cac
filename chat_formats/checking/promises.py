"""Looks for a reply on which a chat parser breaks one of the library's promises."""

from __future__ import annotations

import json
from collections.abc import Callable
from typing import Any

import peg
from chat_formats.checking.conformance import ANSWER, SchemaJudge
from chat_formats.checking.order import misordered
from chat_formats.errors import RequestError
from chat_formats.format import ChatFormat
from chat_formats.messages import Delta, Message, Status, ToolCall
from chat_formats.notes import NoteKind
from chat_formats.parser import ChatParser
from peg.base import expressions as x
from peg.checking.probes import chunkings
from peg.checking.promises import CounterExample, Promise, changed_by_reloading, search

_SCHEMA = {"type": "object", "properties": {"text": {"type": "string"}, "most": {"type": "integer"}}}
_TOOLS = [{"name": "find", "parameters": _SCHEMA}, {"name": "wait"}]
_REQUESTS: list[dict[str, Any]] = [
    {"tools": _TOOLS},
    {"tools": _TOOLS, "tool_choice": "required"},
    {"tools": _TOOLS, "tool_choice": {"name": "wait"}},
    {"tools": _TOOLS, "tool_choice": "none"},
    {"tools": _TOOLS, "parallel_tool_calls": False},
    {"response_format": {"type": "json_schema", "schema": _SCHEMA}},
]


def check(
    parser: ChatFormat | ChatParser | peg.Arena, *, samples: int = 200, seed: int = 0
) -> CounterExample | None:
    """The shortest counter-example that a search finds, or `None`. An arena is checked by `peg.check`.

    It takes its replies from the grammars as `peg.check` does. Each must parse as `complete`, and give the
    same message in pieces, where the deltas must add up to it, and with the parser reloaded from JSON.
    A parser that has a vocabulary is checked on text, with its portable grammars.

    Arguments must be strict JSON objects. Unless the grammar warns about it, they must satisfy the `schema`
    that is named after their tool, and an answer the one named `response_format`. `jsonschema` is the judge
    if it is installed, and otherwise the schema's own JSON grammar. Replies must keep to the request, and a
    call must still be accepted with two of its keys swapped. A format is checked on a request of each kind.
    """
    if isinstance(parser, peg.Arena):
        return peg.check(parser, samples=samples, seed=seed)
    if isinstance(parser, ChatFormat):
        parsers = (parser.parser(**given) for given in _REQUESTS if parser.has_calls or "tools" not in given)
        return next(filter(None, (check(each, samples=samples, seed=seed) for each in parsers)), None)
    if not isinstance(parser, ChatParser):
        raise peg.Error(f"check takes a ChatFormat, a ChatParser or an Arena, not {type(parser).__name__}")
    reloaded = ChatParser.from_json(parser.to_json())
    grammars = _grammar_on_text(parser, lazy=False), _grammar_on_text(parser, lazy=True)
    judge = _Judge(parser, reloaded, grammars[0])
    return (
        search(grammars, parser.arena.definition, filter(None, parser.stop), judge, samples, seed)
        or changed_by_reloading(parser, reloaded)
        or misordered(parser, grammars[0], samples, seed)
    )


def _grammar_on_text(parser: ChatParser, lazy: bool) -> peg.Grammar:
    """The parser's grammar with its markers as text, so that samples of it can be parsed as text."""
    try:
        return parser.grammar(lazy, tokens=False)
    except RequestError:  # A reasoning budget counts tokens, so it needs token terminals.
        return parser.arena.grammar(lazy)


def _budget_markers(parser: ChatParser, grammar: peg.Grammar) -> list[str]:
    """The markers at which a reasoning budget stops counting tokens.

    On text, the grammar can also spell such a marker among the tokens that it counts. A sample that holds one
    twice is therefore ambiguous, and is not judged.
    """
    leaves = {leaf for body in grammar.rules.values() for leaf in x.walk(body) if isinstance(leaf, x.Token)}
    return [text for text, token in parser.tokens.items() if x.Token(token, True) in leaves]


class _Judge:
    """Called with a reply that the grammar accepts, it returns the first promise which that breaks."""

    def __init__(self, parser: ChatParser, reloaded: ChatParser, grammar: peg.Grammar) -> None:
        self._parser = parser
        self._reloaded = reloaded
        self._schemas = SchemaJudge(parser.arena, parser.request, grammar.warnings)
        self._budget_markers = _budget_markers(parser, grammar)

    def __call__(self, text: str) -> CounterExample | None:
        if any(text.count(marker) > 1 for marker in self._budget_markers):
            return None
        message = self._parser.parse(text, id_seed=0)
        tests: dict[Promise, Callable[[str, Message], str | None]] = {
            Promise.GRAMMAR: _unreadable,
            Promise.REQUEST: self._against_request,
            Promise.SCHEMA: self._against_schema,
            Promise.DATA: self._changed_by_reloading,
        }
        for promise, test in tests.items():
            if detail := test(text, message):
                return CounterExample(promise, text, detail)
        return self._in_pieces(text, message)

    def _against_request(self, text: str, message: Message) -> str | None:
        if (request := self._parser.request) is None:
            return None
        names = [call.name for call in message.tool_calls]
        if request.must_call and not names:
            return "tool_choice requires a call, but the reply has none"
        if refused := set(names) - {tool.name for tool in request.allowed_tools}:
            return f"tools and tool_choice do not allow a call to {min(refused)!r}"
        if len(names) > 1 and not request.parallel:
            return f"parallel_tool_calls or tool_choice allows one call, but the reply has {len(names)}"
        if message.reasoning and request.reasoning_budget and not self._budget_markers:
            return "reasoning_budget is set, but the grammar counts no tokens"
        return None

    def _against_schema(self, text: str, message: Message) -> str | None:
        values = [(call.name, call.arguments) for call in message.tool_calls] or [(ANSWER, message.content)]
        for name, value in values:
            if fault := self._schemas.fault(name, value):
                return f"{name} gets {value!r}: {fault}"
        return None

    def _changed_by_reloading(self, text: str, message: Message) -> str | None:
        again = self._reloaded.parse(text, id_seed=0)
        if _with_details(again) == _with_details(message):
            return None
        return f"it gives {message}, but reloaded it gives {again}"

    def _in_pieces(self, text: str, message: Message) -> CounterExample | None:
        """Streams the reply in several chunkings, and compares each result with the whole `message`."""
        for pieces in chunkings(text):
            stream = self._parser.stream(id_seed=0)
            deltas = [*(delta for piece in pieces for delta in stream.feed(piece)), *stream.finish()]
            if _with_details(stream.message) != _with_details(message):
                detail = f"as {pieces} it gives {stream.message}, but whole it gives {message}"
                return CounterExample(Promise.CHUNKING, text, detail)
            finished = [delta.finished_call for delta in deltas if delta.finished_call]
            if _added_up(deltas) != message or finished != message.tool_calls:
                detail = f"as {pieces} it gives {deltas}, which do not add up to {message}"
                return CounterExample(Promise.STREAMING, text, detail)
        return None


def _with_details(message: Message) -> tuple[object, ...]:
    """The message with its notes and parts, which comparing two messages leaves out."""
    return message, message.notes, message.parts


def _unreadable(text: str, message: Message) -> str | None:
    """Why a reply that the grammar accepts did not parse cleanly, if it did not."""
    if message.status is not Status.COMPLETE:
        return f"the reply is {message.status}: {message.error or message}"
    # To the grammar an unmarked call is free text, so it may well be written, and need repairs.
    rescued = {note.call for note in message.notes if note.kind is NoteKind.MENDED_UNMARKED}
    if repairs := [note for note in message.notes if note.kind.is_repair and note.call not in rescued]:
        return f"the reply needs a repair: {repairs[0]}"
    for call in message.tool_calls:
        if not isinstance(_strictly_loaded(call.arguments), dict):
            return f"the arguments of {call.name} are no JSON object: {call.arguments!r}"
    return None


def _strictly_loaded(text: str) -> Any:
    try:
        # Numbers stay text, however long. `int` refuses NaN and Infinity, which are not JSON.
        return json.loads(text, parse_int=str, parse_constant=int)
    except ValueError:
        return None


def _added_up(deltas: list[Delta]) -> Message:
    """The message that a client puts together from the deltas."""
    calls: dict[int, ToolCall] = {}
    for delta in deltas:
        if delta.index is not None:
            call = calls.setdefault(delta.index, ToolCall("", "", ""))
            call.id += delta.id or ""
            call.name += delta.name or ""
            call.arguments += delta.arguments
    reasoning = "".join(delta.reasoning for delta in deltas)
    return Message(reasoning, "".join(delta.content for delta in deltas), [*calls.values()])
