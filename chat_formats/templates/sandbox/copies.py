"""Keeps a template from changing the caller's lists and dicts.

Copying them takes about as long as rendering, and hardly any template changes a value. So a template gets
the caller's own values until it is about to do something that could change one. Then the rendering starts
again with copies, as do all of that template's later ones.
"""

from collections.abc import Callable, Mapping
from contextvars import ContextVar
from typing import Any

from attrs import define

_PLAIN = frozenset([str, int, float, bool, type(None), list, tuple, dict])
_has_copies: ContextVar[bool] = ContextVar("has_copies", default=False)


class _StartAgain(BaseException):
    """Ends a rendering that needs copies. It is no `Exception`, since jinja2 swallows those in places."""


def need_copies() -> None:
    """Returns only if the rendering has copies. Call it before anything that could change a value."""
    if not _has_copies.get():
        raise _StartAgain


@define
class Protected:
    """A template's function for rendering, which is given copies when it needs them."""

    _render: Callable[[Mapping[str, Any]], str]
    _needs_copies: bool = False

    def render(self, variables: Mapping[str, Any]) -> str:
        # A function among the variables might change its arguments, and an iterator cannot start again.
        if not self._needs_copies and _PLAIN.issuperset(map(type, variables.values())):
            try:
                return self._run(variables, has_copies=False)
            except _StartAgain:
                self._needs_copies = True
        return self._run(_copied(dict(variables)), has_copies=True)

    def _run(self, variables: Mapping[str, Any], has_copies: bool) -> str:
        token = _has_copies.set(has_copies)
        try:
            return self._render(variables)
        finally:
            _has_copies.reset(token)


def _copied(value: Any) -> Any:
    """A deep copy of the plain containers in a value. Other objects are shared."""
    if type(value) is dict:
        return {key: _copied(item) for key, item in value.items()}
    return type(value)(map(_copied, value)) if type(value) in (list, tuple) else value
