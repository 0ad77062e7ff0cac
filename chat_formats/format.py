"""A model family's way of writing replies, and the parsers that it gives."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import lru_cache, partial
from typing import Any

from attrs import field, frozen

import peg
from chat_formats.combinators.assembly import assemble
from chat_formats.combinators.builder import ChatBuilder, TurnBuilder
from chat_formats.combinators.outline import markup, name_check, openers
from chat_formats.combinators.reply import Reply
from chat_formats.errors import RequestError
from chat_formats.finite import check_finite
from chat_formats.messages import Status
from chat_formats.parser import ChatParser
from chat_formats.prompts import last_turn, start_after, start_by_marker
from chat_formats.reading.ids import DEFAULT_STYLE
from chat_formats.request import Options, Request, RequestShape, Start, read_options
from chat_formats.sharing import MOST_KEPT, SharedParsers
from chat_formats.syntax.reply import Syntax, outline, syntax_of
from chat_formats.toolbox import Encoded, Toolbox, decoded, encoded
from peg.gbnf.simplify import is_writable
from peg.schema.typing.tool_schemas import Language, ToolSchemas

_CACHED_TURNS = 16
_parsers = SharedParsers()

Define = Callable[[ChatBuilder, Request], peg.Parser]


def _texts(given: str | Iterable[str]) -> tuple[str, ...]:
    return (given,) if isinstance(given, str) else tuple(given)


@frozen(eq=False)
class ChatFormat:
    """How a family of models writes its replies. `get`, `define` and `from_template` give one."""

    name: str
    syntax: Syntax | Define
    """A description, or a function of the builder and the request, which must honour all of that itself."""
    stop: tuple[str, ...] = field(default=(), converter=_texts)
    """Strings that end a turn."""
    turn_headers: tuple[str, ...] = field(default=(), converter=_texts)
    """Strings after which, in a prompt, the assistant's turn begins."""
    usual_start: Start = Start.REPLY
    """Where the usual generation prompt leaves the model."""

    def parser(
        self,
        tools: Iterable[Any] | None = None,
        tool_choice: Any = "auto",
        parallel_tool_calls: bool | None = True,
        response_format: Any = None,
        prompt: str | None = None,
        vocabulary: peg.Vocabulary | None = None,
        reasoning_budget: int | None = None,
        budget_message: str | None = None,
        *,
        mend: bool = False,
        start: Start | str | None = None,
    ) -> ChatParser:
        """The parser for one request. Equal requests share one, with its grammars and their masks.

        `response_format` is OpenAI's, or an `Arena` or a `Grammar` for an answer in a language of your own.
        `prompt` is the rendered prompt or its end, and `None` is the format's usual one. In its place,
        `start` says where the reply begins, such as `"answer"` for after reasoning. With `mend`, a
        broken call that has one sensible reading is repaired, and gets a note that says so.
        """
        if vocabulary is not None and not isinstance(vocabulary, peg.Vocabulary):
            raise RequestError(
                f"vocabulary must be a peg.Vocabulary, not {type(vocabulary).__name__};"
                " Vocabulary.from_tokenizer makes one"
            )
        if start is None:
            start = self.usual_start if prompt is None else self._start(prompt)
        elif prompt is not None or start not in tuple(Start):
            raise RequestError(f"start goes without a prompt, and is one of {', '.join(Start)}")
        language = None
        if response_format is not None and isinstance(response_format, peg.Parser | peg.Arena | peg.Grammar):
            language, response_format = _language(response_format), None
        tools_text = encoded(tools)
        text = encoded((tool_choice, parallel_tool_calls, response_format, reasoning_budget, budget_message))
        setting = (text, start, vocabulary, bool(mend), language)
        if parser := _parsers.get(request := (self, tools_text, setting)):
            return parser
        toolbox = Toolbox(tools, tools_text)
        if response_format:
            check_finite(response_format, "response_format")
        options = _options(self, None if tools is None else len(toolbox) > 0, *setting)
        schemas = options.schemas(toolbox)
        if isinstance(tools_text, str) or isinstance(text, str):
            _check_nesting(schemas, options)  # Only what orjson refuses can be nested too deeply.
        return _parsers.add(request, self._build(options, schemas))

    @property
    def has_calls(self) -> bool:
        """Whether it can be given tools."""
        return not isinstance(self.syntax, Syntax) or any(
            not c.parse_only for c in outline(self.syntax).calls
        )

    @property
    def _described(self) -> Syntax:
        return self.syntax if isinstance(self.syntax, Syntax) else _UNDESCRIBED

    def _start(self, prompt: str) -> Start:
        if not isinstance(prompt, str):
            raise RequestError(f"prompt must be a str, not {type(prompt).__name__}")
        turn = last_turn(prompt, self.turn_headers, self.stop)
        return start_by_marker(prompt, self._described) if turn is None else _start_after(self, turn)

    def _ends_inside_call(self, turn: str) -> bool:
        stream = self.parser(start=Start.REPLY).stream()
        stream.feed(turn)
        held = "".join(delta.content + delta.reasoning for delta in stream.finish())
        message = stream.message
        broke = message.unfinished_call or message.unparsed or message.status is Status.MALFORMED
        return bool(broke) or self._described.opens_call(held)

    def _check(self, shape: RequestShape) -> None:
        if shape.answer and shape.start is Start.MID_CONTENT:
            kind = "JSON answer" if shape.answer == "json" else "answer"
            raise RequestError(f"the prompt ends inside the {kind}, where a grammar cannot take over")
        if shape.may_call and not self.has_calls:
            raise RequestError(
                f"the format {self.name!r} has no way to write tool calls, but was given tools"
            )

    def _build(self, options: Options, schemas: ToolSchemas) -> ChatParser:
        shape, request = options.shape, partial(options.request, schemas)
        if type(self.syntax) is Syntax:
            arena, stop, markup, beginnings, check_names = _assembled(self, shape)
            check_names(schemas.allowed)
        else:
            stop, markup, beginnings = _stop(self._described, shape), None, ()
            builder = (
                TurnBuilder(shape.mend, stop) if self._described is _UNDESCRIBED else ChatBuilder(shape.mend)
            )
            arena = builder.build(self.syntax(builder, request()))
        return ChatParser(
            arena.with_schemas(schemas),
            start=shape.start,
            stop=stop,
            id_style=self._described.id_style,
            tokens=arena.token_ids(options.without_tools.vocabulary),
            counts_tokens=shape.budget is not None,
            request=request,
            markup=markup,
            mend=options.without_tools.mend,
            parallel=shape.parallel,
            openers=beginnings,
        )


