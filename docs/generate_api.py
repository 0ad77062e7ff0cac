"""Writes docs/api.md from the docstrings: `python docs/generate_api.py`.

It reads the source and imports none of it, so it needs no extra, and annotations appear as they are written.
A method or property is listed if it has a docstring or the manual's code names it, and is not `PLUMBING`.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from functools import cache
from itertools import pairwise
from pathlib import Path
from textwrap import indent
from typing import NamedTuple

ROOT = Path(__file__).resolve().parent.parent
PAGE = ROOT / "docs" / "api.md"
PACKAGES = (
    "peg",
    "peg.sampling",
    "chat_formats",
    "chat_formats.syntax",
    "chat_formats.templates",
    "chat_formats.serve",
)
PLUG_INS = {"sglang", "vllm"}
"""Only their servers call these adapters."""

PLUMBING = {
    "Arena.__init__", "Arena.compiled", "Arena.from_decoded", "Arena.match_whole", "Arena.reader",
    "Arena.token_ids", "Builder.add", "Calls.is_marked", "Calls.openers",
    "ChatFormat.definition", "ChatFormat.outline", "ChatFormat.start_after", "ChatParser.__init__",
    "ChatStream.__init__", "DeltaStreamer.end", "Failure.at", "Grammar.attachments", "Grammar.from_rules",
    "Grammar.rules", "NamedCall.prefix", "Parser.__init__", "Parser.index", "Parser.parts", "Request.schemas",
    "PegExtension.file_extension", "Rollout.__init__", "Stream.__init__", "Syntax.reply",
}  # fmt: skip
"""Members that would be listed, but that users never call."""

INTRODUCTION = """\
# API reference

