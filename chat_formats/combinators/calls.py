"""Calls. A call's *head* runs through the tool's name: until that is whole, the text is no call."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from itertools import pairwise
from typing import NamedTuple

from chat_formats.combinators.analysis import VARIES, has_node, has_tag, has_token, leads, spellings, written
from chat_formats.combinators.arguments import NOT_IN_NAME
from chat_formats.combinators.json_call import JsonObject
from chat_formats.combinators.markers import Marker, all_but, blanks, loose, unwritten
from chat_formats.combinators.slips import as_attribute
from chat_formats.combinators.tag_arguments import RawArgumentBuilder
from chat_formats.combinators.tags import ONWARD
from chat_formats.notes import NoteKind
from peg import Parser, limits
from peg.base.classes import escape
from peg.builder import Part
from peg.definition import nodes as n
from peg.errors import DefinitionError


class Call(NamedTuple):
    """One way to write a call, made by `ChatBuilder.call` or `json_call`."""

    parser: Parser
    head: Parser
    opener: Marker
    """The part of the head that announces the call."""
    close: Marker
    marked: bool
    own_keys: tuple[Parser, ...] = ()
    """In a JSON call, those that stand beside the arguments and belong to none of them."""


class Calls(NamedTuple):
    """Calls in a row, made by `ChatBuilder.calls`."""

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
        """What announces the first call."""
        return self.open.spaced + self.open.whole.builder.choice(*(c.opener.core for c in self.spellings))

    @property
    def openers(self) -> list[str]:
        """The fixed texts that are written before the first call's name."""
        return [text.partition(VARIES)[0] for text in spellings(self.opening)]

    @property
    def announcements(self) -> list[str]:
        """Texts that show by themselves that a call begins."""
        alone = [lead for lead in leads(self.opening) if lead and not has_node(lead, n.And)]
        return [*filter(None, map(written, alone) if self.marked else self.openers)]

    @property
    def head(self) -> Parser:
        """The first call's. If a space is written before it, that belongs to no text."""
        p = self.open.whole.builder
        before = self.open.before if self.open else self.open.after + self.spellings[0].opener.before
        head = self.open.spaced + p.choice(*(call.head for call in self.spellings))
        return p.tolerate(" ") + head if before.startswith(" ") else head

    def row(self, parallel: bool, head_is_trigger: bool, opened: bool = True) -> Parser:
        """A parser also takes a comma or a semicolon between two calls, or nothing."""
        p, between = self.open.whole.builder, self.between
        call = p.choice(*(p.add(n.Each(call.parser.index)) for call in self.spellings))
        if not head_is_trigger:  # Without its cut, the trigger is the first literal.
            call = p.lenient(parser=call, grammar=p.verbatim(call))
        # Relatives differ in the whitespace between calls, as JSON writers do after a comma.
        wrote = "," + p.space() if between.text.strip() == "," else between.whole
        wrote = wrote if between.text.strip("\n") else p.chars(r"[\n]", 0, 2)
        read = p.choice(*([between.core] if between else []), p.chars("[,;]", 1, 1)) + p.pad()
        before = p.lenient(parser=p.eps(), grammar=self.spellings[0].opener.before)
        further = p.zero_or_more(
            p.lenient(parser=blanks(p) + p.optional(read), grammar=wrote) + before + call
        )
        further = further if parallel and self.parallel else unwritten(further)
        if self.close.text.lstrip().startswith("]"):
            further += p.tolerate(blanks(p) + "," + p.pad() + p.peek("]"))
        opening = self.open.spaced + before if self.open and opened else p.eps()
        # Engines differ in how much of the whitespace before the end of a turn they leave to the model.
        last = p.lenient(parser=p.eps(), grammar=p.optional(self.close.after or "\n"))
        closer = Marker(p, p.sequence(self.close.before, *self.close.items)).as_closer()
        return opening + call + further + closer + last


