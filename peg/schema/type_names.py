"""Reads types as people write them in schemas: `int`, `STRING`, `varchar(20)`, `Optional[list[str]]`.

A name is first respelled in the notation of Python, so that `ast` can parse it.
"""

import ast
import re
from functools import lru_cache
from typing import Any, NamedTuple

from peg.dialect import KINDS

_OTHER_NAMES = {
    "string": "str text char varchar nvarchar character date time datetime timestamp timestamptz uuid bytes"
    " binary blob url",
    "integer": "int uint long short byte bigint smallint tinyint usize isize i u",
    "number": "float double decimal real numeric num f",
    "boolean": "bool",
    "array": "list arr tuple set frozenset sequence iterable vec vector arraylist",
    "object": "dict dictionary ordereddict defaultdict map mapping hashmap record obj",
    "null": "none nonetype nil",
}
_ANYTHING = ("any", "json", "jsonb", "enum", "literal")
_RESPELLINGS = {
    r",? \(?optional\)?$|^unsigned |^signed | precision| varying|^<class '|'>$|(?<=long) long": "",
    r"^(\w+) of (\w+?)s?$": r"\1[\2]",
    r"^(.+)\[\]\[\]$": r"list[list[\1]]",
    r"^(.+)\[\]$": r"list[\1]",
    r"^literal\[.*": "literal",
    r"\?$": "|null",
    " or ": "|",
    "<": "[",
    ">": "]",
}
"""Substitutions that turn other notations into Python's, such as `string[]` into `list[string]`."""
_KIND_OF = {name: kind for kind, others in _OTHER_NAMES.items() for name in (kind, *others.split())}
_NOTATION = re.compile(r"[a-z][a-z0-9_ .,|\[\]()]*")
_LONGEST = 200


class _Type(NamedTuple):
    """A type in the terms of JSON Schema: the list for `type`, and further keywords."""

    kinds: tuple[str, ...]
    keywords: dict[str, Any]
    """The type of the items or members, as `items` or `additionalProperties`."""


def with_standard_types(schema: dict[str, Any]) -> dict[str, Any]:
    """The schema with its `type` in standard terms.

    For example, `{"type": "list[int]"}` gives `{"type": ["array"], "items": {"type": ["integer"]}}`. If the
    type is already standard, or is not understood, the result is the very object that was given.
    """
    named = schema.get("type")
    if named is None or named in KINDS:
        return schema
    names = named if isinstance(named, list | tuple) else [named]
    if all(name in KINDS for name in names) or not all(isinstance(name, str) for name in names):
        return schema
    try:
        meant = _either([*map(_read, names)])
    except (SyntaxError, KeyError):
        return schema
    return meant.keywords | schema | {"type": [*meant.kinds]}


@lru_cache(maxsize=256)
def _read(name: str) -> _Type:
    """Raises `KeyError` or `SyntaxError` for a name that it does not understand."""
    text = name[: _LONGEST + 1].strip().lower()
    for pattern, replacement in _RESPELLINGS.items():
        text = re.sub(pattern, replacement, text)
    if len(name) > _LONGEST or not _NOTATION.fullmatch(text) or re.search(r"\b\d+[a-z_]", text):
        raise KeyError(name)
    return _type(ast.parse(text, mode="eval").body)


def _type(node: ast.expr) -> _Type:
    match node:
        case ast.Name(name) | ast.Attribute(attr=name) if name in _ANYTHING:
            return _Type(KINDS, {})
        case ast.Name(name) | ast.Attribute(attr=name) | ast.Call(ast.Name(name)):
            return _Type((_KIND_OF[re.sub(r"_?\d+(_t)?$", "", name)],), {})
        case ast.BinOp(left, _, right):
            return _either([_type(left), _type(right)])
        case ast.Subscript(ast.Name(name) | ast.Attribute(attr=name), inside):
            return _generic(name, inside.elts if isinstance(inside, ast.Tuple) else [inside])
    raise KeyError(node)


def _generic(name: str, inside: list[ast.expr]) -> _Type:
    """The type `name[inside]`, such as `optional[str]` or `dict[str, int]`."""
    inner = [*map(_inner, inside)]
    if name == "optional":
        return _either([*inner, _Type(("null",), {})])
    if name in ("union", "annotated"):
        return _either(inner if name == "union" else inner[:1])
    kind = _KIND_OF[name]
    if keyword := {("array", 1): "items", ("object", 2): "additionalProperties"}.get((kind, len(inner))):
        return _Type((kind,), {keyword: {"type": [*inner[-1].kinds], **inner[-1].keywords}})
    return _Type((kind,), {})


def _inner(node: ast.expr) -> _Type:
    """A type inside brackets. One that is not known, such as a class of the caller's, allows anything."""
    try:
        return _type(node)
    except KeyError:
        return _Type(KINDS, {})


def _either(options: list[_Type]) -> _Type:
    """The union of types. Where two have one kind, as in `list[int] | list[str]`, items are open."""
    kinds = [kind for option in options for kind in option.kinds]
    distinct = tuple(dict.fromkeys(kinds))
    keywords = {key: value for option in options for key, value in option.keywords.items()}
    return _Type(distinct, keywords if len(distinct) == len(kinds) else {})
