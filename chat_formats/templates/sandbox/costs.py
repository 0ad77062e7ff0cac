"""What a template's filters, tests, methods and operators cost.

Before it runs, an operation pays a step for each item and character of its operands. Afterwards it pays for
its result. The tables name the exceptions: operations that are cheaper, and those whose work can far outgrow
their operands, such as `"x" * 10**9`.
"""

import math
import re
from collections.abc import Callable, Iterator, Mapping, MappingView, Sequence, Sized
from types import MethodType
from typing import Any, NamedTuple, TypeVar

from jinja2.runtime import LoopContext
from jinja2.utils import Namespace

from chat_formats.templates.sandbox.budget import BULK, afford, hold, spend

_T = TypeVar("_T")
_Operands = Sequence[Any]

_WORD_BITS = 64
_CALL = 3
"""The steps that any operation costs, however small its operands are."""


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


FREE_FILTERS = _names("count d default first last length")
FREE_TESTS = _names(
    "boolean callable defined escaped false float integer iterable mapping none number sameas sequence"
    " string true undefined"
)
"""The free filters and tests take the same time for any value, so they are not metered."""
_SHALLOW = _names("copy items list map reject rejectattr reverse select selectattr")
"""Operations that pass items on without looking inside. A filter or test that they apply pays itself."""
_IN_BULK = _names(
    "!= % * < <= == > >= capitalize count eq equalto find format from_json ge greaterthan gt in"
    " indent index join le lessthan lower lstrip lt ne partition removeprefix removesuffix replace rfind"
    " rindex rpartition rsplit rstrip safe split string strip tojson trim upper"
)
"""Operations that scan text in C, and so pay one step for `BULK` characters."""


class _Weight(NamedTuple):
    """The size of some values, as if they were written out in full."""

    items: int
    characters: int
    depth: int


def _weigh(*values: object) -> _Weight:
    """Measures values. A shared part counts each time. Raises `OverBudget` as soon as they are too large."""
    items, characters, depth = len(values), 0, 0
    level = [*values]
    while level:
        below: list[object] = []
        for each in level:
            if isinstance(each, (str, bytes)):
                characters += len(each)
            elif isinstance(each, int):
                items += _integer_steps(each.bit_length())
            elif parts := _parts(each):
                below += parts
                afford(items + len(below), characters)
        level, items, depth = below, items + len(below), depth + 1
    return _Weight(items, characters, depth)


