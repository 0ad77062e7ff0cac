"""The description of a whole reply."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import lru_cache
from importlib import import_module
from typing import Any

from attrs import evolve, field, frozen

from chat_formats.combinators.analysis import as_read, written
from chat_formats.combinators.assembly import assemble
from chat_formats.combinators.builder import ChatBuilder
from chat_formats.combinators.outline import name_check
from chat_formats.combinators.reply import PADDING, Reply
from chat_formats.reading.ids import DEFAULT_STYLE
from chat_formats.request import Request
from chat_formats.syntax.descriptions import Calls, Content, Reasoning
from chat_formats.syntax.sugar import Sugar
from peg import Parser
from peg.definition.nodes import Choice
from peg.errors import DefinitionError


@frozen
class Defined:
    """In the place of `Calls`: those of a format that is defined by the combinators."""

    function: Callable[[ChatBuilder], Reply]
    parse_only: bool = False

    def __reduce__(self) -> tuple[Any, ...]:
        # `define` is a decorator, so the function's name belongs to the format.
        module, name = self.function.__module__, getattr(self.function, "__qualname__", "")
        if hasattr(getattr(import_module(module), name, None), "syntax"):
            return _defined_by, (module, name, self.parse_only)
        return Defined, (self.function, self.parse_only)


def _defined_by(module: str, name: str, parse_only: bool = False) -> Any:
    return evolve(getattr(import_module(module), name).syntax.calls[0], parse_only=parse_only)


def _spellings(calls: Calls | Defined | Iterable[Calls | Defined]) -> tuple[Calls | Defined, ...]:
    return (calls,) if isinstance(calls, Calls | Defined) else tuple(calls)


@frozen
class Syntax:
    """A reply, described by its parts."""

    calls: tuple[Calls | Defined, ...] = field(default=(), converter=_spellings)
    """One way to write calls, or several. They may be taken from a named format's syntax."""
    reasoning: Reasoning | None = None
    content: Content = field(factory=Content)
    id_style: str = DEFAULT_STYLE
    """The shape of generated call ids: text with the fields `{name}`, `{index}` and `{random:9}`."""
    fenced_json: bool = False
    """The grammar lets a JSON answer stand in a code fence. The parser drops one in any case."""
    header: str = ""
    """The turn's header, if some prompts leave it to the model. Any reply may then begin with it."""
    padding: int = PADDING
    """How many spaces and line breaks the grammar allows before a part."""

    def __call__(self, p: ChatBuilder, request: Request) -> Parser:
        """The definition of the replies to a request."""
        whole = Syntax.read(self, p, request)
        return (
            whole
            if type(self).read is Syntax.read
            else p.lenient(parser=self.read(p, request), grammar=whole)
        )

    def read(self, p: ChatBuilder, request: Request) -> Parser:
        """A subclass may override this to give the parser another definition than the grammar."""
        p.schemas = request.schemas
        name_check(outline(self))(p.schemas.allowed)
        return assemble(p, self.reply(p), request.shape)

    def reply(self, p: ChatBuilder) -> Reply:
        sugar, rows, own = Sugar(p, self.id_style), [], None
        for calls in self.calls:
            if isinstance(calls, Calls):
                rows.append(sugar.calls(calls))
            else:
                own = calls.function(p)
                rows += (row._replace(parse_only=row.parse_only or calls.parse_only) for row in own.calls)
        reply = sugar.reply(rows, self.reasoning, self.content, self.header)
        reply = reply._replace(fenced_json=self.fenced_json, padding=self.padding)
        if own is None:
            return reply
        # A description holds only the written texts, so where it is unchanged the definition counts.
        reasoning, content = _written_parts(own)
        if _markers(self.content) == _markers(content):
            reply = reply._replace(content=own.content, between=own.between, preamble=own.preamble)
            reply = reply._replace(reasoning=own.reasoning) if self.reasoning == reasoning else reply
            defined = {marker.text: marker for marker in own.stray}
            reply = reply._replace(stray=tuple(defined.get(marker.text, marker) for marker in reply.stray))
        return reply._replace(end=own.end) if self.content.turn_close == content.turn_close else reply

    @property
    def reasoning_pairs(self) -> list[tuple[str, str]]:
        """Each opener of reasoning that a prompt may hold, with its closer. The written pair comes first."""
        if not (self.reasoning and (span := outline(self).reasoning)):
            return []
        options = (marker.whole.parts if isinstance(marker.whole.node, Choice) else () for marker in span[:2])
        others = [
            (written(as_read(open)), written(as_read(close))) for open, close in zip(*options, strict=False)
        ]
        return others or [(self.reasoning.open, self.reasoning.close)]

    def opens_call(self, text: str) -> bool:
        """Whether text begins with what announces a call."""
        return text.lstrip().startswith(
            tuple(t for calls in outline(self).calls for t in calls.announcements)
        )

    def begins_call(self, text: str) -> bool:
        """Whether a call's opener begins with this text."""
        return any(opener.startswith(text) for calls in outline(self).calls for opener in calls.openers)


@lru_cache(maxsize=256)
def outline(syntax: Syntax) -> Reply:
    """To look at: threads share it, and nothing can be built from it."""
    return syntax.reply(ChatBuilder())


def syntax_of(function: Callable[[ChatBuilder], Reply], id_style: str) -> Syntax:
    reply = function(ChatBuilder())
    if not isinstance(reply, Reply):
        raise DefinitionError(f"a format's function must return p.reply(...), not {type(reply).__name__}")
    reasoning, content = _written_parts(reply)
    return Syntax(
        Defined(function), reasoning, content, id_style, reply.fenced_json, reply.header.text, reply.padding
    )


def _markers(content: Content) -> tuple[str | None, ...]:
    return content.open + content.indent, content.close, content.before_calls, content.aside


def _written_parts(reply: Reply) -> tuple[Reasoning | None, Content]:
    span, content, between = reply.reasoning, reply.content, reply.between.text
    return (
        span and Reasoning(span.open.text, span.close.text or between, span.calls_end_it, span.lone_close),
        Content(
            content.open.text,
            content.close.text,
            before_calls=between if reply.calls_after_content else None,
            stray=tuple(marker.text for marker in reply.stray),
            after_calls=reply.calls_before_content,
            aside=None if reply.preamble is None else reply.preamble.text,
            turn_close=reply.end.text,
            kept_empty=reply.keeps_empty_content,
        ),
    )
