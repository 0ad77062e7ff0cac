"""Types as people write them in a schema: `int`, `STRING`, `varchar(20)`, `Optional[list[str]]`."""

import ast
import re
from functools import lru_cache
from typing import Any, NamedTuple

from peg.dialect import KINDS

_OTHER_NAMES = {
    "string": "str text char varchar nvarchar character date time datetime timestamp uuid bytes binary url",
    "integer": "int uint long short byte bigint smallint tinyint i u",
    "number": "float double decimal real numeric num f",
    "boolean": "bool",
    "array": "list arr tuple set frozenset sequence iterable vec vector arraylist",
    "object": "dict dictionary map mapping hashmap record obj",
    "null": "none nonetype nil",
}
_KIND_OF = {name: kind for kind, others in _OTHER_NAMES.items() for name in (kind, *others.split())}
_NOTATION = re.compile(r"[a-z][a-z0-9_ .,|\[\]()]{0,200}")


class _Type(NamedTuple):
    kinds: tuple[str, ...]
    keywords: dict[str, Any]
    """For the items or members."""


def as_meant(schema: dict[str, Any]) -> dict[str, Any]:
    """The schema with the standard names of its types. It is the same if they are that, or unknown."""
    named = schema.get("type")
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
    text = re.sub(r",? \(?optional\)?$", "", name.strip().lower()).replace("<", "[").replace(">", "]")
    text = re.sub(r"(\w+)\[\]", r"list[\1]", text).replace(" or ", "|").replace(" precision", "")
    if not _NOTATION.fullmatch(text) or re.search(r"\b\d+[a-z_]", text):
        raise KeyError(name)
    return _type(ast.parse(text, mode="eval").body)


def _type(node: ast.expr) -> _Type:
    match node:
        case ast.Name("any") | ast.Attribute(attr="any"):
            return _Type(KINDS, {})
        case ast.Name(name) | ast.Attribute(attr=name) | ast.Call(ast.Name(name)):
            return _Type((_KIND_OF[re.sub(r"_?\d+(_t)?$", "", name)],), {})
        case ast.BinOp(left, _, right):
            return _either([_type(left), _type(right)])
        case ast.Subscript(ast.Name(name) | ast.Attribute(attr=name), inside):
            return _generic(name, inside.elts if isinstance(inside, ast.Tuple) else [inside])
    raise KeyError(node)


def _generic(name: str, inside: list[ast.expr]) -> _Type:
    if name in ("union", "optional"):
        return _either([*map(_type, inside), *[_Type(("null",), {})] * (name == "optional")])
    kind = _KIND_OF[name]
    keyword = {("array", 1): "items", ("object", 2): "additionalProperties"}.get((kind, len(inside)))
    try:
        inner = _type(inside[-1])
    except (KeyError, IndexError):  # Such as a class of the caller's.
        keyword = None
    return _Type((kind,), {keyword: {"type": [*inner.kinds], **inner.keywords}} if keyword else {})


def _either(options: list[_Type]) -> _Type:
    """Where two options are of one kind, what is inside it is left open."""
    kinds = [kind for option in options for kind in option.kinds]
    distinct = tuple(dict.fromkeys(kinds))
    keywords = {key: value for option in options for key, value in option.keywords.items()}
    return _Type(distinct, keywords if len(distinct) == len(kinds) else {})
