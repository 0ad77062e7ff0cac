"""Compiles and renders a template in jinja2's sandbox, with the helpers that inference engines give it."""

import json
import traceback
from collections.abc import Iterator, Mapping, MappingView
from datetime import datetime
from typing import Any, NoReturn

import jinja2
from jinja2.ext import Extension, do, loopcontrols
from jinja2.lexer import Token, TokenStream
from jinja2.nodes import Node, Scope
from jinja2.parser import Parser
from jinja2.utils import Namespace

from chat_formats.templates.errors import Refusal, TemplateError
from chat_formats.templates.sandbox.budget import OverBudget, allow_for
from chat_formats.templates.sandbox.metering import MeteredEnvironment
from peg import limits

_FILE_NAME = "<template>"  # What jinja2 calls a template that was made from a string.
_DICT_ATTRIBUTES = frozenset(dir(dict))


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
    """A sandbox that lets a template change lists and dicts. That is safe, as it is given only copies."""

    def getattr(self, obj: Any, attribute: str) -> Any:
        if type(obj) is dict and attribute in obj and attribute not in _DICT_ATTRIBUTES:
            return obj[attribute]  # jinja2 finds the key only after an AttributeError, which is slow.
        return super().getattr(obj, attribute)

    def is_safe_attribute(self, obj: Any, attr: str, value: Any) -> bool:
        is_own = type(obj) in (list, dict, str, Namespace) and not attr.startswith("_")
        return is_own or super().is_safe_attribute(obj, attr, value)


def _copied(value: Any) -> Any:
    """A deep copy of the plain containers in a value. Other objects are shared."""
    if type(value) is dict:
        return {key: _copied(item) for key, item in value.items()}
    return type(value)(map(_copied, value)) if type(value) in (list, tuple) else value


def _raise_exception(message: object) -> NoReturn:
    raise _Raised(message)


def _tojson(
    value: object,
    ensure_ascii: bool = False,
    indent: int | str | None = None,
    separators: tuple[str, str] | None = None,
    sort_keys: bool = False,
) -> str:
    """The filter as transformers defines it. Unlike jinja2's own, it escapes no HTML."""
    return json.dumps(
        value,
        ensure_ascii=ensure_ascii,
        indent=indent,
        separators=separators,
        sort_keys=sort_keys,
        default=_listed,
    )


def _listed(value: object) -> list[object]:
    """Lets `tojson` write a generator or a dict's view as an array, as the C++ engines do."""
    if not isinstance(value, Iterator | MappingView):
        raise TypeError(f"Object of type {type(value).__name__} is not JSON serializable")
    return [*value]  # type: ignore[misc]


def _strftime_now(pattern: str) -> str:
    return datetime.now().strftime(pattern)


# jinja2's optimizer is off, because it takes longer than it saves in the renderings that follow.
_ENVIRONMENT = _Sandbox(
    trim_blocks=True,
    lstrip_blocks=True,
    optimized=False,
    extensions=[_Generation, _TokenLimit, do, loopcontrols],
)
_ENVIRONMENT.filters.update(tojson=_tojson, from_json=json.loads)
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
            self._compiled = _ENVIRONMENT.from_string(text)
        except jinja2.TemplateSyntaxError as error:
            raise TemplateError(f"line {error.lineno} of the template: {error.message}") from None
        except (RecursionError, SyntaxError, MemoryError):  # Python's own compiler has its limits.
            raise TemplateError("the template is nested too deeply to be compiled") from None
        except ValueError as error:
            raise TemplateError(f"the template cannot be compiled: {error}") from None

    def render(self, variables: Mapping[str, Any]) -> str:
        """Renders the template with copies of the variables. Call it inside `budgeted`."""
        try:
            copies = _copied(dict(variables))
            allow_for(copies)
            return self._compiled.render(copies)
        except OverBudget as error:
            raise OverBudget(f"{_place(error)}: {error}") from None
        except _Raised as error:
            raise Refusal(f"{_place(error)}: {error}") from None
        except RecursionError as error:
            raise TemplateError(f"{_place(error)}: the recursion does not end") from None
        except Exception as error:  # A template's expressions may raise whatever Python does.
            raise TemplateError(f"{_place(error)}: {type(error).__name__}: {error}") from None


def _place(error: BaseException) -> str:
    """Names the line of the template at which an error was raised, for its message."""
    frames = traceback.walk_tb(error.__traceback__)
    lines = [line for frame, line in frames if frame.f_code.co_filename == _FILE_NAME]
    return f"line {lines[-1]} of the template" if lines else "the template"