def _integer_steps(bits: int) -> int:
    """The steps for an integer of this length. Dividing and printing a long one take quadratic time."""
    return 0 if bits <= _WORD_BITS else bits + (bits // 32) ** 2


def _parts(value: Any) -> Any:
    """The values directly inside a value, including those that jinja2's own objects hold."""
    if isinstance(value, dict):
        return [*value, *value.values()]
    if isinstance(value, list | tuple | set | range | MappingView):
        return value
    if isinstance(value, Namespace):
        return [value._Namespace__attrs]
    if isinstance(value, LoopContext):
        return [value._iterable]
    return [value.__self__] if isinstance(value, MethodType) else None


def apply(name: str, function: Callable[..., Any], args: _Operands, options: Mapping[str, Any]) -> Any:
    """Runs the operation of this name, and pays for it.

    The first of `args` is the value that a filter is applied to, or that a method belongs to.
    """
    if name in ("join", "sum"):  # Their cost depends on the number of items.
        args = [[*each] if isinstance(each, Iterator) else each for each in args]
    operands = [*args, *options.values()]
    if name in _SHALLOW or (name == "+" and isinstance(args[0], list)):
        spend(_CALL + sum(len(each) for each in operands if isinstance(each, Sized)))
    elif name in ("startswith", "endswith"):
        read(operands[1:])
    else:
        items, characters, _ = _weigh(*operands)
        afford(0, characters)
        spend(_CALL + items + (characters / BULK if name in _IN_BULK else characters))
    if operands and name in _EXTRA_COST:
        _EXTRA_COST[name](*operands)
    return made(function(*args, **options))


def read(value: _T) -> _T:
    """Pays for comparing, hashing or printing a value, and returns the value."""
    if isinstance(value, str):
        spend(1 + len(value) / BULK)
    else:
        items, characters, _ = _weigh(value)
        afford(0, characters)
        spend(_CALL + items + characters / BULK)
    return value


def searched(value: _T) -> _T:
    """Pays for the right side of `in`, and returns it. Looking up a key in a dict is free."""
    return value if type(value) is dict else read(value)


def written(value: object) -> str:
    """Pays for `{{ value }}`, and returns its text."""
    text = value if isinstance(value, str) else str(read(value))
    spend(1, len(text))
    return text


def concatenated(*values: object) -> str:
    """Pays for the `~` operator, and returns its result."""
    texts = [value if isinstance(value, str) else written(value) for value in values]
    afford(0, sum(map(len, texts)))
    hold(text := "".join(texts))
    return text


def made(value: Any) -> Any:
    """Pays for the result of an operation, and returns it."""
    if isinstance(value, str | bytes):
        hold(value)
    elif isinstance(value, list | tuple | dict | set):
        spend(len(value) / 8)
        hold(value)
    elif isinstance(value, Iterator):
        return _paid_one_by_one(value)
    return value


def _paid_one_by_one(items: Iterator[Any]) -> Iterator[Any]:
    """Pays for each item as it is yielded, since an iterator cannot be measured beforehand."""
    for item in items:
        yield read(item)


def use_collection(name: str, collection: Sized, args: _Operands) -> bool:
    """Pays for a method of a list or dict that does not read all its items. Returns false for any other."""
    if name in ("get", "pop", "setdefault", "insert", "extend", "update"):
        read(args[0] if args else None)
        spend(len(collection) / BULK if name in ("pop", "insert") else 0)
        return True
    return name in ("append", "items", "keys", "values")


# Each function below pays the extra cost of the operations that `_EXTRA_COST` lists it for. It gets the
# operation's operands, and runs before the operation does.


def _width(*values: object) -> int:
    """The total width of arguments that are each a count of characters or a text, as `indent` takes them."""
    return sum(abs(each) if isinstance(each, int) else _weigh(each).characters for each in values)


def _padded(_: object, *widths: object) -> None:
    afford(0, _width(*widths))


def _batched(_: object, *counts: object) -> None:
    spend(_width(*counts), _width(*counts))


def _indented(text: object, *widths: object) -> None:
    lines = 1 + len(str(text).splitlines())
    spend(lines)
    afford(0, lines * _width(4, *widths))


def _laid_out(value: object, *widths: object) -> None:
    items, characters, depth = _weigh(value)
    spend(items * (1 + depth / 4))
    afford(0, characters + items * depth * _width(*widths))


def _pretty(value: object) -> None:
    items, characters, depth = _weigh(value)
    spend(items * depth * _CALL)
    afford(0, (items + characters) * characters // BULK)  # A long key indents each line of its value.


def _joined(*operands: object) -> None:
    """The `join` filter and the method take the items and the separator in opposite orders, so allow both."""
    items, characters, _ = _weigh(operands)
    lengths = [len(each) if isinstance(each, Sized) else len(str(each)) for each in operands[:2]]
    separators = [len(str(each)) for each in operands[1:] if not isinstance(each, list | tuple)]
    spend(sum(lengths))
    afford(0, items + characters + max(math.prod(lengths), lengths[0] * max(separators, default=0)))


def _replaced(text: Any, *texts: Any) -> None:
    if not isinstance(text, bytes):
        text, texts = str(text), tuple(map(str, texts))
    for old, new in (texts[:2], texts[1::-1]):  # As keywords, they may come in any order.
        afford(0, text.count(old) * (len(new) - len(old)))


def _everywhere(text: object, *insertions: object) -> None:
    """At worst, the operation inserts the other operands at each character of the text."""
    afford(0, len(str(text)) * _width(*insertions))


def _split(text: Any, separator: object = None, *_: object) -> None:
    spend(text.count(separator) if isinstance(separator, type(text)) else len(text) / 2, len(text))


def _rescanned(text: object, *needles: object) -> None:
    """At worst, the operation compares each character of the text with all of the other operands."""
    if needles:
        spend(_weigh(text).characters * _weigh(*needles).characters / BULK**2)


def _split_from_right(*operands: object) -> None:
    _split(*operands)
    _rescanned(*operands)


def _wrapped(text: object, *others: object) -> None:
    spend(sum(len(word) ** 2 for word in re.findall(r"\S+|\s+", str(text))) / BULK**2)
    _everywhere(text, *(each for each in others if isinstance(each, str)))


def _quadratic(value: object, *others: object) -> None:
    items, characters, _ = _weigh([value, others])
    spend((items + characters) ** 2 / BULK)
    _everywhere(value, *(each for each in others if isinstance(each, str)))


def _summed(items: Sized, *start: object) -> None:
    if any(isinstance(each, list | tuple) for each in start):
        spend(len(items) * _weigh([items, start]).items / BULK)


def _encoded(text: Sized, *names: object) -> None:
    if re.search("puny|idna", str(names), re.IGNORECASE):
        spend(len(text) ** 2)


def _multiplied(left: object, right: object) -> None:
    for value, count in ((left, right), (right, left)):
        if isinstance(count, int) and isinstance(value, str | bytes):
            afford(0, len(value) * count)
        elif isinstance(count, int) and isinstance(value, list | tuple):
            afford(len(value) * count, len(value) * count)


def _raised(base: object, exponent: object) -> None:
    if isinstance(base, int) and isinstance(exponent, int) and abs(base) > 1:
        spend(_integer_steps(base.bit_length() * exponent))


def _rounded(_: object, *digits: object) -> None:
    _raised(10, _width(*digits))


def _interpolated(pattern: object, *values: object) -> None:
    """Pays for `%` formatting, in which a width such as `%9999s` makes text out of nothing."""
    if isinstance(pattern, int | float):
        return
    text = str(pattern)
    spend(fields := text.count("%"))
    specifications = re.findall(r"(?<=[%)])[-+#_^ ]*([\d.*]+)", text)
    widths = [int(digits) for digits in re.findall(r"\d+", " ".join(specifications))]
    if any("*" in each for each in specifications):
        widths += map(int, re.findall(r"\d+", str(values)))
    items, characters, _ = _weigh(values)
    repeats = fields if "%(" in text else 1
    spend(items * repeats)
    afford(0, sum(widths) + characters * repeats)


_EXTRA_COST: dict[str, Callable[..., None]] = {
    **dict.fromkeys(("center", "ljust", "rjust", "to_bytes", "zfill"), _padded),
    **dict.fromkeys(("batch", "slice"), _batched),
    **dict.fromkeys(("expandtabs", "translate"), _everywhere),
    **dict.fromkeys(("lstrip", "rfind", "rindex", "rpartition", "rstrip", "strip", "trim"), _rescanned),
    **dict.fromkeys(("striptags", "urlize"), _quadratic),
    **dict.fromkeys(("decode", "encode"), _encoded),
    **dict.fromkeys(("%", "divisibleby", "even", "format", "odd", "_strftime_now"), _interpolated),
    "*": _multiplied,
    "**": _raised,
    "generate_lorem_ipsum": lambda *counts: spend((100 + _width(*counts)) ** 2),
    "indent": _indented,
    "join": _joined,
    "from_json": lambda text, *_: spend(len(text) / 2, len(text)),
    "pprint": _pretty,
    "replace": _replaced,
    "round": _rounded,
    "rsplit": _split_from_right,
    "split": _split,
    "sum": _summed,
    "tojson": _laid_out,
    "wordwrap": _wrapped,
}
