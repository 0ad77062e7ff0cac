"""Formats by name."""

from importlib import import_module

from chat_formats.errors import RequestError
from chat_formats.format import ChatFormat
from chat_formats.models import MODULES

_formats: dict[str, ChatFormat] = {}


def names() -> list[str]:
    """The names that `get` knows."""
    return sorted({*MODULES, *_formats})


def get(name: str) -> ChatFormat:
    """The format of this name, in any letter case."""
    key = str(name).lower()
    if key not in _formats:
        if key not in MODULES:
            raise _unknown(key)
        for value in vars(import_module(f"chat_formats.models.{MODULES[key]}")).values():
            if isinstance(value, ChatFormat):
                _formats.setdefault(value.name, value)
    return _formats[key]


def register(chat_format: ChatFormat) -> ChatFormat:
    """Make a format of your own known to `get` and `names`."""
    if not isinstance(chat_format, ChatFormat):
        raise RequestError(f"register takes a ChatFormat, not {type(chat_format).__name__}")
    key = chat_format.name.lower()
    if key in MODULES or _formats.setdefault(key, chat_format) is not chat_format:
        raise RequestError(f"there is already a format named {chat_format.name!r}")
    return chat_format


def _unknown(name: str) -> RequestError:
    from difflib import get_close_matches

    nearest = get_close_matches(name, names(), n=3, cutoff=0)
    return RequestError(f"there is no format named {name!r}; the nearest are {', '.join(nearest)}")
