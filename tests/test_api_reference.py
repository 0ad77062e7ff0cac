"""The API reference is current, and what it lists can be imported."""

import ast
import subprocess
import sys
from importlib import import_module

import pytest

import chat_formats
import peg
from docs import generate_api

PACKAGES = ["peg", "chat_formats", "chat_formats.syntax", "chat_formats.templates"]


def section(heading):
    return generate_api.reference().partition(f"### {heading}\n")[2].partition("\n##")[0]


def test_the_page_is_current():
    is_current = generate_api.PAGE.read_text(encoding="utf-8") == generate_api.reference()
    assert is_current, "docs/api.md is stale: run `python docs/generate_api.py`"


def test_every_exported_name_has_a_docstring():
    exported = [each for names in generate_api.exports().values() for each in names.values()]
    assert sorted({f"{each.module}.{each.name}" for each in exported if not each.doc}) == []


def test_an_adapter_that_is_a_package_is_listed():
    assert section("chat_formats.adapters.xgrammar.to_structural_tag")


def test_plumbing_is_left_out():
    assert "`parse(" in section("peg.Arena")
    assert "`program" not in section("peg.Arena")
    assert "`attachments" not in section("peg.Grammar")
    assert "`token_program" not in section("chat_formats.ChatParser")


def test_a_base_that_is_not_exported_gives_its_members():
    source = "class Both(_Left, _Right):\n    def own(self) -> None: ..."
    bases = "class _Left(peg.Builder):\n    a: int\nclass _Right(_Left):\n    b: int\n"
    with pytest.MonkeyPatch.context() as patch:
        real, tree = generate_api.parsed, ast.parse(bases + source)
        patch.setattr(generate_api, "parsed", lambda module: tree if module == "peg.made" else real(module))
        named, members = generate_api.lineage(generate_api.resolve("peg.made", "Both"))
    assert named == ["[`peg.Builder`](#pegbuilder)"]
    assert list(members) == ["a", "b", "own"]


def test_an_exported_base_is_linked_and_not_repeated():
    text = section("chat_formats.ChatBuilder")
    assert "[`peg.Builder`](#pegbuilder)" in text
    assert "`tool_name(" in text
    assert "`zero_or_more(" not in text


@pytest.mark.parametrize("package", PACKAGES)
def test_exported_names_are_the_ones_described(package):
    for name, definition in generate_api.exports()[package].items():
        assert getattr(import_module(package), name) is getattr(import_module(definition.module), name)


@pytest.mark.parametrize("package", [peg, chat_formats])
def test_check_is_also_in_the_checking_package(package):
    assert import_module(f"{package.__name__}.checking").check is package.check


def test_importing_loads_neither_grammars_nor_checks_nor_templates():
    program = "import sys, chat_formats; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], cwd=generate_api.ROOT, text=True)
    later = {"peg.grammar", "peg.checking", "chat_formats.checking", "chat_formats.templates"}
    assert later & set(loaded.split()) == set()


def test_the_command_and_both_packages_have_one_version():
    command = [sys.executable, "-m", "chat_formats", "--version"]
    printed = subprocess.check_output(command, cwd=generate_api.ROOT, text=True)
    assert printed == f"peg-gbnf {peg.__version__}\n" == f"peg-gbnf {chat_formats.__version__}\n"
