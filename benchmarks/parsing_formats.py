"""Whole replies in several formats, beside the parsers that SGLang and vLLM have for each.

    python -m benchmarks.parsing_formats [FORMAT...]

No reply is read twice, and all have other words, numbers and code. A peer that is not installed is left out.
"""

import argparse
import gc
import json
import logging
import random
import re
import sys
from collections.abc import Callable
from itertools import product
from operator import truediv
from pathlib import Path
from statistics import median
from typing import NamedTuple

import chat_formats
from benchmarks.parsing_peers import Tokenizer, TooSlow, time_limit
from benchmarks.timing import cpu_seconds

CODE = Path(argparse.__file__).read_text("utf-8")
WORDS = sorted(set(re.findall(r"\b[a-z]{3,9}\b", CODE)))
KINDS = ("string",) * 5 + ("integer", "integer", "number", "boolean", "boolean", "array", "object")
ROUNDS, REPLIES, WARM_UP = 15, 40, 10_000


def _tools():
    text, number, flag = ({"type": kind} for kind in ("string", "integer", "boolean"))
    task = {"title": text, "rank": number, "urgent": flag, "tags": {"type": "array", "items": text}}
    properties = {
        "find": {"query": text, "limit": number, "exact": flag},
        "plan": {"tasks": {"type": "array", "items": {"type": "object", "properties": task}}},
        "write": {"path": text, "text": text},
        "mix": {f"{kind}_{at}": {"type": kind} for kind in KINDS for at in range(4)},
        **{word: {"name": text, "count": number} for word in WORDS[:16]},
    }
    return [
        {"type": "function", "function": {"name": name, "parameters": {"type": "object", "properties": each}}}
        for name, each in properties.items()
    ]


TOOLS = _tools()


def words(rng, most):
    return " ".join(rng.choices(WORDS, k=rng.randint(1, most)))


def find(rng):
    optional = {"limit": rng.randrange(200), "exact": rng.random() < 0.5}
    return "find", {"query": words(rng, 6), **dict(rng.sample([*optional.items()], rng.randint(0, 2)))}


def plan(rng):
    def task():
        return {
            "title": words(rng, 5),
            "rank": rng.randrange(99),
            "urgent": rng.random() < 0.5,
            "tags": rng.choices(WORDS, k=rng.randint(0, 3)),
        }

    return "plan", {"tasks": [task() for _ in range(rng.randint(3, 8))]}


def write(rng):
    start = rng.randrange(len(CODE) - 4000)
    return "write", {"path": f"src/{words(rng, 1)}.py", "text": CODE[start : start + 4000].strip()}


def any_value(rng, kind, depth=0):
    inner = KINDS if depth < 2 else KINDS[:-2]
    if kind == "array":
        return [any_value(rng, each, depth + 1) for each in [rng.choice(inner)] * rng.randint(0, 4)]
    if kind == "object":
        return {
            key: any_value(rng, rng.choice(inner), depth + 1) for key in rng.sample(WORDS, rng.randint(1, 3))
        }
    text = words(rng, 4) + rng.choice(["\nmore", "'s", ' "so"', *[""] * 8])
    return {
        "string": text,
        "integer": rng.randrange(99),
        "number": rng.random(),
        "boolean": rng.random() < 0.5,
    }[kind]


def mix(rng):
    kinds = rng.choices(KINDS, k=rng.randint(1, 4))
    return "mix", {f"{kind}_{at}": any_value(rng, kind) for at, kind in enumerate(kinds)}


CALLS = {
    "one call": lambda rng: [find(rng)],
    "2 to 5 calls": lambda rng: [find(rng) for _ in range(rng.randint(2, 5))],
    "nested": lambda rng: [plan(rng)],
    "any arguments": lambda rng: [mix(rng) for _ in range(rng.choice([1, 1, 1, 2, 3]))],
    "4 KB of code": lambda rng: [write(rng)],
}


def qwen3(thought, calls):
    objects = (json.dumps({"name": name, "arguments": arguments}) for name, arguments in calls)
    return f"<think>\n{thought}\n</think>\n\n" + "\n".join(
        f"<tool_call>\n{it}\n</tool_call>" for it in objects
    )


def qwen3_5(thought, calls):
    def call(name, arguments):
        values = {key: it if isinstance(it, str) else json.dumps(it) for key, it in arguments.items()}
        body = "".join(f"<parameter={key}>\n{value}\n</parameter>\n" for key, value in values.items())
        return f"<tool_call>\n<function={name}>\n{body}</function>\n</tool_call>"

    return f"{thought}\n</think>\n\n" + "\n".join(call(*each) for each in calls)


def kimi_k2(thought, calls):
    row = "".join(
        f"<|tool_call_begin|>functions.{name}:{at}<|tool_call_argument_begin|>{json.dumps(it)}<|tool_call_end|>"
        for at, (name, it) in enumerate(calls)
    )
    return f"<think>{thought}</think><|tool_calls_section_begin|>{row}<|tool_calls_section_end|>"


def command_a_plus(thought, calls):
    row = ",\n    ".join(
        json.dumps({"tool_call_id": str(at), "tool_name": name, "parameters": arguments})
        for at, (name, arguments) in enumerate(calls)
    )
    return f"{thought}<|END_THINKING|><|START_ACTION|>[\n    {row}\n]<|END_ACTION|>"


def gemma4(thought, calls):
    def value(it):
        if isinstance(it, dict):
            return "{" + ",".join(f"{key}:{value(inner)}" for key, inner in it.items()) + "}"
        if isinstance(it, list):
            return f"[{','.join(map(value, it))}]"
        return f'<|"|>{it}<|"|>' if isinstance(it, str) else json.dumps(it)

    row = "".join(f"<|tool_call>call:{name}{value(arguments)}<tool_call|>" for name, arguments in calls)
    return f"<|channel>thought\n{thought}\n<channel|>{row}"


