"""Each format's grammars, document and message, as files that a person can read.

After a change that is meant, run `pytest --snapshot-update` and read the difference.
"""

import json

import attrs
import pytest
from syrupy.extensions.single_file import SingleFileSnapshotExtension, WriteMode

import chat_formats
from tests.support import ROOT
from tests.support.replies import REPLIES, TOOLS

SNAPSHOTS = ROOT / "snapshots"

pytestmark = pytest.mark.parametrize("name", REPLIES)


class GbnfFile(SingleFileSnapshotExtension):
    _write_mode = WriteMode.TEXT
    file_extension = "gbnf"

    @classmethod
    def dirname(cls, *, test_location):
        return str(SNAPSHOTS)


class JsonFile(GbnfFile):
    file_extension = "json"


@pytest.mark.parametrize("kind", ["auto", "lazy", "required"])
def test_grammar(name, kind, snapshot):
    parser = chat_formats.get(name).parser(TOOLS, tool_choice="required" if kind == "required" else "auto")
    grammar = parser.grammar(lazy=kind == "lazy")
    triggers = [f"# {trigger.kind} trigger: {json.dumps(trigger.value)}\n" for trigger in grammar.triggers]
    assert "".join(triggers) + grammar.text == snapshot(extension_class=GbnfFile)


def test_parser(name, snapshot):
    document = chat_formats.get(name).parser(TOOLS).to_json().decode()
    a_line_for_each_node = document.replace('{"type":', '\n{"type":') + "\n"
    assert a_line_for_each_node == snapshot(extension_class=JsonFile)


def test_message(name, snapshot):
    message = attrs.asdict(chat_formats.get(name).parser(TOOLS).parse(REPLIES[name], id_seed=0))
    assert json.dumps(message, indent=2, ensure_ascii=False) + "\n" == snapshot(extension_class=JsonFile)
