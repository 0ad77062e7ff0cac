"""What the tags inside a value mean. They turn a model's own spelling into JSON text.

In Python's `(True, 'a')`, an `array` tag covers it all, `nothing` each parenthesis, and `true` the word
`True`. A `string` tag covers `'a'`, with `characters` around `a`. That becomes `[true, "a"]`.
"""

from __future__ import annotations

from contextlib import suppress
from functools import lru_cache
from json.encoder import encode_basestring, encode_basestring_ascii
from typing import TypeAlias

import orjson

DROP, KEEP, ESCAPE = range(3)
"""What happens to the text directly inside a tag. To escape is to write it inside a JSON string."""

Translation: TypeAlias = tuple[str, int, str]
"""What a tag writes when it opens, what happens to its text, and what it writes when it closes."""

TRANSLATIONS: dict[str, Translation] = {
    "string": ('"', DROP, '"'),
    "characters": ("", ESCAPE, ""),
    "nothing": ("", DROP, ""),
    "array": ("[", KEEP, "]"),
    **{text: (text, DROP, "") for text in ("true", "false", "null", "{", "}", "]", ",", ":")},
}
"""All such tags but `escape`, which writes `escape_in_json` of its text."""

_LONG = 300


def escaped(text: str) -> str:
    """Text as it stands inside a JSON string."""
    if len(text) > _LONG:
        try:
            return str(memoryview(orjson.dumps(text))[1:-1], "utf-8")
        except orjson.JSONEncodeError:  # It is much faster, but refuses lone surrogates.
            pass
    return encode_basestring(text)[1:-1]


def meaning_of(escape: str) -> str:
    """What a backslash escape stands for. An unknown one is kept."""
    with suppress(UnicodeError):
        units = escape.replace("\\/", "/").encode("ascii").decode("unicode_escape")
        return units.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")
    return escape


@lru_cache(maxsize=1024)
def escape_in_json(escape: str) -> str:
    """A backslash escape, as JSON spells it."""
    return encode_basestring_ascii(meaning_of(escape))[1:-1]
