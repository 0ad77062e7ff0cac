"""Schemas that stand beside a definition, so that one compiled parser serves any list of them."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Mapping
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

from peg import limits
from peg.definition.nodes import SchemaCursor
from peg.definition.serialization import expect, read_schema
from peg.errors import DocumentError

if TYPE_CHECKING:
    from peg.schema.typing.kinds import Kinds
    from peg.schema.typing.value_types import ValueType

_OFFERED = frozenset({"offered", "mendable"})
_IN_UNION = frozenset({"in-union"})
_SAME_KEY, _LISTED = SchemaCursor({"same-key"}), SchemaCursor({"listed"})


class Language(NamedTuple):
    """A whole grammar in GBNF."""

    text: str
    warnings: tuple[str, ...]


class ToolSchemas(SchemaCursor):
    """`rows` are schemas of objects by name, of which a grammar has those that are `written`.

    `other` is the schema, or the `Language`, of a value outside any row.
    In a `loose` table, a name also picks its row in
    another letter case, in quotes or after a prefix, and a key knows which keys came before it.
    """

    labels = frozenset[str]()

    def __init__(
        self, tools: Mapping[str, Any], allowed: Iterable[str], answer: Any = None, loose: bool = False
    ) -> None:
        self.tools, self.allowed, self.answer, self.loose = tools, list(allowed), answer, loose
        self._picked: dict[str, _Tool] = {}

    def __reduce__(self) -> tuple[object, ...]:
        return ToolSchemas, (dict(self.tools), self.allowed, self.answer, self.loose)

    def look_up(self, text: str, previous: SchemaCursor | None = None) -> _Tool:
        if row := self._picked.get(text):
            return row
        if (name := self.name_of(text) if self.loose else text) not in self.tools:
            return _UNKNOWN_ROW if text else _UNNAMED_ROW
        labels = _OFFERED if name in self.allowed else frozenset()
        return self._picked.setdefault(name, _Tool(self.tools, name, labels, self.loose))

    def labels_in_grammar(self, name: str) -> frozenset[str]:
        """A parser has no need of the one that takes the schema to tell."""
        row = self.look_up(name)
        needs_keys = row.schema.get("required") or not row.schema.keys() <= _NO_CONDITION
        return row.labels if needs_keys else row.labels | {"may-be-empty"}

    def name_of(self, text: str) -> str:
        """The row that the text can only mean, or else the text."""
        if text not in self.tools:
            bare = text.strip(" '\"`")
            suffixes = [bare, *(bare[found.end() :] for found in re.finditer("[.:/]", bare))]
            for name in suffixes:
                if len(alike := [name] if name in self.tools else self._in_any_case.get(name.casefold(), ())):
                    return alike[0] if len(alike) == 1 else text
        return text

    def type_of(self, name: str) -> ValueType:
        return self.look_up(name).type

    def only_key(self, name: str) -> str:
        return self.look_up(name).only_key

    @cached_property
    def _in_any_case(self) -> dict[str, list[str]]:
        names: dict[str, list[str]] = {}
        for name in self.tools:
            names.setdefault(name.casefold(), []).append(name)
        return names

    def to_document(self) -> dict[str, Any]:
        other = (
            {"language": self.answer._asdict()}
            if isinstance(self.answer, Language)
            else {"other": self.answer}
        )
        return {"rows": dict(self.tools), "written": self.allowed, **other, "loose": self.loose}

    @classmethod
    def from_document(cls, document: object) -> ToolSchemas:
        given = expect(document, dict, "table")
        tools, allowed = expect(given.get("rows"), dict, "table.rows"), given.get("written")
        for name, schema in tools.items():
            read_schema(expect(schema, dict, f"table.rows[{name!r}]"), f"table.rows[{name!r}]")
        read_schema(other := given.get("other"), "table.other")
        if "language" in given:
            language = expect(given["language"], dict, "table.language")
            warnings = expect(language.get("warnings"), list, "table.language.warnings")
            other = Language(
                expect(language.get("text"), str, "table.language.text"),
                tuple(expect(text, str, "each of table.language.warnings") for text in warnings),
            )
        for name in expect(allowed, list, "table.written"):
            if expect(name, str, "each of table.written") not in tools:
                raise DocumentError(f"table.written has {name!r}, which is not in table.rows")
        return cls(tools, given["written"], other, expect(given.get("loose", False), bool, "table.loose"))


def typing_steps(schema: object, tools: int) -> int:
    """A row's part of the steps for typing. A grammar has the same, so it knows how a parser reads."""
    share = limits.REQUEST_TYPING_STEPS // max(tools, 1)
    return min(share + len(repr(schema)), limits.TYPING_STEPS)


