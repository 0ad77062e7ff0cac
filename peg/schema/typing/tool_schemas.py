"""The schemas of a request's tools, as a parser looks them up.

They stand beside a definition and not in it, so that one compiled parser serves any list of tools. While it
parses, the machine keeps a `SchemaCursor`. A `Key` node moves the cursor by looking up the text that it
matched, and a `Has` node tests a `SchemaLabel` of the place reached. In

    <function=forecast><parameter=days>3</parameter></function>

`forecast` moves the cursor from `ToolSchemas` to a `_Tool`, and `days` from there to a `_Parameter`, whose
labels say that `3` is an integer.

Some steps have no name in the reply. A definition takes those with a `Key` that matches the empty text:

    from           a text looks up                  the empty text goes to
    ToolSchemas    a tool, by its name              the tool whose name is still to come
    _Tool          a parameter, by its key          the only parameter, for a value without a key
    _Parameter     an enum's value, or its own key  the contents of its object or array
    _Contents      a member, by its key             the next item
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Mapping
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

import orjson

from peg import limits
from peg.definition.nodes import SchemaCursor
from peg.definition.serialization import check_schemas, expect, read_schema
from peg.errors import DocumentError
from peg.schema.typing.labels import SchemaLabel

if TYPE_CHECKING:  # The typer is imported when it is first needed, which for a JSON format may be never.
    from peg.schema.typing.kinds import Kinds
    from peg.schema.typing.value_types import SimpleArguments, ValueType

_OFFERED = frozenset({SchemaLabel.OFFERED.value, SchemaLabel.MENDABLE.value})
_SAME_KEY = SchemaCursor({SchemaLabel.SAME_KEY.value})
_LISTED = SchemaCursor({SchemaLabel.LISTED.value})
_SATISFIED_BY_NO_ARGUMENTS = frozenset(
    {"type", "properties", "required", "additionalProperties", "$defs", "$schema"}
    | {"title", "description", "default"}
)
"""A schema with only these keywords allows `{}`, unless `required` lists a key."""


class Language(NamedTuple):
    """A whole grammar in GBNF, which a request may give for the answer in place of a schema."""

    text: str
    warnings: tuple[str, ...]


class ToolSchemas(SchemaCursor):
    """The schema of each tool's arguments by the tool's name, and the schema or language of the `answer`.

    A parser knows all the `tools`, but a grammar has only those that are `allowed`. With `loose`, which is
    for mending, a misspelt name also finds its tool, and a parameter tells whether its key is `NEW`.
    """

    labels = frozenset[str]()

    def __init__(
        self, tools: Mapping[str, Any], allowed: Iterable[str], answer: Any = None, loose: bool = False
    ) -> None:
        self.tools, self.allowed, self.answer, self.loose = tools, list(allowed), answer, loose
        self._found: dict[str, _Tool] = {}

    def __reduce__(self) -> tuple[object, ...]:
        return ToolSchemas, (dict(self.tools), self.allowed, self.answer, self.loose)

    def look_up(self, text: str, previous: SchemaCursor | None = None) -> _Tool:
        if tool := self._found.get(text):
            return tool
        name = self.name_of(text) if self.loose else text
        if name not in self.tools:
            return _UNKNOWN_TOOL if text else _TOOL_NOT_YET_NAMED
        labels = _OFFERED if name in self.allowed else frozenset()
        return self._found.setdefault(name, _Tool(self.tools, name, labels, self.loose))

    def declared_names(self) -> frozenset[str]:
        return self._declared_names

    @cached_property
    def _declared_names(self) -> frozenset[str]:
        return frozenset[str]().union(*(self.look_up(name).declared_names() for name in self.tools))

    def labels_in_grammar(self, name: str) -> frozenset[str]:
        """A tool's labels with `MAY_BE_EMPTY`. A parser lacks that one, to spare reading the schema."""
        tool = self.look_up(name)
        may_be_empty = not tool.schema.get("required") and tool.schema.keys() <= _SATISFIED_BY_NO_ARGUMENTS
        return tool.labels | {SchemaLabel.MAY_BE_EMPTY} if may_be_empty else tool.labels

    def name_of(self, text: str) -> str:
        """The name of the one tool that a text can mean, or else the text.

        Letter case, quotes, a prefix and a count are forgiven, so `"functions.Search:0"` can mean `search`.
        """
        if text in self.tools:
            return text
        bare = text.strip(" '\"`")
        names = [bare, *(bare[found.end() :] for found in re.finditer("[.:/]", bare))]
        for name in (*names, *(re.sub(r":\d+$", "", name) for name in names)):
            if name in self.tools:
                return name
            if (folded := name.casefold()) in self._folded_names:
                alike = [other for other in self.tools if other.casefold() == folded]
                return alike[0] if len(alike) == 1 else text
        return text

    def may_be_named_in(self, text: str) -> bool:
        """Whether `name_of` might find a tool for some part of this text."""
        return any(map(text.casefold().__contains__, self._folded_names))

    def type_of(self, name: str) -> ValueType:
        """The type of a tool's arguments. An unknown tool takes any."""
        return self.look_up(name).type

    def fits(self, name: str, arguments: str) -> bool:
        """Whether this is a call of a known tool that needs no repair."""
        return name in self.tools and self.look_up(name).fits(arguments)

    def only_key(self, name: str) -> str:
        """The key of a tool that declares exactly one parameter. For any other tool it is empty."""
        return self.look_up(name).only_key

    @cached_property
    def _folded_names(self) -> frozenset[str]:
        return frozenset(map(str.casefold, self.tools))

    def to_document(self) -> dict[str, Any]:
        """What a saved parser has under the key `table`."""
        is_language = isinstance(self.answer, Language)
        answer = {"language": self.answer._asdict()} if is_language else {"other": self.answer}
        return {"rows": dict(self.tools), "written": self.allowed, **answer, "loose": self.loose}

    @classmethod
    def from_document(cls, document: object) -> ToolSchemas:
        given = expect(document, dict, "table")
        tools = expect(given.get("rows"), dict, "table.rows")
        check_schemas(tools, "table.rows")
        read_schema(answer := given.get("other"), "table.other")
        if "language" in given:
            language = expect(given["language"], dict, "table.language")
            warnings = expect(language.get("warnings"), list, "table.language.warnings")
            answer = Language(
                expect(language.get("text"), str, "table.language.text"),
                tuple(expect(text, str, "each of table.language.warnings") for text in warnings),
            )
        allowed = expect(given.get("written"), list, "table.written")
        for name in allowed:
            if expect(name, str, "each of table.written") not in tools:
                raise DocumentError(f"table.written has {name!r}, which is not in table.rows")
        return cls(tools, allowed, answer, expect(given.get("loose", False), bool, "table.loose"))


