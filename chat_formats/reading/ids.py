"""Ids for calls that a model wrote without one.

An id style is text with fields: `{name}` is the tool's name, `{index}` counts the calls of the reply from
zero, and `{random:9}` is nine letters and digits.
"""

import os
import re
from functools import lru_cache
from hashlib import shake_128
from random import Random

DEFAULT_STYLE = "call_{random:24}"
_FIELD = re.compile(r"(\{(?:name|index|random:[1-9][0-9]?)\})")

_noise = Random()  # A system call for each id would be a tenth of a short parse.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_noise.seed)


def style_parts(style: str) -> tuple[str, ...]:
    """Its fields and the texts between them, in order."""
    return tuple(filter(None, _FIELD.split(style)))


def random_length(part: str) -> int:
    """The length of a random field, and zero for any other part."""
    return int(part[8:-1]) if part.startswith("{random:") and _FIELD.fullmatch(part) else 0


def new_id(style: str, name: str, index: int, seed: object) -> str:
    text = ""
    for part, length in _fields(style):
        if not length:
            text += name if part == "{name}" else str(index) if part == "{index}" else part
        elif seed is None:
            text += f"{_noise.getrandbits(4 * length):x}".zfill(length)
        else:
            text += shake_128(f"{seed} {index}".encode()).hexdigest(length)[:length]
    return text


@lru_cache(maxsize=64)
def _fields(style: str) -> list[tuple[str, int]]:
    return [(part, random_length(part)) for part in style_parts(style)]
