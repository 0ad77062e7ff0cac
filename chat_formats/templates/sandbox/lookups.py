"""Finds `value.name` and `value["name"]` in the kinds of value that templates mostly meet.

The sandbox's own look-up tries the wrong place first, catches the exception, and checks what it has found.
These functions give the same answers directly, and ask the sandbox wherever there is something to check.
"""

from typing import Any

from jinja2 import Environment
from jinja2.runtime import LoopContext, Undefined
from jinja2.utils import Namespace

from chat_formats.templates.sandbox.copies import need_copies

TEXT_METHODS = frozenset(name for name in dir(str) if not name.startswith(("_", "format")))
"""The methods of a text that need no guard. `format` and `format_map` can look up attributes."""

_DICT_ATTRIBUTES = frozenset(dir(dict))
_SAFE_ATTRIBUTES: dict[type, frozenset[str]] = {
    str: TEXT_METHODS,
    dict: frozenset(["get", "items", "keys", "values"]),
    LoopContext: frozenset(["first", "index", "index0", "last", "length", "nextitem", "previtem"]),
}
_attribute_of = object.__getattribute__


def is_only_key(name: str) -> bool:
    """Whether a name is public, and can be nothing but a key in a dict."""
    return name not in _DICT_ATTRIBUTES and not name.startswith("_")


def member(environment: Environment, value: Any, name: str) -> Any:
    """`value.name`, for a name that `is_only_key`."""
    if type(value) is dict:
        return value[name] if name in value else Undefined(None, value, name)
    if type(value) is Namespace and name in (members := _attribute_of(value, "_Namespace__attrs")):
        return members[name]
    return attribute(environment, value, name)


def attribute(environment: Environment, value: Any, name: str) -> Any:
    """`value.name`, for any name."""
    if name in _SAFE_ATTRIBUTES.get(type(value), ()):
        return getattr(value, name)
    return environment.getattr(value, name)


def item(environment: Environment, value: Any, name: str) -> Any:
    """`value["name"]`, for a name that `is_only_key`."""
    if type(value) is dict:
        return value[name] if name in value else Undefined(None, value, name)
    return environment.getitem(value, name)


def assignable(value: Any) -> Any:
    """Where `{% set value.name %}` stores. In its block form, jinja2 takes a dict for a namespace too."""
    if type(value) is Namespace:
        return _attribute_of(value, "_Namespace__attrs")
    need_copies()
    return value