def typing_steps(schema: object, tools: int) -> int:
    """The steps for typing one schema, when a request has so many tools.

    The parser and the grammar must use the same figure, or they would type a large schema differently.
    """
    share = limits.REQUEST_TYPING_STEPS // max(tools, 1)
    return min(share + len(repr(schema)), limits.TYPING_STEPS)


@lru_cache(maxsize=256)
def _type_of(text: bytes | str, tools: int) -> ValueType:
    """Requests with equally many tools share the type of any schema that they have in common."""
    from peg.schema.typing.value_types import ValueType

    schema = json.loads(text)
    return ValueType.of(schema, typing_steps(schema, tools))


class _Tool(SchemaCursor):
    """The cursor at one tool. Its schema is not read until one of its keys is looked up."""

    def __init__(self, tools: Mapping[str, Any], name: str, labels: frozenset[str], is_loose: bool) -> None:
        self._tools, self._name, self.labels, self._is_loose = tools, name, labels, is_loose
        self._known_arguments: SimpleArguments | ValueType | None = None
        self._parameters: dict[str | None, _Parameter] = {}  # All undeclared keys share the one at `None`.

    @property
    def schema(self) -> dict[str, Any]:
        return self._tools[self._name]  # type: ignore[no-any-return]

    @cached_property
    def type(self) -> ValueType:
        try:
            return _type_of(orjson.dumps(self.schema), len(self._tools))
        except orjson.JSONEncodeError:  # It refuses integers past 64 bits, and deep nesting.
            return _type_of(json.dumps(self.schema), len(self._tools))

    def _arguments(self) -> SimpleArguments | ValueType:
        """The tool's `type`, or its fast path where that applies."""
        if not self._known_arguments:
            import peg.schema.typing.value_types as value_types

            self._known_arguments = value_types.SimpleArguments.of(self.schema) or self.type
        return self._known_arguments

    def fits(self, text: str) -> bool:
        """Whether JSON text fits the `type`, which is worked out only if the fast path cannot tell."""
        try:
            value = orjson.loads(text)
        except ValueError:
            return False
        is_plain = "type" not in vars(self) and self._arguments().fits(value)
        return is_plain or self.type.fits(value)

    def declared_names(self) -> frozenset[str]:
        return self._declared_names

    @cached_property
    def _declared_names(self) -> frozenset[str]:
        names, pending = {self._name}, list[object]([self.schema])
        while pending:
            if isinstance(part := pending.pop(), dict):
                names.update(part)
                pending += part.values()
            elif isinstance(part, list):
                pending += part
        return frozenset(names)

    @property
    def only_key(self) -> str:
        declared = self._arguments().declared
        return next(iter(declared)) if len(declared) == 1 else ""

    def look_up(self, text: str, previous: SchemaCursor | None = None) -> SchemaCursor:
        parameter = self._parameters.get(text) or self._parameter(text or self.only_key)
        if self._is_loose and isinstance(previous, _Parameter):
            return parameter.after(previous.keys_so_far)
        return parameter

    def _parameter(self, text: str) -> _Parameter:
        arguments = self._arguments()
        key = text if text in arguments.declared else None
        return self._parameters.get(key) or self._parameters.setdefault(
            key, _Parameter(self, key, arguments.kinds_of_member(key), bool(arguments.branches))
        )


