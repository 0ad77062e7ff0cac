"""Runs `peg-gbnf`, within the test's process or as a user would."""

import io
import json
import subprocess
import sys
from contextlib import redirect_stderr, redirect_stdout
from typing import NamedTuple
from unittest.mock import patch

from chat_formats.cli import main
from tests.support import ROOT
from tests.support.turns import EXAMPLES

REPLY = EXAMPLES / "reply.txt"
QWEN3 = ("--format", "qwen3", "--tools", EXAMPLES / "tools.json")


class Outcome(NamedTuple):
    status: int
    output: str
    notes: list[str]

    def json(self):
        assert self.status == 0, self.notes
        return json.loads(self.output)

    def records(self):
        return [json.loads(line) for line in self.output.split("\n")[:-1]]


def run(*arguments, given=b""):
    stdin = io.TextIOWrapper(io.BytesIO(given.encode() if isinstance(given, str) else given))
    with (
        patch.object(sys, "stdin", stdin),
        redirect_stdout(io.StringIO()) as output,
        redirect_stderr(io.StringIO()) as notes,
    ):
        status = main(list(map(str, arguments)))
    return Outcome(status, output.getvalue(), notes.getvalue().splitlines())


def start(*arguments, **options):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    return subprocess.Popen([sys.executable, "-m", "chat_formats", *arguments], cwd=ROOT, **pipes | options)
