"""Token masks beside llguidance and xgrammar on JSON Schemas, and beside llama.cpp on GBNF.

    python -m benchmarks.masks [schemas] [grammars] [memory]

Needs mistral-common, tiktoken, llguidance and xgrammar, llama.cpp where PEG_TEST_LLAMA_CPP says, and the
sample of MaskBench in the folder that PEG_TEST_DATA names. Each engine reads a schema with its own compiler.
A step is one whole mask and one accepted token, in CPU time on one thread. Each set of schemas, and each
grammar, runs in a new process, in which the engines have prepared the vocabulary and seen nothing else.
"""

import gc
import json
import multiprocessing
import resource
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import xgrammar as xgr
from llguidance import LLMatcher
from llguidance.numpy import allocate_token_bitmask
from llguidance.tiktoken import lltokenizer_from_encoding

import peg
from benchmarks.mask_workloads import END, SPECIAL, closed, grammars, made_up_schemas, mask_bench, tekken
from benchmarks.timing import timed
from peg.sampling import Matcher
from tests.support import llama_cpp

SECONDS = 3
"""A reply is broken off after so long."""

Step = Callable[[int], bool]
"""Makes a whole mask, and says whether it then took the token."""

Begin = Callable[[], Step]
"""Begins a reply to a grammar that has been set up."""


def ours(grammar: peg.Grammar, vocabulary: peg.Vocabulary) -> Begin:
    def step(matcher, token):
        return matcher.mask()[token] and not matcher.accept(token)

    first = Matcher(grammar, vocabulary)
    return lambda: partial(step, first.fork())


def schema_engines(vocabulary, encoding, is_closed: bool) -> dict[str, Callable[[dict], Begin]]:
    """By name, what sets a schema up in each engine."""
    tokenizer = lltokenizer_from_encoding(encoding, eos_token=END)
    compiler = xgr.GrammarCompiler(xgr.TokenizerInfo(vocabulary.tokens, stop_token_ids=[END]), max_threads=1)
    bits, tensor = allocate_token_bitmask(1, len(vocabulary)), xgr.allocate_token_bitmask(1, len(vocabulary))
    address = bits.ctypes.data

    def llguidance(schema):
        def step(matcher, token):
            matcher.unsafe_compute_mask_ptr(address, bits.nbytes)
            return matcher.consume_token(token)

        first = LLMatcher(tokenizer, f"start: %json {json.dumps(schema)}", log_level=0)
        return lambda: partial(step, first.deep_copy())

    def xgrammar(schema):
        def step(matcher, token):
            matcher.fill_next_token_bitmask(tensor)
            return matcher.accept_token(token)

        compiled = compiler.compile_json_schema(json.dumps(schema), strict_mode=is_closed)
        return lambda: partial(step, xgr.GrammarMatcher(compiled))

    def matcher(schema):
        return ours(peg.Grammar.from_schema(schema, closed=is_closed), vocabulary)

    matcher(True)  # Imports the emitter, and builds the vocabulary's index.
    return {"peg": matcher, "llguidance": llguidance, "xgrammar": xgrammar}


def steps(begin: Begin, tokens: list[int]) -> list[float]:
    """The seconds of each step, for as long as the tokens are taken and there is time."""
    step, times, spent = begin(), [], 0.0
    for token in tokens:
        seconds, is_taken = timed(partial(step, token))
        if not is_taken or (spent := spent + seconds) > SECONDS:
            break
        times.append(seconds)
    return times


def cost(set_up: Callable[[dict], Begin], schema: dict, answers: list[list[int]]) -> list[float] | None:
    """The seconds for the set-up and for each answer, or `None` if the engine does not get through."""
    try:
        seconds, begin = timed(partial(set_up, schema))
    except (peg.Error, RuntimeError):
        return None
    found = [seconds]
    for tokens in answers:
        if len(times := steps(begin, tokens)) < len(tokens):
            return None
        found.append(sum(times))
    return found


