"""A call that is one JSON object, such as `{"name": "forecast", "arguments": {"city": "Oslo"}}`.

The grammar writes the members in the format's order. The parser reads them in any order, takes `arguments`
and `parameters` alike, and skips unknown members. But in a call without arguments, an unknown member may be
what the model meant by them, so that call breaks. After a marker, the object may also be a Python dict, as
Hermes 2 writes it.
"""

from __future__ import annotations

import json
from collections.abc import Collection, Mapping
from functools import cached_property
from typing import TYPE_CHECKING

from chat_formats.combinators.analysis import has_tag
from chat_formats.combinators.calls import Call, call_closer, is_object
from chat_formats.combinators.lookups import declared_json_key, look_up
from chat_formats.combinators.markers import Marker
from chat_formats.combinators.primitives import all_but, blanks, unwritten
from chat_formats.combinators.repairs import json_calls as repairs
from chat_formats.combinators.repairs import optionally
from chat_formats.combinators.values import values_in
from chat_formats.notes import HARMLESS_MEMBERS, NoteKind
from peg import Parser, limits
from peg.builder import Part
from peg.definition import nodes as n
from peg.dialect import JSON
from peg.errors import DefinitionError

if TYPE_CHECKING:
    from chat_formats.combinators.builder import ChatBuilder

_MOST_MEMBERS_BEFORE_NAME = 3


def json_call(
    p: ChatBuilder,
    opener: Marker,
    closer: Marker,
    members: Mapping[Part, Part],
    optional: Collection[str],
    marked: bool,
) -> Call:
    """The construct behind `ChatBuilder.json_call`, which explains the parameters."""
    _check_members(p, members, optional)
    reader = _ObjectReader(p, members, marked)
    head, body = reader.head, p.lenient(parser=reader.whole, grammar=_written_object(p, members, optional))
    call = p.tool(opener.spaced + body + optionally(p, repairs.extra_brackets(p, closer.closers)))
    if closer:
        call += reader.further_calls
    if marked:  # Some models put all their calls in one array inside the marker.
        bracket = "[" + p.pad()
        note = p.note(NoteKind.MENDED_SHAPE) if p.mends else p.eps()
        array = p.tool(opener.spaced + bracket + note + body) + reader.further_calls
        call |= p.parse_only(array + p.optional(blanks(p) + p.optional("," + p.pad()) + "]"))
        head = p.tolerate(bracket) + head
    call += call_closer(p, closer)
    return Call(call, opener.spaced + head, opener, closer, marked, reader.envelope_key)


def _written_object(p: ChatBuilder, members: Mapping[Part, Part], optional: Collection[str]) -> Parser:
    """The object as the grammar has it."""

    def spelled(part: Part) -> Part:
        if isinstance(part, str):
            return json.dumps(part, ensure_ascii=False)
        if _role(part) == "arguments":
            return p.cut() + part
        escaped_name = p.add(n.Key(p.eps().index, quoted=True))
        return '"' + (escaped_name if _role(part) == "tool_name" else part) + '"'

    written, follows_member = p.literal("{"), False
    for key, value in members.items():
        member = p.sequence(p.space(), spelled(key), ":", p.space(), spelled(value))
        if follows_member:
            member = "," + member
        elif key in optional:
            member += ","
        written += p.optional(member) if key in optional else member
        follows_member |= key not in optional
    return written + p.space() + "}"


