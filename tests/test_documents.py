"""Documents outlive the process and the release that wrote them."""

import json
import os
import subprocess
import sys
from pathlib import Path

import attrs
import pytest

import chat_formats
import peg
from peg.definition import serialization
from tests.support import ROOT

FROZEN = Path(__file__).parent / "frozen"
"""Each file holds a document as a release wrote it, and what it gave. Add files; never change one."""


def frozen(kind):
    return [
        pytest.param(json.loads(path.read_bytes()), id=path.stem) for path in sorted(FROZEN.glob(f"{kind}-*"))
    ]


@pytest.mark.parametrize("sample", frozen("arena"))
def test_a_frozen_arena_opens(sample):
    arena = peg.Arena.from_json(json.dumps(sample["document"]))
    result = arena.parse(sample["input"])
    assert [[node.tag, node.text] for node in result.nodes] == sample["nodes"]
    assert arena.grammar().accepts(sample["input"])


@pytest.mark.parametrize("sample", frozen("chat"))
def test_a_frozen_chat_parser_opens(sample):
    parser = chat_formats.ChatParser.from_json(json.dumps(sample["document"]))
    assert attrs.asdict(parser.parse(sample["input"], id_seed=0)) == sample["message"]
    assert parser.grammar().accepts(sample["input"])
    assert list(parser.stop) == sample["document"]["stop"]


@pytest.mark.parametrize(
    ("kind", "newest"), [("arena", serialization.VERSION), ("chat", chat_formats.parser.VERSION)]
)
def test_every_version_has_a_frozen_sample(kind, newest):
    assert {sample.values[0]["document"]["version"] for sample in frozen(kind)} == set(range(1, newest + 1))


def test_documents_and_grammars_do_not_depend_on_the_hash_seed():
    program = """
import hashlib, chat_formats
from tests.support.awkward_tools import AWKWARD
from tests.support.replies import CORE
for name in CORE:
    parser = chat_formats.get(name).parser(AWKWARD)
    grammars = [(g.text, g.triggers, g.warnings) for g in (parser.grammar(), parser.grammar(lazy=True))]
    print(hashlib.sha256(parser.to_json() + repr(grammars).encode()).hexdigest())
"""
    first, second = (
        subprocess.check_output(
            [sys.executable, "-c", program],
            cwd=ROOT,
            env={**os.environ, "PYTHONHASHSEED": seed},
        )
        for seed in "12"
    )
    assert first == second != b""
