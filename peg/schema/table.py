"""Schemas that stand beside a definition, so that one compiled parser serves any list of them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any

from peg.definition.nodes import Entry
from peg.definition.serialization import expect, read_schema
from peg.errors import DocumentError

if TYPE_CHECKING:
    from peg.schema.kinds import Kinds

_SAME_KEY, _LISTED = Entry({"same-key"}), Entry({"listed"})


class Table(Entry):
    """`rows` are schemas of objects by name, of which a grammar has those that are `written`.

    `other` is the schema for a value outside any row.
    """

    def __init__(self, rows: Mapping[str, Any], written: Iterable[str], other: Any = None) -> None:
        super().__init__()
        self.rows, self.written, self.other = rows, list(written), other
        self._picked: dict[str, Entry] = {}

    def pick(self, text: str) -> Entry:
        if text not in self._picked and text in self.rows:
            self._picked[text] = _Row(self.rows[text])
        return self._picked.get(text, _UNKNOWN_ROW)

    def to_document(self) -> dict[str, Any]:
        return {"rows": self.rows, "written": self.written, "other": self.other}

    @classmethod
    def from_document(cls, document: object) -> Table:
        given = expect(document, dict, "table")
        rows, written = expect(given.get("rows"), dict, "table.rows"), given.get("written")
        for name, schema in rows.items():
            read_schema(expect(schema, dict, f"table.rows[{name!r}]"), f"table.rows[{name!r}]")
        read_schema(given.get("other"), "table.other")
        for name in expect(written, list, "table.written"):
            if expect(name, str, "each of table.written") not in rows:
                raise DocumentError(f"table.written has {name!r}, which is not in table.rows")
        return cls(rows, given["written"], given.get("other"))


class _Row(Entry):
    """Its types are worked out when a text first names one of its keys."""

    def __init__(self, schema: dict[str, Any]) -> None:
        needs_keys = schema.get("required") or not schema.keys() <= _NO_CONDITION
        super().__init__(() if needs_keys else ("may-be-empty",))
        self._schema = schema

    @cached_property
    def _cells(self) -> tuple[dict[str, Entry], Entry]:
        from peg.schema.kinds import argument_types  # Only values without quotes need it.

        types = argument_types(self._schema)
        return {key: _Cell(kinds, key) for key, kinds in types.declared.items()}, _Cell(types.other, None)

    def pick(self, text: str) -> Entry:
        declared, other = self._cells
        return declared.get(text, other)


class _Cell(Entry):
    """What a value may be besides a string. Inside it are the numbers of its enum, and its own key."""

    def __init__(self, kinds: Kinds, key: str | None) -> None:
        super().__init__(_labels(kinds))
        self._values, self._key = kinds.values, key

    def pick(self, text: str) -> Entry:
        return _LISTED if text in self._values else _SAME_KEY if self._key in (text, None) else self


@lru_cache(maxsize=256)
def _labels(kinds: Kinds) -> frozenset[str]:
    from peg.schema.kinds import EVERYTHING, kind_of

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
    return frozenset(labels)


_NO_CONDITION = {"type", "properties", "required", "additionalProperties", "$defs", "$schema"}
_NO_CONDITION |= {"title", "description", "default"}
_UNKNOWN_ROW = _Row({})
