"""A call that is one JSON object."""

from __future__ import annotations

import json
from collections.abc import Collection, Mapping
from functools import cached_property

from chat_formats.combinators.analysis import has_tag
from chat_formats.combinators.arguments import ArgumentBuilder
from chat_formats.combinators.markers import all_but, blanks, unwritten
from chat_formats.combinators.slips import quote
from chat_formats.combinators.tags import CLOSED, FINISHED, MARKUP
from chat_formats.notes import HARMLESS_MEMBERS, NoteKind
from peg import Parser, limits
from peg.builder import Part
from peg.definition import nodes as n
from peg.dialect import JSON
from peg.errors import DefinitionError

_MEMBERS_BEFORE_NAME = 3
_OTHER_NAME_KEYS = ("tool", "tool_name", "function", "function_name", "action", "recipient_name")
NAME_KEYS = ("name", *_OTHER_NAME_KEYS)
OTHER_ARGUMENTS_KEYS = (
    "args", "params", "input", "inputs", "kwargs", "tool_input", "action_input", "argument",
)  # fmt: skip


class JsonObject:
    """Written with its members in order. They are read in any, and unknown ones are passed over.

    In a call without arguments an unknown member may be what the model meant by them, so that call breaks.
    `arguments` and `parameters` are alike. After a marker it may be a Python dict, as Hermes 2 writes it.
    """

    def __init__(
        self, p: ArgumentBuilder, members: Mapping[Part, Part], optional: Collection[str], marked: bool
    ) -> None:
        _check_members(p, members, optional)
        self._p = p
        self._marked = marked
        self._members = members
        self._values = values = p.values(JSON)
        self._keys = {_role(value): key for key, value in members.items() if isinstance(key, str)}
        self._fixed = [key for key, value in members.items() if isinstance(key, str) and _role(value) is None]
        self._arguments = p.sequence(*(value for value in members.values() if _role(value) == "arguments"))
        self._name = self._short_string("tool_name")
        id_value = self._short_string("tool_id") | p.tool_id(p.chars("[0-9]", 1, limits.NAME_LENGTH))
        self._ids = [self._key(self._keys["tool_id"]) + id_value] if "tool_id" in self._keys else []
        self._unknown = p.tag("ignored", values.string) + blanks(p) + ":" + blanks(p) + values.value
        self.own_keys = (self._key(*HARMLESS_MEMBERS, *self._fixed, *self._keys.values()),)
        self.further = p.eps()
        """More calls in the same wrapper, as a model may write them."""
        if "tool_name" in self._keys:
            self.head, read = self._with_name_member()
            self.further = self._further_calls(read)
        else:
            self.head, read = self._with_name_as_key()
        self.parser = p.lenient(parser=read, grammar=self._written(optional))

    def _written(self, optional: Collection[str]) -> Parser:
        p, space = self._p, self._p.space()

        def spelled(part: Part) -> Part:
            if isinstance(part, str):
                return json.dumps(part, ensure_ascii=False)
            if _role(part) == "arguments":
                return p.cut() + part
            name = p.add(n.Key(p.eps().index, quoted=True))
            return '"' + (name if _role(part) == "tool_name" else part) + '"'

        written, has_begun = p.literal("{"), False
        for key, value in self._members.items():
            member = p.sequence(space, spelled(key), ":", space, spelled(value))
            member = "," + member if has_begun else member + "," if key in optional else member
            written += p.optional(member) if key in optional else member
            has_begun |= key not in optional
        return written + space + "}"

    def _with_name_as_key(self) -> tuple[Parser, Parser]:
        p, gap, space = self._p, self._p.pad(), blanks(self._p)
        head = "{" + gap + p.negate('""') + self._name + gap + ":" + gap
        head = head if self._marked else head + p.peek("{")
        rest = self._more_members([*self._ids, self._unknown]) + self._close(after_whole_arguments=True)
        return head, head + p.cut() + space + self._arguments + rest

    def _with_name_member(self) -> tuple[Parser, Parser]:
        """The head and the whole object. It is a call from its name on, or after a marker from either key."""
        p, space, named = self._p, blanks(self._p), self._named
        to_arguments = self._opening + self._arguments_key
        late_name = self._up_to_late_name(to_arguments) + named
        if self._marked:
            head = self._opening + named
            early = "{" + p.pad() + self._short_members(p.peek(self._harmless_key)) + named
            # Nothing can be sent before the name, and if none comes, all of the object stays unparsed.
            late = p.peek(to_arguments) + p.cut() + p.atomic(late_name) + self._after_arguments
            # An unknown member before the name breaks the call, unless arguments follow.
            has_arguments = p.peek(space + "," + space + self._up_to_arguments)
            late |= p.peek(head) + p.cut() + p.atomic(head + has_arguments)
        else:  # Without a marker or a name, it is content.
            head = early = self._unmistakable
            late = late_name + p.cut() + self._after_arguments
        return head | to_arguments, (early + p.cut() | late) + self._after_name()

    def _further_calls(self, call: Parser) -> Parser:
        p = self._p
        another = blanks(p) + p.optional("," + p.pad()) + p.peek(self._unmistakable) + p.tool(call)
        return unwritten(p.zero_or_more(another))

    # The pieces of an object with a member for the name, from left to right

    @cached_property
    def _opening(self) -> Parser:
        """The brace, and the members before both the name and the arguments."""
        p = self._p
        main_keys = self._name_key | self._arguments_key | p.mend(self._misnamed)
        return "{" + p.pad() + self._short_members(p.negate(main_keys))

    @cached_property
    def _name_key(self) -> Parser:
        return self._key(self._keys["tool_name"], "name")

    @cached_property
    def _misnamed(self) -> Parser:
        return self._key(*_OTHER_NAME_KEYS) + self._name + self._p.offered()

    @cached_property
    def _named(self) -> Parser:
        p = self._p
        return self._name_key + p.negate('""') + self._name | p.mend(self._misnamed, NoteKind.MENDED_SHAPE)

    @cached_property
    def _unmistakable(self) -> Parser:
        """Through the name, where the arguments come next."""
        p = self._p
        return self._opening + self._named + p.peek(p.pad() + "," + p.pad() + self._arguments_key)

    @cached_property
    def _harmless_key(self) -> Parser:
        return self._key(*HARMLESS_MEMBERS, *self._fixed)

    def _after_name(self) -> Parser:
        p, space = self._p, blanks(self._p)
        # An id or a type that the tool declares is the argument, unless an object of arguments follows.
        others = p.zero_or_more(p.negate(self._arguments_key) + self._unknown + space + "," + space)
        is_own = p.negate(p.declared_key()) | p.peek(others + self._arguments_key)
        harmless = self._fixed_member | p.peek(self._harmless_key) + is_own + self._unknown
        given = self._arguments_member + self._after_arguments + self._close(after_whole_arguments=True)
        flat = self._flat + self._more_members(
            [*self._ids, self._arguments_member, self._flat, self._unknown]
        )
        given |= flat + self._close()
        from_arguments = "," + space + (given | self._up_to_arguments + given)
        return self._more_members([*self._ids, harmless]) + (from_arguments | self._close())

    @cached_property
    def _up_to_arguments(self) -> Parser:
        """Any members, provided that the arguments follow them."""
        p, space = self._p, blanks(self._p)
        begins = self._arguments_key | p.mend(self._other_arguments_key | p.declared_key())
        comma = space + p.label(f'"," and {json.dumps(self._keys["arguments"])}', ",") + space
        skipped = p.zero_or_more(p.negate(begins) + p.choice(*self._ids, self._unknown) + comma)
        return p.atomic(skipped + p.peek(begins))

    @cached_property
    def _arguments_key(self) -> Parser:
        return self._key(self._keys["arguments"], "arguments", "parameters")

    @cached_property
    def _other_arguments_key(self) -> Parser:
        p = self._p
        return p.offered() + p.negate(p.flat_member()) + self._key(*OTHER_ARGUMENTS_KEYS)

    @cached_property
    def _arguments_member(self) -> Parser:
        """To mend, it may have another key."""
        p = self._p
        key = self._arguments_key | p.mend(self._other_arguments_key, NoteKind.MENDED_SHAPE)
        return key + p.cut() + blanks(p) + self._arguments

    @cached_property
    def _flat(self) -> Parser:
        """To mend, one argument that stands beside the name."""
        p = self._p
        return p.mend(p.peek(p.declared_key()) + p.cut() + p.flat_member(), NoteKind.MENDED_SHAPE)

    @cached_property
    def _fixed_member(self) -> Parser:
        """It says nothing, so it is passed over without a note, whatever the tool declares."""
        p, fixed = self._p, {"type": "function"} | {key: self._members[key] for key in self._fixed}
        return p.choice(
            *(self._key(key) + json.dumps(text, ensure_ascii=False) for key, text in fixed.items())
        )

    @cached_property
    def _after_arguments(self) -> Parser:
        stray = self._p.negate(*self.own_keys) + self._flat
        return self._more_members(
            [*self._ids, self._arguments_member, self._fixed_member, stray, self._unknown]
        )

    def _up_to_late_name(self, to_arguments: Parser) -> Parser:
        p, space = self._p, blanks(self._p)
        other = p.negate(self._named) + p.choice(*self._ids, self._unknown) + space + "," + space
        no_tool = p._key(p.eps()) if p.mends else p.eps()  # Or the keys of the call before would count.
        return to_arguments + no_tool + space + self._arguments + space + "," + space + p.zero_or_more(other)

    # What both kinds of object are made of

    def _more_members(self, members: list[Parser]) -> Parser:
        p, space = self._p, blanks(self._p)
        member = "," + space + p.choice(*members)
        keys = p.choice(*(self._key(key) for key in self._keys.values()), p.flat_member())
        early = "}" + p.peek(p.pad() + "," + p.pad() + keys) | "]" + p.peek(p.pad() + "}")
        member |= p.mend(p.offered() + early, NoteKind.MENDED_BRACKET)
        member |= p.mend(p.offered() + "," + space + p.peek("}"), NoteKind.MENDED_JSON)
        return space + p.zero_or_more(member + space)

    def _close(self, after_whole_arguments: bool = False) -> Parser:
        p = self._p
        finished = p.peek(p.ref(FINISHED))
        evidence = finished | "]" + p.pad() + finished
        unclosed = p.offered() + (evidence | end_of_object(p) if after_whole_arguments else evidence)
        return "}" | p.atomic(p.mend(unclosed, NoteKind.MENDED_BRACKET)) if p.mends else p.literal("}")

    def _short_members(self, guard: Parser) -> Parser:
        """Those that may come before the name. After a marker, these are all that pass the `guard`."""
        p, gap = self._p, self._p.pad()
        known = self._key("type", *self._fixed) + self._short_string()
        if self._marked:
            known = guard + self._short_string("ignored") + gap + ":" + gap
            known += self._short_string() | p.chars("[-+.0-9A-Za-z]", 1, limits.NAME_LENGTH)
        return p.repeat(
            p.choice(*self._ids, self._fixed_member, known) + gap + "," + gap, 0, _MEMBERS_BEFORE_NAME
        )

    def _key(self, *keys: str) -> Parser:
        quoted = [json.dumps(key, ensure_ascii=False) for key in keys]
        if self._marked:
            quoted += [f"'{key}'" for key in keys]
        return self._p.choice(*dict.fromkeys(quoted)) + self._p.pad() + ":" + self._p.pad()

    def _short_string(self, tag: str | None = None) -> Parser:
        p, longest = self._p, limits.NAME_LENGTH
        character = all_but(p, '"\\\n', 1, 1) | self._values.escape('"') | "\\" + p.any()
        bodies = {'"': all_but(p, '"\\\n', 0, longest) + p.peek('"') | p.repeat(character, 0, longest)}
        if self._marked:
            bodies["'"] = all_but(p, "'\"\\\n", 1, longest)
        if tag == "tool_name":
            bodies = {mark: p.add(n.Key(body.index)) for mark, body in bodies.items()}
        return p.choice(*(mark + (p.tag(tag, body) if tag else body) + mark for mark, body in bodies.items()))