Every public name, with its signature and docstring. The other pages of the [manual](../README.md#manual) have
the examples. `python docs/generate_api.py` writes this page, so make changes in the source."""


class Definition(NamedTuple):
    """A class, function or assignment. An assignment's docstring is the string below it."""

    module: str
    name: str
    node: ast.stmt
    doc: str


def parsed(module: str) -> ast.Module:
    path = ROOT.joinpath(*module.split("."))
    return _parsed(path / "__init__.py" if path.is_dir() else path.with_suffix(".py"))


@cache
def _parsed(path: Path) -> ast.Module:
    return ast.parse(path.read_text(encoding="utf-8"))


def definitions(module: str, body: list[ast.stmt]) -> dict[str, Definition]:
    found = {}
    for node, below in pairwise([*body, ast.Pass()]):
        match node:
            case ast.ClassDef() | ast.FunctionDef() | ast.AsyncFunctionDef():
                if not any(ast.unparse(each).endswith(".setter") for each in node.decorator_list):
                    found[node.name] = Definition(module, node.name, node, ast.get_docstring(node) or "")
            case ast.Assign(targets=[target]) | ast.AnnAssign(target=target):
                doc = ast.get_docstring(ast.Module([below], [])) or ""
                for name in map(ast.unparse, getattr(target, "elts", [target])):
                    found[name] = Definition(module, name, node, doc)
    return found


def resolve(module: str, name: str) -> Definition | None:
    """Follows a name, such as `peg.Builder`, through imports. `None` if it is not the library's."""
    if module.partition(".")[0] not in PACKAGES:
        return None
    if "." in name:
        return resolve(*name.rsplit(".", 1))
    if found := definitions(module, parsed(module).body).get(name):
        return found
    for node in ast.walk(parsed(module)):
        if isinstance(node, ast.ImportFrom):
            for alias in node.names:
                if name == (alias.asname or alias.name):
                    return resolve(node.module, alias.name)
    return None


@cache
def exports() -> dict[str, dict[str, Definition]]:
    """For each module of the reference, the definitions of the names in its `__all__`."""
    adapters = sorted({path.stem for path in (ROOT / "chat_formats" / "adapters").glob("[!_]*")} - PLUG_INS)
    return {
        module: {name: resolve(module, name) for name in ast.literal_eval(listed.node.value)}
        for module in (*PACKAGES, *(f"chat_formats.adapters.{name}" for name in adapters))
        if (listed := resolve(module, "__all__"))
    }


def home(definition: Definition | None) -> str | None:
    """The first name under which a definition is exported, which is the heading that describes it."""
    for module, exported in exports().items():
        for name, each in exported.items():
            if each == definition:
                return f"{module}.{name}"
    return None


@cache
def named_in_manual() -> set[str]:
    """The names that code in the manual's other pages calls, uses as an attribute, or quotes alone."""
    pages = "\n".join(page.read_text(encoding="utf-8") for page in PAGE.parent.glob("*.md") if page != PAGE)
    code = "\n".join(re.findall(r"```.*?```|`[^`\n]+`", pages, re.DOTALL))
    return set(re.findall(r"(?<=\.)\w+|\w+(?=\()|(?<=`)\w+(?=`)", code))


def lineage(cls: Definition) -> tuple[list[str], dict[str, Definition]]:
    """A class's bases and members. A base that is not exported is replaced by its own bases and members."""
    bases, members = [], {}
    for base in cls.node.bases:
        found = resolve(cls.module, ast.unparse(base.value if isinstance(base, ast.Subscript) else base))
        if exported := home(found):
            bases.append(link(exported))
        elif found:
            further, inherited = lineage(found)
            bases += further
            members |= {name: member for name, member in inherited.items() if name not in members}
        else:
            bases.append(f"`{ast.unparse(base)}`")
    return list(dict.fromkeys(bases)), members | definitions(cls.module, cls.node.body)


def is_listed(owner: str, member: Definition) -> bool:
    if member.name.startswith("_") or f"{owner}.{member.name}" in PLUMBING:
        return False
    is_field = isinstance(member.node, ast.Assign | ast.AnnAssign)
    return is_field or bool(member.doc) or member.name in named_in_manual()


def link(heading: str) -> str:
    return f"[`{heading}`](#{heading.replace('.', '').lower()})"


def parameters(function: ast.FunctionDef | ast.AsyncFunctionDef) -> str:
    text = re.sub(r"^(self|cls)\b(, )?", "", ast.unparse(function.args))
    # `unparse` leaves out the spaces around a default. The first branch steps over strings.
    return re.sub(r"""('[^']*'|"[^"]*")|=""", lambda found: found[1] or " = ", text)


def default(value: ast.expr | None) -> str:
    """The ` = value` of a field, seen through attrs' `field(...)`."""
    match value:
        case None:
            return ""
        case ast.Call(func=ast.Name("field"), keywords=keywords):
            given = {keyword.arg: keyword.value for keyword in keywords}
            if isinstance(factory := given.get("factory"), ast.Name):
                return f" = {factory.id}()"
            return " = ..." if factory else default(given.get("default"))
    return f" = {ast.unparse(value)}"


def signature(definition: Definition, owner: str = "") -> str:
    name, node = definition.name, definition.node
    match node:
        case ast.AnnAssign():
            return f"{name}: {ast.unparse(node.annotation)}{default(node.value)}"
        case ast.Assign(value=ast.Constant()):
            return name + default(node.value)
        case ast.Assign() | ast.ClassDef():
            return name
    decorators = set(map(ast.unparse, node.decorator_list))
    returns = ast.unparse(node.returns)
    if decorators & {"property", "cached_property"}:
        return f"{name}: {returns}"
    if decorators & {"classmethod", "staticmethod"}:
        name = f"{owner}.{name}"
    return f"{'async ' * isinstance(node, ast.AsyncFunctionDef)}{name}({parameters(node)}) -> {returns}"


def class_blocks(cls: Definition) -> Iterator[str]:
    bases, members = lineage(cls)
    if "__init__" in members and f"{cls.name}.__init__" not in PLUMBING:
        yield f"`{cls.name}({parameters(members['__init__'].node)})`"
    if bases:
        yield f"Extends {', '.join(bases)}."
    yield cls.doc
    yield "\n".join(
        f"- `{signature(member, cls.name)}`" + (f"<br>\n{indent(member.doc, '  ')}" if member.doc else "")
        for member in members.values()
        if is_listed(cls.name, member)
    )


def blocks() -> Iterator[str]:
    yield INTRODUCTION
    yield "\n".join(f"- {link(module)}" for module in exports())
    for module, exported in exports().items():
        yield f"## {module}"
        yield ast.get_docstring(parsed(module)) or ""
        for name, definition in exported.items():
            yield f"### {module}.{name}"
            if (heading := home(definition)) != f"{module}.{name}":
                yield f"The same as {link(heading)}."
            elif isinstance(definition.node, ast.ClassDef):
                yield from class_blocks(definition)
            else:
                yield f"`{signature(definition)}`" if signature(definition) != name else ""
                yield definition.doc


def reference() -> str:
    return "\n\n".join(filter(None, blocks())) + "\n"


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8", newline="\n")