class _ObjectReader:
    """The object as the parser reads it: its `head`, through the name, and the `whole` of it."""

    def __init__(self, p: ChatBuilder, members: Mapping[Part, Part], marked: bool) -> None:
        self._p = p
        self._marked = marked
        self._values = values = values_in(p, JSON)
        keyed = {key: value for key, value in members.items() if isinstance(key, str)}
        self._key_of = {_role(value): key for key, value in keyed.items()}
        self._fixed = {key: value for key, value in keyed.items() if isinstance(value, str)}
        self._arguments = p.sequence(*(value for value in members.values() if _role(value) == "arguments"))
        self._name = self._short_string("tool_name")
        id_value = self._short_string("tool_id") | p.tool_id(p.chars("[0-9]", 1, limits.NAME_LENGTH))
        self._ids = [self._key(self._key_of["tool_id"]) + id_value] if "tool_id" in self._key_of else []
        self._unknown = p.tag("ignored", values.strings.any) + blanks(p) + ":" + blanks(p) + values.value
        self.envelope_key = self._key(*HARMLESS_MEMBERS, *self._fixed, *self._key_of.values())
        self._has_name_member = "tool_name" in self._key_of
        self.head, self.whole = (
            self._with_name_member() if self._has_name_member else self._with_name_as_key()
        )

    @cached_property
    def further_calls(self) -> Parser:
        """More objects that a model writes after the first one, inside the same pair of markers."""
        p = self._p
        if not self._has_name_member:
            return p.eps()
        another = blanks(p) + p.optional("," + p.pad()) + p.peek(self._unmistakable_head) + p.tool(self.whole)
        return unwritten(p.zero_or_more(another))

    def _with_name_as_key(self) -> tuple[Parser, Parser]:
        """The head and the whole of an object like `{"forecast": {…}}`."""
        p, gap = self._p, self._p.pad()
        head = "{" + gap + p.negate('""') + self._name + gap + ":" + gap
        head = head if self._marked else head + p.peek("{")
        rest = self._more_members(*self._ids, self._unknown) + self._close(after_whole_arguments=True)
        return head, head + p.cut() + blanks(p) + self._arguments + rest

    def _with_name_member(self) -> tuple[Parser, Parser]:
        """The head and the whole of an object like `{"name": "forecast", "arguments": {…}}`.

        The cuts are where the object is known to be a call. After a marker, that is at the name or at the
        key of the arguments, whichever comes first. Without one it takes both, or the object is content.
        """
        p, space, named = self._p, blanks(self._p), self._name_member
        to_arguments = self._opening + self._arguments_key
        through_late_name = self._up_to_late_name(to_arguments) + named
        if self._marked:
            head = self._opening + named
            early = "{" + p.pad() + self._short_members(p.peek(self._harmless_key)) + named
            # Nothing can be sent before the name, and if none comes, all of the object stays unparsed.
            late = p.peek(to_arguments) + p.cut() + p.atomic(through_late_name) + self._after_arguments
            # An unknown member before the name breaks the call, unless arguments follow.
            has_arguments = p.peek(space + "," + space + self._up_to_arguments)
            late |= p.peek(head) + p.cut() + p.atomic(head + has_arguments)
        else:
            head = early = self._unmistakable_head
            late = through_late_name + p.cut() + self._after_arguments
        return head | to_arguments, (early + p.cut() | late) + self._after_name()

    # The pieces of an object that has a member for the name, from left to right

    @cached_property
    def _opening(self) -> Parser:
        """The brace, and any members that stand before both the name and the arguments."""
        p = self._p
        main_key = self._name_key | self._arguments_key | repairs.misplaced_name(p, self._key, self._name)
        return "{" + p.pad() + self._short_members(p.negate(main_key))

    @cached_property
    def _name_key(self) -> Parser:
        return self._key(self._key_of["tool_name"], "name")

    @cached_property
    def _name_member(self) -> Parser:
        p = self._p
        sound = self._name_key + p.negate('""') + self._name
        return sound | repairs.name_under_other_key(p, self._key, self._name)

    @cached_property
    def _unmistakable_head(self) -> Parser:
        """The object through its name, if the key of the arguments comes next."""
        p = self._p
        return self._opening + self._name_member + p.peek(p.pad() + "," + p.pad() + self._arguments_key)

    @cached_property
    def _harmless_key(self) -> Parser:
        """A key such as `"id":` or `"type":`, whose member can be skipped without losing anything."""
        return self._key(*HARMLESS_MEMBERS, *self._fixed)

    def _after_name(self) -> Parser:
        """The rest of the object: harmless members, then the arguments if it has any, and the brace."""
        p, space = self._p, blanks(self._p)
        # An id or a type that the tool declares is an argument, unless an object of arguments follows.
        others = p.zero_or_more(p.negate(self._arguments_key) + self._unknown + space + "," + space)
        is_no_argument = p.negate(declared_json_key(p)) | p.peek(others + self._arguments_key)
        harmless = self._fixed_member | p.peek(self._harmless_key) + is_no_argument + self._unknown

        in_object = self._arguments_member + self._after_arguments + self._close(after_whole_arguments=True)
        flat = repairs.argument_beside_name(p)
        flat += self._more_members(*self._ids, self._arguments_member, flat, self._unknown) + self._close()
        arguments = in_object | flat
        from_arguments = "," + space + (arguments | self._up_to_arguments + arguments)
        return self._more_members(*self._ids, harmless) + (from_arguments | self._close())

    @cached_property
    def _up_to_arguments(self) -> Parser:
        """Skips any members, provided that the arguments follow them."""
        p, space = self._p, blanks(self._p)
        start = self._arguments_key | repairs.misplaced_arguments(p, self._key)
        comma = space + p.label(f'"," and {json.dumps(self._key_of["arguments"])}', ",") + space
        skipped = p.zero_or_more(p.negate(start) + p.choice(*self._ids, self._unknown) + comma)
        return p.atomic(skipped + p.peek(start))

    @cached_property
    def _arguments_key(self) -> Parser:
        return self._key(self._key_of["arguments"], "arguments", "parameters")

    @cached_property
    def _arguments_member(self) -> Parser:
        p = self._p
        key = self._arguments_key | repairs.other_key_for_arguments(p, self._key)
        return key + p.cut() + blanks(p) + self._arguments

    @cached_property
    def _fixed_member(self) -> Parser:
        """A constant such as `"type": "function"`. It is skipped unnoted, whatever the tool declares."""
        fixed = {"type": "function"} | self._fixed
        return self._p.choice(
            *(self._key(key) + json.dumps(text, ensure_ascii=False) for key, text in fixed.items())
        )

    @cached_property
    def _after_arguments(self) -> Parser:
        p = self._p
        stray = p.negate(self.envelope_key) + repairs.argument_beside_name(p)
        return self._more_members(
            *self._ids, self._arguments_member, self._fixed_member, stray, self._unknown
        )

    def _up_to_late_name(self, to_arguments: Parser) -> Parser:
        """The object up to a name that comes after the arguments."""
        p, space = self._p, blanks(self._p)
        other = p.negate(self._name_member) + p.choice(*self._ids, self._unknown) + space + "," + space
        # The tool is not known yet. The cursor leaves the previous call's, whose keys would guide repairs.
        no_tool = look_up(p, p.eps()) if p.mends else p.eps()
        return to_arguments + no_tool + space + self._arguments + space + "," + space + p.zero_or_more(other)

    def _short_members(self, guard: Parser) -> Parser:
        """A few members with short values, before the name.

        They are an id, a type or constants. After a marker, they may be any that `guard` lets pass.
        """
        p, gap = self._p, self._p.pad()
        if self._marked:
            value = self._short_string() | p.chars("[-+.0-9A-Za-z]", 1, limits.NAME_LENGTH)
            other = guard + self._short_string("ignored") + gap + ":" + gap + value
        else:
            other = self._key("type", *self._fixed) + self._short_string()
        member = p.choice(*self._ids, self._fixed_member, other)
        return p.repeat(member + gap + "," + gap, 0, _MOST_MEMBERS_BEFORE_NAME)

    # What both kinds of object are made of

    def _more_members(self, *members: Parser) -> Parser:
        """Any number of these members, each after a comma."""
        p, space = self._p, blanks(self._p)
        step = p.choice(
            "," + space + p.choice(*members),
            repairs.call_closed_early(p, [*map(self._key, self._key_of.values())]),
            repairs.comma_after_last_member(p),
        )
        return space + p.zero_or_more(step + space)

    def _close(self, after_whole_arguments: bool = False) -> Parser:
        p = self._p
        if not p.mends:
            return p.literal("}")
        return "}" | p.atomic(repairs.missing_brace_of_call(p, after_whole_arguments))

    def _key(self, *keys: str) -> Parser:
        """One of these keys, in its quotes and with its colon."""
        quoted = [json.dumps(key, ensure_ascii=False) for key in keys]
        if self._marked:
            quoted += [f"'{key}'" for key in keys]
        return self._p.choice(*dict.fromkeys(quoted)) + self._p.pad() + ":" + self._p.pad()

    def _short_string(self, tag: str | None = None) -> Parser:
        """A string no longer than a name, with the `tag` on its inside. The bound lets it stand in a head."""
        p, longest = self._p, limits.NAME_LENGTH
        character = all_but(p, '"\\\n', 1, 1) | self._values.strings.escape('"') | "\\" + p.any()
        bodies = {'"': all_but(p, '"\\\n', 0, longest) + p.peek('"') | p.repeat(character, 0, longest)}
        if self._marked:
            bodies["'"] = all_but(p, "'\"\\\n", 1, longest)
        if tag == "tool_name":
            bodies = {mark: look_up(p, body) for mark, body in bodies.items()}
        return p.choice(*(mark + (p.tag(tag, body) if tag else body) + mark for mark, body in bodies.items()))


