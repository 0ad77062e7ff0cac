"""`Syntax`, the description of a whole reply."""

from __future__ import annotations

from collections.abc import Iterable
from functools import lru_cache

from attrs import field, frozen

from chat_formats.combinators.assembly import assemble
from chat_formats.combinators.builder import ChatBuilder
from chat_formats.combinators.outline import name_check
from chat_formats.combinators.reply import PADDING, Reply
from chat_formats.reading.ids import DEFAULT_STYLE
from chat_formats.request import Request
from chat_formats.starts import reasoning_pairs
from chat_formats.syntax.defined import (
    DefinedCalls,
    ReplyFunction,
    described_content,
    described_reasoning,
    keep_unedited_parts,
)
from chat_formats.syntax.descriptions import Calls, Content, Reasoning
from chat_formats.syntax.translation import Translator
from peg import Parser

_CACHED_DEFINITIONS = 256


def _as_tuple(
    calls: Calls | DefinedCalls | Iterable[Calls | DefinedCalls],
) -> tuple[Calls | DefinedCalls, ...]:
    return (calls,) if isinstance(calls, Calls | DefinedCalls) else tuple(calls)


@frozen(cache_hash=True)
class Syntax:
    """A reply, described by its parts."""

    calls: tuple[Calls | DefinedCalls, ...] = field(default=(), converter=_as_tuple)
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
        """The definition of the replies to a request. An overridden `read` changes only its parser."""
        described = Syntax.read(self, p, request)
        if type(self).read is Syntax.read:
            return described
        return p.lenient(parser=self.read(p, request), grammar=described)

    def read(self, p: ChatBuilder, request: Request) -> Parser:
        """A subclass may override this to give the parser another definition than the grammar."""
        p.schemas = request.schemas
        name_check(outline_of(self))(p.schemas.allowed)
        return assemble(p, self.reply(p), request.shape)

    def reply(self, p: ChatBuilder) -> Reply:
        """Builds the described reply with the combinators, as a function for `define` would."""
        translator = Translator(p, self.id_style)
        sections, defined = [], None
        for calls in self.calls:
            if isinstance(calls, Calls):
                sections.append(translator.calls(calls))
            else:
                defined = calls.source.reply(p)
                sections += (
                    it._replace(parse_only=it.parse_only or calls.parse_only) for it in defined.calls
                )
        reply = translator.reply(sections, self.reasoning, self.content, self.header)
        reply = reply._replace(fenced_json=self.fenced_json, padding=self.padding)
        return keep_unedited_parts(reply, defined, self.reasoning, self.content) if defined else reply

    @property
    def reasoning_pairs(self) -> list[tuple[str, str]]:
        """Each opener of reasoning that a prompt may hold, with its closer. The written pair comes first."""
        return reasoning_pairs(outline_of(self))


@lru_cache(maxsize=_CACHED_DEFINITIONS)
def outline_of(definition: ReplyFunction | Syntax) -> Reply:
    """The reply of a definition, only to look at. Threads share it, so never build an arena from it."""
    return definition.reply(ChatBuilder())


@lru_cache(maxsize=_CACHED_DEFINITIONS)
def view_of(definition: ReplyFunction) -> Syntax:
    """Describes a defined format by the markers that it writes. This is what its `syntax` gives."""
    reply = outline_of(definition)
    return Syntax(
        calls=DefinedCalls(definition),
        reasoning=described_reasoning(reply),
        content=described_content(reply),
        id_style=definition.id_style,
        fenced_json=reply.fenced_json,
        header=reply.header.text,
        padding=reply.padding,
    )
