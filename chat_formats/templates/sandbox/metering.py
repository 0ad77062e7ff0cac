"""Makes jinja2 charge the budget for everything that a template does.

Calls, operators, filters and tests are charged in the hooks of `MeteredEnvironment`. For loops, output and
comparisons jinja2 has no hook, so `_InsertCharges` rewrites the template's syntax tree before it is compiled.
In effect `{% for m in messages %}{{ m }}{% endfor %}` becomes:

    {% for m in messages %}{% do spend(steps, characters) %}{{ written(m) }}{% endfor %}
"""

import re
from collections.abc import Callable, Iterable, Mapping, MappingView, Sequence
from functools import partial, wraps
from typing import Any

from jinja2 import nodes
from jinja2.compiler import CodeGenerator, Frame
from jinja2.runtime import Context, LoopContext, Macro
from jinja2.sandbox import ImmutableSandboxedEnvironment, SandboxedFormatter
from jinja2.utils import Namespace
from jinja2.visitor import NodeTransformer

from chat_formats.templates.sandbox import costs
from chat_formats.templates.sandbox.budget import afford, hold, spend

_CALL_STEPS = 10
_DATA = (str, bytes, int, list, tuple, dict, set, range, MappingView)
_MUTABLE = (list, dict, Namespace)
_REPEATED = (nodes.For, nodes.Macro, nodes.CallBlock, nodes.Block)


def _call_of(function: Callable[..., Any], *args: nodes.Expr) -> nodes.Call:
    """A syntax node that calls one of our functions, which a template itself has no way to name."""
    name = nodes.ImportedName(f"{function.__module__}.{function.__name__}")
    return nodes.Call(name, [*args], [], None, None, lineno=args[0].lineno)


def _charge(parts: Iterable[nodes.Node], line: int) -> nodes.Call:
    """A syntax node that pays a step for each node in `parts`. Nested bodies pay for themselves."""
    pending, steps, characters = [*parts], 1.0, 0
    while pending:
        node = pending.pop()
        steps += 1 + len(str(node.value)) / 256 if isinstance(node, nodes.Const) else 1
        characters += len(node.data) if isinstance(node, nodes.TemplateData) else 0
        pending += node.iter_child_nodes(exclude=("body", "else_"))
    return _call_of(spend, nodes.Const(steps, lineno=line), nodes.Const(characters))


def _charged_read(node: nodes.Expr, function: Callable[..., Any] = costs.read) -> nodes.Expr:
    """The expression, wrapped in a function that pays for reading its value. A constant needs none."""
    return node if isinstance(node, nodes.Const) else _call_of(function, node)


class _InsertCharges(NodeTransformer):
    """Adds a charge to each body, and to the operations that jinja2 leaves to Python without a hook."""

    def generic_visit(self, node: Any, *args: Any, **kwargs: Any) -> Any:
        charges = {}
        for name in ("body", "else_"):
            if body := getattr(node, name, None):
                charges[name] = _charge(body, node.lineno or 1)
        if isinstance(node, _REPEATED):
            # Each pass sets up all the variables of the body, even those of branches that are not taken.
            names = {name.name: name for name in node.find_all(nodes.Name)}.values()
            parts = [*node.body, *getattr(node, "defaults", ()), *names]
            charges["body"] = _charge(parts, node.lineno)
        super().generic_visit(node)
        for name, charge in charges.items():
            getattr(node, name).insert(0, nodes.ExprStmt(charge, lineno=charge.lineno))
        return self._with_charged_operands(node)

    def _with_charged_operands(self, node: Any) -> Any:
        match node:
            case nodes.For(test=nodes.Expr() as test):
                node.test = nodes.Or(_charge([test], node.lineno), test, lineno=node.lineno)
            case nodes.FilterBlock():
                node.filter = nodes.Filter(node.filter, "string", [], [], None, None, lineno=node.lineno)
            case nodes.Output():
                node.nodes = [
                    each if isinstance(each, nodes.TemplateData) else _call_of(costs.written, each)
                    for each in node.nodes
                ]
            case nodes.Concat():
                return _call_of(costs.concatenated, *node.nodes)
            case nodes.Compare(ops=[nodes.Operand(op="eq" | "ne", expr=nodes.Const())]):
                pass  # A comparison with a constant takes no longer than the constant, which is paid for.
            case nodes.Compare():
                node.expr = _charged_read(node.expr)
                for each in node.ops:
                    is_search = each.op in ("in", "notin") and each is node.ops[-1]
                    each.expr = _charged_read(each.expr, costs.searched if is_search else costs.read)
            case nodes.Pair():
                node.key = _charged_read(node.key)
            case nodes.Getitem(arg=nodes.Slice()):
                return _call_of(costs.made, node)
            case nodes.Neg(node=operand):
                node.node = _charged_read(operand)
        return node


