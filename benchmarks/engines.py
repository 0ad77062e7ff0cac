"""What the grammars for 40 tools cost other engines, as a ratio to the grammars of another checkout.

    python -m benchmarks.engines CHECKOUT [FORMAT...]

Needs what `benchmarks.masks` needs. Both grammars get the same tokens: calls sampled from the other
checkout's. Each figure is the best of a few new processes.
"""

import json
import random
import subprocess
import sys

import numpy as np

import chat_formats
import peg
from benchmarks import masks
from benchmarks.mask_workloads import tekken
from chat_formats.adapters.llguidance import to_lark
from tests.support.forty_tools import FORTY

TOKENS = 80
ROUNDS = 2

_EMIT = """
import json, sys
import chat_formats
from chat_formats.adapters.llguidance import to_lark

parser = chat_formats.get(sys.argv[1]).parser(json.load(sys.stdin))
print(json.dumps([parser.grammar().text, to_lark(parser.grammar()), parser.grammar(lazy=True).text]))
"""


def emitted(checkout: str, name: str) -> list[str]:
    """The grammar in GBNF and in Lark, and that of the calls alone."""
    command = [sys.executable, "-c", _EMIT, name]
    run = subprocess.run(command, cwd=checkout, input=json.dumps(FORTY), text=True, stdout=subprocess.PIPE)
    return json.loads(run.stdout)


def long_reply(name: str, theirs: list[str], ours: peg.Grammar) -> str:
    """Calls with many arguments, after as much of a reply as must come before them."""
    whole, calls = peg.Grammar.from_gbnf(theirs[0]), peg.Grammar.from_gbnf(theirs[2])
    parser, rng = chat_formats.get(name).parser(FORTY), random.Random(0)
    before = ["", *(whole.sample(rng) for _ in range(300))]

    def keys(text: str) -> int:
        return sum(call.arguments.count('":') for call in parser.parse(text).tool_calls[:1])

    for row in sorted((calls.sample(rng) for _ in range(100)), key=keys, reverse=True):
        for text in sorted(before, key=len):
            if whole.accepts(text + row) and ours.accepts(text + row):
                return text + row
    return max(filter(ours.accepts, before), key=keys)


def cost(compile_text: masks.Compile, text: str, tokens: list[int]) -> tuple[float, float]:
    results = [masks.measure(lambda: compile_text, text, tokens) for _ in range(ROUNDS)]
    assert not results[0].note, results[0].note
    return (
        min(result.set_up for result in results),
        min(float(np.mean(result.cold)) for result in results),
    )


def main() -> None:
    checkout, *names = sys.argv[1:]
    vocabulary, encoding = tekken()
    masks.SECONDS = 120
    engines = {
        name: prepare(vocabulary, encoding) for name, prepare in masks.ENGINES.items() if name != "peg"
    }
    print("| format | engine | load before, ms | after | × | mask before, µs | after | × |")
    print("|---|---|--:|--:|--:|--:|--:|--:|")
    for name in names or [name for name in chat_formats.names() if chat_formats.get(name).has_calls]:
        theirs, ours = emitted(checkout, name), chat_formats.get(name).parser(FORTY).grammar()
        tokens = encoding.encode_ordinary(long_reply(name, theirs, ours))[:TOKENS]
        for engine, compile_text in engines.items():
            pair = (theirs[1], to_lark(ours)) if engine == "llguidance" else (theirs[0], ours.text)
            (load, mask), (new_load, new_mask) = (cost(compile_text, text, tokens) for text in pair)
            loads = f"{load * 1e3:,.1f} | {new_load * 1e3:,.1f} | {new_load / load:.2f}"
            steps = f"{mask * 1e6:,.0f} | {new_mask * 1e6:,.0f} | {new_mask / mask:.2f}"
            print(f"| {name} | {engine} | {loads} | {steps} |", flush=True)


if __name__ == "__main__":
    main()
