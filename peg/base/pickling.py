"""Pickles that an earlier release wrote."""

from typing import Any, TypeVar

from attrs import NOTHING, fields

Class = TypeVar("Class", bound=type[Any])


def unpickled_with_defaults(cls: Class) -> Class:
    """For an attrs class that has gained fields, which attrs would leave unset. They need plain defaults."""
    restore = cls.__setstate__
    defaults = {field.name: field.default for field in fields(cls) if field.default is not NOTHING}
    cls.__setstate__ = lambda self, state: restore(self, defaults | state)
    return cls
