"""The Ray Data example, on a local Ray, beside the command."""

import json

from tests.support import outside, turns
from tests.support.command import QWEN3, REPLY, run

outside.module("ray")


def essence(message):
    calls = [call["function"] for call in message.get("tool_calls", ())]
    return message["content"], message.get("reasoning_content"), calls


def test_ray_gives_what_the_command_gives(tmp_path, monkeypatch):
    monkeypatch.setenv("RAY_ADDRESS", "local")
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    document, replies, output = (tmp_path / name for name in ("parser.json", "replies.jsonl", "output"))
    document.write_text(run("export", *QWEN3).output, "utf-8")
    reply = REPLY.read_text()
    replies.write_text(
        "".join(json.dumps({"id": end, "reply": reply[:end]}) + "\n" for end in range(len(reply)))
    )

    turns.run_example("with_ray_data.py", document, replies, output)

    rows = [row for path in output.iterdir() for row in outside.read_lines(path)]
    expected = run("parse", "--parser", document, "--jsonl", replies).records()
    assert {row["id"]: (row["status"], essence(json.loads(row["message"]))) for row in rows} == {
        record["id"]: (record["status"], essence(record)) for record in expected
    }
