"""Each format's grammars, definition and message, as files that a person can read.

After a change that is meant, run `pytest --snapshot-update` and read the difference.
"""

import json

import attrs
import pytest
from syrupy.data import SnapshotCollections
from syrupy.extensions.single_file import SingleFileSnapshotExtension, WriteMode

import chat_formats
from examples import patch, sql
from tests.support import ROOT
from tests.support.replies import REPLIES, TOOLS

SNAPSHOTS = ROOT / "snapshots"


def parser_of(name, tool_choice="auto"):
    return chat_formats.get(name).parser(TOOLS, tool_choice=tool_choice)


def with_triggers(grammar):
    triggers = [f"# {trigger.kind} trigger: {json.dumps(trigger.value)}\n" for trigger in grammar.triggers]
    return "".join(triggers) + grammar.text


def message_of(name):
    message = attrs.asdict(parser_of(name).parse(REPLIES[name], id_seed=0))
    return json.dumps(message, indent=2, ensure_ascii=False) + "\n"


FILES = {
    "auto.gbnf": lambda name: with_triggers(parser_of(name).grammar()),
    "lazy.gbnf": lambda name: with_triggers(parser_of(name).grammar(lazy=True)),
    "required.gbnf": lambda name: with_triggers(parser_of(name, "required").grammar()),
    "definition.peg": lambda name: f"{parser_of(name).arena}\n",
    "message.json": message_of,
}
EXAMPLES = {"examples/sql.gbnf": sql.arena, "examples/patch.gbnf": patch.arena}
EXPECTED = {f"{name}/{file}" for name in REPLIES for file in FILES} | EXAMPLES.keys()
PRESENT = {path.relative_to(SNAPSHOTS).as_posix() for path in SNAPSHOTS.glob("*/[!.]*")}


class AtPath(SingleFileSnapshotExtension):
    """Keeps a snapshot at its test's `path`."""

    _write_mode = WriteMode.TEXT

    @classmethod
    def get_location(cls, *, test_location, index):
        return str(SNAPSHOTS / test_location.item.callspec.params["path"])

    @classmethod
    def matches_test_location(cls, *, test_location, snapshot_location):
        return snapshot_location == cls.get_location(test_location=test_location, index=0)

    def discover_snapshots(self, **_):
        """Syrupy finds no stale file while slow tests are deselected, so the test looks for them."""
        return SnapshotCollections()


@pytest.mark.parametrize("path", sorted(EXPECTED | PRESENT))
def test_snapshot(path, snapshot):
    assert path in EXPECTED, f"nothing writes snapshots/{path}; delete it"
    name, file = path.split("/")
    text = EXAMPLES[path].grammar().text if path in EXAMPLES else FILES[file](name)
    assert text == snapshot(extension_class=AtPath)