class _MeteredCodeGenerator(CodeGenerator):
    """Compiles a template with the charges inserted."""

    def visit_Template(self, node: nodes.Template, frame: Frame | None = None) -> None:
        super().visit_Template(_InsertCharges().visit(node).set_environment(self.environment), frame)

    def visit_Call(self, node: nodes.Call, frame: Frame, forward_caller: bool = False) -> None:
        if not isinstance(node.node, nodes.ImportedName):
            super().visit_Call(node, frame, forward_caller=forward_caller)
            return
        self.visit(node.node, frame)  # Our own functions need none of the sandbox's slow checks.
        self.write("(")
        for argument in node.args:
            self.visit(argument, frame)
            self.write(", ")
        self.write(")")


class _PayingFormatter(SandboxedFormatter):
    """A trial run of `str.format` that pays for each field, since a width may come from an argument."""

    def convert_field(self, value: Any, conversion: str | None) -> Any:
        return super().convert_field(costs.read(value), conversion)

    def format_field(self, value: Any, format_spec: str) -> Any:
        afford(0, sum(map(int, re.findall(r"\d+", format_spec))))
        return costs.written(super().format_field(value, format_spec))


class MeteredEnvironment(ImmutableSandboxedEnvironment):
    """jinja2's sandbox, with a charge on each call, operator, subscript, filter and test."""

    code_generator_class = _MeteredCodeGenerator
    intercepted_binops = frozenset(ImmutableSandboxedEnvironment.default_binop_table)

    def meter_filters_and_tests(self) -> None:
        """Wraps the filters and tests in their charges. Call it once, after all of them have been added."""
        _meter(self.filters, costs.FREE_FILTERS)
        _meter(self.tests, costs.FREE_TESTS)

    def call_filter(self, *args: Any, **kwargs: Any) -> Any:
        spend(_CALL_STEPS)
        return super().call_filter(*args, **kwargs)

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        if operator == "+" and isinstance(left, str) and isinstance(right, str):
            hold(text := left + right)
            return text
        if operator in ("+", "-") and type(left) is type(right) is int and abs(left) + abs(right) < 2**60:
            return self.binop_table[operator](left, right)
        return costs.apply(operator, self.binop_table[operator], (left, right), {})

    def getitem(self, obj: Any, argument: Any) -> Any:
        if isinstance(argument, _MUTABLE):  # Such a key could grow, unpaid, before an error prints it.
            return self.undefined(obj=obj, name=type(argument).__name__)
        if type(argument) is int:
            spend(1)
        else:
            costs.read(argument)
        return super().getitem(obj, argument)

    def call(self, context: Context, function: Any, /, *args: Any, **options: Any) -> Any:
        """Calls a macro, a global function or a method for the template, and pays for it."""
        spend(_CALL_STEPS + len(args) + len(options))
        hidden = {name: options.pop(name) for name in ("_loop_vars", "_block_vars") if name in options}
        run = partial(super().call, context, function, **hidden)
        if isinstance(function, Macro | LoopContext):
            spend(_CALL_STEPS + len(getattr(function, "arguments", ())))
            return costs.made(run(*args, **options))
        if function is Namespace or function is dict:
            return run(*map(costs.read, args), **options)
        method = getattr(function, "__wrapped__", None) or function
        name, subject = str(getattr(method, "__name__", "")), getattr(method, "__self__", None)
        if not isinstance(subject, _DATA):
            return costs.apply(name, run, args, options)
        if isinstance(subject, list | dict) and costs.use_collection(name, subject, args):
            return run(*args, **options)
        if isinstance(subject, str) and name in ("format", "format_map"):
            self._try_format(subject, args, args[0] if name == "format_map" and args else options)
            return run(*args, **options)
        if name == "sort" and options.get("key"):
            options["key"] = partial(self.call, context, options["key"])
        return costs.apply(name, lambda _, *rest, **named: run(*rest, **named), (subject, *args), options)

    def _try_format(self, pattern: str, args: Sequence[Any], options: Mapping[str, Any]) -> None:
        spend(len(pattern), len(pattern))
        _PayingFormatter(self).vformat(pattern, args, options)


def _meter(table: dict[str, Any], free: frozenset[str]) -> None:
    table.update({name: _metered(name, each) for name, each in table.items() if name not in free})


def _metered(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    takes_context = hasattr(function, "jinja_pass_arg")

    @wraps(function)
    def metered(*args: Any, **options: Any) -> Any:
        if takes_context:
            return costs.apply(name, partial(function, args[0]), args[1:], options)
        return costs.apply(name, function, args, options)

    return metered