_UNKNOWN_TOOL = _Tool({"": {}}, "", frozenset(), False)
_TOOL_NOT_YET_NAMED = _Tool({"": {}}, "", frozenset({SchemaLabel.MENDABLE.value}), False)


class _Parameter(SchemaCursor):
    """The cursor at a parameter, or at a member or item inside one.

    `key` is an index for an item, and `None` for an undeclared key. With `in_union`, the value lies in a
    union of objects or arrays. `earlier` holds the keys that came before this one in the call.
    """

    def __init__(
        self,
        owner: _Tool | _Contents,
        key: str | int | None,
        kinds: Kinds,
        in_union: bool,
        earlier: frozenset[object] = frozenset(),
    ) -> None:
        self._owner, self.key, self._kinds, self._in_union = owner, key, kinds, in_union
        self._earlier, self.keys_so_far = earlier, earlier | {key}
        self._latest: _Parameter | None = None
        self.labels = _labels(kinds, owner.labels, in_union, isinstance(key, str), key in earlier)

    def after(self, earlier: frozenset[object]) -> _Parameter:
        """This parameter, where it follows those keys. The latest is kept, as most calls repeat one order."""
        latest = self._latest
        if not latest or latest._earlier is not earlier:
            latest = self._latest = _Parameter(self._owner, self.key, self._kinds, self._in_union, earlier)
        return latest

    def look_up(self, text: str, previous: SchemaCursor | None = None) -> SchemaCursor:
        if not text:
            return _Contents(self._owner.type.at(self.key), self._owner.labels, self._in_union)
        if text in self._kinds.constants:
            return _LISTED
        return _SAME_KEY if text == self.key or not isinstance(self.key, str) else self


class _Contents(SchemaCursor):
    """The cursor inside an object or an array, for formats that write its members and items as tags."""

    def __init__(self, type: ValueType, labels_of_tool: frozenset[str], in_union: bool) -> None:
        self.type, self.labels = type, labels_of_tool
        self._in_union = in_union or bool(type.branches)

    def look_up(self, text: str, previous: SchemaCursor | None = None) -> SchemaCursor:
        key: str | int | None
        if text:
            key = text if text in self.type.declared else None
        else:
            key = (
                previous.key + 1 if isinstance(previous, _Parameter) and isinstance(previous.key, int) else 0
            )
        kinds = self.type.item(key).kinds if isinstance(key, int) else self.type.kinds_of_member(key)
        return _Parameter(self, key, kinds, self._in_union)


@lru_cache(maxsize=256)
def _labels(
    kinds: Kinds, labels_of_tool: frozenset[str], in_union: bool, is_declared: bool, is_repeated: bool
) -> frozenset[str]:
    """The labels of a parameter. `SchemaLabel` says what each means."""
    from peg.schema.typing.kinds import EVERYTHING

    types = kinds.types | kinds.types_of_constants
    may_be_string, is_typed = "string" in types, bool(types - {"string"})
    is_offered = SchemaLabel.OFFERED in labels_of_tool
    is_enum = may_be_string and "number" in types - kinds.types
    holds = {
        SchemaLabel.STRING: may_be_string,
        SchemaLabel.INTEGER: "integer" in types,
        SchemaLabel.NUMBER: "number" in types and not is_enum,
        SchemaLabel.ENUM: is_enum,
        SchemaLabel.BOOLEAN: "boolean" in kinds.types,
        SchemaLabel.TRUE: kinds.allows("true"),
        SchemaLabel.FALSE: kinds.allows("false"),
        SchemaLabel.NULL: "null" in types,
        SchemaLabel.ARRAY: "array" in types,
        SchemaLabel.TUPLE: "array" in types and not may_be_string,
        SchemaLabel.OBJECT: "object" in types,
        SchemaLabel.TYPED: is_typed,
        SchemaLabel.ANYTHING: kinds == EVERYTHING,
        SchemaLabel.IN_UNION: in_union and is_typed and may_be_string,
        SchemaLabel.OFFERED: is_offered,
        SchemaLabel.MENDABLE: is_offered and not may_be_string,
        SchemaLabel.DECLARED: is_declared,
        SchemaLabel.NEW: is_declared and not is_repeated,
    }
    return frozenset(label.value for label in holds if holds[label])
