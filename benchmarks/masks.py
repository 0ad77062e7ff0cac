"""Token masks beside llama.cpp, llguidance and xgrammar, on the same grammar text and tokens.

    python -m benchmarks.masks [ENGINE...]

Needs mistral-common, tiktoken, llguidance and xgrammar, and llama.cpp where PEG_TEST_LLAMA_CPP says.
A step is one whole mask and one accepted token, in CPU time on one thread. Each workload runs in a new
process, in which the engine has prepared its vocabulary and seen no other grammar. A quick one is run
in several, and the middle result is kept.
"""

import contextlib
import gc
import multiprocessing
import resource
import signal
import sys
import time
from collections.abc import Callable
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path

import numpy as np
import xgrammar as xgr
from attrs import Factory, define
from llguidance import LLMatcher, LLParserLimits, grammar_from
from llguidance.numpy import allocate_token_bitmask
from llguidance.tiktoken import lltokenizer_from_encoding

import peg
import peg.sampling
from benchmarks.mask_workloads import END, SPECIAL, tekken, workloads
from tests.support import llama_cpp

SECONDS = 10
ROUNDS = 9
FORK = multiprocessing.get_context("fork")

Step = Callable[[int], bool]
Compile = Callable[[str], Callable[[], Step]]
"""Takes a grammar's text, and gives what begins a reply."""


def ours(vocabulary, encoding) -> Compile:
    peg.sampling.Matcher(peg.Grammar.from_gbnf('root ::= ""'), vocabulary)

    def begin(grammar):
        matcher = peg.sampling.Matcher(grammar, vocabulary)
        return lambda token: matcher.mask()[token] and not matcher.accept(token)

    return lambda text: partial(begin, peg.Grammar.from_gbnf(text))


def llama(vocabulary, encoding) -> Compile:
    engine = llama_cpp.Engine(vocabulary.tokens, range(SPECIAL), END)

    def begin(text):
        if not (sampler := engine.sampler(text)):
            raise ValueError
        return lambda token: sampler.mask()[token] and not sampler.accept(token)

    return lambda text: partial(begin, text)


def llguidance(vocabulary, encoding) -> Compile:
    tokenizer = lltokenizer_from_encoding(encoding, eos_token=END)
    bits = allocate_token_bitmask(1, len(vocabulary))
    limits = LLParserLimits(step_max_items=10**7)  # At its default, it gives up on free text before a call.
    address = bits.ctypes.data

    def compile_text(text):
        matcher = LLMatcher(tokenizer, grammar_from("gbnf", text), log_level=0, limits=limits)
        if matcher.is_error():
            raise ValueError

        def step(token):
            matcher.unsafe_compute_mask_ptr(address, bits.nbytes)
            return matcher.consume_token(token)

        return lambda: (matcher.reset(), step)[1]

    return compile_text


def xgrammar(vocabulary, encoding) -> Compile:
    compiler = xgr.GrammarCompiler(xgr.TokenizerInfo(vocabulary.tokens, stop_token_ids=[END]), max_threads=1)
    bits = xgr.allocate_token_bitmask(1, len(vocabulary))

    def begin(compiled):
        matcher = xgr.GrammarMatcher(compiled)
        return lambda token: (matcher.fill_next_token_bitmask(bits), matcher.accept_token(token))[1]

    return lambda text: partial(begin, compiler.compile_grammar(text))


ENGINES = {"peg": ours, "llama.cpp": llama, "llguidance": llguidance, "xgrammar": xgrammar}


@define
class Result:
    """Seconds for the set-up, and for each step of a first and a second pass."""

    set_up: float = 0.0
    cold: list[float] = Factory(list)
    warm: list[float] = Factory(list)
    note: str = ""

    @property
    def reply(self) -> float:
        """The set-up and the first pass."""
        return self.set_up + sum(self.cold)


