"""Reads the JSON text of a call's arguments without losing how it was written.

`json.loads` rounds numbers and drops repeated keys. Notes and repairs need both as the model wrote them.
"""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterable
from typing import Any

import orjson

STRING_BODY = re.compile(r'(?:[^"\\]++|\\.)*+', re.DOTALL)
"""What stands between the quotes of a string."""
KEY = re.compile(rf'\s*,?\s*("{STRING_BODY.pattern}")\s*:\s*', re.DOTALL)
"""All from the end of one member to the value of the next. The group is the key, with its quotes."""
SEPARATOR = re.compile(r"[\s,]*")


class JsonNumber(str):
    """A number, as it was spelled."""


class JsonObject(list[tuple[str, Any]]):
    """The members of an object, in order and with any repeated keys."""


def spelling_decoder(parse_constant: Callable[[str], Any] = int) -> json.JSONDecoder:
    """A decoder that gives `JsonNumber` and `JsonObject`. By default it refuses `NaN` and `Infinity`."""
    return json.JSONDecoder(
        object_pairs_hook=JsonObject,
        parse_int=JsonNumber,
        parse_float=JsonNumber,
        parse_constant=parse_constant,
    )


decoder = spelling_decoder()


def contents_of(container: list[Any]) -> Iterable[tuple[str | int, Any]]:
    """Each value in a decoded object or array, with its key or index."""
    return container if type(container) is JsonObject else enumerate(container)


def end_of(pattern: re.Pattern[str], text: str, pos: int) -> int:
    """Where the match at `pos` ends. The pattern must be one that can match the empty text."""
    return pattern.match(text, pos).end()  # type: ignore[union-attr]


def spellings_for_grammar(text: str, respell_float: Callable[[str], str]) -> list[str]:
    """A JSON value in the forms to try on a schema's grammar, which takes only the usual spellings.

    Spacing and escapes become a serializer's. The keys are once in their own order and once sorted, since a
    grammar has only some orders of many required keys. Raises `ValueError` if the text cannot be respelled.
    """
    value = json.loads(
        text, parse_int=orjson.Fragment, parse_float=lambda n: orjson.Fragment(respell_float(n))
    )
    try:
        return [orjson.dumps(value, option=option).decode() for option in (None, orjson.OPT_SORT_KEYS)]
    except orjson.JSONEncodeError as error:
        raise ValueError(error) from None
