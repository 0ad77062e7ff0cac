"""The replies that the parsing benchmarks read, and what they must give."""

import json
import textwrap
from dataclasses import dataclass
from itertools import cycle, islice

CODE = """\
def merge(left: list[int], right: list[int]) -> list[int]:
    \"\"\"Merge two sorted lists.\"\"\"
    merged = []
    while left and right:
        source = left if left[0] < right[0] else right
        merged.append(source.pop(0))
    print(f"<merged {len(merged)}>", end="\\n")
    return merged + left + right

"""
PROSE = (
    "The user wants the two lists merged, so I should check whether both are sorted before I write "
    "anything. If a < b holds for each pair of neighbours, one pass is enough, and the file stays small.\n\n"
)


def repeated(text, size):
    return "".join(islice(cycle(text), size)).strip()


def tool(name, **more):
    properties = {
        "path": {"type": "string", "description": "Where the file goes."},
        "text": {"type": "string", "description": "What it holds."},
        "mode": {"type": "integer", "description": "Its permissions."},
        **more,
    }
    parameters = {"type": "object", "properties": properties, "required": ["path", "text"]}
    return {
        "type": "function",
        "function": {"name": name, "description": "A tool.", "parameters": parameters},
    }


def tools(count=20, prefix="tool"):
    mark = {"line": {"type": "integer"}, "note": {"type": "string"}, "done": {"type": "boolean"}}
    marks = {"type": "array", "items": {"type": "object", "properties": mark}}
    return [tool("write_file", marks=marks), *(tool(f"{prefix}_{number}") for number in range(1, count))]


@dataclass
class Workload:
    syntax: str
    """`json` is Qwen3's way to write a call, and `tags` Qwen3.5's."""
    label: str
    reasoning: str
    arguments: dict

    @property
    def prompt(self):
        return "<|im_start|>user\nGo.<|im_end|>\n<|im_start|>assistant\n" + "<think>\n" * (
            self.syntax == "tags"
        )

    @property
    def reply(self):
        if self.syntax == "json":
            call = json.dumps({"name": "write_file", "arguments": self.arguments})
            return f"<think>\n{self.reasoning}\n</think>\n\n<tool_call>\n{call}\n</tool_call>"
        values = {key: v if isinstance(v, str) else json.dumps(v) for key, v in self.arguments.items()}
        body = "".join(f"<parameter={key}>\n{value}\n</parameter>\n" for key, value in values.items())
        call = f"<function=write_file>\n{body}</function>"
        return f"{self.reasoning}\n</think>\n\n<tool_call>\n{call}\n</tool_call>"


def workloads(syntax):
    def arguments(size):
        return {"path": "merge.py", "text": repeated(CODE, size), "mode": 420}

    brief = textwrap.shorten(PROSE, 100, placeholder=".")
    yield Workload(syntax, "short", brief, arguments(58))
    marks = [{"line": line, "note": "Check this bound.", "done": line > 3} for line in range(8)]
    yield Workload(syntax, "nested", brief, {**arguments(58), "marks": marks})
    for kilobytes in (4, 40, 400):
        yield Workload(syntax, f"{kilobytes} KB argument", brief, arguments(kilobytes * 1000))
    yield Workload(syntax, "40 KB reasoning", repeated(PROSE, 40_000), arguments(58))


def chunked(text, size=4):
    return [text[start : start + size] for start in range(0, len(text), size)]
