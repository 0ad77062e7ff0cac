"""Imports point one way, and the two packages load no extra."""

import ast
import subprocess
import sys

import pytest

import chat_formats
import peg
from tests.support import ROOT

LAYERS = [
    "peg.errors peg.limits peg.gguf_header peg.vocabulary peg.base peg.dialect",
    "peg.automata",
    "peg.definition",
    "peg.parsing",
    "peg.gbnf",
    "peg.schema",
    "peg.grammar peg.emit",
    "peg.arena peg.builder peg.checking",
    "peg",
    "peg.sampling",
    "chat_formats.notes",
    "chat_formats.errors chat_formats.tools chat_formats.content chat_formats.prompt",
    "chat_formats.messages chat_formats.request chat_formats.toolbox",
    "chat_formats.combinators",
    "chat_formats.reading chat_formats.parser chat_formats.starts",
    "chat_formats.syntax",
    "chat_formats.format",
    "chat_formats.checking chat_formats.models",
    "chat_formats.registry",
    "chat_formats.templates",
    "chat_formats",
    "chat_formats.adapters",
    "chat_formats.serve",
    "chat_formats.cli chat_formats.__main__",
]
LAYER_OF = {name: height for height, layer in enumerate(LAYERS) for name in layer.split()}
SOURCES = sorted(
    path.relative_to(ROOT) for name in ("peg", "chat_formats") for path in (ROOT / name).rglob("*.py")
)


def layer(module):
    top = ".".join(module.split(".")[:2])
    return LAYER_OF.get(top, LAYER_OF.get(top.split(".")[0], -1))


def imported(path):
    for node in ast.walk(ast.parse((ROOT / path).read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_imports_point_one_way():
    upward = []
    for path in SOURCES:
        module = ".".join(path.with_suffix("").parts).removesuffix(".__init__")
        assert ".".join(module.split(".")[:2]) in LAYER_OF, f"{module} is in no layer"
        upward += [(module, name) for name in imported(path) if layer(name) > layer(module)]
    assert upward == []


def test_parsing_and_grammars_load_no_extra():
    program = (
        "import sys, chat_formats; chat_formats.get('qwen3').parser([{'name': 'f'}]).grammar().accepts('a');"
        "print(*{'numpy', 'jinja2', 'gguf'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], cwd=ROOT).strip() == b""


@pytest.mark.parametrize("package", [peg, chat_formats, chat_formats.syntax])
def test_every_public_name_is_in_the_manual(package):
    manual = "".join(page.read_text(encoding="utf-8") for page in (ROOT / "docs").glob("*.md"))
    assert [name for name in package.__all__ if name not in manual] == []