def _check_members(p: ChatBuilder, members: Mapping[Part, Part], optional: Collection[str]) -> None:
    if not isinstance(members, Mapping) or not all(
        isinstance(part, Part) for part in (*members, *members.values())
    ):
        raise DefinitionError("the members of a JSON call must be a dict of strings and parsers")
    arguments = [value for value in members.values() if _role(value) == "arguments"]
    names = [part for part in (*members, *members.values()) if _role(part) == "tool_name"]
    if [p.sequence(name).node for name in names] != [p.name().node] or len(arguments) != 1:
        raise DefinitionError("the members of a JSON call must hold p.name(), and its arguments once")
    if not is_object(p.sequence(*arguments)):
        raise DefinitionError("the arguments of a JSON call must be p.json_arguments()")
    keys = [key for key in members if not isinstance(key, str)]
    if keys and not (keys == names == [*members][:1] and members[keys[0]] in arguments):
        raise DefinitionError("of the members' keys only the first can be p.name(), before the arguments")
    if any(key not in members or _role(members[key]) in ("tool_name", "arguments") for key in optional):
        raise DefinitionError("the optional members of a JSON call must be its id or fixed strings")


def _role(part: Part) -> str | None:
    """What a key or value is: `"tool_name"`, `"tool_id"`, `"arguments"`, or `None` for fixed text."""
    if isinstance(part, str):
        return None
    return next((tag for tag in ("tool_name", "tool_id") if has_tag(part, tag)), "arguments")
