"""Refuses NaN and the infinities as the values of a schema, where orjson would write them as `null`."""

import math

from chat_formats.errors import RequestError
from chat_formats.tools import plain_tool


def check_finite(value: object, place: str, constrains: bool = False) -> None:
    """Elsewhere, as in a `default` or a `maximum`, they do no harm."""
    if isinstance(value, float):
        if constrains and not math.isfinite(value):
            raise RequestError(f"{place} is {value}, which is not a JSON number")
    elif isinstance(value, list | tuple | dict):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            if not isinstance(item, str):
                check_finite(item, f"{place}/{key}", constrains or key in ("const", "enum"))
    elif callable(value) or hasattr(value, "model_dump") or hasattr(value, "keys"):
        check_finite(plain_tool(value), place, constrains)