def define(
    name: str,
    *,
    stop: str | Iterable[str] = (),
    turn_headers: str | Iterable[str] = (),
    usual_start: Start = Start.REPLY,
    id_style: str = DEFAULT_STYLE,
) -> Callable[[Callable[[ChatBuilder], Reply]], ChatFormat]:
    """A decorator that makes a format of a function, which takes a `ChatBuilder` and returns its `reply`.

    `id_style` is the shape of generated call ids: text with the fields `{name}`, `{index}` and `{random:9}`.
    """
    return lambda function: ChatFormat(name, syntax_of(function, id_style), stop, turn_headers, usual_start)


@lru_cache(maxsize=MOST_KEPT)
def _assembled(
    chat_format: ChatFormat, shape: RequestShape
) -> tuple[peg.Arena, list[str], tuple[str, ...], tuple[str, ...], Callable[[list[str]], None]]:
    """What all requests of one shape share, whichever their tools are."""
    builder, syntax = ChatBuilder(shape.mend), chat_format._described
    arena = builder.build(assemble(builder, syntax.reply(builder), shape))
    reply = outline(syntax)
    return arena, _stop(syntax, shape), markup(arena, reply), openers(reply), name_check(reply)


@lru_cache(maxsize=_CACHED_TURNS)
def _start_after(chat_format: ChatFormat, turn: str) -> Start:
    start = start_after(turn, chat_format._described)
    if start in (Start.MID_REASONING, Start.MID_CONTENT) and chat_format._ends_inside_call(turn):
        raise RequestError(f"the prompt ends inside a tool call: {turn[-60:]!r}")
    return start


def _stop(syntax: Syntax, shape: RequestShape) -> list[str]:
    """An engine that stopped at the beginning of a call would never write one."""
    return [text for text in shape.stop if not (shape.may_call and syntax.begins_call(text))]


def _end_tokens(vocabulary: peg.Vocabulary | None) -> list[str]:
    ends = sorted(vocabulary.tokens[token] for token in vocabulary.eos) if vocabulary else []
    return [text for end in ends if (text := end.decode(errors="replace")).strip()]


def _turn_openers(headers: tuple[str, ...], vocabulary: peg.Vocabulary | None) -> tuple[str, ...]:
    """The special tokens with which the headers begin."""
    beginnings = (header[:end] for header in headers for end in range(1, len(header) + 1))
    return tuple(
        text
        for text in dict.fromkeys(beginnings)
        if vocabulary and vocabulary.id_of(text) in vocabulary.special
    )


@lru_cache(maxsize=MOST_KEPT)
def _emitted(arena: peg.Arena) -> peg.Grammar:
    return arena.grammar()


def _language(answer: peg.Parser | peg.Arena | peg.Grammar) -> Language:
    answer = answer.builder.build(answer) if isinstance(answer, peg.Parser) else answer
    grammar = _emitted(answer) if isinstance(answer, peg.Arena) else answer
    if grammar.triggers:
        raise RequestError("response_format cannot be a lazy grammar")
    return Language(grammar.text, tuple(f"response_format: {warning}" for warning in grammar.warnings))


@lru_cache(maxsize=MOST_KEPT)
def _options(
    chat_format: ChatFormat,
    has_tools: bool | None,
    text: Encoded,
    start: str,
    vocabulary: peg.Vocabulary | None,
    mend: bool,
    language: Language | None,
) -> Options:
    choice, parallel, answer, budget, message = decoded(text)
    if budget is not None and (type(budget) is not int or budget < 0):
        raise RequestError(f"reasoning_budget must be a count of tokens, not {budget!r}")
    if message is not None and (budget is None or not isinstance(message, str)):
        raise RequestError("budget_message must be a str, and needs a reasoning_budget")
    if unwritable := next((char for char in message or "" if not is_writable(char)), None):
        raise RequestError(f"budget_message holds {unwritable!r}, which no model can write")
    options = read_options(
        has_tools,
        choice,
        parallel,
        language or answer,
        start=Start(start),
        stop=tuple(dict.fromkeys([*chat_format.stop, *_end_tokens(vocabulary)])),
        vocabulary=vocabulary,
        turn_openers=_turn_openers(chat_format.turn_headers, vocabulary),
        reasoning_budget=budget,
        budget_message=message or "",
        mend=mend,
    )
    chat_format._check(options.shape)
    return options


def _check_nesting(schemas: ToolSchemas, options: Options) -> None:
    for name, schema in {
        **schemas.tools,
        "response_format": options.without_tools.answer_schema or {},
    }.items():
        ChatBuilder().schema("", schema, name=name)


_UNDESCRIBED = Syntax()