class CallBuilder(RawArgumentBuilder):
    def id(self, written: Part | None = None) -> Parser:
        """The model's own id of a call. By default, up to 64 letters, digits, `_` and `-` are `written`."""
        wrote = self.chars("[0-9A-Za-z_-]", 1, 64) if written is None else written
        return self.tool_id(
            self.lenient(parser=all_but(self, NOT_IN_NAME, 0, limits.NAME_LENGTH), grammar=wrote)
        )

    def call(self, head: Part, body: Part, close: Part | None = None, *, marked: bool = True) -> Call:
        """A `head` that holds the name, and a `body` of arguments. It is finished before `close`.

        A call that is not `marked` counts only where a part of the reply begins, never inside text.
        """
        opener, inside, closer = Marker(self, head), Marker(self, body), Marker(self, close)
        start = self._beginnings.get(inside.items[0].index) if inside else None
        _check_call(opener, inside, closer, start)
        after_head = self.sequence(opener.after + inside.before, start or "")
        items = [_ended_by(item, after) for item, after in pairwise([*opener.items, after_head])]
        is_open_ended = not marked or VARIES in written(items[-1])
        items = self._with_slips(items, start) if self.mends and marked else items
        opener = Marker(self, self.sequence(opener.before, *items, opener.after))
        read = loose(self.sequence(*items), gaps=marked)
        if start and is_open_ended:
            read += unwritten(self.peek(self.pad() + start))
            if len(items) == 1 and marked:  # The head is one marker, so this belongs to its lead.
                opener = Marker(self, opener.before + self.atomic(read) + opener.after)
        cut, space = self.cut(), opener.after + inside.before
        gap = self.lenient(parser=cut + blanks(self), grammar=space + cut)
        after = self.lenient(parser=self.eps(), grammar=inside.after)
        extra = (
            self._extra_brackets(closer, self.ref(ONWARD)) if self.is_object(inside.items[-1]) else self.eps()
        )
        call = self.tool(self.sequence(read, gap, *inside.items, after, extra))
        return Call(call + self._closed_by(closer), read, opener, closer, marked)

    def json_call(
        self,
        open: Part | None = None,
        close: Part | None = None,
        *,
        members: Mapping[Part, Part] | None = None,
        optional: Collection[str] = (),
        marked: bool = True,
    ) -> Call:
        """A call that is one JSON object, by default `{"name": p.name(), "arguments": p.json_arguments()}`.

        Other `members` may be `p.id()` or a fixed string, and `p.name()` may be the key of the arguments.
        The grammar may leave out those whose keys are `optional`.
        """
        opener, closer = Marker(self, open), Marker(self, close)
        members = {"name": self.name(), "arguments": self.json_arguments()} if members is None else members
        body = JsonObject(self, members, optional, marked)
        call = self.tool(opener.spaced + body.parser + self._extra_brackets(closer))
        call, head = call + body.further if closer else call, body.head
        if marked:  # Some models put all their calls in one array inside the marker.
            bracket = "[" + self.pad()
            noted = self.note(NoteKind.MENDED_SHAPE) if self.mends else self.eps()
            listed = self.tool(opener.spaced + bracket + noted + body.parser) + body.further
            call |= self.parse_only(
                listed + self.optional(blanks(self) + self.optional("," + self.pad()) + "]")
            )
            head = self.tolerate(bracket) + head
        return Call(
            call + self._closed_by(closer), opener.spaced + head, opener, closer, marked, body.own_keys
        )

    def calls(
        self,
        *spellings: Call,
        between: Part | None = None,
        open: Part | None = None,
        close: Part | None = None,
        parallel: bool = True,
        parse_only: bool = False,
    ) -> Calls:
        """`open`, calls in any of the spellings with `between` them, and `close`.

        `parallel` says whether the model may write several. The grammar lacks calls that are `parse_only`.
        """
        if not spellings or not all(isinstance(call, Call) for call in spellings):
            raise DefinitionError("p.calls takes what p.call and p.json_call give, and at least one of them")
        calls = Calls(
            spellings, Marker(self, between), Marker(self, open), Marker(self, close), parallel, parse_only
        )
        if calls.marked and None in leads(calls.opening):
            raise DefinitionError(
                "a call must be announced by a token or a text of several characters, or have marked=False;"
                f" this one begins with {calls.opening!r}"
            )
        return calls

    def _closed_by(self, closer: Marker) -> Parser:
        return closer.as_closer() + unwritten(self.tag("tool_end", "")) if closer else closer.as_closer()

    def _extra_brackets(self, closer: Marker, *ends: Parser) -> Parser:
        """A square one is the row's own, unless something of the call still follows it."""
        space = blanks(self)
        square = "]" + self.peek(space + self.choice("}", *closer.closers, *ends))
        return self.mendable(
            self.offered() + self.one_or_more(space + ("}" | square)), NoteKind.MENDED_BRACKET
        )

    def _with_slips(self, items: list[Parser], start: Parser | None) -> list[Parser]:
        """A head may have another bracket, lack a word or its last marker, or respell its attribute."""
        texts = [item.node.literal if isinstance(item.node, n.Literal) else "" for item in items]
        place = next(place for place, item in enumerate(items) if has_tag(item, "tool_name"))
        slipped, last = [*items], len(items) - 1
        if texts[last] in ("{", "("):
            slipped[last] |= self.mend(self.offered() + self.chars("[({]", 1, 1))
        elif (
            start
            and last > place
            and not has_node(items[last], n.Key)
            and any(leads(self.sequence(*items[:place])))
        ):
            slipped[last] |= self.mend(self.offered() + self.peek(start))
        if place > 1 and texts[place - 1].rstrip(":").isalpha() and has_token(items[place - 2]):
            slipped[place - 1] |= self.mend(self.eps())
        elif 0 < place < last and (around := as_attribute(self, texts[place - 1], texts[place + 1])):
            other = self.mend(around[0] + self.name("'") + self.offered() + around[1])
            slipped[place - 1 : place + 2] = [self.sequence(*slipped[place - 1 : place + 2]) | other]
        return slipped


def _check_call(head: Marker, body: Marker, close: Marker, start: Parser | None) -> None:
    """`start` is the beginning of the body, if that is arguments which a construct has made."""
    if not has_tag(head.whole, "tool_name"):
        raise DefinitionError(f"the head of a call must hold p.name(), but is {head.whole!r}")
    has_own = has_tag(body.whole, "tool_args", "tool_arg_name") or has_node(body.whole, n.Has)
    is_choice = body and isinstance(body.items[0].node, n.Choice) and has_node(body.items[0], n.Schema)
    if not (start or has_own or is_choice):
        raise DefinitionError(f"the body of a call must begin with its arguments, but is {body.whole!r}")
    if has_tag(close.whole, "tool_id"):
        raise DefinitionError("a call is finished before `close`, so its id belongs in the head or the body")


def _ended_by(part: Parser, after: Parser) -> Parser:
    """A name or an id ends where the next text begins."""
    if isinstance(node := part.node, n.Chars) and node.negated:
        firsts = "".join(text[:1] for text in spellings(after) if text[:1] not in NOT_IN_NAME)
        return part.builder.chars(f"{node.pattern[:-1]}{escape(firsts)}]", node.min_count, node.max_count)
    return part.with_parts([_ended_by(inner, after) for inner in part.parts])