def end_of_object(p: ArgumentBuilder) -> Parser:
    """After whole arguments, what shows that only the brace of the call is missing."""
    name = p._key_in_quotes + p.offered()
    value = quote(p) + p.pad() + ":" + p.pad() + quote(p)
    first = p.choice(
        p.one_of(NAME_KEYS) + value + name, "type" + value + "function", "arguments", "parameters"
    )
    another = p.chars("[,;]", 0, 1) + p.pad() + "{" + p.pad() + quote(p) + first
    is_over = p.choice(p.ref(CLOSED), p.ref(MARKUP), p.negate(p.add(n.CutOff())) + p.end())
    return p.peek(another | p.optional("]" + p.pad()) + is_over)


def _check_members(p: ArgumentBuilder, members: Mapping[Part, Part], optional: Collection[str]) -> None:
    if not isinstance(members, Mapping) or not all(
        isinstance(part, Part) for part in (*members, *members.values())
    ):
        raise DefinitionError("the members of a JSON call must be a dict of strings and parsers")
    arguments = [value for value in members.values() if _role(value) == "arguments"]
    names = [part for part in (*members, *members.values()) if _role(part) == "tool_name"]
    if [p.sequence(name).node for name in names] != [p.name().node] or len(arguments) != 1:
        raise DefinitionError("the members of a JSON call must hold p.name(), and its arguments once")
    if not p.is_object(p.sequence(*arguments)):
        raise DefinitionError("the arguments of a JSON call must be p.json_arguments()")
    keys = [key for key in members if not isinstance(key, str)]
    if keys and not (keys == names == [*members][:1] and members[keys[0]] in arguments):
        raise DefinitionError("of the members' keys only the first can be p.name(), before the arguments")
    if any(key not in members or _role(members[key]) in ("tool_name", "arguments") for key in optional):
        raise DefinitionError("the optional members of a JSON call must be its id or fixed strings")


def _role(part: Part) -> str | None:
    if isinstance(part, str):
        return None
    return next((tag for tag in ("tool_name", "tool_id") if has_tag(part, tag)), "arguments")
