"""A call that is one JSON object."""

from __future__ import annotations

import json
from collections.abc import Collection, Mapping

from chat_formats.combinators.arguments import ArgumentBuilder
from chat_formats.combinators.markers import all_but, blanks, has_tag
from chat_formats.combinators.slips import quote
from chat_formats.combinators.tags import FINISHED
from chat_formats.notes import HARMLESS_MEMBERS, NoteKind
from peg import Parser, limits
from peg.builder import Part
from peg.definition import nodes as n
from peg.dialect import JSON
from peg.errors import DefinitionError

_MEMBERS_BEFORE_NAME = 3
_OTHER_NAME_KEYS = ("tool", "tool_name", "function", "function_name", "action", "recipient_name")
_OTHER_ARGUMENTS_KEYS = (
    "args",
    "params",
    "input",
    "inputs",
    "kwargs",
    "tool_input",
    "action_input",
    "argument",
)


class JsonObject:
    """Written with its members in order. They are read in any, and unknown ones are passed over.

    In a call without arguments an unknown member may be what the model meant by them, so that call breaks.
    `arguments` and `parameters` are alike. After a marker it may be a Python dict, as Hermes 2 writes it.
    """

    def __init__(
        self, p: ArgumentBuilder, members: Mapping[Part, Part], optional: Collection[str], marked: bool
    ) -> None:
        self._p = p
        self._marked = marked
        self._members = members
        self._values = p.values(JSON)
        if not isinstance(members, Mapping) or not all(
            isinstance(x, Part) for x in (*members, *members.values())
        ):
            raise DefinitionError("the members of a JSON call must be a dict of strings and parsers")
        self._keys = {_role(value): key for key, value in members.items() if isinstance(key, str)}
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
        self._arguments = p.sequence(*arguments)
        self._name = self._short_string("tool_name")
        id_value = self._short_string("tool_id") | p.tool_id(p.chars("[0-9]", 1, limits.NAME_LENGTH))
        self._ids = [self._key(self._keys["tool_id"]) + id_value] if "tool_id" in self._keys else []
        self._unknown = (
            p.tag("ignored", self._values.string) + blanks(p) + ":" + blanks(p) + self._values.value
        )
        self._fixed = [key for key, value in members.items() if isinstance(key, str) and _role(value) is None]
        self.further = p.eps()
        """More calls in the same wrapper, as a model may write them."""
        self.head, read = self._with_name_member() if "tool_name" in self._keys else self._with_name_as_key()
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
        rest = self._more_members([*self._ids, self._unknown]) + self._close()
        return head, head + p.cut() + space + self._arguments + rest

    def _with_name_member(self) -> tuple[Parser, Parser]:
        p, gap, space = self._p, self._p.pad(), blanks(self._p)
        name_key = self._key(self._keys["tool_name"], "name")
        arguments_key = self._key(self._keys["arguments"], "arguments", "parameters")
        named = name_key + p.negate('""') + self._name
        other_name = self._key(*_OTHER_NAME_KEYS) + self._name + p.offered()
        named |= p.mend(other_name, NoteKind.MENDED_SHAPE)
        ids = self._ids
        main_keys = name_key | arguments_key | p.mend(other_name)
        harmless_key = self._key(*HARMLESS_MEMBERS, *self._fixed)
        brace = "{" + gap + self._short_members(ids, p.negate(main_keys))
        other_key = p.offered() + p.negate(p.flat_member()) + self._key(*_OTHER_ARGUMENTS_KEYS)
        given = (arguments_key | p.mend(other_key, NoteKind.MENDED_SHAPE)) + p.cut() + space + self._arguments
        given |= p.mend(p.flat_member(), NoteKind.MENDED_SHAPE)
        begins_given = arguments_key | p.mend(other_key | p.declared_key())
        comma = space + p.label(f'"," and {json.dumps(self._keys["arguments"])}', ",") + space
        skipped = p.zero_or_more(p.negate(begins_given) + p.choice(*ids, self._unknown) + comma)
        skipped = p.atomic(skipped + p.peek(begins_given))
        harmless = p.peek(harmless_key) + p.negate(p.declared_key()) + self._unknown
        after_arguments = self._more_members([*ids, given, self._unknown])
        from_arguments = "," + space + (given | skipped + given) + after_arguments
        rest = self._more_members([*ids, harmless]) + p.optional(from_arguments) + self._close()

        unmistakable = brace + named + p.peek(gap + "," + gap + arguments_key)
        head = through_name = unmistakable
        # Nothing can be sent before the name, and if none comes, all of the object stays unparsed.
        nameless = brace + arguments_key + space + self._arguments + space + "," + space
        nameless += p.zero_or_more(p.negate(named) + p.choice(*ids, self._unknown) + space + "," + space)
        late = nameless + named + p.cut() + after_arguments  # Without a marker or a name, it is content.
        if self._marked:
            head = brace + named
            through_name = "{" + gap + self._short_members(ids, p.peek(harmless_key)) + named
            after_unknown = head + p.peek(space + "," + space + skipped)
            late = p.peek(brace + arguments_key) + p.cut() + p.atomic(nameless + named) + after_arguments
            late |= p.peek(head) + p.cut() + p.atomic(after_unknown)
        call = (through_name + p.cut() | late) + rest
        further = p.zero_or_more(space + p.optional("," + gap) + p.peek(unmistakable) + p.tool(call))
        self.further = p.lenient(parser=further, grammar=p.eps())
        return head | brace + arguments_key, call

    def _more_members(self, members: list[Parser]) -> Parser:
        p, space = self._p, blanks(self._p)
        member = "," + space + p.choice(*members)
        keys = p.choice(*(self._key(key) for key in self._keys.values()), p.flat_member())
        early = "}" + p.peek(p.pad() + "," + p.pad() + keys) | "]" + p.peek(p.pad() + "}")
        member |= p.mend(p.offered() + early, NoteKind.MENDED_BRACKET)
        member |= p.mend(p.offered() + "," + space + p.peek("}"), NoteKind.MENDED_JSON)
        return space + p.zero_or_more(member + space)

    def _close(self) -> Parser:
        p = self._p
        finished = p.peek(p.ref(FINISHED))
        unclosed = p.offered() + (finished | "]" + p.pad() + finished)
        return "}" | p.atomic(p.mend(unclosed, NoteKind.MENDED_BRACKET)) if p.mends else p.literal("}")

    def _short_members(self, ids: list[Parser], guard: Parser) -> Parser:
        """Those that may come before the name. After a marker, these are all that pass the `guard`."""
        p, gap = self._p, self._p.pad()
        known = self._key("type", *self._fixed) + self._short_string()
        if self._marked:
            known = guard + self._short_string("ignored") + gap + ":" + gap
            known += self._short_string() | p.chars("[-+.0-9A-Za-z]", 1, limits.NAME_LENGTH)
        return p.repeat(p.choice(*ids, known) + gap + "," + gap, 0, _MEMBERS_BEFORE_NAME)

    def _key(self, *keys: str) -> Parser:
        quoted = [json.dumps(key, ensure_ascii=False) for key in keys] + [
            f"'{key}'" for key in keys
        ] * self._marked
        return self._p.choice(*dict.fromkeys(quoted)) + self._p.pad() + ":" + self._p.pad()

    def _short_string(self, tag: str | None = None) -> Parser:
        p, longest = self._p, limits.NAME_LENGTH
        character = all_but(p, '"\\\n', 1, 1) | self._values.escape('"') | "\\" + p.any()
        bodies = {'"': all_but(p, '"\\\n', 0, longest) + p.peek('"') | p.repeat(character, 0, longest)}
        if self._marked:
            bodies["'"] = all_but(p, "'\"\\\n", 1, longest)
        bodies = {
            q: p.tag(tag, p.add(n.Key(body.index)) if tag == "tool_name" else body) if tag else body
            for q, body in bodies.items()
        }
        return p.choice(*(q + body + q for q, body in bodies.items()))


