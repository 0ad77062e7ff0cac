"""What a template's filters, tests, methods and operators cost.

Before it runs, an operation pays a step for each item and character of its operands. Afterwards it pays for
its result. The tables name the exceptions: operations that are cheaper, and those whose work can far outgrow
their operands, such as `"x" * 10**9`.
"""

import math
import re
from collections.abc import Callable, Iterator, MappingView, Sequence, Sized
from types import MethodType
from typing import Any

from jinja2.runtime import LoopContext, Undefined
from jinja2.utils import Namespace

from chat_formats.templates.sandbox.budget import BULK, afford, current, hold, scan, settle, spend

_Operands = Sequence[Any]

_COLLECTIONS = (list, tuple, set, range, MappingView)
_CONSTANT = frozenset([bool, type(None), Undefined])
"""The types whose values have no size."""
_WORD_BITS = 64
SMALL = 2**30
"""Integers within this bound take the same time in any operation but a power."""
_CALL = 3
"""The steps that any operation costs, however small its operands are."""
_UNCHECKED = 1000
"""So many items are weighed before the budget is asked whether it can pay for them."""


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
    "!= % * < <= == > >= capitalize count endswith eq equalto find format from_json ge greaterthan gt in"
    " indent index join le lessthan lower lstrip lt ne partition removeprefix removesuffix replace rfind"
    " rindex rpartition rsplit rstrip safe split startswith string strip trim upper"
)
"""Operations that scan text in C, and so pay one step for `BULK` characters."""


def weigh(level: _Operands) -> tuple[int, int, int]:
    """The items, characters and depth of some values, as if they were written out in full.

    A shared part counts each time. Raises `OverBudget` as soon as there are too many items.
    """
    items = characters = depth = 0
    while level:
        items += len(level)
        depth += 1
        below: list[object] = []
        for each in level:
            if type(each) is str:
                characters += len(each)
                continue
            if type(each) is dict:
                below += each
                below += each.values()
            elif type(each) is list or type(each) is tuple:
                below += each
            elif isinstance(each, int):
                items += _integer_steps(each.bit_length())
            elif isinstance(each, (str, bytes)):
                characters += len(each)
            elif type(each) not in _CONSTANT:
                below += _parts(each)
            if items + len(below) > _UNCHECKED:
                afford(items + len(below), characters)
        level = below
    return items, characters, depth


def _length(*values: object) -> int:
    """The characters in some values."""
    return weigh(values)[1]


def width(*values: object) -> int:
    """The total width of arguments that are each a count of characters or a text, as `indent` takes them."""
    return sum(abs(each) if isinstance(each, int) else _length(each) for each in values)