def run(prepare: Callable[[], Compile], text: str, tokens: list[int], pipe: Connection) -> None:
    """Sends what it has from time to time, since it is stopped when its time is up."""
    result, clock = Result(), time.thread_time  # A timer makes the process's clock coarse.
    compile_text = prepare()
    gc.collect()
    gc.freeze()
    signal.setitimer(signal.ITIMER_PROF, SECONDS)
    sent = clock()
    try:
        begin = compile_text(text)
        step = begin()
        result.set_up = clock() - sent
    except Exception:  # Each engine has its own kinds.
        return pipe.send(Result(note="refuses the grammar"))
    for times in (result.cold, result.warm):
        for token in tokens:
            started = clock()
            allowed = step(token)
            times.append(clock() - started)
            if not allowed:
                result.note = f"refuses token {len(times)}"
                return pipe.send(result)
            if clock() - sent > 0.2:
                pipe.send(result)
                sent = clock()
        step = begin()
    return pipe.send(result)


def measure(prepare: Callable[[], Compile], text: str, tokens: list[int]) -> Result:
    receiver, sender = FORK.Pipe(duplex=False)
    child = FORK.Process(target=run, args=(prepare, text, tokens, sender))
    child.start()
    sender.close()
    result = Result()
    with contextlib.suppress(EOFError):
        while True:
            result = receiver.recv()
    child.join()
    if not result.note and len(result.cold) < len(tokens):
        stop = "out of time" if child.exitcode == -signal.SIGPROF else "crashes"
        result.note = f"{stop} after {len(result.cold)} tokens"
    return result


def race(engines: dict[str, Callable[[], Compile]], text: str, tokens: list[int]) -> dict[str, Result]:
    """Each engine's median reply. They take turns, so that all meet the same noise."""
    runs = {name: [measure(prepare, text, tokens)] for name, prepare in engines.items()}
    quick = [name for name, [first] in runs.items() if not first.note and first.reply < 0.5]
    for name in quick * (ROUNDS - 1):
        runs[name].append(measure(engines[name], text, tokens))
    return {name: sorted(each, key=lambda run: run.reply)[len(each) // 2] for name, each in runs.items()}


def row(result: Result, own: Result) -> list[str]:
    def micro(times):
        return (
            [f"{np.mean(times) * 1e6:,.0f}", f"{np.percentile(times, 99) * 1e6:,.0f}"] if times else ["", ""]
        )

    def ratio(theirs, mine):
        return f"{np.mean(theirs) / np.mean(mine):,.1f}" if theirs and result is not own else ""

    first = f"{(result.set_up + result.cold[0]) * 1e3:,.1f}" if result.cold else ""
    replies = [result.reply] if not result.note else []
    reply = f"{result.reply * 1e3:,.1f}" if replies else ""
    ratios = [ratio(replies, [own.reply]), ratio(result.cold, own.cold), ratio(result.warm, own.warm)]
    return [first, reply, *micro(result.cold), *micro(result.warm), *ratios, result.note]


def memory(vocabulary, encoding) -> None:
    def resident():
        return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize() / 2**20

    before, matchers = resident(), []
    for number in range(1000):
        schema = {"properties": {f"key{number}": {"type": "string", "maxLength": 60}}, "type": "object"}
        matchers.append(matcher := peg.sampling.Matcher(peg.Grammar.from_schema(schema), vocabulary))
        for token in encoding.encode(f'{{"key{number}": "{"a few more words " * 3}"}}'):
            matcher.mask()
            matcher.accept(token)
    held = sum(matcher.cache_bytes for matcher in matchers) / 2**20
    print(f"1,000 grammars kept: caches hold {held:.0f} MiB; the process grew {resident() - before:.0f} MiB")


def main() -> None:
    vocabulary, encoding = tekken()
    work = workloads(vocabulary, encoding)
    names = dict.fromkeys(["peg", *(sys.argv[1:] or ENGINES)])
    engines = {name: partial(ENGINES[name], vocabulary, encoding) for name in names}
    times = "first mask, ms | reply, ms | cold, µs | p99 | warm, µs | p99"
    print(f"| workload | engine | {times} | × reply | × cold | × warm | |")
    print(f"|---|---|{'--:|' * 9}---|")
    for workload, (text, tokens) in work.items():
        results = race(engines, text, tokens)
        for name, result in results.items():
            cells = [workload if name == "peg" else "", name, *row(result, results["peg"])]
            print(f"| {' | '.join(cells)} |", flush=True)
    started = time.process_time()
    ours(vocabulary, encoding)
    print(f"\nPreparing {len(vocabulary):,} tokens: {time.process_time() - started:.2f} s")
    memory(vocabulary, encoding)


if __name__ == "__main__":
    main()
