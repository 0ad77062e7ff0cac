"""Writes charges into a template's code, for the things that jinja2 leaves to Python without a hook.

Those are loops, output, comparisons and the like. In effect `{% for m in messages %}{{ m.role }}{% endfor %}`
becomes:

    for m in messages:
        spend(steps, characters)
        yield written(member(environment, m, "role"))

Where a hook would take longer than the operation, the code calls `lookups` or does the operation itself.
"""

from collections.abc import Callable, Iterable
from typing import Any

from jinja2 import nodes
from jinja2.compiler import CodeGenerator, Frame, MacroRef

from chat_formats.templates.sandbox import costs, lookups
from chat_formats.templates.sandbox.budget import spend

CALL_STEPS = 10
"""What a call costs, beside the work of the function."""

_IMPORTS = (
    f"from {__package__}.budget import current, spend",
    f"from {__package__}.costs import added, concatenated, is_in, made, read, written",
    f"from {__package__}.lookups import assignable, attribute, item, member",
)
_INLINE_TESTS = {
    "defined": ("(not isinstance(", ", Undefined))"),
    "string": ("isinstance(", ", str)"),
}


def _call_of(function: Callable[..., Any], *args: nodes.Expr) -> nodes.Call:
    """A syntax node that calls a function of `_IMPORTS`, which a template itself has no way to name."""
    return nodes.Call(nodes.ImportedName(function.__name__), [*args], [], None, None, lineno=args[0].lineno)


def _is_text(node: nodes.Node) -> bool:
    return isinstance(node, nodes.Const) and isinstance(node.value, str)


def _is_literal(node: nodes.Node) -> bool:
    """Whether a value is spelled out in the template, where its size is paid for."""
    if isinstance(node, nodes.List | nodes.Tuple):
        return all(map(_is_literal, node.items))
    return isinstance(node, nodes.Const)


def _price(parts: Iterable[nodes.Node]) -> tuple[float, int]:
    """The steps for the nodes in `parts`, and the fixed text they write. Nested bodies pay for themselves."""
    pending, steps, characters = [*parts], 1.0, 0
    while pending:
        node = pending.pop()
        steps += 1
        if isinstance(node, nodes.Const):
            steps += len(str(node.value)) / 256
        elif isinstance(node, nodes.Call):
            steps += CALL_STEPS
        elif isinstance(node, nodes.Output):
            characters += sum(len(_fixed_text(each)) for each in node.nodes)
        is_flat = isinstance(node, nodes.ScopedEvalContextModifier)  # Its body never reaches `blockvisit`.
        pending += node.iter_child_nodes(exclude=() if is_flat else ("body", "else_"))
    return steps, characters


def _fixed_text(node: Any) -> str:
    """The text of a piece of output, if it is the same in each rendering."""
    return str(node.data if isinstance(node, nodes.TemplateData) else node.value if _is_text(node) else "")


def _charged(node: nodes.Expr, *others: nodes.Node) -> nodes.Expr:
    """An expression that pays for itself and `others`, as it runs more often than the body around it."""
    charge = _call_of(spend, nodes.Const(_price([node, *others])[0], lineno=node.lineno))
    return nodes.Or(charge, node, lineno=node.lineno)


def _charged_read(node: nodes.Expr) -> nodes.Expr:
    """The expression, made to pay for reading its value. A literal is paid for already."""
    return node if _is_literal(node) else _call_of(costs.read, node)