def _integer_steps(bits: int) -> int:
    """The steps for an integer of this length. Dividing and printing a long one take quadratic time."""
    return 0 if bits <= _WORD_BITS else bits + (bits // 32) ** 2


def _parts(value: Any) -> Any:
    """The values directly inside a value, including those that jinja2's own objects hold."""
    if isinstance(value, dict):
        return [*value, *value.values()]
    if isinstance(value, _COLLECTIONS):
        return value
    if isinstance(value, Namespace):
        return [value._Namespace__attrs]
    if isinstance(value, LoopContext):
        return [value._iterable]
    return [value.__self__] if isinstance(value, MethodType) else ()


def metered(name: str, function: Callable[..., Any], skipped: int = 0) -> Callable[..., Any]:
    """The operation of this name, made to pay for itself and for its result.

    Its first operand is the value that a filter is applied to, or that a method belongs to. It comes after
    the `skipped` arguments, which jinja2 adds.
    """
    is_shallow, extra = name in _SHALLOW, _EXTRA_COST.get(name)
    counts_items = name in ("join", "sum")
    # `startswith` and `endswith` read no more of their text than they look for, so it is not paid for.
    first_paid = skipped + (name in ("startswith", "endswith"))
    per_character = 1 / BULK if name in _IN_BULK else 1.0

    def run(*args: Any, **options: Any) -> Any:
        if counts_items:
            args = tuple([*each] if isinstance(each, Iterator) else each for each in args)
        operands = (*args[first_paid:], *options.values()) if options else args[first_paid:]
        if is_shallow:
            spend(_CALL + sum([len(each) for each in operands if hasattr(type(each), "__len__")]))
        elif len(operands) == 1 and type(text := operands[0]) is str:
            scan(_CALL + len(text) * per_character, len(text))
        else:
            items, characters, _ = weigh(operands)
            scan(_CALL + items + characters * per_character, characters)
        if extra and operands:
            extra(*operands)
        result = function(*args, **options)
        return hold(result) if type(result) is str else made(result)

    return run


def read(value: Any) -> Any:
    """Pays for comparing, hashing or printing a value, and returns the value.

    A short text or a small number takes no longer than the step that its place in the template has paid.
    """
    if type(value) is str:
        if len(value) > BULK:
            spend(len(value) / BULK)
    elif not (type(value) is int and -SMALL < value < SMALL) and type(value) not in _CONSTANT:
        items, characters, _ = weigh((value,))
        scan(_CALL + items + characters / BULK, characters)
    return value


def is_in(value: Any, collection: Any) -> bool:
    """Pays for `value in collection`, and returns its result. Looking up a key in a dict is free."""
    is_short = type(value) is str and len(value) <= BULK
    if not is_short:
        read(value)
    if is_short and type(collection) is list:
        spend(len(collection))
    elif type(collection) is not dict:
        read(collection)
    return value in collection


def written(value: object) -> str:
    """Pays for `{{ value }}`, and returns its text."""
    text = value if isinstance(value, str) else str(read(value))
    budget = current.get()
    budget.characters -= len(text)
    if budget.characters < 0:
        settle()
    return text


def concatenated(*values: Any) -> str:
    """Pays for the `~` operator, and returns its result."""
    size = 0
    for each in values:
        if not isinstance(each, str):
            return concatenated(*[each if isinstance(each, str) else written(each) for each in values])
        size += len(each)
    if size > current.get().characters:
        afford(0, size)
    return hold("".join(values))


def added(value: Any) -> Any:
    """Pays for the result of `+`, and returns it. The work of a sum is no more than its size."""
    if type(value) is str:
        return hold(value)
    if isinstance(value, int):
        return read(value)
    if isinstance(value, (list, tuple)):
        spend(_CALL + len(value))
    return made(value)


def made(value: Any) -> Any:
    """Pays for the result of an operation, and returns it."""
    if isinstance(value, (str, bytes)):
        return hold(value)
    if isinstance(value, (list, tuple, dict, set)):
        spend(1 + len(value) / 8)
        return hold(value)
    return _paid_one_by_one(value) if type(value) is not bool and isinstance(value, Iterator) else value


def _paid_one_by_one(items: Iterator[Any]) -> Iterator[Any]:
    """Pays for each item as it is yielded, since an iterator cannot be measured beforehand."""
    for item in items:
        spend(1)
        yield read(item)


def use_collection(name: str, collection: Sized, args: _Operands) -> bool:
    """Pays for a method of a list or dict that does not read all its items. Returns false for any other."""
    if name in ("get", "pop", "setdefault", "insert", "extend", "update"):
        read(args[0] if args else None)
        if name in ("pop", "insert"):
            spend(len(collection) / BULK)
        return True
    return name in ("append", "items", "keys", "values")


# Each function below pays the extra cost of the operations that `_EXTRA_COST` lists it for. It gets the
# operation's operands, and runs before the operation does.


def _padded(_: object, *widths: object) -> None:
    afford(0, width(*widths))


def _batched(_: object, *counts: object) -> None:
    spend(width(*counts), width(*counts))


def _indented(text: object, *widths: object) -> None:
    lines = 1 + len(str(text).splitlines())
    spend(lines)
    afford(0, lines * width(4, *widths))


def _pretty(value: object) -> None:
    items, characters, depth = weigh([value])
    spend(items * depth * _CALL)
    afford(0, (items + characters) * characters // BULK)  # A long key indents each line of its value.


def _joined(*operands: object) -> None:
    """The `join` filter and the method take the items and the separator in opposite orders, so allow both."""
    items, characters, _ = weigh([operands])
    lengths = [len(each) if isinstance(each, Sized) else len(str(each)) for each in operands[:2]]
    separators = [len(str(each)) for each in operands[1:] if not isinstance(each, list | tuple)]
    spend(sum(lengths))
    afford(0, items + characters + max(math.prod(lengths), lengths[0] * max(separators, default=0)))


def _replaced(text: Any, *texts: Any) -> None:
    is_plain = len(texts) == 2 and type(text) is type(texts[0]) is type(texts[1]) is str
    if is_plain and (len(text) + 1) * (len(texts[0]) + len(texts[1])) < current.get().characters:
        return  # The worst case fits, so there is no need to count.
    if not isinstance(text, bytes):
        text, texts = str(text), tuple(map(str, texts))
    for old, new in (texts[:2], texts[1::-1]):  # As keywords, they may come in any order.
        afford(0, text.count(old) * (len(new) - len(old)))


def _everywhere(text: object, *insertions: object) -> None:
    """At worst, the operation inserts the other operands at each character of the text."""
    afford(0, len(str(text)) * width(*insertions))


def _split(text: Any, separator: object = None, *_: object) -> None:
    spend(text.count(separator) if isinstance(separator, type(text)) else len(text) / 2, len(text))


def _rescanned(text: object, *needles: object) -> None:
    """At worst, the operation compares each character of the text with all of the other operands."""
    if needles:
        spend(_length(text) * _length(*needles) / BULK**2)


def _split_from_right(*operands: object) -> None:
    _split(*operands)
    _rescanned(*operands)


def _wrapped(text: object, *others: object) -> None:
    spend(sum(len(word) ** 2 for word in re.findall(r"\S+|\s+", str(text))) / BULK**2)
    _everywhere(text, *(each for each in others if isinstance(each, str)))


def _quadratic(value: object, *others: object) -> None:
    items, characters, _ = weigh([value, others])
    spend((items + characters) ** 2 / BULK)
    _everywhere(value, *(each for each in others if isinstance(each, str)))


def _summed(items: Sized, *start: object) -> None:
    if any(isinstance(each, list | tuple) for each in start):
        spend(len(items) * weigh([items, start])[0] / BULK)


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
    _raised(10, width(*digits))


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
    items, characters, _ = weigh([values])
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
    "generate_lorem_ipsum": lambda *counts: spend((100 + width(*counts)) ** 2),
    "indent": _indented,
    "join": _joined,
    "from_json": lambda text, *_: spend(len(text) / 2, len(text)),
    "pprint": _pretty,
    "replace": _replaced,
    "round": _rounded,
    "rsplit": _split_from_right,
    "split": _split,
    "sum": _summed,
    "wordwrap": _wrapped,
}
