"""Each format's grammars, definition and message, as files that a person can read.

After a change that is meant, run `pytest --snapshot-update` and read the difference.
"""

import pytest
from syrupy.data import SnapshotCollections

import chat_formats
from chat_formats.adapters.syrupy import PegExtension
from examples import patch, sql
from tests.support import ROOT
from tests.support.replies import REPLIES, TOOLS

SNAPSHOTS = ROOT / "snapshots"


def parser_of(name, tool_choice="auto"):
    return chat_formats.get(name).parser(TOOLS, tool_choice=tool_choice)


FILES = {
    "auto.gbnf": lambda name: parser_of(name).grammar(),
    "lazy.gbnf": lambda name: parser_of(name).grammar(lazy=True),
    "required.gbnf": lambda name: parser_of(name, "required").grammar(),
    "definition.peg": lambda name: parser_of(name).arena,
    "message.txt": lambda name: parser_of(name).parse(REPLIES[name]),
}
EXAMPLES = {"examples/sql.gbnf": sql.arena, "examples/patch.gbnf": patch.arena}
EXPECTED = {f"{name}/{file}" for name in REPLIES for file in FILES} | EXAMPLES.keys()
PRESENT = {path.relative_to(SNAPSHOTS).as_posix() for path in SNAPSHOTS.glob("*/[!.]*")}


class AtPath(PegExtension):
    """Keeps a snapshot at its test's `path`."""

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
    value = EXAMPLES[path].grammar() if path in EXAMPLES else FILES[file](name)
    assert value == snapshot(extension_class=AtPath)


OWN_IDS = {
    "command-a-plus": "0",
    "command-r7b": "0",
    "kimi-k2": "functions.forecast:0",
    "ministral3": "ac24e00d1",
    "mistral-nemo": "a1B2c3D4e",
    "mistral-small": "a1B2c3D4e",
}


@pytest.mark.parametrize("name", REPLIES)
def test_the_id_that_a_snapshot_leaves_out(name):
    [call] = parser_of(name).parse(REPLIES[name], id_seed=0).tool_calls
    assert call.id == OWN_IDS.get(name, "call_ac24e00d1756c5f967d1e9f9")
