"""The records of a call and of a row of calls, and the construct for a call that is a head and a body."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

from attrs import evolve

from chat_formats.combinators.analysis import VARIES, has_node, has_tag, spellings, trigger_prefixes, written
from chat_formats.combinators.lookups import inside
from chat_formats.combinators.markers import Marker, loose
from chat_formats.combinators.primitives import NOT_IN_NAME, blanks, unread, unwritten
from chat_formats.combinators.repairs import optionally
from chat_formats.combinators.repairs.heads import with_head_repairs
from chat_formats.combinators.repairs.json_calls import extra_brackets
from chat_formats.combinators.surroundings import AFTER_CALL
from peg import Parser
from peg.base.classes import escape
from peg.definition import nodes as n
from peg.dialect import Dialect, RawValue
from peg.errors import DefinitionError

if TYPE_CHECKING:
    from chat_formats.combinators.builder import ChatBuilder


class Call(NamedTuple):
    """One way to write a call, made by `ChatBuilder.call` or `ChatBuilder.json_call`."""

    parser: Parser
    """The whole call, with its closer."""
    head: Parser
    opener: Marker
    """The part of the head that announces the call."""
    close: Marker
    marked: bool
    envelope_key: Parser | None = None
    """In a JSON call, matches the key of any member that is not an argument, such as `"id":`."""


class Calls(NamedTuple):
    """A row of calls. `ChatBuilder.calls` makes one, and explains the fields."""

    spellings: tuple[Call, ...]
    between: Marker
    open: Marker
    close: Marker
    parallel: bool
    parse_only: bool

    @property
    def marked(self) -> bool:
        return all(call.marked for call in self.spellings)

    @property
    def opening(self) -> Parser:
        """The row's opener, and then that of its first call."""
        return self.open.spaced + self.open.builder.choice(*(call.opener.core for call in self.spellings))

    @property
    def openers(self) -> list[str]:
        """The fixed texts that may be written before the first call's name."""
        return [text.partition(VARIES)[0] for text in spellings(self.opening)]

    @property
    def announcements(self) -> list[str]:
        """Texts that show by themselves, without a look at what follows, that a call begins."""
        if not self.marked:
            return [*filter(None, self.openers)]
        prefixes = filter(None, trigger_prefixes(self.opening))
        return [text for prefix in prefixes if not has_node(prefix, n.And) and (text := written(prefix))]

    @property
    def head(self) -> Parser:
        """The row through its first call's name. A space that the format writes before it is included."""
        p = self.open.builder
        before = self.open.before if self.open else self.open.after + self.spellings[0].opener.before
        head = self.open.spaced + p.choice(*(call.head for call in self.spellings))
        return p.tolerate(" ") + head if before.startswith(" ") else head


def checked_row(calls: Calls) -> Calls:
    """Returns the row, unless a parser could not find it in text."""
    if not calls.spellings or not all(isinstance(call, Call) for call in calls.spellings):
        raise DefinitionError("p.calls takes what p.call and p.json_call give, and at least one of them")
    if calls.marked and None in trigger_prefixes(calls.opening):
        raise DefinitionError(
            "a call must be announced by a token or a text of several characters, or have marked=False;"
            f" this one begins with {calls.opening!r}"
        )
    return calls


def named_call(p: ChatBuilder, head: Marker, body: Marker, close: Marker, marked: bool) -> Call:
    """A call whose name stands in a head before the arguments, such as `<function=forecast>…</function>`."""
    arguments_start = p.argument_starts.get(body.items[0].index) if body else None
    _check_call(head, body, close, arguments_start)
    whole_head, opener = _head(p, head, body, arguments_start, marked)
    # From here on the text is a call, so the cut lets a stream send its name.
    gap = p.lenient(parser=p.cut() + blanks(p), grammar=opener.after + body.before + p.cut())
    extra = p.eps()
    if is_object(body.items[-1]):
        extra = optionally(p, extra_brackets(p, [*close.closers, p.ref(AFTER_CALL)]))
    call = p.tool(p.sequence(whole_head, gap, *body.items, unread(p, body.after), extra))
    return Call(call + call_closer(p, close), whole_head, opener, close, marked)


def _head(
    p: ChatBuilder, head: Marker, body: Marker, arguments_start: Parser | None, marked: bool
) -> tuple[Parser, Marker]:
    """The parser of a call's head, and the same as a marker, for `Call.head` and `Call.opener`."""
    after_head = p.sequence(head.after + body.before, arguments_start or "")
    items = [_ended_by(item, following) for item, following in pairwise([*head.items, after_head])]
    # Prose can look like a head that is unmarked or ends in the name, so then the arguments must follow.
    is_ambiguous = not marked or VARIES in written(items[-1])
    if p.mends and marked:
        items = with_head_repairs(p, items, arguments_start)
    opener = Marker(p, p.sequence(head.before, *items, head.after))
    parser = loose(p, p.sequence(*items), gaps=marked)
    if arguments_start and is_ambiguous:
        parser += unwritten(p.peek(p.pad() + arguments_start))
        if len(items) == 1 and marked:  # The head is one marker, so the lookahead joins its trigger prefix.
            opener = Marker(p, opener.before + p.atomic(parser) + opener.after)
    return parser, opener


def _ended_by(part: Parser, following: Parser) -> Parser:
    """Makes a name or an id in `part` stop at the characters with which `following` may begin."""
    if isinstance(node := part.node, n.Chars) and node.negated:
        firsts = "".join(text[:1] for text in spellings(following) if text[:1] not in NOT_IN_NAME)
        return part.builder.chars(f"{node.pattern[:-1]}{escape(firsts)}]", node.min_count, node.max_count)
    return part.with_parts([_ended_by(inner, following) for inner in part.parts])


def _check_call(head: Marker, body: Marker, close: Marker, arguments_start: Parser | None) -> None:
    if not has_tag(head.whole, "tool_name"):
        raise DefinitionError(f"the head of a call must hold p.name(), but is {head.whole!r}")
    has_own_tags = has_tag(body.whole, "tool_args", "tool_arg_name") or has_node(body.whole, n.Has)
    is_choice = body and isinstance(body.items[0].node, n.Choice) and has_node(body.items[0], n.Schema)
    if not (arguments_start or has_own_tags or is_choice):
        raise DefinitionError(f"the body of a call must begin with its arguments, but is {body.whole!r}")
    if has_tag(close.whole, "tool_id"):
        raise DefinitionError("a call is finished before `close`, so its id belongs in the head or the body")


def call_closer(p: ChatBuilder, close: Marker) -> Parser:
    """The marker after a call. The tag `tool_end` makes it count to the call's part of the reply."""
    return close.as_closer() + unwritten(p.tag("tool_end", "")) if close else close.as_closer()


def as_arguments(
    p: ChatBuilder, read: Parser, start: Parser, dialect: Dialect, raw_values: Iterable[RawValue] = ()
) -> Parser:
    """A call's arguments: the parser reads `read`, and the grammar has the tool's schema in the dialect.

    `start` matches their first characters. It is kept for the call, whose head may have to look ahead at it.
    """
    node = n.Schema(inside(p, read).index, "value", "{}", dialect=dialect, from_table=True)
    arguments = p.add(evolve(node, may_fail=True, raw_values=tuple(raw_values)))
    p.argument_starts[arguments.index] = start
    return arguments


def is_object(arguments: Parser) -> bool:
    """Whether these are arguments in one pair of braces, as `p.json_arguments()` makes them."""
    return isinstance(node := arguments.node, n.Schema) and not node.dialect.arguments
