"""`ChatFormat`, which turns a request into a `ChatParser`, and the caches that make this cheap.

Three things are cached, so that a request repeats as little work as it can:

- the parser, for an equal request (`_parsers`);
- the checked options, for a request that differs only in its tools (`_options`);
- the arena, for a request of the same `RequestShape` to any format of this definition (`_build_for_shape`).

A parser of `BorrowedTools` belongs to its request alone, and shares only the last two.
"""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterable
from functools import lru_cache, partial
from threading import Lock
from typing import Any, NamedTuple

from attrs import field, frozen

import peg
from chat_formats.combinators.assembly import assemble
from chat_formats.combinators.builder import ChatBuilder, TurnBuilder
from chat_formats.combinators.outline import markup, name_check, openers
from chat_formats.combinators.reply import Reply
from chat_formats.errors import RequestError
from chat_formats.messages import Status
from chat_formats.parser import ChatParser
from chat_formats.prompt import Prompt
from chat_formats.reading.ids import DEFAULT_STYLE
from chat_formats.request import Options, Request, RequestShape, Start, check_budget, read_options
from chat_formats.starts import last_turn, start_by_marker, start_in_turn
from chat_formats.syntax.defined import ReplyFunction
from chat_formats.syntax.reply import Syntax, outline_of, view_of
from chat_formats.toolbox import BorrowedTools, CopiedTools, Encoded, check_finite, decoded, encoded
from peg.base.collector import collector_paused
from peg.schema.typing.tool_schemas import Language, ToolSchemas

CACHE_SIZE = 256
"""How many parsers a process keeps, and as many sets of options, arenas and languages of answers."""

_CACHED_TURNS = 16
_STARTS = tuple(Start)

RequestFunction = Callable[[ChatBuilder, Request], peg.Parser]
"""A function that builds the whole definition for one request. A `Syntax` can be called as one."""


def _texts(given: str | Iterable[str]) -> tuple[str, ...]:
    return (given,) if isinstance(given, str) else tuple(given)


