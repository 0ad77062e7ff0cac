"""Formats that are defined by a function of the builder, and how a `Syntax` borrows from one.

Such a format builds its parsers straight from its function. Its `syntax` is only a view, made on demand,
which has the texts that the model writes but none of the other spellings that the function also reads:

    view = chat_formats.get("qwen3").syntax
    view.reasoning    # Reasoning("<think>", "</think>")
    view.calls        # (DefinedCalls(...),), which stands for the calls of the function

A user, or the recognition of a template, may edit a view and make a new format of it. `keep_unedited_parts`
then puts back what the view could not hold.
"""

from __future__ import annotations

from collections.abc import Callable
from importlib import import_module
from typing import Any

from attrs import frozen

from chat_formats.combinators import ChatBuilder, Reply
from chat_formats.syntax.descriptions import Content, Reasoning
from peg.errors import DefinitionError


@frozen
class ReplyFunction:
    """A function that was given to `define`. Like a `Syntax`, it has an `id_style` and builds a `reply`."""

    function: Callable[[ChatBuilder], Reply]
    id_style: str

    def reply(self, p: ChatBuilder) -> Reply:
        reply = self.function(p)
        if not isinstance(reply, Reply):
            raise DefinitionError(f"a format's function must return p.reply(...), not {type(reply).__name__}")
        return reply

    def __reduce__(self) -> tuple[Any, ...]:
        # Pickle saves a function by its name, but `@define` has bound that name to the format instead.
        place = self.function.__module__, getattr(self.function, "__qualname__", "")
        if _definition_at(*place) == self:
            return _definition_at, place
        return ReplyFunction, (self.function, self.id_style)


def _definition_at(module: str, name: str) -> object:
    """The definition of the format that has this name in this module, or `None` if there is none."""
    chat_format = getattr(import_module(module), name, None)
    return getattr(chat_format, "definition", None)


@frozen
class DefinedCalls:
    """The calls of a defined format. They go into a `Syntax` where a `Calls` would."""

    source: ReplyFunction
    parse_only: bool = False


def described_reasoning(reply: Reply) -> Reasoning | None:
    if (span := reply.reasoning) is None:
        return None
    close = span.close.text or reply.between.text
    return Reasoning(span.open.text, close, span.calls_end_it, span.lone_close)


def described_content(reply: Reply) -> Content:
    return Content(
        reply.content.open.text,
        reply.content.close.text,
        before_calls=reply.between.text if reply.calls_after_content else None,
        stray=tuple(marker.text for marker in reply.stray),
        after_calls=reply.calls_before_content,
        aside=None if reply.preamble is None else reply.preamble.text,
        turn_close=reply.end.text,
        kept_empty=reply.keeps_empty_content,
    )


def keep_unedited_parts(reply: Reply, defined: Reply, reasoning: Reasoning | None, content: Content) -> Reply:
    """Gives `reply` the parts of `defined` whose texts the user has left as they were.

    `reply` was built from the descriptions `reasoning` and `content`, and has borrowed the calls of
    `defined`. A defined part is the better one, as it may read more spellings than the one that is written.
    """
    unedited = described_content(defined)
    if content.turn_close == unedited.turn_close:
        reply = reply._replace(end=defined.end)
    if _markers(content) != _markers(unedited):
        return reply  # The defined reasoning may rely on these markers to end it, so it is not kept either.
    if reasoning == described_reasoning(defined):
        reply = reply._replace(reasoning=defined.reasoning)
    defined_stray = {marker.text: marker for marker in defined.stray}
    return reply._replace(
        content=defined.content,
        between=defined.between,
        preamble=defined.preamble,
        stray=tuple(defined_stray.get(marker.text, marker) for marker in reply.stray),
    )


def _markers(content: Content) -> tuple[str | None, ...]:
    return content.open + content.indent, content.close, content.before_calls, content.aside