def pythonic(_, calls):
    def call(name, arguments):
        return f"{name}({', '.join(f'{key}={value!r}' for key, value in arguments.items())})"

    return f"[{', '.join(call(*each) for each in calls)}]"


class Family(NamedTuple):
    write: Callable
    sglang: tuple
    """The server's own parsers, for calls and for reasoning."""
    vllm: tuple


FAMILIES = {
    "qwen3": Family(qwen3, ("qwen", "qwen3"), ("hermes", "qwen3")),
    "qwen3.5": Family(qwen3_5, ("qwen3_coder", "qwen3"), ("qwen3_coder", "qwen3")),
    "kimi-k2": Family(kimi_k2, ("kimi_k2", "kimi_k2"), ("kimi_k2", "kimi_k2")),
    "command-a-plus": Family(command_a_plus, ("cohere_command4",) * 2, ("cohere_command4",) * 2),
    "gemma4": Family(gemma4, ("gemma4", "gemma4"), ("gemma4", "gemma4")),
    "pythonic": Family(pythonic, ("pythonic", None), ("pythonic", None)),
}


# Each of these gives two functions. One makes the parser of a request, as its server does, and is not timed.
# The other reads a reply with it, and gives the calls, each with a `name` and its arguments as JSON.


def ours(name):
    parser = chat_formats.get(name).parser(TOOLS)
    return lambda: parser, lambda parser, reply: parser.parse(reply).tool_calls


def sglang(name):
    from sglang.srt.entrypoints.openai.protocol import Tool
    from sglang.srt.function_call.function_call_parser import FunctionCallParser
    from sglang.srt.parser.reasoning_parser import ReasoningParser

    tools, (calls, reasoning) = [Tool(**tool) for tool in TOOLS], FAMILIES[name].sglang
    thinks = chat_formats.get(name).usual_start.in_reasoning

    def open():
        return reasoning and ReasoningParser(reasoning, force_reasoning=thinks), FunctionCallParser(
            tools, calls
        )

    def read(parsers, reply):
        thinking, calling = parsers
        return calling.parse_non_stream(thinking.parse_non_stream(reply)[1] if thinking else reply)[1]

    return open, read


def vllm(name):
    from vllm.entrypoints.openai.chat_completion.protocol import ChatCompletionRequest
    from vllm.parser import ParserManager

    kind = ParserManager.get_parser(*FAMILIES[name].vllm, enable_auto_tools=True)
    tokenizer = Tokenizer(chat_formats.get(name).parser(TOOLS).markers)
    request = ChatCompletionRequest(messages=[], model="m", tools=TOOLS, tool_choice="auto")
    kind(tokenizer, request.tools)
    return (
        lambda: kind(tokenizer, request.tools),
        lambda parser, reply: parser.parse(reply, request, enable_auto_tools=True)[2],
    )


OURS = "peg-gbnf"
READERS = {OURS: ours, "SGLang": sglang, "vLLM": vllm}


def installed(name):
    readers = {}
    for label, reader in READERS.items():
        try:
            readers[label] = reader(name)
        except ImportError as error:
            print(f"{label} is left out of {name}: {error}", file=sys.stderr)
    return readers


def microseconds(open, read, replies):
    with time_limit():
        return 1e6 * cpu_seconds(lambda job: read(*job), [(open(), reply) for reply in replies])


def calls_of(open, read, reply):
    found = read(open(), reply) or ()
    return [(call.name, json.loads(getattr(call, "arguments", "") or call.parameters)) for call in found]


def row(readers, spell, make_calls, rng):
    """Medians over the rounds. A ratio is taken within each round, where all meet the same noise."""

    def batch():
        messages = [make_calls(rng) for _ in range(REPLIES)]
        return [spell(f"{words(rng, 40)}.", calls) for calls in messages], messages

    for _ in range(WARM_UP // REPLIES):
        microseconds(*readers[OURS], batch()[0])
    costs, faults = {label: [] for label in readers}, {}
    for number in range(ROUNDS):
        replies, messages = batch()
        for label in rng.sample([*costs], len(costs)):  # The first to read a reply pays for fetching it.
            try:
                costs[label].append(microseconds(*readers[label], replies))
                if not number and [calls_of(*readers[label], reply) for reply in replies] != messages:
                    faults[label] = "wrong"
            except TooSlow as error:
                faults[label] = str(error)
        costs = {label: each for label, each in costs.items() if label not in faults}
    cells = faults | {label: f"{median(each):,.1f}" for label, each in costs.items()}
    own = costs.pop(OURS)
    leads = [median(map(truediv, peer, own)) for peer in costs.values()]
    return [*(cells.get(label, "") for label in READERS), f"{min(leads):.1f}" if leads else ""]


def main():
    cli = argparse.ArgumentParser(description=__doc__)
    cli.add_argument("formats", nargs="*", default=[*FAMILIES])
    readers, rng = {name: installed(name) for name in cli.parse_args().formats}, random.Random(0)
    logging.disable(logging.CRITICAL)
    gc.freeze()
    print(f"| microseconds | {' | '.join(READERS)} | times faster than the best |")
    print("|---" * (len(READERS) + 2) + "|")
    for name, (label, make_calls) in product(readers, CALLS.items()):
        cells = row(readers[name], FAMILIES[name].write, make_calls, rng)
        print(f"| `{name}`: {label} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