class MeteredCodeGenerator(CodeGenerator):
    """Compiles a template with the charges inserted."""

    def _write_call(self, function: Callable[..., Any], frame: Frame, *args: nodes.Node | str) -> None:
        """Writes a call to a function of `_IMPORTS`. An argument is a node, or Python's source."""
        self._write(frame, f"{function.__name__}(", *(part for each in args for part in (each, ", ")), ")")

    def _write(self, frame: Frame, *parts: nodes.Node | str) -> None:
        for part in parts:
            if isinstance(part, str):
                self.write(part)
            else:
                self.visit(part, frame)

    def visit_Template(self, node: nodes.Template, frame: Frame | None = None) -> None:
        for line in _IMPORTS:
            self.writeline(line)
        for block in node.find_all(nodes.FilterBlock):  # The filter pays for what the block writes.
            block.filter = nodes.Filter(block.filter, "string", [], [], None, None, lineno=block.lineno)
        super().visit_Template(node, frame)

    def write_commons(self) -> None:
        super().write_commons()
        self.writeline("budget = current.get()")

    def blockvisit(self, body: Iterable[nodes.Node], frame: Frame) -> None:
        steps, characters = _price(body)
        if frame.soft_frame:
            # A branch runs once at most before the next check, so it may overdraw the budget until then.
            self.writeline(f"budget.steps -= {steps}")
            if characters:
                self.writeline(f"budget.characters -= {characters}")
        else:
            if not frame.rootlevel:
                # Each pass sets up all the variables of the body, even those of branches that are not taken.
                names = {name.name for each in body for name in each.find_all(nodes.Name)}
                steps += 1 + max(len(names), len(frame.symbols.loads))
            self.writeline(f"spend({steps}, {characters})")
        super().blockvisit(body, frame)

    def macro_body(self, node: nodes.Macro | nodes.CallBlock, frame: Frame) -> tuple[Frame, MacroRef]:
        node.defaults = [each if isinstance(each, nodes.Const) else _charged(each) for each in node.defaults]
        return super().macro_body(node, frame)

    def visit_For(self, node: nodes.For, frame: Frame) -> None:
        if isinstance(node.test, nodes.Expr):
            node.test = _charged(node.test, node.target)
        super().visit_For(node, frame)

    def visit_Output(self, node: nodes.Output, frame: Frame) -> None:
        def is_paid(piece: nodes.Expr) -> bool:
            return isinstance(piece, nodes.TemplateData) or (_is_text(piece) and not frame.eval_ctx.volatile)

        node.nodes = [each if is_paid(each) else _call_of(costs.written, each) for each in node.nodes]
        super().visit_Output(node, frame)

    def visit_Call(self, node: nodes.Call, frame: Frame, forward_caller: bool = False) -> None:
        if isinstance(node.node, nodes.ImportedName):
            self._write(frame, f"{node.node.importname}(", *node.args, ")")
        else:
            super().visit_Call(node, frame, forward_caller=forward_caller)

    def visit_Concat(self, node: nodes.Concat, frame: Frame) -> None:
        self._write_call(costs.concatenated, frame, *node.nodes)

    def visit_Add(self, node: nodes.BinExpr, frame: Frame) -> None:
        """Pays afterwards. `a + b + c` pays once if `c` runs no code, before which `a + b` must be paid."""
        left = node.left
        if isinstance(left, nodes.Add) and isinstance(node.right, nodes.Const | nodes.Name):
            terms: tuple[nodes.Node | str, ...] = (left.left, " + ", left.right)
        else:
            terms = (left,)
        self._write(frame, "added(", *terms, " + ", node.right, ")")

    def visit_Neg(self, node: nodes.UnaryExpr, frame: Frame) -> None:
        self._write(frame, "(-", _charged_read(node.node), ")")

    def visit_Compare(self, node: nodes.Compare, frame: Frame) -> None:
        match node.ops:
            case [only] if _is_literal(only.expr):
                pass  # Comparing with a literal, or searching in one, takes no longer than it is paid for.
            case [nodes.Operand(op="in" | "notin") as only]:
                negation = "not " if only.op == "notin" else ""
                self._write(frame, f"({negation}is_in(", node.expr, ", ", only.expr, "))")
                return
            case _:
                node.expr = _charged_read(node.expr)
                for each in node.ops:
                    each.expr = _charged_read(each.expr)
        super().visit_Compare(node, frame)

    def visit_Dict(self, node: nodes.Dict, frame: Frame) -> None:
        for pair in node.items:
            pair.key = _charged_read(pair.key)
        super().visit_Dict(node, frame)

    def visit_Getattr(self, node: nodes.Getattr, frame: Frame) -> None:
        look_up = lookups.member if lookups.is_only_key(node.attr) else lookups.attribute
        self._write_call(look_up, frame, "environment", node.node, repr(node.attr))

    def visit_Getitem(self, node: nodes.Getitem, frame: Frame) -> None:
        match node.arg:
            case nodes.Slice():
                self._write(frame, "made(", node.node, "[", node.arg, "])")
            case nodes.Const(value=str(name)) if lookups.is_only_key(name):
                self._write_call(lookups.item, frame, "environment", node.node, node.arg)
            case _:
                super().visit_Getitem(node, frame)

    def visit_NSRef(self, node: nodes.NSRef, frame: Frame) -> None:
        self.writeline(f"assignable({frame.symbols.ref(node.name)})[{node.attr!r}]")

    def visit_Test(self, node: nodes.Test, frame: Frame) -> None:
        if node.name in _INLINE_TESTS and not (node.args or node.kwargs or node.dyn_args or node.dyn_kwargs):
            before, after = _INLINE_TESTS[node.name]
            self._write(frame, before, node.node, after)
        else:
            super().visit_Test(node, frame)
