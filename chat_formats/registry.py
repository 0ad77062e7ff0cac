"""Looks formats up by name: first those that were registered, then the built-in ones and their aliases."""

from functools import cache
from importlib import import_module

from chat_formats.errors import RequestError
from chat_formats.format import ChatFormat
from chat_formats.models import MODULES

_registered: dict[str, ChatFormat] = {}


def names() -> list[str]:
    """The names of the formats, without their aliases."""
    return sorted({*MODULES, *_registered})


def get(name: str) -> ChatFormat:
    """The format of this name, or the one that vLLM, SGLang or ollama calls so, in any letter case."""
    key = str(name).lower()
    return _registered.get(key) or built_in(key if key in MODULES else _meant_by(key))


def of_model(model: str) -> ChatFormat | None:
    """The format for a model's id or path, such as `qwen3-coder:30b`, if it is of a known family."""
    from chat_formats.models.aliases import name_for_model

    name = model.lower() if model.lower() in names() else name_for_model(model)
    return get(name) if name else None


def register(chat_format: ChatFormat) -> ChatFormat:
    """Make a format of your own known to `get` and `names`.

    It takes the place of a built-in format or an alias of that name. A name can be registered only once.
    """
    if not isinstance(chat_format, ChatFormat):
        raise RequestError(f"register takes a ChatFormat, not {type(chat_format).__name__}")
    key = chat_format.name.lower()
    if _registered.setdefault(key, chat_format) is not chat_format:
        raise RequestError(f"there is already a format named {chat_format.name!r}")
    return chat_format


@cache
def built_in(name: str) -> ChatFormat:
    """The built-in format of this name, even if a registered one has taken its place in `get`."""
    values = vars(import_module(f"chat_formats.models.{MODULES[name]}")).values()
    return next(value for value in values if isinstance(value, ChatFormat) and value.name == name)


def _meant_by(alias: str) -> str:
    """The name of the built-in format that has this alias. If none has, the error suggests near names."""
    from chat_formats.models.aliases import ALIASES, NO_FORMAT

    if alias in ALIASES:
        return ALIASES[alias]
    from difflib import get_close_matches

    nearest = get_close_matches(alias, {*names(), *ALIASES}, n=3, cutoff=0)
    advice = NO_FORMAT.get(alias, f"the nearest are {', '.join(nearest)}")
    raise RequestError(f"there is no format named {alias!r}; {advice}")
