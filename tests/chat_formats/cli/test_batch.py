"""`peg-gbnf parse --jsonl`."""

import json
import os
import pickle
import select
import signal
import threading
from contextlib import contextmanager, suppress

import pytest

import chat_formats
from chat_formats.cli import inputs
from tests.support.command import QWEN3, REPLY, run, start
from tests.support.replies import CORE, REPLIES, TOOLS


def lines(*rows):
    return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_bad_line_is_reported_by_number_and_the_rest_go_on(jobs):
    given = b"\xef\xbb\xbf" + b"\r\n".join(
        [
            json.dumps({"id": "first", "reply": REPLY.read_text()}).encode(),
            b"",
            b'{"reply": "cut',
            b'"<think>Hm"',
            b'{"answer": "Hi"}',
            b'"\xff"',
            b'{"text": "Hi", "tools": 3}',
            b"[" * 100_000,
            rb'{"output": "<tool_call>{\"name\": \"f\", \"arguments\": {?"}',
        ]
    )
    outcome = run("parse", *QWEN3, "--jsonl", "--jobs", jobs, given=given)
    statuses = {record["line"]: record["status"] for record in outcome.records()}
    assert statuses == {1: "complete", 4: "truncated", 9: "malformed"} | dict.fromkeys(
        [3, 5, 6, 7, 8], "invalid"
    )
    assert outcome.records()[0]["id"] == "first"
    *complaints, count = outcome.notes
    assert [line.split(": ")[1] for line in complaints] == [f"line {number}" for number in (3, 5, 6, 7, 8)]
    assert (outcome.status, count) == (1, "peg-gbnf: 1 complete, 1 truncated, 1 malformed, 5 invalid")


def test_output_is_in_order_and_the_same_for_any_number_of_jobs(monkeypatch):
    monkeypatch.setattr(inputs, "BLOCK_BYTES", 500)
    given = lines(*(f"{number}\u2028{REPLIES['hermes']}" for number in range(300)))
    alone, shared = (
        run("parse", *QWEN3, "--jsonl", "--id-seed", 1, "--jobs", n, given=given) for n in (1, 3)
    )
    assert alone == shared
    records = alone.records()
    assert [(r["line"], int(r["content"].split()[0])) for r in records] == [(n + 1, n) for n in range(300)]
    assert len({record["tool_calls"][0]["id"] for record in records}) == 300


def test_a_line_may_bring_its_own_request():
    reply = REPLIES["qwen3-coder"].replace("Oslo", "12")
    rows = [
        {"said": reply},
        {"said": reply, "tools": TOOLS},
        {"said": "Hm</think>", "prompt": "<think>"},
        {"said": "Hi", "finish_reason": "length"},
    ]
    flags = ("--format", "qwen3.5", "--prompt", os.devnull, "--jsonl", "--field", "said")
    untyped, typed, thought, cut = run("parse", *flags, given=lines(*rows)).records()
    cities = [json.loads(r["tool_calls"][0]["function"]["arguments"])["city"] for r in (untyped, typed)]
    assert (cities, thought["reasoning_content"], cut["status"]) == ([12, "12"], "Hm", "truncated")


@pytest.mark.parametrize("jobs", ["1", "2"])
def test_endless_input_gives_output(jobs):
    def write_forever():
        with suppress(BrokenPipeError):
            while True:
                process.stdin.write(b'"Hi"\n' * 100)

    with start("parse", *QWEN3, "--jsonl", "--jobs", jobs, bufsize=0) as process:
        (writer := threading.Thread(target=write_forever)).start()
        assert json.loads(process.stdout.readline())["content"] == "Hi"
        process.stdout.close()
        writer.join()
        assert process.stderr.read() == b""


def heed_signals():
    """Tests that run in the background or under `nohup` ignore these, and a command would inherit that."""
    for number in (signal.SIGHUP, signal.SIGINT):
        signal.signal(number, signal.SIG_DFL)


@contextmanager
def waiting_for_input(jobs):
    """The command, once it has answered a line that came with the beginning of the next."""
    arguments = ("parse", "--format", "qwen3", "--jsonl", "--jobs", str(jobs))
    with start(*arguments, start_new_session=True, preexec_fn=heed_signals) as process:
        try:
            assert answer(process, b'"one"\n"tw') == "one"
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def next_line(process):
    assert select.select([process.stdout], [], [], 60)[0], "the command hangs"
    return process.stdout.readline()


def answer(process, given):
    process.stdin.write(given)
    process.stdin.flush()
    return json.loads(next_line(process))["content"]


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_result_does_not_wait_for_more_input(jobs):
    with waiting_for_input(jobs) as process:
        assert answer(process, b'o"\n') == "two"


@pytest.mark.slow
@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP", "SIGKILL", "SIGINT"])
def test_workers_end_with_the_command(name):
    with waiting_for_input(3) as process:
        process.send_signal(signal.Signals[name])
        assert next_line(process) == b""
        assert process.wait() == (130 if name == "SIGINT" else -signal.Signals[name])


def test_a_terminal_shows_progress(tmp_path):
    (path := tmp_path / "replies.jsonl").write_text(lines("a", "b"))
    ours, theirs = os.openpty()
    with open(ours, "rb", buffering=0) as screen, open(theirs, "wb") as terminal:
        with start("parse", *QWEN3, "--jsonl", path, stderr=terminal) as process:
            assert len(process.stdout.readlines()) == 2
        shown = b""
        while b"invalid" not in shown:
            shown += screen.read(1000)
    assert b"#] 100%  2 replies" in shown


@pytest.mark.parametrize("name", CORE)
def test_parsers_and_messages_pickle(name):
    parser = chat_formats.get(name).parser(TOOLS)
    message = pickle.loads(pickle.dumps(parser)).parse(REPLIES[name], id_seed=1)
    assert pickle.loads(pickle.dumps(message)) == parser.parse(REPLIES[name], id_seed=1)


def test_a_line_is_read_as_json_reads_it():
    big = 2**64 + 1
    tools = [{"name": "f", "parameters": {"properties": {"n": {"enum": [big]}}}}]
    reply = '<tool_call>{"name": "f", "arguments": {"n": 1}}</tool_call>'
    rows = [{"id": id, "reply": "\ud800" if id == 1.5 else "Hi"} for id in (big, -big, 1.5, float("nan"))]
    given = "".join(json.dumps(row) + "\n" for row in [*rows, {"reply": reply, "tools": tools}])
    records = run("parse", "--format", "qwen3", "--jsonl", given=given).records()
    assert [record.get("id") for record in records] == [big, -big, 1.5, None, None]
    assert str(big) in records[-1]["notes"][0]["text"]
