"""Reads the value of one keyword, and raises a `SchemaError` with its pointer if it has a wrong type.

A keyword that is absent gives `None`, or an empty list.
"""

import math
from decimal import Decimal

from peg import limits
from peg.schema.document import Node
from peg.schema.normal.shapes import decimal

_TOO_LARGE = 10**limits.NUMBER_DIGITS


def is_number(value: object) -> bool:
    if isinstance(value, float):
        return math.isfinite(value)
    return isinstance(value, int) and not isinstance(value, bool) and abs(value) < _TOO_LARGE


def is_object(value: object) -> bool:
    return isinstance(value, dict) and all(isinstance(key, str) for key in value)


def number(node: Node, keyword: str) -> Decimal | None:
    if not node.has(keyword):
        return None
    if not is_number(node.value[keyword]):
        raise node[keyword].error(f"must be a finite number of at most {limits.NUMBER_DIGITS} digits")
    return decimal(node.value[keyword])


def count(node: Node, keyword: str) -> int | None:
    if (value := number(node, keyword)) is None:
        return None
    if value < 0 or value != int(value):
        raise node[keyword].error("must be a whole number, and not negative")
    return int(value)


def text(node: Node, keyword: str) -> str | None:
    if node.has(keyword) and not isinstance(node.value[keyword], str):
        raise node[keyword].error("must be a string")
    value: str | None = node.value.get(keyword)
    return value


def is_list(node: Node, keyword: str) -> bool:
    return isinstance(node.value.get(keyword), list | tuple)


def items(node: Node, keyword: str) -> list[Node]:
    """The places in a keyword's array, such as the options of `anyOf`."""
    if node.has(keyword) and not is_list(node, keyword):
        raise node[keyword].error("must be an array")
    return node[keyword].children() if node.has(keyword) else []


def texts(node: Node, keyword: str) -> list[str]:
    if not node.has(keyword):
        return []
    if not is_list(node, keyword) or not all(isinstance(item, str) for item in node.value[keyword]):
        raise node[keyword].error("must be an array of strings")
    return list(node.value[keyword])


def entries(node: Node, keyword: str) -> list[Node]:
    """The places in a keyword's object, such as the schemas in `properties`."""
    if not node.has(keyword):
        return []
    if not is_object(node.value[keyword]):
        raise node[keyword].error("must be an object")
    return node[keyword].children()
