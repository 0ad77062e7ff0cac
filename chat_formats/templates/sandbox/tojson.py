"""The filter `tojson`, which takes most of the time of a prompt with tools."""

import json
from collections.abc import Iterator, MappingView
from json.encoder import encode_basestring
from typing import Any

from attrs import define

from chat_formats.templates.sandbox import costs
from chat_formats.templates.sandbox.budget import BULK, hold, scan, spend

_STEPS = 5
"""What it costs to write even the smallest value."""


def tojson(
    value: object,
    ensure_ascii: bool = False,
    indent: int | str | None = None,
    separators: tuple[str, str] | None = None,
    sort_keys: bool = False,
) -> str:
    """The filter as transformers defines it, which pays for itself. Unlike jinja2's, it escapes no HTML."""
    is_usual = not ensure_ascii and separators is None and not sort_keys
    if is_usual and indent is None:
        items, characters, _ = costs.weigh((value,))
        scan(_STEPS + items + characters / BULK, characters)
        return hold(_ON_ONE_LINE.encode(value))
    layout = _Layout(costs.width(indent, costs.read(separators)))
    encoder = json.JSONEncoder(
        ensure_ascii=ensure_ascii,
        indent=indent,
        separators=separators,
        sort_keys=sort_keys,
        default=lambda each: layout.paid(_expanded(costs.read(_listed(each)))),
    )
    if is_usual and type(indent) is int:
        pieces: list[str] = []
        _indent_into(layout.paid(value), "\n", " " * indent, encoder, pieces)
        return hold("".join(pieces))
    return hold(encoder.encode(layout.paid(value)))


@define
class _Layout:
    """Pays for a value with its indentation and separators, and then for each generator found inside it."""

    width: int
    depth: int = 0
    """That of the whole value, and so the deepest at which a generator can stand in it."""
    characters: int = 0

    def paid(self, value: object) -> object:
        items, characters, depth = costs.weigh((value,))
        self.characters += characters + items * (self.depth + depth) * self.width
        self.depth = self.depth or depth
        scan(_STEPS + items * (2 + depth / 4) + (characters + self.width) / BULK, self.characters)
        return value


def _indent_into(value: Any, newline: str, indent: str, encoder: json.JSONEncoder, pieces: list[str]) -> None:
    """Adds what the encoder would write. That is slow to indent, with a generator for each level."""
    if type(value) is str:
        pieces.append(encode_basestring(value))
    elif type(value) is dict and {*map(type, value)} == {str}:
        before, inner = "{", newline + indent
        for key, each in value.items():
            pieces.append(f"{before}{inner}{encode_basestring(key)}: ")
            _indent_into(each, inner, indent, encoder, pieces)
            before = ","
        pieces.append(newline + "}")
    elif type(value) is list and value:
        before, inner = "[", newline + indent
        for each in value:
            pieces.append(before + inner)
            _indent_into(each, inner, indent, encoder, pieces)
            before = ","
        pieces.append(newline + "]")
    elif value is None or type(value) in (int, float, bool):
        pieces.append(_ON_ONE_LINE.encode(value))
    else:
        spend(_STEPS)
        pieces.append(encoder.encode(value).replace("\n", newline))


def _listed(value: object) -> list[object]:
    """Lets `tojson` write a generator or a dict's view as an array, as the C++ engines do."""
    if not isinstance(value, Iterator | MappingView):
        raise TypeError(f"Object of type {type(value).__name__} is not JSON serializable")
    return [*value]  # type: ignore[misc]


def _expanded(value: object) -> object:
    """A value that is paid for, with each generator in it as a list, so that its depth can be measured."""
    if isinstance(value, Iterator | MappingView):
        value = costs.read(_listed(value))
    if isinstance(value, dict):
        return {key: _expanded(each) for key, each in value.items()}
    return [*map(_expanded, value)] if isinstance(value, list | tuple) else value


_ON_ONE_LINE = json.JSONEncoder(ensure_ascii=False, default=_listed)