def race_schemas(vocabulary, encoding, name: str, cases: list, is_closed: bool) -> None:
    """The engines take turns, so that all meet the same noise. A schema counts only if all get through."""
    engines, rows = schema_engines(vocabulary, encoding, is_closed), []
    gc.freeze()
    for schema, values in cases:
        texts = (json.dumps(value, ensure_ascii=False) for value in values)
        answers = [[*encoding.encode_ordinary(text), END] for text in texts]
        rows.append(
            [cost(each, closed(schema) if is_closed else schema, answers) for each in engines.values()]
        )
    costs = np.array([row for row in rows if all(row)]) * 1e3
    title = f"{name}, {'closed' if is_closed else 'open'} ({len(costs)} of {len(rows)})"
    for place, engine in enumerate(engines):
        cells = [f"{np.median(column):,.1f} ({column.mean():,.1f})" for column in costs[:, place].T]
        own, theirs = costs[:, 0, :2].sum(axis=1), costs[:, place, :2].sum(axis=1)
        ratio = f"{np.median(own / theirs):.2f} ({own.mean() / theirs.mean():.2f})" if place else ""
        print_row("" if place else title, engine, *cells, ratio, sum(not row[place] for row in rows))


def race_grammar(vocabulary, name: str, text: str, tokens: list[int]) -> None:
    def llama():
        sampler = engine.sampler(text)
        return lambda token: sampler.mask()[token] and not sampler.accept(token)

    engine = llama_cpp.Engine(vocabulary.tokens, range(SPECIAL), END)
    ours(peg.Grammar.from_gbnf('root ::= ""'), vocabulary)
    gc.freeze()
    set_up, begin = timed(lambda: ours(peg.Grammar.from_gbnf(text), vocabulary))
    first, second, theirs = steps(begin, tokens), steps(begin, tokens), steps(llama, tokens)
    assert len(first) == len(tokens)
    micros = [np.mean(first) * 1e6, max(first) * 1e6, np.mean(second) * 1e6, np.mean(theirs) * 1e6]
    print_row(
        name, f"{set_up * 1e3:.1f}", *(f"{each:,.0f}" for each in micros), f"{micros[-1] / micros[0]:,.0f}"
    )


def memory(vocabulary, encoding) -> None:
    def resident():
        return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize() / 2**20

    seconds = timed(lambda: ours(peg.Grammar.from_gbnf('root ::= ""'), vocabulary))[0]
    print(f"Preparing {len(vocabulary):,} tokens: {seconds:.2f} s")
    before, matchers = resident(), []
    for number in range(1000):
        schema = {"properties": {f"key{number}": {"type": "string", "maxLength": 60}}, "type": "object"}
        matchers.append(matcher := Matcher(peg.Grammar.from_schema(schema), vocabulary))
        for token in encoding.encode(f'{{"key{number}": "{"a few more words " * 3}"}}'):
            matcher.mask()
            matcher.accept(token)
    print(f"With 1,000 grammars used and kept, the process grew by {resident() - before:.0f} MiB")


def print_row(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def in_new_process(run: Callable[..., None], *arguments: object) -> None:
    child = multiprocessing.get_context("fork").Process(target=run, args=arguments)
    child.start()
    child.join()
    assert child.exitcode == 0


def main() -> None:
    vocabulary, encoding = tekken()
    parts = sys.argv[1:] or ["schemas", "grammars", "memory"]
    if "schemas" in parts:
        print_row(
            "schemas", "engine", "set-up", "first answer", "second answer", "ours over theirs", "left out"
        )
        print(f"|---|---|{'--:|' * 5}", flush=True)
        for name, cases in (("tool-like", made_up_schemas()), ("MaskBench", mask_bench())):
            for is_closed in (True, False):
                in_new_process(race_schemas, vocabulary, encoding, name, cases, is_closed)
    if "grammars" in parts:
        print_row("grammar", "set-up, ms", "first pass", "its slowest step", "second pass", "llama.cpp", "×")
        print(f"|---|{'--:|' * 6}", flush=True)
        for name, (text, tokens) in grammars(vocabulary, encoding).items():
            in_new_process(race_grammar, vocabulary, name, text, tokens)
    if "memory" in parts:
        in_new_process(memory, vocabulary, encoding)


if __name__ == "__main__":
    main()