@frozen(eq=False)
class ChatFormat:
    """How a family of models writes its replies. `get`, `define` and `from_template` give one.

    `ChatFormat(name, syntax, stop, turn_headers, usual_start)` makes one of a `Syntax`, or of a function of
    the builder and the request. Such a function must honour every option of the request itself.
    """

    name: str
    definition: ReplyFunction | Syntax | RequestFunction = field(alias="syntax")
    """What the constructor was given as `syntax`, or the function that `define` was given."""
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
            start = self.usual_start if prompt is None else self.start_after(prompt)
        elif prompt is not None or start not in _STARTS:
            raise RequestError(f"start goes without a prompt, and is one of {', '.join(Start)}")
        language = None
        if response_format is not None and isinstance(response_format, peg.Parser | peg.Arena | peg.Grammar):
            language, response_format = _language(response_format), None

        # As JSON text, the dicts and lists of a request can be keys of the caches.
        options_json = encoded(
            (tool_choice, parallel_tool_calls, response_format, reasoning_budget, budget_message)
        )
        settings = (options_json, start, vocabulary, bool(mend), language)
        if type(tools) is BorrowedTools:
            options = _options(self, len(tools) > 0, *settings)
            return self._new_parser(options, options.schemas(tools))
        key = (self, tools_json := encoded(tools), settings)
        if parser := _parsers.get(key):
            return parser

        toolbox = CopiedTools(tools, tools_json)
        if response_format:
            check_finite(response_format, "response_format")
        options = _options(self, None if tools is None else len(toolbox) > 0, *settings)
        schemas = options.schemas(toolbox)
        if isinstance(tools_json, str) or isinstance(options_json, str):
            _check_nesting(schemas, options)  # Only what orjson refuses can be nested too deeply.
        return _parsers.add(key, self._new_parser(options, schemas))

    def render(self, *args: Any, **options: Any) -> Prompt:
        """Raises, since only a format from `from_template` writes prompts."""
        raise self._no_template()

    def prepare(self, *args: Any, **options: Any) -> tuple[Prompt, ChatParser]:
        """Raises, as `render` does."""
        raise self._no_template()

    def write(self, *args: Any, **options: Any) -> Prompt:
        """Raises, as `render` does."""
        raise self._no_template()

    def rollout(self, *args: Any, **options: Any) -> Any:
        """Raises, as `render` does."""
        raise self._no_template()

    def _no_template(self) -> RequestError:
        return RequestError(
            f"the format {self.name!r} has no chat template, so it writes no prompts:"
            " pair it with the model's, as in from_template(tokenizer, format=chat_format)"
        )

    @property
    def syntax(self) -> Syntax | RequestFunction:
        """What the format was made of. For one from `define`, it is a description of the written markers."""
        return view_of(self.definition) if isinstance(self.definition, ReplyFunction) else self.definition

    @property
    def has_calls(self) -> bool:
        """Whether it can be given tools."""
        if isinstance(self.definition, ReplyFunction | Syntax):
            return any(not calls.parse_only for calls in self.outline.calls)
        return True

    @property
    def outline(self) -> Reply:
        """The parts of a reply, to look at. It is empty for a function of the request, which shows none."""
        definition = self.definition
        return outline_of(definition if isinstance(definition, ReplyFunction | Syntax) else Syntax())

    def start_after(self, prompt: str) -> Start:
        """Where this prompt leaves the model."""
        if not isinstance(prompt, str):
            raise RequestError(f"prompt must be a str, not {type(prompt).__name__}")
        turn = last_turn(prompt, self.turn_headers, self.stop)
        return start_by_marker(prompt, self.outline) if turn is None else _start_in_turn(self, turn)

    def _new_parser(self, options: Options, schemas: ToolSchemas) -> ChatParser:
        shape, definition = options.shape, self.definition
        get_request = partial(options.request, schemas)  # It reads every schema, so it waits until needed.
        # A subclass of `Syntax` may override `read`, which takes the whole request.
        if isinstance(definition, ReplyFunction) or type(definition) is Syntax:
            built = _build_for_shape(definition, shape)
        else:
            built = _build_for_request(definition, get_request())
        built.check_names(schemas.allowed)
        return ChatParser(
            built.arena.with_schemas(schemas),
            start=shape.start,
            stop=built.stop,
            id_style=built.id_style,
            tokens=built.arena.token_ids(options.without_tools.vocabulary),
            counts_tokens=shape.budget is not None,
            request=get_request,
            markup=built.markup,
            mend=options.without_tools.mend,
            parallel=shape.parallel,
            openers=built.openers,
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
    if not isinstance(name, str):
        raise peg.DefinitionError('define takes the name of the format first: write @define("my-format")')

    def decorator(function: Callable[[ChatBuilder], Reply]) -> ChatFormat:
        definition = ReplyFunction(function, id_style)
        outline_of(definition)  # A function that cannot work fails here, and not at its first request.
        return ChatFormat(name, definition, stop, turn_headers, usual_start)

    return decorator


class _ParserCache:
    """The parsers of the requests that were made most recently. Threads may share it.

    `functools.lru_cache` does not fit, because a new parser is made from the caller's own tools, which are
    not hashable and must not be kept.
    """

    def __init__(self) -> None:
        self._parsers = OrderedDict[Hashable, ChatParser]()
        self._lock = Lock()

    def get(self, key: Hashable) -> ChatParser | None:
        with self._lock:
            if parser := self._parsers.get(key):
                self._parsers.move_to_end(key)
            return parser

    def add(self, key: Hashable, parser: ChatParser) -> ChatParser:
        """Returns the parser to use, which is another thread's if that one was added first."""
        with self._lock:
            parser = self._parsers.setdefault(key, parser)
            if len(self._parsers) > CACHE_SIZE:
                self._parsers.popitem(last=False)
            return parser


_parsers = _ParserCache()


# Building the arena


class _Built(NamedTuple):
    """An arena, and the settings of `ChatParser` that follow from the format."""

    arena: peg.Arena
    stop: list[str]
    id_style: str = DEFAULT_STYLE
    markup: tuple[str, ...] | None = None
    openers: tuple[str, ...] = ()
    check_names: Callable[[list[str]], None] = lambda names: None
    """Raises if the format cannot write the name of one of the tools."""


@lru_cache(maxsize=CACHE_SIZE)
@collector_paused()
def _build_for_shape(definition: ReplyFunction | Syntax, shape: RequestShape) -> _Built:
    """One arena serves all the requests of a shape, since it looks their tools up as it parses."""
    p, outline = ChatBuilder(shape.mend), outline_of(definition)
    arena = p.build(assemble(p, definition.reply(p), shape))
    return _Built(
        arena,
        stop=_stop_strings(outline, shape),
        id_style=definition.id_style,
        markup=markup(arena, outline),
        openers=openers(outline),
        check_names=name_check(outline),
    )


def _build_for_request(function: RequestFunction, request: Request) -> _Built:
    """A function that sees the request may build anything from it, so its arena cannot be shared."""
    shape = request.shape
    if isinstance(function, Syntax):
        p = ChatBuilder(shape.mend)
        stop = _stop_strings(outline_of(function), shape)
        return _Built(p.build(function(p, request)), stop, function.id_style)
    p = TurnBuilder(shape.mend, shape.stop)
    return _Built(p.build(function(p, request)), [*shape.stop])


def _stop_strings(outline: Reply, shape: RequestShape) -> list[str]:
    """Leaves out any stop string at which an engine would cut off the call that the model is opening."""
    return [text for text in shape.stop if not (shape.may_call and begins_call(outline, text))]


def begins_call(outline: Reply, text: str) -> bool:
    """Whether the opener of a call begins with this text."""
    return any(opener.startswith(text) for calls in outline.calls for opener in calls.openers)


# Reading the request


@lru_cache(maxsize=_CACHED_TURNS)
def _start_in_turn(chat_format: ChatFormat, turn: str) -> Start:
    start = start_in_turn(turn, chat_format.outline)
    if start in (Start.MID_REASONING, Start.MID_CONTENT) and _ends_inside_call(chat_format, turn):
        raise RequestError(f"the prompt ends inside a tool call: {turn[-60:]!r}")
    return start


def _ends_inside_call(chat_format: ChatFormat, turn: str) -> bool:
    """Parses the start of a turn, to see whether it stops in the middle of a call."""
    stream = chat_format.parser(start=Start.REPLY).stream()
    stream.feed(turn)
    # A call that stops before its name is whole is no call yet. It is held back, and comes out as text.
    held = "".join(delta.content + delta.reasoning for delta in stream.finish())
    message = stream.message
    if message.unfinished_call or message.unparsed or message.status is Status.MALFORMED:
        return True
    announcements = tuple(text for calls in chat_format.outline.calls for text in calls.announcements)
    return held.lstrip().startswith(announcements)


@lru_cache(maxsize=CACHE_SIZE)
def _options(
    chat_format: ChatFormat,
    has_tools: bool | None,
    options_json: Encoded,
    start: str,
    vocabulary: peg.Vocabulary | None,
    mend: bool,
    language: Language | None,
) -> Options:
    """Reads all of a request but its tools, and checks that this format can serve it."""
    tool_choice, parallel, response_format, budget, budget_message = decoded(options_json)
    check_budget(budget, budget_message)
    options = read_options(
        has_tools,
        tool_choice,
        parallel,
        language or response_format,
        start=Start(start),
        stop=tuple(dict.fromkeys([*chat_format.stop, *_end_tokens(vocabulary)])),
        vocabulary=vocabulary,
        turn_openers=_turn_openers(chat_format.turn_headers, vocabulary),
        reasoning_budget=budget,
        budget_message=budget_message or "",
        mend=mend,
    )
    shape = options.shape
    if shape.answer and shape.start is Start.MID_CONTENT:
        kind = "JSON answer" if shape.answer == "json" else "answer"
        raise RequestError(f"the prompt ends inside the {kind}, where a grammar cannot take over")
    if shape.may_call and not chat_format.has_calls:
        raise RequestError(
            f"the format {chat_format.name!r} has no way to write tool calls, but was given tools"
        )
    return options


def _end_tokens(vocabulary: peg.Vocabulary | None) -> list[str]:
    """The texts of the tokens with which this vocabulary ends a reply."""
    ends = sorted(vocabulary.tokens[token] for token in vocabulary.eos) if vocabulary else []
    return [text for end in ends if (text := end.decode(errors="replace")).strip()]


def _turn_openers(headers: tuple[str, ...], vocabulary: peg.Vocabulary | None) -> tuple[str, ...]:
    """The special tokens with which the turn headers begin, such as `<|im_start|>`."""
    if not vocabulary:
        return ()
    prefixes = dict.fromkeys(header[:end] for header in headers for end in range(1, len(header) + 1))
    return tuple(text for text in prefixes if vocabulary.id_of(text) in vocabulary.special)


def _language(answer: peg.Parser | peg.Arena | peg.Grammar) -> Language:
    """The grammar of a `response_format` that is a language of the caller's own."""
    answer = answer.builder.build(answer) if isinstance(answer, peg.Parser) else answer
    grammar = _grammar_of(answer) if isinstance(answer, peg.Arena) else answer
    if grammar.triggers:
        raise RequestError("response_format cannot be a lazy grammar")
    return Language(grammar.text, tuple(f"response_format: {warning}" for warning in grammar.warnings))


@lru_cache(maxsize=CACHE_SIZE)
def _grammar_of(arena: peg.Arena) -> peg.Grammar:
    return arena.grammar()


def _check_nesting(schemas: ToolSchemas, options: Options) -> None:
    """Raises if a schema is nested too deeply, which the builder checks for each one that it is given."""
    by_name = {**schemas.tools, "response_format": options.without_tools.answer_schema or {}}
    for name, schema in by_name.items():
        ChatBuilder().schema("", schema, name=name)
