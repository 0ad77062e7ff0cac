"""Time of `peg-gbnf parse --jsonl` over that of a plain loop, which neither counts nor works out notes.

python -m benchmarks.batch
"""

import json
import os
import tempfile
from contextlib import redirect_stderr, redirect_stdout
from itertools import count, islice
from pathlib import Path

import chat_formats
from benchmarks.parsing_workloads import PROSE, repeated, tools, workloads
from benchmarks.timing import race
from chat_formats.cli import main as command

EXAMPLES = Path(__file__).parent.parent / "examples"
MOST_LINES = 10_000
MOST_BYTES = 20_000_000


def rows():
    """Each row's label, its format and tools, and a function from a line's number to the line."""
    example = {"reply": (EXAMPLES / "reply.txt").read_text()}
    yield "examples/reply.txt", "qwen3", json.loads((EXAMPLES / "tools.json").read_text()), lambda _: example
    yield "2 KB of prose", "qwen3", tools(), lambda n: {"id": n, "reply": repeated(PROSE, 2000)}
    for name, syntax in (("qwen3", "json"), ("qwen3.5", "tags")):
        short, *others = workloads(syntax)
        for load in (short, *others):
            yield load.label, name, tools(), lambda n, reply=load.reply: {"id": n, "reply": reply}
        for size in (1, 20):

            def with_tools(n, reply=short.reply, size=size, is_new=False):
                listed = tools(size)
                listed[0]["function"]["parameters"]["description"] = f"Line {n if is_new else 0}."
                return {"id": n, "reply": reply, "tools": listed}

            yield f"{size} tools on each line", name, [], with_tools
            yield f"{size} new tools on each line", name, [], lambda n, line=with_tools: line(n, is_new=True)


def plain_loop(name, usual_tools, path):
    chat_format = chat_formats.get(name)
    usual = chat_format.parser(usual_tools)
    with path.open("rb") as lines:
        for line in lines:
            row = json.loads(line)
            parser = chat_format.parser(row["tools"]) if "tools" in row else usual
            print(json.dumps(parser.parse(row["reply"]).to_openai()))


def times_per_line(folder, name, usual_tools, line_at):
    path, tools_path = folder / "replies.jsonl", folder / "tools.json"
    lines = min(MOST_LINES, MOST_BYTES // len(json.dumps(line_at(0))))
    path.write_text("".join(json.dumps(line) + "\n" for line in islice(map(line_at, count()), lines)))
    tools_path.write_text(json.dumps(usual_tools))
    arguments = ["parse", "--jsonl", "--format", name, "--tools", str(tools_path), str(path)]
    runners = {
        "ours": (lambda: arguments, command),
        "plain": (list, lambda _: plain_loop(name, usual_tools, path)),
    }
    with open(os.devnull, "w") as nowhere, redirect_stdout(nowhere), redirect_stderr(nowhere):
        times = race(runners, rounds=4)
    return times["ours"] / lines, times["plain"] / lines


def main():
    with tempfile.TemporaryDirectory() as folder:
        for label, name, *lines in rows():
            ours, plain = times_per_line(Path(folder), name, *lines)
            print(f"{name:<9}{label:<28}{ours * 1e6:>8.1f} µs a line, {ours / plain:.2f} times the loop")


if __name__ == "__main__":
    main()
