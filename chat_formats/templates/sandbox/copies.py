"""Keeps a template from changing the caller's lists and dicts.

Copying them takes about as long as rendering, and hardly any template changes a value. So a template gets
the caller's own values until it is about to do something that could change one. Then the rendering starts
again with copies, as do all of that template's later ones.

A template can change a value by a method such as `append`, by `{% set value.name %}` and by the filter
`indent`. It can tell a value from its copy by the test `sameas`. Each of these calls `need_copies`.
"""

from collections.abc import Callable, Mapping
from contextvars import ContextVar
from typing import Any

from attrs import define

from chat_formats.templates.sandbox.budget import current

_SCALARS = frozenset([str, int, float, bool, type(None)])
_JSON_VARIABLES = ("messages", "tools")
"""These hold only JSON's types, by contract. They are the large ones, and are not looked through."""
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
        others = [value for name, value in variables.items() if name not in _JSON_VARIABLES]
        if not self._needs_copies and _is_plain(others):
            budget = current.get()
            before = budget.steps, budget.characters, [*budget.inputs]
            try:
                return self._run(variables, has_copies=False)
            except _StartAgain:
                self._needs_copies = True
                budget.steps, budget.characters, budget.inputs = before  # It costs what later ones will.
        return self._run(_copied(dict(variables)), has_copies=True)

    def _run(self, variables: Mapping[str, Any], has_copies: bool) -> str:
        token = _has_copies.set(has_copies)
        try:
            return self._render(variables)
        finally:
            _has_copies.reset(token)


def _is_plain(value: Any) -> bool:
    if type(value) not in (list, tuple, dict):
        return type(value) in _SCALARS
    items = value.values() if type(value) is dict else value
    return _SCALARS.issuperset(map(type, items)) or all(map(_is_plain, items))


def _copied(value: Any) -> Any:
    """A deep copy of the plain containers in a value. Other objects are shared."""
    if type(value) is dict:
        return {key: _copied(item) for key, item in value.items()}
    return type(value)(map(_copied, value)) if type(value) in (list, tuple) else value
