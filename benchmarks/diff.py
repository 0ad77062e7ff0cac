"""Time to compare two grammars of a chat format, in every format that has calls.

    python -m benchmarks.diff [TOOLS]

Each format gets random tools, five by default, with bounds and nested objects. No peer does this job.
"""

import copy
import random
import statistics
import sys

import chat_formats
from benchmarks.agent_tools import schema
from benchmarks.timing import timed
from tests.support.random_grammars import renamed


def with_a_new_argument(chat_format, tools):
    tools = copy.deepcopy(tools)
    tools[-1]["parameters"]["properties"]["extra"] = {"type": "object"}
    return chat_format.parser(tools).grammar()


CHANGES = {
    "a new argument": with_a_new_argument,
    "a tool removed": lambda chat_format, tools: chat_format.parser(tools[1:]).grammar(),
    "the tools in reverse": lambda chat_format, tools: chat_format.parser(tools[::-1]).grammar(),
    "mending switched on": lambda chat_format, tools: chat_format.parser(tools, mend=True).grammar(),
    "every rule renamed": lambda chat_format, tools: renamed(chat_format.parser(tools).grammar()),
}


def main() -> None:
    count, rng = int(sys.argv[1]) if sys.argv[1:] else 5, random.Random(0)
    results = {change: [] for change in CHANGES}
    for chat_format in filter(lambda each: each.has_calls, map(chat_formats.get, chat_formats.names())):
        tools = [{"name": f"tool{index}", "parameters": schema(rng, True)} for index in range(count)]
        old = chat_format.parser(tools).grammar()
        for change, changed in CHANGES.items():
            new = changed(chat_format, tools)
            results[change].append(timed(lambda old=old, new=new: old.diff(new)))
    print("| change | median seconds | worst | exact |\n|---|--:|--:|--:|")
    for change, rows in results.items():
        seconds, exact = [row[0] for row in rows], sum(row[1].is_exact for row in rows)
        print(
            f"| {change} | {statistics.median(seconds):.2f} | {max(seconds):.1f} | {exact} of {len(rows)} |"
        )


if __name__ == "__main__":
    main()
