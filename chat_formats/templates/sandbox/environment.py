"""Compiles and renders a template in jinja2's sandbox, with the helpers that inference engines give it."""

import json
import traceback
from collections import Counter
from collections.abc import Iterator, Mapping, MutableMapping
from datetime import datetime
from functools import wraps
from typing import Any, NoReturn

import jinja2
from jinja2.ext import Extension, do, loopcontrols
from jinja2.filters import do_indent
from jinja2.lexer import Token, TokenStream
from jinja2.nodes import Node, Scope
from jinja2.parser import Parser
from jinja2.utils import Namespace

from chat_formats.templates.errors import Refusal, TemplateError
from chat_formats.templates.sandbox.budget import OverBudget, current
from chat_formats.templates.sandbox.copies import Protected, need_copies
from chat_formats.templates.sandbox.metering import MeteredEnvironment
from chat_formats.templates.sandbox.tojson import tojson
from peg import limits

_FILE_NAME = "<template>"  # What jinja2 calls a template that was made from a string.
_READING_METHODS = ("copy", "count", "fromkeys", "get", "index", "items", "keys", "values")
_CHANGING_METHODS = frozenset([*dir(list), *dir(dict)]).difference(_READING_METHODS)


class _Raised(Exception):
    """The template has called `raise_exception`."""

    pass


class _Generation(Extension):
    """Accepts transformers' `{% generation %}`, which marks text to train on and changes no prompt."""

    tags = {"generation"}  # noqa: RUF012

    def parse(self, parser: Parser) -> Node:
        line = next(parser.stream).lineno
        return Scope(parser.parse_statements(("name:endgeneration",), drop_needle=True), lineno=line)


class _TokenLimit(Extension):
    """Refuses a template with so many tokens that compiling it would take too long."""

    def filter_stream(self, stream: TokenStream) -> Iterator[Token]:
        for count, token in enumerate(stream):
            if count == limits.TEMPLATE_TOKENS:
                raise jinja2.TemplateSyntaxError(f"too many tokens; the limit is {count:,}", token.lineno)
            yield token


class _Sandbox(MeteredEnvironment):
    """A sandbox that lets a template change lists and dicts, once it has copies of them."""

    def is_safe_attribute(self, obj: Any, attr: str, value: Any) -> bool:
        if attr in _CHANGING_METHODS:  # On any object, since `dict.update` changes its argument.
            need_copies()
        is_own = type(obj) in (list, dict, str, Namespace) and not attr.startswith("_")
        return is_own or super().is_safe_attribute(obj, attr, value)

    def make_globals(self, d: MutableMapping[str, Any] | None) -> MutableMapping[str, Any]:
        # Each rendering reads them all, and jinja2's `ChainMap` is slow.
        return {**self.globals, **(d or {})}


def _raise_exception(message: object) -> NoReturn:
    raise _Raised(message)


@wraps(do_indent)
def _indent(text: Any, /, *args: Any, **options: Any) -> str:
    """jinja2's filter begins with `text += "\\n"`, which changes a list."""
    if not isinstance(text, str):
        need_copies()
    return do_indent(text, *args, **options)


def _sameas(value: object, other: object) -> bool:
    """Two messages are never the same, even if the caller has given one dict twice."""
    if value is other and isinstance(value, list | tuple | dict):
        need_copies()
    return value is other


def _is_mapping(value: object) -> bool:
    """Answers for the usual types without asking the abstract class, which is slow."""
    return type(value) is dict or (type(value) is not str and isinstance(value, Mapping))


def _strftime_now(pattern: str) -> str:
    return datetime.now().strftime(pattern)


# jinja2's optimizer is off, because it takes longer than it saves in the renderings that follow.
_ENVIRONMENT = _Sandbox(
    trim_blocks=True,
    lstrip_blocks=True,
    optimized=False,
    extensions=[_Generation, _TokenLimit, do, loopcontrols],
)
_ENVIRONMENT.filters.update(tojson=tojson, from_json=json.loads, indent=_indent)
_ENVIRONMENT.tests.update(sameas=_sameas, mapping=_is_mapping)
_ENVIRONMENT.globals.update(raise_exception=_raise_exception, strftime_now=_strftime_now)
_ENVIRONMENT.meter_filters_and_tests()


class Template:
    """A compiled chat template. Whatever is wrong with it is raised as a `TemplateError`."""

    def __init__(self, text: str) -> None:
        if len(text) > limits.TEMPLATE_LENGTH:
            raise TemplateError(
                f"the template has {len(text):,} characters; the limit is {limits.TEMPLATE_LENGTH:,}"
            )
        self.text = text
        try:
            self._compiled = Protected(_ENVIRONMENT.from_string(text).render)
        except jinja2.TemplateSyntaxError as error:
            raise TemplateError(f"line {error.lineno} of the template: {error.message}") from None
        except (RecursionError, SyntaxError, MemoryError):  # Python's own compiler has its limits.
            raise TemplateError("the template is nested too deeply to be compiled") from None
        except ValueError as error:
            raise TemplateError(f"the template cannot be compiled: {error}") from None

    def render(self, variables: Mapping[str, Any]) -> str:
        """Renders the template, which cannot change the variables. Call it inside `budgeted`.

        `messages` and `tools` must hold only JSON's types.
        """
        current.get().inputs.append(variables)
        try:
            return self._compiled.render(variables)
        except OverBudget as error:
            raise OverBudget(f"{_place(error)}: {error}") from None
        except _Raised as error:
            raise Refusal(f"{_place(error)}: {error}") from None
        except RecursionError as error:
            raise TemplateError(f"{_place(error)}: the recursion does not end") from None
        except Exception as error:  # A template's expressions may raise whatever Python does.
            raise TemplateError(f"{_place(error)}: {type(error).__name__}: {error}") from None


def _place(error: BaseException) -> str:
    """Names the line of the template at which an error was raised, for its message.

    Where the stack runs out depends on how deep the caller was, so a recursion gets the line that repeats.
    """
    frames = traceback.walk_tb(error.__traceback__)
    lines = [line for frame, line in frames if frame.f_code.co_filename == _FILE_NAME]
    if isinstance(error, RecursionError):
        lines = [line for line, _ in Counter(lines).most_common(1)]
    return f"line {lines[-1]} of the template" if lines else "the template"