class _Tool(SchemaCursor):
    """Its schema is read when a text first names one of its keys. The empty text names its only key."""

    def __init__(self, tools: Mapping[str, Any], name: str, labels: frozenset[str], is_loose: bool) -> None:
        self._rows, self._name, self.labels, self._is_loose = tools, name, labels, is_loose
        self._types: tuple[dict[str, Kinds], Kinds] | None = None
        self._cells: dict[str | None, _Parameter] = {}

    @property
    def schema(self) -> dict[str, Any]:
        return self._rows[self._name]  # type: ignore[no-any-return]

    @cached_property
    def type(self) -> ValueType:
        from peg.schema.typing.value_types import (
            ValueType,  # Like the kinds, it is loaded when it is first needed.
        )

        return ValueType.shared(json.dumps(self.schema), typing_steps(self.schema, len(self._rows)))

    def look_up(self, text: str, previous: SchemaCursor | None = None) -> SchemaCursor:
        cell = self._cells.get(text) or self._cell(text or self.only_key)
        return cell.after(previous.keys) if self._is_loose and isinstance(previous, _Parameter) else cell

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
        """It is empty unless the schema declares exactly one."""
        declared, _ = self._types = self._types or self._argument_types()
        return next(iter(declared)) if len(declared) == 1 else ""

    @cached_property
    def is_union(self) -> bool:
        return not _UNITING.isdisjoint(self.schema) and bool(self.type.branches)

    def _cell(self, text: str) -> _Parameter:
        declared, other = self._types = self._types or self._argument_types()
        key = text if text in declared else None
        return self._cells.get(key) or self._cells.setdefault(
            key, _Parameter(declared.get(text, other), key, self)
        )

    def _argument_types(self) -> tuple[dict[str, Kinds], Kinds]:
        import peg.schema.typing.kinds as kinds

        if (declared := kinds.simply_declared(self.schema)) is not None:
            return declared, kinds.EVERYTHING
        types = kinds.argument_types(self.schema, typing_steps(self.schema, len(self._rows)))
        return types.declared, types.other


class _Parameter(SchemaCursor):
    """What a value may be besides a string.

    Inside it are the numbers of its enum, its own key, and under the empty text its members and items.
    """

    def __init__(
        self,
        kinds: Kinds,
        key: str | int | None,
        owner: _Tool | _Inside,
        earlier: frozenset[object] = frozenset(),
    ) -> None:
        is_declared = isinstance(key, str)
        self.labels = _labels(
            kinds, "offered" in owner.labels, is_declared, is_declared and key not in earlier
        )
        if "typed" in self.labels and "string" in self.labels and owner.is_union:
            self.labels |= _IN_UNION
        self._kinds, self.key, self._owner = kinds, key, owner
        self.earlier, self.keys = earlier, earlier | {key}
        self._latest: _Parameter | None = None

    def after(self, earlier: frozenset[object]) -> _Parameter:
        """Most calls give their keys in the order of the one before."""
        if not (cell := self._latest) or cell.earlier is not earlier:
            cell = self._latest = _Parameter(self._kinds, self.key, self._owner, earlier)
        return cell

    def look_up(self, text: str, previous: SchemaCursor | None = None) -> SchemaCursor:
        if not text:
            return _Inside(self._owner.type.at(self.key), self._owner)
        is_same = text == self.key or not isinstance(self.key, str)
        return _LISTED if text in self._kinds.values else _SAME_KEY if is_same else self


class _Inside(SchemaCursor):
    """A key picks a member, and the empty text the next item."""

    def __init__(self, type: ValueType, outer: _Tool | _Inside) -> None:
        self.type, self.labels = type, outer.labels
        self.is_union: bool = outer.is_union or bool(type.branches)

    def look_up(self, text: str, previous: SchemaCursor | None = None) -> SchemaCursor:
        index = previous.key + 1 if isinstance(previous, _Parameter) and isinstance(previous.key, int) else 0
        key = index if not text else text if text in self.type.declared else None
        return _Parameter(self.type.at(key).kinds, key, self)


@lru_cache(maxsize=256)
def _labels(kinds: Kinds, is_offered: bool, is_declared: bool, is_new: bool) -> frozenset[str]:
    from peg.schema.typing.kinds import EVERYTHING, kind_of

    labels = {*kinds.kinds, *(text if text[0] in "tf" else kind_of(text) for text in kinds.values)}
    if "boolean" in labels:
        labels |= {"true", "false"}
    if kinds == EVERYTHING:
        labels.add("anything")
    if labels - {"string"}:
        labels.add("typed")
    if "string" not in labels:
        labels |= {"tuple"} if "array" in labels else set()
    elif "number" in labels - kinds.kinds:  # Beside strings, only a number that the enum lists is one.
        labels ^= {"number", "enum"}
    # Where a string may stand, text that is no other value is one, and needs no repair.
    flags = {
        "offered": is_offered,
        "mendable": is_offered and "string" not in labels,
        "declared": is_declared,
        "new": is_new,
    }
    return frozenset(labels).union(label for label, holds in flags.items() if holds)


_NO_CONDITION = {"type", "properties", "required", "additionalProperties", "$defs", "$schema"}
_NO_CONDITION |= {"title", "description", "default"}
_UNITING = frozenset({"$ref", "allOf", "anyOf", "oneOf", "enum", "const"})
_UNKNOWN_ROW = _Tool({"": {}}, "", frozenset(), False)
_UNNAMED_ROW = _Tool({"": {}}, "", frozenset({"mendable"}), False)
"""The empty text picks it, for the arguments of a call whose name comes after them."""
