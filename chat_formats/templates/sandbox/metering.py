"""Makes jinja2 charge the budget for a template's calls, operators, subscripts, filters and tests.

These have hooks in jinja2's sandbox. For everything else, the `compiler` writes charges into the code.
"""

import re
from collections.abc import MappingView
from functools import partial, wraps
from types import BuiltinMethodType
from typing import Any

from jinja2.runtime import Context, LoopContext, Macro
from jinja2.sandbox import ImmutableSandboxedEnvironment, SandboxedFormatter
from jinja2.utils import Namespace

from chat_formats.templates.sandbox import costs
from chat_formats.templates.sandbox.budget import BULK, afford, spend
from chat_formats.templates.sandbox.compiler import CALL_STEPS, MeteredCodeGenerator
from chat_formats.templates.sandbox.lookups import TEXT_METHODS

_DATA = (str, bytes, int, list, tuple, dict, set, range, MappingView)
_MUTABLE = (list, dict, Namespace)
_OPERATORS = {
    name: costs.metered(name, each)
    for name, each in ImmutableSandboxedEnvironment.default_binop_table.items()
}
_TEXT_METHODS = {name: costs.metered(name, getattr(str, name)) for name in TEXT_METHODS}


class _PayingFormatter(SandboxedFormatter):
    """`str.format`, which pays for each field, since a width may come from an argument."""

    def convert_field(self, value: Any, conversion: str | None) -> Any:
        return super().convert_field(costs.read(value), conversion)

    def format_field(self, value: Any, format_spec: str) -> Any:
        afford(0, sum(map(int, re.findall(r"\d+", format_spec))))
        return costs.written(super().format_field(value, format_spec))


class MeteredEnvironment(ImmutableSandboxedEnvironment):
    """jinja2's sandbox, with a charge on each call, operator, subscript, filter and test."""

    code_generator_class = MeteredCodeGenerator
    intercepted_binops = frozenset(ImmutableSandboxedEnvironment.default_binop_table)

    def meter_filters_and_tests(self) -> None:
        """Wraps the filters and tests in their charges. Call it once, after all of them have been added."""
        _meter(self.filters, costs.FREE_FILTERS | {"tojson"})  # That one pays for itself.
        _meter(self.tests, costs.FREE_TESTS)

    def call_filter(self, *args: Any, **kwargs: Any) -> Any:
        spend(CALL_STEPS)
        return super().call_filter(*args, **kwargs)

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        if type(left) is type(right) is int and operator != "**" and abs(left) + abs(right) < costs.SMALL:
            return self.binop_table[operator](left, right)
        return _OPERATORS[operator](left, right)

    def getitem(self, obj: Any, argument: Any) -> Any:
        if type(obj) is list and type(argument) is int and -len(obj) <= argument < len(obj):
            return obj[argument]
        if type(obj) is dict and type(argument) is str and len(argument) <= BULK and argument in obj:
            return obj[argument]
        if isinstance(argument, _MUTABLE):  # Such a key could grow, unpaid, before an error prints it.
            return self.undefined(obj=obj, name=type(argument).__name__)
        spend(1)
        return super().getitem(obj, argument if type(argument) is int else costs.read(argument))

    def call(
        self,
        context: Context,
        function: Any,
        /,
        *args: Any,
        _loop_vars: object = None,
        _block_vars: object = None,
        **options: Any,
    ) -> Any:
        """Calls a macro, a global function or a method for the template, and pays for it.

        jinja2's own way to call is slow. It is left out for what is known to be safe and to need no context.
        """
        if type(function) is BuiltinMethodType and not options:
            name, subject = function.__name__, function.__self__
            if type(subject) is dict and costs.use_collection(name, subject, args):
                return function(*args)
            if type(subject) is str and name in _TEXT_METHODS:
                return _TEXT_METHODS[name](subject, *args)
        if type(function) is Macro:
            spend(CALL_STEPS + len(args) + len(options) + len(function.arguments))
            return costs.made(function(context.eval_ctx, *args, **options))
        spend(CALL_STEPS + len(args) + len(options))
        if function is Namespace or function is dict:
            return function(*map(costs.read, args), **options)
        run = partial(super().call, context, function, _loop_vars=_loop_vars, _block_vars=_block_vars)
        if isinstance(function, LoopContext):
            return costs.made(run(*args, **options))
        method = getattr(function, "__wrapped__", None) or function
        name, subject = str(getattr(method, "__name__", "")), getattr(method, "__self__", None)
        if not isinstance(subject, _DATA):
            return costs.metered(name, run)(*args, **options)
        if isinstance(subject, list | dict) and costs.use_collection(name, subject, args):
            return run(*args, **options)
        if isinstance(subject, str) and name in ("format", "format_map"):
            spend(len(subject), len(subject))
            fields = args[0] if name == "format_map" and args else options
            text = _PayingFormatter(self).vformat(subject, args, fields)
            # `Markup` escapes its fields and `format_map` checks its arguments, so for them that was a trial.
            return text if type(subject) is str and name == "format" else run(*args, **options)
        if name == "sort" and options.get("key"):
            options["key"] = partial(self.call, context, options["key"])
        paying = costs.metered(name, lambda _, /, *rest, **named: run(*rest, **named))
        return paying(subject, *args, **options)


def _meter(table: dict[str, Any], free: frozenset[str]) -> None:
    for name in table.keys() - free:
        takes_context = hasattr(table[name], "jinja_pass_arg")
        table[name] = wraps(table[name])(costs.metered(name, table[name], skipped=int(takes_context)))