def bare_call(p: ArgumentBuilder) -> Parser:
    """An object with an offered tool's name, arguments, and no other member but an id or a type."""
    space, values = blanks(p), p.values(JSON)

    def member(keys: tuple[str, ...], value: Parser) -> Parser:
        key = quote(p) + p.choice(*sorted(keys, key=len, reverse=True)) + quote(p)
        return space + key + space + ":" + space + value + space + ("," + space | p.peek("}"))

    text = p.tool_name(p.add(n.Key(all_but(p, "\"'\\\n", 1, limits.NAME_LENGTH).index)))
    name = member(("name", *_OTHER_NAME_KEYS), quote(p) + text + quote(p) + p.offered())
    is_schema = "{" + member(("type",), p.literal('"object"'))
    given = p.negate(is_schema) + p.tool_args(values.outer(values.object) | values.encoded_object)
    arguments = member(("arguments", "parameters", *_OTHER_ARGUMENTS_KEYS), given)
    extras = p.repeat(member(("id", "type"), values.string | values.number), 0, 2)
    call = "{" + extras + (name + extras + arguments | arguments + extras + name) + extras + "}"
    return p.tool(call | "{" + extras + member(("function",), call) + extras + "}")


def _role(part: Part) -> str | None:
    if isinstance(part, str):
        return None
    return next((tag for tag in ("tool_name", "tool_id") if has_tag(part, tag)), "arguments")
