"""How large a template's values are when they are written out."""

from collections.abc import MappingView
from types import MethodType
from typing import Any, NamedTuple

from jinja2.runtime import LoopContext
from jinja2.utils import Namespace

from chat_formats.templates.budget import afford

_WORD_BITS = 64


class Weight(NamedTuple):
    items: int
    characters: int
    depth: int


def weigh(*values: object) -> Weight:
    """A part counts as often as it is shared. The count stops where the budget would not cover it."""
    items, characters, depth = len(values), 0, 0
    level = [*values]
    while level:
        below: list[object] = []
        for each in level:
            if isinstance(each, (str, bytes)):
                characters += len(each)
            elif isinstance(each, int):
                items += integer_steps(each.bit_length())
            elif parts := _parts(each):
                below += parts
                afford(items + len(below), characters)
        level, items, depth = below, items + len(below), depth + 1
    return Weight(items, characters, depth)


def integer_steps(bits: int) -> int:
    """Dividing and printing a long integer take quadratic time."""
    return 0 if bits <= _WORD_BITS else bits + (bits // 32) ** 2


def _parts(value: Any) -> Any:
    if isinstance(value, dict):
        return [*value, *value.values()]
    if isinstance(value, list | tuple | set | range | MappingView):
        return value
    if isinstance(value, Namespace):
        return [value._Namespace__attrs]
    if isinstance(value, LoopContext):
        return [value._iterable]
    return [value.__self__] if isinstance(value, MethodType) else None
