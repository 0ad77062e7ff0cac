"""Refuses NaN and the infinities as the values of a schema, where orjson would write them as `null`."""

import math

from chat_formats.errors import RequestError
from chat_formats.tools import plain_tool

_OF_NAMES = ("properties", "patternProperties", "$defs", "definitions")


def may_hide_one(text: bytes | str) -> bool:
    """Whether JSON text from orjson may have been written for a value that `check_finite` refuses."""
    if isinstance(text, str) or text.rfind(b"null") < 0:  # `in` takes three times as long.
        return False
    return b'"enum"' in text or b'"const"' in text


def check_finite(value: object, place: str, constrains: bool = False, has_keywords: bool = True) -> None:
    """Elsewhere, as in a `default` or a `maximum`, they do no harm."""
    if isinstance(value, float):
        if constrains and not math.isfinite(value):
            raise RequestError(f"{place} is {value}, which is not a JSON number")
    elif isinstance(value, list | tuple | dict):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            if not isinstance(item, str):
                keyword = key if has_keywords else None
                is_value = constrains or keyword in ("const", "enum")
                check_finite(item, f"{place}/{key}", is_value, keyword not in _OF_NAMES)
    elif callable(value) or hasattr(value, "model_dump") or hasattr(value, "keys"):
        check_finite(plain_tool(value), place, constrains, has_keywords)
