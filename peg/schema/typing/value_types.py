"""What a value and those inside it may be, by kinds, enums and keys alone. It errs toward allowing more."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache, cached_property, lru_cache, partial, reduce
from operator import and_
from typing import Any, NamedTuple

import orjson

from peg import limits
from peg.errors import Error
from peg.schema.document import Document, Node
from peg.schema.typing.kinds import COMBINING, EVERYTHING, Kinds, Typer

_MAY_ADD_KEYS = ("patternProperties", "if", "dependentSchemas", "dependencies", "unevaluatedProperties")
_FIRST = {str: '"', int: "0", float: "0", bool: "t", type(None): "n", dict: "{", list: "["}


class _Tool:
    """The kinds of the schemas in one document. They do not depend on which a reply asks for first."""

    def __init__(self, schema: object, most_steps: int) -> None:
        self.document = Document(schema)
        self.typer = partial(Typer, self.document, most_steps)
        self.kinds_of = cache(self._kinds_of)

    @cached_property
    def _all_kinds(self) -> dict[str, Kinds]:
        return {node.pointer: kinds for node, kinds in self.typer().all_kinds().items()}

    def _kinds_of(self, node: Node) -> Kinds:
        if isinstance(node.value, dict) and not COMBINING.isdisjoint(node.value):
            return self._all_kinds.get(node.pointer, EVERYTHING)
        with suppress(Error):
            return self.typer().kinds(node, 0)
        return EVERYTHING


class _Parts(NamedTuple):
    schemas: list[Node | None]
    """Those that a value satisfies. `None` stands for any that are unsure."""
    unions: list[list[Node]]
    """Those that leave it a choice."""


class ValueType:
    """A value that satisfies all of some schemas. The types inside it are worked out when asked for."""

    def __init__(self, tool: _Tool, schemas: Sequence[Node], chosen: Sequence[Node] = ()) -> None:
        """`chosen` are branches of the unions among the schemas, which the value is taken to satisfy."""
        self._tool = tool
        self._schemas = [*dict.fromkeys([*schemas, *chosen])]
        self._chosen = chosen
        self._inside: dict[str | int | None, ValueType] = {}

    @classmethod
    def of(cls, schema: object, most_steps: int = limits.TYPING_STEPS) -> ValueType:
        tool = _Tool(schema, most_steps)
        return cls(tool, [tool.document.root])

    @staticmethod
    @lru_cache(maxsize=256)
    def shared(schema_text: str, most_steps: int) -> ValueType:
        """Lists of tools differ more often than the tools in them."""
        return ValueType.of(json.loads(schema_text), most_steps)

    @cached_property
    def kinds(self) -> Kinds:
        kinds = reduce(and_, map(self._tool.kinds_of, self._schemas), EVERYTHING)
        return kinds if kinds.kinds or kinds.values else EVERYTHING

    @cached_property
    def declared(self) -> frozenset[str]:
        listed = (part.value.get("properties") for part in self._as_object.schemas if part)
        return frozenset(self.required).union(*(keys for keys in listed if isinstance(keys, dict)))

    @cached_property
    def required(self) -> tuple[str, ...]:
        listed = (part.value.get("required") for part in self._as_object.schemas if part)
        keys = (key for keys in listed if isinstance(keys, list) for key in keys if isinstance(key, str))
        return tuple(dict.fromkeys(keys))

    @cached_property
    def is_closed(self) -> bool:
        """Whether an object has only the declared keys, as in a grammar."""
        parts = [part for part in self._as_object.schemas if part and not any(map(part.has, _MAY_ADD_KEYS))]
        others = [part.value["additionalProperties"] for part in parts if part.has("additionalProperties")]
        speaks = bool(others) or any(part.has("properties") for part in parts)
        is_sure = len(parts) == len(self._as_object.schemas) and not self._chosen
        return speaks and is_sure and all(other is False for other in others)

    def refuses(self, key: str) -> bool:
        return self.is_closed and key not in self.declared

    def fits(self, text: str) -> bool:
        """Whether it is a JSON object with no unknown key, in which all has a kind that its schema allows."""
        try:
            value = orjson.loads(text)
            is_known = type(value) is dict and (not self.is_closed or self.declared.issuperset(value))
            return is_known and self._holds(value)
        except (ValueError, RecursionError):
            return False

    def _holds(self, container: Any) -> bool:
        known = self._inside
        for place, value in container.items() if type(container) is dict else enumerate(container):
            inner = known.get(place) or (self.member(place) if type(place) is str else self.item(place))
            if (kind := type(value)) not in inner._classes:
                return False
            if (kind is dict or kind is list) and not inner._holds(value):
                return False
        return True

    @cached_property
    def _classes(self) -> frozenset[type]:
        return frozenset(kind for kind, first in _FIRST.items() if self.kinds.may_begin_with(first))

    @cached_property
    def branches(self) -> list[ValueType]:
        """Where a union or an enum allows several objects or arrays, the type of each.

        There are none where there would be more than `limits.SCHEMA_CASES`.
        """
        found: list[ValueType] = []
        pending = self._split()
        while pending and len(found) + len(pending) <= limits.SCHEMA_CASES:
            further = (branch := pending.pop(0))._split()
            pending += further
            found += [] if further else [branch]
        return [] if pending else found

    def _split(self) -> list[ValueType]:
        """By its first union, or else by its enum."""
        if unions := self._as_object.unions + self._as_array.unions:
            options = (option for option in unions[0] if self._tool.kinds_of(option).among(["{}", "[]"]))
            return [ValueType(self._tool, self._schemas, [*self._chosen, option]) for option in options]
        constants = [text for text in self.kinds.values if text[0] in "{["][: limits.SCHEMA_CASES + 1]
        return [ValueType.of(_allowing_only(json.loads(text))) for text in constants]

    def at(self, place: str | int | None) -> ValueType:
        """An item or a member."""
        return self.item(place) if isinstance(place, int) else self.member(place)

    def member(self, key: str | None) -> ValueType:
        place = key if key in self.declared else None
        if place not in self._inside:
            self._inside[place] = ValueType(self._tool, [*self._schemas_of_member(place)])
        return self._inside[place]

    def item(self, index: int) -> ValueType:
        place = min(index, self.tuple_length)
        if place not in self._inside:
            self._inside[place] = ValueType(self._tool, [*self._schemas_of_item(place)])
        return self._inside[place]

    def _schemas_of_member(self, key: str | None) -> Iterator[Node]:
        for part in filter(None, self._as_object.schemas):
            if key is not None and isinstance(keys := part.value.get("properties"), dict) and key in keys:
                yield part["properties"][key]
            elif part.has("additionalProperties") and not part.has("patternProperties"):
                yield part["additionalProperties"]

    def _schemas_of_item(self, index: int) -> Iterator[Node]:
        for part in filter(None, self._as_array.schemas):
            if index < len(first := _tuple(part)):
                yield first[index]
            elif isinstance(part.value.get("items"), dict):
                yield part["items"]

    @cached_property
    def tuple_length(self) -> int:
        return max((len(_tuple(part)) for part in self._as_array.schemas if part), default=0)

    @cached_property
    def _as_object(self) -> _Parts:
        return self._parts("{}")

    @cached_property
    def _as_array(self) -> _Parts:
        return self._parts("[]")

    def _parts(self, sample: str) -> _Parts:
        """Those that apply to a value of the sample's kind."""
        parts: list[Node | None] = [*self._schemas]
        unions = []
        for node in parts:
            try:
                groups = self._tool.typer().combined(node) if node and isinstance(node.value, dict) else ()
                for group in (group for group in groups if not any(map(self._chosen.__contains__, group))):
                    fitting = [option for option in group if self._tool.kinds_of(option).among([sample])]
                    unions += [group] if len(fitting) > 1 else []
                    is_sure = len(fitting) == 1 and len(parts) < limits.TYPING_DEPTH
                    parts += [None] if not is_sure else [option for option in fitting if option not in parts]
            except Error:
                parts.append(None)
        meant = [part and part.as_meant() for part in parts if part is None or isinstance(part.value, dict)]
        return _Parts(meant, unions)


def _allowing_only(container: Any) -> dict[str, Any]:
    """A schema that says of each member what the constant has there."""
    if isinstance(container, list):
        return {"type": "array", "prefixItems": [{"const": item} for item in container]}
    members = {key: {"const": value} for key, value in container.items()}
    return {"type": "object", "properties": members, "required": [*members]}


def _tuple(node: Node) -> list[Node]:
    listed = [key for key in ("prefixItems", "items") if isinstance(node.value.get(key), list)]
    return node[listed[0]].children() if listed else []
